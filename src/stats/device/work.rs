//! The time of GPUs and TPUs, in a form that can be merged over hosts.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::descriptions::Describer;
use super::kernel_scopes::KernelScopes;
use super::module_runs::{self, ModuleId};
use super::tpu;
use super::tpu_clock::TpuClock;
use crate::base::short_text::shortened;
use crate::base::time::Time;
use crate::stats::ops::durations::Durations;
use crate::stats::ops::work::{analysed_lines_of, visit_work};
use crate::trace::model::{DeviceKind, Interval, Plane, Str, Trace};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceWork {
    /// How many devices of each kind ran any op.
    pub(super) devices: BTreeMap<DeviceKind, u64>,
    pub(super) busy: Time,
    pub(super) span: Time,
    /// Self time by category and, in `sources`, by source line. Ops that have none are under an empty name.
    pub(super) categories: BTreeMap<String, Time>,
    pub(super) sources: BTreeMap<String, Time>,
    pub(super) modules: BTreeMap<ModuleId, ModuleTimes>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct ModuleTimes {
    pub devices: u64,
    pub runs: u64,
    pub total: Time,
    pub durations: Durations,
}

impl ModuleTimes {
    fn on_one_device(durations: Vec<i64>) -> Self {
        let total = durations.iter().map(|duration| Time::from_ps(*duration)).sum();
        Self { devices: 1, runs: durations.len() as u64, total, durations: Durations::of(durations) }
    }

    fn merge(&mut self, other: Self) {
        self.devices += other.devices;
        self.runs += other.runs;
        self.total += other.total;
        self.durations.merge(other.durations);
    }
}

impl DeviceWork {
    pub fn of(trace: &Trace) -> Self {
        let mut work = Self::default();
        let mut devices = trace.planes.iter().filter(|plane| plane.is_gpu() || plane.is_tensor_core()).peekable();
        if devices.peek().is_none() {
            return work;
        }
        let mut describer = Describer::new(trace);
        let mut self_times = HashMap::default();
        for device in devices {
            work.add_device(trace, device, &mut describer, &mut self_times);
        }
        let name = |text: Str| shortened(describer.text(text).unwrap_or_default()).into_owned();
        for (number, time) in self_times {
            let description = describer.get(number);
            *work.categories.entry(name(description.category)).or_default() += time;
            *work.sources.entry(name(description.source)).or_default() += time;
        }
        work
    }

    /// Adds one device's time, and adds its ops to `self_times`, which is keyed by description number.
    fn add_device(
        &mut self,
        trace: &Trace,
        device: &Plane,
        describer: &mut Describer,
        self_times: &mut HashMap<u32, Time>,
    ) {
        let mut all = Vec::new();
        let mut busy = Vec::new();
        for line in analysed_lines_of(trace, device).filter(|line| !KernelScopes::is_scope_line(trace, line)) {
            let add_op = |index: usize, self_time| {
                let event = &trace.events[index];
                let Some(number) = describer.number_of(event) else { return };
                *self_times.entry(number).or_default() += Time::from_ps(self_time);
                all.push(event.interval());
                let category = describer.text(describer.get(number).category);
                if device.is_gpu() || !category.is_some_and(tpu::is_waiting) {
                    busy.push(event.interval());
                }
            };
            if device.is_tpu() {
                // Here an op keeps the time of its kernel's scopes.
                TpuClock::of(trace).visit_self_times(line, add_op);
            } else {
                visit_work(trace, line, add_op);
            }
        }
        let Some(kind) = device.device_kind().filter(|_| !all.is_empty()) else { return };
        *self.devices.entry(kind).or_default() += 1;
        let runs = if device.is_tpu() {
            all.extend(tpu::module_runs(trace, device).map(|run| run.interval()));
            module_runs::on_tpu(trace, device)
        } else {
            module_runs::on_gpu(trace, device, describer)
        };
        for (id, durations) in runs {
            self.modules.entry(id).or_default().merge(ModuleTimes::on_one_device(durations));
        }
        let window = trace.window();
        let start = all.iter().map(|time| time.start).fold(i64::MAX, i64::min).max(window.start);
        let end = all.iter().map(|time| time.end).fold(i64::MIN, i64::max).min(window.end).max(start);
        busy.sort_unstable_by_key(|time| time.start);
        self.busy += Time::from_ps(Interval { start, end }.covered_by(busy));
        self.span += Time::from_ps(end.abs_diff(start));
    }

    pub fn merge(&mut self, other: &Self) {
        for (kind, count) in &other.devices {
            *self.devices.entry(*kind).or_default() += count;
        }
        self.busy += other.busy;
        self.span += other.span;
        for (sums, times) in [(&mut self.categories, &other.categories), (&mut self.sources, &other.sources)] {
            for (name, time) in times {
                *sums.entry(name.clone()).or_default() += *time;
            }
        }
        for (id, times) in &other.modules {
            self.modules.entry(id.clone()).or_default().merge(times.clone());
        }
    }
}
