//! Steps that were slower than others of their kind and size.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::causes::{Cause, MedianPath};
use super::run::Analysis;
use super::sizes::{Peers, SizeEffect, Sizes};
use crate::base::parallel;
use crate::base::time::Time;
use crate::explain::path::SegmentKind;
use crate::stats::percentile::{self, Distribution, MEDIAN};
use crate::stats::steps::comparable::RankedStep;
use crate::stats::steps::run::RunSteps;
use crate::trace::model::states::ThreadState;

/// Fewer steps than this have no outliers.
const LEAST_STEPS: usize = 3;
/// A slow step exceeds the median by this many times the spread, and by this share of it.
const SPREADS: i128 = 3;
const LEAST_PERCENT: f64 = 10.0;
/// An input is larger if it is this many times any that was not slow; or, where time follows it, its peer's.
const LARGER_THAN_ALL: f64 = 1.25;
const LARGER_THAN_PEER: f64 = 1.1;
/// Time may grow with the cube of an input's size, but no faster.
const MOST_POWER: i32 = 3;
/// More work also makes a pool's threads wait more for each other, but that is not most of the excess.
const MOST_HELD_UP_PERCENT: f64 = 65.0;
/// Explaining a step takes about as long as other work on this many events.
const EVENTS_PER_EXPLANATION: usize = 100;
const STEPS_PER_BLOCK: usize = 256;

/// An outlier among three or more steps of one kind: over the median by 10% and by three times their spread. Where an
/// argument of their roots accounts for their time, that is the median of those nearest in size.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct SlowStep {
    /// Its name.
    pub step: String,
    /// Its name without the number.
    pub kind: String,
    /// The host that it was slowest on, and its id there.
    pub host: String,
    /// See `host`.
    pub id: i64,
    /// Its duration there.
    #[cfg_attr(feature = "serde", serde(rename = "duration_ns"))]
    pub duration: Time,
    /// The name of the median step.
    pub median_step: String,
    /// The argument by which that step is of about its size, if steps are judged so.
    pub sized_by: Option<String>,
    /// How much longer it took than that.
    #[cfg_attr(feature = "serde", serde(rename = "excess_ns"))]
    pub excess: Time,
    /// An argument of its root that is large enough to account for that.
    pub larger_input: Option<LargerInput>,
    /// The largest first, until they cover the excess, and each at least 5% of it. They add up to more than it where
    /// other work was faster or left the path.
    pub causes: Vec<Cause>,
}

/// A numeric argument that is larger on a slow step's root than on the others'.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LargerInput {
    /// Such as `tokens`.
    pub key: String,
    /// Its value on the slow step.
    pub value: String,
    /// And on the median step.
    pub median_value: String,
}

/// What the comparable steps of one kind are held against. They are known by their ranks, from the fastest.
#[derive(Clone, Debug)]
struct Yardstick {
    sizes: Vec<Sizes>,
    peers: Option<Peers>,
    /// For each of `sizes`, its largest value among the steps that were not slow.
    largest_usual: Vec<f64>,
}

impl Yardstick {
    /// Also returns the ranks of the slow steps.
    fn new(run: &RunSteps, rows: &[RankedStep]) -> (Self, Vec<usize>) {
        let sizes = Sizes::all(run, rows);
        let candidates = sizes.iter().filter_map(|sizes| sizes.peers(rows));
        let peers = candidates.min_by(|a, b| a.unexplained.total_cmp(&b.unexplained));
        let mut yardstick = Self { sizes, peers, largest_usual: Vec::new() };
        if rows.len() < LEAST_STEPS {
            return (yardstick, Vec::new());
        }
        let are_slow = Judged { rows, yardstick: &yardstick }.are_slow();
        let largest = |sizes: &Sizes| {
            let usual = sizes.values.iter().zip(&are_slow).filter(|(_, is_slow)| !**is_slow);
            usual.map(|(value, _)| *value).fold(0.0, f64::max)
        };
        yardstick.largest_usual = yardstick.sizes.iter().map(largest).collect();
        (yardstick, (0..rows.len()).filter(|rank| are_slow[*rank]).collect())
    }
}

