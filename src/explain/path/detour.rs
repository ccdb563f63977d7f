//! The part of a path that lies outside its step: in the task that woke a waiter, or the batch that served it.
//!
//! Any number of steps may come through the same events, so a detour uses nothing up, and has only so many moves. It
//! goes back no further than the start of the wait. Where it leads nowhere, the rest of the wait stays the waiter's.

use super::index::{WalkIndex, outwards};
use super::piece::{Blame, job_name};
use super::segment::{Relation, SegmentKind};
use super::spawns::spawning_marker;
use super::trail::Trail;
use crate::trace::group::Forest;
use crate::trace::model::{Event, Flags, Trace, names};

/// All detours together get this many moves, or two for each event of a larger trace.
const LEAST_MOVES_IN_ALL: usize = 1 << 20;
const LEAST_MOVES: usize = 16;
const MOST_MOVES: usize = 4096;
/// How many long turns are picked out of what a detour had no moves left for.
const MOST_LONG_TURNS: usize = 4;
/// How many scopes are climbed to find out whether one is inside a batch.
const MOST_LEVELS: usize = 64;

/// A task awaited a job of its own if that ended in the last fifth of its wait.
const AWAITED_DIVISOR: i64 = 5;

pub fn moves_for_each(detours: usize, events: usize) -> usize {
    (LEAST_MOVES_IN_ALL.max(2 * events) / detours.max(1)).clamp(LEAST_MOVES, MOST_MOVES)
}

/// One wait, and what it is being followed into.
#[derive(Clone, Copy)]
struct Leg {
    waiter: usize,
    /// The start of this wait, or of one that led to it if that is later.
    floor: i64,
    relation: Relation,
    culprit: usize,
    wake: Option<usize>,
}

pub struct Detour<'a, 'p> {
    trace: &'a Trace,
    forest: &'a Forest,
    index: &'a WalkIndex,
    trail: &'a mut Trail<'p>,
    /// The step's own event that waits, and since when.
    waiter: usize,
    floor: i64,
    moves: usize,
    leg: Leg,
    /// The legs that led to this one, to return to.
    earlier_legs: Vec<Leg>,
    /// The poll of a task that stayed pending, which the detour is only passing through along its thread.
    passing: Option<usize>,
}

impl<'a, 'p> Detour<'a, 'p> {
    pub fn new(
        trace: &'a Trace,
        forest: &'a Forest,
        index: &'a WalkIndex,
        trail: &'a mut Trail<'p>,
        waiter: usize,
        wait_start: i64,
        moves: usize,
    ) -> Self {
        let floor = wait_start.max(trail.start);
        let leg = Leg { waiter, floor, relation: Relation::WokenBy, culprit: waiter, wake: None };
        // Growing it would take a lock in the allocator, which the other threads' walks wait for.
        let earlier_legs = Vec::with_capacity(LEAST_MOVES);
        Self { trace, forest, index, trail, waiter, floor, moves, leg, earlier_legs, passing: None }
    }

    /// From the time of this wake.
    pub fn through_waker(mut self, wake: usize) {
        if let Some((leg, waker)) = self.leg_to_waker(self.waiter, self.floor, wake) {
            self.leg = leg;
            self.run(waker);
        }
    }

    /// From a time in the batch, and at least back to its start or that of the wait.
    pub fn through_batch(mut self, batch: usize) {
        self.leg = Leg { relation: Relation::ServedBy, culprit: batch, ..self.leg };
        self.run(batch);
        self.wait_for(self.event(batch).start, Relation::ServedBy, batch);
    }

