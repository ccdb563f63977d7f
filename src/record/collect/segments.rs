//! The first pass: cuts chunks into each thread's segments, and counts what they hold.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;

use traceme_core::__runtime::{Anchor, Kind, Owner, SegmentEnd, SiteRecord, Text, records};

use super::plans::{self, SiteStats};
use super::site_cache::SiteCache;
use crate::base::parallel;
use crate::record::recording::Recording;

/// The shortest record.
const WORDS_PER_EVENT: usize = 3;

/// Records that lie one after another, and how much room they need in a trace.
#[derive(Clone, Copy, Default)]
pub struct Batch<'a> {
    pub words: &'a [AtomicU64],
    /// See [`slots_for`].
    pub slots: usize,
    pub spans: usize,
    pub most_stats: usize,
    /// About how many more grouping and late values add. An event's stats are copied to make room for one more.
    pub later_stats: usize,
    pub has_late_values: bool,
    pub has_counts: bool,
    pub has_ranges: bool,
}

/// How many places on its thread a record takes. A region stands for two markers, and a span is not on a thread.
#[inline(always)]
pub fn slots_for(kind: Kind) -> usize {
    match kind {
        Kind::Region => 2,
        _ if kind.is_span() || !kind.is_event() => 0,
        _ => 1,
    }
}

/// What one thread wrote into one chunk.
#[derive(Clone, Copy)]
pub struct Segment<'a> {
    pub owner: Owner,
    pub thread_name: Text<'a>,
    pub system_id: u64,
    /// Whether a ring has overwritten most of it.
    pub is_remnant: bool,
    pub end: SegmentEnd,
    pub begun: Anchor,
    pub batch: Batch<'a>,
}

pub struct Survey<'a> {
    /// By thread, and each thread's in order.
    pub segments: Vec<Segment<'a>>,
    pub open_spans: Batch<'a>,
    /// The ids of the sites that have records.
    pub sites: BTreeSet<u32>,
}

impl<'a> Survey<'a> {
    pub fn of(recording: &'a Recording) -> Self {
        let workers = parallel::threads_for(recording.chunks.words() / WORDS_PER_EVENT);
        let new_surveyor = || Surveyor::new(&recording.sites);
        let surveyors = parallel::fold(workers, recording.chunks.iter(), new_surveyor, |surveyor, chunk| {
            surveyor.split(chunk);
        });

        let mut last = new_surveyor();
        let open_spans = last.measure(&recording.open_spans);
        let mut survey = Self { segments: Vec::new(), open_spans, sites: last.sites };
        for surveyor in surveyors {
            survey.segments.extend(surveyor.segments);
            survey.sites.extend(surveyor.sites);
        }
        survey.segments.sort_by_key(|segment| segment.owner);
        survey
    }
}

/// One worker's part of a survey.
struct Surveyor<'a> {
    site_table: &'a [AtomicU64],
    stats_by_site: SiteCache<SiteStats>,
    segments: Vec<Segment<'a>>,
    sites: BTreeSet<u32>,
}

impl<'a> Surveyor<'a> {
    fn new(site_table: &'a [AtomicU64]) -> Self {
        Self { site_table, stats_by_site: SiteCache::new(), segments: Vec::new(), sites: BTreeSet::new() }
    }

    fn split(&mut self, chunk: &'a [AtomicU64]) {
        let mut rest = chunk;
        while let Some(lead) = records(rest).next()
            && lead.kind() == Kind::Thread
        {
            rest = &rest[lead.words.len()..];
            let batch = self.measure(rest);
            rest = &rest[batch.words.len()..];
            self.segments.push(Segment {
                owner: lead.owner(),
                thread_name: lead.thread_name(),
                system_id: lead.system_id(),
                is_remnant: lead.is_remnant(),
                end: lead.segment_end(),
                begun: Anchor { ticks: lead.start(), steady_ns: lead.steady_ns() },
                batch,
            });
        }
    }

    /// The records up to the next segment.
    fn measure(&mut self, words: &'a [AtomicU64]) -> Batch<'a> {
        let mut batch = Batch { words, ..Batch::default() };
        let mut last_stats = 0;
        for record in records(words) {
            let kind = record.kind();
            if kind == Kind::Thread {
                batch.words = &words[..record.offset];
                break;
            }
            if !kind.is_event() {
                batch.has_late_values = true;
                batch.later_stats += last_stats + 2;
                continue;
            }
            let site = record.header.number();
            let site_stats = self.stats_by_site.get(site, || {
                self.sites.insert(site);
                SiteStats::of(SiteRecord::read(self.site_table, site))
            });
            batch.has_counts |= record.header.has_counts();
            batch.has_ranges |= record.header.is_range();
            batch.slots += slots_for(kind);
            batch.spans += usize::from(kind.is_span());
            last_stats = plans::most_stats_of_event(record, site_stats.most);
            batch.most_stats += last_stats;
            if site_stats.is_step && kind != Kind::Poll {
                batch.later_stats += 2 * (last_stats + 2);
            }
            if site_stats.links > 0 || kind.is_span() {
                // With its marker's or its region's.
                batch.later_stats += last_stats + 4;
            }
        }
        batch
    }
}
