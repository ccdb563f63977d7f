//! How sure a growth is: Welch's t interval for the logarithm of after over before.
//!
//! Steps of one run share that run's luck, so with several runs each run counts as one observation. Logarithms make a
//! machine that is 10% slower the same noise on both sides, and turn the difference into a ratio.

use distrs::StudentsT;

use super::sample::Figure;
use crate::base::time::Time;

/// Fewer steps than this tell nothing of their spread.
const LEAST_STEPS: usize = 3;
/// With one run a side, the machine is taken to account for a change of up to this factor, however steady the steps.
const UNSEEN_DRIFT: f64 = 1.1;
/// Fewer runs a side tell too little of their spread to say how many are needed.
const LEAST_RUNS_TO_PLAN_BY: usize = 3;
/// More runs a side than this are not worth suggesting.
const MOST_RUNS_SUGGESTED: usize = 100;

/// One measure of the runs before and of the runs after.
pub struct Comparison {
    pub before: Time,
    pub after: Time,
    /// The standard deviation between runs or, with one run a side, between steps.
    pub spread: Time,
    /// The growth. `None` if a side took no time, or nothing tells how much it varies.
    pub growth: Option<Growth>,
}

/// The logarithm of after over before, and how uncertain it is.
#[derive(Clone, Copy)]
pub struct Growth {
    log_ratio: f64,
    error: Error,
    basis: Basis,
}

#[derive(Clone, Copy)]
enum Basis {
    /// `variances` is the sum of the two sides' variances between runs.
    Runs { variances: f64, fewest: usize },
    /// `spread` is the relative spread between steps. Two runs may well differ as much as two steps do.
    Steps { spread: f64 },
}

/// The squared standard error of a logarithm.
#[derive(Clone, Copy)]
struct Error {
    variance: f64,
    degrees_of_freedom: f64,
}

/// The runs of one side.
struct Runs {
    count: usize,
    centre_ps: f64,
    /// The variance of the logarithms of the runs' figures.
    variance: f64,
}

impl Comparison {
    /// Compares the two sides, given one figure for each run.
    pub fn new(before: &[Figure], after: &[Figure]) -> Self {
        let runs_before = Runs::of(before);
        let runs_after = Runs::of(after);
        let log_ratio = (runs_after.centre_ps / runs_before.centre_ps).ln();
        let (spread, growth) = match (before, after) {
            ([before], [after]) => (before.spread.max(after.spread), Growth::by_steps(log_ratio, before, after)),
            _ => {
                let growth = Growth::by_runs(log_ratio, &runs_before, &runs_after);
                (runs_before.spread().max(runs_after.spread()), Some(growth))
            }
        };
        Self {
            before: runs_before.centre(),
            after: runs_after.centre(),
            spread,
            growth: growth.filter(|_| log_ratio.is_finite()),
        }
    }
}

impl Growth {
    fn by_runs(log_ratio: f64, before: &Runs, after: &Runs) -> Self {
        let fewest = before.count.min(after.count);
        if fewest > 1 {
            let basis = Basis::Runs { variances: before.variance + after.variance, fewest };
            let mut error = before.error().plus(after.error());
            // A few runs that happen to agree would otherwise be trusted as far as the other side's many.
            error.degrees_of_freedom = error.degrees_of_freedom.min(2.0 * (fewest as f64 - 1.0));
            error.variance = error.variance.max(before.pooled_variance_of_difference(after));
            return Self { log_ratio, error, basis };
        }
        // A lone run is taken to vary as the other side's runs do, as in a prediction interval.
        let several = if before.count > 1 { before } else { after };
        let mut error = several.error();
        error.variance += several.variance;
        Self { log_ratio, error, basis: Basis::Runs { variances: 2.0 * several.variance, fewest } }
    }

    fn by_steps(log_ratio: f64, before: &Figure, after: &Figure) -> Option<Self> {
        if before.steps.min(after.steps) < LEAST_STEPS {
            return None;
        }
        let error_of = |figure: &Figure| Error {
            variance: (figure.standard_error_ps / figure.ps).powi(2),
            degrees_of_freedom: figure.steps as f64 - 1.0,
        };
        let basis = Basis::Steps { spread: before.relative_spread.max(after.relative_spread) };
        Some(Self { log_ratio, error: error_of(before).plus(error_of(after)), basis })
    }

    /// The lower confidence bound in percent: the true growth is under it with a chance of at most `risk`.
    pub fn low_percent(self, risk: f64) -> f64 {
        let low = self.log_ratio - self.margin(risk);
        percent(low - self.unseen_drift().min(low.max(0.0)))
    }

    /// The upper confidence bound in percent: the true growth is over it with a chance of at most `risk`.
    pub fn high_percent(self, risk: f64) -> f64 {
        let high = self.log_ratio + self.margin(risk);
        percent(high + self.unseen_drift().min((-high).max(0.0)))
    }

    fn margin(self, risk: f64) -> f64 {
        match self.basis {
            Basis::Runs { .. } => self.error.margin(risk),
            Basis::Steps { spread } => self.error.margin(risk) + spread.ln_1p(),
        }
    }

