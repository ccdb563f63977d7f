//! The walk through a wait, and into the work that ended it.

use super::leg::{Leg, OnThread, Place, Queue, Readiness};
use super::piece::Blame;
use super::segment::{Relation, SegmentKind};
use super::turns::{Turn, Turns};
use super::walk::{Detour, Walk};
use crate::explain::edges::{Evidence, HOLDING_PS, Resumption, Waker, busy_since};

/// Any number of steps may wait for the same work, so each wait is followed through only this many of its events.
const MOST_MOVES_OUTSIDE: usize = 1024;
/// Going on to yet another step costs this many, as each step in a queue for a lock would list all those before it.
const MOVES_PER_STEP: usize = 200;
/// After that, this many long turns of earlier holders are followed, each through fewer events.
const MOST_TURNS: usize = 4;
/// A turn is long if it is an eighth of what is left of the wait. A shorter one would explain little.
const LONG_TURN_DIVISOR: i64 = 8;
const MOVES_PER_TURN: usize = 128;

impl Walk<'_, '_> {
    pub fn take_resumption(&mut self, leg: &Leg, poll: usize, resumption: &Resumption) {
        let Resumption { task, since, wait_start, ready, delivery, waker, evidence, .. } = *resumption;
        let waiting = if evidence == Evidence::Inferred { leg.inferred_back_to(wait_start) } else { *leg };
        let wait = Place::Task { task, poll: Some(since) };
        self.push(waiting.at(wait));
        // What the waiter spawned could not begin until its turn had given up the thread.
        let turn = self.facts.polls[since].top;
        let turn_end = self.facts.event(turn).end();
        if turn_end - wait_start >= HOLDING_PS && waker.is_some_and(|waker| waker.spawned == Some(turn_end)) {
            let place = OnThread {
                scope: turn,
                child: self.facts.threads.last_child(turn),
                awaited: None,
                passing: Some(turn),
            };
            self.push(waiting.back_to(wait_start).inferred_back_to(wait_start).at(Place::Thread(place)));
        }
        let is_woken_there = waker.is_some_and(|waker| self.facts.are_on_one_line(waker.event, poll));
        let reach = if is_woken_there { ready } else { wait_start }.max(leg.floor);
        let work = self.facts.work_of(poll);
        let readiness = if self.facts.polls.get(delivery).is_some() { Readiness::Likely } else { Readiness::Known };
        let queue = Queue { work, turn: poll, before: Some(poll), reach, readiness };
        if ready > wait_start.max(leg.floor) {
            if let Some(waker) = waker {
                self.follow(&waiting, task, resumption.reach, waker, Some(poll));
            } else if let Some(busy) = busy_since(self.facts, delivery, wait_start) {
                let overdue =
                    Queue { work: task, turn: delivery, before: Some(delivery), reach, readiness: Readiness::Overdue };
                self.push(leg.back_to(busy).inferred_back_to(busy).at(Place::Queue(overdue)));
            }
            // A job ends a little before its handle's wake.
            if let Some(waker) = waker.filter(|waker| waker.time < ready) {
                self.push(waiting.back_to(waker.time).at(wait));
            }
        }
        let queued = if readiness == Readiness::Likely { waiting } else { *leg };
        self.push(queued.back_to(ready).at(Place::Queue(queue)));
    }

    /// Adds a leg for a task that was pending until this poll, which may be its own.
    pub fn wait_in(&mut self, leg: &Leg, task: usize, poll: usize) {
        let poll = if self.facts.work_of(poll) == task { Some(poll) } else { self.facts.last_poll(task) };
        self.push(leg.at(Place::Task { task, poll }));
    }

    /// Adds a leg for the work that ended a wait. `poll` is the one that it led to.
    pub fn follow(&mut self, leg: &Leg, waiter: usize, wait_start: i64, waker: Waker, poll: Option<usize>) {
        let mut next = leg.at(self.enter_awaited(waker.event));
        if waker.evidence == Evidence::Inferred {
            next = next.inferred_back_to(waker.spawned.unwrap_or(wait_start));
        }
        if leg.blame.is_none() && self.is_own(waker.event) {
            return self.push(next);
        }
        let own_waiter = leg.blame.map_or(waiter, |blame| blame.waiter as usize);
        let holder = waker.holder.or(leg.blame.map(|blame| blame.other as usize));
        let holder = holder.unwrap_or(self.facts.work_of(waker.event));
        next.blame = Some(Blame::new(leg.blame.map_or(Relation::WokenBy, |blame| blame.relation), own_waiter, holder));
        let depth = self.walker.legs.len();
        let detour =
            self.detour.get_or_insert(Detour { depth, moves_left: MOST_MOVES_OUTSIDE, is_first: true, rest: None });
        if self.facts.event(holder).group != self.facts.event(waiter).group && self.facts.event(holder).group != 0 {
            detour.moves_left = detour.moves_left.saturating_sub(MOVES_PER_STEP);
        }
        if let Some(poll) = poll.filter(|_| waker.holder.is_some() && detour.is_first) {
            let rest = detour.rest.unwrap_or(Leg { blame: None, ..next.back_to(wait_start) });
            detour.rest = Some(rest.at(Place::Convoy { poll, waiter: own_waiter, turns_left: MOST_TURNS }));
        }
        // Work that the waiter had asked for is a part of its own, whenever it began to wait for it.
        let floor = if waker.holder.is_some() { Some(wait_start) } else { waker.spawned };
        self.push(floor.map_or(next, |floor| next.back_to(floor)));
    }

    /// Goes back through the time since the task's last poll, and into that poll.
    pub fn go_back_in_task(&mut self, leg: &Leg, task: usize, poll: Option<usize>) {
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

    /// Goes on after a detour has run out of moves, in the longest turn that is left. `poll` ended the turn that it was in.
    pub fn go_back_in_convoy(&mut self, leg: &Leg, poll: usize, waiter: usize, turns_left: usize) {
        let turns = self.walker.turns.get_or_init(|| Turns::new(self.walker.edges));
        let Some(current) = turns.before(poll) else { return };
        let now = self.trail.now;
        let blame_for = |holder| Some(Blame::new(Relation::WokenBy, waiter, holder));
        let rest_of = |turn: &Turn| turn.waker.time.min(now) - turn.start.max(leg.floor);
        let mut longest = turns.longest_before(current, leg.floor).filter(|_| turns_left > 0);
        if turns_left == MOST_TURNS && longest.is_none_or(|earlier| rest_of(earlier) < rest_of(current)) {
            longest = Some(current);
        } else {
            self.spend_as(leg, current.start, SegmentKind::Wait, current.holder, blame_for(current.holder));
        }
        let is_long = |turn: &&Turn| rest_of(turn) >= (now - leg.floor) / LONG_TURN_DIVISOR;
        let Some(longest) = longest.filter(is_long) else { return };
        self.spend(leg, longest.waker.time, SegmentKind::Wait, waiter);
        self.push(leg.at(Place::Convoy { poll: longest.poll, waiter, turns_left: turns_left - 1 }));
        self.detour =
            Some(Detour { depth: self.walker.legs.len(), moves_left: MOVES_PER_TURN, is_first: false, rest: None });
        let turn = leg.back_to(longest.start).at(self.enter(longest.waker.event));
        self.push(Leg { blame: blame_for(longest.holder), ..turn });
    }
}
