//! The path of a span, task or activity: it waits in a table while it is open, and its record goes to the captures
//! when it ends. So it holds no chunk, and in a ring it outlasts all that happened during it.

use std::sync::atomic::Ordering::{Relaxed, Release};

use super::audience::{Audience, Ticket};
use super::cells::{CELL_BYTES, CellRef, Cells, ChainReader, ChainSink, MOST_CELLS, SpareCells};
use super::late::{self, Destination};
use super::recorder::{Listing, Recorder};
use super::sites::Admitted;
use super::table::{Entry, EntryId, MOST_LATE_VALUES, Phase, Table, field};
use super::thread_state::ThreadState;
use crate::args::{ArgValue, Values};
use crate::format::{Encode, EventId, FIXED_WORDS, Header, Key, LateKey, LateRecord, OPEN, PIECE_BYTES, SPAN_WORDS};
use crate::format::{START, Shape, Sink, Tag};
use crate::platform;

/// The open spans of even the smallest capture may take this much, and those of a larger one half of its limit.
const LEAST_SPAN_BYTES: usize = 32 << 20;
const MOST_JOB_CELLS: usize = 1 << 15;
/// The size limit on one value is never below this, even for an activity's attribute with no capture.
const LEAST_VALUE_BYTES: usize = 1 << 20;

/// A span that has just ended.
#[derive(Clone, Copy)]
pub struct Ended {
    pub start: u64,
    pub end: u64,
}

/// One table, as one thread uses it.
#[derive(Clone, Copy)]
pub struct Spans<'a> {
    pub recorder: &'a Recorder,
    pub thread: &'a ThreadState,
    pub listing: Listing,
}

