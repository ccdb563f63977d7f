//! One thread's place in one arena.
//!
//! A thread's records form numbered segments, one per chunk, each led by a `Thread` record. So a chunk says whose it
//! is, and the collector needs neither a list of threads nor their help.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::arena::{Arena, Request, Size};
use super::chunk::Chunk;
use crate::format::{Anchor, Header, Kind, Owner, SegmentEnd, Sink, SliceSink, THREAD_WORDS, text_words};
use crate::platform::{self, AtomicU64, BLOCK_WORDS};

const LONGEST_NAME: usize = 256;

/// The back-off per block after a ring was found to have nothing to reuse. Requests are refused meanwhile without a
/// search, so that searching does not cost a scope more in a larger ring.
const PAUSE_NS_PER_BLOCK: u64 = 2000;
const SHORTEST_PAUSE_NS: u64 = 100_000;

/// A thread counts as busy once it has filled this many chunks. A whole block is then at most four times what it has
/// recorded.
const BUSY_AFTER_SEGMENTS: u32 = 4;

/// What a `Thread` record says of its thread.
pub struct Identity {
    pub serial: Cell<u32>,
    pub system_id: Cell<u64>,
    /// Set for the segment that has the name which the thread ended with.
    is_closing: Cell<bool>,
    /// The thread's name, as text packed into words.
    name: [Cell<u64>; 1 + LONGEST_NAME / 8],
}

impl Identity {
    pub const fn new() -> Self {
        Self {
            serial: Cell::new(0),
            system_id: Cell::new(0),
            is_closing: Cell::new(false),
            name: [const { Cell::new(0) }; _],
        }
    }

    pub fn set_name(&self, name: &str) {
        struct NameSink<'a>(std::slice::Iter<'a, Cell<u64>>);

        impl Sink for NameSink<'_> {
            fn push(&mut self, word: u64) {
                if let Some(place) = self.0.next() {
                    place.set(word);
                }
            }
        }

        let name = &name[..name.floor_char_boundary(LONGEST_NAME)];
        NameSink(self.name.iter()).push_text(name.as_bytes());
    }

    /// A copy for the thread's closing segment, with the name that the system has for it.
    pub fn closing(&self, system_name: &str) -> Self {
        let closing = Self::new();
        closing.serial.set(self.serial.get());
        closing.system_id.set(self.system_id.get());
        closing.is_closing.set(true);
        closing.set_name(system_name);
        closing
    }

    #[inline]
    fn name_words(&self) -> usize {
        text_words(self.name[0].get() as usize)
    }

    #[inline]
    pub fn push_name(&self, sink: &mut impl Sink) {
        for word in self.name.iter().take(self.name_words()) {
            sink.push(word.get());
        }
    }
}

/// Room for one record, which readers see only after `publish`.
pub struct Room {
    pub words: &'static [AtomicU64],
    pub chunk: Chunk,
    pub offset: usize,
}

impl Room {
    #[inline(always)]
    pub fn publish(self) {
        self.chunk.publish(self.offset + self.words.len());
    }
}

/// Whether a writer was refused a chunk the last time that it asked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Refusal {
    None,
    /// It asks again at this time by the steady clock.
    Until(u64),
    ForGood,
}

/// One thread's write position in one arena. It is not `Sync`, which keeps each chunk to one writer.
pub struct Writer {
    capture: Cell<u32>,
    segments: Cell<u32>,
    chunk: Cell<Option<Chunk>>,
    /// Where its segment starts in that chunk.
    lead_offset: Cell<u32>,
    refusal: Cell<Refusal>,
}

impl Writer {
    pub const fn new() -> Self {
        Self {
            capture: Cell::new(0),
            segments: Cell::new(0),
            chunk: Cell::new(None),
            lead_offset: Cell::new(0),
            refusal: Cell::new(Refusal::None),
        }
    }

    /// Reserves room in the current chunk. `None` if it is full, or belongs to another capture.
    #[inline(always)]
    pub fn reserve(&self, capture: u32, words: usize) -> Option<Room> {
        if self.capture.get() != capture {
            return None;
        }
        let chunk = self.chunk.get()?;
        // The mask changes nothing, but shows the compiler that the sum cannot overflow.
        let offset = chunk.used() & (2 * BLOCK_WORDS - 1);
        Some(Room { words: chunk.words.get(offset..offset + words)?, chunk, offset })
    }

    /// A number for the segment that it is writing in this capture, if it is writing one.
    #[inline(always)]
    pub fn segment(&self, capture: u32) -> Option<u32> {
        (self.capture.get() == capture && self.chunk.get().is_some()).then(|| self.segments.get())
    }

