//! Walks a step from its end back to its start, along the edges.
//!
//! Time only falls. An edge adds legs to a stack: the time in the queue, then the work that ended the wait, and under
//! those the wait itself, which takes whatever they leave. A leg in work outside the step goes back no further than the
//! start of the wait for it.

use once_cell::sync::OnceCell;

use super::leg::{Leg, OnThread, Place};
use super::piece::{Blame, PathPiece, job_name};
use super::segment::{Relation, SegmentKind};
use super::trail::Trail;
use super::turns::Turns;
use crate::explain::edges::{Edges, Evidence, Facts, Stretches};
use crate::trace::model::Flags;

/// Only links and wakes that go round in a circle, as in a damaged file, make this many legs take no time.
const MOST_EMPTY_LEGS: usize = 1024;

pub struct Walker<'a> {
    pub(super) edges: &'a Edges<'a>,
    pub(super) turns: &'a OnceCell<Turns>,
    /// Its memory is used again for each step.
    pub(super) legs: Vec<Leg>,
    pub(super) stretches: Stretches,
    pub(super) has_unmarked_wait: bool,
}

impl<'a> Walker<'a> {
    pub(super) fn new(edges: &'a Edges<'a>, turns: &'a OnceCell<Turns>) -> Self {
        Self { edges, turns, legs: Vec::new(), stretches: Stretches::default(), has_unmarked_wait: false }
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
        let root = facts.trace.roots_of(group).max_by_key(|root| facts.event(*root).end()).unwrap_or(group.root);
        self.stretches.fill(facts, group);
        let mut walk = Walk { walker: self, facts, group: step as u32 + 1, root, trail, detour: None };
        let task = Place::Task { task: root, poll: None };
        walk.run(Leg { place: task, floor: group.start, blame: None, inferred_after: i64::MAX });
        walk.trail.finish();
    }
}

/// The walk's stay in work outside the step.
#[derive(Clone, Copy)]
pub struct Detour {
    /// How many legs lie under it.
    pub depth: usize,
    pub moves_left: usize,
    /// False for one through an earlier holder's turn, whose sequel is on the stack already.
    pub is_first: bool,
    /// The leg that takes over when there are no moves left.
    pub rest: Option<Leg>,
}

/// The walk of one step.
pub struct Walk<'w, 'a> {
    pub walker: &'w mut Walker<'a>,
    pub facts: &'a Facts<'a>,
    /// The step, as its events refer to it.
    pub group: u32,
    /// Of several, it is the last to end.
    pub root: usize,
    pub trail: Trail<'w>,
    pub detour: Option<Detour>,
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
                Place::BeforeRoot { root, next } => self.go_back_before_root(&leg, root, next),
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
    pub fn make_move(&mut self) -> bool {
        let Some(detour) = &mut self.detour else { return true };
        detour.moves_left = detour.moves_left.saturating_sub(1);
        detour.moves_left > 0
    }

    pub fn push(&mut self, leg: Leg) {
        if leg.floor < self.trail.now {
            self.walker.legs.push(leg);
        }
    }

    #[inline]
    pub fn is_own(&self, event: usize) -> bool {
        self.facts.event(event).group == self.group
    }

    /// The place at the end of a scope or task, or at a marker.
    pub fn enter(&self, event: usize) -> Place {
        let facts = self.facts;
        if facts.event(event).flags.has(Flags::ASYNC) {
            let last_seen = self.trail.now.min(facts.event(event).end()).min(facts.read_until);
            let task = self.walker.edges.pending_in(event, last_seen - 1);
            let is_in_poll = |poll: usize| facts.event(poll).end() >= self.trail.now;
            let task = if facts.last_poll(event).is_some_and(is_in_poll) { event } else { task };
            return Place::Task { task, poll: facts.last_poll(task) };
        }
        let (scope, child) = match facts.forest.enclosing(event).filter(|_| facts.event(event).duration == 0) {
            Some(scope) => (scope, facts.threads.previous(event)),
            None => (event, facts.threads.last_child(event)),
        };
        Place::Thread(OnThread { scope, child, awaited: None, passing: None })
    }

    pub fn enter_awaited(&self, work: usize) -> Place {
        match self.enter(work) {
            Place::Thread(place) => Place::Thread(OnThread { awaited: Some(work), ..place }),
            place => place,
        }
    }

    #[inline]
    pub fn blame_for(&self, leg: &Leg, event: usize) -> Option<Blame> {
        let blame = leg.blame.filter(|_| !self.is_own(event))?;
        Some(match self.facts.shared_batch_round(event, self.group) {
            Some(batch) => Blame::new(Relation::ServedBy, blame.waiter as usize, batch),
            None => blame,
        })
    }

    /// Goes back to `time` in this event.
    #[inline(always)]
    pub fn spend(&mut self, leg: &Leg, time: i64, kind: SegmentKind, event: usize) {
        self.spend_as(leg, time, kind, event, self.blame_for(leg, event));
    }

    #[inline(always)]
    pub fn spend_as(&mut self, leg: &Leg, time: i64, kind: SegmentKind, event: usize, blame: Option<Blame>) {
        let time = time.max(leg.floor);
        if time >= self.trail.now {
            return;
        }
        // Whatever the batch ahead was doing, this step's own was in the queue.
        let (kind, event, blame) = match leg.blame.filter(|blame| blame.relation == Relation::QueuedBehind) {
            Some(behind) => {
                let held_by = blame.filter(|blame| blame.relation == Relation::HeldBy);
                let other = held_by.map_or(event as u32, |blame| blame.other);
                (SegmentKind::Queued, behind.waiter as usize, Some(Blame { other, ..behind }))
            }
            None => (kind, event, blame),
        };
        let trace = self.facts.trace;
        let name = if kind == SegmentKind::Queued { job_name(trace, event) } else { trace.op_of(&trace.events[event]) };
        let evidence = if self.trail.now > leg.inferred_after { Evidence::Inferred } else { Evidence::Recorded };
        self.trail.spend(time, PathPiece { duration: 0, event: event as u32, name, kind, evidence, blame });
    }
}
