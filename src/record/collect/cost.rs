//! Foresees how much memory it takes to make a profile of records and save it.
//!
//! Each figure is the size of what is made for one record, with the room that growing and sorting take. They err high:
//! `tests/memory` fills a capture with each kind of event, and checks the peak.

use std::hash::{BuildHasher, Hasher};
use std::ops::AddAssign;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::FixedState;
use traceme_core::__runtime::{
    Kind, LINK_DIGITS, Record, Recording, Role, SiteRecord, Stored, StoredKey, StoredLateKey, Text, listed_links,
    records, segments,
};

use super::plans::{self, SiteStats};
use super::site_cache::SiteCache;
use crate::trace::model::{Interval, Nesting};

/// In bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// At the peak of collecting, when the recording is still there.
    pub collecting: usize,
    /// At the peak of grouping and saving, when it has gone.
    pub finishing: usize,
}

impl Cost {
    const fn new(collecting: usize, finishing: usize) -> Self {
        Self { collecting, finishing }
    }

    pub const fn both(bytes: usize) -> Self {
        Self::new(bytes, bytes)
    }

    pub fn is_within(self, budget: Self) -> bool {
        self.collecting <= budget.collecting && self.finishing <= budget.finishing
    }

    pub fn min(self, other: Self) -> Self {
        Self::new(self.collecting.min(other.collecting), self.finishing.min(other.finishing))
    }

    pub fn halved(self) -> Self {
        Self::new(self.collecting / 2, self.finishing / 2)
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

const STAT_BYTES: usize = 16;
/// The event, its note, and its place in the forest.
const EVENT: Cost = Cost::new(34, 46);
/// One end of a link, and its edge.
const LINK_END: Cost = Cost::new(0, 52);
/// One of a list of links: its id as text, its end and its edge.
const LISTED_LINK: Cost = Cost::new(64, 128);
/// Its group and its name.
const STEP: Cost = Cost::new(0, 120);
/// The stop marker, and the event that joins the two.
const REGION: Cost = Cost::new(34, 130);
/// Its way to a lane, and its marker.
const SPAN: Cost = Cost::new(180, 130);
/// A line that it may have to itself.
const LANE: Cost = Cost::new(330, 330);
const COUNTER: Cost = Cost::new(64, 0);
const LATE_RECORD: Cost = Cost::new(110, 0);
const SEGMENT: Cost = Cost::new(800, 400);
/// Beyond its bytes.
const NEW_TEXT: Cost = Cost::new(48, 64);
/// Its event type, and that type's part of the file.
const NEW_NAME: Cost = Cost::new(170, 380);
/// Its places in the stacks of open scopes, where leaked guards pile up. The allocator may keep what a stack has outgrown.
const OPEN_SCOPE: Cost = Cost::new(96, 128);
/// A name that is not in its record is taken to be this long.
const LATE_NAME_BYTES: usize = 48;

const TEXTS_REMEMBERED: usize = 1 << 16;

#[derive(Clone, Copy)]
struct SiteCost {
    stats: SiteStats,
    keys: usize,
    /// Which of its values is its run-time name.
    name_index: Option<usize>,
    /// Of its module and file.
    text_bytes: usize,
}

impl SiteCost {
    fn of(site: SiteRecord) -> Self {
        Self {
            stats: SiteStats::of(site),
            keys: site.keys().len(),
            name_index: site.keys().position(|key| matches!(key, StoredKey::Role(Role::Name))),
            text_bytes: site.module.len + site.file.len,
        }
    }

    /// While the file is written, it is there twice, with its site.
    fn new_name(self, bytes: usize) -> Cost {
        Cost::new(NEW_NAME.collecting, NEW_NAME.finishing + 2 * self.text_bytes + 4 * bytes)
    }
}

/// A text costs only the first time that it is seen, so give it records in the order in which they will be kept.
pub struct Estimator<'a> {
    site_table: &'a [AtomicU64],
    sites: SiteCache<SiteCost>,
    text_hashes: Vec<u64>,
    /// Of the last event, as a late value is most often its.
    last_stats: usize,
    /// There are no more lanes than spans were ever open at once.
    lanes_left: usize,
}

impl<'a> Estimator<'a> {
    pub fn new(recording: &'a Recording) -> Self {
        Self {
            site_table: &recording.sites,
            lanes_left: recording.most_open_spans,
            sites: SiteCache::new(),
            text_hashes: vec![0; TEXTS_REMEMBERED],
            last_stats: 0,
        }
    }

    pub fn chunk(&mut self, chunk: &[AtomicU64]) -> Cost {
        let mut cost = Cost::default();
        for segment in segments(chunk) {
            cost += SEGMENT;
            let mut nesting = Nesting::default();
            for record in records(segment.body) {
                cost += self.record(record);
                if record.kind().is_span() {
                    // Only so many can be open at once that began in the same segment.
                    if record.start() < segment.lead.start() && self.lanes_left > 0 {
                        self.lanes_left -= 1;
                        cost += LANE;
                    }
                } else if record.kind().is_event() && outlives_parent(record, &mut nesting) {
                    cost += self.as_span();
                    cost += LANE;
                }
            }
        }
        cost
    }

