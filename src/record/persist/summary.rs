//! What the index says of a chunk, so that a reader can choose chunks without reading them.

use std::sync::atomic::AtomicU64;

use traceme_core::__runtime::{Anchor, Kind, Record, records};

use super::layout::Times;

pub struct Summary {
    /// The `Owner` of its first segment, which no other chunk has.
    pub owner: u64,
    pub times: Times,
    pub events: u16,
    /// The offset of its first open scope.
    pub open_scope: Option<usize>,
}

/// The extremes of one segment, in ticks.
struct Ticks<'a> {
    lead: Record<'a>,
    earliest: u64,
    written: u64,
    latest: u64,
}

impl Ticks<'_> {
    /// Widens `times` to cover this segment, with a margin, as the nominal tick rate is not exact.
    fn add_to(&self, times: &mut Times, nominal_ns_per_tick: f64) {
        let length_ns = |ticks| Anchor::longest_ns(ticks, nominal_ns_per_tick);
        let (lead_ticks, lead_ns) = (self.lead.start(), self.lead.steady_ns());
        times.begun_ns = times.begun_ns.min(lead_ns);
        times.earliest_ns = times.earliest_ns.min(lead_ns.saturating_sub(length_ns(lead_ticks - self.earliest)));
        times.written_ns = times.written_ns.max(lead_ns.saturating_add(length_ns(self.written - lead_ticks)));
        times.latest_ns =
            times.latest_ns.max(lead_ns.saturating_add(length_ns(self.latest.max(self.written) - lead_ticks)));
    }
}

impl Summary {
    /// Summarises a chunk. `None` if the words do not start with a `Thread` record.
    pub fn of(chunk: &[AtomicU64], nominal_ns_per_tick: f64) -> Option<Self> {
        let first = records(chunk).next().filter(|lead| lead.kind() == Kind::Thread)?;
        let times = Times { begun_ns: u64::MAX, written_ns: 0, earliest_ns: u64::MAX, latest_ns: 0 };
        let mut summary = Self { owner: first.owner().pack(), times, events: 0, open_scope: None };
        let ticks_from =
            |lead| Ticks { lead, earliest: Record::start(lead), written: lead.start(), latest: lead.start() };
        let mut ticks = ticks_from(first);
        for record in records(chunk).skip(1) {
            let kind = record.kind();
            if kind.is_event() {
                summary.events += 1;
                let start = record.start();
                let end = record.end();
                if end.is_none() {
                    summary.open_scope.get_or_insert(record.offset);
                }
                let end = end.unwrap_or(start);
                ticks.earliest = ticks.earliest.min(start);
                ticks.written = ticks.written.max(if kind.is_span() { end } else { start });
                ticks.latest = ticks.latest.max(end);
                if let Some(given) = record.given_times().filter(|given| given.are_in_order()) {
                    summary.times.earliest_ns = summary.times.earliest_ns.min(given.start_ns);
                    summary.times.latest_ns = summary.times.latest_ns.max(given.end_ns);
                }
            } else if kind == Kind::Begun {
                ticks.written = ticks.written.max(record.start());
            } else if kind == Kind::Thread {
                ticks.add_to(&mut summary.times, nominal_ns_per_tick);
                ticks = ticks_from(record);
            }
        }
        ticks.add_to(&mut summary.times, nominal_ns_per_tick);
        if summary.open_scope.is_some() {
            summary.times.latest_ns = u64::MAX;
        }
        Some(summary)
    }
}
