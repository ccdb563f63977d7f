//! What a walk back in time looks up: each task's polls and wakes, and when linked work finished.

use std::ops::Range;

use foldhash::HashMap;

use super::batches::Batches;
use super::piece::Blame;
use super::segment::Relation;
use super::spawns::Spawns;
use super::tasks::{Tasks, polls_round};
use super::threads::{Threads, covers_most};
use super::turns::Turns;
use super::wakes::Wakes;
use crate::Profile;
use crate::trace::group::Forest;
use crate::trace::model::{Flags, Trace, names};

/// The event, and then each scope round it.
pub fn outwards(forest: &Forest, event: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(event), |inner| forest.enclosing(*inner))
}

/// A moment at which some linked work finished.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finish {
    /// The position of the step that it worked for among the trace's groups.
    pub step: u32,
    pub time: i64,
    pub event: u32,
}

/// Instants are left out of it.
#[derive(Default)]
pub struct WalkIndex {
    pub tasks: Tasks,
    pub threads: Threads,
    pub wakes: Wakes,
    pub turns: Turns,
    pub spawns: Spawns,
    batches: Batches,
    /// By a step's position and an event of another step that consumes a link from it: that link's producer.
    served: HashMap<(usize, usize), usize>,
    /// Ascending. A task that another polls is not among them.
    finishes: Vec<Finish>,
    pub has_wait_marks: bool,
    /// How often, at most, the walks leave their steps.
    pub most_detours: usize,
}

/// The links within steps that one share's events consume.
#[derive(Default)]
struct Links {
    /// Each task with one of its polls.
    polls: Vec<(usize, usize)>,
    finishes: Vec<Finish>,
    /// By pool region.
    last_scopes: HashMap<usize, usize>,
    has_wait_marks: bool,
}

impl Links {
    fn of(trace: &Trace, forest: &Forest, share: Range<usize>) -> Self {
        let mut links = Self::default();
        for (position, event) in trace.indexed_events(share).filter(|(_, event)| event.duration > 0) {
            links.has_wait_marks |= event.flags.has(Flags::WAIT);
            links.add_if_linked(trace, forest, position);
            if let Some(outer) = forest.enclosing(position)
                && trace.name_of(&trace.events[outer]) == names::REGION
            {
                links.last_scopes.insert(outer, position);
            }
        }
        links
    }

    #[inline]
    fn add_if_linked(&mut self, trace: &Trace, forest: &Forest, position: usize) {
        let event = &trace.events[position];
        let Some(producer) = forest.producer(position) else { return };
        if trace.events[producer].group_index() != event.group_index() {
            return;
        }
        if trace.is_poll(event) {
            self.polls.push((producer, position));
            return;
        }
        let Some(step) = event.group_index() else { return };
        // An activity only mirrors work that is in the trace in its own right.
        let is_activity = trace.stat(event, names::ACTIVITY).is_some();
        if !is_activity {
            self.finishes.push(Finish { step: step as u32, time: event.end(), event: position as u32 });
        }
    }

    /// Without those of tasks that another polls. A job may wake its waiter and lose the processor before it returns,
    /// so it is also done when its last scope is.
    fn add_finishes_to(&self, trace: &Trace, tasks: &Tasks, finishes: &mut Vec<Finish>) {
        for finish in self.finishes.iter().filter(|finish| !tasks.is_nested(finish.event as usize)) {
            finishes.push(*finish);
            if let Some(last_scope) = self.last_scopes.get(&(finish.event as usize)) {
                finishes.push(Finish { time: trace.events[*last_scope].end(), ..*finish });
            }
        }
    }
}

