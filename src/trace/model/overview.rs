//! What one look at every event tells, which spares most traces several more.

use super::event::Flags;
use super::nesting::Interval;
use super::trace::Trace;
use crate::base::parallel;

#[derive(Clone, Copy)]
pub struct Overview {
    /// From the first start to the last end. It is inverted if there are no events.
    pub time: Interval,
    /// Each that any event has.
    pub flags: Flags,
    /// Whether any event that takes time is in no step.
    pub has_time_outside_steps: bool,
}

impl Overview {
    const EMPTY: Self = Self { time: Interval::NONE, flags: Flags::NONE, has_time_outside_steps: false };

    pub fn of(trace: &Trace) -> Self {
        let parts = parallel::map_blocks(trace.events.len(), |block| {
            let of_each = trace.events[block].iter().map(|event| Self {
                time: event.interval(),
                flags: event.flags,
                has_time_outside_steps: event.group == 0 && event.duration > 0,
            });
            of_each.fold(Self::EMPTY, Self::with)
        });
        parts.into_iter().fold(Self::EMPTY, Self::with)
    }

    #[inline]
    fn with(self, other: Self) -> Self {
        Self {
            time: self.time.with(other.time),
            flags: self.flags | other.flags,
            has_time_outside_steps: self.has_time_outside_steps | other.has_time_outside_steps,
        }
    }
}
