//! Linked work: when it finished, and which steps it was for.

use std::ops::Range;

use foldhash::HashMap;

use super::polls::{Poll, Polls};
use super::threads::{Threads, covers_most};
use crate::Profile;
use crate::trace::model::{Flags, Str, Trace, names};

/// A moment at which a job, batch or spawned task finished.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finish {
    /// The [`Event::group`](crate::trace::model::Event::group) of the step that it worked for.
    pub group: u32,
    pub time: i64,
    pub work: u32,
}

#[derive(Default)]
pub struct Links {
    /// Ascending.
    finishes: Vec<Finish>,
    /// By a step's group, and a batch of another step that consumes a link from it: that link's producer.
    requests: HashMap<(u32, usize), usize>,
    /// By op, and each op's by start. An op is here if it serves requests by links, and never ran beside itself.
    serial_batches: HashMap<Str, Vec<usize>>,
}

impl Links {
    pub fn new(profile: &Profile, threads: &Threads, polls: &Polls) -> Self {
        let trace = &profile.trace;
        let mut links = Self::default();
        if !profile.forest().has_links() {
            return links;
        }
        links.finishes = profile.shares().map(|share| finishes_in(profile, threads, polls, share)).concat();
        for (producer, consumer) in profile.forest().further_links() {
            let batch = &trace.events[consumer];
            let group = trace.events[producer].group;
            links.serial_batches.entry(trace.op_of(batch)).or_default();
            let is_shared = batch.duration > 0 && group != 0 && batch.group != group;
            if is_shared && links.requests.insert((group, consumer), producer).is_none() {
                links.finishes.push(Finish { group, time: batch.end(), work: consumer as u32 });
            }
        }
        for task in polls.tasks.iter().copied() {
            let is_request = |producer: usize| !names::is_marker(trace.name_of(&trace.events[producer]));
            if profile.forest().producer(task).is_some_and(is_request) {
                links.serial_batches.entry(trace.op_of(&trace.events[task])).or_default();
            }
        }
        links.finishes.sort();
        if !links.serial_batches.is_empty() {
            links.list_batches(trace);
        }
        links
    }

    fn list_batches(&mut self, trace: &Trace) {
        for (position, event) in trace.events.iter().enumerate() {
            if event.duration > 0
                && let Some(batches) = self.serial_batches.get_mut(&trace.op_of(event))
                && !trace.is_poll(event)
            {
                batches.push(position);
            }
        }
        for batches in self.serial_batches.values_mut() {
            batches.sort_by_key(|batch| trace.events[*batch].start);
        }
        let is_serial = |pair: &[usize]| trace.events[pair[0]].end() <= trace.events[pair[1]].start;
        self.serial_batches.retain(|_, batches| batches.windows(2).all(is_serial));
    }

    /// A step's finishes up to this time, and after it.
    pub fn finishes_round(&self, group: u32, time: i64) -> (&[Finish], &[Finish]) {
        let from_first = &self.finishes[self.finishes.partition_point(|finish| finish.group < group)..];
        let of_step = &from_first[..from_first.partition_point(|finish| finish.group == group)];
        of_step.split_at(of_step.partition_point(|finish| finish.time <= time))
    }

    pub fn has_finishes(&self) -> bool {
        !self.finishes.is_empty()
    }

    pub fn has_shared_batches(&self) -> bool {
        !self.requests.is_empty()
    }

    /// The producer in this step of a link that a batch of another step consumes.
    #[inline]
    pub fn request_to(&self, group: u32, batch: usize) -> Option<usize> {
        self.requests.get(&(group, batch)).copied()
    }

    /// The one earlier batch that took most of the time for which this one was queued.
    pub fn batch_ahead(&self, trace: &Trace, batch: usize, queued: &Range<i64>) -> Option<usize> {
        let batches = self.serial_batches.get(&trace.op_of(&trace.events[batch]))?;
        let middle = queued.start.midpoint(queued.end);
        let ahead = *batches[..batches.partition_point(|other| trace.events[*other].start <= middle)].last()?;
        (ahead != batch && covers_most(&trace.events[ahead], queued)).then_some(ahead)
    }
}

fn finishes_in(profile: &Profile, threads: &Threads, polls: &Polls, share: Range<usize>) -> Vec<Finish> {
    let trace = &profile.trace;
    let mut finishes = Vec::new();
    for (position, event) in trace.indexed_events(share).filter(|(_, event)| event.duration > 0) {
        let Some(producer) = profile.forest().producer(position) else { continue };
        // This holds for a poll too. Whoever polls a task goes on from there, and need not wait for it.
        let is_polled = |poll: &Poll| poll.event == position || poll.outer.get().is_some();
        if polls.last_of(position).is_some_and(is_polled) || trace.events[producer].group != event.group {
            continue;
        }
        // An activity only mirrors work that is in the trace in its own right.
        if trace.stat(event, names::ACTIVITY).is_some() {
            continue;
        }
        let finish = Finish { group: event.group, time: event.end(), work: position as u32 };
        finishes.push(finish);
        // A job may wake its waiter and lose the processor before it returns, so it is also done when its last scope is.
        if event.flags.has(Flags::GUEST)
            && let Some(last_scope) = threads.last_child(position)
        {
            finishes.push(Finish { time: trace.events[last_scope].end(), ..finish });
        }
    }
    finishes
}
