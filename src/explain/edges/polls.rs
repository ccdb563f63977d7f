//! Each poll with its task, the wake that led to it, and how it ended.

use std::ops::{Index, IndexMut, Range};

use bytemuck::Zeroable;
use foldhash::HashMap;

use super::threads::Threads;
use crate::Profile;
use crate::base::large::{self, LargeVec};
use crate::base::parallel;
use crate::trace::group::Slot;
use crate::trace::model::{Event, Flags, Str, Trace, names};

#[derive(Clone, Copy, PartialEq, Zeroable)]
#[repr(u8)]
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
#[derive(Clone, Copy, Zeroable)]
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
        let shares = profile.shares();
        let (events, wakes): (Vec<_>, Vec<_>) = shares.map(|share| polls_and_wakes(profile, share)).into_iter().unzip();
        let count = events.iter().map(Vec::len).sum();
        polls.all = large::zeroed(count);
        polls.positions = large::zeroed(if count == 0 { 0 } else { trace.events.len() });
        let mut starts = large::zeroed(count);
        let (mut later_polls, mut later_starts) = (&mut polls.all[..], &mut starts[..]);
        let parts = shares.ranges().iter().zip(events).map_while(|(share, events)| {
            let first = count - later_polls.len();
            let part = (later_polls.split_off_mut(..events.len())?, later_starts.split_off_mut(..events.len())?);
            Some((share, events, first, part))
        });
        parallel::each(shares.threads(), parts, |(share, events, first, (polls, starts))| {
            fill_polls(profile, share.clone(), &events, polls);
            for (position, (start, poll)) in (first..).zip(starts.iter_mut().zip(polls)) {
                *start = Moment::new(trace, poll.event, names::CONSUMER_ID, position);
            }
        });
        let mut wakes: LargeVec<_> = wakes.into_iter().flatten().collect();
        // Each thread's are in order already, and this sort merges such runs.
        let lists = [&mut starts, &mut wakes].into_iter();
        parallel::each(shares.threads(), lists, |moments| moments.sort_by_key(|moment| moment.time));
        polls.by_start = starts.iter().map(|start| start.index).collect();
        polls.chain_by_task(trace);
        polls.add_wakes(&starts, &wakes);
        polls.find_unrecorded_wakes(trace);
        polls
    }

    fn chain_by_task(&mut self, trace: &Trace) {
        let has_task_wakers = trace.has_task_wakers();
        let read_until = trace.read_until();
        let mut done = Vec::new();
        for position in self.by_start.iter().map(|position| *position as usize) {
            let Poll { event, task, .. } = self.all[position];
            if let Some(previous) = self.last_of(task).copied() {
                self.all[position].previous = Slot::of(Some(previous.event));
                self.all[position].is_exact = previous.is_exact;
            } else {
                let span = &trace.events[task];
                self.all[position].is_exact = has_task_wakers && trace.stat(span, names::INSTRUMENTED).is_none();
                self.tasks.push(task);
                let has_its_end = !span.flags.has(Flags::UNFINISHED) && span.end() <= read_until;
                if has_its_end && trace.stat(span, names::CANCELLED).is_none() {
                    done.push(task);
                }
            }
            self.positions[event] = Slot::of(Some(position));
            self.positions[task] = Slot::of(Some(position));
        }
        for task in done {
            let last = self.position(task);
            self.all[last].outcome = Outcome::Done;
        }
    }

    /// Takes the wakes and the polls together, in the order of time.
    fn add_wakes(&mut self, starts: &[Moment], wakes: &[Moment]) {
        let mut wakes = wakes.iter().peekable();
        let mut unanswered = HashMap::default();
        for start in starts {
            let poll = &mut self.all[start.index as usize];
            if poll.previous.get().is_none() {
                continue;
            }
            while let Some(wake) = wakes.next_if(|wake| wake.time <= start.time) {
                unanswered.entry(wake.task()).or_insert(wake.index as usize);
            }
            poll.wake = Slot::of(unanswered.remove(&start.task()));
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

/// The events that are polls, and the wakes.
fn polls_and_wakes(profile: &Profile, share: Range<usize>) -> (Vec<u32>, Vec<Moment>) {
    let trace = &profile.trace;
    let is_task = |producer: usize| trace.events[producer].flags.has(Flags::ASYNC);
    let mut polls = Vec::new();
    let mut wakes = Vec::new();
    for (position, event) in trace.indexed_events(share) {
        if event.duration == 0 && trace.name_of(event) == names::WAKE {
            wakes.push(Moment::new(trace, position, names::WOKEN_TASK, position));
        } else if is_scope(event) && trace.is_poll(event) && profile.forest().producer(position).is_some_and(is_task) {
            polls.push(position as u32);
        }
    }
    (polls, wakes)
}

fn is_scope(event: &Event) -> bool {
    event.duration > 0 && !event.flags.has(Flags::ASYNC)
}

/// Gives each of `polls` its event, from `events`, and its place among the others.
fn fill_polls(profile: &Profile, share: Range<usize>, events: &[u32], polls: &mut [Poll]) {
    let forest = profile.forest();
    let mut unfilled = events.iter().zip(polls).peekable();
    // The scopes that are open, the innermost last, each with the innermost and outermost poll up to it.
    let mut open: Vec<(usize, usize, usize)> = Vec::new();
    for (position, event) in profile.trace.indexed_events(share).filter(|(_, event)| is_scope(event)) {
        let enclosing = forest.enclosing(position);
        while open.pop_if(|(scope, ..)| Some(*scope) != enclosing).is_some() {}
        let round = open.last().copied();
        let Some((_, poll)) = unfilled.next_if(|(next, _)| **next as usize == position) else {
            open.extend(round.map(|(_, inner, top)| (position, inner, top)));
            continue;
        };
        poll.event = position;
        poll.task = forest.producer(position).expect("a poll has a task");
        poll.top = round.map_or(position, |(.., top)| top);
        poll.outer = Slot::of(round.map(|(_, inner, _)| inner));
        poll.outcome = if event.flags.has(Flags::ITEM) { Outcome::Item } else { Outcome::Pending };
        open.push((position, position, poll.top));
    }
}

/// When a task was woken, or a poll of it began.
#[derive(Clone, Copy, Zeroable)]
struct Moment {
    time: i64,
    task_id: i64,
    plane: u32,
    /// The wake's event, or the poll's position.
    index: u32,
}

impl Moment {
    /// `key` is that of the event's stat which has the task's id.
    fn new(trace: &Trace, event: usize, key: Str, index: usize) -> Self {
        let event = &trace.events[event];
        let task_id = trace.int(event, key).unwrap_or_default();
        Self { time: event.start, task_id, plane: trace.types[event.ty as usize].plane, index: index as u32 }
    }

    /// Each process counts its own tasks, so it takes a plane and an id to name one.
    fn task(&self) -> (u32, i64) {
        (self.plane, self.task_id)
    }
}
