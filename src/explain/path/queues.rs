//! The walk through time in which work was ready, and waited for its thread.

use super::leg::{Leg, OnThread, Place, Queue, Readiness};
use super::piece::Blame;
use super::segment::{Relation, SegmentKind};
use super::walk::Walk;
use crate::explain::edges::{Ahead, Evidence, HOLDING_PS, Submission, Waker, ahead_of_job, at_work_behind, busy_since};

/// How many other scopes are passed in a queue to find the step's own work ahead. It bounds the time that each of many
/// steps in one long queue takes.
const MOST_AHEAD: usize = 32;

impl Walk<'_, '_> {
    /// `turn` is the scope or poll in which the work started.
    pub fn take_submission(&mut self, leg: &Leg, turn: usize, submission: &Submission) {
        let Submission { work, time, submitter, is_queued } = *submission;
        if let Some(submitter) = submitter {
            self.push(leg.at(self.enter(submitter)));
        } else if let Some(busy) = busy_since(self.facts, turn, leg.floor) {
            // A task with no link was spawned at some unknown time.
            let queue = Queue { work, turn, before: Some(turn), reach: leg.floor, readiness: Readiness::Likely };
            self.push(leg.back_to(busy).inferred_back_to(busy).at(Place::Queue(queue)));
        }
        let mut queued = leg.back_to(time);
        let readiness = if is_queued { Readiness::Known } else { Readiness::Likely };
        let ahead = if work == turn { ahead_of_job(self.facts, turn, time) } else { Ahead::BusyThread };
        let before = matches!(ahead, Ahead::BusyThread).then_some(turn);
        let queue = Queue { work, turn, before, reach: queued.floor, readiness };
        if let Ahead::Input(op) = ahead {
            self.push(leg.at(self.enter(op)).inferred_back_to(time));
            queued = queued.back_to(self.facts.event(op).end());
        }
        self.push(queued.at(Place::Queue(queue)));
        if let Some(batch) = self.facts.links.batch_ahead(self.facts.trace, work, &(queued.floor..self.trail.now)) {
            let event = self.facts.event(batch);
            self.spend_queued(&queued, &queue, event.end());
            let behind = Leg { blame: Some(Blame::new(Relation::QueuedBehind, turn, batch)), ..queued };
            let waker = Waker {
                time: event.end(),
                event: batch,
                holder: Some(batch),
                spawned: None,
                evidence: Evidence::Recorded,
            };
            return self.follow(&behind, turn, event.start, waker, None);
        }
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

    /// Goes back to the last of the step's own work that had the thread, and adds a leg that passes through that.
    pub fn go_back_in_queue(&mut self, leg: &Leg, queue: Queue) {
        let facts = self.facts;
        let Some(before) = queue.before else { return self.spend_queued(leg, &queue, leg.floor) };
        let is_nested = facts.polls.get(queue.turn).is_some_and(|poll| poll.top < before);
        let is_same_work = |outer: &usize| is_nested && facts.event(*outer).group == facts.event(before).group;
        let (scope, child) = if let Some(outer) = facts.forest.enclosing(before).filter(is_same_work) {
            (outer, facts.threads.previous(before))
        } else if let Some(ahead) =
            self.own_work_ahead(before, leg.floor).or_else(|| self.turn_elsewhere(before, leg.floor))
        {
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

    /// The turn of the same task on another thread, if it ended after `since`. A task that is woken while it runs waits
    /// for itself.
    fn turn_elsewhere(&self, poll: usize, since: i64) -> Option<usize> {
        let facts = self.facts;
        let top = facts.polls.get(poll)?.top;
        let previous = facts.polls[top].previous.get().filter(|previous| !facts.are_on_one_line(*previous, top))?;
        let is_in_queue = (since + 1..=facts.event(top).start).contains(&facts.event(previous).end());
        (is_in_queue && self.is_own(previous)).then_some(previous)
    }

    /// Goes back to `time`, and names what had the thread.
    fn spend_queued(&mut self, leg: &Leg, queue: &Queue, time: i64) {
        let facts = self.facts;
        let window = time.max(leg.floor)..self.trail.now;
        if window.is_empty() {
            return;
        }
        let mut blame = self.blame_for(leg, queue.turn);
        let waiter = leg.blame.map_or(queue.work, |blame| blame.waiter as usize);
        let mut is_held = false;
        // Brief queues are a part of any holder's turn.
        if (blame.is_none() || window.end - window.start >= HOLDING_PS)
            && let Some(holder) = facts.holder(queue.turn, &window)
        {
            blame = Some(Blame::new(Relation::HeldBy, waiter, at_work_behind(facts, holder, &window)));
            is_held = true;
        }
        match queue.readiness.kind(is_held) {
            SegmentKind::Queued => self.spend_as(leg, time, SegmentKind::Queued, queue.turn, blame),
            kind => self.spend_as(leg, time, kind, queue.work, blame),
        }
    }
}
