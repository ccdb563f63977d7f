//! Foresees how much memory it takes to make a profile of records and save it.
//!
//! Events and stats cost their `size_of`. All else costs one of two round figures, which err high: `tests/memory` fills
//! a capture with each kind of event, and checks the peak.

use std::hash::{BuildHasher, Hasher};
use std::ops::AddAssign;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::FixedState;
use traceme_core::__runtime::{
    GivenTimes, Kind, Record, Role, SiteRecord, Stored, StoredKey, StoredLateKey, Text, records,
};

use super::decode::Note;
use super::plans::{self, SiteStats};
use super::site_cache::SiteCache;
use crate::record::recording::{Recording, segments};
use crate::trace::model::{Event, Interval, Nesting, Stat};

/// In bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// At the peak of collecting, when the recording is still there.
    pub collecting: usize,
    /// At the peak of grouping and saving, when it has gone.
    pub finishing: usize,
}

impl Cost {
    pub const fn both(bytes: usize) -> Self {
        Self { collecting: bytes, finishing: bytes }
    }

    pub fn is_within(self, budget: Self) -> bool {
        self.collecting <= budget.collecting && self.finishing <= budget.finishing
    }

    pub fn min(self, other: Self) -> Self {
        Self { collecting: self.collecting.min(other.collecting), finishing: self.finishing.min(other.finishing) }
    }

    pub fn halved(self) -> Self {
        Self { collecting: self.collecting / 2, finishing: self.finishing / 2 }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.collecting += other.collecting;
        self.finishing += other.finishing;
    }
}

/// No record costs more than this for each of its own bytes.
pub const WORST_RATIO: usize = 32;

/// An item in a table or two that grow by doubling: a step, a late value, a text, or both ends of a link.
const ENTRY: usize = 128;
/// What has several tables to itself, and a part of the file: a line, or a type of event.
const HEADING: usize = 512;

const TEXTS_REMEMBERED: usize = 1 << 16;

#[derive(Clone, Copy)]
struct Site {
    stats: SiteStats,
    keys: usize,
    /// Which of its values is its run-time name.
    name_index: Option<usize>,
    track_index: Option<usize>,
}

/// A text costs only the first time that it is seen, so give it records in the order in which they will be kept.
pub struct Estimator<'a> {
    site_table: &'a [AtomicU64],
    sites: SiteCache<Site>,
    text_hashes: Vec<u64>,
    /// An event's stats are copied each time that one is added. This is for the last event, whose a late value most
    /// often is.
    copy_of_stats: usize,
    /// There are no more lanes than spans were ever open at once.
    lanes_left: usize,
    last_range: Option<GivenTimes>,
}

impl<'a> Estimator<'a> {
    pub fn new(recording: &'a Recording) -> Self {
        Self {
            site_table: &recording.sites,
            lanes_left: recording.most_open_spans,
            sites: SiteCache::new(),
            text_hashes: vec![0; TEXTS_REMEMBERED],
            copy_of_stats: 0,
            last_range: None,
        }
    }

    pub fn chunk(&mut self, chunk: &[AtomicU64]) -> Cost {
        let mut cost = Cost::default();
        for segment in segments(chunk) {
            cost += Cost::both(2 * HEADING);
            let mut nesting = Nesting::default();
            for record in records(segment.body) {
                cost += self.record(record);
                // Only so many spans can be open at once that began in the same segment.
                if record.kind().is_span() && record.start() < segment.lead.start() && self.lanes_left > 0 {
                    self.lanes_left -= 1;
                    cost += Cost::both(HEADING);
                } else if record.kind().is_event() && !record.kind().is_span() && outlives_parent(record, &mut nesting)
                {
                    cost += Cost::both(HEADING + self.copy_of_stats);
                }
            }
        }
        cost
    }

    /// For a record from the table of open spans.
    pub fn listed(&mut self, record: Record) -> Cost {
        let mut cost = self.record(record);
        if record.kind().is_span() {
            cost += Cost::both(HEADING);
        }
        cost
    }

    /// Its place on a lane, and the marker that links it to its step.
    fn as_span(&self) -> usize {
        2 * ENTRY + self.copy_of_stats
    }

    /// Only sorting shows whether a range nests, so each may become a span. One that crosses the last may need a lane too.
    fn range(&mut self, times: GivenTimes) -> Cost {
        let crosses =
            |a: GivenTimes, b: GivenTimes| a.start_ns < b.start_ns && b.start_ns < a.end_ns && a.end_ns < b.end_ns;
        let needs_lane =
            self.last_range.replace(times).is_some_and(|last| crosses(last, times) || crosses(times, last));
        Cost::both(self.as_span() + if needs_lane { HEADING } else { 0 })
    }

