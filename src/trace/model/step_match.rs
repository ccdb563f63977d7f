//! Finds which steps on different hosts are the same step.
//!
//! - Numbered steps match by kind and number, so clocks need not agree. A number that comes again, as in each epoch,
//!   is matched first with first and second with second.
//! - The others match by kind and wall-clock time: each must hold the middle of every other. Those that overlap
//!   another of their kind on their own host match none, as time cannot tell them apart.
//!
//! Unlike the largest overlap, this gives a step at most one partner without a look at its neighbours, which an
//! earlier match may have left out. So the shared steps depend neither on the order of the hosts nor on which of them
//! are matched first.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::mem;

use super::step_id::StepId;

/// When a step ran, as extremes over its hosts, in picoseconds of wall-clock time.
#[derive(Clone, Copy, Default)]
pub struct StepTiming {
    first_start: i128,
    last_start: i128,
    first_middle: i128,
    last_middle: i128,
    first_end: i128,
}

impl StepTiming {
    /// On one host.
    pub fn new(start: i128, duration: i128) -> Self {
        // An instant must hold its own middle.
        let duration = duration.max(1);
        let middle = start + duration / 2;
        let first_end = start + duration;
        Self { first_start: start, last_start: start, first_middle: middle, last_middle: middle, first_end }
    }

    /// On the hosts of both.
    pub fn with(self, other: Self) -> Self {
        Self {
            first_start: self.first_start.min(other.first_start),
            last_start: self.last_start.max(other.last_start),
            first_middle: self.first_middle.min(other.first_middle),
            last_middle: self.last_middle.max(other.last_middle),
            first_end: self.first_end.min(other.first_end),
        }
    }

    pub fn first_start(self) -> i128 {
        self.first_start
    }

    /// Whether each host's span holds the middle of every other's.
    fn is_one_step(self) -> bool {
        self.last_start <= self.first_middle && self.last_middle < self.first_end
    }
}

/// A step on one or more hosts, with what the caller keeps of it.
pub struct TimedStep<T> {
    pub number: Option<i64>,
    pub timing: StepTiming,
    pub value: T,
    /// Whether it has no number, and overlaps another such step of its set.
    is_ambiguous: bool,
}

/// The steps of one host, or those that several hosts share.
pub struct StepSet<T> {
    by_kind: BTreeMap<String, Vec<TimedStep<T>>>,
}

impl<T> Default for StepSet<T> {
    fn default() -> Self {
        Self { by_kind: BTreeMap::new() }
    }
}

/// What comes of matching two sets.
struct Pairing<T> {
    in_both: StepSet<T>,
    only_ours: StepSet<T>,
    only_theirs: StepSet<T>,
}

impl<T> StepSet<T> {
    /// Adds a step, in any order.
    pub fn insert(&mut self, id: StepId, timing: StepTiming, value: T) {
        let step = TimedStep { number: id.number, timing, value, is_ambiguous: false };
        if let Some(steps) = self.by_kind.get_mut(id.kind) {
            steps.push(step);
        } else {
            self.by_kind.insert(id.kind.into(), vec![step]);
        }
    }

    /// The steps, kind by kind.
    pub fn into_steps(self) -> impl Iterator<Item = TimedStep<T>> {
        self.by_kind.into_values().flatten()
    }

    /// Notes that its hosts have this kind, even if they share no step of it.
    pub fn add_kind(&mut self, kind: &str) {
        self.by_kind.entry(kind.into()).or_default();
    }

    /// Keeps the steps that `other` has too, and merges its values into theirs. Of a kind that only one of the two has,
    /// it keeps all. Returns the rest of both sets.
    pub fn intersect(&mut self, mut other: Self, mut merge: impl FnMut(&mut T, T)) -> impl Iterator<Item = T> {
        self.sort();
        other.sort();
        let mut on_one_side: Vec<_> =
            self.by_kind.extract_if(.., |kind, _| !other.by_kind.contains_key(kind)).collect();
        on_one_side.extend(other.by_kind.extract_if(.., |kind, _| !self.by_kind.contains_key(kind)));
        let pairing = mem::take(self).pair(other, &mut merge);
        *self = pairing.in_both;
        self.by_kind.extend(on_one_side);
        pairing.only_ours.into_steps().chain(pairing.only_theirs.into_steps()).map(|step| step.value)
    }

