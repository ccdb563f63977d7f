//! How records lie in a chunk. Everything is a 64-bit atomic word, so a reader racing a writer is well defined.
//!
//! | Kind      | Words after the header                                     |
//! |-----------|------------------------------------------------------------|
//! | any event | start ticks, end ticks (0 while open), values              |
//! | `Thread`  | ticks, thread serial << 32 \| segment number, name as text |
//! | `Late`    | target's address, target's start, key as text, one value   |
//! | `More`    | target's address, target's start, text to append           |
//!
//! A header holds, from the low bit: kind 4, length in words 12, site id 24, and six value tags of 4 bits. Each
//! further six values are preceded by a word with their tags in the same place. Text is a length in bytes, then the
//! bytes, little-endian.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::platform::AtomicU64;

pub const OPEN: u64 = 0;
pub const FIXED_WORDS: usize = 3;
pub const TAGS_PER_WORD: usize = 6;
/// Set in a `Thread` header whose segment holds only what outlasted the rest of it.
pub const CARRIED: u64 = 1 << 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[doc(hidden)]
pub enum Kind {
    Scope,
    Wait,
    Instant,
    Counter,
    Span,
    Region,
    Thread,
    Late,
    More,
}

impl Kind {
    #[inline]
    pub fn is_event(self) -> bool {
        (self as u8) < Self::Thread as u8
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Tag {
    Absent,
    Int,
    Uint,
    Float,
    Bool,
    Str,
    Bytes,
    /// The value follows in a `Late` record.
    Later,
}

impl Tag {
    /// This tag as that of the value at `index`, in place in its word.
    #[inline(always)]
    pub fn placed(self, index: usize) -> u64 {
        (self as u64) << (40 + 4 * (index % TAGS_PER_WORD))
    }

    #[inline]
    pub fn of(word: u64, index: usize) -> Self {
        use Tag::*;
        [Absent, Int, Uint, Float, Bool, Str, Bytes, Later][(word >> (40 + 4 * (index % TAGS_PER_WORD))) as usize & 7]
    }
}

#[inline(always)]
pub fn header(kind: Kind, words: usize, site: u32) -> u64 {
    kind as u64 | (words as u64) << 4 | u64::from(site) << 16
}

#[inline(always)]
pub fn text_words(bytes: usize) -> usize {
    1 + bytes.div_ceil(8)
}

/// Writes `text` at the front of `words`, and returns the rest.
#[inline(always)]
pub fn put_text<'a>(words: &'a [AtomicU64], text: &[u8]) -> &'a [AtomicU64] {
    let (field, rest) = words.split_at(text_words(text.len()));
    field[0].store(text.len() as u64, Relaxed);
    let (whole, tail) = text.as_chunks::<8>();
    for (word, bytes) in field[1..].iter().zip(whole) {
        word.store(u64::from_le_bytes(*bytes), Relaxed);
    }
    if let (Some(word), false) = (field.last(), tail.is_empty()) {
        word.store(short_word(tail), Relaxed);
    }
    rest
}

/// One to seven bytes as a word, from overlapping loads: a copy of unknown length would call `memcpy`.
#[inline(always)]
fn short_word(bytes: &[u8]) -> u64 {
    let len = bytes.len();
    if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        return u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << (8 * (len - 4));
    }
    let at = |index: usize| u64::from(bytes[index]) << (8 * index);
    at(0) | at(len / 2) | at(len - 1)
}

/// Reads words in order. Past the end it gives zeros.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [AtomicU64]);

impl<'a> Cursor<'a> {
    #[inline]
    pub fn word(&mut self) -> u64 {
        self.0.split_off_first().map_or(0, |word| word.load(Relaxed))
    }

    #[inline]
    pub fn text(&mut self) -> Text<'a> {
        let len = self.word() as usize;
        Text { len, words: self.0.split_off(..len.div_ceil(8)).unwrap_or_default() }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Text<'a> {
    pub len: usize,
    pub words: &'a [AtomicU64],
}

impl Text<'_> {
    pub fn append_to(self, bytes: &mut Vec<u8>) {
        let end = bytes.len() + self.len;
        self.words.iter().for_each(|word| bytes.extend(word.load(Relaxed).to_le_bytes()));
        bytes.truncate(end);
    }

    pub fn decode(self) -> String {
        let mut bytes = Vec::new();
        self.append_to(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// In words from the start of what is being read.
    pub offset: usize,
    pub header: u64,
    pub words: &'a [AtomicU64],
}

impl<'a> Record<'a> {
    #[inline]
    pub fn kind(self) -> Kind {
        use Kind::*;
        const KINDS: [Kind; 9] = [Scope, Wait, Instant, Counter, Span, Region, Thread, Late, More];
        KINDS.get(self.header as usize & 15).copied().unwrap_or(More)
    }

    #[inline]
    pub fn site(self) -> u32 {
        (self.header >> 16) as u32 & 0xff_ffff
    }

    #[inline]
    pub fn start(self) -> u64 {
        self.words[1].load(Relaxed)
    }

    #[inline]
    pub fn end(self) -> u64 {
        // Pairs with the guard's release: whoever sees the end may reuse the record.
        self.words[2].load(Acquire)
    }

    #[inline]
    pub fn values(self) -> Cursor<'a> {
        Cursor(&self.words[FIXED_WORDS..])
    }
}

/// The records in `words`. Stops at a nonsense length, which a chunk being reused can show.
#[inline]
pub fn records(words: &[AtomicU64]) -> impl Iterator<Item = Record<'_>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let header = words.get(offset)?.load(Relaxed);
        let len = (header >> 4) as usize & 0xfff;
        let record = Record { offset, header, words: words.get(offset..offset + len).filter(|_| len >= FIXED_WORDS)? };
        offset += len;
        Some(record)
    })
}
