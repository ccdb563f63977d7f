//! Finds the argument or sum that steps' time follows, such as `tokens`, and each step's peer in size.

use crate::base::time::Time;
use crate::stats::percentile::median;
use crate::stats::steps::comparable::RankedStep;
use crate::stats::steps::run::{RunStep, RunSteps};

/// Of a root's numeric arguments, and of a step's sums, only the first few are tried.
const MOST_ARGUMENTS: usize = 6;
/// Fewer steps could follow an argument by chance.
const LEAST_STEPS: usize = 10;
/// A step is compared with the median of at least this many that are nearest in size.
const PEERS: usize = 7;
/// The largest steps must take this many times as long as the smallest.
const LEAST_GROWTH: f64 = 1.2;
/// And steps must differ from their peers by at most this share of how they differ from the median.
const MOST_LEFT_UNEXPLAINED: f64 = 0.5;

/// The arguments of the step's root that could be sizes, and then the sums of the whole step.
fn possible_sizes(step: RunStep<'_>) -> impl Iterator<Item = (&str, f64)> {
    let could_be_size = |(key, value): &(&str, f64)| *value >= 0.0 && !names_a_code(key);
    let slowest = step.slowest();
    let sums = slowest.sums();
    // The root's own part of a sum is in the step's.
    let arguments = slowest.arguments().filter(move |(key, _)| slowest.sums().all(|(summed, _)| summed != *key));
    let numbers = arguments.filter_map(|(key, value)| Some((key, value.as_f64()?)));
    numbers.filter(could_be_size).take(MOST_ARGUMENTS).chain(sums.filter(could_be_size).take(MOST_ARGUMENTS))
}

/// Such a number measures nothing: a request that timed out with status 504 had no larger input than one with 200.
fn names_a_code(key: &str) -> bool {
    matches!(key, "id" | "iter_num" | "status") || key.ends_with("status_code") || key.ends_with("_id")
}

/// That steps of one kind take longer as an argument grows.
#[derive(Clone, Debug)]
pub struct SizeEffect {
    pub key: String,
    /// A typical step of the smallest sizes, and of the largest: its size and its duration.
    pub small: (f64, Time),
    pub large: (f64, Time),
}

/// A numeric argument of a slow step's root, or a sum over the step, that is larger than the other steps'.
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

/// One argument's values over the steps of one kind. Steps are known by their positions among those.
#[derive(Clone, Debug)]
pub struct Sizes {
    pub key: String,
    pub values: Vec<f64>,
}

/// Steps judged by size.
#[derive(Clone, Debug)]
pub struct Peers {
    /// For each step, the median of those nearest to it in size.
    pub of_step: Vec<usize>,
    pub effect: SizeEffect,
    /// The share of the steps' differences that size does not account for.
    pub unexplained: f64,
}

impl Sizes {
    /// Of each argument that all of these steps have.
    pub fn all(run: &RunSteps, steps: &[RankedStep]) -> Vec<Self> {
        if steps.len() < LEAST_STEPS {
            return Vec::new();
        }
        let sizes_of = |step: &RankedStep| possible_sizes(run.get(step.position));
        let mut all: Vec<_> =
            sizes_of(&steps[0]).map(|(key, _)| Self { key: key.into(), values: Vec::new() }).collect();
        for step in steps {
            if all.is_empty() {
                break;
            }
            all.retain_mut(|sizes| {
                let value = sizes_of(step).find(|(key, _)| *key == sizes.key);
                sizes.values.extend(value.map(|(_, value)| value));
                value.is_some()
            });
        }
        all.retain(|sizes| !sizes.is_counter());
        all
    }

    /// Whether the values only count the steps.
    fn is_counter(&self) -> bool {
        let mut values = self.values.clone();
        values.sort_unstable_by(f64::total_cmp);
        values.windows(2).all(|pair| pair[1] - pair[0] == 1.0)
    }

    /// `None` unless the argument accounts for the steps' time. `rows` go from the fastest to the slowest.
    pub fn peers(&self, rows: &[RankedStep]) -> Option<Peers> {
        let mut by_size: Vec<usize> = (0..rows.len()).collect();
        by_size.sort_by(|a, b| self.values[*a].total_cmp(&self.values[*b]));
        let of_step = self.medians_of_nearest(&by_size);
        let typical = |step: &usize| (self.values[of_step[*step]], rows[of_step[*step]].duration());
        let effect =
            SizeEffect { key: self.key.clone(), small: typical(by_size.first()?), large: typical(by_size.last()?) };
        if effect.large.1.percent_of(effect.small.1) < 100.0 * LEAST_GROWTH {
            return None;
        }
        // Steps that are slow for another reason must not outweigh the rest.
        let distance = |a: Time, b: Time| (a - b).abs().min(effect.large.1 - effect.small.1);
        let middle = median(rows)?.duration();
        let from_median: Time = rows.iter().map(|row| distance(row.duration(), middle)).sum();
        let from_peers: Time =
            rows.iter().zip(&of_step).map(|(row, peer)| distance(row.duration(), rows[*peer].duration())).sum();
        let unexplained = from_peers.percent_of(from_median) / 100.0;
        (unexplained <= MOST_LEFT_UNEXPLAINED).then_some(Peers { of_step, effect, unexplained })
    }

    /// Positions ascend with duration, so the median position is the median step.
    fn medians_of_nearest(&self, by_size: &[usize]) -> Vec<usize> {
        let mut peers = vec![0; by_size.len()];
        let mut rank = 0;
        let mut nearest = Vec::new();
        for same_size in by_size.chunk_by(|a, b| self.values[*a] == self.values[*b]) {
            let count = same_size.len().max(PEERS).min(by_size.len());
            let first = (rank + same_size.len() / 2usize).saturating_sub(count / 2).min(by_size.len() - count);
            nearest.clear();
            nearest.extend_from_slice(&by_size[first..first + count]);
            nearest.sort_unstable();
            for step in same_size {
                peers[*step] = median(&nearest).unwrap_or(*step);
            }
            rank += same_size.len();
        }
        peers
    }
}
