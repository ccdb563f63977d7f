//! What each peer of one step was doing, from moment to moment.

use super::facts::Facts;
use crate::trace::model::{Flags, Group, Str};

/// A time in which a thread was in one scope, and in none inside it.
#[derive(Clone, Copy)]
pub struct Stretch {
    /// The peer's root.
    pub root: usize,
    pub scope: usize,
    /// The scope's child that ended as this began.
    pub child: Option<usize>,
    pub op: Str,
    pub is_marked_wait: bool,
    pub start: i64,
    pub end: i64,
    /// The bounds of the calls of this op that follow one another here, as those of a wait with a time-out do.
    pub series_start: i64,
    pub series_end: i64,
}

/// Empty for a step with one root. Its memory is used again for each step.
#[derive(Default)]
pub struct Stretches {
    /// By root, and then by time.
    pub all: Vec<Stretch>,
    /// Positions in `all`, by their ends.
    by_end: Vec<usize>,
}

impl Stretches {
    #[inline]
    pub fn fill(&mut self, facts: &Facts, step: &Group) {
        self.all.clear();
        self.by_end.clear();
        if facts.trace.peers_of(step).is_empty() {
            return;
        }
        let mut roots: Vec<usize> = facts.trace.roots_of(step).collect();
        roots.sort_unstable();
        for root in roots {
            let first = self.all.len();
            self.add_backwards(facts, root);
            self.all[first..].reverse();
            join_series(facts, &mut self.all[first..]);
        }
        self.by_end.extend(0..self.all.len());
        self.by_end.sort_by_key(|position| self.all[*position].end);
    }

    fn add_backwards(&mut self, facts: &Facts, root: usize) {
        let mut scope = root;
        let mut child = facts.threads.last_child(root);
        let mut end = facts.event(root).end();
        loop {
            let event = facts.event(scope);
            let start = child.map_or(event.start, |child| facts.event(child).end());
            if start < end {
                let op = facts.trace.op_of(event);
                let is_marked_wait = event.flags.has(Flags::WAIT);
                let (series_start, series_end) = (start, end);
                self.all.push(Stretch { root, scope, child, op, is_marked_wait, start, end, series_start, series_end });
            }
            let passed = match child {
                Some(inner) if facts.event(inner).group == event.group => {
                    scope = inner;
                    child = facts.threads.last_child(inner);
                    end = end.min(start);
                    continue;
                }
                // It is another step's work.
                Some(inner) => inner,
                None => {
                    let Some(outer) = facts.forest.enclosing(scope).filter(|_| scope != root) else { return };
                    std::mem::replace(&mut scope, outer)
                }
            };
            child = facts.threads.previous(passed);
            end = facts.event(passed).start;
        }
    }

    /// The stretch of this scope that ends at this time.
    pub fn ending(&self, scope: usize, time: i64) -> Option<&Stretch> {
        let from_first = self.ended_after(time - 1).map(|position| &self.all[position]);
        from_first.take_while(|stretch| stretch.end == time).find(|stretch| stretch.scope == scope)
    }

    /// The positions of those that had ended by `time`, the latest first.
    pub fn ended_by(&self, time: i64) -> impl Iterator<Item = usize> {
        self.by_end[..self.count_ended(time)].iter().rev().copied()
    }

    /// The positions of the others, the earliest first.
    pub fn ended_after(&self, time: i64) -> impl Iterator<Item = usize> {
        self.by_end[self.count_ended(time)..].iter().copied()
    }

    fn count_ended(&self, time: i64) -> usize {
        self.by_end.partition_point(|position| self.all[*position].end <= time)
    }

    /// What the same peer did before, the latest first.
    pub fn before(&self, stretch: &Stretch) -> impl Iterator<Item = &Stretch> {
        let root = stretch.root;
        let position = self.all.partition_point(|other| (other.root, other.start) < (root, stretch.start));
        self.all[..position].iter().rev().take_while(move |other| other.root == root)
    }

    /// What the same peer went on to.
    pub fn after(&self, position: usize) -> Option<&Stretch> {
        self.all.get(position + 1).filter(|next| next.root == self.all[position].root)
    }
}

/// Takes one peer's stretches, in order.
fn join_series(facts: &Facts, stretches: &mut [Stretch]) {
    // The scope round two calls has a stretch between them, unless they touch.
    let call_before = |stretches: &[Stretch], position: usize| {
        let call = &stretches[position];
        let previous = facts.threads.previous(call.scope).filter(|_| call.child.is_none())?;
        let is_same_op = |other: &usize| stretches[*other].scope == previous && stretches[*other].op == call.op;
        (position.saturating_sub(2)..position).rfind(is_same_op)
    };
    for position in 0..stretches.len() {
        if let Some(earlier) = call_before(stretches, position) {
            stretches[position].series_start = stretches[earlier].series_start;
        }
    }
    for position in (0..stretches.len()).rev() {
        if let Some(earlier) = call_before(stretches, position) {
            stretches[earlier].series_end = stretches[position].series_end;
        }
    }
}
