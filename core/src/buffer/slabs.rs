//! An arena's blocks by index, mapped a huge page at a time.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::block::{Block, BlockWords, LaterStatuses};
use super::chunk::{Chunk, Status};
use crate::platform::{self, AtomicBool, AtomicU64, AtomicUsize, Mapped, zeroed_struct};
use crate::platform::{BLOCKS_PER_SLAB, MOST_SLABS, PARTS};

pub const MOST_BLOCKS: usize = MOST_SLABS * BLOCKS_PER_SLAB;

zeroed_struct! {
    #[repr(C)]
    struct Slab {
        blocks: [BlockWords; BLOCKS_PER_SLAB],
        statuses: [Status; BLOCKS_PER_SLAB],
        later_statuses: Mapped<LaterStatuses>,
        is_resident: AtomicBool,
    }
}

zeroed_struct! {
    pub struct Slabs {
        directory: Mapped<[Mapped<Slab>; MOST_SLABS]>,
        count: AtomicUsize,
    }
}

impl Slabs {
    #[inline]
    fn slab(&self, block: usize) -> Option<&'static Slab> {
        self.directory.get()?.get(block / BLOCKS_PER_SLAB)?.get()
    }

    #[inline]
    pub fn block(&self, index: usize) -> Option<Block> {
        let slab = self.slab(index)?;
        let place = index % BLOCKS_PER_SLAB;
        Some(Block {
            words: &slab.blocks[place],
            status: &slab.statuses[place],
            later_statuses: &slab.later_statuses,
            index: index as u32,
        })
    }

    pub fn chunk(&self, index: u32) -> Option<Chunk> {
        Some(self.block(index as usize / PARTS)?.chunk(index as usize % PARTS))
    }

    /// A word of a chunk's records.
    #[inline(always)]
    pub fn word(&self, chunk: u32, offset: usize) -> Option<&'static AtomicU64> {
        self.block(chunk as usize / PARTS)?.word(chunk as usize % PARTS, offset)
    }

    /// The block at `index`, made resident. `None` if memory is short. Blocks that will be shared are not populated.
    pub fn resident_block(&self, index: usize, will_be_shared: bool) -> Option<Block> {
        let slab_index = index / BLOCKS_PER_SLAB;
        let slab = self.directory.map()?.get(slab_index)?;
        if self.count.load(Acquire) <= slab_index {
            // Counted first, so that `blocks` reaches every slab that a writer can.
            self.count.fetch_max(slab_index + 1, AcqRel);
        }
        if !slab.get().is_some_and(|slab| slab.is_resident.load(Relaxed)) {
            // Every capture gets one slab, so that a trace can at least say what was happening.
            if slab_index > 0 && !platform::may_populate(size_of::<Slab>()) {
                return None;
            }
            let slab = slab.map()?;
            if !slab.is_resident.swap(true, Relaxed) {
                platform::count_as_resident(&slab.blocks);
                if !will_be_shared {
                    platform::populate(&slab.blocks);
                }
            }
        }
        self.block(index)
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        (0..self.count.load(Acquire) * BLOCKS_PER_SLAB).filter_map(|index| self.block(index))
    }

    pub fn chunks(&self) -> impl Iterator<Item = Chunk> {
        self.blocks().flat_map(Block::chunks)
    }

    /// Gives back the pages of these blocks, which are empty and in order.
    pub fn release(&self, blocks: &[Block]) {
        let are_neighbours =
            |a: &Block, b: &Block| a.index + 1 == b.index && !(b.index as usize).is_multiple_of(BLOCKS_PER_SLAB);
        for run in blocks.chunk_by(are_neighbours) {
            let first = run[0].index as usize;
            let Some(slab) = self.slab(first) else { continue };
            platform::discard(&slab.blocks[first % BLOCKS_PER_SLAB..][..run.len()]);
            if slab.is_resident.swap(false, Relaxed) {
                platform::count_as_released(&slab.blocks);
            }
        }
    }

    /// Replaces shared blocks with private zeros, so that a forked child cannot write into its parent's recording. They
    /// are never used again, as guards from before the fork still point into them. It does not allocate.
    pub fn abandon_shared_blocks(&self) {
        let is_shared = |status: &Status| status.is_shared.load(Relaxed);
        for first in (0..self.count.load(Acquire) * BLOCKS_PER_SLAB).step_by(BLOCKS_PER_SLAB) {
            let Some(slab) = self.slab(first) else { continue };
            let mut place = 0;
            for run in slab.statuses.chunk_by(|a, b| is_shared(a) == is_shared(b)) {
                if is_shared(&run[0]) {
                    platform::unshare(&slab.blocks[place..][..run.len()], false);
                }
                place += run.len();
            }
        }
        for block in self.blocks().filter(|block| is_shared(block.status)) {
            for chunk in block.chunks() {
                chunk.abandon();
            }
            block.status.is_shared.store(false, Relaxed);
        }
    }
}
