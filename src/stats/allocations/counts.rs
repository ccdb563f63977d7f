//! A number of allocations, with their bytes.

use crate::trace::model::{Event, Flags, Trace, names};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub allocations: u64,
    pub bytes: u64,
}

impl Counts {
    /// What the scope's thread allocated during it.
    #[inline]
    pub fn of(trace: &Trace, event: &Event) -> Self {
        if !event.flags.has(Flags::ALLOCATED) {
            return Self::default();
        }
        let count = |key| trace.int(event, key).and_then(|count| count.try_into().ok()).unwrap_or(0);
        Self { allocations: count(names::ALLOCATIONS), bytes: count(names::ALLOCATED_BYTES) }
    }

    /// The one that has this name in JSON.
    pub fn named(self, name: &str) -> Option<u64> {
        match name {
            "allocations" => Some(self.allocations),
            "allocated_bytes" => Some(self.bytes),
            _ => None,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.allocations = self.allocations.saturating_add(other.allocations);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }

    pub fn subtract(&mut self, other: Self) {
        self.allocations = self.allocations.saturating_sub(other.allocations);
        self.bytes = self.bytes.saturating_sub(other.bytes);
    }
}
