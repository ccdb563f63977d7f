//! Writes records: the path of every scope.

use std::fmt::{self, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::args::{Value, Values};
use super::layout::{FIXED_WORDS, Kind, OPEN, TAGS_PER_WORD, Tag, header, put_text, text_words};
use super::local::{self, Loss};
use super::site::{MOST_VALUES, Site};
use super::writer::Slot;
use super::{clock, slow_steps};

/// Longer text follows its event in pieces of this size, so that no record outgrows a chunk.
pub const PIECE_BYTES: usize = 512;
const LONGEST_LATE_KEY: usize = 4096;

/// The header, start and end of an event. Its chunk is not reused while the end is unset.
#[derive(Clone, Copy)]
pub struct Entry(&'static [AtomicU64; FIXED_WORDS]);

impl Entry {
    pub(crate) fn add(self, key: &str, value: Value) {
        self.target().add(key, value);
    }

    fn target(self) -> Target {
        Target { address: self.0.as_ptr().addr() as u64, start: self.0[1].load(Relaxed) }
    }
}

/// Records an event that starts now. The caller must close it, unless it is an instant or a counter.
///
/// Not inlined, to keep call sites small; sites with the same argument types share one copy.
#[inline(never)]
pub fn begin<V: Values>(site: &Site, values: V) -> Option<Entry> {
    let (words, is_inline) = measure(&values);
    let id = site.known_id();
    match local::reserve(words) {
        Some(slot) if is_inline && id != 0 => write(slot, site.kind, id, &values),
        _ => begin_slowly(site, values),
    }
}

#[cold]
#[inline(never)]
fn begin_slowly<V: Values>(site: &Site, values: V) -> Option<Entry> {
    let (mut list, mut count) = ([Value::Absent; MOST_VALUES], 0);
    values.each(|value| {
        list[count] = value;
        count += 1;
    });
    begin_with_list(site, &list[..count])
}

fn begin_with_list(site: &Site, values: &[Value]) -> Option<Entry> {
    let Some(id) = site.id() else {
        local::count(Loss::Event);
        return None;
    };
    let (entry, target) = append(measure(&values).0, Loss::Event, |slot| {
        write(slot, site.kind, id, &values).map(|entry| (entry, entry.target()))
    })??;
    // Formatting runs the user's code, which may trace or panic: the event is whole by now, and closes on unwinding.
    let unwinding = Open::new(Some(entry).filter(|_| has_duration(site.kind)), false);
    for (index, value) in values.iter().enumerate().filter(|(_, value)| tag(**value) == Tag::Later) {
        target.add(site.key(index), *value);
    }
    std::mem::forget(unwinding);
    Some(entry)
}

/// Ends its event when dropped.
#[doc(hidden)]
pub struct Open {
    pub(crate) entry: Option<Entry>,
    /// Known at each call site, so the test of it is compiled away.
    is_step: bool,
}

impl Open {
    #[inline(always)]
    pub fn new(entry: Option<Entry>, is_step: bool) -> Self {
        Self { entry, is_step }
    }
}

impl Drop for Open {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(Entry([_, start, end])) = self.entry {
            let now = clock::now();
            // Read first: once it has its end, the record may be reused.
            let started = self.is_step.then(|| start.load(Relaxed));
            // Pairs with `Record::end`.
            end.store(now, Release);
            if let Some(started) = started {
                slow_steps::note_step(now.saturating_sub(started));
            }
        }
    }
}

fn append<T>(words: usize, loss: Loss, write: impl FnOnce(Slot) -> T) -> Option<T> {
    if let Some(slot) = local::reserve(words) {
        return Some(write(slot));
    }
    let written = local::reserve_slowly(words, loss).map(write);
    local::after_slow_write();
    written
}

#[inline(always)]
fn has_duration(kind: Kind) -> bool {
    !matches!(kind, Kind::Instant | Kind::Counter)
}

#[inline(always)]
fn tag(value: Value) -> Tag {
    match value {
        Value::Absent => Tag::Absent,
        Value::Int(_) => Tag::Int,
        Value::Uint(_) => Tag::Uint,
        Value::Float(_) => Tag::Float,
        Value::Bool(_) => Tag::Bool,
        Value::Str(text) if text.len() <= PIECE_BYTES => Tag::Str,
        Value::Bytes(bytes) if bytes.len() <= PIECE_BYTES => Tag::Bytes,
        Value::Str(_) | Value::Bytes(_) | Value::Display(_) => Tag::Later,
    }
}

#[inline(always)]
fn value_words(value: Value) -> usize {
    match (tag(value), value) {
        (Tag::Absent | Tag::Later, _) => 0,
        (_, Value::Str(text)) => text_words(text.len()),
        (_, Value::Bytes(bytes)) => text_words(bytes.len()),
        _ => 1,
    }
}

/// The length of the record, and whether all values are in it.
#[inline(always)]
fn measure(values: &impl Values) -> (usize, bool) {
    let (mut words, mut count, mut is_inline) = (FIXED_WORDS, 0, true);
    values.each(
        #[inline(always)]
        |value| {
            words += value_words(value) + usize::from(count > 0 && count % TAGS_PER_WORD == 0);
            is_inline &= tag(value) != Tag::Later;
            count += 1;
        },
    );
    (words, is_inline)
}

#[inline(always)]
fn put<'a>(words: &'a [AtomicU64], value: Value) -> &'a [AtomicU64] {
    let bits = match value {
        _ if tag(value) == Tag::Later => return words,
        Value::Absent | Value::Display(_) => return words,
        Value::Str(text) => return put_text(words, text.as_bytes()),
        Value::Bytes(bytes) => return put_text(words, bytes),
        Value::Int(number) => number as u64,
        Value::Uint(number) => number,
        Value::Float(number) => number.to_bits(),
        Value::Bool(flag) => flag.into(),
    };
    words[0].store(bits, Relaxed);
    &words[1..]
}

#[inline(always)]
fn write(slot: Slot, kind: Kind, site: u32, values: &impl Values) -> Option<Entry> {
    let (fixed, mut rest) = slot.words.split_first_chunk::<FIXED_WORDS>()?;
    let (mut tag_word, mut tags, mut count) = (&fixed[0], header(kind, slot.words.len(), site), 0);
    values.each(
        #[inline(always)]
        |value| {
            if count > 0 && count % TAGS_PER_WORD == 0 {
                tag_word.store(tags, Relaxed);
                (tag_word, tags, rest) = (&rest[0], 0, &rest[1..]);
            }
            tags |= tag(value).placed(count);
            rest = put(rest, value);
            count += 1;
        },
    );
    tag_word.store(tags, Relaxed);
    let now = clock::now();
    fixed[1].store(now, Relaxed);
    fixed[2].store(if has_duration(kind) { OPEN } else { now }, Relaxed);
    slot.publish();
    Some(Entry(fixed))
}

/// Names an event to the collector. The start tells it from a later event at the same address.
#[derive(Clone, Copy)]
struct Target {
    address: u64,
    start: u64,
}

impl Target {
    fn add(self, key: &str, value: Value) {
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
            slot.words[1].store(self.address, Relaxed);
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
