//! Decides which sealed chunks a ring may reuse, and what survives the reuse.

use std::sync::atomic::Ordering::Relaxed;

use super::chunk::Chunk;
use super::layout::{CARRIED, Kind, OPEN, Record, records};
use super::platform::{AtomicU64, AtomicUsize, CHUNK_WORDS, THREAD_SLOTS};

const MOST_CARRIED_RECORDS: usize = 64;
const MOST_CARRIED_WORDS: usize = CHUNK_WORDS / 8;

pub struct Ring {
    /// By thread serial: the owner word of the thread's newest chunk.
    progress: [AtomicU64; THREAD_SLOTS],
    threads: AtomicUsize,
    overwritten: AtomicU64,
    horizon: AtomicU64,
}

impl Ring {
    pub fn new() -> Self {
        Self {
            progress: std::array::from_fn(|_| AtomicU64::new(0)),
            threads: AtomicUsize::new(0),
            overwritten: AtomicU64::new(0),
            horizon: AtomicU64::new(0),
        }
    }

    pub fn reset(&self) {
        self.progress.iter().chain([&self.overwritten, &self.horizon]).for_each(|word| word.store(0, Relaxed));
        self.threads.store(0, Relaxed);
    }

    pub fn losses(&self) -> (u64, u64) {
        (self.overwritten.load(Relaxed), self.horizon.load(Relaxed))
    }

    fn progress(&self, owner: u64) -> &AtomicU64 {
        &self.progress[(owner >> 32) as usize % THREAD_SLOTS]
    }

    pub fn note_progress(&self, owner: u64) {
        if self.progress(owner).swap(owner, Relaxed) == 0 {
            self.threads.fetch_add(1, Relaxed);
        }
    }

    /// Half of the ring is split evenly between threads: however busy the others, each keeps its newest chunks.
    fn is_within_share(&self, chunk: Chunk, length: usize) -> bool {
        let owner = chunk.status.owner.load(Relaxed);
        let newest = self.progress(owner).load(Relaxed);
        let share = length / (2 * self.threads.load(Relaxed).max(1));
        newest >> 32 == owner >> 32 && ((newest as u32).wrapping_sub(owner as u32) as usize) < share
    }

    /// Makes the caller the writer of `chunk`, unless it is recent, within its thread's share, or has an open scope.
    pub fn recycle(&self, chunk: Chunk, capture: u32, turn: u64, length: usize, spares_shares: bool) -> bool {
        let Some(sealed) = chunk.sealed(capture) else { return false };
        let age = turn.saturating_sub(chunk.status.sealed_turn.load(Relaxed));
        if age < length as u64 * 3 / 4 || spares_shares && self.is_within_share(chunk, length) {
            return false;
        }
        let sealed_ticks = chunk.status.sealed_ticks.load(Relaxed);
        let Some(survivors) = Survivors::of(chunk, sealed_ticks) else { return false };
        chunk.reuse(sealed, || {
            self.overwritten.fetch_add(survivors.lost, Relaxed);
            self.horizon.fetch_max(sealed_ticks, Relaxed);
            survivors.move_to_front(chunk);
        })
    }
}

/// The scopes that ended after their chunk was sealed, with their `Thread` records and late arguments. They enclose
/// events in newer chunks, which would lose their step without them, so they stay for one more lap.
struct Survivors {
    /// Offset and length in words.
    spans: [(u16, u16); MOST_CARRIED_RECORDS],
    count: usize,
    words: usize,
    lost: u64,
}

impl Survivors {
    /// `None` if a scope is open: its guard will write into this chunk.
    fn of(chunk: Chunk, sealed_ticks: u64) -> Option<Self> {
        let mut survivors = Self { spans: [(0, 0); MOST_CARRIED_RECORDS], count: 0, words: 0, lost: 0 };
        let (mut thread, mut has_room_for_args) = (None, true);
        for record in records(chunk.published()) {
            if record.kind().is_event() {
                let end = record.end();
                if end == OPEN {
                    return None;
                }
                let is_kept = end > sealed_ticks && survivors.keep(&mut thread, record);
                survivors.lost += u64::from(!is_kept);
            } else if record.kind() == Kind::Thread {
                thread = Some(record);
            } else if has_room_for_args && survivors.has_start(chunk, record.end()) {
                // After one piece is left behind, a later one would leave a hole in the text.
                has_room_for_args = survivors.keep(&mut thread, record);
            }
        }
        Some(survivors)
    }

    fn has_start(&self, chunk: Chunk, start: u64) -> bool {
        self.spans[..self.count].iter().any(|&(offset, _)| chunk.words[usize::from(offset) + 1].load(Relaxed) == start)
    }

    #[cold]
    fn keep<'a>(&mut self, thread: &mut Option<Record<'a>>, event: Record<'a>) -> bool {
        let words = self.words + event.words.len() + thread.map_or(0, |record| record.words.len());
        let fits = words <= MOST_CARRIED_WORDS && self.count + 2 <= MOST_CARRIED_RECORDS;
        if fits {
            self.words = words;
            for record in thread.take().into_iter().chain([event]) {
                self.spans[self.count] = (record.offset as u16, record.words.len() as u16);
                self.count += 1;
            }
        }
        fits
    }

    fn move_to_front(&self, chunk: Chunk) {
        let mut len = 0;
        for &(offset, words) in &self.spans[..self.count] {
            let source = &chunk.words[offset.into()..][..words.into()];
            let is_thread = records(source).any(|record| record.kind() == Kind::Thread);
            for (to, from) in chunk.words[len..].iter().zip(source) {
                to.store(from.load(Relaxed), Relaxed);
            }
            if is_thread {
                chunk.words[len].fetch_or(CARRIED, Relaxed);
            }
            len += source.len();
        }
        chunk.publish(len);
    }
}
