//! Which steps are slow, and which usual step each is held against.

use std::cmp::Reverse;

use once_cell::sync::OnceCell;

use super::functions::UsualSamples;
use super::run::Run;
use super::sizes::{LargerInput, Peers, Sizes};
use crate::base::time::Time;
use crate::stats::percentile::{self, Distribution, MEDIAN};
use crate::stats::steps::comparable::RankedStep;
use crate::stats::steps::run::RunSteps;

/// Fewer steps than this have no outliers, and are no baseline.
pub const LEAST_STEPS: usize = 3;
/// A slow step exceeds the median by this many times the spread, and by this share of it.
const SPREADS: i128 = 3;
const LEAST_PERCENT: f64 = 10.0;
/// A minority of steps is the healthy one only if the others take this share of its time. Less is drift.
const INCIDENT_PERCENT: f64 = 125.0;
/// This many quick steps in a row are no chance. Fewer may be the first ones, which found every queue empty.
const STRETCH: usize = 8;
/// Without such a stretch, the others must take three times as long, or 10 ms more, in picoseconds. Steps that take turns
/// at a worker or a lock fall into groups that differ by less, with nothing wrong.
const FAR_SLOWER_PERCENT: f64 = 300.0;
const FAR_SLOWER: i64 = 10_000_000_000;
/// An input is larger if it is this many times any that was not slow; or, where time follows it, its peer's.
const LARGER_THAN_ALL: f64 = 1.25;
const LARGER_THAN_PEER: f64 = 1.1;
/// Time may grow with the cube of an input's size, but no faster.
const MOST_POWER: i32 = 3;

fn is_slow(duration: Time, usual: Distribution) -> bool {
    let excess = duration - usual.median;
    excess.ps() > SPREADS * usual.spread.ps()
        && (usual.median == Time::ZERO || excess.percent_of(usual.median) >= LEAST_PERCENT)
}

fn distribution(steps: &[RankedStep]) -> Distribution {
    Distribution::of_sorted(steps.len(), |rank| steps[rank].duration())
}

/// How many of the fastest steps the rest is judged by. That is all of them, unless much of the trace is an incident.
fn healthy_count(steps: &[RankedStep]) -> usize {
    let mut count = (steps.len() / 10).max(LEAST_STEPS);
    while 2 * count <= steps.len() {
        let usual = distribution(&steps[..count]);
        let alike = steps.partition_point(|step| !is_slow(step.duration(), usual));
        if alike > count {
            count = alike;
            continue;
        }
        if let Some(healthy) = [alike, count].into_iter().find(|fastest| are_healthy(steps, *fastest)) {
            return healthy;
        }
        // Healthy steps may come in several lengths, as a timer's ticks make them.
        count += count.div_ceil(4);
    }
    // A third of the steps or more, set apart from the rest, would widen the spread so much that none stood out.
    (steps.len() / 2 + 1..=2 * steps.len() / 3)
        .find(|count| *count >= LEAST_STEPS && is_apart(steps, *count))
        .unwrap_or(steps.len())
}

/// Whether there is a gap after the `count` fastest.
fn is_apart(steps: &[RankedStep], count: usize) -> bool {
    steps[count].duration().percent_of(steps[count - 1].duration()) >= INCIDENT_PERCENT
}

/// Whether the `count` fastest are the usual ones, though they are a minority. A few quick steps here and there are
/// cache hits or refusals, and do not make the rest slow.
fn are_healthy(steps: &[RankedStep], count: usize) -> bool {
    if count < LEAST_STEPS {
        return false;
    }
    let (healthy, others) = steps.split_at(count);
    let (quick, slow) = (distribution(healthy).median, distribution(others).median);
    let is_far_slower = slow.percent_of(quick) >= FAR_SLOWER_PERCENT || slow - quick >= Time::from_ps(FAR_SLOWER);
    if slow.percent_of(quick) >= INCIDENT_PERCENT && are_together(steps, count) {
        return count >= STRETCH || is_far_slower;
    }
    is_far_slower && is_apart(steps, count) && 3 * count >= steps.len()
}

/// Whether the `count` fastest came one after another, in few stretches.
fn are_together(steps: &[RankedStep], count: usize) -> bool {
    let mut by_start: Vec<_> = steps.iter().enumerate().map(|(rank, step)| (step.position, rank < count)).collect();
    by_start.sort_unstable();
    let stretches = by_start.chunk_by(|a, b| a.1 == b.1).filter(|alike| alike[0].1).count();
    stretches <= count.div_ceil(STRETCH)
}

/// What the comparable steps of one kind are held against. They are known by their ranks, from the fastest.
#[derive(Clone, Debug)]
pub struct Baseline {
    /// The median healthy step.
    pub middle: usize,
    pub peers: Option<Box<Peers>>,
    sizes: Vec<Sizes>,
    /// For each of `sizes`, its largest value among the steps that were not slow.
    largest_usual: Vec<f64>,
}

