//! A run's device time at a glance.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::work::DeviceWork;
use crate::base::time::Time;
use crate::stats::percentile::MEDIAN;
use crate::trace::model::DeviceKind;

const MOST_SHARES: usize = 5;
const MOST_MODULES: usize = 10;

/// What a run's GPUs and TPUs did. Times are summed over them.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct DeviceSummary {
    /// `GPU` or `TPU`; or `device`, if there are both.
    pub kind: &'static str,
    /// How many devices ran any op.
    pub count: u64,
    /// The time in which an op ran, other than one in which a TPU waits for the host or for another core.
    #[cfg_attr(feature = "serde", serde(rename = "busy_ns"))]
    pub busy: Time,
    /// The rest of the time from each device's first op or module to the end of its last.
    #[cfg_attr(feature = "serde", serde(rename = "idle_ns"))]
    pub idle: Time,
    /// The five categories of ops with the most self time.
    pub categories: Vec<DeviceShare>,
    /// The five source lines with the most self time.
    pub sources: Vec<DeviceShare>,
    /// Of the XLA modules that some device ran more than once, the ten with the most time.
    pub modules: Vec<ModuleRuns>,
}

/// The device ops of one category, or from one source line.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct DeviceShare {
    /// The category, or `file:line`.
    pub name: String,
    /// The self time of these ops.
    #[cfg_attr(feature = "serde", serde(rename = "self_ns"))]
    pub self_time: Time,
    /// Their self time as a percentage of that of all device ops.
    pub self_percent: f64,
}

/// The runs of one XLA module.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct ModuleRuns {
    /// The module's name, such as `jit_f`. A function that was compiled several times has a module for each.
    pub name: String,
    /// How many devices ran it.
    pub devices: u64,
    /// How many runs there were, over all devices.
    pub count: u64,
    /// The total duration of the runs.
    #[cfg_attr(feature = "serde", serde(rename = "total_ns"))]
    pub total: Time,
    /// The median duration of a run.
    #[cfg_attr(feature = "serde", serde(rename = "p50_ns"))]
    pub p50: Time,
    /// The 99th percentile of the runs' durations.
    #[cfg_attr(feature = "serde", serde(rename = "p99_ns"))]
    pub p99: Time,
}

impl DeviceSummary {
    /// Sums the hosts' device work. `None` if no device ran any op.
    pub(crate) fn of<'a>(hosts: impl Iterator<Item = &'a DeviceWork>) -> Option<Self> {
        let mut work = DeviceWork::default();
        for host in hosts {
            work.merge(host);
        }
        let (first_kind, _) = work.devices.first_key_value()?;
        let kind = if work.devices.len() == 1 { *first_kind } else { DeviceKind::Other };
        Some(Self {
            kind: kind.name(),
            count: work.devices.values().sum(),
            busy: work.busy,
            idle: work.span - work.busy,
            modules: repeated_modules(&work),
            categories: largest(work.categories),
            sources: largest(work.sources),
        })
    }
}

fn largest(times: BTreeMap<String, Time>) -> Vec<DeviceShare> {
    let whole = times.values().copied().sum();
    let mut shares = Vec::new();
    for (name, self_time) in times {
        if !name.is_empty() && self_time > Time::ZERO {
            shares.push(DeviceShare { name, self_time, self_percent: self_time.percent_of(whole) });
        }
    }
    shares.sort_by_key(|share| Reverse(share.self_time));
    shares.truncate(MOST_SHARES);
    shares
}

fn repeated_modules(work: &DeviceWork) -> Vec<ModuleRuns> {
    let mut modules = Vec::new();
    for (id, times) in work.modules.iter().filter(|(_, times)| times.runs > times.devices) {
        modules.push(ModuleRuns {
            name: id.name.clone(),
            devices: times.devices,
            count: times.runs,
            total: times.total,
            p50: times.durations.percentile(MEDIAN).unwrap_or_default(),
            p99: times.durations.percentile(99).unwrap_or_default(),
        });
    }
    modules.sort_by_key(|module| Reverse(module.total));
    modules.truncate(MOST_MODULES);
    modules
}
