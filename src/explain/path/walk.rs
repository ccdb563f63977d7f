//! Walks a step from its end back to its start.
//!
//! The walk is always in one event at one time, and time only falls. So the list of an event's children is used up
//! from its end, no linked work is entered twice, and the whole walk is linear but for sorts and searches. Time
//! outside the step is left to a [`Detour`], which uses nothing up.

use foldhash::HashSet;

use super::detour::{self, Detour};
use super::index::{Finish, WalkIndex, outwards};
use super::marks::{Entered, Marks};
use super::piece::{Blame, PathPiece, job_name};
use super::segment::{Relation, SegmentKind};
use super::tasks::polls_round;
use super::trail::Trail;
use super::wakes::Resumption;
use crate::Profile;
use crate::trace::group::Forest;
use crate::trace::model::{Event, Flags, Trace, names};

/// How many finishes on either side of a wait's end are candidates for having ended it.
const MOST_CANDIDATES: usize = 64;
/// How many scopes are climbed to find out whether an event is inside a pool job.
const MOST_LEVELS: usize = 64;
/// Work that ends after a wait still ended it, if it overshoots by under a quarter of what would be left unexplained.
const OVERSHOOT_DIVISOR: i64 = 4;
/// A scope with no wait mark waited for work that ended in the last fifth of a stretch of its self time.
const INFERRED_WAIT_DIVISOR: i64 = 5;
/// A job queued for its thread, and not for a timer, if the thread was idle for under a quarter of that time.
const IDLE_DIVISOR: i64 = 4;
/// How many markers are stepped over to find what a thread did before a job.
const MOST_MARKERS: usize = 16;

/// Walks steps, each of which no walker with the same marks has walked.
pub struct Walker<'a> {
    trace: &'a Trace,
    forest: &'a Forest,
    index: &'a WalkIndex,
    marks: &'a Marks,
    has_inferred_wait: bool,
    /// Of the current step.
    finishes: &'a [Finish],
    followed_wakes: HashSet<usize>,
    moves_per_detour: usize,
}

impl<'a> Walker<'a> {
    pub fn new(profile: &'a Profile, index: &'a WalkIndex, marks: &'a Marks) -> Self {
        let trace = &profile.trace;
        Self {
            trace,
            forest: profile.forest(),
            index,
            marks,
            has_inferred_wait: false,
            finishes: &[],
            followed_wakes: HashSet::default(),
            moves_per_detour: detour::moves_for_each(index.most_detours, trace.events.len()),
        }
    }

    /// Whether any walk so far went through a wait that the trace does not mark.
    pub fn infers_waits(&self) -> bool {
        self.has_inferred_wait
    }

    /// Appends the path of the step at this position among the trace's groups to `pieces`.
    pub fn walk(&mut self, step: usize, pieces: &mut Vec<PathPiece>) {
        let group = &self.trace.groups[step];
        let first_piece = pieces.len();
        self.finishes = self.index.finishes_of(step);
        if !self.followed_wakes.is_empty() {
            self.followed_wakes = HashSet::default();
        }
        let mut walk = Trail::new(step, group, pieces);
        let mut current = group.root;
        self.marks.enter(current, Entered::FromOutside);
        while walk.now > walk.start {
            current = match self.go_back_in(current, &mut walk) {
                Some(next) => next,
                None => self.leave(current, &mut walk),
            };
        }
        pieces[first_piece..].reverse();
    }

