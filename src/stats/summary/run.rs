//! A run at a glance: what is in it, its steps, its costliest ops and what it lacks.

use std::collections::BTreeMap;
use std::time::Duration;

use super::counters::CounterRange;
use super::note::Note;
use crate::Profile;
use crate::base::time::Time;
use crate::base::time_of_day::TimeRange;
use crate::stats::allocations::growth::{GrowingMemory, heap_readings};
use crate::stats::device::{DeviceSummary, DeviceWork};
use crate::stats::hosts::part_read::PartRead;
use crate::stats::ops::query::OpQuery;
use crate::stats::ops::row::OpRow;
use crate::stats::ops::table::{ListedOp, OpTable};
use crate::stats::steps::comparable;
use crate::stats::steps::comparable::Kind;
use crate::stats::steps::host::HostSteps;
use crate::stats::steps::outside::WorkOutsideSteps;
use crate::stats::steps::run::RunSteps;
use crate::stats::steps::table::StepTable;
use crate::trace::model::states::ThreadState;
use crate::trace::model::{Plane, Trace, Window};

const TOP_OPS: usize = 10;

/// What one host's trace holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct HostSummary {
    /// The host's name.
    pub host: String,
    /// The [name](crate::Options::name) of its process, if the trace says.
    pub process: Option<String>,
    /// How many events it has.
    pub events: u64,
    /// How many threads, streams and other lines have any.
    pub lines: u64,
    /// The names of its device planes.
    pub devices: Vec<String>,
    /// The Unix time at which `duration` begins, if the trace says.
    #[cfg_attr(feature = "serde", serde(rename = "start_unix_ns"))]
    pub start_time: Option<Time>,
    /// From its first event to the end of its last, or the length of the period if only one was read. Of a ring or a
    /// dump, only the time counts of which it holds all events.
    #[cfg_attr(feature = "serde", serde(rename = "duration_ns"))]
    pub duration: Time,
    /// That period.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub period: Option<PartRead>,
    /// As [`Profile::dropped`].
    pub dropped: u64,
    /// As [`Profile::overwritten`].
    pub overwritten: u64,
    /// The most memory that its process was seen to have resident, if [thread states](crate::Options::thread_states)
    /// were read.
    pub peak_resident_bytes: Option<u64>,
    /// The ops whose memory keeps growing, the most first. It takes a [`CountingAllocator`](crate::CountingAllocator).
    pub growing_memory: Vec<GrowingMemory>,
    /// The self time of the scopes that ran during steps and are in none, if it is a tenth of the steps' time or more.
    #[cfg_attr(feature = "serde", serde(rename = "work_outside_steps_ns"))]
    pub work_outside_steps: Option<Time>,
    /// Its counters, by name.
    pub counters: Vec<CounterRange>,
    /// Its errors and warnings, and what is in it but not analysed.
    pub warnings: Vec<String>,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) device_work: DeviceWork,
    /// Whether it is a ring or a dump, so that times from the capture's start mean little.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) is_part_of_long_run: bool,
    /// Whether an earlier dump of its process is read too, so that it is no further host.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) is_later_piece: bool,
}

impl HostSummary {
    /// Describes a profile.
    pub fn of(host: &str, profile: &Profile) -> Self {
        let trace = &profile.trace;
        let (start, duration) = time_held(profile);
        let mut warnings: Vec<_> = trace.errors.iter().chain(&trace.warnings).cloned().collect();
        warnings.extend(not_analysed(profile).iter().map(Note::to_string));
        let outside_steps = WorkOutsideSteps::of(profile);
        let work_outside_steps = outside_steps.as_ref().map(|work| work.self_time);
        warnings.extend(outside_steps.map(|work| Note::WorkOutsideSteps(work).to_string()));
        warnings.extend(throttled(profile).map(|time| Note::Throttled { time }.to_string()));
        let heap = heap_readings(profile);
        let lost_samples = heap.last().map(|reading| reading.lost_samples).filter(|count| *count > 0);
        warnings.extend(lost_samples.map(|count| Note::LostHeapSamples { count }.to_string()));
        let period = PartRead::of(trace);
        Self {
            host: host.into(),
            process: trace.process_name().map(String::from),
            events: trace.events.len() as u64,
            lines: trace.lines.iter().filter(|line| !line.events.is_empty()).count() as u64,
            devices: device_names(trace),
            start_time: trace.origin_ns.map(|origin_ns| Time::from_ns(origin_ns) + start),
            duration,
            period,
            dropped: profile.dropped(),
            overwritten: profile.overwritten(),
            peak_resident_bytes: peak_resident_bytes(profile),
            growing_memory: GrowingMemory::all_in(heap),
            work_outside_steps,
            counters: CounterRange::all_in(profile),
            warnings,
            device_work: DeviceWork::of(trace),
            is_part_of_long_run: trace.held() != Window::ALWAYS || trace.piece.is_some(),
            is_later_piece: trace.piece.is_some_and(|piece| piece.start.is_some()),
        }
    }

