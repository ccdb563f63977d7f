//! Puts ranges, which are recorded in any order, where their times say: among their thread's scopes, or on a track.
//!
//! A range never displaces a scope. One that lies across a scope's start or end is marked, and is shown as a span.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::decode::{Decoded, Note, Shape};
use super::threads::Thread;
use crate::trace::model::{Event, Interval, Stat, Str, Trace, names};

/// Scopes are timed by the counter and ranges by the steady clock. An anchor ties the two together to within this, so
/// a smaller overlap is no evidence that a range and a scope did not nest.
const CLOCKS_AGREE_PS: i64 = 1_000_000;

/// A line of ranges that has a name of its own.
pub struct Track {
    pub name: String,
    /// In order of their start, and each before those inside it.
    pub ranges: Vec<Event>,
}

/// Leaves each thread's slots in order of their start, and returns the tracks in order of their names.
pub fn place(trace: &mut Trace, decoded: &mut Decoded, threads: &[Thread]) -> Vec<Track> {
    let mut by_track: HashMap<Str, Vec<Event>> = HashMap::default();
    for thread in threads.iter().filter(|thread| thread.has_ranges()) {
        let mut own = Vec::new();
        for slot in thread.slots.clone().filter(|slot| decoded.notes[*slot].shape == Shape::Range) {
            let mut range = trace.events[decoded.first_slot + slot];
            match take_track(trace, &mut range) {
                Some(track) => by_track.entry(track).or_default().push(range),
                None => own.push(Placed { range, shape: Shape::Range }),
            }
        }
        let events = &mut trace.events[decoded.first_slot..][thread.slots.clone()];
        let notes = &mut decoded.notes[thread.slots.clone()];
        fit_among_scopes(&mut own, events, notes);
        sort(&mut own, |placed| &placed.range);
        merge(&own, events, notes);
    }
    let by_name: BTreeMap<&str, _> = by_track.into_iter().map(|(name, all)| (&trace.strings[name], all)).collect();
    let mut tracks = Vec::new();
    for (name, mut ranges) in by_name {
        sort(&mut ranges, |range| range);
        // A reader would take the events on a line of that name for counters.
        let name = if name == names::COUNTER_LINE { format!("user.{name}") } else { name.into() };
        tracks.push(Track { name, ranges });
    }
    tracks
}

/// A range on its thread's own line.
struct Placed {
    range: Event,
    shape: Shape,
}

fn take_track(trace: &mut Trace, range: &mut Event) -> Option<Str> {
    let track: Stat = trace.stat(range, names::TRACK)?;
    trace.remove_stats_of(range, |stat| stat.key == names::TRACK);
    if let Some(name) = track.as_text() {
        return Some(name);
    }
    let shown = trace.value(track)?.to_string();
    Some(trace.strings.intern(&shown))
}

/// Of two with the same times, the one that was recorded later is the outer, as what is inside finishes first.
fn sort<T>(items: &mut [T], range_of: impl Fn(&T) -> &Event) {
    items.reverse();
    items.sort_by_key(|item| (range_of(item).start, Reverse(range_of(item).duration)));
}

fn interval_of(event: &Event) -> Interval {
    Interval { start: event.start, end: event.end() }
}

fn fit_among_scopes(ranges: &mut [Placed], events: &[Event], notes: &[Note]) {
    if ranges.is_empty() {
        return;
    }
    let scopes = Scopes::of(events, notes);
    for placed in ranges {
        match scopes.fit(interval_of(&placed.range)) {
            Some(Interval { start, end }) => placed.range = Event { start, duration: end - start, ..placed.range },
            None => placed.shape = Shape::CrossingRange,
        }
    }
}

/// The tree of a thread's scopes.
struct Scopes<'a> {
    events: &'a [Event],
    /// In order of their start.
    nodes: Vec<Node>,
}

#[derive(Clone, Copy)]
struct Node {
    slot: u32,
    /// An index into the nodes.
    parent: Option<u32>,
}

