//! The chunks of all threads: hands them out under the memory limit, and counts what did not fit.
//!
//! A hand moves over the chunks in order. Without a ring it stops at the limit; in a ring it goes round.

use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use super::chunk::{Chunk, Contents};
use super::platform::{AtomicU64, AtomicUsize, LOSS_SHARDS, Slabs, THREAD_SLOTS};
use super::ring::Ring;

/// A count that ignores threads which have not yet noticed that their capture is over.
#[derive(Default)]
struct Tally(CachePadded<AtomicU64>);

impl Tally {
    const BITS: u32 = 48;

    fn reset(&self, capture: u32) {
        // A swap, as loom cannot order a plain store against a slow thread's `add_one`.
        self.0.swap(u64::from(capture) << Self::BITS, Relaxed);
    }

    /// Returns the count before.
    fn add_one(&self, capture: u32) -> Option<u64> {
        let base = u64::from(capture) << Self::BITS;
        let next = |word: u64| ((word ^ base) >> Self::BITS == 0).then(|| word.wrapping_add(1));
        self.0.fetch_update(Relaxed, Relaxed, next).ok().map(|word| word ^ base)
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed) & ((1 << Self::BITS) - 1)
    }
}

/// What a capture does not hold.
#[derive(Clone, Default)]
pub struct Losses {
    /// Events that found no room.
    pub dropped: u64,
    /// Pieces of late arguments that found no room.
    pub dropped_args: u64,
    /// The ticks between which that happened.
    pub refused: Option<(u64, u64)>,
    /// Events that a ring replaced, and the tick up to which it has done so.
    pub overwritten: u64,
    pub horizon: u64,
}

pub struct Arena {
    slabs: Slabs,
    hand: Tally,
    capacity: AtomicUsize,
    /// The length of the ring: `capacity`, or 0 without one.
    ring_length: AtomicUsize,
    ring: Ring,
    /// By thread serial: one more than the index of a part-filled chunk that a finished thread left.
    left_over: [AtomicUsize; THREAD_SLOTS],
    dropped: [Tally; LOSS_SHARDS],
    dropped_args: Tally,
    first_refusal: AtomicU64,
    last_refusal: AtomicU64,
}

impl Arena {
    pub fn new(slabs: Slabs) -> Self {
        Self {
            slabs,
            hand: Tally::default(),
            capacity: AtomicUsize::new(0),
            ring_length: AtomicUsize::new(0),
            ring: Ring::new(),
            left_over: std::array::from_fn(|_| AtomicUsize::new(0)),
            dropped: std::array::from_fn(|_| Tally::default()),
            dropped_args: Tally::default(),
            first_refusal: AtomicU64::new(0),
            last_refusal: AtomicU64::new(0),
        }
    }

    /// Makes ready for a capture. Threads see these stores through the release that announces it.
    pub fn open(&self, capture: u32, limit: usize, is_ring: bool) {
        self.sweep();
        // Chunks still held from earlier captures are stepped over, and cost this one nothing.
        let mut capacity = limit;
        for (index, chunk) in self.slabs.chunks() {
            capacity += usize::from(index < capacity && !chunk.is_free());
        }
        self.capacity.store(capacity, Relaxed);
        self.ring_length.store(if is_ring { capacity } else { 0 }, Relaxed);
        self.ring.reset();
        self.left_over.iter().for_each(|slot| slot.store(0, Relaxed));
        self.dropped.iter().chain([&self.dropped_args, &self.hand]).for_each(|tally| tally.reset(capture));
        self.first_refusal.store(u64::MAX, Relaxed);
        self.last_refusal.store(0, Relaxed);
    }

    /// Frees what finished captures left, where it can.
    pub fn sweep(&self) {
        let cleared: Vec<_> = self.slabs.chunks().filter(|(_, chunk)| !chunk.is_free() && chunk.clear()).collect();
        self.slabs.release(cleared.iter().map(|(index, _)| *index));
        cleared.iter().for_each(|(_, chunk)| chunk.reopen());
    }

    pub fn is_ring(&self) -> bool {
        self.ring_length.load(Relaxed) != 0
    }

