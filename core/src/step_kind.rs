//! Tells kinds of step apart while they are recorded, without keeping their names.

use std::sync::atomic::Ordering::Relaxed;

use crate::format::{PIECE_BYTES, Text};

/// A hash of a step's name, which stands for its kind. It is never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StepKind(pub u64);

impl StepKind {
    /// The kind of the steps that have this name. Only its first piece counts.
    pub fn named(name: &str) -> Self {
        let first_piece = &name.as_bytes()[..name.len().min(PIECE_BYTES)];
        Self::of_words(first_piece.chunks(size_of::<u64>()).map(|bytes| {
            let mut word = [0; size_of::<u64>()];
            word[..bytes.len()].copy_from_slice(bytes);
            u64::from_le_bytes(word)
        }))
    }

    pub(crate) fn of_text(name: Text) -> Self {
        Self::of_words(name.words.iter().take(PIECE_BYTES / size_of::<u64>()).map(|word| word.load(Relaxed)))
    }

    fn of_words(words: impl Iterator<Item = u64>) -> Self {
        /// 2^64 divided by the golden ratio, which spreads a word's bits well.
        const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
        let mut hash = SPREAD;
        for word in words {
            hash = (hash ^ word).wrapping_mul(SPREAD).rotate_left(32);
        }
        Self(hash.max(1))
    }
}
