//! Counters' values over time, resident memory among them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::budget;
use crate::Profile;
use crate::base::time::Time;
use crate::export::states::RESIDENT_MEMORY;
use crate::stats::GrowingMemory;
use crate::stats::allocations::growth::heap_readings;
use crate::trace::model::{Flags, Interval};

/// A curve with more samples than twice this keeps the least and the greatest of each of so many runs of them.
const RUNS: usize = 150;

#[derive(Clone, Copy)]
struct Sample {
    /// In the trace's picoseconds.
    at: i64,
    value: f64,
}

/// One host's, by name, each with its samples in order.
pub struct Counters(BTreeMap<String, Vec<Sample>>);

/// A counter during some time.
#[derive(Clone, Serialize)]
pub struct Curve {
    name: String,
    /// From the start of that time. A value holds until the next.
    points: Vec<(Time, f64)>,
}

/// A counter over a host's whole trace.
#[derive(Clone, Serialize)]
pub struct HostCurve {
    host: String,
    extent: Time,
    #[serde(flatten)]
    curve: Curve,
}

impl Counters {
    pub fn of(profile: &Profile) -> Self {
        let trace = &profile.trace;
        let mut by_type = BTreeMap::<u32, Vec<Sample>>::new();
        for event in profile.events_with(Flags::COUNTER).map(|index| &trace.events[index]) {
            if let Some(value) = trace.counter_value(event).and_then(|value| value.as_f64()) {
                by_type.entry(event.ty).or_default().push(Sample { at: event.start, value });
            }
        }
        let mut by_name = BTreeMap::<String, Vec<Sample>>::new();
        for (ty, samples) in by_type {
            let ty = &trace.types[ty as usize];
            let plane = &trace.planes[ty.plane as usize];
            let name = &trace.strings[ty.name];
            let label = if plane.is_device() { format!("{name} on {}", plane.name) } else { name.into() };
            by_name.entry(label).or_default().extend(samples);
        }
        for memory in &profile.states().resident {
            by_name
                .entry(RESIDENT_MEMORY.into())
                .or_default()
                .push(Sample { at: memory.at, value: memory.bytes as f64 });
        }
        for samples in by_name.values_mut() {
            samples.sort_by_key(|sample| sample.at);
        }
        Self(by_name)
    }

    /// Those that have a value by the end of this time.
    pub fn during(&self, time: Interval) -> impl Iterator<Item = Curve> {
        self.0.iter().filter_map(move |(name, samples)| Curve::new(name, samples, time))
    }

    pub fn whole(&self, host: &str, profile: &Profile) -> impl Iterator<Item = HostCurve> {
        let samples = self.0.values().flatten().map(|sample| Interval { start: sample.at, end: sample.at });
        let time = samples.fold(profile.overview().time, Interval::with);
        let extent = Time::from_ps(time.end) - Time::from_ps(time.start);
        self.during(time).map(move |curve| HostCurve { host: budget::name(host), extent, curve })
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

impl HostCurve {
    /// What each of these ops held. The readings may reach back beyond the events, so the curves have their own time.
    pub fn of_growing_memory(host: &str, profile: &Profile, growing: &[GrowingMemory]) -> Vec<Self> {
        const PS_PER_NS: i64 = 1000;
        let readings = heap_readings(profile);
        let mut curves = Vec::new();
        for GrowingMemory { op, .. } in growing {
            let mut samples = Vec::new();
            for reading in readings {
                samples
                    .push(Sample { at: reading.at_ns.saturating_mul(PS_PER_NS), value: reading.bytes_of(op) as f64 });
            }
            let [first, .., last] = samples[..] else { continue };
            let extent = Time::from_ps(last.at) - Time::from_ps(first.at);
            let curve = Curve::new(
                &format!("memory held by \"{op}\" (bytes)"),
                &samples,
                Interval { start: first.at, end: last.at },
            );
            curves.extend(curve.map(|curve| Self { host: budget::name(host), extent, curve }));
        }
        curves
    }
}

impl Curve {
    fn new(name: &str, samples: &[Sample], time: Interval) -> Option<Self> {
        let first = samples.partition_point(|sample| sample.at < time.start);
        let end = samples.partition_point(|sample| sample.at <= time.end);
        // The sample before gives the value at the start.
        let samples = samples.get(first.saturating_sub(1)..end).filter(|samples| !samples.is_empty())?;
        let point =
            |sample: Sample| (Time::from_ps(sample.at.max(time.start)) - Time::from_ps(time.start), sample.value);
        Some(Self { name: budget::name(name), points: thinned(samples).into_iter().map(point).collect() })
    }
}

/// Keeps the first sample, the last, and every peak and trough that a chart could show.
fn thinned(samples: &[Sample]) -> Vec<Sample> {
    if samples.len() <= 2 * RUNS {
        return samples.to_vec();
    }
    let mut kept = vec![samples[0]];
    for run in samples.chunks(samples.len().div_ceil(RUNS)) {
        let least = run.iter().min_by(|a, b| a.value.total_cmp(&b.value));
        let greatest = run.iter().max_by(|a, b| a.value.total_cmp(&b.value));
        kept.extend(least.into_iter().chain(greatest));
    }
    kept.extend(samples.last());
    kept.sort_by_key(|sample| sample.at);
    kept
}
