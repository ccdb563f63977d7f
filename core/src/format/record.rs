//! The records that fill a chunk.
//!
//! | Kind               | Words after the header                                                          |
//! |--------------------|---------------------------------------------------------------------------------|
//! | `Thread`           | ticks, `Owner`, steady clock in ns, the system's id for the thread, its name     |
//! | `Span`, `Activity` | start, end, the thread that began it, the task that it began in or 0, values     |
//! | `Begun`            | the same. Its header's flag is set for an activity                              |
//! | A counted scope    | start, end, allocations, allocated bytes, values                                |
//! | A range            | when it was written, twice; its start and end by the steady clock in ns; values  |
//! | any other event    | start, end, values                                                              |
//! | `Late`             | `LateId` in two words, the key's text, one value. See also `sum.rs`             |
//! | `More`             | `LateId` in two words, text to append to that value                             |
//!
//! Times are in ticks. An end with its top bit set is open, and its other bits are the writer's own. An event with
//! over six values has two words of tags before them.
//!
//! Where allocations are counted, every `Scope`, `Wait`, `Region` and `Poll` is a counted scope. While it is open, its
//! counts are those of its thread when it began. Its end replaces them with what the thread has added since.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::given::GivenTimes;
use super::key::StoredLateKey;
use super::text::{Cursor, Text};
use crate::platform::AtomicU64;

pub const START: usize = 1;
pub const END: usize = 2;
pub const FIXED_WORDS: usize = 3;
pub const COUNT_WORDS: usize = 2;
/// What comes before the values of a span, and before the name of a thread.
pub const SPAN_WORDS: usize = 5;
pub const THREAD_WORDS: usize = 5;

pub const OPEN: u64 = 1 << 63;

/// With the longest inline text in each, this many values still fit a record.
pub const MOST_VALUES: usize = 48;
pub(super) const TAGS_IN_HEADER: usize = 6;
pub(super) const TAG_BITS: usize = 3;
/// In place of a second tag of a `Late` or `More` record: its bytes are the ids of links, a word each.
pub(super) const HAS_LINKS: u64 = 1 << TAG_BITS;
/// In place of a second tag of a `Poll`: it yielded an item.
const HAS_ITEM: u64 = 1 << TAG_BITS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    Scope,
    Wait,
    /// A pool's job.
    Region,
    /// It has its task's site, and one value: the task's id.
    Poll,
    Instant,
    Counter,
    /// Written when it ends, by the thread that ends it.
    Span,
    Activity,
    /// Leads a segment: the records that one thread wrote one after another.
    Thread,
    /// An argument that follows its event.
    Late,
    More,
    /// In a drained capture, a span or activity as it began, for a reader that cannot see its table.
    Begun,
}

impl Kind {
    #[inline(always)]
    pub fn is_event(self) -> bool {
        (self as u8) < Self::Thread as u8
    }

    #[inline(always)]
    pub fn is_late(self) -> bool {
        matches!(self, Self::Late | Self::More)
    }

    #[inline(always)]
    pub fn is_point(self) -> bool {
        matches!(self, Self::Instant | Self::Counter)
    }

    #[inline(always)]
    pub fn is_span(self) -> bool {
        matches!(self, Self::Span | Self::Activity)
    }
}

/// The type of a value.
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

/// The first word of a record.
///
/// | Bits  | Field    | Meaning                                                                              |
/// |-------|----------|--------------------------------------------------------------------------------------|
/// | 0-3   | kind     | 12 to 15 are the first four kinds again, as counted scopes.                          |
/// | 4-15  | words    | The length of the record.                                                            |
/// | 16-36 | number   | An event's site, the code of a `Late` key, or which piece a `More` is.               |
/// |       |          | `Thread`: a `SegmentEnd`.                                                            |
/// | 37-44 | sequence | Counts a thread's events, to tell apart those that start on one tick.                |
/// | 45    | flag     | `Thread`: a ring carried it over. `Late`, `More`: the last piece. `Poll`: a prelude. |
/// |       |          | `Instant`: a range.                                                                  |
/// | 46-63 | tags     | Of the first six values. `Poll`: bit 49 is set if it yielded an item.                |
///
/// The `with_` methods fill in a field that is still 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header(pub u64);

impl Header {
    pub(crate) const MOST_NUMBERS: usize = 1 << 21;
    const KIND_MASK: u64 = 0xf;
    const COUNTED: u64 = 12;
    const WORDS_MASK: u64 = 0xfff;
    const WORDS_SHIFT: u32 = 4;
    const NUMBER_SHIFT: u32 = 16;
    const SEQUENCE_SHIFT: u32 = 37;
    const FLAG_SHIFT: u32 = 45;
    const TAGS_SHIFT: u32 = 46;

