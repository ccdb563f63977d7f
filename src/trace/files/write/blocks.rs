//! Runs of events, which are the unit of work for a core.

use std::ops::Range;

use crate::base::parallel;

/// The most events in a block: few enough that most blocks fit in a batch without being cut.
const BLOCK_EVENTS: usize = 1024;
/// The most that is encoded at once, unless one event is larger. A save holds three batches for each thread.
pub const BATCH_BYTES: usize = 256 << 10;

/// A run of one line's events, with the bytes that go before it in the file.
pub struct Block {
    pub before: Vec<u8>,
    pub plane: usize,
    pub line: usize,
    pub events: Range<usize>,
    /// The encoded size of the events, in bytes.
    pub events_size: usize,
}

impl Block {
    /// The encoded size in bytes, including `before`.
    fn size(&self) -> usize {
        self.before.len() + self.events_size
    }
}

/// The total encoded size of the blocks, in bytes.
pub fn size_of_blocks(blocks: &[Block]) -> usize {
    blocks.iter().map(Block::size).sum()
}

/// Cuts `events` into runs of at most [`BLOCK_EVENTS`].
pub fn block_ranges(events: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    parallel::blocks(events, BLOCK_EVENTS)
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    let start = a.start.max(b.start);
    let end = a.end.min(b.end);
    start..end.max(start)
}

/// Puts blocks together, so that each write is a large one.
pub fn batches(blocks: &[Block]) -> Vec<&[Block]> {
    let mut batches = Vec::new();
    let mut first = 0;
    let mut size = 0;
    for (index, block) in blocks.iter().enumerate() {
        if index > first && size + block.size() > BATCH_BYTES {
            batches.push(&blocks[first..index]);
            first = index;
            size = 0;
        }
        size += block.size();
    }
    if first < blocks.len() {
        batches.push(&blocks[first..]);
    }
    batches
}
