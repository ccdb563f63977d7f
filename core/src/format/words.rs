//! A chunk as words.

use std::sync::atomic::Ordering::Relaxed;

use crate::platform::AtomicU64;

/// In memory, a chunk's records come after two words: their length, and a count of the times that they were replaced.
pub const HEAD_WORDS: usize = 2;
/// Set in that count if the chunk is one of the equal parts of a divided block.
pub const IS_PART: u64 = 1 << 63;

pub fn append_words(source: &[AtomicU64], destination: &mut Vec<AtomicU64>) {
    destination.extend(source.iter().map(|word| AtomicU64::new(word.load(Relaxed))));
}
