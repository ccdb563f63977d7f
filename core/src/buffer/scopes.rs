//! The path of every scope: one record in each capture that wants it, written at its start and given its end in place.

use std::sync::atomic::Ordering::{Relaxed, Release};

use super::audience::Audience;
pub use super::handle::Scope;
use super::late::{self, Destination};
use super::recorder::Recorder;
use super::sites::Admitted;
use super::thread_state::ThreadState;
use super::writer::Room;
use crate::args::{ArgValue, Values};
use crate::format::{COUNT_WORDS, GivenTimes, Shape, Sink, SliceSink, Tag};
use crate::format::{END, Encode, EventId, FIXED_WORDS, Header, Key, LateKey, LateRecord, OPEN, PIECE_BYTES, START};
use crate::platform::{self, AtomicU64, MOST_CAPTURES};

/// Where a scope's record is in the next capture that has it. While the scope is open, its end word holds this.
#[derive(Clone, Copy)]
struct NextCopy {
    slot: usize,
    chunk: u32,
    offset: usize,
}

impl NextCopy {
    #[inline(always)]
    fn pack(self) -> u64 {
        OPEN | (self.slot as u64) << 48 | u64::from(self.chunk) << 16 | self.offset as u64
    }

    /// A record is never at offset 0, so a bare `OPEN` means that there is none. Nor is there after a `fork` has
    /// cleared the record.
    #[inline(always)]
    fn unpack(end: u64) -> Option<Self> {
        (end > OPEN).then(|| Self {
            slot: usize::from((end >> 48) as u8),
            chunk: (end >> 16) as u32,
            offset: usize::from(end as u16),
        })
    }

    #[inline(always)]
    fn word(self, recorder: &Recorder, index: usize) -> Option<&'static AtomicU64> {
        recorder.arena(self.slot).word(self.chunk, self.offset + index)
    }
}

/// What comes before a record's values.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    Plain,
    Counted,
    Range(GivenTimes),
}

impl Layout {
    #[inline(always)]
    fn of(recorder: &Recorder, header: Header) -> Self {
        if recorder.counts_allocations() && !header.is_point() { Self::Counted } else { Self::Plain }
    }

    #[inline(always)]
    fn words(self) -> usize {
        match self {
            Self::Plain => FIXED_WORDS,
            Self::Counted => FIXED_WORDS + COUNT_WORDS,
            Self::Range(_) => FIXED_WORDS + GivenTimes::WORDS,
        }
    }
}

/// What goes into the start and end words of a new record.
#[derive(Clone, Copy)]
struct Stamp {
    start: u64,
    end: u64,
}

impl Stamp {
    #[inline(always)]
    fn now(is_open: bool) -> Self {
        Self::at(platform::ticks(), is_open)
    }

    #[inline(always)]
    fn at(start: u64, is_open: bool) -> Self {
        Self { start, end: if is_open { OPEN } else { start } }
    }

    #[inline(always)]
    fn publish(self, room: Room) -> Option<Scope> {
        let fixed = room.words.first_chunk::<FIXED_WORDS>()?;
        fixed[START].store(self.start, Relaxed);
        fixed[END].store(self.end, Relaxed);
        room.publish();
        Some(Scope(fixed))
    }
}

/// Records an event that starts now, if all its values fit its record and the thread's chunk has room. The caller must
/// end it, unless it is an instant or a counter. A `start_tick` that was only just read spares it a reading.
#[inline(always)]
pub fn try_begin(
    recorder: &Recorder,
    thread: &ThreadState,
    site: Admitted,
    values: &impl Values,
    start_tick: Option<u64>,
) -> Option<Scope> {
    // Each layout gets code of its own, in which its lengths are constants.
    match Layout::of(recorder, site.header) {
        Layout::Counted => try_begin_as(Layout::Counted, recorder, thread, site, values, start_tick),
        _ => try_begin_as(Layout::Plain, recorder, thread, site, values, start_tick),
    }
}

