//! Arguments that follow their event in records of their own: added later, formatted, or too long to go in it.

use std::fmt::{self, Write};
use std::sync::atomic::Ordering::Relaxed;

use super::args::Value;
use super::emit::{Entry, PIECE_BYTES, append, put, tag, value_words};
use super::layout::{FIXED_WORDS, Kind, Tag, header, put_text, text_words};
use super::local::Loss;

const LONGEST_LATE_KEY: usize = 4096;

/// Names an event to the collector. The start tells it from a later event at the same address.
#[derive(Clone, Copy)]
pub struct Target {
    entry: Entry,
    /// In ticks.
    pub start: u64,
}

impl Target {
    /// For an event that is open, or has only just been written.
    #[inline]
    pub fn of(entry: Entry) -> Self {
        Self { entry, start: entry.0[1].load(Relaxed) }
    }

    fn address(self) -> u64 {
        self.entry.0.as_ptr().addr() as u64
    }

    /// Tells it from every other event of the process.
    #[cfg(feature = "tracing")]
    pub fn id(self) -> u64 {
        self.start ^ self.address().wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    #[cfg(feature = "tracing")]
    #[inline]
    pub fn is_open(self) -> bool {
        self.entry.0[2].load(Relaxed) == super::layout::OPEN && self.entry.0[1].load(Relaxed) == self.start
    }

    pub fn add(self, key: &str, value: Value) {
        let key = &key[..key.floor_char_boundary(LONGEST_LATE_KEY)];
        let mut pieces = Pieces { target: self, key: Some(key), tag: Tag::Str, buffer: [0; PIECE_BYTES], len: 0 };
        // An error is a lost piece, which is counted, or the user's own, which leaves what was written before it.
        let _ = match value {
            Value::Absent => return,
            Value::Str(text) => pieces.push(text.as_bytes()),
            Value::Display(shown) => write!(pieces, "{shown}"),
            Value::Bytes(bytes) => {
                pieces.tag = Tag::Bytes;
                pieces.push(bytes)
            }
            number => return self.write(Some(key), tag(number), number).unwrap_or_default(),
        };
        if pieces.key.is_some() || pieces.len > 0 {
            let _ = pieces.flush();
        }
    }

    /// A `Late` record if there is a key, else `More`.
    fn write(self, key: Option<&str>, tag: Tag, value: Value) -> Option<()> {
        let words = FIXED_WORDS + key.map_or(0, |key| text_words(key.len())) + value_words(value);
        append(words, Loss::Argument, |slot| {
            let kind = if key.is_some() { Kind::Late } else { Kind::More };
            slot.words[0].store(header(kind, words, 0) | tag.placed(0), Relaxed);
            slot.words[1].store(self.address(), Relaxed);
            slot.words[2].store(self.start, Relaxed);
            let rest = &slot.words[FIXED_WORDS..];
            put(key.map_or(rest, |key| put_text(rest, key.as_bytes())), value);
            slot.publish();
        })
    }
}

/// Streams text of any length into records without allocating.
struct Pieces<'a> {
    target: Target,
    /// Until the first piece is written.
    key: Option<&'a str>,
    tag: Tag,
    buffer: [u8; PIECE_BYTES],
    len: usize,
}

impl Pieces<'_> {
    fn push(&mut self, mut bytes: &[u8]) -> fmt::Result {
        while !bytes.is_empty() {
            if self.len == PIECE_BYTES {
                self.flush()?;
            }
            let (taken, rest) = bytes.split_at(bytes.len().min(PIECE_BYTES - self.len));
            self.buffer[self.len..][..taken.len()].copy_from_slice(taken);
            (self.len, bytes) = (self.len + taken.len(), rest);
        }
        Ok(())
    }

    fn flush(&mut self) -> fmt::Result {
        let piece = Value::Bytes(&self.buffer[..std::mem::take(&mut self.len)]);
        self.target.write(self.key.take(), self.tag, piece).ok_or(fmt::Error)
    }
}

impl Write for Pieces<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes())
    }
}
