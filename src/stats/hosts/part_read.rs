//! Which part of a trace the figures are of.

use crate::base::time::Time;
use crate::trace::model::Trace;

/// The [period](crate::Period) that was read of one trace, counted from that trace's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct PartRead {
    /// Its start.
    #[cfg_attr(feature = "serde", serde(rename = "since_ns"))]
    pub since: Time,
    /// Its end. If the trace has none of the period, this is the same as its start.
    #[cfg_attr(feature = "serde", serde(rename = "until_ns"))]
    pub until: Time,
    /// The length of the whole trace.
    #[cfg_attr(feature = "serde", serde(rename = "trace_ns"))]
    pub trace_length: Time,
}

impl PartRead {
    /// The part of `trace` that was read. `None` if no period was asked for.
    pub(crate) fn of(trace: &Trace) -> Option<Self> {
        let excerpt = trace.excerpt.as_ref()?;
        let until = *excerpt.part.end();
        let since = until.min(*excerpt.part.start());
        Some(Self { since: since.into(), until: until.into(), trace_length: excerpt.whole.length.into() })
    }

    /// The time from the period's start to its end.
    pub fn length(self) -> Time {
        self.until - self.since
    }
}
