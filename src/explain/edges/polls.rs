//! Each poll with its task, the wake that led to it, and how it ended.

use std::ops::{Index, IndexMut, Range};

use foldhash::HashMap;

use super::threads::Threads;
use crate::Profile;
use crate::base::large::{self, LargeVec};
use crate::base::parallel;
use crate::trace::group::Slot;
use crate::trace::model::{Flags, Str, Trace, names};

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Pending,
    Item,
    Done,
    /// It may have yielded an item. The trace does not say.
    MaybeItem,
    /// It is no poll, but the entry in which an instrumented future is dropped.
    Dropped,
}

impl Outcome {
    /// Whether whoever polled it may have gone on because of it.
    pub fn is_result(self) -> bool {
        matches!(self, Self::Item | Self::Done | Self::MaybeItem)
    }
}

/// Other polls are known by their events.
#[derive(Clone, Copy)]
pub struct Poll {
    pub event: usize,
    pub task: usize,
    /// The outermost poll that it lies in, or itself.
    pub top: usize,
    /// The innermost poll that it lies in.
    pub outer: Slot,
    /// Its task's poll before it.
    pub previous: Slot,
    /// The last such poll that was not spurious. The task's wait began when that one ended.
    pub waits_since: Slot,
    /// The marker of its task's first wake since the start of the poll before.
    pub wake: Slot,
    pub outcome: Outcome,
    /// Whether the trace has every wake of its task, and how each of its polls ended.
    pub is_exact: bool,
    /// Whether its task had been pending since an earlier outermost poll.
    pub is_resumed: bool,
    /// Whether it did nothing, as when a join polls all of its parts because one was woken.
    pub is_spurious: bool,
    /// Whether it did nothing that the trace shows, next to the poll of a task whose waker it may share.
    pub may_be_spurious: bool,
    pub has_resumed_child: bool,
    pub has_resumed_result: bool,
    /// Another resumed poll that had a result before it, in the same outermost poll.
    pub earlier_result: Slot,
}

#[derive(Default)]
pub struct Polls {
    /// In the order of their events.
    pub all: LargeVec<Poll>,
    /// By event: the position of that poll, or of that task's last. It is empty if there are no polls.
    positions: LargeVec<Slot>,
    /// Positions, in the order of the polls' starts.
    by_start: Vec<u32>,
    /// Each task that was polled.
    pub tasks: Vec<usize>,
}

impl Polls {
    pub fn new(profile: &Profile) -> Self {
        let trace = &profile.trace;
        let mut polls = Self::default();
        if !profile.overview().flags.has(Flags::ASYNC) || !profile.forest().has_links() {
            return polls;
        }
        let by_share = profile.shares().map(|share| polls_in(profile, share));
        polls.all = large::with_capacity(by_share.iter().map(Vec::len).sum());
        polls.all.extend(by_share.into_iter().flatten());
        polls.positions = large::zeroed(if polls.all.is_empty() { 0 } else { trace.events.len() });
        // Each thread's are in order already, and this sort merges such runs.
        let mut starts: Vec<_> =
            (0..).zip(polls.all.iter()).map(|(position, poll)| (trace.events[poll.event].start, position)).collect();
        let mut markers = profile.shares().map(|share| markers_in(trace, share)).concat();
        let sorts: [&mut (dyn FnMut() + Send); 2] =
            [&mut || starts.sort_by_key(|(start, _)| *start), &mut || markers.sort_by_key(|marker| marker.time)];
        parallel::each(profile.shares().threads(), sorts.into_iter(), |sort| sort());
        polls.by_start = starts.into_iter().map(|(_, position)| position).collect();
        polls.chain_by_task(trace);
        polls.add_wakes(trace, &markers);
        polls.find_unrecorded_wakes(trace);
        polls
    }

