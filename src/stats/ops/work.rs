//! Which events are somebody's work.

use std::ops::Range;

use super::self_time;
use crate::stats::device::{KernelScopes, TpuClock, tpu};
use crate::trace::model::{Event, Flags, Interval, Line, Plane, Section, Trace, names};

/// The lines whose events are somebody's work: not those derived from others, and of a TPU's only those of its ops and
/// their scopes.
pub fn analysed_lines(trace: &Trace) -> impl Iterator<Item = &Line> {
    trace.planes.iter().flat_map(|plane| analysed_lines_of(trace, plane))
}

pub fn analysed_lines_of<'a>(trace: &'a Trace, plane: &Plane) -> impl Iterator<Item = &'a Line> + use<'a> {
    let is_tpu = plane.is_tpu();
    trace.lines_of(plane).iter().filter(move |line| is_analysed(trace, line, is_tpu))
}

/// What those lines have of one share.
pub fn analysed_sections(trace: &Trace, share: Range<usize>) -> impl Iterator<Item = Section<'_>> {
    trace.sections(share).filter(|section| is_analysed(trace, section.line, is_on_tpu(trace, section.line)))
}

fn is_analysed(trace: &Trace, line: &Line, is_tpu: bool) -> bool {
    if is_tpu {
        tpu::is_op_line(trace, line) || KernelScopes::is_scope_line(trace, line)
    } else {
        trace.is_recorded(line)
    }
}

/// False for a marker or a counter.
#[inline]
pub fn is_work(trace: &Trace, event: &Event) -> bool {
    let name = trace.name_of(event);
    !event.flags.has(Flags::COUNTER) && (name == names::REGION || !names::is_marker(name))
}

pub fn is_on_tpu(trace: &Trace, line: &Line) -> bool {
    trace.events[line.events.clone()].first().is_some_and(|event| trace.plane_of(event).is_tpu())
}

/// Visits each event of the line that is not a marker or counter, by its index, with its self time.
pub fn visit_work(trace: &Trace, line: &Line, visit: impl FnMut(usize, i64)) {
    visit_events(trace, line, line.events.clone(), visit);
}

/// The same for a section.
#[inline]
pub fn visit_section(trace: &Trace, section: &Section, visit: impl FnMut(usize, i64)) {
    visit_events(trace, section.line, section.events.clone(), visit);
}

/// A TPU's line is never cut into sections.
#[inline]
fn visit_events(trace: &Trace, line: &Line, events: Range<usize>, mut visit: impl FnMut(usize, i64)) {
    if is_on_tpu(trace, line) {
        return visit_on_tpu(trace, line, &mut visit);
    }
    let first = events.start;
    let events = &trace.events[events];
    let profiler_calls = profiler_calls(trace, events);
    self_time::visit(
        events,
        trace.window(),
        |event| is_work(trace, event),
        |position, self_time| {
            let is_profilers = !profiler_calls.is_empty() && lies_in_any(&events[position], &profiler_calls);
            visit(first + position, if is_profilers { 0 } else { self_time });
        },
    );
}

fn visit_on_tpu(trace: &Trace, line: &Line, visit: &mut dyn FnMut(usize, i64)) {
    match KernelScopes::beside(trace, line).filter(|core| core.has(line)) {
        Some(core) => core.visit(line, visit),
        None => TpuClock::of(trace).visit_self_times(line, visit),
    }
}

/// When the profiler was starting or stopping. That time is not the program's, so it is nobody's self time.
fn profiler_calls(trace: &Trace, events: &[Event]) -> Vec<Interval> {
    if trace.profiler_calls.is_empty() {
        return Vec::new();
    }
    events.iter().filter(|event| trace.profiler_calls.contains(&trace.name_of(event))).map(Event::interval).collect()
}

fn lies_in_any(event: &Event, calls: &[Interval]) -> bool {
    let begun = &calls[..calls.partition_point(|call| call.start <= event.start)];
    begun.last().is_some_and(|call| event.end() <= call.end)
}
