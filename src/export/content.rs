//! What a slice says besides its times, in either format.

use super::track::{Slice, TrackKind};
use crate::trace::model::{CallSite, Event, Flags, Stat, Str, Trace, Value, names};

/// That of a scope that names none. It is not worth an argument on every event.
const DEFAULT_LEVEL: u8 = 1;

pub fn name(trace: &Trace, kind: TrackKind, slice: &Slice) -> Str {
    match kind {
        TrackKind::Steps => trace.groups[slice.index].name,
        _ => trace.name_of(&trace.events[slice.index]),
    }
}

/// What viewers can filter by. Plain scopes have none.
pub fn category(trace: &Trace, kind: TrackKind, slice: &Slice) -> Option<&'static str> {
    match kind {
        TrackKind::Steps => Some("step"),
        TrackKind::Async => Some("async"),
        _ if trace.events[slice.index].flags.has(Flags::WAIT) => Some("wait"),
        _ => None,
    }
}

/// The event whose site and arguments a slice shows. A step shows those of its root.
pub fn event_of<'a>(trace: &'a Trace, kind: TrackKind, slice: &Slice) -> &'a Event {
    match kind {
        TrackKind::Steps => &trace.events[trace.groups[slice.index].root],
        _ => &trace.events[slice.index],
    }
}

/// Such as `src/io.rs:42`.
pub fn source_line(file: &str, line: Option<u32>) -> String {
    match line {
        Some(line) => format!("{file}:{line}"),
        None => file.into(),
    }
}

/// The [`source_line`] of a site whose file is known.
pub fn source_of(trace: &Trace, site: CallSite) -> Option<String> {
    let line = (site.line != 0).then_some(site.line);
    (site.file != names::EMPTY).then(|| source_line(&trace.strings[site.file], line))
}

/// Whether the export shows this stat in another way: as an arrow, a track or a step.
fn is_structure(key: Str) -> bool {
    (names::PRODUCER_TYPE..=names::WAIT).contains(&key)
        || matches!(key, names::GROUP_ID | names::STEP_NAME | names::FLOW)
}

/// Visits the event's own arguments, and then its step.
pub fn visit_arguments<'a>(trace: &'a Trace, event: &Event, mut visit: impl FnMut(Str, Value<'a>)) {
    visit_own_arguments(trace, event, &mut visit);
    if let Some(index) = event.group_index() {
        let step = &trace.groups[index];
        visit(names::STEP_NAME, Value::Str(&trace.strings[step.name]));
        visit(names::GROUP_ID, Value::Int(step.id));
    }
}

/// Visits the event's level, its arguments, and those of its type.
pub fn visit_own_arguments<'a>(trace: &'a Trace, event: &Event, mut visit: impl FnMut(Str, Value<'a>)) {
    let ty = &trace.types[event.ty as usize];
    if let Some(site) = ty.site
        && site.level != DEFAULT_LEVEL
    {
        visit(names::SITE_LEVEL, Value::Int(site.level.into()));
    }
    let mut visit_stat = |stat: Stat| {
        if !is_structure(stat.key)
            && let Some(value) = trace.value(stat)
        {
            visit(stat.key, value);
        }
    };
    for stat in trace.stats_of(event) {
        visit_stat(*stat);
    }
    if let Some(details) = &ty.details {
        for stat in &details.stats {
            if trace.stat(event, stat.key).is_none() {
                visit_stat(*stat);
            }
        }
    }
}
