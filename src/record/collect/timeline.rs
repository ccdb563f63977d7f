//! The last pass: makes each thread's events a clean tree, in place.
//!
//! Times on a thread are made to rise strictly, by a picosecond where the clock gave a tie. So nesting can be read
//! from times alone, and XProf, which drops a child that ends with its parent, drops nothing. What cannot nest (spans,
//! guards that outlived their parent, ranges that overlap, counters) goes to lines of its own.

use std::ops::RangeInclusive;

use traceme_core::__runtime::{Losses, SegmentEnd};

use super::decode::{Note, Shape, Span};
use super::ranges::Track;
use super::thread_names::unnamed_thread;
use super::threads::Thread;
use super::timebase::{PS_PER_NS, Timebase};
use super::types::Types;
use crate::trace::model::names::link_type;
use crate::trace::model::{Event, Flags, Line, Stat, Str, lanes, names};

/// Far from the ids of `Link::new` and from small numbers.
const SPAN_LINKS: u64 = 3 << 61;

/// When events may have been lost, in picoseconds.
#[derive(Clone, Default)]
pub struct Gaps {
    /// All threads' events were left out before the first of these times, and after the second.
    period_start: i64,
    period_end: Option<i64>,
    /// Some thread's events were overwritten up to here.
    horizon: Option<i64>,
    refused: Option<RangeInclusive<i64>>,
    /// Whether a thread that was refused room may have found some later.
    has_holes: bool,
}

impl Gaps {
    pub fn new(losses: &Losses, timebase: &Timebase) -> Self {
        let ps = |steady_ns: &u64| timebase.ps_of_steady(*steady_ns);
        Self {
            period_start: *timebase.period.start(),
            period_end: Some(*timebase.period.end()),
            horizon: losses.horizon.as_ref().map(ps),
            refused: losses.refused.as_ref().map(|refused| ps(refused.start())..=ps(refused.end())),
            has_holes: losses.has_holes,
        }
    }
}

/// A scope that the pass is inside.
struct Enclosing {
    index: usize,
    /// As the clock gave it.
    end: i64,
    is_region: bool,
    has_producer: bool,
}

pub struct Timeline<'a, 'trace> {
    types: &'a mut Types<'trace>,
    gaps: Gaps,
    /// How many of the trace's events are final. It is never ahead of the slot being read.
    written: usize,
    enclosing: Vec<Enclosing>,
    /// Of the thread being read: its latest start by the clock, and its latest time in the trace.
    last_start: i64,
    last_time: i64,
    window_start: i64,
    lacks_last_segment: bool,
    has_ranges: bool,
    is_track: bool,
    spans: Vec<Event>,
    counters: Vec<Event>,
    unfinished: u64,
}

impl<'a, 'trace> Timeline<'a, 'trace> {
    pub fn new(types: &'a mut Types<'trace>, gaps: Gaps) -> Self {
        Self {
            types,
            gaps,
            written: 0,
            enclosing: Vec::new(),
            last_start: 0,
            last_time: 0,
            window_start: 0,
            lacks_last_segment: false,
            has_ranges: false,
            is_track: false,
            spans: Vec::new(),
            counters: Vec::new(),
            unfinished: 0,
        }
    }

    /// The threads' slots are the trace's last events. Returns the number of events that had not ended.
    pub fn make_lines(mut self, threads: &[Thread], notes: &[Note], spans: Vec<Span>, tracks: Vec<Track>) -> u64 {
        let first_slot = self.types.trace.events.len() - notes.len();
        self.spans.reserve_exact(spans.len());
        let mut spans_by_thread = spans.chunk_by(|a, b| a.id.thread == b.id.thread).peekable();
        for thread in threads {
            while let Some(orphans) = spans_by_thread.next_if(|spans| spans[0].id.thread < thread.serial) {
                self.add_overwritten_thread(orphans);
            }
            let own_spans = spans_by_thread.next_if(|spans| spans[0].id.thread == thread.serial);
            let own_notes = &notes[thread.slots.clone()];
            self.add_thread(thread, first_slot + thread.slots.start, own_notes, own_spans.unwrap_or_default());
        }
        for orphans in spans_by_thread {
            self.add_overwritten_thread(orphans);
        }
        drop(spans);
        for track in tracks {
            self.add_track(track);
        }
        self.add_span_and_counter_lines();
        self.unfinished
    }

