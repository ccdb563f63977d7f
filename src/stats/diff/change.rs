//! One time before and after, and whether the difference stands out from the noise.

use super::comparison::{Comparison, Growth};
use super::sample::{Measure, Sample};
use crate::base::time::Time;

/// The chance of any false `Slower` in a table, which its rows share equally: Bonferroni's correction.
pub const RISK: f64 = 0.05;
/// A change below this percentage is not worth reporting, however steady the steps are.
const LEAST_PERCENT: f64 = 1.0;
/// A time is unchanged if its interval has nothing further than this from no change.
const UNCHANGED_PERCENT: f64 = 5.0;

/// What a [`Change`] amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Verdict {
    /// It grew by over 1%, and its whole interval is above zero. For a step under a gate, it is above the limit.
    Slower,
    /// It shrank by over 1%, and its whole interval is below zero.
    Faster,
    /// It is equal, or its whole interval is within 5%. Without an interval, the change is within 1%.
    Unchanged,
    /// For a step under a gate: growth over the limit is ruled out.
    WithinLimit,
    /// The runs cannot tell.
    Undecided,
    /// Only the runs after have it.
    New,
    /// Only the runs before have it.
    Vanished,
}

/// One time, before and after.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Change {
    /// The kind of step, or the op.
    pub name: String,
    /// For an op: the kind of step that its times are per. Without one, they are totals.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub per_step: Option<String>,
    /// Which statistic of each run is compared. For an op that most steps lack, it is the mean.
    pub measure: Measure,
    /// The time in the run before, or the geometric mean if there are several runs.
    #[cfg_attr(feature = "serde", serde(rename = "before_ns"))]
    pub before: Time,
    /// The time in the run after, or the geometric mean if there are several runs.
    #[cfg_attr(feature = "serde", serde(rename = "after_ns"))]
    pub after: Time,
    /// The growth, unless there was nothing before.
    pub percent: Option<f64>,
    /// The lower bound of the growth's confidence interval, if the runs tell how much the time varies.
    pub low_percent: Option<f64>,
    /// The upper bound of that interval.
    pub high_percent: Option<f64>,
    /// How much the runs differ, or with one run a side the steps: the larger of the two sides' standard deviations.
    #[cfg_attr(feature = "serde", serde(rename = "spread_ns"))]
    pub spread: Time,
    /// Whether the change stands out from the noise.
    pub verdict: Verdict,
    /// What was allocated in the runs before, if they all had a [`CountingAllocator`](crate::CountingAllocator).
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub allocated_before: Option<Allocated>,
    /// The same for the runs after.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub allocated_after: Option<Allocated>,
}

/// The mean for a step, or for a run if the time is a total. As with its self time, an op's leaves out the scopes inside it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Allocated {
    /// How many allocations there were.
    pub allocations: f64,
    /// The bytes that they asked for.
    pub allocated_bytes: f64,
}

/// One time, with a sample from each run.
#[derive(Default)]
pub struct Series {
    pub before: Vec<Sample>,
    pub after: Vec<Sample>,
}

impl Series {
    pub fn samples(&self) -> impl Iterator<Item = &Sample> {
        self.before.iter().chain(&self.after)
    }

    /// Compares the two sides by `measure`. `risk` is the chance that each bound may have of being wrong.
    pub fn compare(&self, name: &str, measure: Measure, risk: f64) -> (Change, Option<Growth>) {
        let figures = |samples: &[Sample]| samples.iter().map(|sample| sample.figure(measure)).collect::<Vec<_>>();
        let Comparison { before, after, spread, growth } =
            Comparison::new(&figures(&self.before), &figures(&self.after));
        let mut change = Change {
            name: name.into(),
            per_step: None,
            measure,
            before,
            after,
            percent: (before > Time::ZERO).then(|| (after - before).percent_of(before)),
            low_percent: growth.map(|growth| growth.low_percent(risk)),
            high_percent: growth.map(|growth| growth.high_percent(risk)),
            spread,
            verdict: Verdict::Undecided,
            allocated_before: None,
            allocated_after: None,
        };
        change.verdict = if self.before.iter().all(Sample::is_empty) {
            Verdict::New
        } else if self.after.iter().all(Sample::is_empty) {
            Verdict::Vanished
        } else {
            change.verdict_by_interval()
        };
        (change, growth)
    }
}

impl Change {
    fn verdict_by_interval(&self) -> Verdict {
        if self.before == self.after {
            return Verdict::Unchanged;
        }
        let is_negligible = self.percent.is_some_and(|percent| percent.abs() <= LEAST_PERCENT);
        let (Some(low), Some(high)) = (self.low_percent, self.high_percent) else {
            return if is_negligible { Verdict::Unchanged } else { Verdict::Undecided };
        };
        if low > 0.0 && !is_negligible {
            Verdict::Slower
        } else if high < 0.0 && !is_negligible {
            Verdict::Faster
        } else if low >= -UNCHANGED_PERCENT && high <= UNCHANGED_PERCENT {
            Verdict::Unchanged
        } else {
            Verdict::Undecided
        }
    }

    pub(super) fn is_on_both_sides(&self) -> bool {
        !matches!(self.verdict, Verdict::New | Verdict::Vanished)
    }

    /// Whether it grew by more than `percent`, whatever the verdict. A [`Gate`](super::Gate) allows for noise.
    pub fn grew_by_more_than(&self, percent: f64) -> bool {
        if self.verdict == Verdict::New {
            return false;
        }
        match self.percent {
            Some(growth) => growth > percent,
            None => self.after > self.before,
        }
    }
}