    fn record(&mut self, record: Record) -> Cost {
        let kind = record.kind();
        if !kind.is_event() {
            return self.late(record);
        }
        let id = record.header.number();
        let mut site = self.sites.get(id, || {
            let site = SiteRecord::read(self.site_table, id);
            let index_of = |role| site.keys().position(|key| matches!(key, StoredKey::Role(own) if own == role));
            let (name_index, track_index) = (index_of(Role::Name), index_of(Role::Track));
            Site { stats: SiteStats::of(site), keys: site.keys().len(), name_index, track_index }
        });
        let stats = plans::most_stats_of_event(record, site.stats.most) * size_of::<Stat>();
        self.copy_of_stats = stats + size_of::<Stat>();
        if kind == Kind::Poll {
            site = Site { stats: SiteStats { links: 1, is_step: false, ..site.stats }, keys: 0, ..site };
        }
        let mut cost = Cost::both(size_of::<Event>() + stats);
        cost += self.texts(record, site);
        cost.collecting += size_of::<Note>();
        // Grouping keeps a few indices for each event.
        cost.finishing += size_of::<Event>() / 2 + site.stats.links * ENTRY / 2;
        if site.stats.links > 0 && !kind.is_span() {
            cost.finishing += self.copy_of_stats;
        }
        if site.stats.is_step {
            cost += Cost::both(self.copy_of_stats);
            cost.finishing += ENTRY + self.copy_of_stats;
        }
        if kind.is_span() {
            cost += Cost::both(self.as_span());
        } else if let Some(times) = record.given_times() {
            cost += self.range(times);
        } else if kind == Kind::Counter {
            cost.collecting += ENTRY / 2;
        } else if kind == Kind::Region || record.end().is_none() {
            cost += Cost::both(ENTRY + self.copy_of_stats);
        }
        cost
    }

    fn texts(&mut self, record: Record, site: Site) -> Cost {
        // While the file is written, a name is there several times.
        let new_name = |len| Cost { collecting: HEADING / 2 + len, finishing: HEADING + 4 * len };
        let mut cost = Cost::default();
        let mut values = record.values(site.keys);
        for index in 0..site.keys {
            // A track's name makes a line, as an event's makes a type.
            let name_of_site =
                [site.name_index, site.track_index].contains(&Some(index)).then_some(record.header.number());
            match values.read() {
                Stored::Absent => {}
                Stored::Str(text) if !self.is_new(text, name_of_site) => {}
                Stored::Str(name) if name_of_site.is_some() => cost += new_name(name.len),
                Stored::Str(text) | Stored::Bytes(text) => cost += Cost::both(ENTRY / 2 + text.len),
                // A name that follows, or is a number, is taken to be a new one.
                _ if name_of_site.is_some() => cost += new_name(ENTRY / 2),
                _ => {}
            }
        }
        cost
    }

    fn late(&mut self, record: Record) -> Cost {
        let mut cost = Cost::both(record.links().len() * ENTRY);
        cost.collecting += ENTRY;
        if record.kind() == Kind::More {
            // It is put together, and then copied among the trace's strings.
            cost += Cost::both(record.more_text().len);
            cost.collecting += record.more_text().len;
            return cost;
        }
        let (key, value) = record.late_value();
        cost += Cost::both(match key {
            StoredLateKey::OfSite(_) if record.links().is_empty() => 0,
            StoredLateKey::Added(StoredKey::Arg(key)) if self.is_new(key, None) => ENTRY + key.len + self.copy_of_stats,
            StoredLateKey::Added(StoredKey::Arg(_)) => self.copy_of_stats,
            StoredLateKey::Added(StoredKey::Role(Role::Name)) => HEADING,
            _ => ENTRY + self.copy_of_stats,
        });
        cost += Cost::both(match value {
            Stored::Str(text) if record.header.flag() && !self.is_new(text, None) => 0,
            Stored::Str(text) | Stored::Bytes(text) => ENTRY / 2 + text.len,
            _ => 0,
        });
        cost
    }

    /// Each site's run-time names are its own.
    fn is_new(&mut self, text: Text, name_of_site: Option<u32>) -> bool {
        let mut hasher = FixedState::default().build_hasher();
        hasher.write_u32(name_of_site.unwrap_or(0));
        for word in text.words {
            hasher.write_u64(word.load(Relaxed));
        }
        let hash = hasher.finish();
        let remembered = std::mem::replace(&mut self.text_hashes[hash as usize % TEXTS_REMEMBERED], hash);
        remembered != hash
    }
}

/// Such a scope is shown as a span.
fn outlives_parent(record: Record, nesting: &mut Nesting<()>) -> bool {
    let interval = Interval { start: record.start() as i64, end: record.end().map_or(i64::MAX, |end| end as i64) };
    nesting.advance(interval);
    if !nesting.fits(interval) {
        return true;
    }
    nesting.push(interval, ());
    false
}
