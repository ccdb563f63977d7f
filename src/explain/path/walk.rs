//! Walks a step from its end back to its start, along the edges.
//!
//! Time only falls. An edge adds legs to a stack: the time in the queue, then the work that ended the wait, and under
//! those the wait itself, which takes whatever they leave. A leg in work outside the step goes back no further than the
//! start of the wait for it.

use once_cell::sync::OnceCell;

use super::leg::{Leg, OnThread, Place, Queue, Readiness};
use super::piece::{Blame, PathPiece, job_name};
use super::segment::{Relation, SegmentKind};
use super::trail::Trail;
use super::turns::Turns;
use crate::explain::edges::{
    Ahead, Edge, Edges, Evidence, Facts, HOLDING_PS, Resumption, Submission, Waker, ahead_of_job, is_straight_after,
};
use crate::trace::model::Flags;

/// Any number of steps may wait for the same work, so each wait is followed through only this many of its events.
const MOST_MOVES_OUTSIDE: usize = 128;
/// After that, this many long turns of earlier holders are followed, each through fewer events.
const MOST_TURNS: usize = 4;
const MOVES_PER_TURN: usize = 32;
/// How many other scopes are passed in a queue to find the step's own work ahead.
const MOST_AHEAD: usize = 32;
/// Only links and wakes that go round in a circle, as in a damaged file, make this many legs take no time.
const MOST_EMPTY_LEGS: usize = 1024;

pub struct Walker<'a> {
    edges: &'a Edges<'a>,
    turns: &'a OnceCell<Turns>,
    /// Its memory is used again for each step.
    legs: Vec<Leg>,
    has_unmarked_wait: bool,
}

impl<'a> Walker<'a> {
    pub(super) fn new(edges: &'a Edges<'a>, turns: &'a OnceCell<Turns>) -> Self {
        Self { edges, turns, legs: Vec::new(), has_unmarked_wait: false }
    }

    /// Whether any walk so far went through a wait that the trace does not mark.
    pub fn infers_waits(&self) -> bool {
        self.has_unmarked_wait
    }

    /// Appends the path of the step at this position among the trace's groups to `pieces`.
    pub fn walk(&mut self, step: usize, pieces: &mut Vec<PathPiece>) {
        let facts = &self.edges.facts;
        let group = &facts.trace.groups[step];
        let trail = Trail::new(group, pieces);
        let mut walk = Walk { walker: self, facts, group: step as u32 + 1, root: group.root, trail, detour: None };
        let task = Place::Task { task: group.root, poll: None };
        walk.run(Leg { place: task, floor: group.start, blame: None, inferred_after: i64::MAX });
        walk.trail.finish();
    }
}

/// The walk's stay in work outside the step.
#[derive(Clone, Copy)]
struct Detour {
    /// How many legs lie under it.
    depth: usize,
    moves_left: usize,
    /// The leg that takes over when there are none left.
    rest: Option<Leg>,
}

struct Walk<'w, 'a> {
    walker: &'w mut Walker<'a>,
    facts: &'a Facts<'a>,
    /// The step, as its events refer to it.
    group: u32,
    root: usize,
    trail: Trail<'w>,
    detour: Option<Detour>,
}

impl Walk<'_, '_> {
    fn run(&mut self, whole: Leg) {
        let mut empty_legs = 0;
        self.walker.legs.clear();
        while self.trail.now > whole.floor && empty_legs < MOST_EMPTY_LEGS {
            let now = self.trail.now;
            let leg = self.next_leg().unwrap_or_else(|| whole.at(self.enter(self.root)));
            match leg.place {
                Place::Thread(place) => self.go_back_on_thread(&leg, place),
                Place::Task { task, poll } => self.go_back_in_task(&leg, task, poll),
                Place::Queue(queue) => self.go_back_in_queue(&leg, queue),
                Place::Convoy { poll, waiter, turns_left } => self.go_back_in_convoy(&leg, poll, waiter, turns_left),
            }
            empty_legs = if self.trail.now < now { 0 } else { empty_legs + 1 };
        }
        self.spend(&whole, whole.floor, SegmentKind::Wait, self.root);
    }

