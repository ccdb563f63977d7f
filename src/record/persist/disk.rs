//! Writes the slots of a recording file. Whenever the process dies, what the index lists is whole: a slot is written
//! before its entry, and what it replaces is cleared after.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use traceme_core::__runtime::Losses;

use super::claim::write_start;
use super::io::{Storage, write_words};
use super::layout::{self, Contents, ENTRY_WORDS, Entry, Header, PIECE_WORDS, PIECES, Place, SLOT_WORDS};
use super::layout::{SMALLEST_FILE_BYTES, STATUS_OFFSET, Status, Times};
use super::places::FreePlaces;
use super::stored::{Index, Slot};
use crate::host::KeptFile;

/// A file that does not wrap reserves one slot in this many for the tables, plus `FEWEST_TABLE_SLOTS`.
const TABLES_SHARE: u64 = 16;
const FEWEST_TABLE_SLOTS: u64 = 4;

/// Events that were on the disk, and no longer are.
#[derive(Clone, Copy, Default)]
pub struct DiskLosses {
    pub overwritten: u64,
    pub horizon_ns: u64,
    /// How many events were lost because someone truncated the file.
    pub destroyed: u64,
}

impl DiskLosses {
    pub fn add_to(&self, losses: &mut Losses) {
        losses.dropped += self.destroyed;
        losses.overwritten += self.overwritten;
        losses.horizon = losses.horizon.max(Some(self.horizon_ns).filter(|ns| *ns > 0));
    }
}

/// A chunk that is no longer in memory. It is small, as a long recording has millions.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Drained {
    written_ns: u64,
    place: Place,
    words: u16,
    events: u16,
}

pub struct Disk {
    file: Rc<KeptFile>,
    header: Header,
    /// The most slots under the file's own limit, and under what other processes currently leave it.
    limit_slots: u64,
    allowed_slots: u64,
    wraps: bool,
    /// The file's length in bytes, going by this process's own writes.
    length: u64,
    serial: u64,
    /// The slots whose contents may still be rewritten.
    slots: HashMap<Contents, Slot>,
    free: FreePlaces,
    /// The chunks that are only in the file, oldest on top.
    drained: BinaryHeap<Reverse<Drained>>,
    pub losses: DiskLosses,
    span_lists: u64,
}

impl Disk {
    /// Starts on a file that has only its header and status.
    pub fn new(file: Rc<KeptFile>, header: Header, most_bytes: u64, wraps: bool) -> Self {
        Self {
            file,
            header,
            limit_slots: layout::slots_in(most_bytes).min(Place::MOST_SLOTS),
            allowed_slots: u64::MAX,
            wraps,
            length: 0,
            serial: 0,
            slots: HashMap::default(),
            free: FreePlaces::default(),
            drained: BinaryHeap::new(),
            losses: DiskLosses::default(),
            span_lists: 0,
        }
    }

    /// Opens the file that a dead process left, to add to it without a size limit.
    pub fn reopen(file: Rc<KeptFile>, header: Header, index: Index) -> io::Result<Self> {
        let size = file.get()?.size()?;
        let mut disk = Self::new(file, header, u64::MAX, false);
        // Its last slots may be short, or empty.
        let highest = index.slots.values().chain(&index.stale).map(|slot| slot.place.slot()).max().unwrap_or(0);
        disk.free = FreePlaces::after(layout::slots_in(size).max(highest) + 1);
        disk.serial = index.slots.values().map(|slot| slot.entry.serial).max().unwrap_or(0);
        disk.slots = index.slots.into_iter().collect();
        for slot in index.stale {
            disk.clear(slot.place)?;
        }
        Ok(disk)
    }

    /// Goes on with another descriptor of the same file.
    pub fn set_file(&mut self, file: Rc<KeptFile>) {
        self.file = file;
    }