    /// How far a bound is moved towards no change.
    fn unseen_drift(self) -> f64 {
        match self.basis {
            Basis::Runs { .. } => 0.0,
            Basis::Steps { .. } => UNSEEN_DRIFT.ln(),
        }
    }

    pub fn has_runs_to_plan_by(self) -> bool {
        matches!(self.basis, Basis::Runs { fewest: LEAST_RUNS_TO_PLAN_BY.., .. })
    }

    /// How many runs a side would put the limit outside the interval, if they were like those so far.
    pub fn runs_to_settle(self, limit_percent: f64, risk: f64) -> Option<usize> {
        let Basis::Runs { variances, fewest: fewest @ LEAST_RUNS_TO_PLAN_BY.. } = self.basis else { return None };
        let distance = (self.log_ratio - (limit_percent / 100.0).ln_1p()).abs();
        (fewest + 1..=MOST_RUNS_SUGGESTED).find(|runs| {
            let runs = *runs as f64;
            let error = Error { variance: variances / runs, degrees_of_freedom: 2.0 * (runs - 1.0) };
            error.margin(risk) < distance
        })
    }
}

/// Converts a log ratio to percent, rounded to a millionth so that a growth of exactly the limit is not put over it.
fn percent(log_ratio: f64) -> f64 {
    let percent = (100.0 * log_ratio.exp_m1()).min(f64::from(f32::MAX));
    // Adding zero turns -0 into 0.
    (percent * 1e6).round() / 1e6 + 0.0
}

impl Error {
    /// The error of a difference of the two, with the Welch–Satterthwaite degrees of freedom.
    fn plus(self, other: Self) -> Self {
        let variance = self.variance + other.variance;
        let weight = |error: Self| error.variance.powi(2) / error.degrees_of_freedom;
        Self { variance, degrees_of_freedom: variance.powi(2) / (weight(self) + weight(other)) }
    }

    fn margin(self, risk: f64) -> f64 {
        if self.variance == 0.0 {
            return 0.0;
        }
        // `distrs` approximates well from 2 up and is exact at 1. Rounding down between them only widens the margin.
        let degrees = if self.degrees_of_freedom >= 2.0 { self.degrees_of_freedom } else { 1.0 };
        StudentsT::ppf(1.0 - risk, degrees) * self.variance.sqrt()
    }
}

impl Runs {
    fn of(figures: &[Figure]) -> Self {
        let count = figures.len();
        let times_ps: Vec<f64> = figures.iter().map(|figure| figure.ps).collect();
        if count < 2 {
            return Self { count, centre_ps: times_ps.first().copied().unwrap_or(0.0), variance: 0.0 };
        }
        if times_ps.contains(&0.0) {
            // Zero has no logarithm. To first order, the logarithms' variance is the relative one.
            let (mean, variance) = mean_and_variance(&times_ps);
            return Self { count, centre_ps: mean, variance: variance / mean.max(1.0).powi(2) };
        }
        // Take ratios to the first run, so that equal runs give exactly their figure.
        let logarithms: Vec<f64> = times_ps.iter().map(|ps| (ps / times_ps[0]).ln()).collect();
        let (mean, variance) = mean_and_variance(&logarithms);
        Self { count, centre_ps: times_ps[0] * mean.exp(), variance }
    }

    fn centre(&self) -> Time {
        Time::from_ps(self.centre_ps.round() as i128)
    }

    fn spread(&self) -> Time {
        Time::from_ps((self.centre_ps * self.variance.sqrt()) as i128)
    }

    /// The variance of the difference if both sides vary alike. With equally many runs a side, it equals Welch's.
    fn pooled_variance_of_difference(&self, other: &Self) -> f64 {
        let [own_count, other_count] = [self.count as f64, other.count as f64];
        let squares = self.variance * (own_count - 1.0) + other.variance * (other_count - 1.0);
        squares / (own_count + other_count - 2.0) * (1.0 / own_count + 1.0 / other_count)
    }

    fn error(&self) -> Error {
        let count = self.count as f64;
        Error { variance: self.variance / count, degrees_of_freedom: count - 1.0 }
    }
}

/// The mean and sample variance of two or more values.
fn mean_and_variance(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (mean, squares / (count - 1.0))
}

#[cfg(test)]
mod tests {
    use super::super::sample::{Measure, Sample};
    use super::*;

    fn figures(times_ns: &[i64]) -> Vec<Figure> {
        times_ns.iter().map(|ns| Sample::of(vec![Time::from_ns(*ns)]).figure(Measure::Total)).collect()
    }

    /// From `scipy.stats.ttest_ind(log(after), log(before), equal_var=False).confidence_interval(1 - 2 * risk)`.
    #[test]
    fn the_interval_is_scipys() {
        let comparison = Comparison::new(&figures(&[100, 104, 97, 101, 99]), &figures(&[111, 118, 104, 113]));
        let growth = comparison.growth.unwrap();
        for (risk, low, high) in [(0.05, 4.6731, 18.1187), (0.05 / 3.0, 1.6493, 21.6325)] {
            assert!((growth.low_percent(risk) - low).abs() < 0.005, "{}", growth.low_percent(risk));
            assert!((growth.high_percent(risk) - high).abs() < 0.005, "{}", growth.high_percent(risk));
        }
    }
}
