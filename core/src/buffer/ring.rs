//! Decides which sealed chunks a ring may reuse, and what survives the reuse.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::block::WHOLE_WORDS;
use super::chunk::{Chunk, State};
use crate::format::{END, Header, Kind, OPEN, Owner, Record, records};
use crate::platform::{AtomicU64, AtomicUsize, LONG_SCOPE_SLOTS, THREAD_SLOTS, zeroed_struct};

const MOST_CARRIED_RECORDS: usize = 64;
const MOST_CARRIED_WORDS: usize = WHOLE_WORDS / 8;

/// Where the hand is.
#[derive(Clone, Copy)]
pub struct Lap {
    pub turn: u64,
    /// In blocks.
    pub length: usize,
    pub spares_shares: bool,
}

zeroed_struct! {
    /// The start ticks of scopes that the ring has passed and kept. Their late values are kept too, in whichever chunk.
    struct LongScopes {
        starts: [AtomicU64; LONG_SCOPE_SLOTS],
    }
}

impl LongScopes {
    /// A scope takes whichever of two places is free.
    fn places(&self, start: u64) -> [&AtomicU64; 2] {
        let slots = LONG_SCOPE_SLOTS as u64;
        [start % slots, start / slots % slots].map(|index| &self.starts[index as usize])
    }

    fn has(&self, start: u64) -> bool {
        self.places(start).iter().any(|place| place.load(Relaxed) == start)
    }

    fn add(&self, start: u64) {
        let [first, second] = self.places(start);
        if !self.has(start) && first.compare_exchange(0, start, Relaxed, Relaxed).is_err() {
            second.store(start, Relaxed);
        }
    }

    fn remove(&self, start: u64) {
        for place in self.places(start) {
            if place.load(Relaxed) == start {
                place.store(0, Relaxed);
            }
        }
    }

    /// For a chunk that an open scope keeps from being reused.
    fn add_all_in(&self, chunk: Chunk) {
        let sealed_ticks = chunk.status.sealed_ticks.load(Relaxed);
        for record in records(chunk.published()) {
            if record.kind().is_event() && record.end().is_none_or(|end| end > sealed_ticks) {
                self.add(record.start());
            }
        }
    }
}

zeroed_struct! {
    pub struct Ring {
        /// By thread serial: the `Owner` of the thread's newest segment.
        progress: [AtomicU64; THREAD_SLOTS],
        threads: AtomicUsize,
        long_scopes: LongScopes,
        overwritten: AtomicU64,
        horizon_ns: AtomicU64,
    }
}

impl Ring {
    pub fn reset(&self) {
        for word in self.progress.iter().chain(&self.long_scopes.starts).chain([&self.overwritten, &self.horizon_ns]) {
            word.store(0, Relaxed);
        }
        self.threads.store(0, Relaxed);
    }

    pub fn overwritten(&self) -> u64 {
        self.overwritten.load(Relaxed)
    }

    pub fn horizon_ns(&self) -> Option<u64> {
        Some(self.horizon_ns.load(Relaxed)).filter(|horizon| *horizon > 0)
    }

    fn progress(&self, thread: u32) -> &AtomicU64 {
        &self.progress[thread as usize % THREAD_SLOTS]
    }

    pub fn note_progress(&self, owner: Owner) {
        if self.progress(owner.thread).swap(owner.pack(), Relaxed) == 0 {
            self.threads.fetch_add(1, Relaxed);
        }
    }

    /// Half of the ring is split evenly between threads: however busy the others, each keeps its newest chunks.
    fn is_within_share(&self, chunk: Chunk, length: usize) -> bool {
        let owner = chunk.owner();
        let newest = Owner::unpack(self.progress(owner.thread).load(Relaxed));
        let share = length / (2 * self.threads.load(Relaxed).max(1));
        newest.thread == owner.thread && (newest.segment.wrapping_sub(owner.segment) as usize) < share
    }

    /// Makes the caller the writer of `chunk`, unless it is recent, within its thread's share, held by a snapshot, or
    /// has an open scope.
    pub fn recycle(&self, chunk: Chunk, capture: u32, lap: Lap) -> bool {
        let Some(sealed) = chunk.sealed(capture) else { return false };
        if chunk.used() == 0 {
            return chunk.reuse(sealed, || ());
        }
        if chunk.status.holds.load(Relaxed) > 0 {
            return false;
        }
        let age = lap.turn.saturating_sub(chunk.status.sealed_turn.load(Relaxed));
        let is_recent = age < lap.length as u64 * 3 / 4;
        if is_recent || (lap.spares_shares && self.is_within_share(chunk, lap.length)) || Pin::holds(chunk, sealed) {
            return false;
        }
        let mut survivors = Survivors::new();
        if let Err(open_scope) = survivors.find(chunk, &self.long_scopes) {
            self.long_scopes.add_all_in(chunk);
            Pin { reuses: sealed.reuses(), offset: open_scope.offset }.store(chunk);
            return false;
        }
        chunk.reuse(sealed, || {
            self.overwritten.fetch_add(survivors.lost, Relaxed);
            self.horizon_ns.fetch_max(chunk.status.sealed_ns.load(Relaxed), Relaxed);
            survivors.move_to_front(chunk);
        })
    }
}

