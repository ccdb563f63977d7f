//! Where an unfinished step was at the end of the trace.

use std::ops::Range;

use crate::base::time::Time;
use crate::explain::path::SegmentKind;

/// Threads are read one after another when a capture stops, so a path may go on for a hundredth of its last wait.
const AFTERMATH_DIVISOR: i64 = 100;
/// A ticker cuts a wait up. The wait goes on if the break is under a sixteenth of the piece before it.
const BREAK_DIVISOR: i64 = 16;

/// The op that a step was in, and for how long it had been there.
#[derive(Clone, Copy, Debug)]
pub struct FinalWait {
    pub step: usize,
    pub op: u32,
    pub duration: Time,
}

/// Pieces of one op, with only brief breaks between.
#[derive(Clone, Copy)]
struct Stretch {
    op: u32,
    start: i64,
    /// A break that lasts beyond this time ends it.
    expiry: i64,
}

/// Takes the pieces of one path in order.
#[derive(Default)]
pub struct FinalWaitFinder {
    waiting: Option<Stretch>,
    /// The op, and its time.
    found: Option<(u32, i64)>,
}

impl FinalWaitFinder {
    pub fn add(&mut self, op: u32, kind: SegmentKind, time: Range<i64>, step_end: i64) {
        self.waiting.take_if(|stretch| stretch.expiry < time.start);
        let mut start = time.start;
        if kind == SegmentKind::Wait {
            let expiry = time.end.saturating_add((time.end - time.start) / BREAK_DIVISOR);
            match &mut self.waiting {
                Some(stretch) if stretch.op == op => {
                    start = stretch.start;
                    stretch.expiry = stretch.expiry.max(expiry);
                }
                Some(stretch) if time.end <= stretch.expiry => {}
                _ => self.waiting = Some(Stretch { op, start, expiry }),
            }
        }
        let duration = time.end - start;
        if self.found.is_none() && step_end - time.end <= duration / AFTERMATH_DIVISOR {
            self.found = Some((op, duration));
        }
    }

    pub fn finish(self, step: usize) -> Option<FinalWait> {
        self.found.map(|(op, duration)| FinalWait { step, op, duration: Time::from_ps(duration) })
    }
}
