//! One thread's place in the arena.
//!
//! A thread's records form numbered segments, one per chunk, each led by a `Thread` record. So a chunk says whose it
//! is, and the collector needs neither a list of threads nor their help.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::arena::Arena;
use super::chunk::Chunk;
use super::layout::{FIXED_WORDS, Kind, header, put_text, text_words};
use super::platform::{AtomicU64, CHUNK_WORDS};

/// Requests refused without looking, after a ring was found to have nothing to reuse.
const RING_BACKOFF: u64 = 1024;

/// Room for one record, which readers see only after `publish`.
pub struct Slot {
    pub words: &'static [AtomicU64],
    chunk: Chunk,
    end: usize,
}

impl Slot {
    #[inline(always)]
    pub fn publish(self) {
        self.chunk.publish(self.end);
    }
}

/// Not `Sync`, which keeps each chunk to one writer.
pub struct Writer {
    capture: Cell<u32>,
    chunk: Cell<Option<Chunk>>,
    chunk_index: Cell<usize>,
    segments: Cell<u32>,
    backoff: Cell<u64>,
}

impl Writer {
    pub const fn new() -> Self {
        Self {
            capture: Cell::new(0),
            chunk: Cell::new(None),
            chunk_index: Cell::new(0),
            segments: Cell::new(0),
            backoff: Cell::new(0),
        }
    }

    #[inline(always)]
    pub fn reserve(&self, capture: u32, words: usize) -> Option<Slot> {
        let chunk = self.chunk.get().filter(|_| self.capture.get() == capture)?;
        // The mask changes nothing, but shows the compiler that the sum cannot overflow.
        let used = chunk.used() & (2 * CHUNK_WORDS.next_power_of_two() - 1);
        Some(Slot { words: chunk.words.get(used..used + words)?, chunk, end: used + words })
    }

    /// Whether to refuse a request at once, as the arena was full a moment ago.
    pub fn backs_off(&self, capture: u32) -> bool {
        self.capture.get() == capture && self.backoff.get() > 1 && self.backoff.replace(self.backoff.get() - 1) > 0
    }

    /// Moves to a chunk with room for `words`, if the arena has one.
    pub fn roll_over(&self, arena: &Arena, capture: u32, words: usize, thread: (u32, &str), now: u64) {
        let (serial, name) = thread;
        let had_chunk = self.seal(arena, now);
        if self.capture.replace(capture) != capture {
            self.segments.set(0);
            self.backoff.set(0);
        }
        let lead = FIXED_WORDS + text_words(name.len());
        // A retired thread comes here for each record, and takes back the chunk that it has just left.
        let inherited = (self.segments.get() == 0 || !had_chunk).then(|| arena.inherit(serial, capture)).flatten();
        let inherited = inherited.filter(|(_, chunk)| {
            let has_room = chunk.used() + lead + words <= CHUNK_WORDS;
            if !has_room {
                chunk.seal();
            }
            has_room
        });
        let found = inherited.or_else(|| arena.take(capture));
        let backoff = found.map_or(if arena.is_ring() { RING_BACKOFF } else { u64::MAX }, |_| 0);
        if self.backoff.replace(backoff) != 0 || backoff != 0 {
            arena.note_refusal(now);
        }
        let Some((index, chunk)) = found else { return };
        self.chunk.set(Some(chunk));
        self.chunk_index.set(index);
        let owner = u64::from(serial) << 32 | u64::from(self.segments.replace(self.segments.get().wrapping_add(1)));
        arena.note_owner(chunk, owner);
        if let Some(slot) = self.reserve(capture, lead) {
            slot.words[0].store(header(Kind::Thread, lead, 0), Relaxed);
            slot.words[1].store(now, Relaxed);
            slot.words[2].store(owner, Relaxed);
            put_text(&slot.words[FIXED_WORDS..], name.as_bytes());
            slot.publish();
        }
    }

    fn seal(&self, arena: &Arena, now: u64) -> bool {
        self.chunk.take().map(|chunk| arena.seal(chunk, now)).is_some()
    }

    /// Gives the chunk up, for a thread that is ending.
    pub fn retire(&self, arena: &Arena, serial: u32, now: u64) {
        if self.seal(arena, now) {
            arena.leave(serial, self.chunk_index.get());
        }
    }
}