    #[inline(always)]
    pub fn new(kind: Kind, number: u32) -> Self {
        Self(kind as u64).with_number(number)
    }

    #[inline(always)]
    pub fn with_number(self, number: u32) -> Self {
        Self(self.0 | u64::from(number) << Self::NUMBER_SHIFT)
    }

    #[inline(always)]
    pub fn with_words(self, words: usize) -> Self {
        Self(self.0 | (words as u64) << Self::WORDS_SHIFT)
    }

    #[inline(always)]
    pub fn with_sequence(self, sequence: u8) -> Self {
        Self(self.0 | u64::from(sequence) << Self::SEQUENCE_SHIFT)
    }

    #[inline(always)]
    pub fn with_flag(self, flag: bool) -> Self {
        Self(self.0 | u64::from(flag) << Self::FLAG_SHIFT)
    }

    #[inline(always)]
    pub fn with_tags(self, tags: u64) -> Self {
        Self(self.0 | tags << Self::TAGS_SHIFT)
    }

    /// Of a poll.
    #[inline(always)]
    pub fn with_item(self) -> Self {
        self.with_tags(HAS_ITEM)
    }

    /// Of a poll.
    #[inline(always)]
    pub fn has_item(self) -> bool {
        self.tags() & HAS_ITEM != 0
    }

    /// Of a scope, a wait, a region or a poll.
    #[inline(always)]
    pub fn with_counts(self) -> Self {
        Self(self.0 | Self::COUNTED)
    }

    #[inline(always)]
    pub fn has_counts(self) -> bool {
        self.0 & Self::COUNTED == Self::COUNTED
    }

    /// Whether its kind is an instant or a counter. The path of every scope asks, and this needs no table.
    #[inline(always)]
    pub fn is_point(self) -> bool {
        [Kind::Instant as u64, Kind::Counter as u64].contains(&(self.0 & Self::KIND_MASK))
    }

    #[inline(always)]
    pub fn is_range(self) -> bool {
        self.0 & Self::KIND_MASK == Kind::Instant as u64 && self.flag()
    }

    /// Of a span or an activity.
    pub fn as_begun(self) -> Self {
        Self(self.0 & !Self::KIND_MASK | Kind::Begun as u64).with_flag(self.kind() == Kind::Activity)
    }

    /// The reverse of `as_begun`.
    pub fn as_span(self) -> Self {
        let kind = if self.flag() { Kind::Activity } else { Kind::Span };
        Self(self.0 & !Self::KIND_MASK & !(1 << Self::FLAG_SHIFT) | kind as u64)
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        match self.0 & Self::KIND_MASK {
            0 | 12 => Kind::Scope,
            1 | 13 => Kind::Wait,
            2 | 14 => Kind::Region,
            3 | 15 => Kind::Poll,
            4 => Kind::Instant,
            5 => Kind::Counter,
            6 => Kind::Span,
            7 => Kind::Activity,
            8 => Kind::Thread,
            9 => Kind::Late,
            10 => Kind::More,
            _ => Kind::Begun,
        }
    }

    #[inline(always)]
    pub fn words(self) -> usize {
        (self.0 >> Self::WORDS_SHIFT & Self::WORDS_MASK) as usize
    }

    #[inline(always)]
    pub fn number(self) -> u32 {
        (self.0 >> Self::NUMBER_SHIFT) as u32 % Self::MOST_NUMBERS as u32
    }

    #[inline(always)]
    pub fn sequence(self) -> u8 {
        (self.0 >> Self::SEQUENCE_SHIFT) as u8
    }

    #[inline(always)]
    pub fn flag(self) -> bool {
        self.0 >> Self::FLAG_SHIFT & 1 == 1
    }

    #[inline(always)]
    fn tags(self) -> u64 {
        self.0 >> Self::TAGS_SHIFT
    }
}

/// What came after a segment on its thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SegmentEnd {
    Unknown,
    /// The thread filled it and went on.
    Continued,
    /// The thread ended. The segment has no events, and its name is the system's for the thread at that moment.
    Closing,
}

/// Whose a segment is, and which of that thread's segments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    /// A serial number from 1. Unlike the system's id, it is not reused.
    pub thread: u32,
    pub segment: u32,
}