impl Baseline {
    /// Also returns the ranks of the slow steps.
    fn new(run: &RunSteps, steps: &[RankedStep]) -> (Self, Vec<usize>) {
        let sizes = Sizes::all(run, steps);
        let candidates = sizes.iter().filter_map(|sizes| sizes.peers(steps));
        let peers = candidates.min_by(|a, b| a.unexplained.total_cmp(&b.unexplained)).map(Box::new);
        let healthy = if peers.is_some() { steps.len() } else { healthy_count(steps) };
        let middle = percentile::index(healthy as u64, MEDIAN) as usize;
        let mut baseline = Self { middle, peers, sizes, largest_usual: Vec::new() };
        if steps.len() < LEAST_STEPS {
            return (baseline, Vec::new());
        }
        let durations = || (0..steps.len()).map(|step| baseline.at_median_size(steps, step));
        let Distribution { spread, .. } = match baseline.peers {
            Some(_) => Distribution::of(durations().collect()),
            None => distribution(&steps[..healthy]),
        };
        let usual = Distribution { median: steps[middle].duration(), spread };
        let are_slow: Vec<bool> = durations().map(|duration| is_slow(duration, usual)).collect();
        for sizes in &baseline.sizes {
            let usual = sizes.values.iter().zip(&are_slow).filter(|(_, is_slow)| !**is_slow);
            baseline.largest_usual.push(usual.map(|(value, _)| *value).fold(0.0, f64::max));
        }
        (baseline, (0..steps.len()).filter(|rank| are_slow[*rank]).collect())
    }

    pub fn median_for(&self, step: usize) -> usize {
        self.peers.as_ref().map_or(self.middle, |peers| peers.of_step[step])
    }

    /// How long the step would have taken, had it been of the median step's size.
    #[inline]
    fn at_median_size(&self, steps: &[RankedStep], step: usize) -> Time {
        let peer = steps[self.median_for(step)].duration();
        let middle = steps[self.middle].duration();
        if peer == middle {
            return steps[step].duration();
        }
        Time::rounded(steps[step].duration().percent_of(peer) / 100.0 * middle.ps() as f64)
    }

    pub fn larger_input(&self, steps: &[RankedStep], step: usize) -> Option<LargerInput> {
        let median = self.median_for(step);
        let growth = steps[step].duration().percent_of(steps[median].duration()) / 100.0;
        for (sizes, largest_usual) in self.sizes.iter().zip(&self.largest_usual) {
            let (value, median_value) = (sizes.values[step], sizes.values[median]);
            let is_followed = self.peers.as_ref().is_some_and(|peers| peers.effect.key == sizes.key);
            let least = if is_followed { median_value * LARGER_THAN_PEER } else { largest_usual * LARGER_THAN_ALL };
            if value > 0.0 && value >= least && growth <= (value / median_value).powi(MOST_POWER) {
                let key = sizes.key.clone();
                return Some(LargerInput { key, value: value.to_string(), median_value: median_value.to_string() });
            }
        }
        None
    }
}

/// A slow step that has not been explained yet.
#[derive(Clone, Copy, Debug)]
pub struct Outlier {
    /// Among all steps of the run.
    pub position: usize,
    /// A position among the run's kinds, and its rank in that.
    pub(super) kind: u32,
    pub(super) rank: u32,
}

#[derive(Clone, Debug)]
pub struct Outliers {
    /// In the order of the run's kinds.
    pub baselines: Vec<Baseline>,
    /// The largest excess first.
    pub all: Vec<Outlier>,
    /// In the order of the run's kinds, once a step is explained.
    usual_samples: OnceCell<Vec<UsualSamples>>,
}

impl Outliers {
    pub fn of(run: &RunSteps) -> Self {
        let mut baselines = Vec::new();
        let mut all = Vec::new();
        for (index, kind) in run.kinds().iter().enumerate() {
            let (baseline, slow) = Baseline::new(run, &kind.steps);
            for rank in slow {
                let step = kind.steps[rank];
                let excess = step.duration() - kind.steps[baseline.median_for(rank)].duration();
                all.push((excess, Outlier { position: step.position, kind: index as u32, rank: rank as u32 }));
            }
            baselines.push(baseline);
        }
        all.sort_by_key(|(excess, _)| Reverse(*excess));
        Self { baselines, all: all.into_iter().map(|(_, outlier)| outlier).collect(), usual_samples: OnceCell::new() }
    }

    pub fn usual_samples(&self, run: Run, kind: u32) -> &UsualSamples {
        let slow = self.all.iter().map(|outlier| outlier.position);
        &self.usual_samples.get_or_init(|| UsualSamples::by_kind(run, slow))[kind as usize]
    }
}
