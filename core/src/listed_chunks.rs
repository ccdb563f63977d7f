//! A running capture's chunks, for those who copy or drain them.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;

use crate::buffer::{CaptureId, Chunk, ChunkState, Request, Size, is_pinned};
use crate::capture::Window;
use crate::format::{Losses, Owner};
use crate::local::RECORDER;
use crate::platform::AtomicU64;
use crate::system::clock;

/// A chunk, as it was when it was listed.
#[derive(Clone, Copy)]
pub struct ListedChunk {
    id: CaptureId,
    chunk: Chunk,
    sealed: Option<ChunkState>,
    /// In a drained capture they stay until the chunk is given back. Only the ends of open scopes, and flags, still change.
    pub words: &'static [AtomicU64],
}

impl ListedChunk {
    pub fn index(&self) -> u32 {
        self.chunk.index
    }

    /// How much it can hold.
    pub fn bytes(&self) -> usize {
        self.chunk.bytes()
    }

    /// Of its last segment.
    pub fn owner(self) -> Owner {
        self.chunk.owner()
    }

    /// When its last record was written, as far as is known without reading them.
    pub fn latest_ns(self) -> u64 {
        self.chunk.latest_ns()
    }

    /// Whether a ring has passed it for a scope that is still open.
    pub fn is_pinned(self) -> bool {
        is_pinned(self.chunk, self.id.number)
    }

    /// Replaces `copy` with what it has now.
    pub fn copy(self, copy: &mut Vec<AtomicU64>) {
        self.chunk.copy(self.id.number, copy);
    }

    pub fn hold(self) -> Hold {
        self.chunk.status.holds.fetch_add(1, Relaxed);
        Hold(self.chunk)
    }

    /// Whether it outlives the process.
    pub fn is_shared(&self) -> bool {
        RECORDER.arena(self.id.slot).is_shared(self.chunk)
    }

    /// One that a finished thread left nearly empty is not, as another may still fill it.
    pub fn is_full(&self) -> bool {
        self.sealed.is_some() && self.words.len() > self.chunk.words.len() / 2
    }

    /// For a chunk whose records are saved, and have all ended. False if a thread may have added to it meanwhile.
    pub fn give_back(self) -> bool {
        self.sealed.is_some_and(|sealed| RECORDER.arena(self.id.slot).give_back(self.chunk, sealed))
    }
}

/// Keeps a ring from reusing a chunk until it is dropped.
pub struct Hold(Chunk);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.status.holds.fetch_sub(1, Relaxed);
    }
}

impl Window {
    /// In the order to copy them in: a ring is replacing the oldest.
    pub fn newest_first(self) -> Vec<ListedChunk> {
        let mut chunks: Vec<_> = self.chunks().collect();
        chunks.sort_by_cached_key(|chunk| Reverse(chunk.latest_ns()));
        chunks
    }

    /// Those that have records.
    pub fn chunks(self) -> impl Iterator<Item = ListedChunk> {
        let id = self.id;
        let list = move |chunk: Chunk| {
            let sealed = chunk.sealed(id.number);
            ListedChunk { id, chunk, sealed, words: chunk.published() }
        };
        RECORDER.arena(id.slot).chunks_of(id.number).map(list).filter(|listed| !listed.words.is_empty())
    }

    /// Takes more chunks and leaves them empty, so that no recording thread has to wait for their pages.
    pub fn stock_chunks(self, count: usize) {
        let arena = RECORDER.arena(self.id.slot);
        let request = Request { capture: self.id.number, size: Size::Whole, words: 0, now: clock::anchor() };
        for _ in 0..count {
            let Some(chunk) = arena.take(request) else { return };
            chunk.seal();
            arena.leave(chunk);
        }
    }

    pub fn lower_limit(self, bytes: usize) {
        RECORDER.arena(self.id.slot).lower_limit(bytes);
    }

    pub fn losses(self) -> Losses {
        RECORDER.arena(self.id.slot).losses()
    }
}

/// It changes when a site is added.
pub fn sites_version() -> usize {
    RECORDER.sites.version()
}

pub fn used_sites() -> &'static [AtomicU64] {
    RECORDER.sites.used_words()
}
