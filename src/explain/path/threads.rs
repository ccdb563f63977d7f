//! What each thread was doing at a given time. Unlike the walk's own lists, it can be asked any number of times.

use std::ops::Range;

use foldhash::HashSet;

use super::index::outwards;
use super::tasks::{Tasks, polls_round};
use crate::base::large::{self, LargeVec};
use crate::trace::group::Forest;
use crate::trace::model::{Event, Flags, Trace};

/// How many scopes are climbed from the innermost at some time.
const MOST_LEVELS: usize = 256;
/// A millisecond, which is how coarse runtimes' timers are.
pub const HOLDING_PS: i64 = 1_000_000_000;
/// An event comes straight after a poll if it does so within this fraction of the poll's length.
const STRAIGHT_AFTER_DIVISOR: i64 = 16;
/// How many long polls before an event are candidates for that.
const MOST_POLLS_BETWEEN: usize = 16;

/// How much of the window the event covers. It is negative if they are apart.
pub fn overlap(event: &Event, window: &Range<i64>) -> i64 {
    event.end().min(window.end) - event.start.max(window.start)
}

/// Whether the event covers over half of the window.
pub fn covers_most(event: &Event, window: &Range<i64>) -> bool {
    !window.is_empty() && overlap(event, window) > (window.end - window.start) / 2
}

/// How many of a line's events started before `time`. The search widens from a position that is most often near.
fn count_started(events: &[Event], near: usize, time: i64) -> usize {
    let mut reach = 4;
    loop {
        let around = near.saturating_sub(reach)..events.len().min(near + reach);
        let count = around.start + events[around.clone()].partition_point(|event| event.start < time);
        let is_inside = (count > around.start || count == 0) && (count < around.end || count == events.len());
        if is_inside {
            return count;
        }
        reach *= 8;
    }
}

#[derive(Default)]
pub struct Threads {
    /// By event: the last up to it on its line that takes the thread's time, by one more than its index, or 0.
    last_scopes: LargeVec<u32>,
    /// The scopes that have polls directly inside them, and are no polls themselves.
    executors: HashSet<usize>,
    /// The outermost polls of a millisecond or more, in the trace's order.
    holding_polls: Vec<usize>,
}

impl Threads {
    pub fn new(trace: &Trace, forest: &Forest, tasks: &Tasks) -> Self {
        let mut threads = Self { last_scopes: large::with_capacity(trace.events.len()), ..Self::default() };
        for line in &trace.lines {
            let mut last_scope = 0;
            for (position, event) in trace.indexed_events(line.events.clone()) {
                if event.duration > 0 && !event.flags.has(Flags::ASYNC | Flags::COUNTER) {
                    last_scope = position as u32 + 1;
                }
                threads.last_scopes.push(last_scope);
            }
        }
        for poll in tasks.all().flat_map(|(_, polls)| polls).copied() {
            threads.executors.extend(forest.enclosing(poll).filter(|outer| !trace.is_poll(&trace.events[*outer])));
            if trace.events[poll].duration >= HOLDING_PS && polls_round(trace, forest, poll).next().is_none() {
                threads.holding_polls.push(poll);
            }
        }
        threads.holding_polls.sort_unstable();
        threads
    }

    /// Whether a runtime runs in this scope, as in one round `block_on`. What happens directly in it is the doing of
    /// a driver, or of tasks that are not traced.
    pub fn is_executor(&self, scope: usize) -> bool {
        self.executors.contains(&scope)
    }

    pub fn holding_polls(&self) -> &[usize] {
        &self.holding_polls
    }

    /// The positions among `holding_polls` of those before this event on its thread, the latest first.
    pub fn holding_polls_before(&self, trace: &Trace, event: usize) -> impl Iterator<Item = usize> {
        let line_start = trace.lines[trace.line_index(event)].events.start;
        let before = self.holding_polls.partition_point(|poll| *poll < event);
        (0..before).rev().take_while(move |position| self.holding_polls[*position] >= line_start)
    }

    /// The longest poll that the event's thread had only just come out of. A worker runs the tasks that are ready
    /// before it looks at its timers, so other long polls may lie between.
    pub fn holding_poll_just_before(&self, trace: &Trace, event: usize) -> Option<usize> {
        let mut longest: Option<usize> = None;
        let mut gap = 0;
        let mut next_start = trace.events[event].start;
        for position in self.holding_polls_before(trace, event).take(MOST_POLLS_BETWEEN) {
            let index = self.holding_polls[position];
            let poll = &trace.events[index];
            if poll.end() > next_start {
                break;
            }
            gap += next_start - poll.end();
            next_start = poll.start;
            let is_longest = longest.is_none_or(|longest| trace.events[longest].duration < poll.duration);
            if is_longest && gap < poll.duration / STRAIGHT_AFTER_DIVISOR {
                longest = Some(index);
            }
        }
        longest
    }

    /// The last scope that started before `time` on the thread of `event`.
    fn last_started(&self, trace: &Trace, event: usize, time: i64) -> Option<usize> {
        let line = trace.lines[trace.line_index(event)].events.clone();
        let earlier = count_started(&trace.events[line.clone()], event - line.start, time);
        let last = line.start + earlier.checked_sub(1)?;
        Some(self.last_scopes.get(last)?.checked_sub(1)? as usize)
    }

    /// The scope's last child that started before `now`.
    pub fn child_before(&self, trace: &Trace, forest: &Forest, parent: usize, now: i64) -> Option<usize> {
        let last = self.last_started(trace, parent, now)?;
        outwards(forest, last).take(MOST_LEVELS).find(|scope| forest.enclosing(*scope) == Some(parent))
    }

    /// The innermost scope or poll that had the thread of `event` for most of the window.
    pub fn innermost_scope(&self, trace: &Trace, forest: &Forest, event: usize, window: &Range<i64>) -> Option<usize> {
        // Whatever covers most of the window covers its middle.
        let last = self.last_started(trace, event, window.start.midpoint(window.end) + 1)?;
        outwards(forest, last).take(MOST_LEVELS).find(|scope| covers_most(&trace.events[*scope], window))
    }

    /// The innermost poll that did.
    pub fn innermost_poll(&self, trace: &Trace, forest: &Forest, event: usize, window: &Range<i64>) -> Option<usize> {
        let scope = self.innermost_scope(trace, forest, event, window)?;
        outwards(forest, scope).take(MOST_LEVELS).find(|scope| trace.is_poll(&trace.events[*scope]))
    }

    /// For a window in which this poll waited for its thread: the poll that kept it out, or the scope in that which
    /// took most of the time. One that it lies in did not keep it out.
    pub fn holder(&self, trace: &Trace, forest: &Forest, poll: usize, window: Range<i64>) -> Option<usize> {
        let holder = self.innermost_poll(trace, forest, poll, &window)?;
        if trace.events[holder].end() > trace.events[poll].start {
            return None;
        }
        self.innermost_scope(trace, forest, poll, &window)
    }
}