    /// For a thread of which only these spans are left.
    fn add_overwritten_thread(&mut self, spans: &[Span]) {
        let serial = spans[0].id.thread;
        let name = unnamed_thread(serial);
        let thread = Thread {
            serial,
            name,
            closing_name: None,
            system_id: None,
            segments: Vec::new(),
            window_start: i64::MAX,
            slots: 0..0,
        };
        self.add_thread(&thread, 0, &[], spans);
    }

    /// Tracks come after all threads.
    fn add_track(&mut self, track: Track) {
        let first_event = self.written;
        self.types.trace.events.truncate(first_event);
        self.types.trace.events.extend_from_slice(&track.ranges);
        let notes = vec![Note { shape: Shape::Range, sequence: 0 }; track.ranges.len()];
        // Any thread may have recorded on it.
        self.window_start = self.gaps.horizon.unwrap_or(0).max(self.gaps.period_start);
        self.lacks_last_segment = false;
        self.has_ranges = true;
        self.is_track = true;
        self.add_slots(first_event, &notes, &[]);
        self.end_line(&track.name, None, first_event);
    }

    fn add_thread(&mut self, thread: &Thread, first_slot: usize, notes: &[Note], spans: &[Span]) {
        let first_event = self.written;
        self.window_start = thread.window_start.max(self.gaps.period_start);
        self.lacks_last_segment = thread.segments.last().is_some_and(|last| last.end == SegmentEnd::Continued);
        self.has_ranges = thread.has_ranges();
        self.add_slots(first_slot, notes, spans);
        self.end_line(&thread.name, thread.system_id, first_event);
    }

    fn add_slots(&mut self, first_slot: usize, notes: &[Note], mut spans: &[Span]) {
        self.last_start = 0;
        self.last_time = -1;
        for (slot, note) in (first_slot..).zip(notes) {
            if note.shape == Shape::Vacant {
                continue;
            }
            let decoded = self.types.trace.events[slot];
            while let Some((span, rest)) = spans.split_first()
                && began_before(span, decoded.start, note.sequence)
            {
                self.add_recorded_span(span);
                spans = rest;
            }
            let (start, end) = self.advance(&decoded);
            // Built where it is used: a copy of a struct that was just patched in memory stalls the processor.
            let event = || Event { start, duration: end - start, ..decoded };
            let outlives_parent =
                note.shape == Shape::CrossingRange || self.enclosing.last().is_some_and(|parent| parent.end < end);
            if outlives_parent || decoded.flags.has(Flags::COUNTER | Flags::UNFINISHED) {
                self.add_unusual(event(), note.shape, outlives_parent);
            } else {
                self.add(event(), note.shape);
            }
        }
        for span in spans {
            self.add_recorded_span(span);
        }
        while !self.enclosing.is_empty() {
            self.close(true);
        }
    }

    /// Closes the scopes that ended before this event, and returns its start and end.
    #[inline(always)]
    fn advance(&mut self, event: &Event) -> (i64, i64) {
        // A counter that steps back must not put events out of order.
        let start = event.start.max(self.last_start);
        let end = event.end().max(start);
        self.last_start = start;
        let is_over = |scope: &Enclosing| scope.end < start || (scope.end == start && end > start);
        while self.enclosing.last().is_some_and(is_over) {
            self.close(false);
        }
        (start, end)
    }

    #[inline(always)]
    fn next_time(&mut self, time: i64) -> i64 {
        self.last_time = time.max(self.last_time + 1);
        self.last_time
    }

    #[inline(always)]
    fn add(&mut self, event: Event, shape: Shape) {
        let index = self.written;
        let has_producer = event.flags.has(Flags::PRODUCER);
        self.types.trace.events[index] = Event { start: self.next_time(event.start), duration: 0, ..event };
        self.written += 1;
        if shape != Shape::Instant {
            self.enclosing.push(Enclosing { index, end: event.end(), is_region: shape == Shape::Region, has_producer });
        } else if let Some(parent) = self.enclosing.last_mut() {
            parent.has_producer |= has_producer;
        }
    }

    #[inline(always)]
    fn close(&mut self, is_last: bool) {
        let Some(scope) = self.enclosing.pop() else { return };
        let end = self.next_time(scope.end);
        if let Some(parent) = self.enclosing.last_mut() {
            parent.has_producer |= scope.has_producer;
        }
        if scope.is_region {
            return self.stop_region(scope.index, end);
        }
        let event = &mut self.types.trace.events[scope.index];
        event.duration = end - event.start;
        if event.flags.has(Flags::ROOT) {
            let root = *event;
            if self.is_partial(&root, scope.has_producer, is_last) {
                self.types.trace.set_stat(scope.index, Stat::int(names::PARTIAL, 1));
            }
        }
    }

