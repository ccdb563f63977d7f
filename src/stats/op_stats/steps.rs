//! One host's step database.

use foldhash::HashMap;

use super::breakdown::{self, Work, WorkList};
use super::device_steps::{self, DeviceStep};
use super::host_ops;
use super::lines::{gpus, host_lines, host_sections};
use super::numbers::{add, unsigned};
use super::proto::{AllReduceDbResult, PerCoreStepInfo, PrecisionStats, StepDatabaseResult, StepInfoResult, TimeType};
use super::table::OpTable;
use crate::Profile;
use crate::stats::device::stat_keys::Keys;
use crate::trace::model::op_name::OpName;
use crate::trace::model::{Event, Group, Interval, Str, Trace, names};

/// The one core that a host's steps are stored under, as in XProf.
pub const LOCAL_CORE: u32 = 1;

/// TensorFlow's events that only wrap the real work.
const WRAPPERS: [&str; 4] = ["EagerExecute", "EagerLocalExecute", "EagerKernelExecute", "FunctionRun"];

/// Builds the step database, and sums kernel time by precision. `device_ops` is keyed by group index.
pub fn measure(
    profile: &Profile,
    keys: &Keys,
    mut device_ops: HashMap<usize, OpTable>,
) -> (StepDatabaseResult, PrecisionStats) {
    let trace = &profile.trace;
    let mut on_devices = WorkList::default();
    let mut device = device_steps::measure(trace, keys, &mut on_devices);
    let on_host = host_work(profile, |work| !device.by_step.contains_key(&(work.step as usize)));
    let mut stints: Vec<&[Work]> = on_host.iter().chain([&on_devices]).flat_map(WorkList::stints).collect();
    stints.sort_by_key(|stint| stint[0].step);

    let mut stints = stints.into_iter().peekable();
    let mut work = Vec::new();
    let mut step_sequence = Vec::with_capacity(trace.groups.len());
    for index in 0..trace.groups.len() {
        work.clear();
        while let Some(stint) = stints.next_if(|stint| stint[0].step as usize == index) {
            work.extend_from_slice(stint);
        }
        // Each stint is in order already, which the stable sort makes use of.
        work.sort_by_key(|work| work.time.start);
        let mut step = describe(trace, index, &work, device.by_step.remove(&index));
        step.hlo_metrics_db = device_ops.remove(&index).map(OpTable::finish);
        step_sequence.push(step);
    }
    let is_unfinished = |group: &Group| trace.is_unfinished(group);
    let use_incomplete_step = !trace.groups.is_empty() && trace.groups.iter().all(is_unfinished);
    (StepDatabaseResult { step_sequence, use_incomplete_step, ..StepDatabaseResult::default() }, device.precision)
}

fn describe(trace: &Trace, index: usize, work: &[Work], device: Option<DeviceStep>) -> PerCoreStepInfo {
    let group = &trace.groups[index];
    let span = span(trace, group, device.as_ref());
    let step_num = index as u32;
    let info = StepInfoResult {
        step_num,
        // The name is all that tells the combiner which step this is.
        step_name: trace.step_id(group).parsable_name(&trace.strings[group.name]),
        begin_ps: unsigned(span.start),
        duration_ps: span.end.abs_diff(span.start),
        step_breakdown: Some(breakdown::of(work, span)),
    };
    let mut step = PerCoreStepInfo { step_num, ..PerCoreStepInfo::default() };
    step.step_info_per_core.insert(LOCAL_CORE, Box::new(info));
    if let Some(device) = device {
        step.device_memory_transfers = device.transfers();
        if !device.collectives.is_empty() {
            step.all_reduce_db_per_core.insert(LOCAL_CORE, AllReduceDbResult { all_reduce_info: device.collectives });
        }
    }
    step
}

