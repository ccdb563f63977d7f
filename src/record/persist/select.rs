//! Puts a recording together from its chunks in memory and on the disk, reading only those that are wanted.

use std::cmp::Reverse;
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::{HashMap, HashSet};
use traceme_core::__runtime::{Anchor, EventId, Kind, Record, append_words, records, site_ids};

use super::io::{Storage, atomic};
use super::layout::{Contents, Times};
use super::stored::{Index, OpenSpans, Slot, Unreadable};
use super::summary::Summary;
use crate::record::collect::Keep;
use crate::record::recording::{Chunks, Recording};

/// A span may be written into a chunk this long before its table shows it.
const LISTING_MARGIN_NS: u64 = 100_000_000;

pub struct Selection {
    /// The period to read, on the steady clock.
    pub period: RangeInclusive<u64>,
    pub keep: Keep,
    pub most_bytes: usize,
}

enum Whereabouts<'a> {
    InMemory(&'a [AtomicU64]),
    OnDisk(Slot),
}

struct Candidate<'a> {
    whereabouts: Whereabouts<'a>,
    times: Times,
    words: usize,
    events: u64,
}

/// All of a recording's chunks, none of them read yet.
pub struct Catalogue<'a> {
    storage: &'a dyn Storage,
    candidates: Vec<Candidate<'a>>,
    nominal_ns_per_tick: f64,
}

/// What the last moments of a recording say of how it ended.
pub struct Ending {
    pub open_spans: Vec<AtomicU64>,
    pub last_tick: u64,
}

impl<'a> Catalogue<'a> {
    /// Lists the chunks. Take `in_memory` before reading `index`, so that a chunk which moved meanwhile is in both.
    pub fn new(in_memory: &'a Chunks, storage: &'a dyn Storage, index: &Index, nominal_ns_per_tick: f64) -> Self {
        let mut candidates = Vec::new();
        let mut owners = HashSet::default();
        for chunk in in_memory.iter() {
            let Some(Summary { owner, times, events, .. }) = Summary::of(chunk, nominal_ns_per_tick) else { continue };
            // It may have grown since it was copied, but only by what came after the reader began.
            owners.insert(Contents::Chunk(owner));
            candidates.push(Candidate {
                whereabouts: Whereabouts::InMemory(chunk),
                times,
                words: chunk.len(),
                events: events.into(),
            });
        }
        for slot in index.chunks().filter(|slot| !owners.contains(&slot.entry.contents)) {
            let entry = slot.entry;
            let whereabouts = Whereabouts::OnDisk(*slot);
            candidates.push(Candidate {
                whereabouts,
                times: entry.times,
                words: entry.words.into(),
                events: entry.events.into(),
            });
        }
        Self { storage, candidates, nominal_ns_per_tick }
    }

    /// Drops the chunks whose events all began after `steady_ns`, for a recording of a moment that has passed.
    pub fn forget_those_begun_after(&mut self, steady_ns: u64) {
        self.candidates.retain(|candidate| candidate.times.earliest_ns <= steady_ns);
    }

    fn visit(&self, candidate: &Candidate, mut visit: impl FnMut(&[AtomicU64])) -> Result<(), Unreadable> {
        match &candidate.whereabouts {
            Whereabouts::InMemory(words) => visit(words),
            Whereabouts::OnDisk(slot) => visit(&atomic(slot.read(self.storage)?)),
        }
        Ok(())
    }

    /// Brings a list of open spans up to date, by the spans that began and ended since. `near` is a moment close to the
    /// list's.
    pub fn ending(&self, listed: &OpenSpans, near: Anchor, known_sites: &KnownSites) -> Ending {
        // A span that began before this is listed or has ended, perhaps in a chunk that is too old to be searched.
        let unlisted_ns = listed.at_ns.saturating_sub(LISTING_MARGIN_NS);
        let unlisted_tick = self.tick_no_later_than(unlisted_ns, near);
        // Search further back, as that tick may be early.
        let since_ns = unlisted_ns.saturating_sub(LISTING_MARGIN_NS);
        let mut open: HashMap<EventId, Vec<AtomicU64>> = HashMap::default();
        let mut ended = HashSet::default();
        let mut last_tick = 0;
        // Most spans end before another begins, and need not be remembered.
        let mut last_begun = None;
        for record in records(&listed.words) {
            if record.kind().is_span() && known_sites.has(record) {
                append_words(record.words, open.entry(record.event_id(0)).or_default());
            } else if let Some(words) = open.get_mut(&record.late_id().event).filter(|_| record.kind().is_late()) {
                append_words(record.words, words);
            }
        }
        let mut note = |record: Record| {
            if record.kind() == Kind::Begun && known_sites.has(record) {
                let span = Record { header: record.header.as_span(), ..record };
                last_tick = last_tick.max(span.start());
                last_begun = Some(span.event_id(0));
                let has_ended = ended.remove(&span.event_id(0));
                if !has_ended && span.start() >= unlisted_tick {
                    open.entry(span.event_id(0)).or_insert_with(|| with_own_header(span));
                }
            } else if record.kind().is_event() {
                last_tick = last_tick.max(record.end().unwrap_or(record.start()));
                if record.kind().is_span() {
                    open.remove(&record.event_id(0));
                    // Its beginning may be in a chunk that comes later in this search.
                    if last_begun != Some(record.event_id(0)) {
                        ended.insert(record.event_id(0));
                    }
                }
            }
        };
        for candidate in self.candidates.iter().filter(|candidate| candidate.is_recent(since_ns)) {
            // One that cannot be read is counted if it is selected.
            let _ = self.visit(candidate, |chunk| {
                for record in records(chunk) {
                    note(record);
                }
            });
        }
        let mut open: Vec<_> = open.into_iter().collect();
        open.sort_by_key(|(id, _)| (id.start, id.thread, id.sequence));
        Ending { open_spans: open.into_iter().flat_map(|(_, words)| words).collect(), last_tick }
    }

