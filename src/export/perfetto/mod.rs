//! Perfetto's protobuf: a packet for each track, and one for each start and end of a slice.

mod interner;
mod schema;

use std::io::{self, Write};

use foldhash::HashMap;

use self::interner::Interner;
use self::schema::{TRACE_PACKET, annotation, descriptor, event, owner, packet};
use super::chunks::Chunks;
use super::content;
use super::layout::{Layout, Process};
use super::track::{self, Boundary, Slice, Track, TrackKind};
use crate::trace::files::wire::Sink;
use crate::trace::model::{Trace, Value};

/// Writes one host's packets.
pub fn write(layout: &Layout, out: &mut Chunks<impl Write>) -> io::Result<()> {
    // Each host is a sequence, with interned names of its own.
    let sequence = Sequence(u64::from(layout.processes[0].id) + 1);
    sequence.put_packet(&mut out.bytes, |out| out.number(packet::SEQUENCE_FLAGS, packet::STATE_CLEARED));
    for (position, process) in layout.processes.iter().enumerate() {
        let notes = if position == 0 { &layout.notes[..] } else { &[] };
        sequence.put_descriptor(&mut out.bytes, process.id, |out| describe_process(out, process, notes));
    }
    for track in &layout.tracks {
        sequence.put_descriptor(&mut out.bytes, track.id, |out| describe_track(out, track));
    }

    let trace = layout.trace;
    let mut events = EventWriter { trace, sequence, interner: Interner::new(trace), arrow_ends: arrow_ends(layout) };
    for track in &layout.tracks {
        track::walk(&track.slices, |boundary| {
            events.put_boundary(&mut out.bytes, track, boundary);
            out.pass_on()
        })?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Sequence(u64);

impl Sequence {
    fn put_packet(self, out: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>)) {
        out.message(TRACE_PACKET, |out| {
            out.number(packet::SEQUENCE_ID, self.0);
            body(out);
        });
    }

    fn put_descriptor(self, out: &mut Vec<u8>, id: u32, body: impl FnOnce(&mut Vec<u8>)) {
        self.put_packet(out, |out| {
            out.message(packet::TRACK_DESCRIPTOR, |out| {
                out.number(descriptor::UUID, id.into());
                body(out);
            });
        });
    }
}

fn describe_process(out: &mut Vec<u8>, process: &Process, notes: &[String]) {
    out.nonempty(descriptor::DESCRIPTION, notes.join(". "));
    out.message(descriptor::PROCESS, |out| {
        out.number(owner::PID, process.id.into());
        out.bytes(owner::PROCESS_NAME, process.name.as_bytes());
        for note in notes {
            out.bytes(owner::PROCESS_LABELS, note.as_bytes());
        }
    });
}

fn describe_track(out: &mut Vec<u8>, track: &Track) {
    if track.kind == TrackKind::Thread {
        out.message(descriptor::THREAD, |out| {
            out.number(owner::PID, track.process.into());
            out.number(owner::TID, track.thread_id.into());
            out.bytes(owner::THREAD_NAME, track.name.as_bytes());
        });
        return;
    }
    out.number(descriptor::PARENT_UUID, track.process.into());
    out.bytes(descriptor::NAME, track.name.as_bytes());
    if track.kind == TrackKind::Counter {
        out.bytes(descriptor::COUNTER, &[]);
    }
}

struct ArrowEnd {
    /// `FLOW_IDS` or `TERMINATING_FLOW_IDS`.
    field: u64,
    arrow: u64,
}

/// By event, the arrows that start or end at it.
fn arrow_ends(layout: &Layout) -> HashMap<usize, Vec<ArrowEnd>> {
    let mut ends = HashMap::<usize, Vec<ArrowEnd>>::default();
    for arrow in &layout.arrows {
        let producer = layout.slice_at(arrow.from);
        let consumer = layout.slice_at(arrow.to);
        // Perfetto takes events in the order of time, and ignores the end of a flow that has not begun.
        let field = if consumer.start > producer.start { event::TERMINATING_FLOW_IDS } else { event::FLOW_IDS };
        ends.entry(producer.index).or_default().push(ArrowEnd { field: event::FLOW_IDS, arrow: arrow.id });
        ends.entry(consumer.index).or_default().push(ArrowEnd { field, arrow: arrow.id });
    }
    ends
}

struct EventWriter<'a> {
    trace: &'a Trace,
    sequence: Sequence,
    interner: Interner<'a>,
    arrow_ends: HashMap<usize, Vec<ArrowEnd>>,
}

