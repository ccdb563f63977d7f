//! Which wake led to which poll, and what made it.
//!
//! A marker names the task that gave out the waker. The tasks that it awaits share that waker, so its wakes are theirs.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::tasks::{Tasks, polls_round};
use super::threads::Threads;
use crate::base::large::LargeVec;
use crate::base::{large, parallel};
use crate::trace::group::Forest;
use crate::trace::model::{Flags, Str, Trace, names};

#[derive(Clone, Copy)]
pub struct Wake {
    pub time: i64,
    pub task: u32,
    /// The innermost scope or poll that called the waker. There is none for a driver, or for code that is not traced.
    pub waker: Option<u32>,
    /// For a wake with no waker: the long poll that its thread had only just come out of.
    pub straight_after: Option<u32>,
}

/// How a pending task went on.
#[derive(Clone, Copy)]
pub struct Resumption {
    /// A position among all wakes.
    pub wake: usize,
    pub poll: usize,
}

#[derive(Default)]
pub struct Wakes {
    /// By time. Each is the first that its task got between the starts of two polls.
    wakes: Vec<Wake>,
    /// By event: one more than the position of the wake that led to that poll, or 0. It is empty without markers.
    by_poll: LargeVec<u32>,
    /// The polls that resumed several tasks, as a join does.
    shared_polls: HashSet<usize>,
}

impl Wakes {
    pub fn new(trace: &Trace, forest: &Forest, tasks: &Tasks, threads: &Threads) -> Self {
        let mut markers: Vec<usize> = trace.events_named(|name| name == names::WAKE).collect();
        let mut wakes = Self::default();
        if markers.is_empty() {
            return wakes;
        }
        wakes.by_poll = large::zeroed(trace.events.len());
        markers.sort_by_cached_key(|marker| trace.events[*marker].start);
        let mut tasks_by_id = HashMap::default();
        for (task, _) in tasks.all() {
            if let Some(id) = TaskId::in_stat(trace, task, names::PRODUCER_ID) {
                // The same one in every run, should a damaged file have an id twice.
                let known = tasks_by_id.entry(id).or_insert(task);
                *known = task.min(*known);
            }
        }
        let with_next_poll = |marker: &usize| {
            let task = *tasks_by_id.get(&TaskId::in_stat(trace, *marker, names::WOKEN_TASK)?)?;
            let wake = Wake::new(trace, forest, threads, *marker, task);
            Some((wake, tasks.poll_from(task, wake.time)?))
        };
        let find = |block: Range<usize>| Vec::from_iter(markers[block].iter().filter_map(with_next_poll));
        for (wake, poll) in parallel::map_blocks(markers.len(), find).into_iter().flatten() {
            wakes.add(trace, forest, tasks, wake, poll);
        }
        wakes.find_shared_polls(trace, forest, tasks);
        wakes
    }

    fn add(&mut self, trace: &Trace, forest: &Forest, tasks: &Tasks, wake: Wake, poll: usize) {
        if self.position_before(poll).is_some() {
            return;
        }
        self.wakes.push(wake);
        let number = self.wakes.len() as u32;
        self.by_poll[poll] = number;
        // The wake was passed on to the tasks round it, without a marker for each.
        for outer in polls_round(trace, forest, poll) {
            if self.by_poll[outer] == 0
                && forest.producer(outer).and_then(|task| tasks.poll_from(task, wake.time)) == Some(outer)
            {
                self.by_poll[outer] = number;
            }
        }
    }

    fn find_shared_polls(&mut self, trace: &Trace, forest: &Forest, tasks: &Tasks) {
        let mut resumed_in = HashMap::default();
        for (task, polls) in tasks.all() {
            for (previous, poll) in polls.iter().zip(&polls[1..]) {
                let Some(outer) = polls_round(trace, forest, *poll).next() else { continue };
                // Not so for an instrumented future that was ready at once, though its drop is a second poll.
                let was_pending = trace.events[*previous].start < trace.events[outer].start;
                if was_pending && *resumed_in.entry(outer).or_insert(task) != task {
                    self.shared_polls.insert(outer);
                }
            }
        }
    }

    pub fn all(&self) -> &[Wake] {
        &self.wakes
    }

    /// The wake that led to this very poll.
    pub fn before(&self, poll: usize) -> Option<Wake> {
        self.position_before(poll).map(|position| self.wakes[position])
    }

    fn position_before(&self, poll: usize) -> Option<usize> {
        Some(self.by_poll.get(poll)?.checked_sub(1)? as usize)
    }

    /// For a task that is pending at `now`: its next poll, and the wake that led to it.
    pub fn resumption(
        &self,
        trace: &Trace,
        forest: &Forest,
        tasks: &Tasks,
        task: usize,
        now: i64,
    ) -> Option<Resumption> {
        if self.wakes.is_empty() {
            return None;
        }
        let poll = tasks.poll_from(task, now)?;
        if let Some(wake) = self.position_before(poll) {
            return Some(Resumption { wake, poll });
        }
        let previous = tasks.poll_before(task, now)?;
        for outer in polls_round(trace, forest, poll) {
            let is_same_turn = trace.events[outer].start <= trace.events[previous].start;
            // A join polls all its parts. If this one stayed pending, the wake may well have been for another.
            let is_last = tasks.poll_from(task, trace.events[outer].end()).is_none();
            let is_doubtful = !is_last && self.shared_polls.contains(&outer);
            if is_same_turn || is_doubtful {
                return None;
            }
            if let Some(wake) = self.position_before(outer) {
                return Some(Resumption { wake, poll });
            }
        }
        None
    }
}

impl Wake {
    fn new(trace: &Trace, forest: &Forest, threads: &Threads, marker: usize, task: usize) -> Self {
        let time = trace.events[marker].start;
        let is_at_work = |scope: &usize| !threads.is_executor(*scope) && !trace.events[*scope].flags.has(Flags::WAIT);
        let waker = forest.enclosing(marker).filter(is_at_work);
        let straight_after = threads.holding_poll_just_before(trace, marker).filter(|_| waker.is_none());
        Self {
            time,
            task: task as u32,
            waker: waker.map(|scope| scope as u32),
            straight_after: straight_after.map(|poll| poll as u32),
        }
    }

    /// Whom to name for it: the innermost task that was being polled, or else the scope.
    pub fn culprit(self, trace: &Trace, forest: &Forest) -> Option<usize> {
        let scope = self.waker? as usize;
        let is_poll = trace.is_poll(&trace.events[scope]);
        let poll = if is_poll { Some(scope) } else { polls_round(trace, forest, scope).next() };
        Some(poll.and_then(|poll| forest.producer(poll)).unwrap_or(scope))
    }
}

/// Each process counts its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct TaskId {
    plane: u32,
    id: i64,
}

impl TaskId {
    fn in_stat(trace: &Trace, event: usize, key: Str) -> Option<Self> {
        let event = &trace.events[event];
        Some(Self { plane: trace.types[event.ty as usize].plane, id: trace.int(event, key)? })
    }
}