    /// Whether a step may have lost events: on its own thread, or on any if it handed work on.
    fn is_partial(&self, root: &Event, has_producer: bool, is_last: bool) -> bool {
        let Gaps { period_end, horizon, refused, has_holes, .. } = &self.gaps;
        if root.start < self.window_start || period_end.is_some_and(|end| root.end() > end) {
            return true;
        }
        // A range that began before the capture was cut to it, and one that was refused room may be of any earlier time.
        let may_lack_ranges = refused.as_ref().is_some_and(|refused| root.start <= *refused.end());
        if self.has_ranges && (root.start < PS_PER_NS || may_lack_ranges) {
            return true;
        }
        let may_have_lost_its_end = is_last && self.lacks_last_segment;
        if (has_producer || may_have_lost_its_end) && horizon.is_some_and(|horizon| root.start <= horizon) {
            return true;
        }
        let Some(refused) = refused else { return false };
        let met_refusal = root.start <= *refused.end() && (has_producer || root.end() >= *refused.start());
        met_refusal && (has_producer || is_last || *has_holes)
    }

    fn marker(&mut self, name: Str, start: i64) -> Event {
        Event { start, ty: self.types.get(name, None).ty, ..Event::default() }
    }

    fn stop_region(&mut self, start_marker: usize, time: i64) {
        let mut marker = self.marker(names::STOP_REGION, time);
        let trace = &mut *self.types.trace;
        if let Some(unfinished) = trace.stat(&trace.events[start_marker], names::UNFINISHED) {
            trace.set_stat_of(&mut marker, unfinished);
        }
        trace.events[self.written] = marker;
        self.written += 1;
    }

    fn mark_if_unfinished(&mut self, event: &mut Event) {
        if event.flags.has(Flags::UNFINISHED) {
            self.types.trace.set_stat_of(event, Stat::int(names::UNFINISHED, 1));
            self.unfinished += 1;
        }
    }

    #[inline(never)]
    fn add_unusual(&mut self, mut event: Event, shape: Shape, outlives_parent: bool) {
        self.mark_if_unfinished(&mut event);
        if event.flags.has(Flags::COUNTER) {
            self.counters.push(Event { flags: event.flags.without(Flags::IMPLIED_OP), ..event });
        } else if shape == Shape::Region {
            // Its markers must pair up on this thread, so it ends with its parent at the latest.
            let parent_end = self.enclosing.last().map_or(i64::MAX, |parent| parent.end);
            self.add(Event { duration: event.end().min(parent_end) - event.start, ..event }, shape);
        } else if outlives_parent {
            self.types.trace.set_stat_of(&mut event, Stat::int(names::ASYNC, 1));
            if self.only_overlaps(&event, shape) {
                self.push_span(event);
            } else {
                self.add_span(event, None);
            }
        } else {
            self.add(event, shape);
        }
    }

    /// Whether a range that cannot nest has no part in what it began in. On a track, and for a step, to begin while
    /// something else is going on is not to be begun by it.
    fn only_overlaps(&self, event: &Event, shape: Shape) -> bool {
        let is_range = matches!(shape, Shape::Range | Shape::CrossingRange);
        let is_held = self.enclosing.first().is_some_and(|outermost| outermost.end >= event.end());
        is_range && !is_held && (self.is_track || event.flags.has(Flags::ROOT))
    }

    #[inline(never)]
    fn add_recorded_span(&mut self, span: &Span) {
        let (start, end) = self.advance(&span.event);
        let mut event = Event { start, duration: end - start, ..span.event };
        self.mark_if_unfinished(&mut event);
        let has_lost_its_poll = span.enclosing_task != 0 && start < self.window_start;
        self.add_span(event, has_lost_its_poll.then_some(span.enclosing_task));
    }

