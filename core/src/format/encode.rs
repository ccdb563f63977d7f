//! Turns values into the words of a record.

use std::slice;
use std::sync::atomic::Ordering::Relaxed;

use super::key::LateKey;
use super::record::{FIXED_WORDS, HAS_LINKS, Header, Kind, LateId, TAG_BITS, TAGS_IN_HEADER, Tag};
use super::text::text_words;
use crate::args::{ArgValue, Values};
use crate::platform::AtomicU64;

/// Longer text follows its event in pieces of this size, so that no record outgrows a chunk.
pub const PIECE_BYTES: usize = 512;

/// Takes words in order.
pub trait Sink {
    fn push(&mut self, word: u64);

    #[inline(always)]
    fn push_text(&mut self, text: &[u8]) {
        self.push(text.len() as u64);
        let (whole, tail) = text.as_chunks::<8>();
        for bytes in whole {
            self.push(u64::from_le_bytes(*bytes));
        }
        if !tail.is_empty() {
            self.push(short_word(tail));
        }
    }

    /// Pushes nothing for a value that is absent or comes later.
    #[inline(always)]
    fn push_value(&mut self, value: ArgValue) {
        match value {
            ArgValue::Int(number) => self.push(number as u64),
            ArgValue::Uint(number) => self.push(number),
            ArgValue::Float(number) => self.push(number.to_bits()),
            ArgValue::Bool(flag) => self.push(flag.into()),
            ArgValue::Str(text) if text.len() <= PIECE_BYTES => self.push_text(text.as_bytes()),
            ArgValue::Bytes(bytes) if bytes.len() <= PIECE_BYTES => self.push_text(bytes),
            ArgValue::Absent | ArgValue::Str(_) | ArgValue::Bytes(_) | ArgValue::Display(_) | ArgValue::Links(_) => {}
        }
    }
}

/// One to seven bytes as a word, from overlapping loads: a copy of unknown length would call `memcpy`.
#[inline(always)]
fn short_word(bytes: &[u8]) -> u64 {
    let len = bytes.len();
    if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let low = u64::from(u32::from_le_bytes(*first));
        let high = u64::from(u32::from_le_bytes(*last));
        return low | high << (8 * (len - 4));
    }
    let in_place = |index: usize| u64::from(bytes[index]) << (8 * index);
    in_place(0) | in_place(len / 2) | in_place(len - 1)
}

pub struct SliceSink<'a>(slice::Iter<'a, AtomicU64>);

impl<'a> SliceSink<'a> {
    #[inline(always)]
    pub fn new(words: &'a [AtomicU64]) -> Self {
        Self(words.iter())
    }
}

impl Sink for SliceSink<'_> {
    #[inline(always)]
    fn push(&mut self, word: u64) {
        if let Some(place) = self.0.next() {
            place.store(word, Relaxed);
        }
    }
}

/// Something whose length is known before it is written.
pub trait Encode {
    fn words(&self) -> usize;
    fn encode(&self, sink: &mut impl Sink);
}

impl Tag {
    #[inline(always)]
    pub(crate) fn of(value: ArgValue) -> Self {
        match value {
            ArgValue::Absent => Self::Absent,
            ArgValue::Int(_) => Self::Int,
            ArgValue::Uint(_) => Self::Uint,
            ArgValue::Float(_) => Self::Float,
            ArgValue::Bool(_) => Self::Bool,
            ArgValue::Str(text) if text.len() <= PIECE_BYTES => Self::Str,
            ArgValue::Bytes(bytes) if bytes.len() <= PIECE_BYTES => Self::Bytes,
            ArgValue::Str(_) | ArgValue::Bytes(_) | ArgValue::Display(_) | ArgValue::Links(_) => Self::Later,
        }
    }
}

#[inline(always)]
fn value_words(value: ArgValue) -> usize {
    match (Tag::of(value), value) {
        (Tag::Absent | Tag::Later, _) => 0,
        (_, ArgValue::Str(text)) => text_words(text.len()),
        (_, ArgValue::Bytes(bytes)) => text_words(bytes.len()),
        _ => 1,
    }
}

/// The length and tags of an event's values. For the values of a macro, most of it is a constant.
#[derive(Clone, Copy)]
pub struct Shape {
    pub words: usize,
    pub has_later_values: bool,
    count: usize,
    tags: u64,
    more_tags: u128,
}

impl Shape {
    const MORE_TAGS_WORDS: usize = 2;

    #[inline(always)]
    pub fn of(values: &impl Values) -> Self {
        let mut shape = Self { words: 0, has_later_values: false, count: 0, tags: 0, more_tags: 0 };
        values.each(
            #[inline(always)]
            |value| shape.add(value),
        );
        if shape.count > TAGS_IN_HEADER {
            shape.words += Self::MORE_TAGS_WORDS;
        }
        shape
    }

    #[inline(always)]
    fn add(&mut self, value: ArgValue) {
        let tag = Tag::of(value);
        match self.count.checked_sub(TAGS_IN_HEADER) {
            None => self.tags |= (tag as u64) << (TAG_BITS * self.count),
            Some(index) => self.more_tags |= (tag as u128) << (TAG_BITS * index),
        }
        self.words += value_words(value);
        self.has_later_values |= tag == Tag::Later;
        self.count += 1;
    }

    /// The header of a record in which `fixed_words` come before the values.
    #[inline(always)]
    pub fn header(self, header: Header, fixed_words: usize) -> Header {
        header.with_words(fixed_words + self.words).with_tags(self.tags)
    }

    #[inline(always)]
    pub fn push_values(self, values: &impl Values, sink: &mut impl Sink) {
        if self.count > TAGS_IN_HEADER {
            sink.push(self.more_tags as u64);
            sink.push((self.more_tags >> 64) as u64);
        }
        values.each(
            #[inline(always)]
            |value| sink.push_value(value),
        );
    }
}

/// One piece of a late value: a `Late` record if it is the first, or else a `More`.
pub struct LateRecord<'a> {
    pub id: LateId,
    pub key: LateKey<'a>,
    pub piece: u32,
    pub is_last: bool,
    pub tag: Tag,
    /// Whether its bytes are the ids of links.
    pub has_links: bool,
    pub value: ArgValue<'a>,
}

impl Encode for LateRecord<'_> {
    #[inline]
    fn words(&self) -> usize {
        let key_words = if self.piece == 0 { text_words(self.key.text().len()) } else { 0 };
        FIXED_WORDS + key_words + value_words(self.value)
    }

    #[inline]
    fn encode(&self, sink: &mut impl Sink) {
        let header = match self.piece {
            0 => Header::new(Kind::Late, self.key.code() as u32),
            piece => Header::new(Kind::More, piece),
        };
        let tags = self.tag as u64 | if self.has_links { HAS_LINKS } else { 0 };
        sink.push(header.with_words(self.words()).with_flag(self.is_last).with_tags(tags).0);
        for word in self.id.pack() {
            sink.push(word);
        }
        if self.piece == 0 {
            sink.push_text(self.key.text().as_bytes());
        }
        sink.push_value(self.value);
    }
}
