//! Which of a flight recorder's files a step or an event counts in, where several have it.
//!
//! ```text
//! earlier file   |--------------------------|
//! later file               |-------------------------|
//! seam                                     :
//! step a                     |----|        :            the earlier file has it
//! step b                           |-------:--|         the later file has it, with all of its events
//! step c              |--------------------:---|        each file has the events that end on its side
//! ```

/// Where one file of a process takes over from the one before. In a trace, times are picoseconds from its origin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Seam<T = i64> {
    /// What ends after this belongs to the later file.
    pub at: T,
    /// From when the later file holds all events.
    pub later_start: T,
}

/// The part of one file that counts, when it is read beside others of its process.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Piece<T = i64> {
    /// `None` for the process's first piece.
    pub start: Option<Seam<T>>,
    /// `None` unless the next piece overlaps this one.
    pub end: Option<Seam<T>>,
}

impl<T: PartialOrd> Seam<T> {
    /// Whether the two files lie apart.
    pub fn is_gap(&self) -> bool {
        self.later_start > self.at
    }
}

impl Piece {
    /// Whether a step or a sample that ends at this time belongs to it.
    pub fn has_end(self, end: i64) -> bool {
        self.start.is_none_or(|seam| end > seam.at) && self.end.is_none_or(|seam| end <= seam.at)
    }
}