impl<'a> Spans<'a> {
    #[inline(always)]
    fn table(self) -> &'a Table {
        self.recorder.table(self.listing)
    }

    #[inline(always)]
    fn cells(self) -> &'a Cells {
        &self.table().cells
    }

    #[inline(always)]
    fn spare(self) -> &'a SpareCells {
        &self.thread.spare_cells[self.listing as usize]
    }

    /// How large the table may grow for an entry with this audience.
    #[cold]
    fn most_cells(self, audience: Audience) -> usize {
        match self.listing {
            Listing::Spans => {
                let halves = audience.slots().map(|slot| self.recorder.arena(slot).capacity_bytes() / 2);
                halves.fold(LEAST_SPAN_BYTES, usize::max) / CELL_BYTES
            }
            Listing::Activities => MOST_CELLS,
            Listing::Jobs => MOST_JOB_CELLS,
        }
    }

    /// Begins an entry now. The id is none for an unwanted span, or if there is no room. Losses are counted.
    #[inline(always)]
    pub fn begin(self, site: Admitted, values: &impl Values) -> EntryId {
        let ticket = self.recorder.ticket(self.with_room(site.audience));
        if ticket.audience.is_empty() && self.listing == Listing::Spans {
            return EntryId::default();
        }
        let shape = Shape::of(values);
        let Some(entry) = self.fill(site.header, ticket, shape, values) else {
            self.count_refusal(ticket);
            return EntryId::default();
        };
        let began_ns = if self.listing == Listing::Spans { 0 } else { platform::steady_ns() };
        entry.field(field::BEGAN_NS).store(began_ns, Relaxed);
        // Outside captures, the start only names the entry.
        entry.set_start(if ticket.audience.is_empty() { began_ns } else { platform::ticks() });
        if shape.has_later_values {
            self.add_later_values(entry, values);
        }
        for slot in ticket.audience.slots() {
            if self.recorder.arena(slot).is_drained() {
                // If it finds no room, the table still has the span.
                let _ = self.deliver(entry, slot, Header::as_begun);
            }
        }
        entry.publish()
    }

    /// The captures in which this thread can still record. A full one must refuse a span as it begins, as it does a
    /// scope, and the thread's chunk gives the collector its name.
    #[inline(always)]
    fn with_room(self, audience: Audience) -> Audience {
        let mut with_room = audience;
        for slot in audience.slots() {
            if let Err(capture) = self.recorder.reserve(self.thread, slot, SPAN_WORDS) {
                self.recorder.arena(slot).loss_counts.count_event(capture, self.thread.serial());
                with_room = with_room.without(Audience::only(slot));
            }
        }
        with_room
    }

    #[inline(always)]
    fn fill(self, header: Header, ticket: Ticket, shape: Shape, values: &impl Values) -> Option<Entry> {
        let most = move || self.most_cells(ticket.audience);
        let entry = Entry(self.cells().take(self.spare(), most)?);
        let mut sink = ChainSink::new(self.cells(), self.spare(), most, entry.0, 0);
        sink.push(ticket.audience.0);
        sink.push(ticket.generation.into());
        sink.push(0);
        sink.push(shape.header(header, SPAN_WORDS).with_sequence(self.thread.next_sequence()).0);
        sink.push(0);
        sink.push(OPEN);
        sink.push(self.thread.serial().into());
        sink.push(self.thread.current_task.get());
        shape.push_values(values, &mut sink);
        match self.listing {
            Listing::Spans => sink.push_text(&[]),
            Listing::Activities | Listing::Jobs => self.thread.identity.push_name(&mut sink),
        }
        if sink.is_full {
            self.table().free(entry, self.spare());
            return None;
        }
        Some(entry)
    }

    #[cold]
    fn count_refusal(self, ticket: Ticket) {
        self.table().refused.fetch_add(1, Relaxed);
        for slot in self.recorder.still_running(ticket).slots() {
            self.count_dropped(slot, self.recorder.running(slot));
        }
    }

    #[cold]
    fn count_dropped(self, slot: usize, capture: u32) {
        self.recorder.arena(slot).count_dropped_span(capture, self.thread.serial(), platform::steady_ns());
    }

    #[cold]
    #[inline(never)]
    fn add_later_values(self, entry: Entry, values: &impl Values) {
        let unwinding = EndOnDrop { spans: self, entry };
        let mut index = 0;
        values.each(|value| {
            if Tag::of(value) == Tag::Later
                && let Some(chain) = self.write_value(entry, LateKey::OfSite(index), value)
            {
                self.link_value(entry, LateKey::OfSite(index), chain);
            }
            index += 1;
        });
        std::mem::forget(unwinding);
    }

    /// Adds an argument, or replaces the one with this key. Only the one owner of `id` may.
    pub fn add(self, id: EntryId, key: Key, value: ArgValue) {
        if Tag::of(value) == Tag::Absent {
            return;
        }
        let Some(entry) = self.table().claim(id) else { return };
        let _claim = ReleaseOnDrop(entry);
        let key = LateKey::new(key);
        let was_added = self.write_value(entry, key, value).is_some_and(|chain| self.link_value(entry, key, chain));
        if !was_added {
            for slot in self.recorder.still_running(entry.ticket()).slots() {
                self.recorder.arena(slot).loss_counts.count_arg(self.recorder.running(slot));
            }
        }
    }

    /// Writes the value's records to a new chain, or as many as fit. `None` if none did.
    fn write_value(self, entry: Entry, key: LateKey, value: ArgValue) -> Option<CellRef> {
        let audience = entry.ticket().audience;
        let most = move || self.most_cells(audience);
        let chain = FreeOnDrop { spans: self, first: self.cells().take(self.spare(), most)? };
        let longest_values = audience.slots().map(|slot| self.recorder.arena(slot).longest_value());
        let mut destination = ValueChain {
            sink: ChainSink::new(self.cells(), self.spare(), most, chain.first, 1),
            words: 0,
            longest_value: longest_values.fold(LEAST_VALUE_BYTES, usize::max),
        };
        let record = &entry.0.cell.words[field::RECORD..];
        let event = EventId {
            start: record[START].load(Relaxed),
            thread: record[FIXED_WORDS].load(Relaxed) as u32,
            sequence: Header(record[0].load(Relaxed)).sequence(),
        };
        late::write(self.thread, event, key, value, &mut destination);
        if destination.words == 0 {
            return None;
        }
        let first = chain.first;
        std::mem::forget(chain);
        first.cell.words[0].store(destination.words as u64, Relaxed);
        Some(first)
    }

    /// Puts the chain in the entry's list, in place of one with the same key. False if the list is full.
    fn link_value(self, entry: Entry, key: LateKey, chain: CellRef) -> bool {
        let mut link = &entry.0.cell.next_chain;
        for _ in 0..MOST_LATE_VALUES {
            let Some(other) = self.cells().follow(link) else {
                link.store(chain.link(), Release);
                return true;
            };
            if self.has_key(other, key) {
                chain.cell.next_chain.store(other.cell.next_chain.load(Relaxed), Relaxed);
                link.store(chain.link(), Release);
                entry.note_edit();
                self.cells().free_chain(other, self.spare());
                return true;
            }
            link = &other.cell.next_chain;
        }
        self.cells().free_chain(chain, self.spare());
        false
    }

    fn has_key(self, chain: CellRef, key: LateKey) -> bool {
        let header = Header(chain.cell.words[1].load(Relaxed));
        let mut comparison =
            Comparison { reader: ChainReader::new(self.cells(), chain, 1 + FIXED_WORDS), is_same: true };
        comparison.push_text(key.text().as_bytes());
        comparison.is_same && u64::from(header.number()) == key.code()
    }

    /// Ends the entry, if `id` is open. Returns the span if it was in a capture.
    #[inline(always)]
    pub fn end(self, id: EntryId) -> Option<Ended> {
        self.end_at(id, platform::ticks)
    }

    #[inline(always)]
    pub fn end_at(self, id: EntryId, now: impl FnOnce() -> u64) -> Option<Ended> {
        let entry = self.table().claim(id)?;
        let ticket = entry.ticket();
        if ticket.audience.is_empty() {
            self.table().free(entry, self.spare());
            return None;
        }
        Some(self.end_in_captures(entry, ticket, now()))
    }

    /// Removes an open entry, as if it had never begun.
    pub fn discard(self, id: EntryId) {
        if let Some(entry) = self.table().claim(id) {
            self.table().free(entry, self.spare());
        }
    }

    fn end_in_captures(self, entry: Entry, ticket: Ticket, end: u64) -> Ended {
        let start = entry.field(field::RECORD + START).load(Relaxed);
        let ended = Ended { start, end };
        entry.set_end(ended.end);
        let mut held_back_for = Audience::NOBODY;
        for slot in self.recorder.still_running(ticket).slots() {
            let Err(refusal) = self.deliver(entry, slot, |header| header) else { continue };
            let arena = self.recorder.arena(slot);
            // Capture 0 means that it has just stopped, and took the entry as it was.
            if refusal.capture == 0 {
                continue;
            } else if arena.may_hold_back_span(refusal.capture) {
                held_back_for = held_back_for.with(Audience::only(slot));
            } else if refusal.has_event {
                arena.loss_counts.count_arg(refusal.capture);
            } else {
                self.count_dropped(slot, refusal.capture);
            }
        }
        if held_back_for.is_empty() {
            self.table().free(entry, self.spare());
        } else {
            entry.field(field::AUDIENCE).store(held_back_for.0, Release);
            entry.release(Phase::HeldBack);
        }
        ended
    }

    /// Copies the entry's records to a capture, with the header that `mark` makes of its event's.
    #[inline(always)]
    fn deliver(self, entry: Entry, slot: usize, mark: fn(Header) -> Header) -> Result<(), Refusal> {
        let mut reader = ChainReader::new(self.cells(), entry.0, field::RECORD);
        self.copy_record(&mut reader, slot, mark).map_err(|capture| Refusal { capture, has_event: false })?;
        let mut next = self.cells().follow(&entry.0.cell.next_chain);
        while let Some(chain) = next {
            self.deliver_value(chain, slot).map_err(|capture| Refusal { capture, has_event: true })?;
            next = self.cells().follow(&chain.cell.next_chain);
        }
        Ok(())
    }

    fn deliver_value(self, chain: CellRef, slot: usize) -> Result<(), u32> {
        let mut reader = ChainReader::new(self.cells(), chain, 0);
        let mut words_left = reader.word() as usize;
        let most_pieces = self.recorder.arena(slot).longest_value().div_ceil(PIECE_BYTES);
        for _ in 0..most_pieces {
            if words_left == 0 {
                break;
            }
            words_left -= self.copy_record(&mut reader, slot, |header| header)?;
        }
        Ok(())
    }

    /// Returns the record's length, or the number of the capture that refused it.
    #[inline(always)]
    fn copy_record(self, reader: &mut ChainReader, slot: usize, mark: fn(Header) -> Header) -> Result<usize, u32> {
        let header = Header(reader.clone().word());
        let words = header.words();
        let room = self.recorder.reserve(self.thread, slot, words)?;
        reader.copy_to(room.words);
        room.words[0].store(mark(header).0, Relaxed);
        room.publish();
        Ok(words)
    }
}

