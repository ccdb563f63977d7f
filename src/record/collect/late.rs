//! Attaches the values that were recorded after their event.

use std::fmt::Write;

use traceme_core::__runtime::{Kind, LateId, Record, Stored, StoredLateKey, records};

use super::decode::{Decoded, Input, Span};
use super::plans::{self, Field, Plan, Plans};
use super::segments::Batch;
use super::targets::{Place, Target, Targets};
use super::types::Types;
use crate::trace::model::{Event, Flags, Stat, StatKind, names};

/// Replacing an argument searches them all, so an event cannot take any number.
pub const MOST_STATS: u16 = 1024;
/// The key of a site can have any length, and the mark of each value that was cut repeats it.
const LONGEST_MARKED_KEY: usize = 4096;

/// A batch and its thread, which the table of open spans lacks.
type WrittenBatch<'a> = (Option<u32>, &'a Batch<'a>);

struct LateValue<'a> {
    target: Target,
    record: Record<'a>,
    /// Whether it was not written by the thread that began the event. If so it is attached last: a persisted span's
    /// first values are written where it begins, and must not replace those that it ends with.
    is_from_elsewhere: bool,
}

/// Where one value goes.
#[derive(Clone, Copy)]
struct Destination {
    target: Target,
    field: Field,
    /// Whether the event's record said that the value would follow.
    is_announced: bool,
}

/// Text whose last piece has not come yet.
struct PartialText {
    id: LateId,
    destination: Destination,
    is_bytes: bool,
    bytes: Vec<u8>,
    next_piece: u32,
}

/// Returns how many values were lost or cut short.
pub fn attach(input: &Input, decoded: &mut Decoded, types: &mut Types) -> u64 {
    let mut batches = Vec::new();
    for thread in input.threads {
        batches.extend(thread.segments.iter().map(|segment| (Some(thread.serial), &segment.batch)));
    }
    // The table last, as it has whole what a full capture took only part of.
    batches.push((None, input.open_spans));
    batches.retain(|(_, batch)| batch.has_late_values);
    if batches.is_empty() {
        return decoded.counts.announced;
    }
    let mut targets = Targets::find(input, late_records(&batches).map(|(_, record)| record), decoded);
    let mut values = Vec::new();
    for (writer, record) in late_records(&batches) {
        let event = record.late_id().event;
        if let Some(target) = targets.get(event) {
            values.push(LateValue { target, record, is_from_elsewhere: writer != Some(event.thread) });
        }
    }
    drop(targets);
    // An event's stats move when they grow, unless they were the last to. So each event gets all its values at once.
    values.sort_by_key(|value| (value.target.place, value.is_from_elsewhere));

    let spans = &mut decoded.spans;
    let mut attacher = Attacher { types, plans: input.plans, spans, partial: Vec::new(), arrived: 0, lost: 0 };
    for of_one_event in values.chunk_by(|a, b| a.target.place == b.target.place) {
        for value in of_one_event {
            attacher.add(value.record, value.target);
        }
        attacher.finish_cut_texts();
    }
    attacher.lost + decoded.counts.announced.saturating_sub(attacher.arrived)
}

/// Each with the thread that wrote it. Sums are attached later.
fn late_records<'a>(batches: &[WrittenBatch<'a>]) -> impl Iterator<Item = (Option<u32>, Record<'a>)> {
    let all = batches.iter().flat_map(|(writer, batch)| records(batch.words).map(|record| (*writer, record)));
    all.filter(|(_, record)| record.kind().is_late() && !record.is_sum())
}

fn link_ids(list: &PartialText) -> Vec<u64> {
    if list.is_bytes {
        return list.bytes.as_chunks().0.iter().map(|id| u64::from_le_bytes(*id)).collect();
    }
    // Recordings of version 2 have them in hexadecimal.
    let parse = |digits: &[u8; 16]| u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    list.bytes.as_chunks().0.iter().map_while(parse).collect()
}

struct Attacher<'a, 'trace> {
    types: &'a mut Types<'trace>,
    plans: &'a Plans,
    spans: &'a mut [Span],
    /// Of the event that is getting its values.
    partial: Vec<PartialText>,
    /// Of the values that were announced.
    arrived: u64,
    lost: u64,
}

impl Attacher<'_, '_> {
    fn add(&mut self, record: Record, target: Target) {
        if record.kind() == Kind::More {
            return self.add_piece(record);
        }
        let (key, value) = record.late_value();
        let Some(destination) = self.destination(key, target) else { return };
        self.partial.retain(|replaced| replaced.destination.field != destination.field);
        let (text, is_bytes) = match value {
            Stored::Absent | Stored::Later => return,
            Stored::Int(number) => return self.set(destination, StatKind::Int, number as u64),
            Stored::Uint(number) => return self.set(destination, StatKind::Uint, number),
            Stored::Float(number) => return self.set(destination, StatKind::Float, number.to_bits()),
            Stored::Bool(flag) => return self.set(destination, StatKind::Bool, flag.into()),
            Stored::Str(text) => (text, false),
            Stored::Bytes(text) => (text, true),
        };
        let text = PartialText { id: record.late_id(), destination, is_bytes, bytes: text.to_bytes(), next_piece: 1 };
        if record.header.flag() {
            self.set_text(text);
        } else if self.partial.len() < MOST_STATS.into() {
            self.partial.push(text);
        } else {
            self.lost += 1;
        }
    }