/// The step's span: the host's, unless the device's does not lie within it.
fn span(trace: &Trace, group: &Group, device: Option<&DeviceStep>) -> Interval {
    let host = Interval { start: group.start, end: group.end };
    let Some(device) = device else { return host };
    let is_root_on_host = !trace.plane_of(&trace.events[group.root]).is_device();
    let is_within = host.start <= device.span.start && device.span.end <= host.end;
    if is_root_on_host && is_within { host } else { device.span }
}

/// The type of work that an event's name implies. `None` for wrappers and markers.
fn host_type(trace: &Trace, name: Str, has_gpu: bool) -> Option<TimeType> {
    let text = &trace.strings[name];
    let is_wrapper = WRAPPERS.iter().any(|wrapper| text.starts_with(wrapper));
    if is_wrapper || names::is_marker(name) || name == names::TRACE_CONTEXT {
        return None;
    }
    Some(match OpName::parse(text).category {
        category if category == "MemcpyHToD" || host_ops::is_infeed(category) => TimeType::HostToDevice,
        "MemcpyHToH" => TimeType::HostToHost,
        _ if has_gpu && name == names::EXECUTOR_PROCESS => TimeType::HostPrepare,
        _ if text.starts_with("IteratorGetNext") => TimeType::HostWaitInput,
        _ => TimeType::HostCompute,
    })
}

/// By group index, the time that the host spent on waiting for input and on sending it to a device.
pub fn host_input_times(trace: &Trace) -> Vec<u64> {
    let mut times = vec![0; trace.groups.len()];
    let types = host_types(trace);
    for events in host_lines(trace) {
        visit_work(trace, &types, events, |work| {
            if matches!(work.ty, TimeType::HostToDevice | TimeType::HostWaitInput) {
                add(&mut times[work.step as usize], work.time.end.abs_diff(work.time.start));
            }
        });
    }
    times
}

/// Collects the host's work that `is_wanted`, as one list for each partition.
fn host_work(profile: &Profile, is_wanted: impl Fn(&Work) -> bool + Sync) -> Vec<WorkList> {
    let trace = &profile.trace;
    let types = host_types(trace);
    profile.shares().map(|share| {
        let mut list = WorkList::default();
        for section in host_sections(trace, share) {
            visit_work(trace, &types, &trace.events[section.events], |work| {
                if is_wanted(&work) {
                    list.push(work);
                }
            });
        }
        list
    })
}

struct HostTypes {
    by_event_type: Vec<Option<TimeType>>,
    has_gpu: bool,
}

fn host_types(trace: &Trace) -> HostTypes {
    let has_gpu = gpus(trace).next().is_some();
    HostTypes { by_event_type: trace.by_type(|ty| host_type(trace, ty.name, has_gpu)), has_gpu }
}

/// Visits the work in `events`, which must be one line or one section of it.
fn visit_work(trace: &Trace, types: &HostTypes, events: &[Event], mut visit: impl FnMut(Work)) {
    let mut in_stage_until = i64::MIN;
    for event in events {
        let has = |key| trace.stat(event, key).is_some();
        let is_outermost_stage = event.start >= in_stage_until && has(names::STAGE_NAME);
        if is_outermost_stage {
            in_stage_until = event.end();
        }
        let Some(step) = event.group_index() else { continue };
        let Some(by_name) = types.by_event_type[event.ty as usize] else { continue };
        // The first event of a loop iteration bears the step's name, but is work like the others.
        let is_marker = has(names::STEP_NAME) && trace.name_of(event) != names::EXECUTOR_PROCESS;
        if is_marker || event.duration == 0 {
            continue;
        }
        let ty = match by_name {
            TimeType::HostToDevice | TimeType::HostToHost | TimeType::HostPrepare => by_name,
            _ if types.has_gpu && has(names::CORRELATION_ID) => TimeType::HostPrepare,
            _ if is_outermost_stage => TimeType::HostWaitInput,
            _ => by_name,
        };
        visit(Work { step: step as u32, ty, time: event.interval() });
    }
}
