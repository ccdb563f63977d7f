//! Decides which sealed chunks a ring may reuse, and what survives the reuse.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::block::WHOLE_WORDS;
use super::chunk::{Chunk, State};
use crate::format::{END, EventId, OPEN, Owner, Record, Surroundings, Survivors};
use crate::platform::{AtomicU64, AtomicUsize, LONG_SCOPE_SLOTS, THREAD_SLOTS, zeroed_struct};

/// Limits on what a reused chunk carries over, so most of it stays free. Half is for scopes, half for their values.
const MOST_CARRIED_RECORDS: usize = 128;
const MOST_CARRIED_WORDS: usize = WHOLE_WORDS / 8;

/// The position of the ring's clock hand, as it looks for a chunk to reuse.
#[derive(Clone, Copy)]
pub struct Lap {
    pub turn: u64,
    /// The length of the ring, in blocks.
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
    /// The two slots that a scope's start hashes to. It takes whichever is free.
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
}

zeroed_struct! {
    pub struct Ring {
        /// The `Owner` of each thread's newest segment, indexed by thread serial.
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

    /// Whether the chunk is in its thread's quota. Threads split half the ring evenly, so each keeps its newest chunks.
    fn is_within_share(&self, chunk: Chunk, length: usize) -> bool {
        let owner = chunk.owner();
        let newest = Owner::unpack(self.progress(owner.thread).load(Relaxed));
        let share = length / (2 * self.threads.load(Relaxed).max(1));
        newest.thread == owner.thread && (newest.segment.wrapping_sub(owner.segment) as usize) < share
    }

    /// Makes the caller the writer of `chunk`, unless it is recent, within its thread's quota, held by a snapshot, or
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
        // Only the oldest quarter may be reused, so threads that race round the ring cannot empty it under a copy.
        let is_recent = age < lap.length as u64 * 3 / 4;
        if is_recent || (lap.spares_shares && self.is_within_share(chunk, lap.length)) || Pin::holds(chunk, sealed) {
            return false;
        }
        let mut survivors = Survivors::<MOST_CARRIED_RECORDS>::new(MOST_CARRIED_WORDS, MOST_CARRIED_WORDS);
        let words = chunk.published();
        survivors.find(
            words,
            &mut InRing { sealed_ticks: chunk.status.sealed_ticks.load(Relaxed), long_scopes: &self.long_scopes },
        );
        // Its guard will write into this chunk.
        if let Some(offset) = survivors.open_scope {
            Pin { reuses: sealed.reuses(), offset }.store(chunk);
            return false;
        }
        chunk.reuse(sealed, || {
            self.overwritten.fetch_add(survivors.lost, Relaxed);
            self.horizon_ns.fetch_max(chunk.status.sealed_ns.load(Relaxed), Relaxed);
            // The surviving records move to the front, and stay for one more lap.
            let mut len = 0;
            for word in survivors.words(words) {
                words[len].store(word, Relaxed);
                len += 1;
            }
            chunk.publish(len);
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
    /// The offset of the scope's record. It is never 0, as the `Thread` record is there.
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

struct InRing<'a> {
    sealed_ticks: u64,
    long_scopes: &'a LongScopes,
}

impl Surroundings for InRing<'_> {
    fn kept_since(&self, _lead: Record) -> u64 {
        self.sealed_ticks
    }

    fn may_have_survived(&self, event: EventId, _lead: Record) -> bool {
        self.long_scopes.has(event.start)
    }

    fn note(&mut self, scope: Record, survives: bool) {
        if survives || scope.end().is_none() {
            self.long_scopes.add(scope.start())
        } else {
            self.long_scopes.remove(scope.start())
        }
    }
}