struct Judged<'a> {
    rows: &'a [RankedStep],
    yardstick: &'a Yardstick,
}

impl Judged<'_> {
    fn middle(&self) -> usize {
        percentile::index(self.rows.len() as u64, MEDIAN) as usize
    }

    fn median_for(&self, step: usize) -> usize {
        self.yardstick.peers.as_ref().map_or(self.middle(), |peers| peers.of_step[step])
    }

    /// How long the step would have taken, had it been of the median step's size.
    #[inline]
    fn at_median_size(&self, step: usize) -> Time {
        if self.yardstick.peers.is_none() {
            return self.rows[step].duration();
        }
        let peer = self.rows[self.median_for(step)].duration();
        let middle = self.rows[self.middle()].duration();
        if peer == middle {
            return self.rows[step].duration();
        }
        Time::rounded(self.rows[step].duration().percent_of(peer) / 100.0 * middle.ps() as f64)
    }

    /// For each step.
    fn are_slow(&self) -> Vec<bool> {
        let durations = || (0..self.rows.len()).map(|step| self.at_median_size(step));
        let Distribution { spread, .. } = match self.yardstick.peers {
            Some(_) => Distribution::of(durations().collect()),
            None => Distribution::of_sorted(self.rows.len(), |step| self.rows[step].duration()),
        };
        let median = self.rows[self.middle()].duration();
        let is_slow = |duration: Time| {
            let excess = duration - median;
            excess.ps() > SPREADS * spread.ps() && (median == Time::ZERO || excess.percent_of(median) >= LEAST_PERCENT)
        };
        durations().map(is_slow).collect()
    }

    fn larger_input(&self, step: usize) -> Option<LargerInput> {
        let median = self.median_for(step);
        let growth = self.rows[step].duration().percent_of(self.rows[median].duration()) / 100.0;
        for (sizes, largest_usual) in self.yardstick.sizes.iter().zip(&self.yardstick.largest_usual) {
            let (value, median_value) = (sizes.values[step], sizes.values[median]);
            let is_followed = self.yardstick.peers.as_ref().is_some_and(|peers| peers.effect.key == sizes.key);
            let least = if is_followed { median_value * LARGER_THAN_PEER } else { largest_usual * LARGER_THAN_ALL };
            if value > 0.0 && value >= least && growth <= (value / median_value).powi(MOST_POWER) {
                let key = sizes.key.clone();
                return Some(LargerInput { key, value: value.to_string(), median_value: median_value.to_string() });
            }
        }
        None
    }
}

/// Whether a larger input could bring it about. None keeps a step from a CPU, a worker or a lock.
fn could_follow_size(cause: &Cause) -> bool {
    let is_held_up = match cause.meanwhile.or(cause.state) {
        Some(ThreadState::Ready | ThreadState::Throttled | ThreadState::Lock) => true,
        _ => cause.kind == SegmentKind::Queued,
    };
    !is_held_up && cause.waited_for().is_none()
}

/// A slow step that has not been explained yet.
#[derive(Clone, Copy, Debug)]
pub struct Outlier {
    /// Among all steps of the run.
    #[cfg_attr(not(feature = "export"), expect(dead_code))]
    pub position: usize,
    /// A position among the analysis's kinds, and its rank in that.
    kind: u32,
    rank: u32,
}

#[derive(Clone, Debug)]
pub struct Outliers {
    /// By kind.
    yardsticks: Vec<Yardstick>,
    /// The largest excess first.
    all: Vec<Outlier>,
}

