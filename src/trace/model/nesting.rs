//! Which events of a line lie inside which.
//!
//! ```text
//! a  |--------------|
//! b  |------|                the child of a
//! c         |---|            the child of a: b is over when c starts
//! d         .                the child of c, not of b: an instant goes to the later event
//! e               |------|   overhangs a, and so has no parent
//! f                   |-|    the child of e
//! g                      .   the child of e: nothing starts here, so an instant at the very end is still inside
//! ```
//!
//! Of two events with the same interval, the one that comes first is the outer one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

/// From a start to an end that is not before it, in any one unit of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub start: i64,
    pub end: i64,
}

impl Interval {
    /// What [`with`](Self::with) starts from.
    pub const NONE: Self = Self { start: i64::MAX, end: i64::MIN };

    /// The least that covers both.
    #[inline(always)]
    pub fn with(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    #[inline(always)]
    pub fn is_instant(self) -> bool {
        self.start == self.end
    }

    /// How much of this the intervals cover. They come in order of their start.
    pub fn covered_by(self, intervals: impl IntoIterator<Item = Self>) -> u64 {
        let mut sum = 0;
        let mut covered_until = self.start;
        for interval in intervals {
            let start = interval.start.max(covered_until);
            let end = interval.end.min(self.end);
            if start < end {
                sum += end.abs_diff(start);
                covered_until = end;
            }
        }
        sum
    }

    /// Whether an earlier event that ends at `end` is over by the time that this one starts.
    #[inline(always)]
    pub fn follows(self, end: i64) -> bool {
        end < self.start || (end == self.start && !self.is_instant())
    }
}

/// Orders open events from the inside out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    end: i64,
    arrival: Reverse<u64>,
}

/// The events that are open at one point of a walk along a line, each with a value of the walker's.
///
/// Take the events by start, the longer first. For each, first [`advance`](Self::advance) or call
/// [`pop_ended`](Self::pop_ended) until it gives `None`; then ask about it; then [`push`](Self::push) it. An event
/// that is not pushed is transparent.
pub struct Nesting<T> {
    /// Each lies inside the one before it.
    stack: Vec<(Rank, T)>,
    /// Those that outlast the event that they start in, which only other tracers write.
    overhanging: BTreeMap<Rank, T>,
    arrivals: u64,
}

impl<T> Default for Nesting<T> {
    fn default() -> Self {
        Self { stack: Vec::new(), overhanging: BTreeMap::new(), arrivals: 0 }
    }
}

impl<T> Nesting<T> {
    /// Closes one event that is over when `next` starts. Nested events close from the inside out.
    #[inline(always)]
    pub fn pop_ended(&mut self, next: Interval) -> Option<T> {
        let has_ended = self.stack.last().is_some_and(|(rank, _)| next.follows(rank.end))
            || (!self.overhanging.is_empty() && self.stack_ended_overhanging(next));
        if has_ended { self.stack.pop().map(|(_, value)| value) } else { None }
    }

    /// Overhanging events come and go by way of the stack. That keeps the others' values in registers.
    #[cold]
    fn stack_ended_overhanging(&mut self, next: Interval) -> bool {
        let Some(first) = self.overhanging.first_entry().filter(|first| next.follows(first.key().end)) else {
            return false;
        };
        self.stack.push(first.remove_entry());
        true
    }

    #[cold]
    fn unstack_overhanging(&mut self) {
        self.overhanging.extend(self.stack.pop());
    }

    /// Closes all events that are over when `next` starts.
    #[inline(always)]
    pub fn advance(&mut self, next: Interval) {
        while self.pop_ended(next).is_some() {}
    }

    /// Closes one of the events that are left at the end of the line. Nested events close from the inside out.
    pub fn pop(&mut self) -> Option<T> {
        let (_, value) = self.stack.pop().or_else(|| self.overhanging.pop_first())?;
        Some(value)
    }

    /// False if `next` overhangs: it outlasts the nested event that it starts in.
    #[inline(always)]
    pub fn fits(&self, next: Interval) -> bool {
        self.stack.last().is_none_or(|(rank, _)| rank.end >= next.end)
    }

    /// How many nested events are open.
    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.stack.len()
    }

    /// Of the open events that contain `next`, the one that ends first.
    #[inline(always)]
    pub fn parent(&mut self, next: Interval) -> Option<&mut T> {
        if self.overhanging.is_empty() && self.fits(next) {
            return self.stack.last_mut().map(|(_, value)| value);
        }
        self.parent_among_overlaps(next)
    }

    #[cold]
    fn parent_among_overlaps(&mut self, next: Interval) -> Option<&mut T> {
        let containing = self.stack.partition_point(|(rank, _)| rank.end >= next.end);
        let nested = self.stack[..containing].last_mut().map(|(rank, value)| (*rank, value));
        let innermost_possible = Rank { end: next.end, arrival: Reverse(u64::MAX) };
        let overhanging = self.overhanging.range_mut(innermost_possible..).next().map(|(rank, value)| (*rank, value));
        let (_, value) = nested.into_iter().chain(overhanging).min_by_key(|(rank, _)| *rank)?;
        Some(value)
    }

    /// Opens `next`. If it overhangs, both it and the event that it starts in stay open, each for its own children.
    #[inline(always)]
    pub fn push(&mut self, next: Interval, value: T) {
        let rank = Rank { end: next.end, arrival: Reverse(self.arrivals) };
        self.arrivals += 1;
        let fits = self.fits(next);
        self.stack.push((rank, value));
        if !fits {
            self.unstack_overhanging();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::{Interval, Nesting};

    /// Each event's parent, by position. Every event must close exactly once.
    fn parents(line: &[(i64, i64)]) -> Vec<Option<usize>> {
        let mut nesting = Nesting::default();
        let mut parents = Vec::new();
        let mut closed = Vec::new();
        for (position, &(start, end)) in line.iter().enumerate() {
            let interval = Interval { start, end };
            closed.extend(std::iter::from_fn(|| nesting.pop_ended(interval)));
            parents.push(nesting.parent(interval).copied());
            nesting.push(interval, position);
        }
        closed.extend(std::iter::from_fn(|| nesting.pop()));
        closed.sort_unstable();
        assert_eq!(closed, Vec::from_iter(0..line.len()));
        parents
    }

    #[test]
    fn the_diagram_holds() {
        let line = [(0, 15), (0, 7), (7, 11), (7, 7), (13, 20), (17, 19), (20, 20)];
        assert_eq!(parents(&line), [None, Some(0), Some(0), Some(2), None, Some(4), Some(4)]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_parent_is_the_container_that_ends_first(shapes in prop::collection::vec((0..12_i64, 1..9_i64), 0..24)) {
            let mut line = Vec::from_iter(shapes.iter().map(|(start, length)| (*start, start + length)));
            line.sort_by_key(|(start, end)| (*start, -end));
            for (child, parent) in parents(&line).into_iter().enumerate() {
                let containers = (0..child).rev().filter(|earlier| line[*earlier].1 >= line[child].1);
                prop_assert_eq!(parent, containers.min_by_key(|container| line[*container].1));
            }
        }
    }
}
