//! 64 KiB of an arena: one chunk for a busy thread, or divided into small ones for threads that record little.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::chunk::{Chunk, Status};
use crate::format::HEAD_WORDS;
use crate::platform::{AtomicU64, BLOCK_WORDS, BLOCKS_PER_SLAB, Mapped, PARTS};

pub const BLOCK_BYTES: usize = BLOCK_WORDS * size_of::<u64>();
/// The room for records in a whole block, and in a part of one.
pub const WHOLE_WORDS: usize = BLOCK_WORDS - HEAD_WORDS;
pub const PART_WORDS: usize = BLOCK_WORDS / PARTS - HEAD_WORDS;

pub type BlockWords = [AtomicU64; BLOCK_WORDS];
/// The statuses of all parts but the first, for each block of a slab. Mapped when one of its blocks is first divided.
pub type LaterStatuses = [[Status; PARTS - 1]; BLOCKS_PER_SLAB];

/// A view of one block. While undivided, it uses the status and index of its first part, and the other parts are free.
#[derive(Clone, Copy)]
pub struct Block {
    pub words: &'static BlockWords,
    pub(super) status: &'static Status,
    pub(super) later_statuses: &'static Mapped<LaterStatuses>,
    /// The block's index in its arena.
    pub index: u32,
}

impl Block {
    fn chunk_of(self, part: usize, room: usize) -> Chunk {
        let memory = &self.words[part * (HEAD_WORDS + PART_WORDS)..][..HEAD_WORDS + room];
        let (head, words) = memory.split_first_chunk().expect("it was cut to have a head");
        let status = if part == 0 { self.status } else { self.later_status(part) };
        Chunk { status, head, words, index: self.index * PARTS as u32 + part as u32 }
    }

    fn later_status(self, part: usize) -> &'static Status {
        let statuses = self.later_statuses.get().expect("only a block that has been divided has later parts");
        &statuses[self.index as usize % BLOCKS_PER_SLAB][part - 1]
    }

    /// Maps the statuses that dividing needs. False if the system is out of memory.
    pub fn prepare_to_divide(self) -> bool {
        self.later_statuses.map().is_some()
    }

    pub fn is_divided(self) -> bool {
        self.status.is_divided.load(Acquire)
    }

    /// The chunk for one part. The first chunk's size may change until the caller has become its writer.
    pub fn chunk(self, part: usize) -> Chunk {
        self.chunk_of(part, if part > 0 || self.is_divided() { PART_WORDS } else { WHOLE_WORDS })
    }

    pub fn chunks(self) -> impl Iterator<Item = Chunk> {
        let count = if self.is_divided() { PARTS } else { 1 };
        (0..count).map(move |part| self.chunk(part))
    }

    pub fn later_parts(self) -> impl Iterator<Item = Chunk> {
        (1..PARTS).map(move |part| self.chunk(part))
    }

    /// A word of a chunk's records.
    #[inline(always)]
    pub fn word(self, part: usize, offset: usize) -> Option<&'static AtomicU64> {
        self.words.get(part * (HEAD_WORDS + PART_WORDS) + HEAD_WORDS + offset)
    }

    /// Splits the block. The caller must be its writer, with records that fit the first part, which it keeps.
    pub fn divide(self, capture: u32) {
        for part in self.later_parts() {
            part.publish(0);
            part.count_rewrite();
            part.assign_to(capture);
        }
        // Both marks come last, so that a reader who sees one finds the other parts ready.
        self.status.is_divided.store(true, Release);
        self.chunk(0).count_rewrite();
    }

    /// Merges the parts. The caller must be their writer, and only the first has records. False if the capture stops.
    pub fn join(self) -> bool {
        for part in self.later_parts() {
            if !part.free() {
                return false;
            }
            part.count_rewrite();
        }
        self.status.is_divided.store(false, Release);
        self.chunk(0).count_rewrite();
        true
    }

    /// Empties the block and makes it whole, between captures. Others are kept out until its chunk's `reopen`. Returns
    /// false while any of its chunks is in use.
    pub fn clear(self) -> bool {
        // Read first: a thread divides the block only as this chunk's writer, which changes the state.
        let state = self.chunk(0).state();
        if self.chunk(0).is_in_use(state) {
            return false;
        }
        if self.is_divided() {
            for part in self.later_parts().filter(|part| !part.is_free()) {
                let state = part.state();
                if part.is_in_use(state) || !part.clear(state) {
                    return false;
                }
                part.reopen();
            }
        }
        if !self.chunk_of(0, WHOLE_WORDS).clear(state) {
            return false;
        }
        self.status.is_divided.store(false, Relaxed);
        true
    }
}