impl EventWriter<'_> {
    fn put_boundary(&mut self, out: &mut Vec<u8>, track: &Track, boundary: Boundary) {
        let time_ns = match boundary {
            Boundary::Start(position) => track.slices[position].start,
            Boundary::End(position) => track.slices[position].end,
        };
        self.sequence.put_packet(out, |out| {
            out.number(packet::TIMESTAMP, time_ns as u64);
            out.number(packet::SEQUENCE_FLAGS, packet::NEEDS_STATE);
            out.message(packet::TRACK_EVENT, |out| {
                out.number(event::TRACK_UUID, track.id.into());
                match boundary {
                    Boundary::Start(position) => self.put_start(out, track.kind, &track.slices[position]),
                    Boundary::End(_) => out.number(event::TYPE, event::SLICE_END),
                }
            });
            self.interner.put_fresh(out);
        });
    }

    fn put_start(&mut self, out: &mut Vec<u8>, kind: TrackKind, slice: &Slice) {
        match kind {
            TrackKind::Counter => self.put_counter_value(out, slice),
            TrackKind::Steps => self.put_slice(out, kind, slice),
            TrackKind::Thread | TrackKind::Async => {
                self.put_slice(out, kind, slice);
                self.put_arrow_ends(out, slice);
            }
        }
    }

    fn put_counter_value(&self, out: &mut Vec<u8>, slice: &Slice) {
        out.number(event::TYPE, event::COUNTER);
        let value = self.trace.counter_value(&self.trace.events[slice.index]);
        if let Some(whole) = value.and_then(Value::as_i64) {
            out.number(event::COUNTER_VALUE, whole as u64);
        } else if let Some(number) = value.and_then(Value::as_f64) {
            out.fixed(event::DOUBLE_COUNTER_VALUE, number.to_bits());
        }
    }

    fn put_slice(&mut self, out: &mut Vec<u8>, kind: TrackKind, slice: &Slice) {
        let trace = self.trace;
        out.number(event::TYPE, if slice.interval().is_instant() { event::INSTANT } else { event::SLICE_BEGIN });
        out.number(event::NAME_IID, self.interner.event_name(content::name(trace, kind, slice)));
        if let Some(category) = content::category(trace, kind, slice) {
            out.bytes(event::CATEGORIES, category.as_bytes());
        }
        let shown = content::event_of(trace, kind, slice);
        if let Some(site) = trace.site_of(shown) {
            out.number(event::SOURCE_LOCATION_IID, self.interner.source_location(site));
        }
        content::visit_arguments(trace, shown, |key, value| {
            put_annotation(out, self.interner.annotation_name(key), value);
        });
    }

    fn put_arrow_ends(&self, out: &mut Vec<u8>, slice: &Slice) {
        let Some(ends) = self.arrow_ends.get(&slice.index) else { return };
        for end in ends {
            out.fixed(end.field, end.arrow);
        }
    }
}

fn put_annotation(out: &mut Vec<u8>, name_id: u64, value: Value) {
    out.message(event::ANNOTATIONS, |out| {
        out.number(annotation::NAME_IID, name_id);
        match value {
            Value::Int(number) => out.number(annotation::INT, number as u64),
            Value::Uint(number) => out.number(annotation::UINT, number),
            Value::Float(number) => out.fixed(annotation::DOUBLE, number.to_bits()),
            Value::Bool(flag) => out.number(annotation::BOOL, flag.into()),
            Value::Str(text) => out.bytes(annotation::STRING, text.as_bytes()),
            Value::Bytes(_) => out.bytes(annotation::STRING, value.to_string().as_bytes()),
        }
    });
}
