//! Packs samples of stacks into slots. Each has its samples' frames and names, so it can be read without the others.

use super::pieces::{Piece, Pieces};
use crate::trace::model::Readings;
use crate::trace::model::samples::{Sample, Samples};

#[derive(Default)]
pub struct SamplePieces {
    pub pieces: Pieces,
    /// The frames, binaries and functions that the open piece has.
    stored: Samples,
}

impl SamplePieces {
    pub fn add(&mut self, samples: &Samples) {
        for sample in &samples.samples {
            let mut batch = self.batch(*sample, samples);
            if !self.pieces.open.has_room_for(&batch) {
                self.pieces.begin_another();
                self.stored = Samples::default();
                batch = self.batch(*sample, samples);
            }
            if !self.pieces.open.has_room_for(&batch) {
                // It has the slot to itself, so that no other sample lacks its names.
                self.pieces.open.add(&shortened(batch));
                self.pieces.begin_another();
                continue;
            }
            self.pieces.open.add(&batch);
            self.stored.append(Samples { samples: Vec::new(), ..batch.stacks });
        }
    }

    /// A sample, with as much of its stack as the open piece lacks.
    fn batch(&self, sample: Sample, from: &Samples) -> Readings {
        let stacks = Samples { samples: vec![sample], ..from.stack_beyond(sample.frame, &self.stored) };
        Readings { stacks, ..Readings::default() }
    }
}

/// Leaves out names, and then binaries, until one stack fits an empty slot. Its frames alone always do.
fn shortened(mut batch: Readings) -> Readings {
    while !Piece::default().has_room_for(&batch) {
        if batch.stacks.functions.pop_first().is_none() && batch.stacks.binaries.pop_first().is_none() {
            break;
        }
    }
    batch
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::model::samples::{Frame, MOST_FRAMES};

    #[test]
    fn each_piece_has_the_whole_stacks_of_its_samples_however_long_their_names() {
        let mut samples = Samples::default();
        for id in 1..=MOST_FRAMES as u32 {
            samples.frames.insert(id, Frame { caller: id - 1, function: id, ..Frame::default() });
            samples.functions.insert(id, "f".repeat(500));
        }
        for at_ns in 0..20_000 {
            let frame = if at_ns == 10_000 { MOST_FRAMES as u32 } else { at_ns as u32 % 50 + 1 };
            samples.samples.push(Sample { at_ns, frame, ..Sample::default() });
        }
        let mut packed = SamplePieces::default();
        packed.add(&samples);
        let pieces = packed.pieces.decoded();
        assert!((3..10).contains(&pieces.len()), "{}", pieces.len());
        assert_eq!(pieces.iter().map(|piece| piece.stacks.samples.len()).sum::<usize>(), 20_000);
        for Readings { stacks, .. } in pieces {
            for sample in &stacks.samples {
                assert_eq!(stacks.stack(sample.frame).count(), sample.frame as usize);
                let is_named = stacks.stack(sample.frame).all(|frame| stacks.functions.contains_key(&frame.function));
                assert_eq!(is_named, sample.at_ns != 10_000);
            }
        }
    }
}