    fn chain_by_task(&mut self, trace: &Trace) {
        let has_task_wakers = trace.has_task_wakers();
        for position in self.by_start.iter().map(|position| *position as usize) {
            let Poll { event, task, .. } = self.all[position];
            let previous = self.positions[task].get().map(|previous| self.all[previous]);
            self.all[position].previous = Slot::of(previous.map(|previous| previous.event));
            self.all[position].is_exact = match previous {
                Some(previous) => previous.is_exact,
                None => has_task_wakers && trace.stat(&trace.events[task], names::INSTRUMENTED).is_none(),
            };
            if previous.is_none() {
                self.tasks.push(task);
            }
            self.positions[event] = Slot::of(Some(position));
            self.positions[task] = Slot::of(Some(position));
        }
        for task in &self.tasks {
            let event = &trace.events[*task];
            let is_done = !event.flags.has(Flags::UNFINISHED) && trace.stat(event, names::CANCELLED).is_none();
            if let Some(last) = self.positions[*task].get().filter(|_| is_done) {
                self.all[last].outcome = Outcome::Done;
            }
        }
    }

    /// Takes the markers and the polls together, in the order of time.
    fn add_wakes(&mut self, trace: &Trace, markers: &[Marker]) {
        let mut markers = markers.iter().peekable();
        let mut unanswered: HashMap<TaskId, usize> = HashMap::default();
        for position in &self.by_start {
            let poll = &mut self.all[*position as usize];
            if poll.previous.get().is_none() {
                continue;
            }
            let start = trace.events[poll.event].start;
            while let Some(marker) = markers.next_if(|marker| marker.time <= start) {
                unanswered.entry(marker.task).or_insert(marker.event);
            }
            poll.wake = Slot::of(unanswered.remove(&TaskId::new(trace, poll.event, names::CONSUMER_ID)));
        }
    }

    /// A step of the `tracing` layer has no mark of its own. It is known by having no wake in any task of its op.
    fn find_unrecorded_wakes(&mut self, trace: &Trace) {
        let mut has_wakes = vec![false; trace.types.len()];
        for poll in self.all.iter().filter(|poll| poll.wake.get().is_some()) {
            has_wakes[trace.events[poll.top].ty as usize] = true;
        }
        for poll in self.all.iter_mut().filter(|poll| poll.top == poll.event) {
            poll.is_exact &= has_wakes[trace.events[poll.event].ty as usize];
        }
    }

    /// Finds the polls that resumed a task, once all outcomes are known.
    pub fn find_resumptions(&mut self, trace: &Trace) {
        let mut last_result: Option<Poll> = None;
        for position in 0..self.all.len() {
            let poll = self.all[position];
            let Some(previous) = poll.previous.get() else { continue };
            let was_pending = matches!(self[previous].outcome, Outcome::Pending | Outcome::MaybeItem);
            let is_new_turn = trace.events[previous].start < trace.events[poll.top].start;
            if !was_pending || !is_new_turn || poll.outcome == Outcome::Dropped {
                continue;
            }
            let start = trace.events[poll.event].start;
            let is_over = |other: &Poll| other.top == poll.top && trace.events[other.event].end() <= start;
            self.all[position].is_resumed = true;
            let earlier_result = last_result.filter(is_over);
            self.all[position].earlier_result = Slot::of(earlier_result.map(|earlier| earlier.event));
            if poll.outcome.is_result() && earlier_result.is_none() {
                last_result = Some(poll);
            }
            if let Some(outer) = poll.outer.get() {
                self[outer].has_resumed_child = true;
                self[outer].has_resumed_result |= poll.outcome.is_result();
            }
        }
    }

    /// Finds where each wait began, once the spurious polls are known.
    pub fn find_waits(&mut self) {
        for position in self.by_start.iter().map(|position| *position as usize) {
            let Some(previous) = self.all[position].previous.get() else { continue };
            let previous = self[previous];
            self.all[position].waits_since =
                if previous.is_spurious { previous.waits_since } else { Slot::of(Some(previous.event)) };
        }
    }

    /// Whether it was pending before and after with no wake of its own, and only polled others that were so too.
    pub fn is_idle(&self, threads: &Threads, poll: &Poll) -> bool {
        let is_pending = |poll: usize| self[poll].outcome == Outcome::Pending;
        let is_waiting = |poll: &Poll| is_pending(poll.event) && poll.previous.get().is_some_and(is_pending);
        let is_child_waiting = |child: usize| self.get(child).is_some_and(is_waiting);
        is_waiting(poll) && poll.wake.get().is_none() && threads.children(poll.event).all(is_child_waiting)
    }