    /// A chunk for the caller to write, and its index. In a ring it may start with records carried over.
    pub fn take(&self, capture: u32) -> Option<(usize, Chunk)> {
        let (capacity, length) = (self.capacity.load(Relaxed), self.ring_length.load(Relaxed));
        // Two laps age every sealed chunk enough to be reused. If open scopes pin all but the threads' shares, a
        // third takes from those, or the ring would never move again.
        for attempt in 0..3 * capacity {
            let turn = self.hand.add_one(capture)?;
            if length == 0 && turn >= capacity as u64 {
                break;
            }
            let index = (turn % capacity as u64) as usize;
            let is_first_lap = turn < capacity as u64;
            let Some(chunk) = self.slabs.get(index).or_else(|| self.slabs.map(index)) else {
                // The system has no more memory to give, so this is the limit.
                self.capacity.fetch_min(index.max(1), Relaxed);
                break;
            };
            if chunk.claim(capture) {
                if is_first_lap {
                    self.slabs.populate(index);
                }
                return Some((index, chunk));
            }
            if !is_first_lap && self.ring.recycle(chunk, capture, turn, length, attempt < 2 * capacity) {
                return Some((index, chunk));
            }
        }
        None
    }

    /// Notes that the thread in `owner` now writes `chunk`.
    pub fn note_owner(&self, chunk: Chunk, owner: u64) {
        chunk.status.owner.store(owner, Relaxed);
        self.ring.note_progress(owner);
    }

    pub fn seal(&self, chunk: Chunk, now: u64) {
        chunk.status.sealed_ticks.store(now, Relaxed);
        chunk.status.sealed_turn.store(self.hand.get(), Relaxed);
        chunk.seal();
    }

    fn left_over(&self, serial: u32) -> &AtomicUsize {
        &self.left_over[serial as usize % (self.capacity.load(Relaxed) / 4).clamp(1, THREAD_SLOTS)]
    }

    /// Offers a finished thread's sealed chunk to a later thread, so that short lives do not use up the limit.
    pub fn leave(&self, serial: u32, index: usize) {
        self.left_over(serial).store(index + 1, Relaxed);
    }

    pub fn inherit(&self, serial: u32, capture: u32) -> Option<(usize, Chunk)> {
        let index = self.left_over(serial).swap(0, Relaxed).checked_sub(1)?;
        Some((index, self.slabs.get(index).filter(|chunk| chunk.adopt(capture))?))
    }

    /// Notes a moment at which a thread had no room, or has just found some again.
    pub fn note_refusal(&self, now: u64) {
        self.first_refusal.fetch_min(now, Relaxed);
        self.last_refusal.fetch_max(if self.is_ring() { now } else { u64::MAX }, Relaxed);
    }

    pub fn count_dropped(&self, capture: u32, serial: u32) {
        self.dropped[serial as usize % LOSS_SHARDS].add_one(capture);
    }

    pub fn count_dropped_arg(&self, capture: u32) {
        self.dropped_args.add_one(capture);
    }

    pub fn losses(&self) -> Losses {
        let refused = (self.first_refusal.load(Relaxed), self.last_refusal.load(Relaxed));
        let (overwritten, horizon) = self.ring.losses();
        let (dropped, dropped_args) = (self.dropped.iter().map(Tally::get).sum(), self.dropped_args.get());
        // A thread still in the last capture is refused too, but the tallies know better than to count it.
        let refused = (refused.0 <= refused.1 && dropped + dropped_args > 0).then_some(refused);
        Losses { dropped, dropped_args, refused, overwritten, horizon }
    }

    /// Everything that `capture` holds, in place. For a capture that has been closed.
    pub fn freeze(&self, capture: u32) -> Vec<Contents> {
        self.slabs.chunks().filter_map(|(_, chunk)| chunk.freeze(capture)).collect()
    }

    /// A copy of only those chunks that have an open scope.
    pub fn copy_open(&self, capture: u32) -> Vec<Contents> {
        self.slabs
            .chunks()
            .filter(|(_, chunk)| chunk.has_open_scope())
            .filter_map(|(_, chunk)| chunk.copy(capture))
            .collect()
    }

    /// A copy of what `capture` holds, and whether writers replaced over half of a ring meanwhile.
    pub fn copy(&self, capture: u32) -> (Vec<Contents>, bool) {
        let (turn, capacity) = (self.hand.get(), self.capacity.load(Relaxed) as u64);
        let mut chunks: Vec<_> = self.slabs.chunks().collect();
        // Newest first: a ring is replacing the oldest.
        let newest = (turn % capacity) as usize;
        chunks.sort_by_key(|(index, _)| (*index >= newest, std::cmp::Reverse(*index)));
        let copies = chunks.iter().filter_map(|(_, chunk)| chunk.copy(capture)).collect();
        (copies, self.is_ring() && self.hand.get().saturating_sub(turn) > capacity / 2)
    }
}
