//! What a trace says of its threads, polls and links, arranged for a walk back in time.

use std::ops::Range;

use foldhash::HashSet;

use super::inferred::limits::HOLDING_PS;
use super::inferred::outcomes;
use super::links::Links;
use super::polls::{Outcome, Poll, Polls};
use super::threads::{Threads, covers_most, last_started, outwards};
use crate::Profile;
use crate::trace::group::Forest;
use crate::trace::model::states::ThreadStates;
use crate::trace::model::{Event, Flags, Trace};

/// A thread is looked at this often in a long window. Seven looks find an op that has most of it.
const SAMPLES: usize = 7;

pub struct Facts<'a> {
    pub trace: &'a Trace,
    pub forest: &'a Forest,
    pub states: &'a ThreadStates,
    pub threads: Threads,
    pub polls: Polls,
    pub links: Links,
    pub has_wait_marks: bool,
    pub read_until: i64,
    /// The scopes that have outermost polls directly inside them, as one round `block_on` does.
    executors: HashSet<usize>,
}

impl<'a> Facts<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let trace = &profile.trace;
        let forest = profile.forest();
        let threads = Threads::new(profile);
        let mut polls = Polls::new(profile);
        outcomes::infer_endings(trace, &threads, &mut polls);
        polls.find_resumptions(trace);
        outcomes::find_spurious(trace, &threads, &mut polls);
        polls.find_waits();
        let outermost = polls.all.iter().filter(|poll| poll.top == poll.event);
        let executors = outermost.filter_map(|poll| forest.enclosing(poll.event)).collect();
        let links = Links::new(profile, &threads, &polls);
        let has_wait_marks = profile.overview().flags.has(Flags::WAIT);
        Self {
            trace,
            forest,
            states: profile.states(),
            threads,
            polls,
            links,
            has_wait_marks,
            read_until: trace.read_until(),
            executors,
        }
    }

    #[inline]
    pub fn event(&self, index: usize) -> &'a Event {
        &self.trace.events[index]
    }

    /// Whether a runtime runs in this scope. What happens directly in it is the doing of a driver, or of untraced tasks.
    pub fn is_executor(&self, scope: usize) -> bool {
        self.executors.contains(&scope)
    }

    /// Whether this event lies in no scope or poll, apart from one that a runtime runs in.
    pub fn is_outermost(&self, event: usize) -> bool {
        self.forest.enclosing(event).is_none_or(|outer| self.is_executor(outer))
    }

    /// How long a call had a thread, in picoseconds: all of a scope, and the polls of a task.
    #[inline]
    pub fn busy_time(&self, call: usize) -> i64 {
        let Some(last) = self.polls.last_of(call) else { return self.event(call).duration };
        let polls = std::iter::successors(Some(last), |poll| self.polls.get(poll.previous.get()?));
        polls.fold(0, |busy, poll| busy.saturating_add(self.event(poll.event).duration))
    }

    pub fn are_on_one_line(&self, first: usize, second: usize) -> bool {
        self.trace.lines[self.trace.line_index(first)].events.contains(&second)
    }

    /// The poll that this event is, or else the innermost that it lies in.
    pub fn poll_round(&self, event: usize) -> Option<&Poll> {
        if self.polls.all.is_empty() {
            return None;
        }
        outwards(self.forest, event).find_map(|scope| self.polls.get(scope))
    }

    /// When the wait began that this poll ends.
    pub fn wait_start(&self, poll: &Poll) -> i64 {
        poll.waits_since.get().map_or(self.event(poll.event).start, |since| self.event(since).end())
    }

    /// The task of the outermost poll that this one lies in.
    pub fn outermost_task(&self, poll: &Poll) -> usize {
        self.polls[poll.top].task
    }

    /// For a poll, its task. For any other event, itself.
    #[inline]
    pub fn work_of(&self, event: usize) -> usize {
        self.polls.get(event).map_or(event, |poll| poll.task)
    }

    /// The scope or poll before this event on its thread, apart from the drop of an instrumented future.
    pub fn finished_before(&self, event: usize) -> Option<usize> {
        let is_drop = |scope: &usize| self.polls.get(*scope).is_some_and(|poll| poll.outcome == Outcome::Dropped);
        self.threads.before(event).take(2).find(|scope| !is_drop(scope))
    }

    /// The innermost task or scope that the event is a part of, and that serves this step though it is in another.
    pub fn shared_batch_round(&self, event: usize, group: u32) -> Option<usize> {
        if !self.links.has_shared_batches() {
            return None;
        }
        let on_thread = self.polls.last_of(event).map_or(event, |poll| poll.event);
        let mut work = outwards(self.forest, on_thread).map(|scope| self.work_of(scope));
        work.find(|work| self.links.request_to(group, *work).is_some())
    }

    /// The innermost scope that kept the thread from `event` for most of a window before it.
    pub fn holder(&self, event: usize, window: &Range<i64>) -> Option<usize> {
        let last_before = outwards(self.forest, event).find_map(|scope| self.threads.previous(scope))?;
        if self.event(last_before).end() <= window.start.midpoint(window.end) {
            return None;
        }
        let line_start = self.trace.lines[self.trace.line_index(event)].events.start;
        // A scope that is still open at the event, such as a worker's loop, did not keep it out.
        let is_over = |scope: &usize| self.event(*scope).end() <= self.event(event).start;
        self.busiest(line_start..event, window).filter(is_over)
    }

    /// Among some events of one line, a scope of the op that was innermost for most of the window.
    fn busiest(&self, mut events: Range<usize>, window: &Range<i64>) -> Option<usize> {
        let length = window.end - window.start;
        let middle = last_started(self.trace, events.clone(), window.start + length / 2)?;
        let mut round_middle = outwards(self.forest, middle);
        let longest = round_middle.find(|scope| covers_most(self.event(*scope), window));
        if length < HOLDING_PS {
            return longest;
        }
        let mut samples = [None; SAMPLES];
        for (count, sample) in samples.iter_mut().enumerate() {
            let time = window.end - length / (2 * SAMPLES as i64) * (2 * count as i64 + 1);
            let Some(last) = last_started(self.trace, events.clone(), time) else { break };
            events.end = last + 1;
            *sample = outwards(self.forest, last).find(|scope| self.event(*scope).end() > time);
        }
        let op = |scope: &usize| self.trace.op_of(self.event(*scope));
        let share = |scope: &usize| samples.iter().flatten().filter(|other| op(other) == op(scope)).count();
        let commonest =
            samples.iter().flatten().copied().max_by_key(|scope| (share(scope), self.event(*scope).duration))?;
        if share(&commonest) > SAMPLES / 2 {
            return Some(commonest);
        }
        let is_mostly_busy = samples.iter().flatten().count() > SAMPLES / 2;
        longest.or(is_mostly_busy.then_some(commonest))
    }

    /// The innermost scope of a job that took most of the window.
    pub fn busiest_in(&self, job: usize, window: &Range<i64>) -> usize {
        let line = &self.trace.lines[self.trace.line_index(job)];
        self.busiest(job..line.events.end, window).unwrap_or(job)
    }

    /// The task's last poll that was not spurious, unless it ended in a later one.
    pub fn last_poll(&self, task: usize) -> Option<usize> {
        let last = self.polls.last_of(task)?;
        let event = self.event(last.event);
        let is_over = !event.flags.has(Flags::UNFINISHED) && event.end() < self.event(task).end();
        if last.is_spurious && is_over { last.waits_since.get() } else { Some(last.event) }
    }

    /// Goes back from this poll to its task's last that started before `time`.
    pub fn poll_before<'p>(&'p self, mut poll: Option<&'p Poll>, time: i64) -> Option<&'p Poll> {
        while let Some(later) = poll.filter(|poll| self.event(poll.event).start >= time) {
            poll = later.waits_since.get().map(|earlier| &self.polls[earlier]);
        }
        poll
    }
}
