//! The pieces that the walk of one step has left behind.

use super::piece::PathPiece;
use crate::trace::model::Group;

/// To the nearest nanosecond. It must not be negative.
#[inline]
fn rounded(ps: i64) -> i64 {
    const PS_PER_NS: u64 = 1000;
    ((ps as u64 + PS_PER_NS / 2) / PS_PER_NS * PS_PER_NS) as i64
}

pub struct Trail<'p> {
    start: i64,
    /// How far back the pieces reach.
    pub now: i64,
    /// `now` from the step's start, to the nearest nanosecond.
    rounded_now: i64,
    /// From `first_piece` on, this step's, the latest first.
    pieces: &'p mut Vec<PathPiece>,
    first_piece: usize,
}

impl<'p> Trail<'p> {
    /// At the step's end.
    pub fn new(step: &Group, pieces: &'p mut Vec<PathPiece>) -> Self {
        let first_piece = pieces.len();
        Self { start: step.start, now: step.end, rounded_now: rounded(step.end - step.start), pieces, first_piece }
    }

    /// Goes back to `time`, which is in the step, and gives the piece its duration. Bounds are rounded, not lengths, so
    /// that the lengths add up.
    #[inline(always)]
    pub fn spend(&mut self, time: i64, piece: PathPiece) {
        let rounded_time = rounded(time - self.start);
        let duration = self.rounded_now - rounded_time;
        self.rounded_now = rounded_time;
        self.now = time;
        if let Some(later) = self.pieces[self.first_piece..].last_mut()
            && (later.event, later.kind, later.blame) == (piece.event, piece.kind, piece.blame)
        {
            later.duration += duration;
            later.evidence = later.evidence.max(piece.evidence);
        } else if duration > 0 {
            self.pieces.push(PathPiece { duration, ..piece });
        }
    }

    /// Puts the pieces in the order of time.
    pub fn finish(self) {
        self.pieces[self.first_piece..].reverse();
    }
}