/// As `try_begin`, for a range, whose site is that of an instant. Returns whether it was recorded.
#[inline(always)]
pub fn try_add_range(
    recorder: &Recorder,
    thread: &ThreadState,
    site: Admitted,
    times: GivenTimes,
    values: &impl Values,
) -> bool {
    try_begin_as(Layout::Range(times), recorder, thread, site, values, None).is_some()
}

/// As `begin`, for a range.
pub fn add_range(recorder: &Recorder, thread: &ThreadState, site: Admitted, times: GivenTimes, values: &[ArgValue]) {
    begin_as(Layout::Range(times), recorder, thread, site, values);
}

#[inline(always)]
fn try_begin_as(
    layout: Layout,
    recorder: &Recorder,
    thread: &ThreadState,
    site: Admitted,
    values: &impl Values,
    start_tick: Option<u64>,
) -> Option<Scope> {
    let shape = Shape::of(values);
    if shape.has_later_values {
        return None;
    }
    let (slot, others) = site.audience.split_likely(0)?;
    let room = thread.writers[slot % MOST_CAPTURES].reserve(recorder.running(slot), layout.words() + shape.words)?;
    fill(&room, thread, layout, site.header, shape, values)?;
    let is_open = !site.header.is_point();
    let Some((second_slot, further)) = others.split_likely(1) else {
        return Stamp::at(start_tick.unwrap_or_else(platform::ticks), is_open).publish(room);
    };
    // A capture beside a flight recorder is common enough to have a path of its own.
    let second_writer = &thread.writers[second_slot % MOST_CAPTURES];
    let stamp = match second_writer.reserve(recorder.running(second_slot), room.words.len()) {
        Some(second) if further.is_empty() => {
            copy_words(room.words, &second);
            publish_copy(second_slot, second, Stamp::now(is_open))
        }
        _ => copy(recorder, thread, room.words, others, is_open),
    };
    stamp.publish(room)
}

/// As `try_begin`, whatever it takes. `None` if no capture had room, and each has then counted the loss.
pub fn begin(recorder: &Recorder, thread: &ThreadState, site: Admitted, values: &[ArgValue]) -> Option<Scope> {
    begin_as(Layout::of(recorder, site.header), recorder, thread, site, values)
}

fn begin_as(
    layout: Layout,
    recorder: &Recorder,
    thread: &ThreadState,
    site: Admitted,
    values: &[ArgValue],
) -> Option<Scope> {
    let shape = Shape::of(&values);
    let mut others = site.audience;
    let (_, room) = reserve_in_first(recorder, thread, &mut others, layout.words() + shape.words)?;
    fill(&room, thread, layout, site.header, shape, &values)?;
    let is_point = site.header.is_point();
    if !shape.has_later_values {
        return stamp(recorder, thread, room, others, !is_point);
    }
    let count_words = room.words[FIXED_WORDS..].first_chunk().filter(|_| layout == Layout::Counted);
    // Even an instant is open meanwhile, so that a ring cannot overwrite it with its own values.
    let scope = stamp(recorder, thread, room, others, true)?;
    let unwinding = EndOnDrop { recorder, thread, scope, count_words };
    let event = scope.id(thread.serial());
    for (index, value) in values.iter().enumerate() {
        if Tag::of(*value) == Tag::Later {
            let mut captures = Captures { recorder, thread, audience: site.audience, is_announced: true };
            late::write(thread, event, LateKey::OfSite(index), *value, &mut captures);
        }
    }
    std::mem::forget(unwinding);
    if is_point {
        end(recorder, scope, event.start);
    }
    Some(scope)
}

/// Formatting runs the user's code, which may panic.
struct EndOnDrop<'a> {
    recorder: &'a Recorder,
    thread: &'a ThreadState,
    scope: Scope,
    count_words: Option<&'static [AtomicU64; COUNT_WORDS]>,
}

impl Drop for EndOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(words) = self.count_words {
            finish_counts(self.recorder, self.thread, self.scope, words);
        }
        end(self.recorder, self.scope, platform::ticks());
    }
}

