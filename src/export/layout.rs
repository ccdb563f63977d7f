//! Arranges one host's trace as viewers draw it: processes, tracks and arrows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::ids::Ids;
use super::narrow::Sieve;
use super::track::{self, Slice, Stacking, Track, TrackKind};
use crate::Profile;
use crate::trace::model::{Line, Trace, lanes};

pub struct Process {
    pub id: u32,
    pub name: String,
}

/// Where a slice is, by position.
#[derive(Clone, Copy)]
pub struct Place {
    track: u32,
    slice: u32,
}

pub struct Arrow {
    pub id: u64,
    pub from: Place,
    pub to: Place,
}

pub struct Layout<'a> {
    pub trace: &'a Trace,
    /// One for each plane that has something to show, and never none.
    pub processes: Vec<Process>,
    pub tracks: Vec<Track>,
    pub arrows: Vec<Arrow>,
    /// What the trace or the export lacks, to be shown with the first process.
    pub notes: Vec<String>,
}

/// A track before it has an id, with its slices in picoseconds.
struct Draft {
    name: String,
    kind: TrackKind,
    system_id: Option<u32>,
    slices: Vec<Slice>,
}

impl<'a> Layout<'a> {
    pub fn new(host: &str, profile: &'a Profile, sieve: &mut Sieve, shift_ns: i64, ids: &mut Ids) -> Self {
        let trace = &profile.trace;
        // Before any new id is given out, which could be one of them.
        let system_ids: Vec<_> = trace.lines.iter().map(|line| ids.claim_system_id(line)).collect();
        let mut processes = Vec::new();
        let mut tracks = Vec::new();
        for (plane, steps) in trace.planes.iter().zip(steps_by_plane(trace, sieve)) {
            let mut drafts = draft_lanes("Steps", TrackKind::Steps, steps);
            for line in plane.lines.clone() {
                drafts.extend(draft_line(trace, &trace.lines[line], system_ids[line], sieve));
            }
            if drafts.is_empty() {
                continue;
            }
            let name = format!("{host} {}", plane.name);
            let process = ids.of_process(&name);
            processes.push(Process { id: process, name });
            for Draft { name, kind, system_id, slices } in drafts {
                let id = ids.next_track();
                let slices = track::to_nanoseconds(&slices, shift_ns);
                tracks.push(Track { id, process, thread_id: system_id.unwrap_or(id), name, kind, slices });
            }
        }
        if processes.is_empty() {
            processes.push(Process { id: ids.next_track(), name: host.into() });
        }
        let arrows = arrows(profile, &tracks, ids);
        Self { trace, processes, tracks, arrows, notes: Vec::new() }
    }

    pub fn track_at(&self, place: Place) -> &Track {
        &self.tracks[place.track as usize]
    }

    pub fn slice_at(&self, place: Place) -> &Slice {
        &self.track_at(place).slices[place.slice as usize]
    }
}

/// The steps that are kept, in order, under the plane of their root.
fn steps_by_plane(trace: &Trace, sieve: &Sieve) -> Vec<Vec<Slice>> {
    let mut by_plane = vec![Vec::new(); trace.planes.len()];
    for (index, step) in trace.groups.iter().enumerate() {
        if sieve.keeps_step(trace, index) {
            let plane = trace.types[trace.events[step.root].ty as usize].plane;
            by_plane[plane as usize].push(Slice { index, start: step.start, end: step.end });
        }
    }
    for steps in &mut by_plane {
        steps.sort_by_key(|step| (step.start, Reverse(step.end)));
    }
    by_plane
}

fn draft_lanes(name: &str, kind: TrackKind, slices: Vec<Slice>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for lane in lanes::pack(slices, |slice| slice.start..slice.end) {
        let number = drafts.len() + 1;
        let name = if number == 1 { name.into() } else { format!("{name} ({number})") };
        drafts.push(Draft { name, kind, system_id: None, slices: lane });
    }
    drafts
}

/// The line's own track, lanes for what does not nest on it, and a track for each of its counters.
fn draft_line(trace: &Trace, line: &Line, system_id: Option<u32>, sieve: &mut Sieve) -> Vec<Draft> {
    let mut stacking = Stacking::default();
    let mut nested = Vec::new();
    let mut beside = Vec::new();
    let mut counters = BTreeMap::<&str, Vec<Slice>>::new();
    for index in line.events.clone() {
        let event = &trace.events[index];
        if !sieve.admit(trace, index) {
            continue;
        }
        let slice = Slice { index, start: event.start, end: event.end() };
        if trace.counter_value(event).is_some() {
            let name = &trace.strings[trace.name_of(event)];
            counters.entry(name).or_default().push(Slice { end: slice.start, ..slice });
        } else if stacking.place(event).is_some() {
            nested.push(slice);
        } else {
            beside.push(slice);
        }
    }

    let label = &trace.strings[line.label()];
    let name = match line.system_id {
        Some(lost_id) if system_id.is_none() => format!("{label} (tid {lost_id})"),
        _ => label.into(),
    };
    let mut drafts = Vec::new();
    if nested.is_empty() {
        drafts.extend(draft_lanes(&name, TrackKind::Async, beside));
    } else {
        let lanes = draft_lanes(&format!("{name} async"), TrackKind::Async, beside);
        drafts.push(Draft { name, kind: TrackKind::Thread, system_id, slices: nested });
        drafts.extend(lanes);
    }
    for (name, values) in counters {
        drafts.push(Draft { name: name.into(), kind: TrackKind::Counter, system_id: None, slices: values });
    }
    drafts
}

/// One for each link whose two ends are both drawn.
fn arrows(profile: &Profile, tracks: &[Track], ids: &mut Ids) -> Vec<Arrow> {
    let forest = profile.forest();
    let event_count = profile.trace.events.len();
    let Some(first_consumer) = (0..event_count).find(|event| forest.producer(*event).is_some()) else {
        return Vec::new();
    };
    let places = places_by_event(tracks, event_count);
    let mut arrows = Vec::new();
    let links = (first_consumer..event_count).filter_map(|consumer| Some((forest.producer(consumer)?, consumer)));
    for (producer, consumer) in links.chain(forest.further_links()) {
        if let Some(from) = places[producer]
            && let Some(to) = places[consumer]
        {
            arrows.push(Arrow { id: ids.next_arrow(), from, to });
        }
    }
    arrows
}

/// Where each event is drawn as a slice.
fn places_by_event(tracks: &[Track], event_count: usize) -> Vec<Option<Place>> {
    let mut places = vec![None; event_count];
    for (track_position, track) in tracks.iter().enumerate() {
        if matches!(track.kind, TrackKind::Thread | TrackKind::Async) {
            for (position, slice) in track.slices.iter().enumerate() {
                places[slice.index] = Some(Place { track: track_position as u32, slice: position as u32 });
            }
        }
    }
    places
}
