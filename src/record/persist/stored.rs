//! Reads the slots of a recording file, which may be damaged, or change meanwhile.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::atomic::AtomicU64;

use super::io::{Storage, atomic};
use super::layout::{self, Contents, ENTRY_WORDS, Entry, GROUP_SLOTS, PIECE_WORDS, PIECES, Place, SLOT_WORDS};

/// The site table is no longer than this.
const MOST_SITE_PIECES: u64 = 256;
/// Reading stops after this many empty groups, or 256 GiB. A sparse file can have billions; a real one only if cut.
const MOST_EMPTY_GROUPS: usize = 4096;

static ZEROS: [u64; SLOT_WORDS] = [0; SLOT_WORDS];

#[derive(Clone, Copy)]
pub struct Slot {
    pub place: Place,
    pub entry: Entry,
}

pub enum Unreadable {
    /// The writer has put something else there since the index was read.
    Replaced,
    Damaged,
}

#[derive(Default)]
pub struct Index {
    /// The latest slot for each `Contents`.
    pub slots: BTreeMap<Contents, Slot>,
    /// The slots that a later one has replaced.
    pub stale: Vec<Slot>,
    pub damaged_entries: u64,
}

/// The spans that were open at one time.
#[derive(Default)]
pub struct OpenSpans {
    pub words: Vec<AtomicU64>,
    /// When the list was taken, on the steady clock.
    pub at_ns: u64,
}

impl Index {
    pub fn read(storage: &dyn Storage) -> io::Result<Self> {
        let mut index = Self::default();
        index.damaged_entries = Self::visit(storage, |slot| index.add(slot))?;
        Ok(index)
    }

    /// Gives `visit` each entry that is in use, and returns how many are damaged.
    pub fn visit(storage: &dyn Storage, mut visit: impl FnMut(Slot)) -> io::Result<u64> {
        let size = storage.size()?;
        let mut damaged = 0;
        let mut empty_groups = 0;
        for first in (0..Place::MOST_SLOTS).step_by(GROUP_SLOTS as usize) {
            let offset = Place::whole(first).entry_offset();
            let Some(bytes_left) = size.checked_sub(offset).filter(|left| *left > 0) else { break };
            if empty_groups == MOST_EMPTY_GROUPS {
                damaged += 1;
                break;
            }
            let words = match storage.read_words(offset, (bytes_left / 8).min(SLOT_WORDS as u64) as usize) {
                // It was cut short just now.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => break,
                words => words?,
            };
            if words == ZEROS {
                empty_groups += 1;
                continue;
            }
            for (number, words) in (first..).zip(words.chunks_exact(ENTRY_WORDS)) {
                match decode(storage, Place::whole(number), words) {
                    Ok(Some(slot)) => {
                        visit(slot);
                        if slot.entry.contents == Contents::Divided(number) {
                            damaged += visit_pieces(storage, slot, &mut visit);
                        }
                    }
                    Ok(None) => {}
                    Err(()) => damaged += 1,
                }
            }
        }
        Ok(damaged)
    }

    fn add(&mut self, slot: Slot) {
        let latest = self.slots.entry(slot.entry.contents).or_insert(slot);
        if latest.entry.serial < slot.entry.serial {
            self.stale.push(*latest);
            *latest = slot;
        } else if latest.place != slot.place {
            self.stale.push(slot);
        }
    }

    pub fn chunks(&self) -> impl Iterator<Item = &Slot> {
        self.slots.range(Contents::Chunk(0)..=Contents::Chunk(u64::MAX)).map(|(_, slot)| slot)
    }

    /// Reads the site table, with zeros for any piece that is missing.
    pub fn read_sites(&self, storage: &dyn Storage) -> Vec<u64> {
        let mut table = Vec::new();
        for piece in 0..MOST_SITE_PIECES {
            if let Some(Ok(words)) = self.slots.get(&Contents::Sites(piece)).map(|slot| slot.read(storage)) {
                table.resize(piece as usize * SLOT_WORDS, 0);
                table.extend(words);
            }
        }
        table
    }

    /// Reads the latest complete list. Each piece's entry has the list's time, and in `events` the number of pieces.
    pub fn read_open_spans(&self, storage: &dyn Storage) -> OpenSpans {
        let read_list = |set: u64| {
            let first = self.slots.get(&Contents::OpenSpans(set))?.entry;
            let mut words = Vec::new();
            for piece in 0..u64::from(first.events) {
                let slot = self
                    .slots
                    .get(&Contents::OpenSpans(2 * piece + set))
                    .filter(|slot| slot.entry.times == first.times)?;
                // No record is as long as a slot, so zeros are a hole, which would take memory and no room on disk.
                words.extend(slot.read(storage).ok().filter(|piece| *piece != ZEROS)?);
            }
            Some(OpenSpans { words: atomic(words), at_ns: first.times.written_ns })
        };
        [0, 1].into_iter().filter_map(read_list).max_by_key(|list| list.at_ns).unwrap_or_default()
    }
}

fn read_entry(storage: &dyn Storage, place: Place) -> Result<Option<Entry>, ()> {
    Entry::decode(&storage.read_words(place.entry_offset(), ENTRY_WORDS).map_err(drop)?)
}

fn decode(storage: &dyn Storage, place: Place, words: &[u64]) -> Result<Option<Slot>, ()> {
    // The first read may have met a write.
    let entry = Entry::decode(words).or_else(|()| read_entry(storage, place))?;
    Ok(entry.map(|entry| Slot { place, entry }))
}

/// Visits the pieces of a divided slot. Returns how many of their entries are damaged.
fn visit_pieces(storage: &dyn Storage, divided: Slot, visit: &mut impl FnMut(Slot)) -> u64 {
    let Ok(entries) = storage.read_words(divided.place.offset(), PIECES as usize * ENTRY_WORDS) else { return 1 };
    let mut damaged = 0;
    for (piece, words) in (0..).zip(entries.chunks_exact(ENTRY_WORDS)).skip(1) {
        match decode(storage, Place::piece(divided.place.slot(), piece), words) {
            Ok(Some(slot)) if usize::from(slot.entry.words) <= PIECE_WORDS => visit(slot),
            Ok(None) => {}
            _ => damaged += 1,
        }
    }
    if damaged > 0 && divided.is_replaced(storage) { 0 } else { damaged }
}

impl Slot {
    fn is_replaced(&self, storage: &dyn Storage) -> bool {
        let is_undivided =
            |entry: Option<Entry>| entry.is_none_or(|entry| !matches!(entry.contents, Contents::Divided(_)));
        let has_lost_its_slot = || read_entry(storage, Place::whole(self.place.slot())).is_ok_and(is_undivided);
        read_entry(storage, self.place).is_ok_and(|entry| entry != Some(self.entry))
            || (!self.place.is_whole() && has_lost_its_slot())
    }

    pub fn read(&self, storage: &dyn Storage) -> Result<Vec<u64>, Unreadable> {
        match storage.read_words(self.place.offset(), self.entry.words.into()) {
            Ok(words) if cfg!(fuzzing) || layout::checksum(&words) == u64::from(self.entry.checksum) => Ok(words),
            _ if self.is_replaced(storage) => Err(Unreadable::Replaced),
            _ => Err(Unreadable::Damaged),
        }
    }
}
