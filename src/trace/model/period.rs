//! Which part of a trace to read.

use std::ops::RangeInclusive;
use std::time::Duration;

/// A part of a trace's time, for [`Profile::load_period`](crate::Profile::load_period). The default is everything.
///
/// Both of its edges belong to it. Where several bounds are set, all of them hold.
///
/// ```
/// use std::time::Duration;
/// use traceme::Period;
///
/// let the_end = Period::default().last(Duration::from_secs(5));
/// let second_minute = Period::default().since(Duration::from_secs(60)).until(Duration::from_secs(120));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Period {
    since: Duration,
    until: Option<Duration>,
    last: Option<Duration>,
}

impl Period {
    /// From this time on, counted from the trace's start.
    pub fn since(self, time: Duration) -> Self {
        Self { since: time, ..self }
    }

    /// Up to this time, counted from the trace's start.
    pub fn until(self, time: Duration) -> Self {
        Self { until: Some(time), ..self }
    }

    /// Only this much time before the trace's end.
    pub fn last(self, length: Duration) -> Self {
        Self { last: Some(length), ..self }
    }

    /// The part of a trace of this length, counted from its start. The range is empty if the trace has no such part.
    pub(crate) fn within(&self, length: Duration) -> RangeInclusive<Duration> {
        let start_of_last = length.saturating_sub(self.last.unwrap_or(Duration::MAX));
        let start = self.since.max(start_of_last);
        let end = self.until.unwrap_or(Duration::MAX).min(length);
        start..=end
    }

    pub(crate) fn is_everything(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn counts_from_start(&self) -> bool {
        !self.since.is_zero() || self.until.is_some()
    }

    /// The same stretch of time, for a trace that starts `delay` later.
    pub(crate) fn for_later_start(&self, delay: Duration) -> Self {
        if self.until.is_some_and(|until| until < delay) {
            // It is over before that trace starts.
            return Self::default().since(Duration::MAX);
        }
        Self { since: self.since.saturating_sub(delay), until: self.until.map(|until| until - delay), last: self.last }
    }

    /// Refuses a period that ends before it starts. The trace's `length` is for the message.
    pub(crate) fn check(&self, length: Duration) -> crate::Result<()> {
        match self.until {
            Some(until) if until < self.since => Err(crate::Error::BackwardsRange { since: self.since, until, length }),
            _ => Ok(()),
        }
    }
}