    fn next_leg(&mut self) -> Option<Leg> {
        if let Some(detour) = self.detour.take_if(|detour| detour.moves_left == 0) {
            self.walker.legs.truncate(detour.depth);
            self.walker.legs.extend(detour.rest);
        }
        loop {
            let leg = self.walker.legs.pop()?;
            let depth = self.walker.legs.len();
            self.detour.take_if(|detour| depth < detour.depth);
            if leg.floor < self.trail.now {
                return self.make_move().then_some(leg).or_else(|| self.next_leg());
            }
        }
    }

    /// False if the detour has no moves left.
    #[inline]
    fn make_move(&mut self) -> bool {
        let Some(detour) = &mut self.detour else { return true };
        detour.moves_left = detour.moves_left.saturating_sub(1);
        detour.moves_left > 0
    }

    fn push(&mut self, leg: Leg) {
        if leg.floor < self.trail.now {
            self.walker.legs.push(leg);
        }
    }

    #[inline]
    fn is_own(&self, event: usize) -> bool {
        self.facts.event(event).group == self.group
    }

    /// The place at the end of a scope or task, or at a marker.
    fn enter(&self, event: usize) -> Place {
        let facts = self.facts;
        if facts.event(event).flags.has(Flags::ASYNC) {
            let task = self.walker.edges.pending_in(event, self.trail.now.min(facts.event(event).end()) - 1);
            let is_in_poll = |poll: usize| facts.event(poll).end() >= self.trail.now;
            let task = if self.last_poll(event).is_some_and(is_in_poll) { event } else { task };
            return Place::Task { task, poll: self.last_poll(task) };
        }
        let (scope, child) = match facts.forest.enclosing(event).filter(|_| facts.event(event).duration == 0) {
            Some(scope) => (scope, facts.threads.previous(event)),
            None => (event, facts.threads.last_child(event)),
        };
        Place::Thread(OnThread { scope, child, awaited: None, passing: None })
    }

    fn last_poll(&self, task: usize) -> Option<usize> {
        self.facts.polls.last_of(task).map(|poll| poll.event)
    }

    /// Goes back through scopes, into them and out of them, until an edge leads off the thread.
    fn go_back_on_thread(&mut self, leg: &Leg, mut place: OnThread) {
        let facts = self.facts;
        while self.trail.now > leg.floor && self.make_move() {
            let event = facts.event(place.scope);
            if let Some(later) = place.child.filter(|child| facts.event(*child).start >= self.trail.now) {
                place.child = facts.threads.previous(later);
                continue;
            }
            // The stand-in root of a loop iteration ends before its step does.
            let is_past_end = self.trail.now > event.end();
            let is_waiting = is_past_end || event.flags.has(Flags::WAIT);
            let since = match place.child {
                _ if is_past_end => event.end(),
                Some(child) => facts.event(child).end(),
                None => event.start,
            };
            if place.passing.is_none()
                && let Some(waker) = self.walker.edges.awaited(place.scope, since..self.trail.now, is_waiting)
            {
                self.walker.has_unmarked_wait |= !is_waiting;
                self.spend(leg, waker.time, SegmentKind::Wait, place.scope);
                self.push(leg.at(Place::Thread(place)));
                return self.follow(leg, place.scope, since, waker, None);
            }
            let gap = self.trail.now - since;
            self.spend(leg, since, if is_waiting { SegmentKind::Wait } else { SegmentKind::Run }, place.scope);
            if is_past_end {
                continue;
            }
            match place.child {
                Some(child) if leg.blame.is_none() && !self.is_own(child) => {
                    self.pass_other_work(leg, place.scope, child, gap);
                    place.child = facts.threads.previous(child);
                }
                Some(child) => {
                    let has_no_result = facts.polls.get(child).is_some_and(|poll| !poll.outcome.is_result());
                    place.passing = place.passing.or(has_no_result.then_some(child));
                    place.scope = child;
                    place.child = facts.threads.last_child(child);
                }
                None => {
                    let Some(outer) = self.leave(leg, &place) else { return };
                    place.passing.take_if(|passing| *passing == place.scope);
                    place.child = facts.threads.previous(place.scope);
                    place.scope = outer;
                }
            }
        }
    }

