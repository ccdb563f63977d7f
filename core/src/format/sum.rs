//! The `Late` record of a running sum.
//!
//! | Words after the header                                                  |
//! |-------------------------------------------------------------------------|
//! | `LateId` in two words, the key's text, the total, the number of addends |
//!
//! Its writer changes the last two words in place for as long as it has the chunk, and then writes the record again.
//! So of the records with one `LateId`, that with the most addends counts. Those with different ids add up.

use std::sync::atomic::Ordering::Relaxed;

use super::encode::{Encode, Sink};
use super::record::{EventId, FIXED_WORDS, Header, Kind, LateId, Record, Tag};
use super::text::text_words;

/// The code of its key, which is no role's. A reader that does not ask takes it for an argument.
const CODE: u32 = 255;
const LONGEST_KEY: usize = 4096;
/// The total and the number of addends.
pub const SUM_WORDS: usize = 2;

/// A number to add, or a total.
#[derive(Clone, Copy)]
pub struct Amount {
    /// `Int`, `Uint` or `Float`.
    pub tag: Tag,
    pub bits: u64,
}

impl Amount {
    /// Adds it to a total of its own type. An integer stops at the end of its range.
    #[inline(always)]
    pub fn added_to(self, total: u64) -> u64 {
        match self.tag {
            Tag::Int => total.cast_signed().saturating_add(self.bits.cast_signed()).cast_unsigned(),
            Tag::Float => (f64::from_bits(total) + f64::from_bits(self.bits)).to_bits(),
            _ => total.saturating_add(self.bits),
        }
    }
}

impl EventId {
    /// What a sum belongs to while no scope is open. It began before any capture, but not at 0, which a ring takes for
    /// an empty place.
    pub fn of_no_scope(thread: u32) -> Self {
        Self { start: 1, thread, sequence: 0 }
    }
}

pub struct SumRecord<'a> {
    pub id: LateId,
    pub key: &'a str,
    pub total: Amount,
    pub addends: u64,
}

impl SumRecord<'_> {
    fn stored_key(&self) -> &[u8] {
        &self.key.as_bytes()[..self.key.floor_char_boundary(LONGEST_KEY)]
    }
}

impl Encode for SumRecord<'_> {
    #[inline]
    fn words(&self) -> usize {
        FIXED_WORDS + text_words(self.stored_key().len()) + SUM_WORDS
    }

    #[inline]
    fn encode(&self, sink: &mut impl Sink) {
        let header = Header::new(Kind::Late, CODE).with_words(self.words());
        sink.push(header.with_flag(true).with_tags(self.total.tag as u64).0);
        for word in self.id.pack() {
            sink.push(word);
        }
        sink.push_text(self.stored_key());
        sink.push(self.total.bits);
        sink.push(self.addends);
    }
}

impl Record<'_> {
    #[inline(always)]
    pub fn is_sum(self) -> bool {
        self.kind() == Kind::Late && self.header.number() == CODE
    }

    /// Of a sum: how many numbers are in its total.
    pub fn addends(self) -> u64 {
        self.words.last().map_or(0, |word| word.load(Relaxed))
    }
}