    pub fn file(&self) -> io::Result<&File> {
        self.file.get()
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn most_slots(&self) -> u64 {
        self.limit_slots.min(self.allowed_slots.max(self.free.slot_count))
    }

    /// Caps the file's size at `bytes`, until the next call. A file that is already larger does not shrink.
    pub fn allow(&mut self, bytes: u64) {
        self.allowed_slots = layout::slots_in(bytes.max(SMALLEST_FILE_BYTES));
    }

    pub fn wraps(&self) -> bool {
        self.wraps
    }

    pub fn events_of(&self, contents: Contents) -> u16 {
        self.slots.get(&contents).map_or(0, |slot| slot.entry.events)
    }

    /// Counts the events that are only in the file, and no longer in memory.
    pub fn drained_events(&self) -> u64 {
        self.drained.iter().map(|Reverse(chunk)| u64::from(chunk.events)).sum()
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn write_status(&self, status: &Status) -> io::Result<()> {
        write_words(self.file()?, STATUS_OFFSET, &status.encode())
    }

    /// Writes `contents` to a slot, unless it is there unchanged. Fails with `FileTooLarge` at the size limit.
    pub fn write(&mut self, contents: Contents, words: &[u64], times: Times, events: u16) -> io::Result<()> {
        let checksum = layout::checksum(words) as u32;
        let entry = Entry { serial: 0, contents, times, words: words.len() as u16, events, checksum };
        let old = self.slots.get(&contents);
        if old.is_some_and(|old| Entry { serial: 0, ..old.entry } == entry) {
            return Ok(());
        }
        let is_chunk = matches!(contents, Contents::Chunk(_));
        let fits_piece = is_chunk && words.len() <= PIECE_WORDS;
        let takes_more_room = is_chunk && old.is_none_or(|old| !old.place.is_whole() && !fits_piece);
        let place = self.take_place(fits_piece, takes_more_room)?;
        let entry = self.write_at(place, words, entry).inspect_err(|_| _ = self.clear(place))?;
        match self.slots.insert(contents, Slot { place, entry }) {
            Some(old) => self.clear(old.place),
            None => Ok(()),
        }
    }

    /// Writes the words and then their index entry. Returns the entry with its serial number.
    fn write_at(&mut self, place: Place, words: &[u64], entry: Entry) -> io::Result<Entry> {
        let entry = Entry { serial: self.serial + 1, ..entry };
        write_words(self.file()?, place.offset(), words)?;
        write_words(self.file()?, place.entry_offset(), &entry.encode())?;
        self.serial += 1;
        if !words.is_empty() {
            self.length = self.length.max(place.offset() + size_of_val(words) as u64);
        }
        Ok(entry)
    }

    /// Notes that a chunk is no longer in memory. From now on its slot may be overwritten.
    pub fn note_drained(&mut self, contents: Contents) {
        if let Some(Slot { place, entry }) = self.slots.remove(&contents) {
            let Entry { times, words, events, .. } = entry;
            self.drained.push(Reverse(Drained { written_ns: times.written_ns, place, words, events }));
        }
    }

    pub fn write_sites(&mut self, table: &[u64]) -> io::Result<()> {
        for (piece, words) in (0..).zip(table.chunks(SLOT_WORDS)) {
            self.write(Contents::Sites(piece), words, Times::default(), 0)?;
        }
        Ok(())
    }

    /// Writes the list of open spans. The previous list is kept until this one is complete.
    pub fn write_open_spans(&mut self, list: &[u64], at_ns: u64) -> io::Result<()> {
        let set = self.span_lists % 2;
        let times = Times { written_ns: at_ns, ..Times::default() };
        let piece_count = u16::try_from(list.len().div_ceil(SLOT_WORDS).max(1)).map_err(|_| ErrorKind::FileTooLarge)?;
        let mut pieces = list.chunks(SLOT_WORDS);
        for piece in 0..u64::from(piece_count) {
            self.write(Contents::OpenSpans(2 * piece + set), pieces.next().unwrap_or_default(), times, piece_count)?;
        }
        self.span_lists += 1;
        self.remove_open_spans(1 - set)?;
        self.remove_open_spans(2 * u64::from(piece_count) + set)
    }

    /// Removes the piece with key `first`, and those after it in its set.
    fn remove_open_spans(&mut self, first: u64) -> io::Result<()> {
        for key in (first..).step_by(2) {
            let Some(slot) = self.slots.remove(&Contents::OpenSpans(key)) else { break };
            self.clear(slot.place)?;
        }
        Ok(())
    }

    pub fn remove(&mut self, contents: Contents) -> io::Result<()> {
        self.slots.remove(&contents).map_or(Ok(()), |slot| self.clear(slot.place))
    }

    fn clear(&mut self, place: Place) -> io::Result<()> {
        write_words(self.file()?, place.entry_offset(), &[0; ENTRY_WORDS])?;
        self.free.give_back(place).map_or(Ok(()), |emptied| self.clear(Place::whole(emptied)))
    }

    fn take_place(&mut self, fits_piece: bool, takes_more_room: bool) -> io::Result<Place> {
        let most_slots = self.most_slots();
        loop {
            if fits_piece && let Some(piece) = self.free.take_piece() {
                return Ok(piece);
            }
            let spared = most_slots / TABLES_SHARE + FEWEST_TABLE_SLOTS;
            if takes_more_room && !self.wraps && self.free.used_slots() + spared >= most_slots {
                return Err(ErrorKind::FileTooLarge.into());
            }
            // Some stay whole, as quiet threads could otherwise keep a piece of every slot.
            let may_divide = fits_piece && self.free.divided_count < most_slots * 3 / 4;
            match self.free.take_slot(most_slots) {
                Some(slot) if may_divide => self.divide(slot)?,
                Some(slot) => return Ok(Place::whole(slot)),
                None => self.overwrite_oldest()?,
            }
        }
    }

    fn divide(&mut self, slot: u64) -> io::Result<()> {
        let place = Place::whole(slot);
        let contents = Contents::Divided(slot);
        let entry = Entry { serial: 0, contents, times: Times::default(), words: 0, events: 0, checksum: 0 };
        let empty_index = [0; PIECES as usize * ENTRY_WORDS];
        self.write_at(place, &empty_index, entry).inspect_err(|_| _ = self.clear(place))?;
        self.free.divide(slot);
        Ok(())
    }

    fn overwrite_oldest(&mut self) -> io::Result<()> {
        let oldest = if self.wraps { self.drained.pop() } else { None };
        let Reverse(oldest) = oldest.ok_or(ErrorKind::FileTooLarge)?;
        self.losses.overwritten += u64::from(oldest.events);
        self.losses.horizon_ns = self.losses.horizon_ns.max(oldest.written_ns);
        self.clear(oldest.place)
    }

    /// Makes a file that wraps do so at its current size. Call it when the disk is full.
    pub fn stop_growing(&mut self) {
        if self.wraps && !self.drained.is_empty() {
            self.free.forget_free_slots();
            self.limit_slots = self.free.slot_count;
        }
    }

    /// Whether someone has cut the file short, as far as can be seen quickly.
    pub fn seems_cut(&self) -> bool {
        let Ok(file) = self.file() else { return false };
        let has_first_word = file.read_words(0, 1).is_ok_and(|words| words[0] == layout::MAGIC);
        !has_first_word || file.size().is_ok_and(|size| size < self.length)
    }

    /// Repairs a truncated file: forgets and counts the slots that are gone, and writes the header again if needed.
    pub fn repair(&mut self) -> io::Result<()> {
        let file = self.file.get()?;
        let size = file.size()?;
        self.length = self.length.min(size);
        let mut listed = HashSet::default();
        Index::visit(file, |slot| _ = listed.insert(slot.place))?;
        let is_there = |place: Place, words: u16| {
            listed.contains(&place) && (words == 0 || place.offset() + 8 * u64::from(words) <= size)
        };
        let mut gone = Vec::new();
        self.slots.retain(|_, slot| {
            let is_whole = is_there(slot.place, slot.entry.words) && slot.read(file).is_ok();
            if !is_whole {
                gone.push(slot.place);
            }
            is_whole
        });
        // One that was cut, and is a hole now that the file has grown again, is found by its reader.
        self.drained.retain(|Reverse(chunk)| {
            let is_kept = is_there(chunk.place, chunk.words);
            if !is_kept {
                gone.push(chunk.place);
                self.losses.destroyed += u64::from(chunk.events);
            }
            is_kept
        });
        if Header::read(file).ok().as_ref() != Some(&self.header) {
            write_start(file, &self.header)?;
        }
        for place in gone {
            self.clear(place)?;
        }
        Ok(())
    }
}
