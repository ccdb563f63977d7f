//! The segments of a chunk, and what is left of them when a chunk is too old to keep.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::Relaxed;

use super::anchor::Anchor;
use super::chunks::append_words;
use super::record::{EventId, Kind, LateId, Owner, Record, records};
use crate::platform::AtomicU64;

/// The records that one thread wrote one after another.
#[derive(Clone, Copy)]
pub struct SegmentWords<'a> {
    /// Its `Thread` record.
    pub lead: Record<'a>,
    pub body: &'a [AtomicU64],
}

pub fn segments(chunk: &[AtomicU64]) -> impl Iterator<Item = SegmentWords<'_>> {
    let mut rest = chunk;
    std::iter::from_fn(move || {
        let lead = records(rest).next().filter(|lead| lead.kind() == Kind::Thread)?;
        let after_lead = &rest[lead.words.len()..];
        let next_lead = records(after_lead).find(|record| record.kind() == Kind::Thread);
        let body;
        (body, rest) = after_lead.split_at(next_lead.map_or(after_lead.len(), |next| next.offset));
        Some(SegmentWords { lead, body })
    })
}

/// A span's record lies where it ended, which may be long after that.
pub fn has_span_begun_by(words: &[AtomicU64], tick: u64) -> bool {
    records(words).any(|record| record.kind().is_span() && record.start() <= tick)
}

impl SegmentWords<'_> {
    /// The tick of its last record: the start of a scope, or the end of a span.
    pub fn last_tick(self) -> u64 {
        let mut last = self.lead.start();
        for record in records(self.body) {
            if record.kind().is_span() {
                last = last.max(record.end().unwrap_or(0));
            } else if record.kind().is_event() {
                last = last.max(record.start());
            }
        }
        last
    }

    /// By the steady clock. It may be a little late, and is never early.
    pub fn ns_of(self, ticks: u64, nominal_ns_per_tick: f64) -> u64 {
        let elapsed_ns = Anchor::longest_ns(ticks.saturating_sub(self.lead.start()), nominal_ns_per_tick);
        self.lead.steady_ns().saturating_add(elapsed_ns)
    }
}

/// Orders a thread's records as they were written, whatever the order in which their chunks are read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    owner: Owner,
    arrival: usize,
}

/// One key of one event.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ValueName {
    event: EventId,
    key_code: u32,
    key_text: Vec<u8>,
}

struct Setting {
    position: Position,
    /// With its pieces, and the `Thread` record that may be kept for it alone.
    words: usize,
}

/// What is left of chunks that are too old to keep: the scopes that reach into newer ones, as a ring carries them over.
pub struct Remnants {
    /// The scopes, the late values, and the `Thread` records that lead them.
    kept: BTreeMap<Position, Vec<AtomicU64>>,
    /// The latest setting of each value, which is the only one kept.
    settings: HashMap<ValueName, Setting>,
    /// Counts the positions that were given out.
    arrivals: usize,
    /// Scopes and values each have `most_words`, so that no number of values can push out a scope.
    scope_words: usize,
    value_words: usize,
    pub lost_events: u64,
    /// By the steady clock, the time up to which they were lost.
    pub horizon: Option<u64>,
    most_words: usize,
    /// By thread: the tick on which its first kept segment began.
    kept_since: HashMap<u32, u64>,
    until: Anchor,
    nominal_ns_per_tick: f64,
}

impl Remnants {
    /// Each remnant has at most this many scopes. A thread nests far fewer, unless it leaks their guards.
    const MOST_SCOPES: usize = 256;

