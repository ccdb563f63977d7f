//! What the thread that drains a capture needs of it.

use std::sync::atomic::AtomicU64;

use crate::buffer::{CaptureId, Chunk, ChunkState, Request, Size};
use crate::capture::Window;
use crate::format::Losses;
use crate::local::RECORDER;
use crate::system::clock;

/// A chunk of a drained capture, as it was when it was listed.
pub struct ListedChunk {
    id: CaptureId,
    chunk: Chunk,
    sealed: Option<ChunkState>,
    /// They stay until the chunk is given back. Only the ends of open scopes, and flags, still change.
    pub words: &'static [AtomicU64],
}

impl ListedChunk {
    pub fn index(&self) -> u32 {
        self.chunk.index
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

impl Window {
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
