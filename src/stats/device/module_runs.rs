//! How long each run of an XLA module took on one device.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::descriptions::Describer;
use super::hlo::split_module_name;
use super::tpu;
use super::tpu_clock::TpuClock;
use crate::base::short_text::shortened;
use crate::trace::model::{Interval, Plane, Str, Trace};

/// Identifies a module. Programs of one name, such as a function compiled for several shapes, are timed separately.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ModuleId {
    pub name: String,
    pub program: Option<u64>,
}

/// The durations of each module's runs.
pub type Runs = Vec<(ModuleId, Vec<i64>)>;

pub fn on_tpu(trace: &Trace, core: &Plane) -> Runs {
    let mut by_name = HashMap::<Str, Vec<i64>>::default();
    let clock = TpuClock::of(trace);
    for run in tpu::module_runs(trace, core) {
        by_name.entry(trace.name_of(run)).or_default().push(clock.duration(run));
    }
    let mut runs = Runs::new();
    for (whole, durations) in by_name {
        let (name, program) = split_module_name(&trace.strings[whole]);
        runs.push((ModuleId { name: shortened(name).into(), program }, durations));
    }
    runs
}

/// One kernel of one instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Landmark {
    description: u32,
    name: Str,
}

struct Kernel {
    time: Interval,
    /// The kernel's identity, if it runs once in each run of its module and so can mark where a run starts.
    landmark: Option<Landmark>,
}

/// Times each module's runs on a GPU. A GPU records no runs, so they are inferred from its kernels.
pub fn on_gpu(trace: &Trace, gpu: &Plane, describer: &mut Describer) -> Runs {
    let mut by_module = HashMap::<(u64, Str), Vec<Kernel>>::default();
    let events = trace.recorded_lines(gpu).flat_map(|line| &trace.events[line.events.clone()]);
    for event in events {
        let Some(number) = describer.number_of(event) else { continue };
        let description = describer.get(number);
        let Some(program) = description.program else { continue };
        let landmark = description.is_in_entry.then(|| Landmark { description: number, name: trace.name_of(event) });
        by_module.entry((program, description.module)).or_default().push(Kernel { time: event.interval(), landmark });
    }
    let mut runs = Runs::new();
    for ((program, name), mut kernels) in by_module {
        kernels.sort_by_key(|kernel| kernel.time.start);
        if let Some(first) = first_of_a_run(&kernels) {
            let name = describer.text(name).unwrap_or_default().into();
            runs.push((ModuleId { name, program: Some(program) }, durations(&kernels, first)));
        }
    }
    runs
}

/// The landmark that starts a run: it typically follows the longest pause. The trace may begin in the middle of a run.
fn first_of_a_run(kernels: &[Kernel]) -> Option<Landmark> {
    let mut pauses = HashMap::<Landmark, Vec<i64>>::default();
    let mut busy_until = kernels.first()?.time.end;
    for kernel in &kernels[1..] {
        if let Some(landmark) = kernel.landmark {
            pauses.entry(landmark).or_default().push(kernel.time.start.saturating_sub(busy_until));
        }
        busy_until = busy_until.max(kernel.time.end);
    }
    for pauses in pauses.values_mut() {
        pauses.sort_unstable();
    }
    let typical_pause = |landmark: &Landmark| pauses.get(landmark).map(|pauses| pauses[(pauses.len() - 1) / 2]);
    // On a tie, take the earliest.
    kernels.iter().filter_map(|kernel| kernel.landmark).min_by_key(|landmark| Reverse(typical_pause(landmark)))
}

fn durations(kernels: &[Kernel], first: Landmark) -> Vec<i64> {
    let is_first = |kernel: &Kernel| kernel.landmark == Some(first);
    let mut durations = Vec::new();
    for run in kernels.chunk_by(|_, next| !is_first(next)).filter(|run| is_first(&run[0])) {
        let end = run.iter().map(|kernel| kernel.time.end).fold(i64::MIN, i64::max);
        durations.push(end.saturating_sub(run[0].time.start));
    }
    durations
}