impl<'a> Scopes<'a> {
    fn of(events: &'a [Event], notes: &[Note]) -> Self {
        let mut scopes = Self { events, nodes: Vec::new() };
        let mut innermost = None;
        for (slot, note) in notes.iter().enumerate() {
            if !matches!(note.shape, Shape::Scope | Shape::Region) {
                continue;
            }
            let scope = interval_of(&events[slot]);
            innermost = scopes.outwards(innermost).find(|index| scopes.interval(*index).end > scope.start);
            // A scope that outlives its parent leaves the line.
            if innermost.is_none_or(|parent| scopes.interval(parent).end >= scope.end) {
                scopes.nodes.push(Node { slot: slot as u32, parent: innermost });
                innermost = Some(scopes.nodes.len() as u32 - 1);
            }
        }
        scopes
    }

    fn interval(&self, index: u32) -> Interval {
        interval_of(&self.events[self.nodes[index as usize].slot as usize])
    }

    /// A node, and then its ancestors.
    fn outwards(&self, first: Option<u32>) -> impl Iterator<Item = u32> {
        std::iter::successors(first, |index| self.nodes[*index as usize].parent)
    }

    /// A scope that overlaps the range, and neither holds it nor lies in it.
    fn crossed_by(&self, range: Interval) -> Option<Interval> {
        for edge in [range.start, range.end] {
            let begun = self.nodes.partition_point(|node| self.events[node.slot as usize].start < edge);
            for index in self.outwards((begun as u32).checked_sub(1)) {
                let scope = self.interval(index);
                if holds(scope, range) {
                    break;
                }
                if scope.start < edge && edge < scope.end && !holds(range, scope) {
                    return Some(scope);
                }
            }
        }
        None
    }

    /// The range, moved by no more than the clocks may disagree, so that it crosses no scope.
    fn fit(&self, mut range: Interval) -> Option<Interval> {
        let mut moved = 0;
        while let Some(scope) = self.crossed_by(range) {
            let distance = |other: &Interval| (other.start - range.start).abs() + (other.end - range.end).abs();
            let nearest = uncrossed(range, scope).into_iter().min_by_key(distance)?;
            moved += distance(&nearest);
            if moved > CLOCKS_AGREE_PS {
                return None;
            }
            range = nearest;
        }
        Some(range)
    }
}

fn holds(outer: Interval, inner: Interval) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// A range that crosses a scope, with one end moved to put it inside the scope, round it, or beside it.
fn uncrossed(range: Interval, scope: Interval) -> [Interval; 3] {
    let starting = |start| Interval { start, ..range };
    let ending = |end| Interval { end, ..range };
    if range.start < scope.start {
        [starting(scope.start), ending(scope.end), ending(scope.start)]
    } else {
        [ending(scope.end), starting(scope.start), starting(scope.end)]
    }
}

/// Replaces the ranges among a thread's slots with these, which are in order and no more. It works in place.
fn merge(ranges: &[Placed], events: &mut [Event], notes: &mut [Note]) {
    // All else moves to the back, vacant slots too: a region's end takes the one after it.
    let mut unread = events.len();
    for slot in (0..events.len()).rev() {
        if notes[slot].shape != Shape::Range {
            unread -= 1;
            events[unread] = events[slot];
            notes[unread] = notes[slot];
        }
    }
    let mut written = unread - ranges.len();
    notes[..written].fill(Note::default());
    for Placed { range, shape } in ranges {
        while unread < events.len() && (notes[unread].shape == Shape::Vacant || goes_before(&events[unread], range)) {
            events[written] = events[unread];
            notes[written] = notes[unread];
            written += 1;
            unread += 1;
        }
        events[written] = *range;
        notes[written] = Note { shape: *shape, sequence: 0 };
        written += 1;
    }
}

fn goes_before(event: &Event, range: &Event) -> bool {
    event.start < range.start || (event.start == range.start && event.duration >= range.duration)
}
