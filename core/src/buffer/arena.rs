//! One capture's chunks: hands them out under its memory limit.
//!
//! It grows a block at a time, up to its limit or for as long as there is memory. After that a ring's hand goes round
//! the blocks and reuses them. In a drained capture, another thread saves full chunks and gives them back, and those
//! are used before it grows.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::block::{BLOCK_BYTES, Block, PART_WORDS};
use super::chunk::{Chunk, State};
use super::losses::LossCounts;
use super::ring::{Lap, Ring};
use super::slabs::{MOST_BLOCKS, Slabs};
use super::stack::IndexStack;
use super::tally::Tally;
use crate::format::{Anchor, Losses, Owner};
use crate::platform::{self, AtomicBool, AtomicU64, AtomicUsize, BLOCKS_PER_SLAB, PARTS, zeroed_struct};

/// A smaller arena is never divided: a block split for a few threads would cost too much of its history.
const FEWEST_BLOCKS_TO_DIVIDE: usize = 16;

/// How much a capture may hold.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The memory limit. It is rounded down to whole blocks, but to no less than one.
    pub bytes: usize,
    pub reuse: Reuse,
}

/// What happens to a chunk that is full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reuse {
    Never,
    Ring,
    Drained,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Whole,
    Part,
}

/// A thread's request for a chunk. It may get the other size, if that has room.
#[derive(Clone, Copy)]
pub struct Request {
    pub capture: u32,
    pub size: Size,
    /// How many words of records must fit in the chunk.
    pub words: usize,
    pub now: Anchor,
}

zeroed_struct! {
    /// Sealed chunks that have room: those that finished threads left, and empty ones.
    struct Spares {
        stack: IndexStack,
        count: AtomicUsize,
    }
}

zeroed_struct! {
    pub struct Arena {
        slabs: Slabs,
        /// The memory limit, in blocks.
        capacity: AtomicUsize,
        is_ring: AtomicBool,
        is_drained: AtomicBool,
        slot: AtomicUsize,
        /// The blocks below this index have been taken or stepped over.
        grown: Tally,
        /// The ring's clock hand: how many blocks it has visited in search of one to reuse.
        hand: Tally,
        /// How many threads are writing to a whole block, and how many blocks are divided.
        whole_writers: Tally,
        divided: Tally,
        /// The total size of the chunks sealed in a drained capture, in parts. A whole block counts as `PARTS`.
        sealed_size: AtomicUsize,
        ring: Ring,
        /// The spare chunks, indexed by `Size`.
        spares: [Spares; 2],
        /// Counts the spans that ended when there was no room, and wait in their table.
        held_back: Tally,
        pub loss_counts: LossCounts,
    }
}

impl Arena {
    /// Resets the arena for a new capture. Threads see these stores through the release that announces it.
    pub fn open(&self, slot: usize, capture: u32, limits: Limits) {
        // Blocks that are still held from earlier captures are stepped over, and cost this one nothing.
        let mut capacity = (limits.bytes / BLOCK_BYTES).clamp(1, MOST_BLOCKS);
        for block in self.slabs.blocks() {
            if (block.index as usize) < capacity && !block.chunk(0).is_free() {
                capacity += 1;
            }
        }
        self.capacity.store(capacity, Relaxed);
        self.is_ring.store(limits.reuse == Reuse::Ring, Relaxed);
        self.is_drained.store(limits.reuse == Reuse::Drained, Relaxed);
        self.slot.store(slot, Relaxed);
        self.ring.reset();
        for size in [Size::Whole, Size::Part] {
            while self.pop_spare(size).is_some() {}
        }
        for tally in [&self.grown, &self.hand, &self.whole_writers, &self.divided, &self.held_back] {
            tally.reset(capture);
        }
        self.sealed_size.store(0, Relaxed);
        self.loss_counts.reset(capture, limits.reuse != Reuse::Never);
    }

