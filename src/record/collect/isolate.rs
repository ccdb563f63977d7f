//! Cuts a recording down to one thread's events and the work that is linked from them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::{HashMap, HashSet};
use traceme_core::__runtime::{
    EventId, Kind, Record, Role, SiteRecord, Stored, StoredKey, StoredLateKey, append_words, records,
};

use super::site_cache::SiteCache;
use crate::record::recording::{Recording, segments};
use crate::trace::model::{Interval, Nesting};

/// What the tables take for each of these, with the room that growing takes.
const RECORD_BYTES: usize = size_of::<Place>() + size_of::<bool>();
const SEGMENT_BYTES: usize = 400;
const PRODUCER_BYTES: usize = 60;
const LONG_SCOPE_BYTES: usize = 64;

/// Ids count separately for each sort of link.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum LinkId {
    Plain(u64),
    Job(u64),
    Task(u64),
}

#[derive(Clone, Copy)]
struct LinkEnd {
    id: LinkId,
    is_producer: bool,
}

impl LinkEnd {
    fn new(key: StoredKey, value: Stored) -> Option<Self> {
        let (StoredKey::Role(role), Stored::Uint(id)) = (key, value) else { return None };
        let (id, is_producer) = match role {
            Role::Produces => (LinkId::Plain(id), true),
            Role::Consumes => (LinkId::Plain(id), false),
            Role::QueuesJob => (LinkId::Job(id), true),
            Role::RunsJob => (LinkId::Job(id), false),
            Role::Task => (LinkId::Task(id), true),
            // A wake belongs with the task that it wakes, whichever thread it is on.
            Role::Wakes => (LinkId::Task(id), false),
            _ => return None,
        };
        Some(Self { id, is_producer })
    }

    /// Whether its event merely runs where it is nested, and belongs to whoever it is linked from.
    fn makes_a_guest(self) -> bool {
        !self.is_producer && !matches!(self.id, LinkId::Plain(_))
    }
}

/// Where a record lies. The tables hold these, as a `Record` is larger than most of what it refers to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    batch: u32,
    offset: u32,
}

/// The open spans and each segment's records, with the thread that wrote them.
struct Batches<'a>(Vec<(u32, &'a [AtomicU64])>);

impl<'a> Batches<'a> {
    fn of(recording: &'a Recording) -> Self {
        let mut batches = vec![(0, &recording.open_spans[..])];
        for segment in recording.chunks.iter().flat_map(segments) {
            batches.push((segment.lead.owner().thread, segment.body));
        }
        Self(batches)
    }

    fn places(&self, is_wanted: fn(Record) -> bool) -> Vec<Place> {
        let count = self.0.iter().flat_map(|(_, words)| records(words)).filter(|record| is_wanted(*record)).count();
        let mut places = Vec::with_capacity(count);
        for (batch, (_, words)) in self.0.iter().enumerate() {
            for record in records(words).filter(|record| is_wanted(*record)) {
                places.push(Place { batch: batch as u32, offset: record.offset as u32 });
            }
        }
        places
    }

    fn record(&self, place: Place) -> Record<'a> {
        let (_, words) = self.0[place.batch as usize];
        records(&words[place.offset as usize..]).next().expect("a place is where a record was found")
    }

    fn event(&self, place: Place) -> EventId {
        let (writer, _) = self.0[place.batch as usize];
        event_of(self.record(place), writer)
    }

    /// Those of the `places` that are of `event`. They are in order of their events.
    fn all_of<'p>(&self, places: &'p [Place], event: EventId) -> &'p [Place] {
        let from_first = &places[places.partition_point(|place| self.event(*place) < event)..];
        &from_first[..from_first.partition_point(|place| self.event(*place) == event)]
    }

    /// The last of the `places` that is of `event`. They are in order of their events.
    fn find(&self, places: &[Place], event: EventId) -> Option<Place> {
        let after = places.partition_point(|place| self.event(*place) <= event);
        places[..after].last().copied().filter(|place| self.event(*place) == event)
    }
}

/// The event that a record is, or is a value of.
fn event_of(record: Record, writer: u32) -> EventId {
    if record.kind().is_event() { record.event_id(writer) } else { record.late_id().event }
}

/// The most memory that `isolate` takes beside the recording.
pub fn isolation_bytes(recording: &Recording) -> usize {
    let mut producers_by_site = SiteCache::new();
    let mut throughout = 0;
    let mut searching = 0;
    for (_, words) in Batches::of(recording).0 {
        throughout += SEGMENT_BYTES;
        let last_start = records(words).filter(|record| record.kind().is_event()).map(Record::start).max();
        for record in records(words) {
            throughout += RECORD_BYTES;
            if !record.kind().is_event() {
                searching += late_link_end(record).map_or(0, |_| PRODUCER_BYTES);
                continue;
            }
            let site = record.header.number();
            let producers = producers_by_site.get(site, || count_producers(SiteRecord::read(&recording.sites, site)));
            searching += producers * PRODUCER_BYTES;
            // Only scopes that outlast their segment can pile up.
            if !record.kind().is_span() && record.end().is_none_or(|end| Some(end) > last_start) {
                searching += LONG_SCOPE_BYTES;
            }
        }
    }
    let copying = (recording.chunks.words_in_place() + recording.open_spans.len()) * size_of::<u64>();
    throughout + searching.max(copying)
}

fn count_producers(site: SiteRecord) -> usize {
    site.keys().filter_map(|key| LinkEnd::new(key, Stored::Uint(0))).filter(|end| end.is_producer).count()
}