impl Owner {
    pub fn pack(self) -> u64 {
        u64::from(self.thread) << 32 | u64::from(self.segment)
    }

    pub fn unpack(word: u64) -> Self {
        Self { thread: (word >> 32) as u32, segment: word as u32 }
    }
}

/// Names an event in every capture that has it, wherever its record lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EventId {
    pub start: u64,
    pub thread: u32,
    pub sequence: u8,
}

/// Names one late value, all of whose pieces have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LateId {
    pub event: EventId,
    /// Counts the writing thread's late values, in 24 bits.
    pub serial: u32,
}

impl LateId {
    const SERIAL_MASK: u32 = 0xff_ffff;

    pub(super) fn pack(self) -> [u64; 2] {
        let low = u32::from(self.event.sequence) << 24 | self.serial & Self::SERIAL_MASK;
        [self.event.start, u64::from(self.event.thread) << 32 | u64::from(low)]
    }

    fn unpack(start: u64, rest: u64) -> Self {
        let event = EventId { start, thread: (rest >> 32) as u32, sequence: (rest >> 24) as u8 };
        Self { event, serial: rest as u32 & Self::SERIAL_MASK }
    }
}

/// A value in a record.
#[derive(Clone, Copy)]
pub enum Stored<'a> {
    Absent,
    Int(i64),
    Uint(u64),
    Float(f64),
    Bool(bool),
    Str(Text<'a>),
    Bytes(Text<'a>),
    Later,
}

/// Reads a record's values in order. Past the last it gives `Absent`.
pub struct ValueReader<'a> {
    cursor: Cursor<'a>,
    tags: u64,
    more_tags: u128,
    index: usize,
}

impl<'a> ValueReader<'a> {
    #[inline(always)]
    fn new(header: Header, mut cursor: Cursor<'a>, count: usize) -> Self {
        let mut more_tags = 0;
        if count > TAGS_IN_HEADER {
            more_tags = u128::from(cursor.word());
            more_tags |= u128::from(cursor.word()) << 64;
        }
        Self { cursor, tags: header.tags(), more_tags, index: 0 }
    }

    #[inline(always)]
    fn next_tag(&mut self) -> Tag {
        let bits;
        if self.index < TAGS_IN_HEADER {
            bits = self.tags as usize;
            self.tags >>= TAG_BITS;
        } else {
            bits = self.more_tags as usize;
            self.more_tags >>= TAG_BITS;
        }
        self.index += 1;
        const TAGS: [Tag; 1 << TAG_BITS] =
            [Tag::Absent, Tag::Int, Tag::Uint, Tag::Float, Tag::Bool, Tag::Str, Tag::Bytes, Tag::Later];
        TAGS[bits % TAGS.len()]
    }

    #[inline(always)]
    pub fn read(&mut self) -> Stored<'a> {
        match self.next_tag() {
            Tag::Absent => Stored::Absent,
            Tag::Int => Stored::Int(self.cursor.word() as i64),
            Tag::Uint => Stored::Uint(self.cursor.word()),
            Tag::Float => Stored::Float(f64::from_bits(self.cursor.word())),
            Tag::Bool => Stored::Bool(self.cursor.word() != 0),
            Tag::Str => Stored::Str(self.cursor.text()),
            Tag::Bytes => Stored::Bytes(self.cursor.text()),
            Tag::Later => Stored::Later,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// In words from the start of what is being read.
    pub offset: usize,
    pub header: Header,
    /// At least `FIXED_WORDS`, the header among them.
    pub words: &'a [AtomicU64],
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub fn kind(self) -> Kind {
        self.header.kind()
    }

    #[inline(always)]
    fn word(self, index: usize) -> u64 {
        self.words.get(index).map_or(0, |word| word.load(Relaxed))
    }

    #[inline(always)]
    fn from(self, index: usize) -> Cursor<'a> {
        Cursor(self.words.get(index..).unwrap_or_default())
    }

    /// The tick on which an event or a segment began.
    #[inline(always)]
    pub fn start(self) -> u64 {
        self.word(START)
    }

    /// The tick on which an event ended, or `None` while it is open.
    #[inline(always)]
    pub fn end(self) -> Option<u64> {
        // Pairs with the guard's release: whoever sees the end may reuse the record.
        let end = self.words.get(END)?.load(Acquire);
        (end & OPEN == 0).then_some(end)
    }

    /// The id of an event that lies in a segment of `thread`.
    #[inline(always)]
    pub fn event_id(self, thread: u32) -> EventId {
        let thread = if self.kind().is_span() { self.word(FIXED_WORDS) as u32 } else { thread };
        EventId { start: self.start(), thread, sequence: self.header.sequence() }
    }

