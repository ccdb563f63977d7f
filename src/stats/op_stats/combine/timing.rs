//! When a step ran on its hosts, in picoseconds of wall-clock time.

use std::collections::BTreeMap;

use super::cores::{BLOCK, Jobs};
use crate::stats::op_stats::PerCoreStepInfo;

/// Extremes over the hosts' spans.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    pub first_start: i128,
    pub last_start: i128,
    first_middle: i128,
    last_middle: i128,
    pub first_end: i128,
}

impl Timing {
    pub fn of(step: &PerCoreStepInfo, jobs: &Jobs) -> Self {
        let mut spans = BTreeMap::new();
        for (core, info) in &step.step_info_per_core {
            let origin = jobs.get(&(core / BLOCK)).map_or(0, |job| i128::from(job.start_time) * 1000);
            let start = origin + i128::from(info.begin_ps);
            let end = start + i128::from(info.duration_ps.max(1));
            let span = spans.entry(core / BLOCK).or_insert((start, end));
            *span = (start.min(span.0), end.max(span.1));
        }
        let of_host = |(start, end): (i128, i128)| {
            let middle = start + (end - start) / 2;
            Self { first_start: start, last_start: start, first_middle: middle, last_middle: middle, first_end: end }
        };
        spans.into_values().map(of_host).reduce(Self::with).unwrap_or_default()
    }

    pub fn with(self, other: Self) -> Self {
        Self {
            first_start: self.first_start.min(other.first_start),
            last_start: self.last_start.max(other.last_start),
            first_middle: self.first_middle.min(other.first_middle),
            last_middle: self.last_middle.max(other.last_middle),
            first_end: self.first_end.min(other.first_end),
        }
    }

    /// Whether each host's span holds the middle of every other's. Unlike the largest overlap, this gives a step at
    /// most one partner without a look at its neighbours, which an earlier combining may have left out.
    pub fn is_one_step(self) -> bool {
        self.last_start <= self.first_middle && self.last_middle < self.first_end
    }
}