    /// Goes back through another step's work that ran inside this scope, and ended `gap` before the scope went on.
    fn pass_other_work(&mut self, leg: &Leg, scope: usize, other: usize, gap: i64) {
        let event = self.facts.event(other);
        // If what the scope was waiting for finished meanwhile, only the time after that is owed to the other work.
        let is_waiting = self.facts.event(scope).flags.has(Flags::WAIT);
        let finish = self.walker.edges.awaited(scope, event.start..self.trail.now, is_waiting);
        let since = finish.map_or(event.start, |waker| waker.time);
        let mut held = *leg;
        if is_straight_after(gap, self.trail.now - since) {
            let holder = self.facts.busiest_in(other, &(since..self.trail.now));
            held = Leg { blame: Some(Blame::new(Relation::HeldBy, scope, holder)), ..leg.inferred_back_to(since) };
        }
        self.spend_as(&held, since, SegmentKind::Wait, scope, held.blame);
    }

    /// From the start of a scope. Returns the scope round it, if the path goes on there.
    #[inline]
    fn leave(&mut self, leg: &Leg, place: &OnThread) -> Option<usize> {
        let scope = place.scope;
        if place.passing.is_some() {
            return self.facts.forest.enclosing(scope);
        }
        if scope == self.root || self.trail.now <= leg.floor {
            return None;
        }
        match self.walker.edges.before(scope, self.group, place.awaited == Some(scope)) {
            Edge::Enclosed(outer) => return Some(outer),
            Edge::Submitted(submission) => self.take_submission(leg, scope, &submission),
            Edge::Resumed(resumption) => self.take_resumption(leg, scope, &resumption),
            Edge::Pending(task) => self.wait_in(leg, task, scope),
            Edge::Unknown => {}
        }
        None
    }

    /// Adds a leg for a task that was pending until this poll, which may be its own.
    fn wait_in(&mut self, leg: &Leg, task: usize, poll: usize) {
        let poll = if self.facts.work_of(poll) == task { Some(poll) } else { self.last_poll(task) };
        self.push(leg.at(Place::Task { task, poll }));
    }

    /// `turn` is the scope or poll in which the work started.
    fn take_submission(&mut self, leg: &Leg, turn: usize, submission: &Submission) {
        let Submission { work, time, submitter, is_queued } = *submission;
        if let Some(submitter) = submitter {
            self.push(leg.at(self.enter(submitter)));
        }
        let mut queued = leg.back_to(time);
        let readiness = if is_queued { Readiness::Known } else { Readiness::Made };
        let ahead = if work == turn { ahead_of_job(self.facts, turn, time) } else { Ahead::BusyThread };
        let before = matches!(ahead, Ahead::BusyThread).then_some(turn);
        let queue = Queue { work, turn, before, reach: queued.floor, readiness };
        if let Ahead::Input(op) = ahead {
            self.push(leg.at(self.enter(op)).inferred_back_to(time));
            queued = queued.back_to(self.facts.event(op).end());
        }
        self.push(queued.at(Place::Queue(queue)));
        // The order of a pool's jobs is as much a cause as their links, so the path goes on from its own job ahead.
        if let Some(job) = before.filter(|_| work == turn)
            && let Some(ahead) = self.own_work_ahead(job, queued.floor).filter(|ahead| self.is_linked(*ahead))
        {
            self.spend_queued(&queued, &queue, self.facts.event(ahead).end());
            self.push(leg.at(self.enter_awaited(ahead)));
        }
    }

    fn is_linked(&self, event: usize) -> bool {
        self.facts.forest.producer(event).is_some() && self.facts.polls.get(event).is_none()
    }

    fn enter_awaited(&self, work: usize) -> Place {
        match self.enter(work) {
            Place::Thread(place) => Place::Thread(OnThread { awaited: Some(work), ..place }),
            place => place,
        }
    }

    fn take_resumption(&mut self, leg: &Leg, poll: usize, resumption: &Resumption) {
        let Resumption { task, wait_start, ready, delivery, waker, evidence } = *resumption;
        let waiting = if evidence == Evidence::Inferred { leg.inferred_back_to(wait_start) } else { *leg };
        self.wait_in(&waiting, task, poll);
        let is_woken_there = waker.is_some_and(|waker| self.facts.are_on_one_line(waker.event, poll));
        let reach = if is_woken_there { ready } else { wait_start }.max(leg.floor);
        let work = self.facts.work_of(poll);
        let queue = Queue { work, turn: poll, before: Some(poll), reach, readiness: Readiness::Known };
        if ready > wait_start.max(leg.floor) {
            if let Some(waker) = waker {
                self.follow(&waiting, task, wait_start, waker, Some(poll));
            } else if let Some(since) = self.walker.edges.overdue_since(resumption) {
                let overdue =
                    Queue { work: task, turn: delivery, before: Some(delivery), reach, readiness: Readiness::Overdue };
                self.push(leg.back_to(since).inferred_back_to(since).at(Place::Queue(overdue)));
            }
            // A job ends a little before its handle's wake.
            if let Some(waker) = waker.filter(|waker| waker.time < ready) {
                self.wait_in(&waiting.back_to(waker.time), task, poll);
            }
        }
        self.push(leg.back_to(ready).at(Place::Queue(queue)));
    }