    fn destination(&mut self, key: StoredLateKey, target: Target) -> Option<Destination> {
        Some(match key {
            StoredLateKey::OfSite(index) => {
                Destination { target, field: *self.plans.of(target.site).fields.get(index)?, is_announced: true }
            }
            StoredLateKey::Added(key) => {
                Destination { target, field: Field::new(key, self.types), is_announced: false }
            }
        })
    }

    /// A piece counts only straight after the one before it, so a value is never more than a prefix.
    fn add_piece(&mut self, record: Record) {
        let texts = &mut self.partial;
        let is_continued =
            |text: &PartialText| text.id == record.late_id() && text.next_piece == record.header.number();
        let Some(position) = texts.iter().position(is_continued) else { return };
        record.more_text().append_to(&mut texts[position].bytes);
        texts[position].next_piece += 1;
        if record.header.flag() {
            let whole = texts.remove(position);
            self.set_text(whole);
        }
    }

    /// Keeps what there is of each value that lacks its end, and marks it with an argument `KEY.cut`.
    fn finish_cut_texts(&mut self) {
        for mut text in std::mem::take(&mut self.partial) {
            if !text.is_bytes {
                let whole_characters = text.bytes.utf8_chunks().next().map_or(0, |chunk| chunk.valid().len());
                text.bytes.truncate(whole_characters);
            }
            let Destination { target, field, .. } = text.destination;
            self.set_text(text);
            let strings = &mut self.types.trace.strings;
            let key = match field {
                Field::Stat(key) => &strings[key],
                Field::Link { .. } => "consumes",
                Field::Name => "name",
            };
            let key = &key[..key.floor_char_boundary(LONGEST_MARKED_KEY)];
            let mark = Field::Stat(strings.intern(&format!("{key}.cut")));
            self.set(Destination { target, field: mark, is_announced: false }, StatKind::Bool, 1);
            self.lost += 1;
        }
    }

    fn set_text(&mut self, text: PartialText) {
        if let Field::Link { .. } = text.destination.field {
            self.set_links(text.destination, &link_ids(&text));
        } else if text.is_bytes {
            let bits = self.types.add_bytes(text.bytes);
            self.set(text.destination, StatKind::Bytes, bits);
        } else {
            let id = self.types.trace.strings.intern(&String::from_utf8_lossy(&text.bytes));
            self.set(text.destination, StatKind::Str, id.0.into());
        }
    }

    /// The first is the event's link as any reader knows it. The others go in a stat of their own.
    fn set_links(&mut self, destination: Destination, ids: &[u64]) {
        let mut ids = ids.iter().copied();
        let Some(first) = ids.next() else {
            self.arrived += u64::from(destination.is_announced);
            return;
        };
        self.set(destination, StatKind::Uint, first);
        let mut further = String::new();
        for id in ids {
            let separator = if further.is_empty() { "" } else { "," };
            _ = write!(further, "{separator}{id}");
        }
        if !further.is_empty() {
            let text = self.types.trace.strings.intern(&further);
            let field = Field::Stat(names::FURTHER_CONSUMER_IDS);
            self.set(Destination { field, is_announced: false, ..destination }, StatKind::Str, text.0.into());
        }
    }

    fn event(&mut self, place: Place) -> &mut Event {
        match place {
            Place::Slot(index) => &mut self.types.trace.events[index as usize],
            Place::Span(index) => &mut self.spans[index as usize].event,
        }
    }

    fn set(&mut self, destination: Destination, kind: StatKind, bits: u64) {
        let Destination { target, field, is_announced } = destination;
        self.arrived += u64::from(is_announced);
        let mut event = *self.event(target.place);
        let trace = &mut *self.types.trace;
        match field {
            Field::Name => {
                let plan: &Plan = self.plans.of(target.site);
                let named = self.types.named_by(Stat { key: names::EMPTY, kind, bits }, plan.site);
                event.ty = named.ty;
                event.flags = event.flags.without(Flags::IMPLIED_OP) | named.flags;
            }
            Field::Link { ty, id } => {
                trace.set_stat_of(&mut event, ty);
                trace.set_stat_of(&mut event, Stat { key: id, kind, bits });
            }
            Field::Stat(key) if event.stat_count < MOST_STATS || trace.stat(&event, key).is_some() => {
                trace.set_stat_of(&mut event, plans::stat(key, kind, bits));
            }
            Field::Stat(_) => self.lost += 1,
        }
        *self.event(target.place) = event;
    }
}