    /// Frees what finished captures left, where it can. The first `retained_bytes` stay resident for the next.
    pub fn sweep(&self, retained_bytes: usize) {
        let mut cleared = Vec::new();
        for block in self.slabs.blocks() {
            if block.chunk(0).is_free() || !block.clear() {
                continue;
            }
            if block.status.is_shared.load(Relaxed) && !platform::unshare(std::slice::from_ref(block.words), true) {
                // Its place in the file is gone, so a write to it could fault.
                block.chunk(0).abandon();
                continue;
            }
            block.status.is_shared.store(false, Relaxed);
            cleared.push(block);
        }
        let retained = cleared.partition_point(|block| (block.index as usize) < retained_bytes / BLOCK_BYTES);
        self.slabs.release(&cleared[retained..]);
        for block in cleared {
            block.chunk(0).reopen();
        }
    }

    pub fn is_ring(&self) -> bool {
        self.is_ring.load(Relaxed)
    }

    #[inline(always)]
    pub fn is_drained(&self) -> bool {
        self.is_drained.load(Relaxed)
    }

    /// Detaches the arena from the parent's. Call it in a forked child while it has one thread. It does not allocate.
    pub fn part_from_parent(&self) {
        self.slabs.abandon_shared_blocks();
        for chunk in self.slabs.chunks() {
            chunk.forget_other_threads();
        }
    }

    /// Lowers the memory limit to `bytes`. Blocks that are already taken are kept.
    pub fn lower_limit(&self, bytes: usize) {
        self.capacity.fetch_min((bytes / BLOCK_BYTES).max(1), Relaxed);
    }

    /// Empties a chunk whose records are saved, and makes it a spare. False if it has changed since `sealed`.
    pub fn give_back(&self, chunk: Chunk, sealed: State) -> bool {
        let is_emptied = chunk.empty(sealed);
        if is_emptied {
            self.leave(chunk);
        }
        is_emptied
    }

    pub fn capacity(&self) -> usize {
        self.capacity.load(Relaxed)
    }

    pub fn capacity_bytes(&self) -> usize {
        self.capacity().saturating_mul(BLOCK_BYTES)
    }

    /// The most bytes of one argument that are kept. In a ring, a longer one would push out much else.
    pub fn longest_value(&self) -> usize {
        if self.is_ring() { self.capacity_bytes() / 4 } else { self.capacity_bytes() }
    }