/// Writes all but the start and end.
#[inline(always)]
fn fill(
    room: &Room,
    thread: &ThreadState,
    layout: Layout,
    header: Header,
    shape: Shape,
    values: &impl Values,
) -> Option<()> {
    let (fixed, rest) = room.words.split_first_chunk::<FIXED_WORDS>()?;
    let mut header = shape.header(header, layout.words()).with_sequence(thread.next_sequence());
    let mut sink = SliceSink::new(rest);
    if layout == Layout::Counted {
        header = header.with_counts();
        for count in counts_of(thread) {
            sink.push(count);
        }
    }
    if !header.is_point() {
        thread.open_scopes.push(Scope(fixed), header);
    }
    if let Layout::Range(times) = layout {
        header = header.with_flag(true);
        sink.push(times.start_ns);
        sink.push(times.end_ns);
    }
    fixed[0].store(header.0, Relaxed);
    shape.push_values(values, &mut sink);
    Some(())
}

/// Starts the event, in this room and in the `others`.
#[inline(always)]
fn stamp(recorder: &Recorder, thread: &ThreadState, room: Room, others: Audience, is_open: bool) -> Option<Scope> {
    if others.is_empty() {
        return Stamp::now(is_open).publish(room);
    }
    copy(recorder, thread, room.words, others, is_open).publish(room)
}

/// Copies a record to each of these captures, and gives the stamp for the original. The clock is read once they all
/// have room, so that a scope's time never includes a move to another chunk.
fn copy(recorder: &Recorder, thread: &ThreadState, record: &[AtomicU64], mut others: Audience, is_open: bool) -> Stamp {
    let Some((slot, room)) = reserve_in_first(recorder, thread, &mut others, record.len()) else {
        return Stamp::now(is_open);
    };
    copy_words(record, &room);
    let stamp = if others.is_empty() { Stamp::now(is_open) } else { copy(recorder, thread, record, others, is_open) };
    publish_copy(slot, room, stamp)
}

/// All but the start and end.
#[inline(always)]
fn copy_words(record: &[AtomicU64], room: &Room) {
    room.words[0].store(record[0].load(Relaxed), Relaxed);
    for (to, from) in room.words[FIXED_WORDS..].iter().zip(&record[FIXED_WORDS..]) {
        to.store(from.load(Relaxed), Relaxed);
    }
}

/// Returns the stamp for the record before it, which leads here while the scope is open.
#[inline(always)]
fn publish_copy(slot: usize, room: Room, stamp: Stamp) -> Stamp {
    let here = NextCopy { slot, chunk: room.chunk.index, offset: room.offset };
    stamp.publish(room);
    let is_open = stamp.end & OPEN != 0;
    Stamp { start: stamp.start, end: if is_open { here.pack() } else { stamp.end } }
}

/// Takes captures out of `audience` until one has room. Those that have none count the loss.
#[inline(always)]
fn reserve_in_first(
    recorder: &Recorder,
    thread: &ThreadState,
    audience: &mut Audience,
    words: usize,
) -> Option<(usize, Room)> {
    loop {
        let (slot, rest) = audience.split_first()?;
        *audience = rest;
        match recorder.reserve(thread, slot, words) {
            Ok(room) => return Some((slot, room)),
            Err(capture) => recorder.arena(slot).loss_counts.count_event(capture, thread.serial()),
        }
    }
}

/// Says of an open poll, in every capture, that it yielded an item. Only the thread that will end it may, so the
/// header has one writer, and the end publishes it.
#[inline(always)]
pub fn mark_item(recorder: &Recorder, scope: Scope) {
    let mark = |header: &AtomicU64| header.store(Header(header.load(Relaxed)).with_item().0, Relaxed);
    mark(&scope.0[0]);
    visit_copies(recorder, scope, 0, mark);
}

