//! One thread's buffer of records, and the state word that says who may touch it.
//!
//! ```text
//! free ─claim─► writing ─seal─► sealed ─sweep, once its capture is over and no scope in it is open─► free
//!                  ▲               │
//!                  └─ preparing ◄──┘ reuse, in a ring
//! ```
//!
//! A chunk is a whole [`Block`](super::block::Block), or one part of a divided one.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::format::{HEAD_WORDS, IS_PART, Owner, append_words, records};
use crate::platform::{AtomicBool, AtomicU32, AtomicU64, BLOCK_WORDS, fence, yield_now, zeroed_struct};

/// State flag: a thread is appending to the chunk.
const WRITING: u64 = 1;
/// State flag: the chunk's contents are being replaced.
const PREPARING: u64 = 2;
/// State flag: the collector reads the chunk in place, so a ring may not reuse it.
const FROZEN: u64 = 4;
const FLAGS: u64 = 7;
const REUSES: u64 = 0xffff_fff8;

/// A chunk's state word. From the low bit: 3 flags, a 29-bit reuse count, and the capture's number (0 when free).
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct State(u64);

impl State {
    fn capture(self) -> u32 {
        (self.0 >> 32) as u32
    }

    fn has(self, flags: u64) -> bool {
        self.0 & flags != 0
    }

    pub fn reuses(self) -> u32 {
        (self.0 & REUSES) as u32
    }

    fn reused(self, capture: u32, flags: u64) -> Self {
        let reuses = (u64::from(self.reuses()) + FLAGS + 1) & REUSES;
        Self(u64::from(capture) << 32 | reuses | flags)
    }
}

zeroed_struct! {
    /// A chunk's metadata. All zeros is a free chunk. Aligned so that two threads' states never share a cache line.
    #[repr(align(128))]
    pub struct Status {
        state: AtomicU64,
        /// Counts the times that its records were replaced, and not just added to.
        rewrites: AtomicU64,
        /// How many snapshots have yet to copy it. A ring passes it by meanwhile.
        pub holds: AtomicU32,
        /// This and `is_divided` describe the whole block, and are kept in the status of its first chunk.
        pub is_shared: AtomicBool,
        pub is_divided: AtomicBool,
        /// The last segment's `Owner`.
        pub owner: AtomicU64,
        pub sealed_ticks: AtomicU64,
        pub sealed_ns: AtomicU64,
        pub sealed_turn: AtomicU64,
        /// Where the ring last found an open scope.
        pub pin: AtomicU64,
        /// Whether it is on one of its arena's stacks of chunks with room, and its link there.
        pub is_spare: AtomicBool,
        pub next_spare: AtomicU32,
    }
}

#[derive(Clone, Copy)]
pub struct Chunk {
    pub status: &'static Status,
    /// The length of its records, and for a reader in another process, a copy of the count of rewrites.
    pub(super) head: &'static [AtomicU64; HEAD_WORDS],
    pub words: &'static [AtomicU64],
    /// The chunk's index in its arena.
    pub index: u32,
}

impl Chunk {
    /// How many words have been written. Only the writer, which alone changes the length, can rely on it.
    #[inline(always)]
    pub fn used(self) -> usize {
        self.head[0].load(Relaxed) as usize
    }

    #[inline(always)]
    pub fn publish(self, len: usize) {
        // Pairs with `published`: a reader that sees the length sees the words.
        self.head[0].store(len as u64, Release);
    }

