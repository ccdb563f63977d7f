//! Thread states in a recording file. Each slot is one `Readings` message, after a word with its length in bytes.

use std::collections::VecDeque;
use std::io;
use std::ops::RangeInclusive;

use prost::Message;

use super::disk::Disk;
use super::io::Storage;
use super::layout::{self, Contents, SLOT_BYTES, Times};
use super::stored::Index;
use crate::record::states::Unsaved;
use crate::trace::model::Readings;

/// The first key of the list of quiet threads, which is replaced on each save. Other readings' keys count from 0.
const FIRST_QUIET_KEY: u64 = 1 << 63;
/// The most changes in one batch. With their threads' names, they take under half a slot.
const BATCH: usize = 200;
/// Readings take at most one slot in this many, and then replace their own oldest.
const FILE_SHARE: u64 = 16;
/// The most slots of readings that a reader loads. It takes the latest in its period.
const MOST_SLOTS_READ: usize = 1024;

/// One slot's worth of encoded readings. Concatenated protobuf messages decode as one.
#[derive(Default)]
struct Piece {
    bytes: Vec<u8>,
    time_ns: Option<RangeInclusive<u64>>,
}

impl Piece {
    fn has_room_for(&self, batch: &Readings) -> bool {
        size_of::<u64>() + self.bytes.len() + batch.encoded_len() <= SLOT_BYTES as usize
    }

    fn add(&mut self, batch: &Readings) {
        self.bytes.extend(batch.encode_to_vec());
        let of_changes = batch.changes.iter().flat_map(|change| [change.start_ns, change.end_ns()]);
        for ns in of_changes.chain(batch.resident.iter().map(|resident| resident.at_ns)) {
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

/// Splits readings into batches. Each has its threads' names, so that a slot can be read without the others.
fn batches(readings: &Readings) -> Vec<Readings> {
    let mut batches = Vec::new();
    for changes in readings.changes.chunks(BATCH) {
        let named = changes.iter().filter_map(|change| readings.names.get_key_value(&change.thread));
        let names = named.map(|(thread, name)| (*thread, name.clone())).collect();
        batches.push(Readings { changes: changes.to_vec(), names, ..Readings::default() });
    }
    for resident in readings.resident.chunks(BATCH) {
        batches.push(Readings { resident: resident.to_vec(), ..Readings::default() });
    }
    batches
}

#[derive(Default)]
pub struct ReadingsWriter {
    /// The piece that is being filled.
    piece: Piece,
    key: u64,
    /// The keys of the full pieces, oldest first.
    full: VecDeque<u64>,
    quiet_pieces: u64,
}

impl ReadingsWriter {
    pub fn save(&mut self, disk: &mut Disk, unsaved: &Unsaved) -> io::Result<()> {
        let most_pieces = (disk.most_slots() / FILE_SHARE).max(1);
        for batch in batches(&unsaved.fresh) {
            if !self.piece.has_room_for(&batch) {
                self.begin_piece(disk, most_pieces)?;
            }
            self.piece.add(&batch);
        }
        self.piece.write(disk, self.key)?;
        // The smallest files have no slot to spare for it.
        self.save_quiet(disk, &unsaved.quiet, most_pieces / 2)
    }

    fn begin_piece(&mut self, disk: &mut Disk, most_pieces: u64) -> io::Result<()> {
        std::mem::take(&mut self.piece).write(disk, self.key)?;
        self.full.push_back(self.key);
        self.key += 1;
        while self.full.len() as u64 + self.quiet_pieces >= most_pieces
            && let Some(oldest) = self.full.pop_front()
        {
            disk.remove(Contents::Readings(oldest))?;
        }
        Ok(())
    }

    fn save_quiet(&mut self, disk: &mut Disk, quiet: &Readings, most_pieces: u64) -> io::Result<()> {
        let mut pieces: Vec<Piece> = Vec::new();
        for batch in batches(quiet) {
            if !pieces.last().is_some_and(|last| last.has_room_for(&batch)) {
                pieces.push(Piece::default());
            }
            if let Some(last) = pieces.last_mut() {
                last.add(&batch);
            }
        }
        pieces.truncate(most_pieces as usize);
        for (key, piece) in (FIRST_QUIET_KEY..).zip(&pieces) {
            piece.write(disk, key)?;
        }
        for unused in pieces.len() as u64..self.quiet_pieces {
            disk.remove(Contents::Readings(FIRST_QUIET_KEY + unused))?;
        }
        self.quiet_pieces = pieces.len() as u64;
        Ok(())
    }
}

/// Loads the readings that cover `period`, on the steady clock. A damaged slot is skipped, leaving its time unknown.
pub fn read(index: &Index, storage: &dyn Storage, period: &RangeInclusive<u64>) -> Readings {
    let mut readings = Readings::default();
    let slots = index.slots.range(Contents::Readings(0)..=Contents::Readings(u64::MAX)).map(|(_, slot)| slot);
    let wanted = slots
        .filter(|slot| slot.entry.times.latest_ns >= *period.start() && slot.entry.times.earliest_ns <= *period.end());
    for slot in wanted.rev().take(MOST_SLOTS_READ) {
        let Ok(words) = slot.read(storage) else { continue };
        let Some((length, words)) = words.split_first() else { continue };
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        if let Some(Ok(mut piece)) = bytes.get(..*length as usize).map(Readings::decode) {
            readings.changes.append(&mut piece.changes);
            readings.resident.append(&mut piece.resident);
            readings.names.extend(piece.names);
        }
    }
    readings
}