    /// Every step of any host, with its values merged over the hosts that have it, in no particular order.
    ///
    /// Of a kind that all hosts have, they share the steps that [`intersect`](Self::intersect) keeps. Which of the other
    /// unnumbered steps come together may depend on the order of the hosts.
    pub fn union(hosts: impl IntoIterator<Item = Self>, mut merge: impl FnMut(&mut T, T)) -> Vec<T> {
        let mut hosts = hosts.into_iter();
        let mut shared = hosts.next().unwrap_or_default();
        shared.sort();
        let mut unshared = Self::default();
        for mut host in hosts {
            host.sort();
            let with_shared = shared.pair(host, &mut merge);
            let with_unshared = unshared.pair(with_shared.only_theirs, &mut merge);
            shared = with_shared.in_both;
            // This is the order in which they use a number that comes again.
            let parts =
                [with_shared.only_ours, with_unshared.in_both, with_unshared.only_ours, with_unshared.only_theirs];
            unshared = Self::concatenate(parts);
        }
        shared.into_steps().chain(unshared.into_steps()).map(|step| step.value).collect()
    }

    /// Puts the unnumbered steps first.
    fn sort(&mut self) {
        let order = |step: &TimedStep<T>| (step.number, step.timing.first_start);
        for steps in self.by_kind.values_mut() {
            if !steps.is_sorted_by_key(order) {
                steps.sort_by_cached_key(order);
            }
        }
    }

    /// Joins sorted sets. Steps with one number keep their order, as their starts are by different hosts' clocks.
    fn concatenate(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut whole = Self::default();
        for (kind, steps) in parts.into_iter().flat_map(|part| part.by_kind) {
            whole.by_kind.entry(kind).or_default().extend(steps);
        }
        for steps in whole.by_kind.values_mut() {
            steps.sort_by_key(|step| (step.number, step.number.is_none().then_some(step.timing.first_start)));
        }
        whole
    }

    /// Both sets must be sorted, and the results are.
    fn pair(self, mut other: Self, merge: &mut impl FnMut(&mut T, T)) -> Pairing<T> {
        let mut in_both = Self::default();
        let mut only_ours = Self::default();
        for (kind, mut ours) in self.by_kind {
            if let Some(theirs) = other.by_kind.get_mut(&kind) {
                let matched = take_matches(&mut ours, theirs, merge);
                in_both.by_kind.insert(kind.clone(), matched);
            }
            if !ours.is_empty() {
                only_ours.by_kind.insert(kind, ours);
            }
        }
        other.by_kind.retain(|_, steps| !steps.is_empty());
        Pairing { in_both, only_ours, only_theirs: other }
    }
}

/// Takes the steps that match out of two sorted lists of one kind, and returns them merged.
fn take_matches<T>(
    ours: &mut Vec<TimedStep<T>>,
    theirs: &mut Vec<TimedStep<T>>,
    merge: &mut impl FnMut(&mut T, T),
) -> Vec<TimedStep<T>> {
    mark_ambiguous(ours);
    mark_ambiguous(theirs);
    let mut matched = Vec::with_capacity(ours.len().min(theirs.len()));
    let mut our_rest = mem::take(ours).into_iter().peekable();
    let mut their_rest = mem::take(theirs).into_iter().peekable();
    while let (Some(our_next), Some(their_next)) = (our_rest.peek(), their_rest.peek()) {
        match compare(our_next, their_next) {
            Ordering::Less => ours.extend(our_rest.next()),
            Ordering::Greater => theirs.extend(their_rest.next()),
            Ordering::Equal => {
                if let (Some(mut step), Some(partner)) = (our_rest.next(), their_rest.next()) {
                    step.timing = step.timing.with(partner.timing);
                    merge(&mut step.value, partner.value);
                    matched.push(step);
                }
            }
        }
    }
    ours.extend(our_rest);
    theirs.extend(their_rest);
    matched
}

