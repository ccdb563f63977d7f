//! What the buffer code runs on here: loom's atomics, and a few tiny chunks.

pub use loom::sync::atomic::{AtomicU64, AtomicUsize, fence};
pub use loom::thread::yield_now;

use crate::chunk::Chunk;

/// A `Thread` record and two events.
pub const CHUNK_WORDS: usize = 12;
pub const THREAD_SLOTS: usize = 2;
pub const LOSS_SHARDS: usize = 2;

pub struct Slabs(Vec<Chunk>);

impl Slabs {
    pub fn new(chunks: usize) -> Self {
        let words = || Box::leak(Box::new(std::array::from_fn(|_| AtomicU64::new(0))));
        Self((0..chunks).map(|_| Chunk { status: Box::leak(Box::default()), words: words() }).collect())
    }

    pub fn get(&self, index: usize) -> Option<Chunk> {
        self.0.get(index).copied()
    }

    pub fn map(&self, index: usize) -> Option<Chunk> {
        self.get(index)
    }

    pub fn chunks(&self) -> impl Iterator<Item = (usize, Chunk)> {
        self.0.iter().copied().enumerate()
    }

    pub fn populate(&self, _index: usize) {}

    pub fn release(&self, _indices: impl Iterator<Item = usize>) {}
}
