//! What was still open at the end of a trace. Among it is whatever holds up steps that never finished.

use super::names::NameNumbers;
use crate::Profile;
use crate::stats::ops::work::is_work;
use crate::trace::model::Flags;

/// A scope, task or span.
#[derive(Clone, Copy, Debug)]
pub struct OpenWork {
    pub start: i64,
    /// The number of its name.
    pub op: u32,
    pub step: Option<usize>,
}

impl OpenWork {
    /// By their starts.
    pub(super) fn all(profile: &Profile, names: &NameNumbers) -> Vec<Self> {
        let trace = &profile.trace;
        let open = profile.events_with(Flags::UNFINISHED).map(|event| &trace.events[event]);
        let work = open.filter(|event| is_work(trace, event) && !trace.is_poll(event));
        let mut all: Vec<_> =
            work.map(|event| Self { start: event.start, op: names.of(event), step: event.group_index() }).collect();
        all.sort_by_key(|work| work.start);
        all
    }
}
