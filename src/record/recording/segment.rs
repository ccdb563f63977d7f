//! The segments of a chunk.

use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU64;

use traceme_core::__runtime::{Anchor, GivenTimes, Kind, Record, records};

/// The records that one thread wrote one after another.
#[derive(Clone, Copy)]
pub struct SegmentWords<'a> {
    /// Its `Thread` record.
    pub lead: Record<'a>,
    pub body: &'a [AtomicU64],
}

pub fn segments(chunk: &[AtomicU64]) -> impl Iterator<Item = SegmentWords<'_>> {
    let mut rest = chunk;
    std::iter::from_fn(move || {
        let lead = records(rest).next().filter(|lead| lead.kind() == Kind::Thread)?;
        let after_lead = &rest[lead.words.len()..];
        let next_lead = records(after_lead).find(|record| record.kind() == Kind::Thread);
        let body;
        (body, rest) = after_lead.split_at(next_lead.map_or(after_lead.len(), |next| next.offset));
        Some(SegmentWords { lead, body })
    })
}

/// Whether any span in `words` began by `tick`. A span's record is written where it ends, which may be much later.
pub fn has_span_begun_by(words: &[AtomicU64], tick: u64) -> bool {
    records(words).any(|record| record.kind().is_span() && record.start() <= tick)
}

impl SegmentWords<'_> {
    /// The tick of its last record: the start of a scope, or the end of a span.
    pub fn last_tick(self) -> u64 {
        let mut last = self.lead.start();
        for record in records(self.body) {
            if record.kind().is_span() {
                last = last.max(record.end().unwrap_or(0));
            } else if record.kind().is_event() {
                last = last.max(record.start());
            }
        }
        last
    }

    /// Whether it has a range in this period by the steady clock, however long before or after that it was written.
    pub fn has_range_in(self, period: &RangeInclusive<u64>) -> bool {
        let is_in_period = |times: GivenTimes| times.overlap(*period.start(), *period.end());
        records(self.body).filter_map(Record::given_times).any(is_in_period)
    }

    /// Converts `ticks` to steady-clock nanoseconds. The result may be a little late, and is never early.
    pub fn ns_of(self, ticks: u64, nominal_ns_per_tick: f64) -> u64 {
        let elapsed_ns = Anchor::longest_ns(ticks.saturating_sub(self.lead.start()), nominal_ns_per_tick);
        self.lead.steady_ns().saturating_add(elapsed_ns)
    }
}