    /// From the start of the earliest to the end of the latest, if they say when that was.
    pub(crate) fn time_range<'a>(hosts: impl IntoIterator<Item = &'a Self>) -> Option<TimeRange> {
        let range_of = |host: &Self| Some(TimeRange { start: host.start_time?, end: host.start_time? + host.duration });
        hosts.into_iter().filter(|host| host.events > 0).filter_map(range_of).reduce(TimeRange::with)
    }

    /// That of the longest; or of the pieces of long runs, from the first to the last.
    pub(crate) fn length<'a>(hosts: impl IntoIterator<Item = &'a Self> + Clone) -> Time {
        let pieces = hosts.clone().into_iter().filter(|host| host.is_part_of_long_run);
        let of_pieces = Self::time_range(pieces).map(TimeRange::length);
        hosts.into_iter().map(|host| host.duration).chain(of_pieces).max().unwrap_or_default()
    }

    /// Which part was read, unless all was.
    pub(crate) fn period_note<'a>(hosts: impl Iterator<Item = &'a Self>) -> Option<Note<'static>> {
        let parts: Vec<_> = hosts.filter_map(|host| host.period).collect();
        (!parts.is_empty()).then_some(Note::Period { parts })
    }

    /// The warnings of all hosts, each once.
    pub(crate) fn warning_notes<'a>(hosts: impl ExactSizeIterator<Item = &'a Self>) -> Vec<Note<'a>> {
        let hosts_in_run = hosts.len();
        let mut sources = BTreeMap::<&str, Vec<&str>>::new();
        for host in hosts {
            for warning in &host.warnings {
                sources.entry(warning).or_default().push(&host.host);
            }
        }
        sources.into_iter().map(|(text, hosts)| Note::Warning { text, hosts, hosts_in_run }).collect()
    }
}

/// The start of the time that the figures are of, from the trace's origin, and its length.
fn time_held(profile: &Profile) -> (Time, Time) {
    let trace = &profile.trace;
    let (start, end) = match (&trace.excerpt, PartRead::of(trace)) {
        (Some(excerpt), Some(part)) => {
            let lead = Time::from_ns(excerpt.whole.lead_ns);
            (part.since - lead, part.until - lead)
        }
        _ if trace.events.is_empty() => (Time::ZERO, Time::ZERO),
        _ => (Time::from_ps(profile.overview().time.start), Time::from_ps(profile.overview().time.end)),
    };
    let held = trace.held();
    let end = end.min(Time::from_ps(held.end));
    let start = start.max(Time::from_ps(held.start)).min(end);
    (start, end - start)
}

/// Runtimes add planes of their own that are named like devices, such as `/device:CUSTOM:Megascale Trace`. So another
/// kind of plane counts only if it has events, and the host has no GPU or TPU.
fn device_names(trace: &Trace) -> Vec<String> {
    let is_accelerator = |plane: &Plane| plane.is_gpu() || plane.is_tensor_core();
    let has_accelerator = trace.planes.iter().any(is_accelerator);
    let is_other = |plane: &Plane| !has_accelerator && plane.is_device() && !trace.events_of(plane).is_empty();
    let devices = trace.planes.iter().filter(|plane| is_accelerator(plane) || is_other(plane));
    devices.map(|plane| plane.name.clone()).collect()
}

/// In the period that was read. A reading holds until the next one.
fn peak_resident_bytes(profile: &Profile) -> Option<u64> {
    let window = profile.trace.window();
    let resident = &profile.states().resident;
    let earlier = resident.partition_point(|memory| memory.at <= window.start);
    let in_period = resident[earlier.saturating_sub(1)..].iter().take_while(|memory| memory.at <= window.end);
    in_period.map(|memory| memory.bytes).max()
}

/// How long a cgroup's limit kept threads from running, summed over them, unless it is under a millisecond.
fn throttled(profile: &Profile) -> Option<Time> {
    let window = profile.trace.window();
    let histories = profile.states().threads.iter().map(|thread| &thread.history);
    let ps = histories.map(|history| history.amounts(window.start.max(0), window.end)[ThreadState::Throttled]).sum();
    Some(Time::rounded(ps)).filter(|time| *time >= Duration::from_millis(1).into())
}

/// What the trace holds that no table counts.
fn not_analysed(profile: &Profile) -> Vec<Note<'static>> {
    let mut notes = Vec::new();
    let jobs = profile.jobs().still_queued.len();
    if jobs > 0 {
        let ends_sooner = PartRead::of(&profile.trace).is_some_and(|part| part.until < part.trace_length);
        notes.push(Note::StillQueued { jobs, ends_sooner });
    }
    notes
}

