//! Each task's polls, and the tasks that it awaits by polling them.

use std::ops::Range;

use super::index::outwards;
use super::threads::covers_most;
use crate::base::large::{self, LargeVec};
use crate::trace::group::Forest;
use crate::trace::model::{Flags, Trace, names};

/// How many scopes are climbed to find the poll round another.
const MOST_LEVELS: usize = 64;
/// How many of the tasks that ended in one poll are candidates for having been awaited.
const MOST_CANDIDATES: usize = 64;

#[derive(Default)]
struct Task {
    event: usize,
    /// Where its polls are among all. There is at least one.
    polls: Range<usize>,
    /// The tasks that it polls, by end.
    nested: Vec<usize>,
    /// Those of them that outlast their step, as a middleware's span does that goes on with the response's body.
    outlasting: Vec<usize>,
    /// The task that polls it.
    outer: Option<usize>,
}

#[derive(Default)]
pub struct Tasks {
    tasks: Vec<Task>,
    /// By event: one more than its position among `tasks`, or 0. It is empty if there are none.
    numbers: LargeVec<u32>,
    /// Task by task, each task's by start.
    polls: LargeVec<usize>,
    /// Of those, so that a search need not look at their events.
    starts: LargeVec<i64>,
}

impl Tasks {
    /// From each poll with its task, as task and poll.
    pub fn new(trace: &Trace, forest: &Forest, polls: impl Iterator<Item = (usize, usize)> + Clone) -> Self {
        let mut tasks = Self::default();
        if polls.clone().next().is_some() {
            tasks.make_room(trace, polls.clone().map(|(task, _)| task));
            tasks.add_polls(trace, polls);
            tasks.find_nested(trace, forest);
        }
        tasks
    }

    /// Takes a task for each poll. Leaves each task's range empty, at its start.
    fn make_room(&mut self, trace: &Trace, polled: impl Iterator<Item = usize>) {
        self.numbers = large::zeroed(trace.events.len());
        for event in polled {
            if self.numbers[event] == 0 {
                self.tasks.push(Task { event, ..Task::default() });
                self.numbers[event] = self.tasks.len() as u32;
            }
            self.tasks[self.numbers[event] as usize - 1].polls.end += 1;
        }
        let mut total = 0;
        for task in &mut self.tasks {
            let count = task.polls.len();
            task.polls = total..total;
            total += count;
        }
        self.polls = large::zeroed(total);
        self.starts = large::zeroed(total);
    }

    fn add_polls(&mut self, trace: &Trace, polls: impl Iterator<Item = (usize, usize)>) {
        for (task, poll) in polls {
            let range = &mut self.tasks[self.numbers[task] as usize - 1].polls;
            self.polls[range.end] = poll;
            self.starts[range.end] = trace.events[poll].start;
            range.end += 1;
        }
        // They came thread by thread.
        for task in &self.tasks {
            let starts = &mut self.starts[task.polls.clone()];
            if !starts.is_sorted() {
                starts.sort_unstable();
                self.polls[task.polls.clone()].sort_by_key(|poll| trace.events[*poll].start);
            }
        }
    }

    fn find_nested(&mut self, trace: &Trace, forest: &Forest) {
        let mut nestings = Vec::new();
        for task in &mut self.tasks {
            let polls = &self.polls[task.polls.clone()];
            // One that is begun by a task and then spawned is not nested.
            let Some(outer) = polled_by(trace, forest, polls[0]).filter(|outer| *outer != task.event) else { continue };
            if polled_by(trace, forest, last_in_step(trace, task.event, polls)) == Some(outer) {
                task.outer = Some(outer);
                nestings.push((trace.events[task.event].end(), task.event, outer));
            }
        }
        nestings.sort_unstable();
        for (end, inner, outer) in nestings {
            let Some(position) = self.numbers[outer].checked_sub(1) else { continue };
            let task = &mut self.tasks[position as usize];
            task.nested.push(inner);
            if end > step_end(trace, inner) {
                task.outlasting.push(inner);
            }
        }
    }

    #[inline]
    fn get(&self, event: usize) -> Option<&Task> {
        Some(&self.tasks[self.numbers.get(event)?.checked_sub(1)? as usize])
    }

    /// Its polls that started before `now`, and the others.
    #[inline]
    fn polls_apart(&self, task: &Task, now: i64) -> (&[usize], &[usize]) {
        let earlier = self.starts[task.polls.clone()].partition_point(|start| *start < now);
        self.polls[task.polls.clone()].split_at(earlier)
    }