    /// Adds a leg for the work that ended a wait. `poll` is the one that it led to.
    fn follow(&mut self, leg: &Leg, waiter: usize, wait_start: i64, waker: Waker, poll: Option<usize>) {
        let mut next = leg.at(self.enter_awaited(waker.event));
        if waker.evidence == Evidence::Inferred {
            next = next.inferred_back_to(wait_start);
        }
        if leg.blame.is_none() && self.is_own(waker.event) {
            return self.push(next);
        }
        let own_waiter = leg.blame.map_or(waiter, |blame| blame.waiter as usize);
        let holder = waker.holder.or(leg.blame.map(|blame| blame.other as usize));
        let holder = holder.unwrap_or(self.facts.work_of(waker.event));
        next.blame = Some(Blame::new(Relation::WokenBy, own_waiter, holder));
        let depth = self.walker.legs.len();
        let detour = self.detour.get_or_insert(Detour { depth, moves_left: MOST_MOVES_OUTSIDE, rest: None });
        if let Some(poll) = poll.filter(|_| waker.holder.is_some()) {
            let (rest, turns_left) = match detour.rest {
                Some(rest @ Leg { place: Place::Convoy { turns_left, .. }, .. }) => (rest, turns_left),
                _ => (Leg { blame: None, ..next.back_to(wait_start) }, MOST_TURNS),
            };
            detour.rest = Some(rest.at(Place::Convoy { poll, waiter: own_waiter, turns_left }));
        }
        self.push(next.back_to(wait_start));
    }

    /// Goes back through the time since the task's last poll, and into that poll.
    fn go_back_in_task(&mut self, leg: &Leg, task: usize, poll: Option<usize>) {
        let facts = self.facts;
        let Some(poll) = poll else {
            let start = facts.event(task).start;
            if let Some(waker) = self.walker.edges.awaited(task, start..self.trail.now, true) {
                self.spend(leg, waker.time, SegmentKind::Wait, task);
                self.push(leg.at(Place::Task { task, poll }));
                return self.follow(leg, task, start, waker, None);
            }
            return self.leave_task(leg, task);
        };
        let Some(poll) = facts.poll_before(facts.polls.get(poll), self.trail.now) else {
            return self.leave_task(leg, task);
        };
        self.spend(leg, facts.event(poll.event).end(), SegmentKind::Wait, task);
        let inferred_after = if leg.inferred_after < self.trail.now { leg.inferred_after } else { i64::MAX };
        self.push(Leg { inferred_after, ..leg.at(self.enter(poll.event)) });
    }

    fn leave_task(&mut self, leg: &Leg, task: usize) {
        self.spend(leg, self.facts.event(task).start, SegmentKind::Wait, task);
        if let Some(submission) = self.walker.edges.before_span(task, self.group).filter(|_| task != self.root) {
            self.take_submission(leg, task, &submission);
        }
    }

    /// Goes back to the last of the step's own work that had the thread, and adds a leg that passes through that.
    fn go_back_in_queue(&mut self, leg: &Leg, queue: Queue) {
        let facts = self.facts;
        let Some(before) = queue.before else { return self.spend_queued(leg, &queue, leg.floor) };
        let is_nested = facts.polls.get(queue.turn).is_some_and(|poll| poll.top < before);
        let is_same_work = |outer: &usize| is_nested && facts.event(*outer).group == facts.event(before).group;
        let (scope, child) = if let Some(outer) = facts.forest.enclosing(before).filter(is_same_work) {
            (outer, facts.threads.previous(before))
        } else if let Some(ahead) = self.own_work_ahead(before, leg.floor) {
            self.spend_queued(leg, &queue, facts.event(ahead).end());
            (ahead, facts.threads.last_child(ahead))
        } else {
            return self.spend_queued(leg, &queue, leg.floor);
        };
        self.push(leg.at(Place::Queue(Queue { before: Some(scope), ..queue })));
        let place = Place::Thread(OnThread { scope, child, awaited: None, passing: Some(scope) });
        self.push(Leg { place, floor: queue.reach.max(facts.event(scope).start), ..*leg });
    }

