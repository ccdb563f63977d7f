//! What a capture lacks.

use std::ops::RangeInclusive;

/// What a capture does not hold. Times are by the steady clock, in nanoseconds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    /// Events that found no room.
    pub dropped: u64,
    /// Late arguments that found no room.
    pub dropped_args: u64,
    /// When that happened.
    pub refused: Option<RangeInclusive<u64>>,
    /// Whether a thread may have recorded more after it lost something. If not, only its last step can lack events.
    pub has_holes: bool,
    /// If so, and there is no horizon, a chunk that is missing was damaged or not wanted. No ring took it.
    pub is_from_disk: bool,
    /// Events that a ring replaced, and the time up to which it has done so.
    pub overwritten: u64,
    pub horizon: Option<u64>,
    /// Events that the capture held, and that whoever took the recording did without.
    pub left_out: u64,
    /// The same, for being outside the time that was asked for.
    pub outside_period: u64,
    /// Whether the system had less memory to give than the limit allows.
    pub was_starved: bool,
}

impl Losses {
    /// Widens `refused` to cover this time too.
    pub fn add_refusal(&mut self, during: RangeInclusive<u64>) {
        let known = self.refused.as_ref().unwrap_or(&during);
        self.refused = Some(*known.start().min(during.start())..=*known.end().max(during.end()));
    }
}