    fn tick_no_later_than(&self, steady_ns: u64, near: Anchor) -> u64 {
        let ticks_before =
            near.steady_ns.saturating_sub(steady_ns) as f64 / self.nominal_ns_per_tick * Anchor::RATE_MARGIN;
        near.ticks.saturating_sub(ticks_before as u64)
    }

    /// Gives the recording its chunks, and adds the events that it does without to its losses. Returns how many of
    /// those were in damaged slots, which count as dropped.
    pub fn select(mut self, recording: &mut Recording, selection: &Selection, known_sites: &KnownSites) -> u64 {
        match selection.keep {
            Keep::Earliest => self.candidates.sort_by_key(|candidate| candidate.times.begun_ns),
            _ => {
                self.candidates.sort_by_key(|candidate| Reverse((candidate.times.latest_ns, candidate.times.begun_ns)))
            }
        }
        let is_in_period = |candidate: &&Candidate| {
            candidate.times.latest_ns >= *selection.period.start()
                && candidate.times.earliest_ns <= *selection.period.end()
        };
        let wanted_words: usize = self.candidates.iter().filter(is_in_period).map(|candidate| candidate.words).sum();
        recording.chunks = Chunks::default();
        recording.losses.is_from_disk = true;
        let mut room = recording.chunks.reserve_up_to(wanted_words.min(selection.most_bytes / 8));
        let mut damaged = 0;
        let mut kept = Vec::new();
        for candidate in &self.candidates {
            let losses = &mut recording.losses;
            if !is_in_period(&candidate) {
                losses.outside_period += candidate.events;
                continue;
            }
            if candidate.words > room {
                room = 0;
                candidate.count_as_unread(recording, selection.keep);
                continue;
            }
            room -= candidate.words;
            let mut unknown = 0;
            let outcome = self.visit(candidate, |chunk| unknown = copy_collectable(chunk, known_sites, &mut kept));
            match outcome {
                Ok(()) => recording.chunks.push_copy(&kept),
                Err(Unreadable::Replaced) => {
                    losses.overwritten += candidate.events;
                    losses.horizon = losses.horizon.max(Some(candidate.times.written_ns));
                }
                Err(Unreadable::Damaged) => {
                    damaged += candidate.events;
                    losses.add_refusal(candidate.times.begun_ns..=candidate.times.written_ns);
                }
            }
            damaged += unknown;
        }
        recording.losses.dropped += damaged;
        damaged
    }
}

impl Candidate<'_> {
    /// Whether any of its records was written, or any of its scopes ended, at this time or later.
    fn is_recent(&self, since_ns: u64) -> bool {
        self.times.latest_ns >= since_ns
    }

    fn count_as_unread(&self, recording: &mut Recording, keep: Keep) {
        let losses = &mut recording.losses;
        if keep == Keep::Earliest {
            losses.dropped += self.events;
            losses.add_refusal(self.times.begun_ns..=u64::MAX);
        } else {
            losses.left_out += self.events;
            losses.horizon = losses.horizon.max(Some(self.times.written_ns.min(recording.until.steady_ns)));
        }
    }
}

fn with_own_header(record: Record) -> Vec<AtomicU64> {
    let mut words = Vec::new();
    append_words(record.words, &mut words);
    words[0].store(record.header.0, Relaxed);
    words
}

/// Replaces `copy` with the records that the collector takes. Returns how many events had a site that is not known.
fn copy_collectable(chunk: &[AtomicU64], known_sites: &KnownSites, copy: &mut Vec<AtomicU64>) -> u64 {
    copy.clear();
    let mut unknown = 0;
    let mut uncopied = 0;
    let mut end = 0;
    for record in records(chunk) {
        end = record.offset + record.words.len();
        let is_unknown = record.kind().is_event() && !known_sites.has(record);
        if is_unknown || record.kind() == Kind::Begun {
            append_words(&chunk[uncopied..record.offset], copy);
            uncopied = end;
            unknown += u64::from(is_unknown);
        }
    }
    append_words(&chunk[uncopied..end], copy);
    unknown
}

/// Which site ids a table has, as a flag for each id.
pub struct KnownSites(Vec<bool>);

impl KnownSites {
    pub fn of(table: &[AtomicU64]) -> Self {
        let mut is_known = vec![false; table.len()];
        for id in site_ids(table) {
            is_known[id as usize] = true;
        }
        Self(is_known)
    }

    fn has(&self, record: Record) -> bool {
        self.0.get(record.header.number() as usize) == Some(&true)
    }
}
