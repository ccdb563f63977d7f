//! The collector's first pass: cuts chunks into each thread's segments, and counts what they hold.

use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;

use super::sites::{Names, Plans};
use crate::record::Contents;
use crate::record::layout::{CARRIED, Kind, Text, records};

/// Records that one thread wrote one after another.
pub struct Segment<'a> {
    pub thread: u32,
    pub number: u32,
    pub thread_name: Text<'a>,
    /// Whether a ring has overwritten most of it.
    pub is_remnant: bool,
    pub begun_ticks: u64,
    pub latest_start: u64,
    pub words: &'a [AtomicU64],
    /// Where `words` were written.
    pub address: usize,
    /// One for each event, and a second for each region.
    pub slots: usize,
    pub most_stats: usize,
    pub has_late_args: bool,
    /// Events that ended before this tick are left out.
    pub window_start: u64,
}

/// The chunk's segments, without what was begun after the tick `until`.
pub fn split<'a>(chunk: &'a Contents, until: u64, plans: &mut Plans, names: &Mutex<Names>) -> Vec<Segment<'a>> {
    let mut segments = Vec::new();
    let mut rest: &[AtomicU64] = &chunk.words;
    while let Some(lead) = records(rest).next().filter(|lead| lead.kind() == Kind::Thread && lead.start() <= until) {
        rest = &rest[lead.words.len()..];
        let (mut slots, mut most_stats, mut latest_start, mut has_late_args) = (0, 0, 0, false);
        let mut len = rest.len();
        for record in records(rest) {
            let kind = record.kind();
            if kind == Kind::Thread || kind.is_event() && record.start() > until {
                len = record.offset;
                break;
            } else if kind.is_event() {
                slots += 1 + usize::from(kind == Kind::Region);
                most_stats += plans.get(record.site(), names).most_stats + usize::from(kind == Kind::Wait);
                latest_start = latest_start.max(record.start());
            } else {
                has_late_args = true;
            }
        }
        segments.push(Segment {
            thread: (lead.end() >> 32) as u32,
            number: lead.end() as u32,
            thread_name: lead.values().text(),
            is_remnant: lead.header & CARRIED != 0,
            begun_ticks: lead.start(),
            latest_start,
            words: &rest[..len],
            address: chunk.address + 8 * (chunk.words.len() - rest.len()),
            slots,
            most_stats,
            has_late_args,
            window_start: 0,
        });
        rest = &rest[len..];
    }
    segments
}

/// For one thread's segments, in order: finds its window, the time since which it has lost nothing to the ring.
/// Of what came before, only the scopes that reach into the window are of use.
pub fn set_window(segments: &mut [Segment], horizon: u64) {
    let follows = |pair: &[Segment]| !pair[0].is_remnant && pair[0].number.wrapping_add(1) == pair[1].number;
    let first = segments.len() - 1 - segments.windows(2).rev().take_while(|pair| follows(pair)).count();
    let start = match &segments[first] {
        Segment { is_remnant: true, .. } => horizon,
        Segment { number: 0, .. } => 0,
        whole => whole.begun_ticks,
    };
    segments.iter_mut().for_each(|segment| segment.window_start = start);
}
