//! The times of a range.

/// When a range began and ended by the steady clock, as the program gave them. They may be in the wrong order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GivenTimes {
    pub start_ns: u64,
    pub end_ns: u64,
}

impl GivenTimes {
    pub(crate) const WORDS: usize = 2;

    pub fn are_in_order(self) -> bool {
        self.start_ns <= self.end_ns
    }

    /// Whether they are in order, and have a moment in common with this period.
    pub fn overlap(self, first_ns: u64, last_ns: u64) -> bool {
        self.are_in_order() && self.start_ns <= last_ns && self.end_ns >= first_ns
    }
}