    /// Seals the current chunk and reserves room in another, if the arena has one.
    #[cold]
    pub fn roll_over(&self, arena: &Arena, capture: u32, words: usize, thread: &Identity) -> Option<Room> {
        if self.capture.get() == capture && self.backs_off() {
            return None;
        }
        let now = platform::anchor();
        self.mark_as_continued();
        let had_chunk = self.seal(arena, now).is_some();
        if self.capture.get() != capture {
            self.capture.set(capture);
            self.segments.set(0);
            self.refusal.set(Refusal::None);
        }
        let lead_words = THREAD_WORDS + thread.name_words();
        // A thread that is ending comes here for each record, and takes back the chunk that it has just left.
        let is_newcomer = self.segments.get() == 0 || !had_chunk;
        let size = arena.size_for(self.segments.get() >= BUSY_AFTER_SEGMENTS, lead_words + words);
        let request = Request { capture, size, words: lead_words + words, now };
        let other_size = if size == Size::Whole { Size::Part } else { Size::Whole };
        let found = match is_newcomer || size == Size::Part || arena.is_drained() {
            true => arena.inherit(request).or_else(|| arena.take(request)),
            false => arena.take(request).or_else(|| arena.inherit(request)),
        };
        let found = found.or_else(|| arena.inherit(Request { size: other_size, ..request }));
        self.note_outcome(arena, found.is_some(), now);
        self.chunk.set(Some(found?));
        self.begin_segment(arena, self.reserve(capture, lead_words)?, thread, now);
        self.reserve(capture, words)
    }

    /// Whether to refuse a request at once, as the arena was full a moment ago.
    fn backs_off(&self) -> bool {
        match self.refusal.get() {
            Refusal::None => false,
            Refusal::Until(retry_ns) => platform::steady_ns() < retry_ns,
            Refusal::ForGood => true,
        }
    }

    fn note_outcome(&self, arena: &Arena, has_chunk: bool, now: Anchor) {
        if !has_chunk || self.refusal.get() != Refusal::None {
            arena.note_refusal(now.steady_ns);
        }
        if has_chunk && self.refusal.get() != Refusal::None {
            arena.loss_counts.note_hole();
        }
        let refusal = if has_chunk {
            Refusal::None
        } else if arena.is_ring() {
            Refusal::Until(now.steady_ns + (arena.capacity() as u64 * PAUSE_NS_PER_BLOCK).max(SHORTEST_PAUSE_NS))
        } else if arena.may_have_room_later() {
            Refusal::Until(now.steady_ns + SHORTEST_PAUSE_NS)
        } else {
            Refusal::ForGood
        };
        self.refusal.set(refusal);
    }

    fn begin_segment(&self, arena: &Arena, room: Room, thread: &Identity, now: Anchor) {
        let owner = Owner { thread: thread.serial.get(), segment: self.segments.get() };
        self.segments.set(owner.segment.wrapping_add(1));
        self.lead_offset.set(room.offset as u32);
        arena.note_writer(room.chunk, self.capture.get(), owner);
        let end = if thread.is_closing.get() { SegmentEnd::Closing } else { SegmentEnd::Unknown };
        let mut sink = SliceSink::new(room.words);
        sink.push(Header::new(Kind::Thread, end as u32).with_words(room.words.len()).0);
        sink.push(now.ticks);
        sink.push(owner.pack());
        sink.push(now.steady_ns);
        sink.push(thread.system_id.get());
        thread.push_name(&mut sink);
        room.publish();
    }

    /// Marks the segment as having a successor, so the collector can tell if a ring overwrote that and kept this one.
    fn mark_as_continued(&self) {
        if let Some(chunk) = self.chunk.get() {
            let header = &chunk.words[self.lead_offset.get() as usize];
            header.store(Header(header.load(Relaxed)).with_number(SegmentEnd::Continued as u32).0, Relaxed);
        }
    }

    fn seal(&self, arena: &Arena, now: Anchor) -> Option<Chunk> {
        let chunk = self.chunk.take()?;
        arena.seal(chunk, self.capture.get(), now);
        Some(chunk)
    }

    /// Whether it has recorded in this capture, and was not refused room the last time that it asked.
    pub fn is_in(&self, capture: u32) -> bool {
        capture != 0 && self.capture.get() == capture && self.refusal.get() == Refusal::None
    }

    /// Forgets the current chunk if a forked child has abandoned it as its parent's.
    pub fn forget_chunk_if_abandoned(&self) {
        if self.chunk.get().is_some_and(|chunk| !chunk.is_of(self.capture.get())) {
            self.chunk.set(None);
        }
    }

    /// Gives the chunk up, for a thread that is ending.
    pub fn retire(&self, arena: &Arena) {
        if self.chunk.get().is_some()
            && let Some(chunk) = self.seal(arena, platform::anchor())
        {
            arena.leave(chunk);
        }
    }
}