impl WalkIndex {
    pub fn new(profile: &Profile) -> Self {
        let trace = &profile.trace;
        let forest = profile.forest();
        let mut index = Self::default();
        if !forest.has_links() {
            return index;
        }
        let by_share = profile.shares().map(|share| Links::of(trace, forest, share));
        index.tasks = Tasks::new(trace, forest, by_share.iter().flat_map(|links| &links.polls).copied());
        for links in by_share {
            links.add_finishes_to(trace, &index.tasks, &mut index.finishes);
            index.has_wait_marks |= links.has_wait_marks;
        }
        index.add_further_links(trace, forest);
        index.finishes.sort();
        if index.tasks.all().next().is_some() || !index.served.is_empty() {
            index.threads = Threads::new(trace, forest, &index.tasks);
            index.wakes = Wakes::new(trace, forest, &index.tasks, &index.threads);
            index.batches = Batches::new(trace, forest);
            index.turns = Turns::new(trace, forest, &index.wakes);
        }
        index.most_detours = index.served.len() + index.wakes.all().iter().filter(|wake| wake.waker.is_some()).count();
        if index.most_detours > 0 {
            index.spawns = Spawns::new(trace, forest);
        }
        index
    }

    /// A batch is in one step, and finishes for all that it serves.
    fn add_further_links(&mut self, trace: &Trace, forest: &Forest) {
        for (producer, consumer) in forest.further_links() {
            let batch = &trace.events[consumer];
            let Some(step) = trace.events[producer].group_index() else { continue };
            if batch.duration == 0 || batch.group_index() == Some(step) {
                continue;
            }
            if self.served.insert((step, consumer), producer).is_none() {
                self.finishes.push(Finish { step: step as u32, time: batch.end(), event: consumer as u32 });
            }
        }
    }

    /// The producer in this step of a link that an event of another consumes.
    pub fn request_to(&self, step: usize, batch: usize) -> Option<usize> {
        self.served.get(&(step, batch)).copied()
    }

    /// What kept a job, spawned task or batch from starting for most of the time that it was queued.
    pub fn queue_holder(&self, trace: &Trace, forest: &Forest, work: usize, queued: Range<i64>) -> Option<Blame> {
        // A task is on no thread, but its first poll is.
        if let Some(first_poll) = self.tasks.poll_from(work, i64::MIN)
            && let Some(holder) = self.threads.holder(trace, forest, first_poll, queued.clone())
        {
            return Some(Blame::new(Relation::HeldBy, work, holder));
        }
        let ahead = self.batches.ahead_of(trace, work, &queued)?;
        Some(Blame::new(Relation::QueuedBehind, work, self.innermost_during(trace, forest, ahead, &queued)))
    }

    /// The innermost task or scope of some work that took most of the window.
    fn innermost_during(&self, trace: &Trace, forest: &Forest, work: usize, window: &Range<i64>) -> usize {
        let mut on_thread = work;
        if trace.events[work].flags.has(Flags::ASYNC) {
            let task = self.tasks.innermost_during(trace, work, window);
            let poll = self.tasks.poll_before(task, window.start.midpoint(window.end));
            let Some(poll) = poll.filter(|poll| covers_most(&trace.events[*poll], window)) else { return task };
            on_thread = poll;
        }
        self.threads.innermost_scope(trace, forest, on_thread, window).unwrap_or(on_thread)
    }

    /// For a task that is pending until `now`: the long poll that its wake came straight after. An instrumented future
    /// in no native task has no wakes, so its next poll stands for one.
    pub fn late_after(&self, trace: &Trace, forest: &Forest, task: usize, now: i64) -> Option<usize> {
        if let Some(resumption) = self.wakes.resumption(trace, forest, &self.tasks, task, now) {
            return self.wakes.all()[resumption.wake].straight_after.map(|poll| poll as usize);
        }
        trace.stat(&trace.events[task], names::INSTRUMENTED)?;
        let poll = self.tasks.poll_from(task, now)?;
        let outermost = polls_round(trace, forest, poll).last().unwrap_or(poll);
        if self.wakes.before(outermost).is_some() {
            return None;
        }
        self.threads.holding_poll_just_before(trace, outermost)
    }

    /// Ascending.
    pub fn finishes_of(&self, step: usize) -> &[Finish] {
        let from_first = &self.finishes[self.finishes.partition_point(|finish| (finish.step as usize) < step)..];
        &from_first[..from_first.partition_point(|finish| finish.step as usize == step)]
    }
}