    pub fn is_nested(&self, task: usize) -> bool {
        self.outer(task).is_some()
    }

    /// The task that awaits this one by polling it.
    pub fn outer(&self, task: usize) -> Option<usize> {
        self.get(task)?.outer
    }

    /// The innermost of the task and those that it awaits which lasted for most of the window.
    pub fn innermost_during(&self, trace: &Trace, mut task: usize, window: &Range<i64>) -> usize {
        let middle = window.start.midpoint(window.end);
        for _ in 0..MOST_LEVELS {
            let Some(Task { nested, .. }) = self.get(task) else { break };
            let ended_later = &nested[nested.partition_point(|inner| trace.events[*inner].end() < middle)..];
            let mut candidates = ended_later.iter().take(MOST_CANDIDATES);
            let Some(inner) = candidates.rfind(|inner| covers_most(&trace.events[**inner], window)) else { break };
            task = *inner;
        }
        task
    }

    /// Whether the task began because the one round it got to it, with this poll.
    pub fn is_begun_by(&self, task: usize, poll: usize) -> bool {
        self.get(task).is_some_and(|task| task.outer.is_some() && self.polls[task.polls.start] == poll)
    }

    /// Each task that was polled, with its polls by start.
    pub fn all(&self) -> impl Iterator<Item = (usize, &[usize])> {
        self.tasks.iter().map(|task| (task.event, &self.polls[task.polls.clone()]))
    }

    /// Its first that starts at `now` or later.
    pub fn poll_from(&self, task: usize, now: i64) -> Option<usize> {
        self.polls_apart(self.get(task)?, now).1.first().copied()
    }

    /// Its last that started before `now`.
    pub fn poll_before(&self, task: usize, now: i64) -> Option<usize> {
        self.polls_apart(self.get(task)?, now).0.last().copied()
    }

    /// For a task that is pending until `now`: the nested task that was too, and ended last in its next poll. One that
    /// completed comes before one that was cancelled, and that before one that outlasts the step.
    pub fn awaited(&self, trace: &Trace, task: usize, now: i64) -> Option<usize> {
        let Task { nested, outlasting, .. } = self.get(task).filter(|task| !task.nested.is_empty())?;
        let next_poll = self.poll_from(task, now);
        let latest_end = next_poll.map_or(i64::MAX, |poll| trace.events[poll].end());
        let ended_by_then = &nested[..nested.partition_point(|inner| trace.events[*inner].end() <= latest_end)];
        let mut cancelled = None;
        for inner in ended_by_then.iter().rev().take(MOST_CANDIDATES).copied() {
            let event = &trace.events[inner];
            // Those that are cut at the end of the trace may end a tie's picoseconds sooner.
            if event.end() < now && !event.flags.has(Flags::UNFINISHED) {
                break;
            }
            if self.poll_before(inner, now).is_none() {
                continue;
            }
            if trace.stat(event, names::CANCELLED).is_none() {
                return Some(inner);
            }
            cancelled.get_or_insert(inner);
        }
        let is_polled_next = |inner: &usize| {
            let next = self.poll_from(*inner, now);
            self.poll_before(*inner, now).is_some() && next.is_some_and(|poll| trace.events[poll].end() <= latest_end)
        };
        cancelled.or_else(|| outlasting.iter().copied().take(MOST_CANDIDATES).find(is_polled_next))
    }
}

/// The polls that this event lies in, from the inside out.
pub fn polls_round(trace: &Trace, forest: &Forest, event: usize) -> impl Iterator<Item = usize> {
    outwards(forest, event).skip(1).take(MOST_LEVELS).filter(|scope| trace.is_poll(&trace.events[*scope]))
}

fn step_end(trace: &Trace, event: usize) -> i64 {
    trace.events[event].group_index().map_or(i64::MAX, |step| trace.groups[step].end)
}

/// The last of a task's polls that began before its step ended, or else its first.
fn last_in_step(trace: &Trace, task: usize, polls: &[usize]) -> usize {
    let end = step_end(trace, task);
    let count = polls.partition_point(|poll| trace.events[*poll].start < end);
    polls[count.saturating_sub(1)]
}

/// The task of the same step in whose poll this one lies.
fn polled_by(trace: &Trace, forest: &Forest, poll: usize) -> Option<usize> {
    let outer_poll = polls_round(trace, forest, poll).next()?;
    let task = forest.producer(outer_poll)?;
    (trace.events[task].group_index() == trace.events[poll].group_index()).then_some(task)
}