    fn event(&self, index: usize) -> &'a Event {
        &self.trace.events[index]
    }

    /// With the scope that it starts in.
    fn leg_to_waker(&self, waiter: usize, floor: i64, position: usize) -> Option<(Leg, usize)> {
        let wake = self.index.wakes.all()[position];
        let culprit = wake.culprit(self.trace, self.forest)?;
        Some((Leg { waiter, floor, relation: Relation::WokenBy, culprit, wake: Some(position) }, wake.waker? as usize))
    }

    fn run(&mut self, mut current: usize) {
        for _ in 0..self.moves {
            let next = match self.event(current).flags.has(Flags::ASYNC) {
                true => self.go_back_in_task(current),
                false => self.go_back_in_scope(current),
            };
            if self.trail.now <= self.floor {
                return;
            }
            if let Some(next) = next.filter(|_| self.trail.now > self.leg.floor) {
                current = next;
                continue;
            }
            let Some(earlier) = self.earlier_legs.pop() else { return };
            current = self.leg.waiter;
            self.leg = earlier;
            self.passing = None;
        }
        self.sum_up_the_rest();
    }

    /// Spends one stretch of its self time. Returns the event to go on in, if any.
    fn go_back_in_scope(&mut self, scope: usize) -> Option<usize> {
        let event = self.event(scope);
        let kind = if event.flags.has(Flags::WAIT) { SegmentKind::Wait } else { SegmentKind::Run };
        let Some(child) = self.index.threads.child_before(self.trace, self.forest, scope, self.trail.now) else {
            self.spend(event.start, kind, scope);
            return self.leave_scope(scope);
        };
        self.spend(self.event(child).end(), kind, scope);
        if self.passing.is_none() && self.task_of(child).is_some_and(|task| self.event(task).end() > event.end()) {
            self.passing = Some(child);
        }
        Some(child)
    }

    fn leave_scope(&mut self, scope: usize) -> Option<usize> {
        let outer = self.forest.enclosing(scope).filter(|outer| !self.index.threads.is_executor(*outer));
        if let Some(passing) = self.passing {
            if passing == scope {
                self.passing = None;
            }
            return outer;
        }
        if let Some(task) = self.task_of(scope) {
            let is_resumed = self.index.tasks.poll_before(task, self.event(scope).start).is_some();
            let is_linked = self.request_to(task).is_some();
            return if is_resumed || is_linked { Some(task) } else { outer.or(Some(task)) };
        }
        if self.queue_if_requested(scope) || self.event(scope).flags.has(Flags::GUEST) {
            return None;
        }
        outer
    }

    /// Spends the time since its last poll, or follows the wake that ended that time.
    fn go_back_in_task(&mut self, task: usize) -> Option<usize> {
        let poll = self.index.tasks.poll_before(task, self.trail.now);
        let wait_start = poll.map_or(self.event(task).start, |poll| self.event(poll).end());
        let late_after = self.index.late_after(self.trace, self.forest, task, self.trail.now);
        let resumption = self.index.wakes.resumption(self.trace, self.forest, &self.index.tasks, task, self.trail.now);
        if let Some(resumption) = resumption
            && let time = self.index.wakes.all()[resumption.wake].time
            && time < self.trail.now
        {
            self.spend(time.max(wait_start), SegmentKind::Queued, resumption.poll);
            let floor = wait_start.max(self.leg.floor);
            if self.trail.now > floor
                && let Some((leg, waker)) = self.leg_to_waker(task, floor, resumption.wake)
            {
                self.earlier_legs.push(self.leg);
                self.leg = leg;
                return Some(waker);
            }
        }
        if let Some(job) = self.enter_awaited_job(task, wait_start) {
            return Some(job);
        }
        if let Some(long_poll) = late_after {
            self.pass_late_delivery(task, long_poll, wait_start);
        }
        self.spend(wait_start, SegmentKind::Wait, task);
        if poll.is_none() {
            self.queue_if_requested(task);
        }
        poll
    }

    /// Goes back through a long poll that kept the worker from delivering a timer or I/O to the step's batch.
    fn pass_late_delivery(&mut self, task: usize, long_poll: usize, wait_start: i64) {
        let held = self.event(long_poll).start.max(wait_start).max(self.leg.floor)..self.event(long_poll).end();
        if held.is_empty() || held.end > self.trail.now || self.batch_round(task).is_none() {
            return;
        }
        self.spend(held.end, SegmentKind::Wait, task);
        let holder = self.index.threads.innermost_scope(self.trace, self.forest, long_poll, &held).unwrap_or(long_poll);
        let blame = Blame::new(Relation::HeldBy, task, holder);
        self.trail.spend_blamed(held.start, SegmentKind::Wait, task, self.trace.op_of(self.event(task)), Some(blame));
    }

    /// The job's time is still the task's turn, so the culprit stays.
    fn enter_awaited_job(&mut self, task: usize, wait_start: i64) -> Option<usize> {
        let job = self.index.spawns.last_ended(self.trace, task, self.trail.now)?;
        let end = self.event(job).end();
        let floor = wait_start.max(self.leg.floor);
        if end <= floor || self.trail.now - end > (self.trail.now - wait_start) / AWAITED_DIVISOR {
            return None;
        }
        self.spend(end, SegmentKind::Wait, task);
        self.earlier_legs.push(self.leg);
        if let Some(blame) = self.blame_for(task) {
            self.leg.relation = blame.relation;
            self.leg.culprit = blame.other as usize;
        }
        self.leg.waiter = task;
        self.leg.floor = floor;
        Some(job)
    }

    fn task_of(&self, scope: usize) -> Option<usize> {
        self.forest.producer(scope).filter(|_| self.trace.is_poll(self.event(scope)))
    }

    /// The producer of a link from the step to this work, unless it only marks where a span began.
    fn request_to(&self, work: usize) -> Option<usize> {
        let own = self.forest.producer(work).filter(|producer| self.trail.includes(self.event(*producer)));
        let own = own.filter(|producer| self.trace.name_of(self.event(*producer)) != names::SPAN_START);
        own.or_else(|| self.index.request_to(self.trail.step, work))
    }

    /// At the start of some work: if it was spawned, or the step asked for it, spends the time since then.
    fn queue_if_requested(&mut self, work: usize) -> bool {
        let request = self.request_to(work).or_else(|| spawning_marker(self.trace, self.forest, work));
        let Some(request) = request else { return false };
        let queued = self.event(request).end().max(self.leg.floor)..self.trail.now;
        if self.index.request_to(self.trail.step, work).is_some()
            && let Some(blame) = self.index.queue_holder(self.trace, self.forest, work, queued.clone())
        {
            self.trail.spend_blamed(queued.start, SegmentKind::Queued, work, job_name(self.trace, work), Some(blame));
        } else {
            self.spend(queued.start, SegmentKind::Queued, work);
        }
        true
    }

    fn spend(&mut self, time: i64, kind: SegmentKind, event: usize) {
        let time = time.max(self.leg.floor);
        if time < self.trail.now {
            let name = match kind {
                SegmentKind::Queued => job_name(self.trace, event),
                _ => self.trace.op_of(self.event(event)),
            };
            self.trail.spend_blamed(time, kind, event, name, self.blame_for(event));
        }
    }

    fn blame_for(&self, event: usize) -> Option<Blame> {
        if self.trail.includes(self.event(event)) {
            return None;
        }
        Some(match self.batch_round(event) {
            Some(batch) => Blame::new(Relation::ServedBy, self.waiter, batch),
            None => Blame::new(self.leg.relation, self.waiter, self.leg.culprit),
        })
    }

    /// The batch of another step that serves this one, and that the event is, lies in or is awaited by.
    fn batch_round(&self, event: usize) -> Option<usize> {
        let scopes = outwards(self.forest, event).map(|scope| self.task_of(scope).unwrap_or(scope));
        let outer_tasks = std::iter::successors(self.index.tasks.outer(event), |task| self.index.tasks.outer(*task));
        let mut work = scopes.chain(outer_tasks).take(MOST_LEVELS);
        work.find(|work| self.index.request_to(self.trail.step, *work).is_some())
    }

    /// With no moves left, the rest is the waiter's own time. Still, it names whose turn it was, and the longest before.
    fn sum_up_the_rest(&mut self) {
        let Some(mut wake) = self.leg.wake else { return };
        self.wait_for(self.index.turns.start(wake), self.leg.relation, self.leg.culprit);
        for _ in 0..MOST_LONG_TURNS {
            let Some(longest) = self.index.turns.longest_before(wake, self.floor) else { return };
            let ending = self.index.wakes.all()[longest];
            let Some(culprit) = ending.culprit(self.trace, self.forest) else { return };
            self.trail.spend(ending.time, SegmentKind::Wait, self.waiter, self.trace.op_of(self.event(self.waiter)));
            self.wait_for(self.index.turns.start(longest), Relation::WokenBy, culprit);
            wake = longest;
        }
    }

    fn wait_for(&mut self, since: i64, relation: Relation, culprit: usize) {
        let name = self.trace.op_of(self.event(self.waiter));
        let blame = Blame::new(relation, self.waiter, culprit);
        self.trail.spend_blamed(since.max(self.floor), SegmentKind::Wait, self.waiter, name, Some(blame));
    }
}
