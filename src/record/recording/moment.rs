//! Copying a capture that goes on recording.
//!
//! A ring may go round faster than it can be copied. So its newest chunks are held as the moment is taken, and its
//! threads make do with the oldest until the copy is made.

use std::sync::atomic::AtomicU64;
use std::time::Instant;

use traceme_core::__runtime::{Anchor, Hold, ListedChunk, Window};

use super::contents::Recording;
use super::remnants::Remnants;
use super::segment::{has_span_begun_by, segments};

/// How much of the ring, by size, is held for a copy. Holding all would leave the threads nothing to write to.
const HELD_PERCENT: usize = 75;
const MOST_REMNANT_WORDS: usize = 1 << 17;

fn hold_newest(window: Window) -> Vec<Hold> {
    let newest_first = window.newest_first();
    let mut room = newest_first.iter().map(ListedChunk::bytes).sum::<usize>() / 100 * HELD_PERCENT;
    let mut holds = Vec::new();
    for chunk in newest_first {
        let Some(rest) = room.checked_sub(chunk.bytes()) else { break };
        room = rest;
        holds.push(chunk.hold());
    }
    holds
}

/// A running capture as it was at one moment, which can be copied for as long as this exists.
pub struct Moment {
    window: Window,
    without_chunks: Recording,
    /// The chunks. They are listed after the open spans, as a span that ends in between is only in a chunk.
    newest_first: Vec<ListedChunk>,
    _holds: Vec<Hold>,
}

impl Moment {
    /// Takes the capture as of `until`, which must have only just passed. `None` if the capture has ended.
    pub fn take(window: Window, until: Anchor) -> Option<Self> {
        let holds = hold_newest(window);
        let without_chunks = Recording::without_chunks(window, until)?;
        Some(Self { window, without_chunks, newest_first: window.newest_first(), _holds: holds })
    }

    pub fn without_chunks(&self) -> Recording {
        self.without_chunks.same_moment()
    }

    /// Copies the newest `most_bytes` of chunks, and the remnants of the rest. It stops looking for remnants at the
    /// `deadline`. `None` if the capture has ended.
    pub fn copy(&self, most_bytes: usize, deadline: Option<Instant>) -> Option<Recording> {
        let mut recording = self.without_chunks();
        let all_words: usize = self.newest_first.iter().map(|chunk| chunk.bytes() / 8).sum();
        let mut room = recording.chunks.reserve_up_to(all_words.min(most_bytes / 8));
        let mut older = &self.newest_first[..];
        let mut copy = Vec::new();
        while let Some((chunk, rest)) = older.split_first() {
            self.copy_chunk(*chunk, &mut copy);
            let Some(room_left) = room.checked_sub(copy.len()) else { break };
            room = room_left;
            recording.chunks.push_copy(&copy);
            older = rest;
        }
        let remnants = (!older.is_empty()).then(|| self.remnants_of(older, &recording, deadline));
        recording.losses = self.window.losses();
        if let Some(remnants) = remnants {
            recording.add_remnants(remnants);
        }
        self.window.is_running().then_some(recording)
    }

    /// Copies a chunk without the segments that began after the moment, which would crowd out those that matter.
    fn copy_chunk(&self, chunk: ListedChunk, copy: &mut Vec<AtomicU64>) {
        let until = self.without_chunks.until;
        chunk.copy(copy);
        if chunk.latest_ns() <= until.steady_ns {
            return;
        }
        let mut words = 0;
        let mut wanted_words = 0;
        for segment in segments(copy) {
            words += segment.lead.words.len() + segment.body.len();
            if segment.lead.steady_ns() <= until.steady_ns || has_span_begun_by(segment.body, until.ticks) {
                wanted_words = words;
            }
        }
        copy.truncate(wanted_words);
    }

    fn remnants_of(&self, older: &[ListedChunk], newer: &Recording, deadline: Option<Instant>) -> Remnants {
        /// This many chunks are read even after the deadline, which may have passed while the thread waited for a core.
        const ALWAYS_READ: usize = 8;
        let mut remnants =
            Remnants::new(newer.chunks.iter(), newer.until, newer.nominal_ns_per_tick, MOST_REMNANT_WORDS);
        let mut older = older.to_vec();
        if deadline.is_some() {
            // The newest stays first, as it says up to when events were lost.
            older[1..].sort_by_cached_key(|chunk| SearchOrder::of(*chunk));
        }
        let mut copy = Vec::new();
        for (position, chunk) in older.into_iter().enumerate() {
            if position >= ALWAYS_READ && deadline.is_some_and(|deadline| Instant::now() > deadline) {
                break;
            }
            self.copy_chunk(chunk, &mut copy);
            remnants.add(&copy);
        }
        remnants
    }
}

/// Why a chunk may have an open scope, as far as is known without reading it. The likeliest is first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum SearchOrder {
    Pinned,
    /// A thread's outermost scopes are usually among its first events. The oldest thread comes first.
    BeginsThread(u32),
    Unknown,
}

impl SearchOrder {
    fn of(chunk: ListedChunk) -> Self {
        let owner = chunk.owner();
        if chunk.is_pinned() {
            Self::Pinned
        } else if owner.segment == 0 {
            Self::BeginsThread(owner.thread)
        } else {
            Self::Unknown
        }
    }
}
