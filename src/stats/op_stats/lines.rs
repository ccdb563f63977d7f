//! The lines that op statistics read: those that were recorded, and not derived from the others.

use std::ops::Range;

use crate::trace::model::{Event, Plane, Section, Trace};

/// The events of each recorded line of a plane.
pub fn recorded_lines<'a>(trace: &'a Trace, plane: &Plane) -> impl Iterator<Item = &'a [Event]> + use<'a> {
    trace.recorded_lines(plane).map(|line| &trace.events[line.events.clone()])
}

pub fn host_lines(trace: &Trace) -> impl Iterator<Item = &[Event]> {
    trace.planes.iter().filter(|plane| plane.is_host()).flat_map(|plane| recorded_lines(trace, plane))
}

/// The sections of the host's recorded lines that lie in one partition.
pub fn host_sections(trace: &Trace, share: Range<usize>) -> impl Iterator<Item = Section<'_>> {
    let is_on_host = |section: &Section| trace.plane_of(&trace.events[section.events.start]).is_host();
    trace.sections(share).filter(move |section| is_on_host(section) && trace.is_recorded(section.line))
}

pub fn gpus(trace: &Trace) -> impl Iterator<Item = &Plane> {
    trace.planes.iter().filter(|plane| plane.is_gpu())
}

pub fn gpu_events(trace: &Trace) -> impl Iterator<Item = &Event> {
    gpus(trace).flat_map(|plane| recorded_lines(trace, plane)).flatten()
}
