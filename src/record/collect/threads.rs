//! Puts segments together into threads.

use std::ops::Range;

use traceme_core::__runtime::SegmentEnd;

use super::segments::Segment;
use super::timebase::Timebase;
use crate::record::recording::Recording;

pub struct Thread<'a> {
    pub serial: u32,
    /// Empty until all threads are named.
    pub name: String,
    /// The kernel's name for it as it ended, if it has.
    pub closing_name: Option<String>,
    /// Its latest, as a `fork` changes it.
    pub system_id: Option<u64>,
    pub segments: Vec<Segment<'a>>,
    /// The time since which it has lost nothing to a ring. Of what came before, only the scopes that reach past this
    /// are of use.
    pub window_start: i64,
    /// Its events' places among those of all threads.
    pub slots: Range<usize>,
}

impl Thread<'_> {
    pub fn has_ranges(&self) -> bool {
        self.segments.iter().any(|segment| segment.batch.has_ranges)
    }
}

/// `segments` are by thread, and each thread's in order.
pub fn arrange<'a>(segments: Vec<Segment<'a>>, recording: &Recording, timebase: &Timebase) -> Vec<Thread<'a>> {
    let mut threads = Vec::new();
    let mut next_slot = 0;
    for own in segments.chunk_by(|a, b| a.owner.thread == b.owner.thread) {
        let is_closing = |segment: &&Segment| segment.end == SegmentEnd::Closing;
        let closing_name = own.iter().find(is_closing).map(|closing| closing.thread_name.decode());
        let own = &own[..own.len() - usize::from(own.last().filter(is_closing).is_some())];
        if own.is_empty() {
            continue;
        }
        let slot_count: usize = own.iter().map(|segment| segment.batch.slots).sum();
        threads.push(Thread {
            serial: own[0].owner.thread,
            name: String::new(),
            closing_name,
            system_id: Some(own[own.len() - 1].system_id).filter(|id| *id != 0),
            segments: own.to_vec(),
            window_start: window_start(own, recording, timebase),
            slots: next_slot..next_slot + slot_count,
        });
        next_slot += slot_count;
    }
    threads
}

/// The start of the thread's last run of whole segments.
fn window_start(segments: &[Segment], recording: &Recording, timebase: &Timebase) -> i64 {
    if recording.losses.is_from_disk && recording.losses.horizon.is_none() {
        return 0;
    }
    // Those begun after a snapshot's moment, or after the period, are only there for the spans that were open then.
    let in_time = segments.partition_point(|segment| {
        let begun_ns = segment.begun.steady_ns;
        begun_ns <= recording.until.steady_ns && timebase.ps_of_steady(begun_ns) <= *timebase.period.end()
    });
    let mut first = in_time.saturating_sub(1);
    while first > 0 && is_followed_by(&segments[first - 1], &segments[first]) {
        first -= 1;
    }
    let first = &segments[first];
    if first.is_remnant {
        recording.losses.horizon.map_or(0, |horizon| timebase.ps_of_steady(horizon))
    } else if first.owner.segment == 0 {
        0
    } else {
        timebase.ps_of_steady(first.begun.steady_ns)
    }
}

fn is_followed_by(earlier: &Segment, later: &Segment) -> bool {
    !earlier.is_remnant && earlier.owner.segment.wrapping_add(1) == later.owner.segment
}