    /// Leaves a marker where the span began, which keeps it in that step. Where a ring has overwritten the poll that it
    /// began in, the marker stands in for that poll of `task`.
    fn add_span(&mut self, mut span: Event, task: Option<u64>) {
        let has_parent = !self.enclosing.is_empty() || task.is_some();
        if has_parent && !span.flags.has(Flags::CONSUMER) {
            let link = SPAN_LINKS | self.spans.len() as u64;
            let mut marker = self.marker(names::SPAN_START, span.start);
            let trace = &mut *self.types.trace;
            trace.set_stat_of(&mut marker, Stat::int(names::PRODUCER_TYPE, link_type::GENERIC));
            trace.set_stat_of(&mut marker, Stat::uint(names::PRODUCER_ID, link));
            if let Some(task) = task {
                trace.set_stat_of(&mut marker, Stat::int(names::CONSUMER_TYPE, link_type::POLL));
                trace.set_stat_of(&mut marker, Stat::uint(names::CONSUMER_ID, task));
            }
            trace.set_stat_of(&mut span, Stat::int(names::CONSUMER_TYPE, link_type::GENERIC));
            trace.set_stat_of(&mut span, Stat::uint(names::CONSUMER_ID, link));
            self.add(marker, Shape::Instant);
            span.duration = (span.end() - self.last_time).max(0);
            span.start = self.last_time;
        }
        self.push_span(span);
    }

    fn push_span(&mut self, mut span: Event) {
        if span.flags.has(Flags::ROOT) && self.is_partial(&span, true, false) {
            self.types.trace.set_stat_of(&mut span, Stat::int(names::PARTIAL, 1));
        }
        self.spans.push(span);
    }

    fn end_line(&mut self, name: &str, system_id: Option<u64>, first_event: usize) {
        if self.written == first_event {
            return;
        }
        let trace = &mut *self.types.trace;
        let name = trace.strings.intern(name);
        let id = trace.lines.len() as i64 + 1;
        trace.lines.push(Line { id, name, system_id, events: first_event..self.written, ..Line::default() });
    }

    fn add_line(&mut self, name: &str, events: &[Event]) {
        let first_event = self.written;
        self.types.trace.events.extend_from_slice(events);
        self.written += events.len();
        self.end_line(name, None, first_event);
    }

    /// Spans get as few lines as hold them without touching.
    fn add_span_and_counter_lines(&mut self) {
        self.types.trace.events.truncate(self.written);
        let mut spans = std::mem::take(&mut self.spans);
        spans.sort_by_key(Event::order);
        for (index, lane) in lanes::pack(spans, |span| span.start..span.end() + 1).into_iter().enumerate() {
            self.add_line(&format!("spans {}", index + 1), &lane);
        }
        let mut counters = std::mem::take(&mut self.counters);
        counters.sort_by_key(Event::order);
        self.add_line(names::COUNTER_LINE, &counters);
    }
}

/// Whether the span began before the event of its thread that has this start and sequence number.
#[inline(always)]
fn began_before(span: &Span, start: i64, sequence: u8) -> bool {
    // Sequence numbers wrap.
    let is_numbered_before = || sequence.wrapping_sub(span.id.sequence) as i8 > 0;
    span.event.start < start || (span.event.start == start && is_numbered_before())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::model::Trace;

    /// Scopes as (start, end) in the order they were recorded, to the same after the pass.
    fn arrange(scopes: &[(i64, i64)]) -> Vec<(i64, i64)> {
        let mut trace = Trace::default();
        for &(start, end) in scopes {
            trace.events.push(Event { start, duration: (end - start).max(0), ..Event::default() });
        }
        let notes = vec![Note { shape: Shape::Scope, sequence: 0 }; scopes.len()];
        let slots = 0..scopes.len();
        let thread = Thread {
            closing_name: None,
            serial: 1,
            name: "main".into(),
            system_id: None,
            segments: Vec::new(),
            window_start: 0,
            slots,
        };
        Timeline::new(&mut Types::new(&mut trace), Gaps::default()).make_lines(
            &[thread],
            &notes,
            Vec::new(),
            Vec::new(),
        );
        trace.events.iter().map(|event| (event.start, event.end())).collect()
    }

    #[test]
    fn ties_are_broken_so_that_children_lie_strictly_inside() {
        let arranged = arrange(&[(1000, 3000), (1000, 3000), (3000, 3000), (3000, 4000)]);
        assert_eq!(arranged, [(1000, 3003), (1001, 3002), (3000, 3001), (3004, 4000)]);
    }

    #[test]
    fn a_clock_that_steps_back_gives_no_negative_duration() {
        let arranged = arrange(&[(9000, 2000), (3000, 4000), (8000, 12_000)]);
        assert_eq!(arranged, [(9000, 9003), (9001, 9002), (9004, 12_000)]);
    }
}
