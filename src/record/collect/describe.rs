//! Adds a trace's planes, and says where and when it is from and what it lacks.

use std::collections::BTreeMap;

use traceme_core::__runtime::Losses;

use super::request::Request;
use super::timebase::Timebase;
use crate::record::recording::Recording;
use crate::trace::model::{Plane, Stat, Trace, names};

pub struct Lacks {
    pub dropped: u64,
    pub dropped_args: u64,
    pub overwritten: u64,
    pub left_out: u64,
    pub outside_period: u64,
    pub unfinished: u64,
    pub reversed_ranges: u64,
    pub outside_ranges: u64,
    /// By the key of their sum.
    pub additions_without_scope: BTreeMap<String, u64>,
}

impl Lacks {
    pub fn new(losses: &Losses, lost_args: u64, unfinished: u64) -> Self {
        let Losses { dropped, dropped_args, overwritten, left_out, .. } = *losses;
        Self {
            dropped,
            dropped_args: dropped_args.saturating_add(lost_args),
            overwritten,
            left_out,
            outside_period: 0,
            unfinished,
            reversed_ranges: 0,
            outside_ranges: 0,
            additions_without_scope: BTreeMap::new(),
        }
    }
}

pub fn describe(trace: &mut Trace, recording: &Recording, timebase: &Timebase, lacks: &Lacks, request: &Request) {
    let mut host_stats = vec![Stat::int(names::PROCESS_ID, recording.process_id.into())];
    if recording.has_task_wakers {
        host_stats.push(Stat::int(names::TASK_WAKERS, 1));
    }
    for (key, count) in [
        (names::DROPPED_EVENTS, lacks.dropped),
        (names::DROPPED_ARGUMENTS, lacks.dropped_args),
        (names::REVERSED_RANGES, lacks.reversed_ranges),
        (names::OUTSIDE_RANGES, lacks.outside_ranges),
        (
            names::OVERWRITTEN_EVENTS,
            lacks.overwritten.saturating_add(lacks.left_out).saturating_add(lacks.outside_period),
        ),
    ] {
        if count > 0 {
            host_stats.push(Stat::uint(key, count));
        }
    }
    let environment = environment(trace, recording, timebase, request);
    let lines = trace.lines.len();
    trace.planes = vec![
        Plane { id: 1, name: names::HOST_PLANE.into(), lines: 0..lines, stats: host_stats, ..Plane::default() },
        Plane {
            id: 2,
            name: names::ENVIRONMENT_PLANE.into(),
            lines: lines..lines,
            stats: environment,
            ..Plane::default()
        },
    ];
    trace.origin_ns = Some(timebase.origin_unix_ns as i64);
    trace.hostnames.push(recording.hostname.clone());
    trace.warnings = warnings(lacks, timebase, request);
}

/// The stats that a reader finds without reading the events.
fn environment(trace: &mut Trace, recording: &Recording, timebase: &Timebase, request: &Request) -> Vec<Stat> {
    let time =
        |key, ps: i64| Stat::uint(key, timebase.origin_unix_ns.saturating_add(ps.min(timebase.end) as u64 / 1000));
    let mut stats = vec![time(names::PROFILE_START, 0), time(names::PROFILE_STOP, timebase.end)];
    let mut held_since = recording.losses.horizon.map_or(0, |horizon| timebase.ps_of_steady(horizon));
    if request.counts_outside_period {
        held_since = held_since.max(*timebase.period.start());
        if *timebase.period.end() < timebase.end {
            stats.push(time(names::HELD_UNTIL, (*timebase.period.end()).max(held_since)));
        }
    }
    if held_since > 0 {
        stats.push(time(names::HELD_SINCE, held_since));
    }
    if !recording.program.name.is_empty() {
        stats.push(Stat::text(names::PROCESS_NAME, trace.strings.intern(&recording.program.name)));
        stats.push(Stat::int(names::PROCESS_ID, recording.process_id.into()));
    }
    if recording.program.has_flight_recorder {
        stats.push(Stat::int(names::FLIGHT_RECORDER, 1));
    }
    stats
}

pub fn mark_as_counted(trace: &mut Trace) {
    if let Some(host) = trace.planes.iter_mut().find(|plane| plane.is_host()) {
        host.stats.push(Stat::int(names::COUNTS_ALLOCATIONS, 1));
    }
}

fn warnings(lacks: &Lacks, timebase: &Timebase, request: &Request) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut warn = |count: u64, noun: &str, what: &str| match count {
        0 => {}
        1 => warnings.push(format!("1 {noun} was {what}")),
        _ => warnings.push(format!("{count} {noun}s were {what}")),
    };
    warn(lacks.dropped, "event", &format!("dropped {}", request.dropped_because));
    warn(lacks.dropped_args, "argument", "dropped or cut short for lack of room");
    warn(lacks.overwritten, "older event", "overwritten by the flight recorder");
    warn(lacks.left_out, "event", &format!("left out {}", request.left_out_because));
    warn(lacks.outside_period, "event", "left out as outside the time that was asked for");
    warn(lacks.reversed_ranges, "range", "left out for having an end before the start");
    warn(lacks.outside_ranges, "range", "left out as outside the capture");
    warn(lacks.unfinished, "scope", "still open, and cut at the end of the trace");
    for (key, count) in &lacks.additions_without_scope {
        warn(*count, "addition", &format!("left out of the sum \"{key}\", as no recorded scope or task was open"));
    }
    if timebase.has_jumps() {
        warnings
            .push("the processor's clock jumped, as after a suspend; lengths across that moment are estimates".into());
    }
    warnings
}