    /// For chunks that are older than those `kept`, in a recording that ends at `until`.
    pub fn new<'a>(
        kept: impl Iterator<Item = &'a [AtomicU64]>,
        until: Anchor,
        nominal_ns_per_tick: f64,
        most_words: usize,
    ) -> Self {
        let mut kept_since = HashMap::new();
        for segment in kept.flat_map(segments).filter(|segment| !segment.lead.is_remnant()) {
            let since = kept_since.entry(segment.lead.owner().thread).or_insert(until.ticks);
            *since = segment.lead.start().min(*since);
        }
        Self {
            kept: BTreeMap::new(),
            settings: HashMap::new(),
            arrivals: 0,
            scope_words: 0,
            value_words: 0,
            lost_events: 0,
            horizon: None,
            most_words,
            kept_since,
            until,
            nominal_ns_per_tick,
        }
    }

    /// The tick that a scope of this thread must outlast to be kept.
    pub fn kept_since(&self, thread: u32) -> u64 {
        self.kept_since.get(&thread).copied().unwrap_or(self.until.ticks)
    }

    /// Segments, as in a chunk.
    pub fn into_words(self) -> Vec<AtomicU64> {
        let mut words = Vec::new();
        let mut lead = Vec::new();
        for kept in self.kept.into_values() {
            if records(&kept).next().is_some_and(|record| record.kind() == Kind::Thread) {
                // It waits for a record to lead, as all of its own may have been replaced.
                lead = kept;
            } else {
                words.append(&mut lead);
                words.extend(kept);
            }
        }
        words
    }

    pub fn add(&mut self, chunk: &[AtomicU64]) {
        for segment in segments(chunk) {
            self.add_segment(segment);
        }
    }

    fn add_segment(&mut self, segment: SegmentWords) {
        let lead = segment.lead;
        let outlasts = self.kept_since(lead.owner().thread);
        let lead_position = self.next_position(lead);
        let mut kept_starts = Vec::new();
        let mut last_lost = None;
        // The values that more pieces will follow.
        let mut partial = HashMap::new();
        for record in records(segment.body) {
            if record.kind().is_event() {
                let has_room = self.scope_words < self.most_words && kept_starts.len() < Self::MOST_SCOPES;
                if has_room && record.end().is_none_or(|end| end > outlasts) {
                    kept_starts.push(record.start());
                    self.add_scope(record, lead);
                } else {
                    last_lost = Some(record);
                    self.lost_events += 1;
                }
            } else if record.kind() == Kind::Late {
                let event = record.late_id().event;
                let is_lost = last_lost.is_some_and(|lost| lost.event_id(lead.owner().thread) == event);
                // One from before the segment may be any older remnant's.
                if !is_lost && (event.start < lead.start() || kept_starts.contains(&event.start)) {
                    self.add_value(record, lead, &mut partial);
                }
            } else if record.kind() == Kind::More {
                self.add_piece(record, &partial);
            }
        }
        if self.arrivals > lead_position.arrival {
            if !kept_starts.is_empty() {
                self.scope_words += lead.words.len();
            }
            let words = self.kept.entry(lead_position).or_default();
            append_words(lead.words, words);
            words[0].store(lead.header.with_flag(true).0, Relaxed);
        }
        let last_ns = segment.ns_of(segment.last_tick(), self.nominal_ns_per_tick);
        self.horizon = self.horizon.max(Some(last_ns.min(self.until.steady_ns)));
    }

    fn next_position(&mut self, lead: Record) -> Position {
        self.arrivals += 1;
        Position { owner: lead.owner(), arrival: self.arrivals }
    }

    fn add_scope(&mut self, record: Record, lead: Record) {
        let position = self.next_position(lead);
        append_words(record.words, self.kept.entry(position).or_default());
        self.scope_words += record.words.len();
    }

    fn add_value(&mut self, record: Record, lead: Record, partial: &mut HashMap<LateId, ValueName>) {
        let id = record.late_id();
        let name =
            ValueName { event: id.event, key_code: record.header.number(), key_text: record.key_text().to_bytes() };
        if self.settings.get(&name).is_some_and(|setting| setting.position.owner > lead.owner()) {
            return;
        }
        if let Some(replaced) = self.settings.remove(&name) {
            self.kept.remove(&replaced.position);
            self.value_words -= replaced.words;
        }
        if self.value_words >= self.most_words {
            return;
        }
        let setting = Setting { position: self.next_position(lead), words: lead.words.len() + record.words.len() };
        append_words(record.words, self.kept.entry(setting.position).or_default());
        self.value_words += setting.words;
        if !record.header.flag() {
            partial.insert(id, name.clone());
        }
        self.settings.insert(name, setting);
    }

    fn add_piece(&mut self, record: Record, partial: &HashMap<LateId, ValueName>) {
        let Some(setting) = partial.get(&record.late_id()).and_then(|name| self.settings.get_mut(name)) else { return };
        if self.value_words < self.most_words {
            append_words(record.words, self.kept.entry(setting.position).or_default());
            setting.words += record.words.len();
            self.value_words += record.words.len();
        }
    }
}
