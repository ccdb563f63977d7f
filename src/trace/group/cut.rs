//! Cuts a grouped trace down to a window.
//!
//! ```text
//! window                 |------------|
//! a           |---|                          goes
//! b                 |--------|               stays whole; if it is a root, its step is partial
//! Record        .                            stays, as its job does
//! Region                   |--------------|  stays, with both of its markers
//! ```
//!
//! A root stays for as long as any event of its step does, even if it is outside the window itself.

use foldhash::HashMap;

use super::forest::Forest;
use crate::trace::model::{Flags, Line, Peer, Stat, Trace, Window, names};

/// Removes the events and steps outside the window. This renumbers events, so it invalidates `forest`.
pub fn cut(trace: &mut Trace, forest: &Forest, window: Window) {
    let mut is_kept: Vec<bool> = trace.events.iter().map(|event| window.overlaps(event.start, event.end())).collect();
    for line in &trace.lines {
        keep_region_markers(trace, line, window, &mut is_kept);
    }
    keep_last_polls(trace, forest, window, &mut is_kept);
    keep_linking_markers(trace, forest, &mut is_kept);
    keep_roots(trace, &mut is_kept);

    mark_partial_steps(trace, window);
    remove_broken_links(trace, forest, &is_kept);
    remove_groups(trace, &is_kept);
    remove_events(trace, &is_kept);
}

/// Keeps both markers of each job in the window. A lone marker would pair with another job's on regrouping.
fn keep_region_markers(trace: &Trace, line: &Line, window: Window, is_kept: &mut [bool]) {
    let mut starts = Vec::new();
    for (index, event) in trace.indexed_events(line.events.clone()) {
        match trace.name_of(event) {
            names::START_REGION => starts.push(index),
            names::STOP_REGION => {
                if let Some(start) = starts.pop()
                    && window.overlaps(trace.events[start].start, event.end())
                {
                    is_kept[start] = true;
                    is_kept[index] = true;
                }
            }
            _ => {}
        }
    }
}

/// Keeps the poll with which each task began the wait that it is in at the window's start, and the polls round that.
fn keep_last_polls(trace: &mut Trace, forest: &Forest, window: Window, is_kept: &mut [bool]) {
    let mut last_polls = HashMap::<usize, usize>::default();
    for (poll, event) in
        trace.events.iter().enumerate().filter(|(_, event)| event.start < window.start && event.duration > 0)
    {
        if let Some(task) = forest.producer(poll).filter(|task| is_kept[*task] && trace.is_poll(event)) {
            let last = last_polls.entry(task).or_insert(poll);
            if event.start > trace.events[*last].start {
                *last = poll;
            }
        }
    }
    for mut poll in last_polls.into_values() {
        while !is_kept[poll]
            && trace.is_poll(&trace.events[poll])
            && forest.producer(poll).is_some_and(|task| is_kept[task])
        {
            is_kept[poll] = true;
            // So that it is not counted among the period's polls.
            trace.set_stat(poll, Stat::int(names::PRELUDE, 1));
            poll = forest.enclosing(poll).unwrap_or(poll);
        }
    }
}

/// Keeps the markers that kept events link from, such as a job's enqueue. They take no time, so they change no figure.
fn keep_linking_markers(trace: &Trace, forest: &Forest, is_kept: &mut [bool]) {
    for consumer in 0..trace.events.len() {
        if is_kept[consumer]
            && let Some(producer) = forest.producer(consumer)
            && matches!(trace.name_of(&trace.events[producer]), names::POOL_RECORD | names::SPAN_START)
        {
            is_kept[producer] = true;
        }
    }
}

fn keep_roots(trace: &Trace, is_kept: &mut [bool]) {
    for (index, event) in trace.events.iter().enumerate() {
        if is_kept[index]
            && let Some(group) = event.group_index()
        {
            is_kept[trace.groups[group].root] = true;
        }
    }
    for peer in &trace.peers {
        is_kept[peer.root] = is_kept[peer.first];
    }
}

/// Marks a step as partial if any of its events reaches past the window, be it the root or work that outlasts it.
fn mark_partial_steps(trace: &mut Trace, window: Window) {
    let mut is_partial = vec![false; trace.groups.len()];
    for event in &trace.events {
        if let Some(group) = event.group_index()
            && !window.contains(event.start, event.end())
        {
            is_partial[group] = true;
        }
    }
    for (group, is_partial) in is_partial.into_iter().enumerate() {
        if is_partial {
            trace.set_stat(trace.groups[group].root, Stat::int(names::PARTIAL, 1));
        }
    }
}

/// Unlinks consumers whose producer is cut. Ids may be reused, so they would otherwise link to a later producer.
fn remove_broken_links(trace: &mut Trace, forest: &Forest, is_kept: &[bool]) {
    for consumer in 0..trace.events.len() {
        let loses_producer = forest.producer(consumer).is_some_and(|producer| !is_kept[producer]);
        if is_kept[consumer] && loses_producer {
            trace.remove_stats(consumer, |stat| matches!(stat.key, names::CONSUMER_ID | names::RULE_CHILD));
            let event = &mut trace.events[consumer];
            event.flags = event.flags.without(Flags::CONSUMER);
        }
    }
}

/// Removes the groups whose root is cut. The others keep their ids.
fn remove_groups(trace: &mut Trace, is_kept: &[bool]) {
    let new_indices = kept_before(trace.groups.iter().map(|group| is_kept[group.root]));
    trace.groups.retain(|group| is_kept[group.root]);
    trace.peers.retain(|peer| is_kept[peer.first]);
    for event in &mut trace.events {
        if let Some(old_index) = event.group_index() {
            // Not `join_group`, which would change how a stored group is written.
            event.group = new_indices[old_index] + 1;
        }
    }
}

fn remove_events(trace: &mut Trace, is_kept: &[bool]) {
    let new_indices = kept_before(is_kept.iter().copied());
    let moved = |index: usize| new_indices[index] as usize;
    for line in &mut trace.lines {
        line.events = moved(line.events.start)..moved(line.events.end);
    }
    for group in &mut trace.groups {
        group.root = moved(group.root);
    }
    for peer in &mut trace.peers {
        *peer = Peer { first: moved(peer.first), root: moved(peer.root) };
    }
    for (index, is_kept) in is_kept.iter().enumerate() {
        if *is_kept {
            trace.events[moved(index)] = trace.events[index];
        }
    }
    trace.events.truncate(moved(is_kept.len()));
    trace.events.shrink_to_fit();
}

/// For each position, and for the end, how many items before it are kept.
fn kept_before(is_kept: impl Iterator<Item = bool>) -> Vec<u32> {
    let mut counts = vec![0];
    let mut count = 0;
    for is_kept in is_kept {
        count += u32::from(is_kept);
        counts.push(count);
    }
    counts
}