pub fn isolate(recording: &mut Recording, thread: u32) {
    let batches = Batches::of(recording);
    let members = find_members(&batches, recording, thread);
    let is_member = |record: Record, writer: u32| {
        let event = event_of(record, writer);
        event.thread == thread || batches.find(&members, event).is_some()
    };
    let mut is_kept = Vec::new();
    let mut writer = 0;
    for record in recording.chunks.iter().flat_map(records) {
        let is_lead = record.kind() == Kind::Thread;
        if is_lead {
            writer = record.owner().thread;
        }
        // A segment stays even with nothing in it, as a gap in a thread's segments would look like a loss.
        is_kept.push(is_lead || is_member(record, writer));
    }
    let mut open_spans = Vec::new();
    for record in records(&recording.open_spans).filter(|record| is_member(*record, 0)) {
        append_words(record.words, &mut open_spans);
    }
    drop(members);
    recording.open_spans = open_spans;
    recording.chunks.retain_records(&is_kept);
}

/// The events of other threads that belong to `thread`, in order of their ids.
///
/// Goes through the events in order of their start, so that it meets each after those that it may belong to.
fn find_members(batches: &Batches, recording: &Recording, thread: u32) -> Vec<Place> {
    let site_table = &recording.sites;
    let mut late_links = batches.places(|record| late_link_end(record).is_some());
    late_links.sort_unstable_by_key(|place| (batches.event(*place), *place));
    let mut announced = batches.places(is_announced_piece);
    announced.sort_unstable_by_key(|place| (batches.event(*place), *place));
    let mut events = batches.places(|record| record.kind().is_event());
    events.sort_unstable_by_key(|place| {
        let record = batches.record(*place);
        // A task and its first poll may start on one tick.
        (ticks_on_thread(record, recording).start, !record.kind().is_span(), *place)
    });

    // They move to the front of `events`, which spares a second table.
    let mut members = 0;
    let mut nestings: HashMap<u32, Nesting<bool>> = HashMap::default();
    // The links whose latest producer is a member.
    let mut produced: HashSet<LinkId> = HashSet::default();
    for index in 0..events.len() {
        let record = batches.record(events[index]);
        let id = batches.event(events[index]);
        let mut ends = link_ends(record, site_table);
        ends.extend(batches.find(&late_links, id).and_then(|place| late_link_end(batches.record(place))));
        let nesting = nestings.entry(id.thread).or_default();
        let ticks = ticks_on_thread(record, recording);
        let start = Interval { end: ticks.start, ..ticks };
        nesting.advance(start);
        let is_in_member =
            nesting.parent(start).is_some_and(|is_member| *is_member) && !ends.iter().any(|end| end.makes_a_guest());
        let is_linked = ends.iter().any(|end| !end.is_producer && produced.contains(&end.id));
        let is_linked_by_list = || {
            let pieces = batches.all_of(&announced, id).iter().map(|place| batches.record(*place));
            lists_any(pieces, &produced)
        };
        let is_member = id.thread == thread || is_in_member || is_linked || is_linked_by_list();
        if is_member && id.thread != thread {
            events[members] = events[index];
            members += 1;
        }
        for end in ends.iter().filter(|end| end.is_producer) {
            match is_member {
                true => produced.insert(end.id),
                false => produced.remove(&end.id),
            };
        }
        if !record.kind().is_span() && (!record.kind().is_point() || !ticks.is_instant()) {
            nesting.push(ticks, is_member);
        }
    }
    events.truncate(members);
    events.sort_unstable_by_key(|place| batches.event(*place));
    events
}

/// Where an event lies among those of its thread. A range on a track belongs with the work that recorded it.
fn ticks_on_thread(record: Record, recording: &Recording) -> Interval {
    let has_track = || SiteRecord::read(&recording.sites, record.header.number()).has_role(Role::Track);
    let Some(times) = record.given_times().filter(|times| times.are_in_order() && !has_track()) else {
        return Interval { start: record.start() as i64, end: record.end().map_or(i64::MAX, |end| end as i64) };
    };
    let Recording { started, until, .. } = recording;
    let ticks_per_ns =
        until.ticks.saturating_sub(started.ticks) as f64 / until.steady_ns.abs_diff(started.steady_ns) as f64;
    let tick_of = |ns: u64| {
        (started.ticks as i64).saturating_add((ns.saturating_sub(started.steady_ns) as f64 * ticks_per_ns) as i64)
    };
    Interval { start: tick_of(times.start_ns), end: tick_of(times.end_ns) }
}

/// Whether it may be a piece of a value that its event's record said would follow.
fn is_announced_piece(record: Record) -> bool {
    match record.kind() {
        Kind::Late => matches!(record.late_value(), (StoredLateKey::OfSite(_), _)),
        kind => kind == Kind::More,
    }
}

/// Whether an event with these `pieces` consumes a list that has any of the `links`.
fn lists_any<'a>(pieces: impl Iterator<Item = Record<'a>>, links: &HashSet<LinkId>) -> bool {
    pieces.flat_map(Record::links).any(|id| links.contains(&LinkId::Plain(id.load(Relaxed))))
}

fn late_link_end(record: Record) -> Option<LinkEnd> {
    if record.kind() != Kind::Late {
        return None;
    }
    let (StoredLateKey::Added(key), value) = record.late_value() else { return None };
    LinkEnd::new(key, value)
}

fn link_ends(record: Record, site_table: &[AtomicU64]) -> Vec<LinkEnd> {
    if record.kind() == Kind::Poll {
        let Stored::Uint(task) = record.values(1).read() else { return Vec::new() };
        return vec![LinkEnd { id: LinkId::Task(task), is_producer: false }];
    }
    let keys = SiteRecord::read(site_table, record.header.number()).keys();
    let mut values = record.values(keys.len());
    keys.filter_map(|key| LinkEnd::new(key, values.read())).collect()
}