/// A capture had no room for one of an entry's records.
struct Refusal {
    capture: u32,
    /// Whether it took the event's own record, and only lacks late values.
    has_event: bool,
}

/// Ends the entry if the user's formatting code panics. The next two guards also clean up after such a panic.
struct EndOnDrop<'a> {
    spans: Spans<'a>,
    entry: Entry,
}

impl Drop for EndOnDrop<'_> {
    fn drop(&mut self) {
        self.spans.end(self.entry.publish());
    }
}

struct ReleaseOnDrop(Entry);

impl Drop for ReleaseOnDrop {
    fn drop(&mut self) {
        self.0.release(Phase::Open);
    }
}

struct FreeOnDrop<'a> {
    spans: Spans<'a>,
    first: CellRef,
}

impl Drop for FreeOnDrop<'_> {
    fn drop(&mut self) {
        self.spans.cells().free_chain(self.first, self.spans.spare());
    }
}

/// Takes the pieces of one value of an entry.
struct ValueChain<'a, Most> {
    sink: ChainSink<'a, Most>,
    /// How many words of complete records have been written.
    words: usize,
    longest_value: usize,
}

impl<Most: Fn() -> usize> Destination for ValueChain<'_, Most> {
    fn append(&mut self, record: &LateRecord) -> bool {
        if record.piece as usize * PIECE_BYTES >= self.longest_value {
            return false;
        }
        record.encode(&mut self.sink);
        if !self.sink.is_full {
            self.words += record.words();
        }
        !self.sink.is_full
    }
}

/// Compares what is pushed with what a chain holds.
struct Comparison<'a> {
    reader: ChainReader<'a>,
    is_same: bool,
}

impl Sink for Comparison<'_> {
    fn push(&mut self, word: u64) {
        self.is_same &= self.reader.word() == word;
    }
}
