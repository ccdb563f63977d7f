//! Series of slots that each hold one `Readings` message, after a word with its length in bytes.
//!
//! A series has a history, of which the latest pieces are kept, and a list of what is going on, which each save replaces.

use std::collections::VecDeque;
use std::io;
use std::ops::RangeInclusive;

use prost::Message;

use super::disk::Disk;
use super::io::Storage;
use super::layout::{self, Contents, SLOT_BYTES, Times};
use super::stored::Index;
use crate::trace::model::Readings;

/// The keys of a series' list are this far after those of its history.
const LIST_KEYS: u64 = 1 << 63;
/// How many keys a history or a list has, and so how far apart the first keys of two series are.
pub const SERIES_KEYS: u64 = 1 << 62;
/// A series takes at most one slot in this many, and then replaces its own oldest.
pub const FILE_SHARE: u64 = 16;

/// One slot's worth of encoded readings. Concatenated protobuf messages decode as one.
#[derive(Default)]
pub struct Piece {
    bytes: Vec<u8>,
    time_ns: Option<RangeInclusive<u64>>,
}

impl Piece {
    pub fn has_room_for(&self, batch: &Readings) -> bool {
        size_of::<u64>() + self.bytes.len() + batch.encoded_len() <= SLOT_BYTES as usize
    }

    pub fn add(&mut self, batch: &Readings) {
        self.bytes.extend(batch.encode_to_vec());
        let of_changes = batch.changes.iter().flat_map(|change| [change.start_ns, change.end_ns()]);
        let of_samples = batch.stacks.samples.iter().flat_map(|sample| [sample.at_ns, sample.end_ns()]);
        let of_heap = batch.heap.iter().map(|reading| reading.at_ns);
        for ns in
            of_changes.chain(of_samples).chain(of_heap).chain(batch.resident.iter().map(|resident| resident.at_ns))
        {
            let ns = ns as u64;
            let known = self.time_ns.take().unwrap_or(ns..=ns);
            self.time_ns = Some(ns.min(*known.start())..=ns.max(*known.end()));
        }
    }

    fn write(&self, disk: &mut Disk, key: u64) -> io::Result<()> {
        let Some(time_ns) = &self.time_ns else { return Ok(()) };
        let mut words = vec![self.bytes.len() as u64];
        words.extend(layout::text_to_words(&self.bytes, self.bytes.len().div_ceil(size_of::<u64>())));
        let times = Times { earliest_ns: *time_ns.start(), latest_ns: *time_ns.end(), ..Times::default() };
        disk.write(Contents::Readings(key), &words, times, 0)
    }
}

/// Fills one piece after another.
#[derive(Default)]
pub struct Pieces {
    /// Those that are full, and have not been written.
    full: Vec<Piece>,
    pub open: Piece,
}

impl Pieces {
    pub fn begin_another(&mut self) {
        self.full.extend(Some(std::mem::take(&mut self.open)).filter(|piece| !piece.bytes.is_empty()));
    }

    pub fn add(&mut self, batch: &Readings) {
        if !self.open.has_room_for(batch) {
            self.begin_another();
        }
        self.open.add(batch);
    }

    #[cfg(test)]
    pub fn decoded(mut self) -> Vec<Readings> {
        self.begin_another();
        assert!(self.full.iter().all(|piece| piece.bytes.len() < SLOT_BYTES as usize));
        self.full.iter().map(|piece| Readings::decode(&piece.bytes[..]).unwrap()).collect()
    }
}

pub struct Series {
    first_key: u64,
    /// The key of the piece that is being filled.
    key: u64,
    /// The keys of the full pieces, oldest first.
    full: VecDeque<u64>,
    list_length: u64,
}

impl Series {
    pub fn new(first_key: u64) -> Self {
        Self { first_key, key: first_key, full: VecDeque::new(), list_length: 0 }
    }

    /// Writes what is new in `history`, and replaces the list. Together they take at most `most_pieces` slots.
    pub fn save(&mut self, disk: &mut Disk, history: &mut Pieces, list: Pieces, most_pieces: u64) -> io::Result<()> {
        for piece in std::mem::take(&mut history.full) {
            piece.write(disk, self.key)?;
            self.full.push_back(self.key);
            self.key += 1;
            while self.full.len() as u64 + self.list_length >= most_pieces
                && let Some(oldest) = self.full.pop_front()
            {
                disk.remove(Contents::Readings(oldest))?;
            }
        }
        history.open.write(disk, self.key)?;
        // The smallest files have no slot to spare for it.
        self.save_list(disk, list, most_pieces / 2)
    }

    fn save_list(&mut self, disk: &mut Disk, mut list: Pieces, most_pieces: u64) -> io::Result<()> {
        let first_key = self.first_key + LIST_KEYS;
        list.begin_another();
        let mut pieces = list.full;
        pieces.truncate(most_pieces as usize);
        for (key, piece) in (first_key..).zip(&pieces) {
            piece.write(disk, key)?;
        }
        for unused in pieces.len() as u64..self.list_length {
            disk.remove(Contents::Readings(first_key + unused))?;
        }
        self.list_length = pieces.len() as u64;
        Ok(())
    }
}

/// Decodes the latest `most_slots` pieces of a series that cover `period`, on the steady clock. A damaged one is skipped.
pub fn read(
    index: &Index,
    storage: &dyn Storage,
    first_key: u64,
    period: &RangeInclusive<u64>,
    most_slots: usize,
) -> impl Iterator<Item = Readings> {
    let from = |key: u64| index.slots.range(Contents::Readings(key)..=Contents::Readings(key + (SERIES_KEYS - 1)));
    let slots = from(first_key).chain(from(first_key + LIST_KEYS)).map(|(_, slot)| slot);
    let wanted = slots
        .filter(|slot| slot.entry.times.latest_ns >= *period.start() && slot.entry.times.earliest_ns <= *period.end());
    wanted.rev().take(most_slots).filter_map(move |slot| {
        let words = slot.read(storage).ok()?;
        let (length, words) = words.split_first()?;
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        Readings::decode(bytes.get(..*length as usize)?).ok()
    })
}