    /// The values of an event whose site has `count` keys.
    #[inline(always)]
    pub fn values(self, count: usize) -> ValueReader<'a> {
        let first = if self.kind().is_span() {
            SPAN_WORDS
        } else if self.header.has_counts() {
            FIXED_WORDS + COUNT_WORDS
        } else if self.header.is_range() {
            FIXED_WORDS + GivenTimes::WORDS
        } else {
            FIXED_WORDS
        };
        ValueReader::new(self.header, self.from(first), count)
    }

    /// The allocations and bytes of a counted scope that has ended, unless it made none.
    #[inline(always)]
    pub fn counts(self) -> Option<[u64; COUNT_WORDS]> {
        if !self.header.has_counts() || self.end().is_none() {
            return None;
        }
        Some([self.word(FIXED_WORDS), self.word(FIXED_WORDS + 1)]).filter(|[allocations, _]| *allocations > 0)
    }

    /// `None` unless it is a range.
    #[inline(always)]
    pub fn given_times(self) -> Option<GivenTimes> {
        let read = || GivenTimes { start_ns: self.word(FIXED_WORDS), end_ns: self.word(FIXED_WORDS + 1) };
        self.header.is_range().then(read)
    }

    /// The id of the task in whose poll a span began.
    pub fn enclosing_task(self) -> Option<u64> {
        Some(self.word(FIXED_WORDS + 1)).filter(|task| *task != 0)
    }

    /// Of a `Thread` record, as are the next six.
    pub fn owner(self) -> Owner {
        Owner::unpack(self.word(2))
    }

    pub fn steady_ns(self) -> u64 {
        self.word(3)
    }

    pub fn system_id(self) -> u64 {
        self.word(4)
    }

    pub fn segment_end(self) -> SegmentEnd {
        match self.header.number() {
            1 => SegmentEnd::Continued,
            2 => SegmentEnd::Closing,
            _ => SegmentEnd::Unknown,
        }
    }

    pub fn is_continued(self) -> bool {
        self.segment_end() == SegmentEnd::Continued
    }

    /// Whether most of the segment is gone.
    pub fn is_remnant(self) -> bool {
        self.header.flag()
    }

    pub fn thread_name(self) -> Text<'a> {
        self.from(THREAD_WORDS).text()
    }

    /// Of a `Late` or `More` record.
    pub fn late_id(self) -> LateId {
        LateId::unpack(self.word(1), self.word(2))
    }

    /// The key and value of a `Late` record.
    pub fn late_value(self) -> (StoredLateKey<'a>, Stored<'a>) {
        let mut cursor = self.from(FIXED_WORDS);
        let key = StoredLateKey::new(self.header.number().into(), cursor.text());
        (key, ValueReader::new(self.header, cursor, 1).read())
    }

    /// Of a `Late` record. With the header's number, it tells one key from another.
    fn key_text(self) -> Text<'a> {
        self.from(FIXED_WORDS).text()
    }

    /// Whether both are `Late` records, for the same key of the same event, or for the same running sum.
    pub fn replaces(self, older: Record) -> bool {
        let key = |record: Record| (record.header.number(), record.late_id().event);
        let are_late = self.kind() == Kind::Late && older.kind() == Kind::Late;
        if self.is_sum() {
            return older.is_sum() && self.late_id() == older.late_id();
        }
        are_late && key(self) == key(older) && self.key_text() == older.key_text()
    }

    /// The ids in a `Late` or `More` record that is a piece of a list of links.
    pub fn links(self) -> &'a [AtomicU64] {
        let mut cursor = self.from(FIXED_WORDS);
        if self.kind() == Kind::Late {
            cursor.text();
        }
        if self.header.tags() & HAS_LINKS == 0 { &[] } else { cursor.text().words }
    }

    /// The text of a `More` record.
    pub fn more_text(self) -> Text<'a> {
        self.from(FIXED_WORDS).text()
    }
}

/// The records in `words`. Stops at a nonsense length, which a chunk that is being reused can show.
#[inline(always)]
pub fn records(words: &[AtomicU64]) -> impl Iterator<Item = Record<'_>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let header = Header(words.get(offset)?.load(Relaxed));
        if header.words() < FIXED_WORDS {
            return None;
        }
        let record = Record { offset, header, words: words.get(offset..offset + header.words())? };
        offset += header.words();
        Some(record)
    })
}
