//! Thread states and samples of stacks in a recording file. Each has a series of slots, so neither pushes out the other.

use std::io;
use std::ops::RangeInclusive;

use super::disk::Disk;
use super::io::Storage;
use super::pieces::{self, FILE_SHARE, Pieces, SERIES_KEYS, Series};
use super::samples::SamplePieces;
use super::stored::Index;
use crate::record::states::Unsaved;
use crate::trace::model::Readings;
use crate::trace::model::samples::Samples;

const FIRST_KEY_OF_STATES: u64 = 0;
const FIRST_KEY_OF_SAMPLES: u64 = SERIES_KEYS;
/// The most changes in one batch. With their threads' names, they take under half a slot.
const BATCH: usize = 200;
/// Samples need a slot for their history, and one for the waits that have not ended.
const FEWEST_SLOTS_OF_SAMPLES: u64 = 2;
/// The most slots that a reader loads. It takes the latest in its period.
const MOST_SLOTS_OF_STATES: usize = 1024;
const MOST_SLOTS_OF_SAMPLES: usize = 256;

/// Adds thread states in batches. Each has its threads' names, so that a slot can be read without the others.
fn add_states(pieces: &mut Pieces, readings: &Readings) {
    // A recording that has no samples must also say why.
    let stacks = Samples { sampling: readings.stacks.sampling, lost: readings.stacks.lost, ..Samples::default() };
    for changes in readings.changes.chunks(BATCH) {
        let named = changes.iter().filter_map(|change| readings.names.get_key_value(&change.thread));
        let names = named.map(|(thread, name)| (*thread, name.clone())).collect();
        pieces.add(&Readings { changes: changes.to_vec(), names, stacks: stacks.clone(), ..Readings::default() });
    }
    for resident in readings.resident.chunks(BATCH) {
        pieces.add(&Readings { resident: resident.to_vec(), ..Readings::default() });
    }
    for reading in &readings.heap {
        pieces.add(&Readings { heap: vec![reading.clone()], ..Readings::default() });
    }
}

pub struct ReadingsWriter {
    states: Pieces,
    series_of_states: Series,
    samples: SamplePieces,
    series_of_samples: Series,
}

impl Default for ReadingsWriter {
    fn default() -> Self {
        Self {
            states: Pieces::default(),
            series_of_states: Series::new(FIRST_KEY_OF_STATES),
            samples: SamplePieces::default(),
            series_of_samples: Series::new(FIRST_KEY_OF_SAMPLES),
        }
    }
}

impl ReadingsWriter {
    pub fn save(&mut self, disk: &mut Disk, unsaved: &Unsaved) -> io::Result<()> {
        let most_pieces = (disk.most_slots() / FILE_SHARE).max(1);
        let mut quiet = Pieces::default();
        add_states(&mut self.states, &unsaved.fresh);
        add_states(&mut quiet, &unsaved.quiet);
        self.series_of_states.save(disk, &mut self.states, quiet, most_pieces)?;
        if most_pieces < FEWEST_SLOTS_OF_SAMPLES {
            return Ok(());
        }
        let mut waits = SamplePieces::default();
        self.samples.add(&unsaved.fresh.stacks);
        waits.add(&unsaved.quiet.stacks);
        self.series_of_samples.save(disk, &mut self.samples.pieces, waits.pieces, most_pieces)
    }
}

/// Loads the readings that cover `period`, on the steady clock. A damaged slot is skipped, leaving its time unknown.
pub fn read(index: &Index, storage: &dyn Storage, period: &RangeInclusive<u64>) -> Readings {
    let states = pieces::read(index, storage, FIRST_KEY_OF_STATES, period, MOST_SLOTS_OF_STATES);
    let samples = pieces::read(index, storage, FIRST_KEY_OF_SAMPLES, period, MOST_SLOTS_OF_SAMPLES);
    let mut readings = Readings::default();
    for mut piece in states.chain(samples) {
        readings.changes.append(&mut piece.changes);
        readings.resident.append(&mut piece.resident);
        readings.heap.append(&mut piece.heap);
        readings.names.extend(piece.names);
        readings.stacks.append(piece.stacks);
    }
    readings.stacks.drop_repeated_waits();
    readings
}
