//! Makes a group of each root, and spreads it down the forest.

use super::forest::Forest;
use super::order::TopDown;
use super::roots::{Candidate, Roots};
use crate::trace::model::{Flags, Group, Trace, names};

/// Creates a group for each root, and puts its descendants in it. The groups have no names yet.
pub fn assign(trace: &mut Trace, forest: &Forest, top_down: &TopDown, roots: Roots) {
    if roots.candidates.is_empty() {
        return;
    }
    start_groups(trace, &roots);
    for index in top_down.events() {
        let group_of = |parent: Option<usize>| trace.events[parent?].group_index();
        let inherited = group_of(forest.producer(index)).or_else(|| group_of(forest.host(trace, index)));
        let Some(outer) = inherited else { continue };
        let takes_outer = match trace.events[index].group_index() {
            Some(own) => !roots.are_virtual && absorbs(trace, roots.candidates[outer], roots.candidates[own]),
            None => true,
        };
        if takes_outer {
            trace.events[index].join_group(outer);
        }
    }
    remove_absorbed_groups(trace);
}

/// Creates group `n` for candidate `n`, and puts the root and its adopted events in it.
fn start_groups(trace: &mut Trace, roots: &Roots) {
    trace.groups.reserve_exact(roots.candidates.len());
    for (index, root) in roots.candidates.iter().enumerate() {
        let event = &mut trace.events[root.event];
        event.join_group(index);
        trace.groups.push(Group {
            id: index as i64,
            name: names::EMPTY,
            kind: names::EMPTY,
            number: None,
            root: root.event,
            start: event.start,
            end: event.end(),
        });
    }
    for adoption in &roots.adoptions {
        if let Some(group) = trace.events[adoption.root].group_index() {
            trace.events[adoption.event].join_group(group);
        }
    }
}

/// Whether a root below another is only a part of that one's step.
fn absorbs(trace: &Trace, outer: Candidate, inner: Candidate) -> bool {
    let outer_event = &trace.events[outer.event];
    let has_same_name = trace.name_of(outer_event) == trace.name_of(&trace.events[inner.event]);
    // A step whose guard was leaked seems to last for ever, but must not swallow the steps after it.
    let is_successor = has_same_name && outer_event.flags.has(Flags::UNFINISHED);
    outer.level >= inner.level && !is_successor
}

/// Removes the groups that lost their root to another, and so have no events.
fn remove_absorbed_groups(trace: &mut Trace) {
    let heir = |group: &Group| trace.events[group.root].group_index().unwrap_or(group.id as usize);
    if trace.groups.iter().any(|group| heir(group) != group.id as usize) {
        let heirs: Vec<usize> = trace.groups.iter().map(heir).collect();
        remove_groups(trace, &heirs);
    }
}

/// Gives each group's events to its heir. Only the groups that are their own heirs stay, with no gaps in their ids.
pub fn remove_groups(trace: &mut Trace, heirs: &[usize]) {
    trace.groups.retain(|group| heirs[group.id as usize] == group.id as usize);
    trace.groups.shrink_to_fit();
    let mut new_indices = vec![0_u32; heirs.len()];
    for (index, group) in trace.groups.iter_mut().enumerate() {
        new_indices[group.id as usize] = index as u32;
        group.id = index as i64;
    }
    for event in &mut trace.events {
        if let Some(old_index) = event.group_index() {
            event.join_group(new_indices[heirs[old_index]] as usize);
        }
    }
}
