//! Where the walk of one step is, and the pieces that it has left behind.

use super::piece::{Blame, PathPiece};
use super::segment::{Evidence, SegmentKind};
use crate::trace::model::{Event, Group, Str};

/// To the nearest nanosecond. It must not be negative.
#[inline]
fn rounded(ps: i64) -> i64 {
    const PS_PER_NS: u64 = 1000;
    ((ps as u64 + PS_PER_NS / 2) / PS_PER_NS * PS_PER_NS) as i64
}

pub struct Trail<'p> {
    /// The step's position among the trace's groups.
    pub step: usize,
    pub root: usize,
    pub start: i64,
    pub now: i64,
    /// `now` from the step's start, to the nearest nanosecond.
    rounded_now: i64,
    /// The waits that handed the path on, to return to if it leads nowhere.
    pub waits: Vec<usize>,
    /// From `first_piece` on, this step's, the latest first.
    pieces: &'p mut Vec<PathPiece>,
    first_piece: usize,
}

impl<'p> Trail<'p> {
    /// At the step's end.
    pub fn new(step: usize, group: &Group, pieces: &'p mut Vec<PathPiece>) -> Self {
        let first_piece = pieces.len();
        let rounded_now = rounded(group.end - group.start);
        Self {
            step,
            root: group.root,
            start: group.start,
            now: group.end,
            rounded_now,
            waits: Vec::new(),
            pieces,
            first_piece,
        }
    }

    /// Goes back to `time`.
    #[inline(always)]
    pub fn spend(&mut self, time: i64, kind: SegmentKind, event: usize, name: Str) {
        self.spend_blamed(time, kind, event, name, None);
    }

    /// Bounds are rounded, not lengths, so that the lengths add up.
    #[inline(always)]
    pub fn spend_blamed(&mut self, time: i64, kind: SegmentKind, event: usize, name: Str, blame: Option<Blame>) {
        let time = time.clamp(self.start, self.now);
        let rounded_time = rounded(time - self.start);
        let duration = self.rounded_now - rounded_time;
        self.rounded_now = rounded_time;
        self.now = time;
        let event = event as u32;
        if let Some(later) = self.pieces[self.first_piece..].last_mut()
            && later.event == event
            && later.kind == kind
            && later.blame == blame
        {
            later.duration += duration;
        } else if duration > 0 {
            self.pieces.push(PathPiece { duration, event, name, kind, evidence: Evidence::Recorded, blame });
        }
    }

    #[inline]
    pub fn includes(&self, event: &Event) -> bool {
        event.group_index() == Some(self.step)
    }
}
