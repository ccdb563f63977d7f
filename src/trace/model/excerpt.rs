//! Which part of a trace was read.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::period::Period;

pub const PS_PER_NS: i64 = 1000;

/// The time that a whole trace covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// How long before its origin it starts. Only other tracers have events there.
    pub lead_ns: i64,
    pub length: Duration,
}

/// The part of a trace that was asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub whole: Extent,
    /// Counted from the start of the whole. It may be empty.
    pub part: RangeInclusive<Duration>,
}

impl Excerpt {
    /// `None` if the period is everything.
    pub fn new(period: &Period, whole: Extent) -> Option<Self> {
        (!period.is_everything()).then(|| Self { whole, part: period.within(whole.length) })
    }

    /// The part in events' own time.
    pub fn window(&self) -> Window {
        if self.part.is_empty() {
            return Window::NEVER;
        }
        // The length is rounded down to nanoseconds, which must not cut off the last event.
        let reaches_the_end = *self.part.end() == self.whole.length;
        let end = if reaches_the_end { i64::MAX } else { self.event_time(*self.part.end()) };
        Window { start: self.event_time(*self.part.start()), end }
    }

    fn event_time(&self, from_start: Duration) -> i64 {
        let ns = i64::try_from(from_start.as_nanos()).unwrap_or(i64::MAX);
        (ns - self.whole.lead_ns).saturating_mul(PS_PER_NS)
    }
}

/// Picoseconds from a trace's origin, with both edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub start: i64,
    pub end: i64,
}

impl Window {
    pub const ALWAYS: Self = Self { start: i64::MIN, end: i64::MAX };
    /// No event is this late.
    const NEVER: Self = Self { start: i64::MAX, end: i64::MAX };

    #[inline]
    pub fn overlaps(self, start: i64, end: i64) -> bool {
        start <= self.end && end >= self.start
    }

    #[inline]
    pub fn contains(self, start: i64, end: i64) -> bool {
        start >= self.start && end <= self.end
    }

    /// How much of the time from `start` to `end` lies in it.
    #[inline]
    pub fn share(self, start: i64, end: i64) -> i64 {
        end.min(self.end).saturating_sub(start.max(self.start)).max(0)
    }
}