/// `Equal` if they are the same step. Otherwise the lesser has no partner among the other's successors.
fn compare<T>(ours: &TimedStep<T>, theirs: &TimedStep<T>) -> Ordering {
    if ours.number.is_some() || theirs.number.is_some() {
        ours.number.cmp(&theirs.number)
    } else if ours.is_ambiguous {
        Ordering::Less
    } else if theirs.is_ambiguous {
        Ordering::Greater
    } else if ours.timing.with(theirs.timing).is_one_step() {
        Ordering::Equal
    } else if ours.timing.first_end <= theirs.timing.first_end {
        Ordering::Less
    } else {
        Ordering::Greater
    }
}

fn mark_ambiguous<T>(steps: &mut [TimedStep<T>]) {
    let unnumbered_count = steps.partition_point(|step| step.number.is_none());
    let unnumbered = &mut steps[..unnumbered_count];
    let mut busy_until = i128::MIN;
    for position in 0..unnumbered.len() {
        let timing = unnumbered[position].timing;
        let overlaps_earlier = timing.last_start < busy_until;
        let overlaps_next = unnumbered.get(position + 1).is_some_and(|next| next.timing.last_start < timing.first_end);
        unnumbered[position].is_ambiguous = overlaps_earlier || overlaps_next;
        busy_until = busy_until.max(timing.first_end);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::{StepId, StepSet, StepTiming};

    /// A number, a start and a duration.
    type Step = (Option<i64>, i128, i128);

    /// Each step's value is its host's letter and its position there, as in `a0`.
    fn sets(hosts: &[Vec<Step>]) -> Vec<StepSet<String>> {
        let mut sets = Vec::new();
        for (steps, letter) in hosts.iter().zip('a'..) {
            let mut set = StepSet::default();
            for (position, &(number, start, duration)) in steps.iter().enumerate() {
                let id = StepId { kind: "train", number };
                set.insert(id, StepTiming::new(start, duration), format!("{letter}{position}"));
            }
            sets.push(set);
        }
        sets
    }

    fn union(hosts: &[Vec<Step>]) -> Vec<String> {
        let mut rows = StepSet::union(sets(hosts), |row, other| row.push_str(&other));
        rows.sort();
        rows
    }

    #[test]
    fn unnumbered_steps_must_hold_each_others_middle() {
        assert_eq!(union(&[vec![(None, 0, 10)], vec![(None, 0, 19)]]), ["a0b0"]);
        assert_eq!(union(&[vec![(None, 0, 10)], vec![(None, 0, 25)]]), ["a0", "b0"]);
    }

    #[test]
    fn a_repeated_number_is_matched_in_order_even_where_a_host_lacks_it() {
        let epochs =
            |count: i128, skew: i128| Vec::from_iter((0..count).map(|epoch| (Some(7), skew + 100 * epoch, 10)));
        assert_eq!(union(&[epochs(2, 5000), epochs(3, 0), epochs(1, 0), epochs(3, 0)]), ["a0b0c0d0", "a1b1d1", "b2d2"]);
    }

    fn any_host() -> impl Strategy<Value = Vec<Step>> {
        let step = (prop::option::of(0..2_i64), 0..4_i128, 0..30_i128, 50..90_i128);
        prop::collection::vec(step.prop_map(|(number, slot, delay, length)| (number, 100 * slot + delay, length)), 1..7)
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_union_loses_no_step_and_shares_what_the_intersection_keeps(hosts in [any_host(), any_host(), any_host()]) {
            let rows = union(&hosts);
            prop_assert_eq!(rows.concat().len(), 2 * hosts.concat().len());

            let mut sets = sets(&hosts);
            let mut shared = sets.pop().unwrap();
            while let Some(mut earlier) = sets.pop() {
                drop(earlier.intersect(shared, |row, other| row.push_str(&other)));
                shared = earlier;
            }
            let mut shared = Vec::from_iter(shared.into_steps().map(|step| step.value));
            shared.sort();
            prop_assert_eq!(shared, Vec::from_iter(rows.into_iter().filter(|row| row.len() == 2 * hosts.len())));
        }
    }
}
