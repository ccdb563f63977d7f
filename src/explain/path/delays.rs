//! The tasks that each long poll kept waiting, whether they are on a critical path or not.

use super::index::WalkIndex;
use super::spawns::spawning_marker;
use super::tasks::polls_round;
use super::threads::{HOLDING_PS, overlap};
use crate::base::time::Time;
use crate::trace::group::Forest;
use crate::trace::model::Trace;

/// How many of the long polls before a task's own are charged with its time in the queue.
const MOST_POLLS_AHEAD: usize = 64;

/// An outermost poll of a millisecond or more.
#[derive(Clone, Copy, Debug)]
pub struct HoldingPoll {
    /// The innermost poll that took most of it.
    pub innermost: usize,
    /// The innermost scope in that which did, if any.
    pub scope: Option<usize>,
    pub duration: Time,
    /// How many tasks were ready during it, and then ran on its thread.
    pub delayed: usize,
    /// The longest that it kept one of those waiting.
    pub longest_delay: Time,
    /// How many other tasks its thread woke straight after it, as it does for timers and I/O that are overdue.
    pub woken_after: usize,
}

pub fn holding_polls(trace: &Trace, forest: &Forest, index: &WalkIndex) -> Vec<HoldingPoll> {
    let mut polls = Vec::new();
    for poll in index.threads.holding_polls().iter().copied() {
        let event = &trace.events[poll];
        let whole = event.start..event.end();
        let innermost = index.threads.innermost_poll(trace, forest, poll, &whole).unwrap_or(poll);
        let scope = index.threads.innermost_scope(trace, forest, poll, &whole).filter(|scope| *scope != innermost);
        let duration = Time::from_ps(event.duration);
        polls.push(HoldingPoll { innermost, scope, duration, delayed: 0, longest_delay: Time::ZERO, woken_after: 0 });
    }
    if polls.is_empty() {
        return polls;
    }
    for (task, own_polls) in index.tasks.all() {
        let mut previous_end = None;
        for poll in own_polls.iter().copied() {
            if polls_round(trace, forest, poll).next().is_none() {
                let waiting = Waiting { task, poll, previous_end };
                waiting.charge_queue(trace, forest, index, &mut polls);
                waiting.charge_late_delivery(trace, index, &mut polls);
            }
            previous_end = Some(trace.events[poll].end());
        }
    }
    polls
}

/// A task before one of its polls.
struct Waiting {
    task: usize,
    poll: usize,
    previous_end: Option<i64>,
}

impl Waiting {
    fn ready_since(&self, trace: &Trace, forest: &Forest, index: &WalkIndex) -> Option<i64> {
        if let Some(previous_end) = self.previous_end {
            return index.wakes.before(self.poll).map(|wake| wake.time.max(previous_end));
        }
        Some(trace.events[spawning_marker(trace, forest, self.task).unwrap_or(self.task)].start)
    }

    fn charge_queue(&self, trace: &Trace, forest: &Forest, index: &WalkIndex, polls: &mut [HoldingPoll]) {
        let Some(ready) = self.ready_since(trace, forest, index) else { return };
        let queued = ready..trace.events[self.poll].start;
        for position in index.threads.holding_polls_before(trace, self.poll).take(MOST_POLLS_AHEAD) {
            let holder = &trace.events[index.threads.holding_polls()[position]];
            let delay = overlap(holder, &queued);
            if delay <= 0 {
                break;
            }
            // A poll that wakes a task as its last act has not kept it waiting.
            if delay >= HOLDING_PS {
                polls[position].delayed += 1;
                polls[position].longest_delay = polls[position].longest_delay.max(Time::from_ps(delay));
            }
        }
    }

    fn charge_late_delivery(&self, trace: &Trace, index: &WalkIndex, polls: &mut [HoldingPoll]) {
        let Some(holder) = index.wakes.before(self.poll).and_then(|wake| wake.straight_after) else { return };
        let event = &trace.events[holder as usize];
        let was_pending = self.previous_end.is_some_and(|end| end < event.end());
        // A task of the same step may simply have awaited this one.
        let is_related = event.group_index().is_some() && event.group_index() == trace.events[self.task].group_index();
        if was_pending
            && !is_related
            && let Ok(position) = index.threads.holding_polls().binary_search(&(holder as usize))
        {
            polls[position].woken_after += 1;
        }
    }
}