impl Outliers {
    fn of(run: &RunSteps) -> Self {
        let mut yardsticks = Vec::new();
        let mut all = Vec::new();
        for (index, kind) in run.kinds().iter().enumerate() {
            let (yardstick, slow) = Yardstick::new(run, &kind.steps);
            let judged = Judged { rows: &kind.steps, yardstick: &yardstick };
            for rank in slow {
                let step = kind.steps[rank];
                let excess = step.duration() - kind.steps[judged.median_for(rank)].duration();
                all.push((excess, Outlier { position: step.position, kind: index as u32, rank: rank as u32 }));
            }
            yardsticks.push(yardstick);
        }
        all.sort_by_key(|(excess, _)| Reverse(*excess));
        Self { yardsticks, all: all.into_iter().map(|(_, outlier)| outlier).collect() }
    }
}

impl Analysis {
    /// The outliers, the largest excess first.
    pub fn slow_steps(&self) -> Vec<SlowStep> {
        self.explain_in_blocks(|steps| steps).into_iter().flatten().collect()
    }

    fn judge(&self) -> &Outliers {
        self.outliers.get_or_init(|| Outliers::of(&self.run))
    }

    /// The largest excess first.
    pub(crate) fn outliers(&self) -> &[Outlier] {
        &self.judge().all
    }

    /// The argument that the time of steps of this kind follows.
    pub(super) fn size_effect(&self, kind: &str) -> Option<&SizeEffect> {
        let index = self.kinds().binary_search_by_key(&kind, |kind| &kind.name).ok()?;
        Some(&self.judge().yardsticks[index].peers.as_ref()?.effect)
    }

    /// What `summarise` makes of each block of slow steps, in their order.
    pub(super) fn explain_in_blocks<R: Send>(&self, summarise: impl Fn(Vec<SlowStep>) -> R + Sync) -> Vec<R> {
        let outliers = self.outliers();
        let threads = parallel::threads_for(outliers.len() * EVENTS_PER_EXPLANATION);
        let explain_block = |explainer: &mut Explainer, block: &[Outlier]| {
            summarise(block.iter().map(|outlier| explainer.explain(*outlier)).collect())
        };
        parallel::map(threads, outliers.chunks(STEPS_PER_BLOCK), || Explainer::new(self), explain_block)
    }
}

pub struct Explainer<'a> {
    analysis: &'a Analysis,
    /// By a step's position in the run.
    median_paths: HashMap<usize, MedianPath<'a>>,
}

impl<'a> Explainer<'a> {
    pub fn new(analysis: &'a Analysis) -> Self {
        Self { analysis, median_paths: HashMap::default() }
    }

    pub fn explain(&mut self, outlier: Outlier) -> SlowStep {
        let analysis = self.analysis;
        let kind = &analysis.kinds()[outlier.kind as usize];
        let judged = Judged { rows: &kind.steps, yardstick: &analysis.judge().yardsticks[outlier.kind as usize] };
        let rank = outlier.rank as usize;
        let step = analysis.run.get(kind.steps[rank].position);
        let median = analysis.run.get(kind.steps[judged.median_for(rank)].position);
        let excess = step.duration() - median.duration();
        let arrange = || MedianPath::new(&analysis.path_times(median));
        let median_path = self.median_paths.entry(median.position).or_insert_with(arrange);
        let causes = Cause::all(&analysis.path_times(step), median_path, excess);
        let held_up: Time = causes.iter().filter(|cause| !could_follow_size(cause)).map(|cause| cause.excess).sum();
        let may_be_size = held_up.percent_of(excess) <= MOST_HELD_UP_PERCENT;
        SlowStep {
            step: step.name().into(),
            kind: kind.name.clone(),
            host: step.slowest().host().into(),
            id: step.slowest().id(),
            duration: step.duration(),
            median_step: median.name().into(),
            sized_by: judged.yardstick.peers.as_ref().map(|peers| peers.effect.key.clone()),
            excess,
            larger_input: judged.larger_input(rank).filter(|_| may_be_size),
            causes,
        }
    }
}