/// Visits the word at `index` of an open scope's record in each further capture.
#[inline(always)]
fn visit_copies(recorder: &Recorder, scope: Scope, index: usize, visit: impl Fn(&AtomicU64)) {
    let mut end = &scope.0[END];
    while let Some(next) = NextCopy::unpack(end.load(Relaxed))
        && let Some(word) = next.word(recorder, index)
        && let Some(next_end) = next.word(recorder, END)
    {
        visit(word);
        end = next_end;
    }
}

/// Gives a counted scope its counts, in every capture. The end that follows publishes them. `words` are its own.
#[inline(always)]
pub fn finish_counts(recorder: &Recorder, thread: &ThreadState, scope: Scope, words: &[AtomicU64; COUNT_WORDS]) {
    // This thread's counts say nothing of a scope that another began.
    let is_own = thread.open_scopes.remove(scope);
    for (word, now) in words.iter().zip(counts_of(thread)) {
        word.store(if is_own { now.wrapping_sub(word.load(Relaxed)) } else { 0 }, Relaxed);
    }
    if scope.0[END].load(Relaxed) != OPEN {
        copy_counts(recorder, scope, words);
    }
}

#[inline(never)]
fn copy_counts(recorder: &Recorder, scope: Scope, words: &[AtomicU64; COUNT_WORDS]) {
    for (index, word) in (FIXED_WORDS..).zip(words) {
        visit_copies(recorder, scope, index, |copy| copy.store(word.load(Relaxed), Relaxed));
    }
}

#[inline(always)]
fn counts_of(thread: &ThreadState) -> [u64; COUNT_WORDS] {
    [thread.allocated.count.get(), thread.allocated.bytes.get()]
}

/// Gives an open scope its end, in every capture. Any thread may, once.
#[inline(always)]
pub fn end(recorder: &Recorder, scope: Scope, ticks: u64) {
    let word = &scope.0[END];
    if word.load(Relaxed) == OPEN {
        // Pairs with `Record::end`. From here on, the record may be reused.
        word.store(ticks, Release);
    } else {
        end_copies(recorder, word, ticks);
    }
}

#[inline(never)]
fn end_copies(recorder: &Recorder, mut word: &AtomicU64, ticks: u64) {
    loop {
        let next = NextCopy::unpack(word.load(Relaxed));
        word.store(ticks, Release);
        match next.and_then(|next| next.word(recorder, END)) {
            Some(next_word) => word = next_word,
            None => return,
        }
    }
}

/// Adds an argument to an event of this site, or replaces the one with this key.
pub fn add(recorder: &Recorder, thread: &ThreadState, site: u32, event: EventId, key: Key, value: ArgValue) {
    let Some(site) = recorder.sites.entry(site) else { return };
    let audience = site.admitted().audience;
    if !audience.is_empty() {
        late::write(
            thread,
            event,
            LateKey::new(key),
            value,
            &mut Captures { recorder, thread, audience, is_announced: false },
        );
    }
}

/// The captures that still take the pieces of one value.
struct Captures<'a> {
    recorder: &'a Recorder,
    thread: &'a ThreadState,
    audience: Audience,
    /// Whether the event's record says that the value follows, which lets the collector count its loss.
    is_announced: bool,
}

impl Destination for Captures<'_> {
    fn append(&mut self, record: &LateRecord) -> bool {
        for slot in self.audience.slots() {
            let arena = self.recorder.arena(slot);
            if record.piece as usize * PIECE_BYTES >= arena.longest_value() {
                self.audience = self.audience.without(Audience::only(slot));
                continue;
            }
            match self.recorder.reserve(self.thread, slot, record.words()) {
                Ok(room) => {
                    record.encode(&mut SliceSink::new(room.words));
                    room.publish();
                }
                Err(capture) => {
                    self.audience = self.audience.without(Audience::only(slot));
                    if record.piece == 0 && !self.is_announced {
                        arena.loss_counts.count_arg(capture);
                    }
                }
            }
        }
        !self.audience.is_empty()
    }
}
