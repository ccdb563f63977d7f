//! Arithmetic in which a damaged trace gives a huge number, not a panic or a small one.

use crate::trace::model::{Event, Interval};

pub const PS_PER_NS: u64 = 1000;
pub const PS_PER_US: f64 = 1e6;

#[inline]
pub fn add(sum: &mut u64, amount: u64) {
    *sum = sum.saturating_add(amount);
}

/// Converts a time or a cost to unsigned. A negative one becomes 0.
#[inline]
pub fn unsigned(amount: i64) -> u64 {
    amount.max(0) as u64
}

/// The interval from the first start to the last end of the events given to it.
#[derive(Clone, Copy)]
pub struct Extent(Interval);

impl Extent {
    pub const EMPTY: Self = Self(Interval::NONE);

    #[inline]
    pub fn include(&mut self, event: &Event) {
        self.cover(event.interval());
    }

    #[inline]
    pub fn cover(&mut self, time: Interval) {
        self.0 = self.0.with(time);
    }

    pub fn interval(self) -> Interval {
        self.0
    }

    pub fn length(self) -> u64 {
        unsigned(self.0.end.saturating_sub(self.0.start))
    }
}