    /// For a record from the table of open spans.
    pub fn listed(&mut self, record: Record) -> Cost {
        let mut cost = self.record(record);
        if record.kind().is_span() {
            cost += LANE;
            cost += self.copy_of_stats();
        }
        cost
    }

    /// An event's stats are copied when one is added to them.
    fn copy_of_stats(&self) -> Cost {
        Cost::both((self.last_stats + 1) * STAT_BYTES)
    }

    fn as_span(&self) -> Cost {
        let mut cost = SPAN;
        // The marker's link, and its own.
        cost += Cost::both(4 * STAT_BYTES);
        cost += self.copy_of_stats();
        cost
    }

    fn record(&mut self, record: Record) -> Cost {
        let kind = record.kind();
        if !kind.is_event() {
            return self.late(record);
        }
        let id = record.header.number();
        let mut site = self.sites.get(id, || SiteCost::of(SiteRecord::read(self.site_table, id)));
        self.last_stats = plans::most_stats_of_event(kind, site.stats.most);
        if kind == Kind::Poll {
            site.keys = 0;
            site.stats.links = 1;
            site.stats.is_step = false;
        }
        let mut cost = EVENT;
        cost += Cost::both(self.last_stats * STAT_BYTES);
        cost += self.texts(record, site);
        for _ in 0..site.stats.links {
            cost += LINK_END;
        }
        if site.stats.links > 0 && !kind.is_span() {
            cost.finishing += self.copy_of_stats().finishing;
        }
        if site.stats.is_step {
            cost += STEP;
            // For the mark that it is partial, and then for its name.
            cost += self.copy_of_stats();
            cost.finishing += self.copy_of_stats().finishing + STAT_BYTES;
        }
        match kind {
            Kind::Region => cost += REGION,
            Kind::Counter => cost += COUNTER,
            Kind::Span | Kind::Activity => cost += self.as_span(),
            _ if record.end().is_none() => {
                cost += OPEN_SCOPE;
                cost += self.copy_of_stats();
            }
            _ => {}
        }
        cost
    }

    fn texts(&mut self, record: Record, site: SiteCost) -> Cost {
        let mut cost = Cost::default();
        let mut values = record.values(site.keys);
        for index in 0..site.keys {
            let name_of_site = (site.name_index == Some(index)).then_some(record.header.number());
            match values.read() {
                Stored::Str(text) if self.is_new(text, name_of_site) => {
                    cost += new_text(text);
                    if name_of_site.is_some() {
                        cost += site.new_name(text.len);
                    }
                }
                Stored::Bytes(bytes) => cost += new_text(bytes),
                Stored::Absent | Stored::Str(_) => {}
                // A name that follows, or is a number, is taken to be a new one.
                _ if name_of_site.is_some() => {
                    cost += site.new_name(LATE_NAME_BYTES);
                    cost += NEW_TEXT;
                }
                _ => {}
            }
        }
        cost
    }

    fn late(&mut self, record: Record) -> Cost {
        let mut cost = LATE_RECORD;
        if record.kind() == Kind::More {
            // It is put together, and then copied among the trace's strings.
            let bytes = record.more_text().len;
            cost += Cost::new(2 * bytes, bytes);
            cost += links_in(record.more_text());
            return cost;
        }
        let (key, value) = record.late_value();
        if let StoredLateKey::Added(key) = key {
            cost += self.copy_of_stats();
            match key {
                StoredKey::Arg(text) => cost += self.text(text),
                StoredKey::Role(Role::Name) => cost += NEW_NAME,
                StoredKey::Role(_) => {
                    cost += LINK_END;
                    cost += self.copy_of_stats();
                }
            }
        }
        if let (StoredLateKey::OfSite(_), Stored::Str(text)) = (key, value)
            && may_be_links(text)
        {
            cost += links_in(text);
            cost += self.copy_of_stats();
        }
        match value {
            Stored::Str(text) if record.header.flag() => cost += self.text(text),
            Stored::Str(text) | Stored::Bytes(text) => cost += new_text(text),
            _ => {}
        }
        cost
    }

    fn text(&mut self, text: Text) -> Cost {
        if self.is_new(text, None) { new_text(text) } else { Cost::default() }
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

fn new_text(text: Text) -> Cost {
    let mut cost = NEW_TEXT;
    cost += Cost::both(text.len);
    cost
}

/// A piece does not say what it is a piece of, so any text that starts as a list of links does is taken for one.
fn may_be_links(text: Text) -> bool {
    let mut first_id = [0; LINK_DIGITS];
    for (bytes, word) in first_id.as_chunks_mut().0.iter_mut().zip(text.words) {
        *bytes = word.load(Relaxed).to_le_bytes();
    }
    text.len.is_multiple_of(LINK_DIGITS) && listed_links(&first_id).next().is_some()
}

fn links_in(text: Text) -> Cost {
    let links = if may_be_links(text) { text.len / LINK_DIGITS } else { 0 };
    Cost::new(links * LISTED_LINK.collecting, links * LISTED_LINK.finishing)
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
