//! What is kept of a chunk that is too old to keep: the scopes that reach into newer ones, with their `Thread` records
//! and late values. Newer events would lose their step without them.

use std::sync::atomic::Ordering::Relaxed;

use super::record::{EventId, Kind, Record, records};
use crate::platform::AtomicU64;

/// Knows what lies beyond the chunk: a ring that is reusing it, or a reader that is leaving it out.
pub trait Surroundings {
    /// The tick that a scope in the segment of this `Thread` record must outlast.
    fn kept_since(&self, lead: Record) -> u64;

    /// Whether this event, which has a late value in the segment, may have survived.
    fn may_have_survived(&self, event: EventId, lead: Record) -> bool;

    /// For a scope that outlasts its chunk, or had survived before.
    fn note(&mut self, scope: Record, survives: bool);
}

/// Where a record lies in its chunk.
#[derive(Clone, Copy, Default)]
struct Extent {
    offset: u16,
    words: u16,
}

/// How much more may be kept. Scopes and values have one each, so that no number of values can push out a scope.
#[derive(Clone, Copy)]
struct Room {
    records: usize,
    words: usize,
}

/// Up to `N` records. It does not allocate.
pub struct Survivors<const N: usize> {
    extents: [Extent; N],
    count: usize,
    for_scopes: Room,
    for_values: Room,
    /// The events that do not survive.
    pub lost: u64,
    /// The offset of a scope that is still open.
    pub open_scope: Option<usize>,
}

impl<const N: usize> Survivors<N> {
    /// With room for so many words of scopes, and of values.
    pub fn new(scope_words: usize, value_words: usize) -> Self {
        let [for_scopes, for_values] = [scope_words, value_words].map(|words| Room { records: N / 2, words });
        Self { extents: [Extent::default(); N], count: 0, for_scopes, for_values, lost: 0, open_scope: None }
    }

    /// The words that are left for scopes, and for values.
    pub fn room(&self) -> (usize, usize) {
        (self.for_scopes.words, self.for_values.words)
    }

    #[inline(always)]
    pub fn find(&mut self, chunk: &[AtomicU64], surroundings: &mut impl Surroundings) {
        let Some(mut lead) = records(chunk).next() else { return };
        let mut kept_since = u64::MAX;
        let mut last_lost = None;
        let mut lost = 0;
        for record in records(chunk) {
            if record.kind().is_event() {
                let end = record.end();
                if end.is_none() {
                    self.open_scope = Some(record.offset);
                }
                if end.is_none_or(|end| end > kept_since) && self.keep(lead, record) {
                    surroundings.note(record, true);
                    continue;
                }
                if lead.is_remnant() || end.is_none_or(|end| end > kept_since) {
                    surroundings.note(record, false);
                }
                last_lost = Some(record);
                lost += 1;
            } else if record.kind() == Kind::Thread {
                lead = record;
                kept_since = surroundings.kept_since(lead);
            } else if record.kind().is_late() {
                let event = record.late_id().event;
                let is_lost = last_lost.is_some_and(|lost: Record| lost.event_id(lead.owner().thread) == event);
                if !is_lost && surroundings.may_have_survived(event, lead) {
                    self.forget_replaced(chunk, record);
                    self.keep(lead, record);
                }
            }
        }
        self.lost = lost;
    }

    /// A value that is set again and again must not use up the room before its last setting.
    #[cold]
    fn forget_replaced(&mut self, chunk: &[AtomicU64], newer: Record) {
        let mut replaced = None;
        let mut kept = 0;
        for index in 0..self.count {
            let extent = self.extents[index];
            let older = records(&chunk[extent.offset.into()..]).next().filter(|older| older.kind().is_late());
            if older.is_some_and(|older| newer.replaces(older) || replaced == Some(older.late_id())) {
                replaced = older.map(Record::late_id);
                self.for_values.records += 1;
                self.for_values.words += usize::from(extent.words);
            } else {
                self.extents[kept] = extent;
                kept += 1;
            }
        }
        self.count = kept;
    }

    /// Keeps the record, after its segment's `Thread` record, if there is room.
    #[cold]
    fn keep(&mut self, lead: Record, record: Record) -> bool {
        let has_lead = self.extents[..self.count].last().is_some_and(|last| usize::from(last.offset) >= lead.offset);
        let added = if has_lead { &[record][..] } else { &[lead, record] };
        let words: usize = added.iter().map(|record| record.words.len()).sum();
        let room = if record.kind().is_late() { &mut self.for_values } else { &mut self.for_scopes };
        if added.len() > room.records || words > room.words {
            return false;
        }
        *room = Room { records: room.records - added.len(), words: room.words - words };
        for record in added {
            self.extents[self.count] = Extent { offset: record.offset as u16, words: record.words.len() as u16 };
            self.count += 1;
        }
        true
    }

    /// The words of the records, in order, with each `Thread` record marked as leading a remnant.
    pub fn words<'a>(&'a self, chunk: &'a [AtomicU64]) -> impl Iterator<Item = u64> + 'a {
        let kept =
            self.extents[..self.count].iter().filter_map(|extent| records(&chunk[extent.offset.into()..]).next());
        kept.flat_map(|record| {
            let header = record.header.with_flag(record.kind() == Kind::Thread);
            std::iter::once(header.0).chain(record.words[1..].iter().map(|word| word.load(Relaxed)))
        })
    }
}