/// Whether a ring has passed the chunk for a scope that is still open.
pub fn is_pinned(chunk: Chunk, capture: u32) -> bool {
    chunk.sealed(capture).is_some_and(|sealed| Pin::holds(chunk, sealed))
}

/// Where a chunk has an open scope, so that passing it again takes no search.
struct Pin {
    reuses: u32,
    /// Never 0, where the `Thread` record is.
    offset: usize,
}

impl Pin {
    fn store(self, chunk: Chunk) {
        chunk.status.pin.store(u64::from(self.reuses) << 32 | self.offset as u64, Relaxed);
    }

    fn load(chunk: Chunk) -> Self {
        let word = chunk.status.pin.load(Relaxed);
        Self { reuses: (word >> 32) as u32, offset: word as u32 as usize }
    }

    fn holds(chunk: Chunk, state: State) -> bool {
        let pin = Self::load(chunk);
        let is_open = |end: &AtomicU64| end.load(Acquire) & OPEN != 0;
        pin.offset != 0 && pin.reuses == state.reuses() && chunk.words.get(pin.offset + END).is_some_and(is_open)
    }
}

/// Where a record lies in its chunk.
#[derive(Clone, Copy, Default)]
struct Extent {
    offset: u16,
    words: u16,
}

/// The scopes that ended after their chunk was sealed, with their `Thread` records and late arguments. They enclose
/// events in newer chunks, which would lose their step without them, so they stay for one more lap.
struct Survivors {
    extents: [Extent; MOST_CARRIED_RECORDS],
    count: usize,
    words: usize,
    /// The events that do not survive.
    lost: u64,
}

impl Survivors {
    fn new() -> Self {
        Self { extents: [Extent::default(); MOST_CARRIED_RECORDS], count: 0, words: 0, lost: 0 }
    }

    /// Fails with a scope that is still open, as its guard will write into this chunk.
    fn find(&mut self, chunk: Chunk, long_scopes: &LongScopes) -> Result<(), Record<'static>> {
        let sealed_ticks = chunk.status.sealed_ticks.load(Relaxed);
        let mut unkept_lead = None;
        let mut is_remnant = false;
        let mut lost = 0;
        for record in records(chunk.published()) {
            if record.kind().is_event() {
                let end = record.end().ok_or(record)?;
                if end > sealed_ticks && self.keep(&mut unkept_lead, record) {
                    long_scopes.add(record.start());
                    continue;
                }
                lost += 1;
                if is_remnant || end > sealed_ticks {
                    long_scopes.remove(record.start());
                }
            } else if record.kind() == Kind::Thread {
                unkept_lead = Some(record);
                is_remnant = record.is_remnant();
            } else if long_scopes.has(record.late_id().event.start) {
                self.forget_replaced(chunk, record);
                self.keep(&mut unkept_lead, record);
            }
        }
        self.lost = lost;
        Ok(())
    }

    /// A value that is set again and again must not use up the room before its last setting.
    #[cold]
    fn forget_replaced(&mut self, chunk: Chunk, newer: Record) {
        let is_replaced = |extent: &Extent| {
            records(&chunk.words[extent.offset.into()..]).next().is_some_and(|older| newer.replaces(older))
        };
        if let Some(index) = self.extents[..self.count].iter().position(is_replaced) {
            self.words -= usize::from(self.extents[index].words);
            self.extents.copy_within(index + 1..self.count, index);
            self.count -= 1;
        }
    }

    /// Keeps the record, after its segment's `Thread` record, if there is room.
    #[cold]
    fn keep(&mut self, unkept_lead: &mut Option<Record>, record: Record) -> bool {
        let lead_words = unkept_lead.map_or(0, |lead| lead.words.len());
        if self.words + lead_words + record.words.len() > MOST_CARRIED_WORDS || self.count + 2 > MOST_CARRIED_RECORDS {
            return false;
        }
        if let Some(lead) = unkept_lead.take() {
            self.add(lead);
        }
        self.add(record);
        true
    }

    fn add(&mut self, record: Record) {
        self.extents[self.count] = Extent { offset: record.offset as u16, words: record.words.len() as u16 };
        self.count += 1;
        self.words += record.words.len();
    }

    fn move_to_front(&self, chunk: Chunk) {
        let mut len = 0;
        for extent in &self.extents[..self.count] {
            let source = &chunk.words[extent.offset.into()..][..extent.words.into()];
            for (to, from) in chunk.words[len..].iter().zip(source) {
                to.store(from.load(Relaxed), Relaxed);
            }
            let header = Header(chunk.words[len].load(Relaxed));
            if header.kind() == Kind::Thread {
                chunk.words[len].store(header.with_flag(true).0, Relaxed);
            }
            len += source.len();
        }
        chunk.publish(len);
    }
}