    fn event(&self, index: usize) -> &'a Event {
        &self.trace.events[index]
    }

    fn are_on_one_line(&self, first: usize, second: usize) -> bool {
        self.trace.line_index(first) == self.trace.line_index(second)
    }

    /// Spends one stretch of the event's self time. Returns the event to go on in, or `None` at this one's start.
    #[inline]
    fn go_back_in(&mut self, current: usize, walk: &mut Trail) -> Option<usize> {
        let event = self.event(current);
        let name = self.trace.op_of(event);
        let child = match event.flags.has(Flags::ASYNC) {
            true => self.index.tasks.poll_before(current, walk.now),
            false => self.marks.child_before(self.trace, current, walk.now),
        };
        // The stand-in root of a loop iteration ends before its step does.
        let is_past_end = walk.now > event.end();
        let is_waiting = event.flags.has(Flags::WAIT | Flags::ASYNC) || is_past_end;
        let stretch_start = match child {
            _ if is_past_end => event.end(),
            Some(child) => self.event(child).end(),
            None => event.start,
        };

        if event.flags.has(Flags::ASYNC)
            && stretch_start < walk.now
            && let Some(inner) = self.index.tasks.awaited(self.trace, current, walk.now)
            && self.marks.entered(inner) == Entered::Never
        {
            self.marks.enter(inner, Entered::FromOutside);
            return Some(inner);
        }

        let is_pending = event.flags.has(Flags::ASYNC) && stretch_start < walk.now && !is_past_end;
        let pending_until = walk.now;
        let resumption = if is_pending { self.resumption(current, walk.now) } else { None };
        if let Some(resumption) = resumption
            && let Some(next) = self.follow_wake(current, resumption, stretch_start, walk)
        {
            return Some(next);
        }

        let may_be_waiting = is_waiting || !self.index.has_wait_marks;
        if may_be_waiting
            && !self.finishes.is_empty()
            && stretch_start < walk.now
            && let Some(finish) = self.awaited(current, stretch_start, is_waiting, walk)
        {
            let work = finish.event as usize;
            self.has_inferred_wait |= !is_waiting;
            walk.spend(finish.time, SegmentKind::Wait, current, name);
            if !walk.includes(self.event(work)) {
                self.detour(current, stretch_start, walk).through_batch(work);
                return Some(current);
            }
            walk.waits.push(current);
            self.marks.enter(work, Entered::ByHandOver);
            return Some(work);
        }

        if is_pending && let Some(next) = self.pass_late_delivery(current, pending_until, stretch_start, walk) {
            return Some(next);
        }
        if is_pending && child.is_none() {
            self.queue_for_first_poll(current, walk);
        }

        let kind = if is_waiting { SegmentKind::Wait } else { SegmentKind::Run };
        walk.spend(stretch_start, kind, current, name);
        if is_past_end {
            return Some(current);
        }
        let child = child?;
        if !walk.includes(self.event(child)) {
            // The thread ran another step's work meanwhile.
            walk.spend(self.event(child).start, SegmentKind::Wait, current, name);
            return Some(current);
        }
        self.marks.enter(child, Entered::FromOutside);
        Some(child)
    }

    fn resumption(&self, task: usize, now: i64) -> Option<Resumption> {
        self.index.wakes.resumption(self.trace, self.forest, &self.index.tasks, task, now)
    }

    fn detour<'d, 'p>(&'d self, waiter: usize, wait_start: i64, walk: &'d mut Trail<'p>) -> Detour<'d, 'p> {
        Detour::new(self.trace, self.forest, self.index, walk, waiter, wait_start, self.moves_per_detour)
    }

    /// Goes back through a pending task's time in the queue, and on to what woke it. Returns the event to go on in,
    /// unless that is not known.
    fn follow_wake(&mut self, task: usize, resumption: Resumption, wait_start: i64, walk: &mut Trail) -> Option<usize> {
        let wake = self.index.wakes.all()[resumption.wake];
        if wake.time > walk.now || !self.followed_wakes.insert(resumption.wake) {
            return None;
        }

        // It could not be polled again while the task round it was still being polled, for a sibling perhaps.
        let busy =
            self.last_poll_round(resumption.poll, wait_start, walk).filter(|poll| self.event(*poll).end() > wake.time);
        if let Some(poll) = busy {
            self.spend_queued(self.event(poll).end(), resumption.poll, task, walk);
            self.marks.enter(poll, Entered::FromOutside);
            return Some(poll);
        }
        self.spend_queued(wake.time.max(wait_start), resumption.poll, task, walk);
        let waker = wake.waker.filter(|_| wake.time > wait_start)? as usize;
        if !walk.includes(self.event(waker)) {
            self.detour(task, wait_start, walk).through_waker(resumption.wake);
            return Some(task);
        }
        walk.waits.push(task);
        // From each poll round the wake, the path is to go on in that poll's task.
        let scopes = std::iter::once(waker).chain(polls_round(self.trace, self.forest, waker));
        for poll in scopes.filter(|scope| self.trace.is_poll(&self.trace.events[*scope])) {
            if let Some(polled) = self.forest.producer(poll).filter(|polled| walk.includes(self.event(*polled))) {
                self.enter_from_inside(polled);
            }
        }
        self.enter_from_inside(waker);
        Some(waker)
    }

    fn enter_from_inside(&self, event: usize) {
        if self.marks.entered(event) == Entered::Never {
            self.marks.enter(event, Entered::FromInside);
        }
    }

    /// The previous poll of the step's outermost task round the one that is resumed, if it ended during the wait.
    fn last_poll_round(&self, resumed: usize, wait_start: i64, walk: &Trail) -> Option<usize> {
        let outer_polls = polls_round(self.trace, self.forest, resumed);
        let outermost = outer_polls.take_while(|poll| walk.includes(self.event(*poll))).last()?;
        let task = self.forest.producer(outermost).filter(|task| walk.includes(self.event(*task)))?;
        let previous = self.index.tasks.poll_before(task, self.event(outermost).start)?;
        let end = self.event(previous).end();
        (self.marks.entered(previous) == Entered::Never && wait_start < end && end <= walk.now).then_some(previous)
    }

    /// Goes back to `time`, since when `waiter` had been ready for this poll.
    fn spend_queued(&self, time: i64, poll: usize, waiter: usize, walk: &mut Trail) {
        let blame = self.held_by(time, poll, waiter, walk);
        walk.spend_blamed(time, SegmentKind::Queued, poll, self.trace.op_of(self.event(waiter)), blame);
    }

    /// The poll that had the thread of `work` for most of the time since `time`.
    fn held_by(&self, time: i64, work: usize, waiter: usize, walk: &Trail) -> Option<Blame> {
        let holder = self.index.threads.holder(self.trace, self.forest, work, time.max(walk.start)..walk.now)?;
        Some(Blame::new(Relation::HeldBy, waiter, holder))
    }

    /// A worker delivers timers and I/O only between polls. Goes back through a long one that a wake came straight
    /// after, and returns the event to go on in.
    fn pass_late_delivery(
        &mut self,
        task: usize,
        pending_until: i64,
        wait_start: i64,
        walk: &mut Trail,
    ) -> Option<usize> {
        let poll = self.index.late_after(self.trace, self.forest, task, pending_until)?;
        let resumed = self.index.tasks.poll_from(task, pending_until)?;
        let held = self.event(poll).start.max(wait_start)..self.event(poll).end();
        if held.is_empty() || held.end > walk.now {
            return None;
        }
        let name = self.trace.op_of(self.event(task));
        walk.spend(held.end, SegmentKind::Wait, task, name);
        if self.last_poll_round(resumed, wait_start, walk) == Some(poll) {
            self.marks.enter(poll, Entered::FromOutside);
            return Some(poll);
        }
        let holder = self.index.threads.innermost_scope(self.trace, self.forest, poll, &held).unwrap_or(poll);
        let blame = Blame::new(Relation::HeldBy, task, holder);
        walk.spend_blamed(held.start, SegmentKind::Wait, task, name, Some(blame));
        Some(task)
    }

    /// No wake comes before a first poll. In a trace that has wakes, a task that one poll kept from it was queued too.
    fn queue_for_first_poll(&self, task: usize, walk: &mut Trail) {
        let start = self.event(task).start;
        if !self.index.wakes.all().is_empty()
            && let Some(poll) = self.index.tasks.poll_from(task, walk.now)
            && polls_round(self.trace, self.forest, poll).next().is_none()
            && self.held_by(start, poll, task, walk).is_some()
        {
            self.spend_queued(start, poll, task, walk);
        }
    }

    /// The finish of the linked work that ended a wait which lasted from `wait_start` until now.
    fn awaited(&self, waiter: usize, wait_start: i64, is_marked: bool, walk: &Trail) -> Option<Finish> {
        let (earlier, later) = self.finishes_round(walk.now);

        let last_within = earlier
            .iter()
            .rev()
            .take(MOST_CANDIDATES)
            .take_while(|finish| finish.time > wait_start)
            .find(|finish| self.can_hand_over(waiter, finish, walk))
            .copied();
        let unexplained = walk.now - last_within.map_or(wait_start, |finish| finish.time);
        if !is_marked {
            let ended_late_enough = unexplained <= (walk.now - wait_start) / INFERRED_WAIT_DIVISOR;
            return if ended_late_enough { last_within } else { None };
        }

        // Work that signals as its last act may end just after the wait does.
        let signaller = later
            .iter()
            .take(MOST_CANDIDATES)
            .take_while(|finish| finish.time - walk.now < unexplained / OVERSHOOT_DIVISOR)
            .find(|finish| self.can_hand_over(waiter, finish, walk))
            .copied();
        signaller.or(last_within)
    }

    /// The step's finishes up to this time, and after it.
    fn finishes_round(&self, time: i64) -> (&'a [Finish], &'a [Finish]) {
        self.finishes.split_at(self.finishes.partition_point(|finish| finish.time <= time))
    }

    /// Whether the work is new to the walk, had started by now, and did not run on the waiter's own thread.
    fn can_hand_over(&self, waiter: usize, finish: &Finish, walk: &Trail) -> bool {
        let work = finish.event as usize;
        let is_used_up = self.marks.entered(work) != Entered::Never && walk.includes(self.event(work));
        if is_used_up || self.event(work).start >= walk.now {
            return false;
        }
        self.event(work).flags.has(Flags::ASYNC) || !self.are_on_one_line(work, waiter)
    }

    /// From the start of an event to what came before it: its cause, or else the wait that handed the path on.
    fn leave(&mut self, current: usize, walk: &mut Trail) -> usize {
        let is_root = current == walk.root;
        let mut next = if is_root { None } else { self.go_to_cause(current, walk) };
        if next.is_none() {
            next = walk.waits.pop();
        }
        let Some(next) = next else {
            if is_root {
                walk.spend(walk.start, SegmentKind::Wait, current, self.trace.op_of(self.event(current)));
            }
            return walk.root;
        };
        self.enter_from_inside(next);
        next
    }

    /// The scope round the event, or what it is linked from. On the way to that, it spends the time in the queue.
    fn go_to_cause(&mut self, current: usize, walk: &mut Trail) -> Option<usize> {
        let outer = self.forest.enclosing(current).filter(|outer| walk.includes(self.event(*outer)));
        let Some(producer) = self.forest.producer(current).filter(|other| walk.includes(self.event(*other))) else {
            return outer;
        };
        if outer.is_some_and(|outer| !self.prefers_link(current, producer, outer)) {
            return outer;
        }
        if !self.trace.is_poll(self.event(current)) {
            let submitted = self.event(producer).end();
            let name = job_name(self.trace, current);
            if let Some(ahead) = self.job_ahead(current, submitted, walk) {
                walk.spend(self.event(ahead).end(), SegmentKind::Queued, current, name);
                self.marks.enter(ahead, Entered::ByHandOver);
                return Some(ahead);
            }
            let blame = self.index.queue_holder(self.trace, self.forest, current, submitted.max(walk.start)..walk.now);
            walk.spend_blamed(submitted, SegmentKind::Queued, current, name, blame);
        }
        Some(producer)
    }

    /// The step's own last job that kept the thread from this one, which had been submitted.
    fn job_ahead(&self, job: usize, submitted: i64, walk: &Trail) -> Option<usize> {
        if submitted >= walk.now || self.event(job).flags.has(Flags::ASYNC) {
            return None;
        }
        let (earlier, _) = self.finishes_round(walk.now);
        let is_ahead = |other: &usize| {
            let is_new = self.marks.entered(*other) == Entered::Never && walk.includes(self.event(*other));
            is_new && self.event(*other).end() <= walk.now && self.are_on_one_line(*other, job)
        };
        let in_queue = |finish: &&Finish| finish.time > submitted;
        let candidates = earlier.iter().rev().take(MOST_CANDIDATES).take_while(in_queue);
        let ahead = candidates.map(|finish| finish.event as usize).find(is_ahead)?;
        let idle = walk.now - self.busy_until(job).max(self.event(ahead).end());
        (idle < (walk.now - submitted) / IDLE_DIVISOR).then_some(ahead)
    }

    /// When the job's thread ended the last scope before it.
    fn busy_until(&self, job: usize) -> i64 {
        let start = self.event(job).start;
        let line = &self.trace.lines[self.trace.line_index(job)];
        let mut before = (line.events.start..job).rev().take(MOST_MARKERS);
        let Some(last) = before.find(|event| self.event(*event).duration > 0) else { return i64::MIN };
        let ends = outwards(self.forest, last).take(MOST_LEVELS).map(|scope| self.event(scope).end());
        ends.take_while(|end| *end <= start).last().unwrap_or(i64::MIN)
    }

    /// For an event with both a link and a scope round it in the step: whether the link says why it began when it did.
    fn prefers_link(&self, current: usize, producer: usize, outer: usize) -> bool {
        let event = self.event(current);
        if self.trace.is_poll(event) {
            let is_in_its_task = self.marks.entered(producer) != Entered::Never;
            return is_in_its_task && !self.index.tasks.is_begun_by(producer, current);
        }
        let is_job = event.flags.has(Flags::GUEST);
        if self.marks.entered(current) == Entered::ByHandOver {
            // Inside a pool job, it began when the job got to it. TensorFlow links each node from the start of the run.
            return is_job || !self.is_in_pool_job(outer);
        }
        // A job that its own submitter ran was held up by that thread's work, which is better shown as such.
        is_job && self.event(outer).flags.has(Flags::WAIT) && !self.are_on_one_line(producer, current)
    }

    fn is_in_pool_job(&self, event: usize) -> bool {
        let mut scopes = outwards(self.forest, event).take(MOST_LEVELS);
        scopes.any(|scope| self.trace.name_of(self.event(scope)) == names::REGION)
    }
}
