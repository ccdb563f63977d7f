//! The walk along one thread, through its scopes and polls.

use super::leg::{Leg, OnThread, Place};
use super::piece::Blame;
use super::segment::{Relation, SegmentKind};
use super::walk::Walk;
use crate::explain::edges::{Edge, at_work_behind, is_straight_after};
use crate::trace::model::Flags;

impl Walk<'_, '_> {
    /// Goes back through scopes, into them and out of them, until an edge leads off the thread.
    pub fn go_back_on_thread(&mut self, leg: &Leg, mut place: OnThread) {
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
            let awaited = || self.walker.edges.awaited(place.scope, since..self.trail.now, is_waiting);
            let linked = place.passing.is_none().then(awaited).flatten();
            if self.follow_peer(leg, place, since, linked) {
                return;
            }
            if let Some(waker) = linked {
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
            let window = since..self.trail.now;
            let holder = at_work_behind(self.facts, self.facts.busiest_in(other, &window), &window);
            held = Leg { blame: Some(Blame::new(Relation::HeldBy, scope, holder)), ..leg.inferred_back_to(since) };
        }
        self.spend_as(&held, since, SegmentKind::Wait, scope, held.blame);
    }

    /// Goes on in the call before, which takes over as the work that is waited for.
    fn go_on_in(&mut self, leg: &Leg, earlier: usize) {
        let work = self.facts.work_of(earlier);
        let blame = leg.blame.map(|blame| Blame::new(blame.relation, blame.waiter as usize, work));
        self.push(Leg { blame, ..leg.inferred_back_to(leg.floor).at(self.enter(earlier)) });
    }

    /// From the start of a scope. Returns the scope round it, if the path goes on there.
    #[inline]
    fn leave(&mut self, leg: &Leg, place: &OnThread) -> Option<usize> {
        let scope = place.scope;
        if place.passing.is_some() {
            return self.facts.forest.enclosing(scope);
        }
        if !self.walker.stretches.all.is_empty() && self.is_own(scope) && self.facts.trace.is_root(scope) {
            self.push(leg.at(Place::BeforeRoot { root: scope, next: scope }));
            return None;
        }
        if scope == self.root || self.trail.now <= leg.floor {
            return None;
        }
        match self.walker.edges.before(scope, self.group, place.awaited == Some(scope)) {
            Edge::Enclosed(outer) => return Some(outer),
            Edge::Submitted(submission) => self.take_submission(leg, scope, &submission),
            Edge::Resumed(resumption) => self.take_resumption(leg, scope, &resumption),
            Edge::Follows(earlier) => self.go_on_in(leg, earlier),
            Edge::Pending(task) => self.wait_in(leg, task, scope),
            Edge::Unknown => {}
        }
        None
    }
}
