//! Which peer a thread was waiting for. A barrier or a channel leaves no record, so the order of events has to tell.
//!
//! ```text
//! peer 1   |- work -|--------- park ---------|
//! peer 2   |------------ work -----------|park|
//! ```
//!
//! Peer 2 came to `park` just before peer 1 left it, so peer 1 was waiting for peer 2.
//!
//! Where no peer comes to the waiter's op, it waited for one that was in one op for most of the wait, and finished it
//! at about the same time. Either of those two could have been waiting. The waiter is taken to be the one that had
//! already run the other's op, or else the one whose thread was blocked, or else the one that ended second.

use super::limits::{HAND_OVER_PS, MOST_CANDIDATES, OVERSHOOT_DIVISOR, UNMARKED_WAIT_DIVISOR, is_prompt};
use crate::explain::edges::facts::Facts;
use crate::explain::edges::stretches::{Stretch, Stretches};
use crate::trace::model::Str;

/// The stretch of another peer that ended this one, if this was a wait. `has_released` says that a peer is already
/// known to have waited for this one.
pub fn releaser<'s>(facts: &Facts, all: &'s Stretches, wait: &Stretch, has_released: bool) -> Option<&'s Stretch> {
    let position = match wait.is_marked_wait {
        true => of_marked_wait(all, wait, has_released),
        false => of_unmarked_wait(facts, all, wait),
    };
    Some(&all.all[position?])
}

/// Whatever another peer finished last in the wait's second half, or just after it. A wait that mostly went on with
/// nothing happening was for something else, such as a disk.
fn of_marked_wait(all: &Stretches, wait: &Stretch, has_released: bool) -> Option<usize> {
    let middle = wait.start.midpoint(wait.end);
    let mut within = all.ended_by(wait.end).take_while(|other| all.all[*other].end > middle);
    // Two waits that end together must not hand the path back and forth.
    let last_within = within.find(|other| !all.all[*other].is_marked_wait || all.all[*other].end < wait.end);
    if has_released {
        return last_within;
    }
    // Work that signals as its last act may end just after the wait does.
    let unexplained = wait.end - last_within.map_or(wait.start, |other| all.all[other].end);
    let mut later = ending_soon(all, wait, unexplained / OVERSHOOT_DIVISOR);
    later.find(|other| !all.all[*other].is_marked_wait && !is_joined(all, wait, &all.all[*other])).or(last_within)
}

/// Other peers' stretches that were under way when this one ended, and ended within `margin` of it.
fn ending_soon(all: &Stretches, wait: &Stretch, margin: i64) -> impl Iterator<Item = usize> {
    let later = all.ended_after(wait.end - 1).take(MOST_CANDIDATES);
    let soon = later.take_while(move |other| all.all[*other].end - wait.end < margin);
    soon.filter(|other| all.all[*other].root != wait.root && all.all[*other].start < wait.end)
}

/// Whether the waiter went on to the op that the other peer was still in. That peer was then waiting for it.
fn is_joined(all: &Stretches, wait: &Stretch, other: &Stretch) -> bool {
    let later = all.ended_after(wait.end).take(MOST_CANDIDATES).map(|position| &all.all[position]);
    later.filter(|next| next.root == wait.root && next.start < other.end).any(|next| next.op == other.op)
}

fn of_unmarked_wait(facts: &Facts, all: &Stretches, wait: &Stretch) -> Option<usize> {
    let margin = (wait.end - wait.series_start) / UNMARKED_WAIT_DIVISOR;
    let since = wait.start.max(wait.end - margin);
    let earlier = all.ended_by(wait.end - 1).take_while(|other| all.all[*other].end > since);
    earlier.chain(ending_soon(all, wait, margin)).find(|position| {
        let other = &all.all[*position];
        // The last to come to a barrier passes straight through it.
        let passes_through = all.after(*position).is_some_and(|next| {
            let arrives = next.op == wait.op && next.start == next.series_start && next.start < wait.end;
            arrives && next.series_end - wait.end <= margin
        });
        passes_through || outlasted(facts, all, wait, other)
    })
}

/// Whether a peer was at other work for most of the wait, and until about when it ended.
fn outlasted(facts: &Facts, all: &Stretches, wait: &Stretch, other: &Stretch) -> bool {
    let covers_most = other.series_start < wait.series_start.midpoint(wait.end) && other.end == other.series_end;
    if other.is_marked_wait || other.op == wait.op || !covers_most {
        return false;
    }
    // Peers mostly run the same ops in the same order, so the one that is further on is the one that waits.
    let is_further = has_run(facts, all, wait, other.op);
    if is_further != has_run(facts, all, other, wait.op) {
        return is_further;
    }
    let gap = wait.end - other.end;
    match (was_blocked(facts, wait), was_blocked(facts, other)) {
        (Some(true), Some(false)) => is_prompt(gap.abs(), wait.end - wait.start) && !is_joined(all, wait, other),
        (Some(false), Some(true)) => false,
        _ => (1..HAND_OVER_PS).contains(&gap),
    }
}

/// Whether the peer had finished a call of the op shortly before this stretch.
fn has_run(facts: &Facts, all: &Stretches, stretch: &Stretch, op: Str) -> bool {
    let mut earlier = all.before(stretch).take(MOST_CANDIDATES);
    earlier.any(|call| call.op == op && facts.event(call.scope).end() <= stretch.start)
}

/// Whether its thread was blocked for most of the stretch, if the thread's states say.
fn was_blocked(facts: &Facts, stretch: &Stretch) -> Option<bool> {
    let history = facts.states.of_line(facts.trace.line_index(stretch.scope))?;
    let amounts = history.amounts(stretch.start, stretch.end);
    let half = (stretch.end - stretch.start) as f64 / 2.0;
    let is_blocked = amounts.blocked() > half;
    (is_blocked || amounts.cpu() + amounts.ready() > half).then_some(is_blocked)
}
