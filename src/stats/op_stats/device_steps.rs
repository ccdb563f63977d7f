//! What the GPUs did in each step.

use foldhash::HashMap;

use super::breakdown::{Work, WorkList};
use super::lines::{gpu_events, gpus};
use super::numbers::{PS_PER_US, add, unsigned};
use super::proto::{AllReduceInfo, DeviceMemoryTransfer, PrecisionStats, TimeType};
use crate::stats::device::stat_keys::{self as keys, Keys};
use crate::trace::model::op_name::{OpName, starts_with_ignoring_case};
use crate::trace::model::{Event, Interval, Str, Trace, names};

/// The directions of copies, in the order of `device_memory_transfers`.
const DIRECTIONS: [TimeType; 3] = [TimeType::HostToDevice, TimeType::DeviceToHost, TimeType::DeviceToDevice];

#[derive(Default)]
pub struct DeviceSteps {
    /// The steps, by group index. A step in which the GPUs did nothing is absent.
    pub by_step: HashMap<usize, DeviceStep>,
    pub precision: PrecisionStats,
}

pub struct DeviceStep {
    pub span: Interval,
    copies: [Copies; DIRECTIONS.len()],
    pub collectives: Vec<AllReduceInfo>,
}

/// A step's copies in one direction.
#[derive(Clone, Copy, Default)]
struct Copies {
    count: u64,
    time_ps: u64,
    bytes: u64,
}

impl DeviceStep {
    fn new(span: Interval) -> Self {
        Self { span, copies: Default::default(), collectives: Vec::new() }
    }

    pub fn transfers(&self) -> Vec<DeviceMemoryTransfer> {
        let transfer = |copies: &Copies| DeviceMemoryTransfer {
            occurrence: copies.count,
            time_us: copies.time_ps as f64 / PS_PER_US,
            bytes_transferred: copies.bytes,
        };
        self.copies.iter().map(transfer).collect()
    }
}

/// Measures what the GPUs did in each step, and adds their work to `work`.
pub fn measure(trace: &Trace, keys: &Keys, work: &mut WorkList) -> DeviceSteps {
    let mut steps = DeviceSteps::default();
    let mut describer = Describer { trace, keys, types: HashMap::default(), sizes: HashMap::default() };
    for event in gpu_events(trace) {
        let Some(group) = event.group_index() else { continue };
        let Some(correlation_id) = trace.int(event, names::CORRELATION_ID) else { continue };
        let ty = describer.time_type(event);
        work.push(Work { step: group as u32, ty, time: event.interval() });

        let step = steps.by_step.entry(group).or_insert_with(|| DeviceStep::new(event.interval()));
        step.span.start = step.span.start.min(event.start);
        step.span.end = step.span.end.max(event.end());
        let time = unsigned(event.duration);
        if let Some(direction) = DIRECTIONS.iter().position(|direction| *direction == ty) {
            let copies = &mut step.copies[direction];
            copies.count += 1;
            add(&mut copies.time_ps, time);
            add(&mut copies.bytes, describer.copied_bytes(event));
        }
        match ty {
            TimeType::DeviceCompute16 => add(&mut steps.precision.compute_16bit_ps, time),
            TimeType::DeviceCompute32 => add(&mut steps.precision.compute_32bit_ps, time),
            TimeType::DeviceCollectives => step.collectives.push(AllReduceInfo {
                id: correlation_id as u64,
                name: trace.strings[trace.name_of(event)].into(),
                start_time_ps: unsigned(event.start),
                end_time_ps: unsigned(event.end()),
                ..AllReduceInfo::default()
            }),
            _ => {}
        }
    }
    for step in steps.by_step.values_mut() {
        step.collectives.sort_by_key(|collective| (collective.start_time_ps, collective.end_time_ps, collective.id));
    }
    prefer_markers(trace, &mut steps);
    steps
}

/// Reads what the texts of a GPU's event say, each text once.
struct Describer<'a> {
    trace: &'a Trace,
    keys: &'a Keys,
    /// A cache of time types, keyed by the event's name and `shape`.
    types: HashMap<(Str, Option<Str>), TimeType>,
    /// A cache of copy sizes, keyed by the text of `memcpy_details`.
    sizes: HashMap<Str, u64>,
}

impl Describer<'_> {
    fn time_type(&mut self, event: &Event) -> TimeType {
        let strings = &self.trace.strings;
        let name = self.trace.name_of(event);
        let shape = keys::text(self.trace, event, self.keys.shape);
        let classify = || time_type(&strings[name], shape.map(|shape| &strings[shape]));
        *self.types.entry((name, shape)).or_insert_with(classify)
    }

    fn copied_bytes(&mut self, event: &Event) -> u64 {
        let Some(details) = keys::text(self.trace, event, self.keys.memcpy_details) else { return 0 };
        let parse = || keys::number_in(&self.trace.strings[details], "num_bytes").unwrap_or(0);
        *self.sizes.entry(details).or_insert_with(parse)
    }
}

fn time_type(name: &str, shape: Option<&str>) -> TimeType {
    let is_half_precision = match shape {
        Some(shape) => shape.contains("half"),
        None => name.contains("half") || name.contains("fp16"),
    };
    match OpName::parse(name).category {
        "MemcpyHToD" => TimeType::HostToDevice,
        "MemcpyDToH" => TimeType::DeviceToHost,
        "MemcpyDToD" => TimeType::DeviceToDevice,
        _ if starts_with_ignoring_case(name, "nccl") => TimeType::DeviceCollectives,
        _ if is_half_precision => TimeType::DeviceCompute16,
        _ => TimeType::DeviceCompute32,
    }
}

/// Where a GPU's `Steps` line marks a step, the longest marker is its span.
fn prefer_markers(trace: &Trace, steps: &mut DeviceSteps) {
    let lines = gpus(trace).flat_map(|gpu| trace.lines_of(gpu)).filter(|line| trace.is_step_line(line));
    let mut markers: Vec<&Event> = lines.flat_map(|line| &trace.events[line.events.clone()]).collect();
    markers.sort_by_key(|marker| (marker.duration, marker.start));
    for marker in markers {
        if let Some(step) = marker.group_index().and_then(|group| steps.by_step.get_mut(&group)) {
            step.span = marker.interval();
        }
    }
}