    /// The poll that this event is, if it is one.
    #[inline]
    pub fn get(&self, event: usize) -> Option<&Poll> {
        self.last_of(event).filter(|poll| poll.event == event)
    }

    #[inline]
    pub fn last_of(&self, task: usize) -> Option<&Poll> {
        Some(&self.all[self.positions.get(task)?.get()?])
    }

    /// The poll, and then each poll round it.
    pub fn outwards<'a>(&'a self, poll: &'a Poll) -> impl Iterator<Item = &'a Poll> {
        /// It bounds the time that a trace with endless nesting takes.
        const MOST_NESTED_POLLS: usize = 64;
        std::iter::successors(Some(poll), |inner| self.get(inner.outer.get()?)).take(MOST_NESTED_POLLS)
    }

    fn position(&self, poll: usize) -> usize {
        self.positions[poll].get().expect("the event is a poll")
    }
}

impl Index<usize> for Polls {
    type Output = Poll;

    #[inline]
    fn index(&self, event: usize) -> &Poll {
        &self.all[self.position(event)]
    }
}

impl IndexMut<usize> for Polls {
    #[inline]
    fn index_mut(&mut self, event: usize) -> &mut Poll {
        let position = self.position(event);
        &mut self.all[position]
    }
}

fn polls_in(profile: &Profile, share: Range<usize>) -> Vec<Poll> {
    let trace = &profile.trace;
    let forest = profile.forest();
    let mut polls = Vec::new();
    // The scopes that are open, the innermost last, each with the innermost and outermost poll up to it.
    let mut open: Vec<(usize, usize, usize)> = Vec::new();
    for (position, event) in trace.indexed_events(share) {
        if event.duration == 0 || event.flags.has(Flags::ASYNC) {
            continue;
        }
        let enclosing = forest.enclosing(position);
        while open.pop_if(|(scope, ..)| Some(*scope) != enclosing).is_some() {}
        let round = open.last().copied();
        let task = forest.producer(position).filter(|_| trace.is_poll(event));
        let Some(task) = task.filter(|task| trace.events[*task].flags.has(Flags::ASYNC)) else {
            open.extend(round.map(|(_, inner, top)| (position, inner, top)));
            continue;
        };
        let top = round.map_or(position, |(.., top)| top);
        open.push((position, position, top));
        polls.push(Poll {
            event: position,
            task,
            top,
            outer: Slot::of(round.map(|(_, inner, _)| inner)),
            previous: Slot::default(),
            waits_since: Slot::default(),
            wake: Slot::default(),
            outcome: if event.flags.has(Flags::ITEM) { Outcome::Item } else { Outcome::Pending },
            is_exact: false,
            is_resumed: false,
            is_spurious: false,
            may_be_spurious: false,
            has_resumed_child: false,
            has_resumed_result: false,
            earlier_result: Slot::default(),
        });
    }
    polls
}

/// A wake.
#[derive(Clone, Copy)]
struct Marker {
    time: i64,
    event: usize,
    task: TaskId,
}

fn markers_in(trace: &Trace, share: Range<usize>) -> Vec<Marker> {
    let wakes =
        trace.indexed_events(share).filter(|(_, event)| event.duration == 0 && trace.name_of(event) == names::WAKE);
    wakes
        .map(|(event, wake)| Marker { time: wake.start, event, task: TaskId::new(trace, event, names::WOKEN_TASK) })
        .collect()
}

/// Each process counts its own tasks, so it is a plane with an id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct TaskId(u128);

impl TaskId {
    fn new(trace: &Trace, event: usize, key: Str) -> Self {
        let event = &trace.events[event];
        let id = trace.int(event, key).unwrap_or_default().cast_unsigned();
        Self(u128::from(trace.types[event.ty as usize].plane) << u64::BITS | u128::from(id))
    }
}
