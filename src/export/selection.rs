//! One trace as an export takes it.

use super::narrow::{Export, Sieve};
use crate::Profile;
use crate::stats::HostSummary;

pub struct Selection<'a> {
    /// For a piece of a flight recorder's story, this is the name of its process.
    pub host: &'a str,
    pub profile: &'a Profile,
    /// Where the trace has its origin on the exported timeline.
    pub shift_ns: i64,
    pub sieve: Sieve,
    pub summary: HostSummary,
    /// The id of the trace's first event. No two events of an export have the same id.
    pub first_id: i64,
}

impl<'a> Selection<'a> {
    pub fn new(export: &Export, host: &'a str, profile: &'a Profile, shift_ns: i64) -> Self {
        let sieve = Sieve::new(export, &profile.trace, shift_ns);
        Self { host, profile, shift_ns, sieve, summary: HostSummary::of(host, profile), first_id: 0 }
    }

    pub fn id_of(&self, event: usize) -> i64 {
        self.sieve.repeated.get(&event).copied().unwrap_or(self.first_id + event as i64)
    }

    /// Adds to the summary's warnings, for a format that has events.
    pub fn warn_of_untimed_events(&mut self) {
        let untimed: usize = self.profile.trace.lines.iter().map(|line| line.aggregates.len()).sum();
        if untimed > 0 {
            let warning = format!("{untimed} events have a count in place of a time, and are not exported");
            self.summary.warnings.push(warning);
        }
    }
}
