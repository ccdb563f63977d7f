//! The walk from one peer of a step to another.

use super::leg::{Leg, OnThread, Place};
use super::segment::SegmentKind;
use super::walk::Walk;
use crate::explain::edges::{Evidence, Waker, is_prompt, releaser};

impl Walk<'_, '_> {
    /// Adds a leg for the peer that the scope had been waiting for until now. False if there is none. `linked` is the
    /// linked work that ended last since the scope's self time began, at `since`.
    #[inline]
    pub fn follow_peer(&mut self, leg: &Leg, place: OnThread, since: i64, linked: Option<Waker>) -> bool {
        let now = self.trail.now;
        let stretches = &self.walker.stretches;
        if stretches.all.is_empty() || leg.blame.is_some() || place.passing.is_some() {
            return false;
        }
        let Some(wait) = stretches.ending(place.scope, now) else { return false };
        let has_released = place.awaited == Some(place.scope);
        let Some(other) = releaser(self.facts, stretches, wait, has_released).copied() else { return false };
        // A link is a recorded reason to wait, so it goes first unless it leaves much of the wait unexplained.
        if linked.is_some_and(|work| work.time >= other.end || is_prompt(now - work.time, now - since)) {
            return false;
        }
        self.spend(leg, other.end, SegmentKind::Wait, place.scope);
        let there = OnThread { scope: other.scope, child: other.child, awaited: Some(other.scope), passing: None };
        self.push(leg.inferred_back_to(since).at(Place::Thread(there)));
        true
    }

    /// Goes back through what a peer did between the step's start and that of its own `root`, from the scope `next`.
    pub fn go_back_before_root(&mut self, leg: &Leg, root: usize, next: usize) {
        let facts = self.facts;
        let Some(earlier) = facts.threads.before(next).find(|scope| facts.event(*scope).start < self.trail.now) else {
            return self.spend(leg, leg.floor, SegmentKind::Wait, root);
        };
        let time = facts.event(earlier).end();
        self.spend(leg, time, SegmentKind::Wait, root);
        if time > leg.floor {
            self.push(leg.at(Place::BeforeRoot { root, next: earlier }));
            let waker =
                Waker { time, event: earlier, holder: Some(earlier), spawned: None, evidence: Evidence::Recorded };
            self.follow(leg, root, facts.event(earlier).start, waker, None);
        }
    }
}
