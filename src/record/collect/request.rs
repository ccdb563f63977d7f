//! What the caller of the collector decides.

use std::ops::RangeInclusive;

/// What to collect, and what to say of it.
pub struct Request<'a> {
    /// By the steady clock. Events that lie wholly outside it are left out.
    pub period: RangeInclusive<u64>,
    /// Whether those count among the trace's losses. They do not where its reader asked for the period.
    pub counts_outside_period: bool,
    /// Whether threads without events are none of the trace's concern.
    pub is_isolated: bool,
    /// The kernel's name for a thread that is still running, by its id.
    pub system_name: &'a dyn Fn(u64) -> Option<String>,
    /// The id of the thread that started the capture, if that is known.
    pub starting_thread: Option<u64>,
    /// What the warnings give as the reasons that events were dropped, and that they were left out.
    pub dropped_because: &'a str,
    pub left_out_because: &'a str,
}
