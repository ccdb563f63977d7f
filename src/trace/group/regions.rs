//! Joins the thread-pool listener's start and stop markers into regions.

use crate::base::parallel;
use crate::trace::files::encode::free_ids;
use crate::trace::model::names::link_type;
use crate::trace::model::{Event, EventType, Flags, Line, Plane, Stat, Trace, names};

/// How far [`position`] looks back, so that a line of nothing but ties takes linear time.
const MOST_TIES: usize = 64;

/// The indices of a start marker and its stop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Markers {
    start: usize,
    stop: usize,
}

pub fn join(trace: &mut Trace) {
    let mut types_by_plane = vec![Vec::new(); trace.planes.len()];
    for (index, ty) in trace.types.iter().enumerate() {
        types_by_plane[ty.plane as usize].push(index);
    }
    let mut regions = Vec::new();
    for (plane, types) in types_by_plane.iter().enumerate() {
        if types.iter().all(|ty| trace.types[*ty].name != names::START_REGION) {
            continue;
        }
        let by_line = pair_markers(trace, &trace.planes[plane]);
        if by_line.iter().all(Vec::is_empty) {
            continue;
        }
        let ty = region_type(trace, plane, types);
        regions.reserve(by_line.iter().map(Vec::len).sum());
        for markers in by_line.into_iter().flatten() {
            let region = new_region(trace, ty, markers);
            regions.push((position(trace, markers.start, &region), region));
        }
    }
    if regions.is_empty() {
        return;
    }
    if !regions.is_sorted_by_key(|(position, _)| *position) {
        regions.sort_by_key(|(position, _)| *position);
    }
    trace.insert_events(&regions);
    // In other tracers' files, a job's first event may start on the same tick as its marker.
    trace.sort_lines();
}

/// For each line, the markers that have no region yet.
fn pair_markers(trace: &Trace, plane: &Plane) -> Vec<Vec<Markers>> {
    let threads = parallel::threads_for(trace.events_of(plane).len());
    parallel::map(threads, trace.lines_of(plane).iter(), || (), |(), line| pair_markers_of_line(trace, line))
}

fn pair_markers_of_line(trace: &Trace, line: &Line) -> Vec<Markers> {
    let mut pairs = Vec::new();
    // Each start that has not stopped, or `None` for one that has its region already.
    let mut starts = Vec::new();
    let mut last_region_start = None;
    for (index, event) in trace.indexed_events(line.events.clone()) {
        match trace.name_of(event) {
            names::REGION => last_region_start = Some(event.start),
            names::START_REGION if last_region_start == Some(event.start) => starts.push(None),
            names::START_REGION if event.flags.has(Flags::CONSUMER) => starts.push(Some(index)),
            names::STOP_REGION => {
                if let Some(start) = starts.pop().flatten() {
                    pairs.push(Markers { start, stop: index });
                }
            }
            _ => {}
        }
    }
    pairs.sort_unstable();
    pairs
}

/// Where a region goes: before its start marker, and before a job's scope that a coarse clock gave the same span.
fn position(trace: &Trace, marker: usize, region: &Event) -> usize {
    let is_inside = |event: &Event| {
        event.start == region.start && event.duration <= region.duration && !event.flags.has(Flags::ROOT | Flags::WAIT)
    };
    // This spares nearly every region the search for its line.
    if !trace.events[..marker].last().is_some_and(is_inside) {
        return marker;
    }
    let line = &trace.lines[trace.line_index(marker)];
    let earlier = trace.events[line.events.start..marker].iter().rev();
    marker - earlier.take(MOST_TIES).take_while(|event| is_inside(event)).count()
}

fn region_type(trace: &mut Trace, plane: usize, its_types: &[usize]) -> u32 {
    if let Some(known) = its_types.iter().find(|ty| trace.types[**ty].name == names::REGION) {
        return *known as u32;
    }
    let id = free_ids(its_types.iter().map(|ty| trace.types[*ty].id)).next().unwrap_or_default();
    trace.types.push(EventType { id, name: names::REGION, plane: plane as u32, site: None, details: None });
    trace.types.len() as u32 - 1
}

fn new_region(trace: &mut Trace, ty: u32, markers: Markers) -> Event {
    let start = trace.events[markers.start];
    let stop = trace.events[markers.stop];
    let end = stop.end().max(start.end());
    let mut region = Event { start: start.start, duration: end - start.start, ty, ..Event::default() };
    trace.set_stat_of(&mut region, Stat::int(names::CONSUMER_TYPE, link_type::THREAD_POOL));
    if let Some(id) = trace.stat(&start, names::CONSUMER_ID) {
        trace.set_stat_of(&mut region, Stat::uint(names::CONSUMER_ID, id.bits));
    }
    for key in [names::ALLOCATIONS, names::ALLOCATED_BYTES] {
        if let Some(count) = trace.stat(&start, key) {
            trace.set_stat_of(&mut region, count);
        }
    }
    let sums: Vec<Stat> = trace.sums_of(&start).collect();
    trace.set_sums_of(&mut region, &sums);
    if let Some(unfinished) = trace.stat(&stop, names::UNFINISHED) {
        trace.set_stat_of(&mut region, unfinished);
    }
    region
}
