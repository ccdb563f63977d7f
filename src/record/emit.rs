//! Writes records: the path of every scope.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::args::{Value, Values};
use super::late::Target;
use super::layout::{FIXED_WORDS, Kind, OPEN, TAGS_PER_WORD, Tag, header, put_text, text_words};
use super::local::{self, Loss};
use super::site::{MOST_VALUES, Site};
use super::writer::Slot;
use super::{clock, slow_steps};

/// Longer text follows its event in pieces of this size, so that no record outgrows a chunk.
pub const PIECE_BYTES: usize = 512;

/// The header, start and end of an event. Its chunk is not reused while the end is unset.
#[derive(Clone, Copy)]
pub struct Entry(pub(super) &'static [AtomicU64; FIXED_WORDS]);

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
        write(slot, site.kind, id, &values).map(|entry| (entry, Target::of(entry)))
    })??;
    // Formatting runs the user's code, which may trace or panic: the event is whole by now, and closes on unwinding.
    let unwinding = Open::new(Some(entry).filter(|_| has_duration(site.kind)), false);
    for (key, value) in site.keys.iter().zip(values).filter(|(_, value)| tag(**value) == Tag::Later) {
        target.add(key, *value);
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

pub(super) fn append<T>(words: usize, loss: Loss, write: impl FnOnce(Slot) -> T) -> Option<T> {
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
pub(super) fn tag(value: Value) -> Tag {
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
pub(super) fn value_words(value: Value) -> usize {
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
pub(super) fn put<'a>(words: &'a [AtomicU64], value: Value) -> &'a [AtomicU64] {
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
