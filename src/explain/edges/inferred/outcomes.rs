//! How a poll ended, where the trace does not say: for instrumented futures, and in traces of earlier releases.

use super::limits::{HAND_OVER_PS, HOLDING_PS, IDLE_POLL_PS, LEAST_REPEATS, MOST_CANDIDATES};
use crate::explain::edges::polls::{Outcome, Poll, Polls};
use crate::explain::edges::threads::Threads;
use crate::trace::model::{Flags, Trace, names};

pub fn infer_endings(trace: &Trace, threads: &Threads, polls: &mut Polls) {
    if polls.all.iter().all(|poll| poll.is_exact) {
        return;
    }
    for drop in find_drops(trace, polls) {
        let Some(last) = polls[drop].previous.get() else { continue };
        if is_dropped_at_once(trace, threads, polls, last, drop) {
            polls[last].outcome = Outcome::Done;
        } else if polls[drop].top == drop {
            // Whoever aborted the task woke it, so this turn is like any other.
            polls[drop].outcome = Outcome::Done;
        }
    }
    for position in 0..polls.all.len() {
        let next = polls.all[position];
        if let Some(poll) = next.previous.get().filter(|_| !next.is_exact && next.outcome != Outcome::Dropped)
            && polls[poll].outcome == Outcome::Pending
            // `tracing` instruments only futures, which have no items.
            && trace.stat(&trace.events[next.task], names::INSTRUMENTED).is_none()
        {
            polls[poll].outcome = outcome_before(threads, polls, &polls[poll], &next);
        }
    }
}

/// `tracing` enters a future's span once more to drop it, whether it completed or not.
fn find_drops(trace: &Trace, polls: &mut Polls) -> Vec<usize> {
    let mut drops = Vec::new();
    for task in &polls.tasks {
        if let Some(last) = polls.last_of(*task).filter(|last| last.outcome == Outcome::Done)
            && last.previous.get().is_some()
            && trace.stat(&trace.events[*task], names::INSTRUMENTED).is_some()
        {
            drops.push(last.event);
        }
    }
    for drop in &drops {
        polls[*drop].outcome = Outcome::Dropped;
    }
    drops
}

/// A future that completed has no others left inside it, and is dropped before anything else is polled.
fn is_dropped_at_once(trace: &Trace, threads: &Threads, polls: &Polls, last: usize, drop: usize) -> bool {
    let is_drop = |scope: &usize| polls.get(*scope).is_some_and(|poll| poll.outcome == Outcome::Dropped);
    let is_next = threads.before(drop).take(MOST_CANDIDATES).find(|scope| !is_drop(scope)) == Some(last);
    let is_same_turn = polls[drop].top != drop || trace.events[drop].start - trace.events[last].end() < HOLDING_PS;
    is_next && is_same_turn && !threads.children(drop).any(|child| is_drop(&child))
}

/// A task that is pending is polled again in the next poll of the task round it. One that yielded an item is polled
/// again whenever the next is wanted. A loop round a `select!` also polls again at once, but after another's result.
fn outcome_before(threads: &Threads, polls: &Polls, poll: &Poll, next: &Poll) -> Outcome {
    let Some(outer) = poll.outer.get() else { return Outcome::Pending };
    let is_awaited_result = |other: &Poll| other.outcome == Outcome::Done && other.previous.get().is_some();
    let was_pending = match next.outer.get() {
        Some(same) if same == outer => {
            let siblings = threads.before(next.event).take(MOST_CANDIDATES);
            siblings.filter_map(|sibling| polls.get(sibling)).any(is_awaited_result)
        }
        Some(later) => polls[later].previous.get() == Some(outer),
        None => false,
    };
    if was_pending { Outcome::Pending } else { Outcome::MaybeItem }
}

/// Without wakes, a poll that does nothing is taken for spurious only if another may have been the reason for it.
pub fn find_spurious(trace: &Trace, threads: &Threads, polls: &mut Polls) {
    let mut first = 0;
    while let Some(top) = polls.all.get(first).map(|poll| poll.top) {
        let end = first + polls.all[first..].iter().take_while(|poll| poll.top == top).count();
        let is_leaf = |poll: &&Poll| poll.is_resumed && !poll.has_resumed_child;
        let turn = &polls.all[first..end];
        // If nothing in the turn shows what it was for, it may have been for any of its tasks.
        let has_other_reason =
            turn.iter().filter(is_leaf).count() > 1 && !turn.iter().all(|poll| polls.is_idle(threads, poll));
        let next = polls.all.get(end).map(|next| next.event);
        let has_neighbour = may_share_waker(trace, threads, polls, top, next);
        for position in first..end {
            let poll = polls.all[position];
            if !polls.is_idle(threads, &poll) {
                continue;
            }
            let is_second_in_turn = !poll.is_resumed;
            let is_brief = trace.events[poll.event].duration < IDLE_POLL_PS;
            polls.all[position].is_spurious =
                poll.is_exact || poll.has_resumed_child || (is_brief && (has_other_reason || is_second_in_turn));
            polls.all[position].may_be_spurious = !poll.is_exact && is_brief && has_neighbour;
        }
        first = end;
    }
    // One or two such polls may have taken a lock or spawned a task. More in a row were for the neighbours.
    for position in 0..polls.all.len() {
        let earlier = std::iter::successors(Some(&polls.all[position]), |poll| polls.get(poll.previous.get()?));
        let row = earlier.take(LEAST_REPEATS).take_while(|poll| poll.may_be_spurious);
        if row.clone().count() == LEAST_REPEATS {
            for poll in Vec::from_iter(row.map(|poll| poll.event)) {
                polls[poll].is_spurious = true;
            }
        }
    }
}

/// Outermost tasks share a waker under a `join_all` that is not traced itself, and are then polled one after another.
/// Steps are joined only with steps. A poll that comes straight after the end of a spawned task is more likely
/// to be for its handle.
fn may_share_waker(trace: &Trace, threads: &Threads, polls: &Polls, top: usize, next: Option<usize>) -> bool {
    let is_root = |poll: &Poll| trace.events[poll.task].flags.has(Flags::ROOT);
    let is_peer = |other: &Poll| other.task != polls[top].task && is_root(other) == is_root(&polls[top]);
    let is_close = |earlier: usize, later: usize| {
        (0..HAND_OVER_PS).contains(&(trace.events[later].start - trace.events[earlier].end()))
    };
    let previous = threads.previous(top).filter(|previous| is_close(*previous, top));
    let Some(previous) = previous.and_then(|previous| polls.get(previous)).filter(|previous| is_peer(previous)) else {
        return next.is_some_and(|next| is_close(top, next) && is_peer(&polls[next]));
    };
    is_root(previous) || !matches!(previous.outcome, Outcome::Done | Outcome::Dropped)
}

/// How far back the wait may reach that began with this poll at the latest.
pub fn earliest_wait_start(trace: &Trace, polls: &Polls, since: usize) -> i64 {
    let earlier = |poll: &usize| polls[*poll].waits_since.get().filter(|_| polls[*poll].may_be_spurious);
    trace.events[std::iter::successors(Some(since), earlier).take(LEAST_REPEATS).last().unwrap_or(since)].end()
}
