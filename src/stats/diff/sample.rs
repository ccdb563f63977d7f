//! One time, as measured in each step of a run.

use crate::base::time::Time;
use crate::stats::percentile::{self, Distribution};

/// 95% of a normal distribution is within this many standard deviations of its mean.
const NORMAL_95: f64 = 1.96;

/// Which figure of a run is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Measure {
    /// The median over the run's steps.
    Median,
    /// The mean over the run's steps.
    Mean,
    /// The 90th percentile over the steps, used if every run has at least 20.
    P90,
    /// The 99th percentile over the steps, used if every run has at least 1,000.
    P99,
    /// The total for the whole run.
    Total,
}

/// One run's times of an op or a kind of step, one for each step that has it. The other steps count as zero.
#[derive(Default)]
pub struct Sample {
    /// The times, in ascending order.
    times: Vec<Time>,
    /// How many steps there are in all.
    pub steps: usize,
}

/// One measure of one run.
pub struct Figure {
    pub ps: f64,
    /// The figure's standard error, as far as the run's own steps show it.
    pub standard_error_ps: f64,
    pub steps: usize,
    /// How much the steps differ, as a standard deviation that outliers do not move.
    pub spread: Time,
    /// `spread` as a fraction of the median.
    pub relative_spread: f64,
}

impl Sample {
    pub fn new(mut times: Vec<Time>, steps: usize) -> Self {
        times.sort_unstable();
        Self { times, steps }
    }

    /// Makes a sample in which every step has a time.
    pub fn of(times: Vec<Time>) -> Self {
        let steps = times.len();
        Self::new(times, steps)
    }

    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// Whether at most half of the steps have it, so that its median is zero.
    pub fn is_rare(&self) -> bool {
        !self.is_empty() && 2 * self.times.len() <= self.steps
    }

    pub fn figure(&self, measure: Measure) -> Figure {
        let (ps, standard_error_ps) = match measure {
            _ if self.is_empty() => (0.0, 0.0),
            Measure::Mean | Measure::Total => self.mean_and_error(),
            Measure::Median => self.percentile_and_error(percentile::MEDIAN),
            Measure::P90 => self.percentile_and_error(90),
            Measure::P99 => self.percentile_and_error(99),
        };
        let Distribution { median, spread } = Distribution::of(self.times.clone());
        Figure { ps, standard_error_ps, steps: self.steps, spread, relative_spread: spread.percent_of(median) / 100.0 }
    }

    fn mean_and_error(&self) -> (f64, f64) {
        let steps = self.steps as f64;
        let mean = self.times.iter().copied().sum::<Time>().ps() as f64 / steps;
        let mut squares = self.steps_without() as f64 * mean * mean;
        for time in &self.times {
            squares += (time.ps() as f64 - mean).powi(2);
        }
        let variance = squares / (steps - 1.0).max(1.0);
        (mean, (variance / steps).sqrt())
    }

    /// A percentile and its standard error. The count of steps under it is binomial, whatever their distribution, so
    /// the times at the ends of that count's 95% range bound it, and their distance gives the error.
    fn percentile_and_error(&self, percent: u64) -> (f64, f64) {
        let index = percentile::index(self.steps as u64, percent) as usize;
        let share = percent as f64 / 100.0;
        let count_deviation = (self.steps as f64 * share * (1.0 - share)).sqrt();
        let reach = (NORMAL_95 * count_deviation).round() as usize;
        let low = self.ps_at(index.saturating_sub(reach));
        let high = self.ps_at((index + reach).min(self.steps - 1));
        (self.ps_at(index), (high - low) / (2.0 * NORMAL_95))
    }

    /// The time at `index` among all steps in ascending order, where steps without a time count as zero.
    fn ps_at(&self, index: usize) -> f64 {
        match index.checked_sub(self.steps_without()) {
            Some(index) => self.times[index].ps() as f64,
            None => 0.0,
        }
    }

    fn steps_without(&self) -> usize {
        self.steps - self.times.len()
    }
}
