//! The host that is slower than the others.

use std::collections::BTreeMap;

use super::analysis::Analysis;
use crate::base::time::Time;
use crate::stats::percentile::{Distribution, median};
use crate::stats::steps::run::RunStep;

/// A straggler's median step is this much longer than the others'.
const STRAGGLER_PERCENT: f64 = 5.0;

/// A host that is the slowest in most shared steps, typically by 5% or more.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Straggler {
    /// Its name.
    pub host: String,
    /// In how many steps it is the slowest.
    pub slowest_in: u64,
    /// How many steps all hosts have.
    pub steps: u64,
    /// The median, over those that it is slowest in, of how much longer it took than the median other host.
    #[cfg_attr(feature = "serde", serde(rename = "lag_ns"))]
    pub lag: Time,
}

/// How far the slowest host was behind in one step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Lag {
    behind: Time,
    /// The step's duration on the median other host.
    usual: Time,
}

impl Lag {
    fn of(step: RunStep) -> Self {
        let others = step.hosts().filter(|on_host| on_host.host() != step.slowest().host());
        let usual = Distribution::of(others.map(|on_host| on_host.duration()).collect()).median;
        Self { behind: step.duration() - usual, usual }
    }
}

impl Analysis {
    /// The straggler, if the run has one.
    pub fn straggler(&self) -> Option<Straggler> {
        let mut steps = 0;
        let mut lags_by_host = BTreeMap::<&str, Vec<Lag>>::new();
        for step in self.run.shared().filter(|step| step.hosts().len() > 1 && step.is_finished()) {
            steps += 1;
            lags_by_host.entry(step.slowest().host()).or_default().push(Lag::of(step));
        }
        let (host, mut lags) = lags_by_host.into_iter().find(|(_, lags)| 2 * lags.len() > steps)?;
        lags.sort_unstable();
        let typical = median(&lags)?;
        if typical.behind.percent_of(typical.usual) < STRAGGLER_PERCENT {
            return None;
        }
        Some(Straggler { host: host.into(), slowest_in: lags.len() as u64, steps: steps as u64, lag: typical.behind })
    }
}