/// The finished steps of one kind, each as on its slowest host.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct StepKind {
    /// Such as `train`.
    pub kind: String,
    /// The [name](crate::Options::name) of the process that has the slowest, if the run has processes of several names.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub process: Option<String>,
    /// How many there are.
    pub count: u64,
    /// How many of them have the argument `error = true`.
    pub failed: u64,
    /// Their median duration. Partial steps are left out of it, unless all are partial.
    #[cfg_attr(feature = "serde", serde(rename = "p50_ns"))]
    pub p50: Time,
    /// The 99th percentile of the same.
    #[cfg_attr(feature = "serde", serde(rename = "p99_ns"))]
    pub p99: Time,
    /// The name of the slowest.
    pub slowest: String,
    /// Its duration.
    #[cfg_attr(feature = "serde", serde(rename = "slowest_ns"))]
    pub slowest_duration: Time,
}

impl StepKind {
    /// `None` if no step of the kind is shared. `describe` takes a step's position, and gives its name and its host's.
    fn of<'a>(kind: &Kind, programs: &Programs, describe: impl Fn(usize) -> (&'a str, &'a str)) -> Option<Self> {
        let slowest = kind.slowest_shared?;
        let (name, host) = describe(slowest.position);
        Some(Self {
            kind: kind.name.clone(),
            process: programs.get(host).cloned(),
            count: kind.shared_count,
            failed: kind.failed.len() as u64,
            p50: kind.median().duration(),
            p99: kind.percentile(99).duration(),
            slowest: name.into(),
            slowest_duration: slowest.duration(),
        })
    }
}

/// The name of each host's process.
type Programs = BTreeMap<String, String>;

/// It is empty unless they differ.
fn programs(hosts: &[HostSummary]) -> Programs {
    if hosts.iter().all(|host| host.process == hosts[0].process) {
        return Programs::new();
    }
    hosts.iter().filter_map(|host| Some((host.host.clone(), host.process.clone()?))).collect()
}

/// A run at a glance.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Summary {
    /// What each host's trace holds.
    pub hosts: Vec<HostSummary>,
    /// Step times by kind.
    pub steps: Vec<StepKind>,
    /// What the GPUs and TPUs did, if anything.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub devices: Option<DeviceSummary>,
    /// The devices' ops with the most self time, and then the hosts'.
    pub top_ops: Vec<OpRow>,
    /// How many different ops there are.
    pub ops: u64,
    /// What the traces lack, and what is left out here.
    pub notes: Vec<String>,
}

impl Summary {
    /// Puts together what was computed for the hosts.
    pub fn new(hosts: Vec<HostSummary>, steps: &StepTable, ops: &OpTable) -> Self {
        let kinds = comparable::kinds(steps.outlines());
        let programs = programs(&hosts);
        let describe = |position| (steps.row(position).name.as_str(), steps.row(position).slowest_host.as_str());
        let kinds = kinds.iter().filter_map(|kind| StepKind::of(kind, &programs, describe));
        Self::assemble(hosts, kinds.collect(), steps.typed_notes(), ops)
    }

    /// The same, without a row for each step.
    pub(crate) fn of_hosts(hosts: Vec<HostSummary>, steps: Vec<HostSteps>, ops: &OpTable) -> Self {
        let steps = RunSteps::new(steps);
        let programs = programs(&hosts);
        let describe = |position| (steps.get(position).name(), steps.get(position).slowest().host());
        let kinds = steps.kinds().iter().filter_map(|kind| StepKind::of(kind, &programs, describe));
        Self::assemble(hosts, kinds.collect(), steps.typed_notes(), ops)
    }

    fn assemble(hosts: Vec<HostSummary>, steps: Vec<StepKind>, step_notes: Vec<Note>, ops: &OpTable) -> Self {
        let top_ops = ops.first(None, TOP_OPS).into_iter().map(ListedOp::to_row).collect();
        let mut notes = Vec::from_iter(HostSummary::period_note(hosts.iter()));
        notes.extend(HostSummary::warning_notes(hosts.iter()));
        notes.extend(step_notes);
        let notes = notes.iter().map(Note::to_string).collect();
        let devices = DeviceSummary::of(hosts.iter().map(|host| &host.device_work));
        Self { hosts, steps, devices, top_ops, ops: ops.len() as u64, notes }
    }
}

impl Profile {
    /// Step times, the costliest ops and any losses, ready to print.
    pub fn summary(&self) -> Summary {
        let host = self.hostname().unwrap_or("localhost");
        let steps = HostSteps::without_queue_waits(host, self);
        let ops = OpTable::of(self, &OpQuery::default());
        Summary::of_hosts(vec![HostSummary::of(host, self)], vec![steps], &ops)
    }
}