    pub fn published(self) -> &'static [AtomicU64] {
        self.words.get(..self.head[0].load(Acquire) as usize).unwrap_or_default()
    }

    pub fn is_part(self) -> bool {
        HEAD_WORDS + self.words.len() < BLOCK_WORDS
    }

    /// The memory that it takes.
    pub fn bytes(self) -> usize {
        size_of_val(self.head) + size_of_val(self.words)
    }

    pub(super) fn state(self) -> State {
        State(self.status.state.load(Acquire))
    }

    fn change(self, from: State, to: State) -> bool {
        self.status.state.compare_exchange(from.0, to.0, AcqRel, Relaxed).is_ok()
    }

    /// Tells readers that the records are being replaced. Only the one thread that may change the chunk may call it.
    pub(super) fn count_rewrite(self) {
        // A reader that starts from the new count sees `PREPARING`, and waits.
        let count = self.status.rewrites.fetch_add(1, Release) + 1;
        self.head[1].store(if self.is_part() { count | IS_PART } else { count }, Release);
        // Pairs with the fence in `copy`: one who sees a word written after this sees the new count too.
        fence(Release);
    }

    pub fn is_free(self) -> bool {
        self.state().capture() == 0
    }

    pub fn claim(self, capture: u32) -> bool {
        let state = self.state();
        state.capture() == 0 && !state.has(FLAGS) && self.change(state, state.reused(capture, WRITING))
    }

    pub fn seal(self) {
        self.status.state.fetch_and(!WRITING, Release);
    }

    /// The state, if this is a sealed chunk of `capture` that may be appended to or reused.
    pub fn sealed(self, capture: u32) -> Option<State> {
        let state = self.state();
        (state.capture() == capture && !state.has(FLAGS)).then_some(state)
    }

    /// Makes the caller the writer of a sealed chunk, keeping its records. False if `capture` has no such chunk.
    pub fn adopt(self, capture: u32) -> bool {
        self.sealed(capture).is_some_and(|state| self.change(state, state.reused(capture, WRITING)))
    }

    /// If the chunk is still as `sealed` saw it, runs `rewrite` and leaves the caller as its writer.
    pub fn reuse(self, sealed: State, rewrite: impl FnOnce()) -> bool {
        if !self.change(sealed, sealed.reused(sealed.capture(), WRITING | PREPARING)) {
            return false;
        }
        self.count_rewrite();
        rewrite();
        self.reopen();
        true
    }

    /// Empties a chunk that is still as `sealed` saw it, and leaves it sealed.
    pub fn empty(self, sealed: State) -> bool {
        if !self.change(sealed, sealed.reused(sealed.capture(), PREPARING)) {
            return false;
        }
        // In this order for a reader in another process, which cannot see `PREPARING`.
        self.publish(0);
        self.count_rewrite();
        self.reopen();
        true
    }

    /// Waits until no reuse is under way, and returns the state. `None` if the chunk is not of `capture`.
    fn settled(self, capture: u32) -> Option<State> {
        loop {
            let state = self.state();
            if state.capture() != capture {
                return None;
            }
            if !state.has(PREPARING) {
                return Some(state);
            }
            yield_now();
        }
    }

    /// Keeps what is published now in place until the next sweep.
    pub fn freeze(self, capture: u32) -> Option<&'static [AtomicU64]> {
        if self.state().capture() != capture {
            return None;
        }
        self.status.state.fetch_or(FROZEN, AcqRel);
        self.settled(capture)?;
        Some(self.published())
    }

    /// Replaces `copy` with what is published now, without holding up its writer. Starts again if the chunk is reused
    /// meanwhile. If it is not of this capture, the copy is empty.
    pub fn copy(self, capture: u32, copy: &mut Vec<AtomicU64>) {
        loop {
            copy.clear();
            let rewrites = self.status.rewrites.load(Acquire);
            if self.settled(capture).is_none() {
                return;
            }
            append_words(self.published(), copy);
            fence(Acquire);
            if self.status.rewrites.load(Relaxed) == rewrites {
                return;
            }
        }
    }

    /// An upper bound on the time of the chunk's last record, found without reading the records.
    pub fn latest_ns(self) -> u64 {
        if self.state().has(WRITING) { u64::MAX } else { self.status.sealed_ns.load(Relaxed) }
    }

    pub fn is_of(self, capture: u32) -> bool {
        self.state().capture() == capture
    }

    /// The thread and number of the chunk's last segment.
    pub fn owner(self) -> Owner {
        Owner::unpack(self.status.owner.load(Relaxed))
    }

    /// Whether a thread may still append to it, or a guard may still write an end into it.
    pub(super) fn is_in_use(self, state: State) -> bool {
        state.has(WRITING) || records(self.published()).any(|record| record.kind().is_event() && record.end().is_none())
    }

    /// Empties a chunk that is not in use, between captures, and keeps others out until `reopen`. Returns false if it
    /// has changed since `state`.
    pub(super) fn clear(self, state: State) -> bool {
        if !self.change(state, state.reused(0, PREPARING)) {
            return false;
        }
        self.count_rewrite();
        self.publish(0);
        true
    }

    pub fn reopen(self) {
        self.status.state.fetch_and(!PREPARING, Release);
    }

    /// Makes this part a sealed chunk of `capture`. The caller must be the only thread that may change its block.
    pub(super) fn assign_to(self, capture: u32) {
        self.status.state.store(self.state().reused(capture, 0).0, Release);
    }

    /// Frees the chunk, unless the collector has frozen it. Only its writer may call this.
    pub(super) fn free(self) -> bool {
        let state = self.state();
        !state.has(FROZEN) && self.change(state, state.reused(0, 0))
    }

    /// Clears any reuse or snapshot in progress. Call it in a forked child, which has lost the threads doing them.
    pub(super) fn forget_other_threads(self) {
        if self.state().has(PREPARING) {
            self.publish(0);
            self.reopen();
        }
        // Read first, as a write would make the child copy the page.
        if self.status.holds.load(Relaxed) > 0 {
            self.status.holds.store(0, Relaxed);
        }
    }

    /// Keeps it from ever being used again, by leaving it to a writer that does not exist.
    pub(super) fn abandon(self) {
        const NO_CAPTURE: u32 = u32::MAX;
        self.status.state.store(self.state().reused(NO_CAPTURE, WRITING).0, Release);
    }
}
