//! Decides, for each kind of step, whether hosts do its steps together or each serves requests of its own.
//!
//! Steps that hosts do together are matched, and those of requests are pooled. A kind is pooled if the tower layer
//! recorded it, or if matching it pairs steps that had nothing to do with each other.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::host::{HostSteps, StepFacts};
use crate::base::time::Time;
use crate::stats::percentile::Distribution;
use crate::trace::model::{StepSet, StepTiming};

/// A host's position, and that of a step among its own.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub host: u32,
    pub step: u32,
}

/// The steps of one kind on one host.
pub struct Side<'a> {
    pub position: usize,
    pub host: &'a HostSteps,
    steps: Vec<u32>,
}

pub enum Outcome {
    /// Each step, on the hosts that have it, in their order.
    Matched(Vec<Vec<Place>>),
    Pooled,
}

/// For each kind, the hosts that have it, in their order.
pub fn sides_by_kind(hosts: &[Arc<HostSteps>]) -> BTreeMap<&str, Vec<Side<'_>>> {
    let mut by_kind = BTreeMap::<&str, Vec<Side>>::new();
    for (position, host) in hosts.iter().enumerate() {
        for step in host.own_steps() {
            let sides = by_kind.entry(host.step_id(step as usize).kind).or_default();
            match sides.last_mut().filter(|side| side.position == position) {
                Some(side) => side.steps.push(step),
                None => sides.push(Side { position, host, steps: vec![step] }),
            }
        }
    }
    by_kind
}

pub fn match_kind(sides: &[Side]) -> Outcome {
    // A flight recorder's pieces are of different times on each host.
    let is_pooled = |side: &Side| side.host.is_piece || side.facts().any(|step| step.is_request);
    if sides.len() == 1 || sides.iter().any(is_pooled) {
        return Outcome::Pooled;
    }
    // Which unnumbered steps come together must not depend on which host was given first.
    let mut in_order: Vec<&Side> = sides.iter().collect();
    in_order.sort_by_key(|side| side.host.precedence());
    let mut steps = StepSet::union(in_order.into_iter().map(Side::step_set), Vec::extend);
    for places in &mut steps {
        places.sort_by_key(|place| place.host);
    }
    let shared: Vec<&[Place]> = steps.iter().map(Vec::as_slice).filter(|places| places.len() == sides.len()).collect();
    if were_done_together(sides, &shared) { Outcome::Matched(steps) } else { Outcome::Pooled }
}

/// Loops are taken at their word, as their hosts may drift apart. Steps that start when work arrives have numbers that
/// mean nothing to another process, so most of their matches must also have run at the same time.
fn were_done_together(sides: &[Side], shared: &[&[Place]]) -> bool {
    // Other tracers' steps are those of training loops.
    if sides.iter().all(|side| side.host.program.is_none()) {
        return true;
    }
    if shared.is_empty() {
        return false;
    }
    if sides.iter().all(Side::is_loop) {
        return true;
    }
    let first = &sides[0];
    let fewest = sides.iter().map(|side| side.steps.len()).min().unwrap_or(0);
    sides.iter().enumerate().skip(1).all(|(position, other)| {
        let pairs = || shared.iter().map(|places| (first.times(places[0]), other.times(places[position])));
        // Two machines' clocks differ, by about as much as the ends of steps that they do together.
        let skew = match first.host.machine == other.host.machine {
            true => Time::ZERO,
            false => Distribution::of(pairs().map(|(ours, theirs)| theirs.end - ours.end).collect()).median,
        };
        let simultaneous =
            pairs().filter(|(ours, theirs)| ours.start + skew <= theirs.end && theirs.start <= ours.end + skew);
        2 * simultaneous.count() > fewest
    })
}

impl Side<'_> {
    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.steps.iter().map(|step| Place { host: self.position as u32, step: *step })
    }

    fn facts(&self) -> impl Iterator<Item = &StepFacts> {
        self.steps.iter().map(|step| &self.host.facts[*step as usize])
    }

    /// By the wall clock.
    fn times(&self, place: Place) -> std::ops::Range<Time> {
        let facts = &self.host.facts[place.step as usize];
        let start = self.host.origin.unwrap_or_default() + Time::from_ps(facts.start);
        start..start + Time::from_ps(facts.duration)
    }

    fn step_set(&self) -> StepSet<Vec<Place>> {
        let mut set = StepSet::default();
        for place in self.places() {
            let times = self.times(place);
            let timing = StepTiming::new(times.start.ps(), (times.end - times.start).ps());
            set.insert(self.host.step_id(place.step as usize), timing, vec![place]);
        }
        set
    }

    /// Whether most steps begin after the one before has ended, and sooner after it than that one took.
    fn is_loop(&self) -> bool {
        let following = self.facts().zip(self.facts().skip(1)).filter(|(step, next)| {
            let pause = next.start - (step.start + step.duration);
            (0..=step.duration).contains(&pause)
        });
        2 * following.count() >= self.steps.len() - 1
    }
}