    /// The last scope of this step before `event` on its thread that ended after `since`.
    fn own_work_ahead(&self, event: usize, since: i64) -> Option<usize> {
        let facts = self.facts;
        let outermost = facts.polls.get(event).map_or(event, |poll| poll.top);
        let earlier = facts.threads.before(outermost).take(MOST_AHEAD);
        earlier.take_while(|scope| facts.event(*scope).end() > since).find(|scope| self.is_own(*scope))
    }

    /// Goes back to `time`, and names what had the thread, or the batch that came first.
    fn spend_queued(&mut self, leg: &Leg, queue: &Queue, time: i64) {
        let facts = self.facts;
        let window = time.max(leg.floor)..self.trail.now;
        if window.is_empty() {
            return;
        }
        let mut blame = self.blame_for(leg, queue.turn);
        let waiter = leg.blame.map_or(queue.work, |blame| blame.waiter as usize);
        let mut is_held = false;
        if let Some(ahead) = facts.links.batch_ahead(facts.trace, queue.work, &window) {
            blame = Some(Blame::new(Relation::QueuedBehind, queue.work, facts.busiest_in(ahead, &window)));
        // Brief queues are a part of any holder's turn.
        } else if (blame.is_none() || window.end - window.start >= HOLDING_PS)
            && let Some(holder) = facts.holder(queue.turn, &window)
        {
            blame = Some(Blame::new(Relation::HeldBy, waiter, holder));
            is_held = true;
        }
        match queue.readiness.kind(is_held) {
            SegmentKind::Queued => self.spend_as(leg, time, SegmentKind::Queued, queue.turn, blame),
            kind => self.spend_as(leg, time, kind, queue.work, blame),
        }
    }

    /// Sums up the turn that a detour ran out of moves in, and goes on to the longest before it.
    fn go_back_in_convoy(&mut self, leg: &Leg, poll: usize, waiter: usize, turns_left: usize) {
        let turns = self.walker.turns.get_or_init(|| Turns::new(self.walker.edges));
        let Some(turn) = turns.before(poll) else { return };
        let blame_for = |holder| Some(Blame::new(Relation::WokenBy, waiter, holder));
        self.spend_as(leg, turn.start, SegmentKind::Wait, turn.holder, blame_for(turn.holder));
        let Some(longest) = turns.longest_before(turn, leg.floor).filter(|_| turns_left > 0) else { return };
        self.spend(leg, longest.waker.time, SegmentKind::Wait, waiter);
        let rest = leg.at(Place::Convoy { poll: longest.poll, waiter, turns_left: turns_left - 1 });
        self.push(rest);
        self.detour = Some(Detour { depth: self.walker.legs.len(), moves_left: MOVES_PER_TURN, rest: None });
        self.push(Leg {
            blame: blame_for(longest.holder),
            ..leg.back_to(longest.start).at(self.enter(longest.waker.event))
        });
    }

    #[inline]
    fn blame_for(&self, leg: &Leg, event: usize) -> Option<Blame> {
        let blame = leg.blame.filter(|_| !self.is_own(event))?;
        Some(match self.facts.shared_batch_round(event, self.group) {
            Some(batch) => Blame::new(Relation::ServedBy, blame.waiter as usize, batch),
            None => blame,
        })
    }

    /// Goes back to `time` in this event.
    #[inline(always)]
    fn spend(&mut self, leg: &Leg, time: i64, kind: SegmentKind, event: usize) {
        self.spend_as(leg, time, kind, event, self.blame_for(leg, event));
    }

    #[inline(always)]
    fn spend_as(&mut self, leg: &Leg, time: i64, kind: SegmentKind, event: usize, blame: Option<Blame>) {
        let time = time.max(leg.floor);
        if time >= self.trail.now {
            return;
        }
        let trace = self.facts.trace;
        let name = if kind == SegmentKind::Queued { job_name(trace, event) } else { trace.op_of(&trace.events[event]) };
        let evidence = if self.trail.now > leg.inferred_after { Evidence::Inferred } else { Evidence::Recorded };
        self.trail.spend(time, PathPiece { duration: 0, event: event as u32, name, kind, evidence, blame });
    }
}