    /// A word of a chunk's records.
    #[inline(always)]
    pub fn word(&self, chunk: u32, offset: usize) -> Option<&'static AtomicU64> {
        self.slabs.word(chunk, offset)
    }

    /// Whether the chunk outlives the process.
    pub fn is_shared(&self, chunk: Chunk) -> bool {
        self.slabs.block(chunk.index as usize / PARTS).is_some_and(|block| block.status.is_shared.load(Relaxed))
    }

    /// Picks the size of a thread's next chunk. A thread may go idle with it, so threads get parts once whole blocks
    /// tie up a quarter of the arena. Quiet threads get them sooner: past one slab, which is resident anyway.
    pub fn size_for(&self, is_busy: bool, words: usize) -> Size {
        let capacity = self.capacity();
        let most_writers = if is_busy { capacity / 4 } else { BLOCKS_PER_SLAB.min(capacity / 4) };
        let is_crowded = self.whole_writers.get() >= most_writers as u64;
        if is_crowded && words <= PART_WORDS && capacity >= FEWEST_BLOCKS_TO_DIVIDE { Size::Part } else { Size::Whole }
    }

    /// Takes an unused chunk, or in a ring an old one, for the caller to write. An old one may start with records that
    /// were carried over.
    pub fn take(&self, request: Request) -> Option<Chunk> {
        match self.grow(request.capture) {
            Some(block) => Some(self.cut_to_size(block, request)),
            None if self.is_ring() => self.go_round(request),
            None => None,
        }
    }

    fn grow(&self, capture: u32) -> Option<Block> {
        loop {
            let index = self.grown.get();
            if index >= self.capacity() as u64 {
                return None;
            }
            let Some(block) = self.slabs.resident_block(index as usize, self.is_drained()) else {
                self.loss_counts.note_starvation();
                return None;
            };
            let before = self.grown.update(capture, |grown| Some(grown.max(index + 1)))?;
            if before == index && block.chunk(0).claim(capture) {
                if self.is_drained() {
                    self.share(block);
                }
                return Some(block);
            }
        }
    }

    fn share(&self, block: Block) {
        // Marked first, for the child of a `fork` that comes in between.
        block.status.is_shared.store(true, Relaxed);
        if !platform::share_block(self.slot.load(Relaxed), block.index, block.words) {
            block.status.is_shared.store(false, Relaxed);
        }
    }

    /// Divides the block if a part was requested and will do, and returns its first chunk. The caller is its writer.
    fn cut_to_size(&self, block: Block, request: Request) -> Chunk {
        // Some stay whole for the records that fit no part.
        let most_divided = self.capacity() as u64 * 3 / 4;
        let count_as_divided =
            || self.divided.update(request.capture, |count| (count < most_divided).then_some(count + 1));
        let fits_part = block.chunk(0).used() + request.words <= PART_WORDS;
        if request.size == Size::Part && fits_part && block.prepare_to_divide() && count_as_divided().is_some() {
            block.divide(request.capture);
            for part in block.later_parts() {
                self.leave(part);
            }
        }
        block.chunk(0)
    }

    fn go_round(&self, request: Request) -> Option<Chunk> {
        let length = self.grown.get() as usize;
        // Two laps age every sealed chunk enough to be reused. If open scopes pin all but the threads' quotas, a third
        // takes from those, or the ring would never move again.
        for attempt in 0..3 * length {
            // Parts that no quiet thread is about to need must not stand empty.
            let has_parts_to_spare = self.spares[Size::Part as usize].count.load(Relaxed) > PARTS;
            if (request.size == Size::Part || has_parts_to_spare)
                && let Some(part) = self.inherit(Request { size: Size::Part, ..request })
            {
                return Some(part);
            }
            let moves = self.hand.add_one(request.capture)?;
            let block = self.slabs.block((moves % length as u64) as usize)?;
            let lap = Lap { turn: length as u64 + moves, length, spares_shares: attempt < 2 * length };
            if self.recycle(block, request, lap) {
                return Some(self.cut_to_size(block, request));
            }
        }
        None
    }

    /// Makes the caller the writer of the whole block, if it can. Of a divided one that is not all old, the old parts
    /// become spares.
    fn recycle(&self, block: Block, request: Request, lap: Lap) -> bool {
        let capture = request.capture;
        // An earlier capture may have let go of it since.
        if block.chunk(0).claim(capture) {
            return true;
        }
        let recycle = |chunk: Chunk| self.ring.recycle(chunk, capture, lap);
        let has_first = recycle(block.chunk(0));
        if !block.is_divided() {
            return has_first;
        }
        let mut is_taken = [has_first; PARTS];
        for (is_taken, part) in is_taken[1..].iter_mut().zip(block.later_parts()) {
            *is_taken = recycle(part);
        }
        if !is_taken.contains(&false) && block.later_parts().all(|part| part.used() == 0) && block.join() {
            self.divided.subtract_one(capture);
            return true;
        }
        for (part, _) in is_taken.iter().enumerate().filter(|(_, is_taken)| **is_taken) {
            self.stamp_and_seal(block.chunk(part), request.now);
            self.leave(block.chunk(part));
        }
        false
    }

    /// Records that `owner` has become the chunk's writer.
    pub fn note_writer(&self, chunk: Chunk, capture: u32, owner: Owner) {
        chunk.status.owner.store(owner.pack(), Relaxed);
        self.ring.note_progress(owner);
        if !chunk.is_part() {
            self.whole_writers.add_one(capture);
        }
    }

    fn stamp_and_seal(&self, chunk: Chunk, now: Anchor) {
        chunk.status.sealed_ticks.store(now.ticks, Relaxed);
        chunk.status.sealed_ns.store(now.steady_ns, Relaxed);
        chunk.status.sealed_turn.store(self.grown.get() + self.hand.get(), Relaxed);
        chunk.seal();
    }

    /// Seals a chunk, and wakes the drainer if it is due. Only its writer may call this, with the chunk's capture.
    pub fn seal(&self, chunk: Chunk, capture: u32, now: Anchor) {
        if !chunk.is_part() {
            self.whole_writers.subtract_one(capture);
        }
        self.stamp_and_seal(chunk, now);
        if self.is_drained() {
            self.wake_drainer_now_and_then(chunk);
        }
    }

    /// Wakes the drainer for the first sealed chunk and then once per batch, as each wake is a system call.
    fn wake_drainer_now_and_then(&self, sealed: Chunk) {
        const MOST_BLOCKS_PER_WAKE: usize = 16;
        let size_per_wake = (self.capacity() / 8).clamp(1, MOST_BLOCKS_PER_WAKE) * PARTS;
        let size = if sealed.is_part() { 1 } else { PARTS };
        if self.sealed_size.fetch_add(size, Relaxed) % size_per_wake < size {
            platform::wake_drainer(self.slot.load(Relaxed));
        }
    }

    /// Whether a thread that was refused room may find some later. Memory that was short may be freed.
    pub fn may_have_room_later(&self) -> bool {
        self.is_ring() || self.is_drained() || self.grown.get() < self.capacity() as u64
    }

    /// Offers a sealed chunk that has room to other threads, so that short lives do not use up the limit.
    pub fn leave(&self, chunk: Chunk) {
        // A ring may have reused it while it was on a stack.
        if !chunk.status.is_spare.swap(true, AcqRel) {
            let spares = &self.spares[if chunk.is_part() { Size::Part } else { Size::Whole } as usize];
            spares.count.fetch_add(1, Relaxed);
            spares.stack.push(chunk.index, &chunk.status.next_spare);
        }
    }

    fn pop_spare(&self, size: Size) -> Option<Chunk> {
        let spares = &self.spares[size as usize];
        let index = spares.stack.pop(|index| Some(&self.slabs.chunk(index)?.status.next_spare))?;
        spares.count.fetch_sub(1, Relaxed);
        let chunk = self.slabs.chunk(index)?;
        chunk.status.is_spare.swap(false, AcqRel);
        Some(chunk)
    }

    /// Takes a spare chunk of the requested size, for the caller to write.
    pub fn inherit(&self, request: Request) -> Option<Chunk> {
        if request.size == Size::Part && request.words > PART_WORDS {
            return None;
        }
        while let Some(spare) = self.pop_spare(request.size) {
            if !spare.adopt(request.capture) {
                continue;
            }
            // Its size is sure only now.
            let chunk = self.slabs.chunk(spare.index)?;
            if chunk.used() + request.words <= chunk.words.len() {
                return Some(chunk);
            }
            chunk.seal();
        }
        None
    }

    /// Notes a moment at which a thread had no room, or has just found some again.
    pub fn note_refusal(&self, now_ns: u64) {
        self.loss_counts.note_refusal(now_ns, if self.may_have_room_later() { now_ns } else { u64::MAX });
    }

    /// Counts a lost span that began at `began_ns`. It leaves a hole, as its thread may still have room to record.
    pub fn count_dropped_span(&self, capture: u32, thread: u32, began_ns: u64) {
        self.loss_counts.count_event(capture, thread);
        self.note_refusal(began_ns);
        self.loss_counts.note_hole();
    }

    /// Whether one more span that ended without room may wait in its table. A ring runs for ever, so there none may.
    pub fn may_hold_back_span(&self, capture: u32) -> bool {
        const FEWEST: usize = 4096;
        const PER_BLOCK: usize = 64;
        let most = (self.grown.get() as usize * PER_BLOCK).max(FEWEST) as u64;
        !self.is_ring() && !self.is_drained() && self.held_back.add_one(capture).is_some_and(|held| held < most)
    }

    pub fn losses(&self) -> Losses {
        Losses { overwritten: self.ring.overwritten(), horizon: self.ring.horizon_ns(), ..self.loss_counts.read() }
    }

    /// Freezes the capture's chunks and returns their records, in place. The capture must have been switched off.
    pub fn freeze(&self, capture: u32) -> Vec<&'static [AtomicU64]> {
        self.slabs.chunks().filter_map(|chunk| chunk.freeze(capture)).collect()
    }

    pub fn chunks_of(&self, capture: u32) -> impl Iterator<Item = Chunk> {
        self.slabs.chunks().filter(move |chunk| chunk.is_of(capture))
    }
}
