//! The second pass: records to events and stats, each batch into its own part of the arrays.

use bytemuck::Zeroable;
use parking_lot::Mutex;
use traceme_core::__runtime::{EventId, GivenTimes, Kind, Record, Stored, records};

use super::plans::{self, Field, Plan, Plans};
use super::segments::{Batch, slots_for};
use super::site_cache::SiteCache;
use super::texts::TextCache;
use super::threads::Thread;
use super::timebase::Timebase;
use super::types::{Named, Types};
use crate::base::large::LargeVec;
use crate::base::{large, parallel};
use crate::trace::model::names::link_type;
use crate::trace::model::{Event, Flags, Stat, StatKind, names};

/// For the few that mark what is unfinished.
const SPARE_STATS: usize = 4096;

pub struct Input<'a> {
    pub threads: &'a [Thread<'a>],
    pub open_spans: &'a Batch<'a>,
    pub plans: &'a Plans,
    pub timebase: &'a Timebase,
}

/// What is in a slot.
#[derive(Clone, Copy, Default, PartialEq, Eq, Zeroable)]
#[repr(u8)]
pub enum Shape {
    #[default]
    Vacant = 0,
    Scope,
    Instant,
    /// The start marker of a pool's job, with the job's length.
    Region,
    Range,
    /// A range that lies across the start or end of one of its thread's scopes.
    CrossingRange,
}

/// What the timeline needs to know of a slot, beyond its event.
#[derive(Clone, Copy, Default, Zeroable)]
pub struct Note {
    pub shape: Shape,
    pub sequence: u8,
}

/// A span, task or activity.
#[derive(Clone, Copy)]
pub struct Span {
    pub event: Event,
    pub id: EventId,
    pub site: u32,
    /// The id of the task in whose poll it began, or 0.
    pub enclosing_task: u64,
    /// Whether it is from the table of open spans, and not from a chunk.
    pub is_listed: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    /// Events that ended before their thread's window.
    pub before_window: u64,
    pub outside_period: u64,
    /// Ranges that end before they start, and those that lie outside the capture.
    pub reversed_ranges: u64,
    pub outside_ranges: u64,
    /// Values that their events say will follow.
    pub announced: u64,
    pub has_unnamed_polls: bool,
}

/// The trace's events are now a vacant slot for each span, which leaves room for its marker, and then the threads'.
pub struct Decoded {
    /// Where the threads' slots start among the trace's events.
    pub first_slot: usize,
    /// One for each of the threads' slots.
    pub notes: LargeVec<Note>,
    /// By the thread that began them, and then in order.
    pub spans: Vec<Span>,
    pub counts: Counts,
}

/// A batch, and where its events and stats go.
struct Job<'a, 'out> {
    batch: &'a Batch<'a>,
    /// `None` for the table of open spans.
    thread: Option<&'a Thread<'a>>,
    begun: i64,
    events: &'out mut [Event],
    notes: &'out mut [Note],
    spans: &'out mut [Option<Span>],
    stats: StatSink<'out>,
}

pub fn decode<'a>(input: &Input<'a>, types: &mut Types) -> Decoded {
    let mut batches = Vec::new();
    for thread in input.threads {
        for segment in &thread.segments {
            batches.push((&segment.batch, Some(thread), input.timebase.ps_of_steady(segment.begun.steady_ns)));
        }
    }
    batches.push((input.open_spans, None, 0));
    let slot_count: usize = batches.iter().map(|(batch, ..)| batch.slots).sum();
    let span_count: usize = batches.iter().map(|(batch, ..)| batch.spans).sum();
    let stat_count: usize = batches.iter().map(|(batch, ..)| batch.most_stats).sum();
    let later_stats: usize = batches.iter().map(|(batch, ..)| batch.later_stats).sum();

    let mut events: LargeVec<Event> = large::zeroed_with_spare(span_count + slot_count, span_count + slot_count / 2);
    let mut stats: LargeVec<Stat> = large::zeroed_with_spare(stat_count, later_stats + stat_count / 8 + SPARE_STATS);
    let mut notes: LargeVec<Note> = large::zeroed(slot_count);
    let mut spans: Vec<Option<Span>> = vec![None; span_count];

    let mut jobs = Vec::new();
    let mut free_events = &mut events[span_count..];
    let mut free_notes = &mut notes[..];
    let mut free_spans = &mut spans[..];
    let mut free_stats = &mut stats[..];
    for (batch, thread, begun) in batches {
        let first_stat = stat_count - free_stats.len();
        jobs.push(Job {
            batch,
            thread,
            begun,
            events: take_front(&mut free_events, batch.slots),
            notes: take_front(&mut free_notes, batch.slots),
            spans: take_front(&mut free_spans, batch.spans),
            stats: StatSink { stats: take_front(&mut free_stats, batch.most_stats), first: first_stat, used: 0 },
        });
    }
    let counts = run_jobs(input, jobs, parallel::threads_for(slot_count + span_count), types);

    types.trace.events = events;
    types.trace.stats = stats;
    Decoded { first_slot: span_count, notes, spans: in_order(spans), counts }
}

fn take_front<'a, T>(free: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    free.split_off_mut(..len).unwrap_or_default()
}

fn run_jobs<'a>(input: &Input<'a>, jobs: Vec<Job<'a, '_>>, workers: usize, types: &mut Types) -> Counts {
    let types = Mutex::new(types);
    let new_decoder = || Decoder {
        types: &types,
        plans: input.plans,
        timebase: input.timebase,
        recent_plans: SiteCache::new(),
        texts: TextCache::new(),
        counts: Counts::default(),
    };
    let mut total = Counts::default();
    for decoder in parallel::fold(workers, jobs.into_iter(), new_decoder, Decoder::run) {
        total.before_window += decoder.counts.before_window;
        total.outside_period += decoder.counts.outside_period;
        total.reversed_ranges += decoder.counts.reversed_ranges;
        total.outside_ranges += decoder.counts.outside_ranges;
        total.announced += decoder.counts.announced;
        total.has_unnamed_polls |= decoder.counts.has_unnamed_polls;
    }
    total
}

/// Each once: one that ended just as the recording was taken is both in its table and in a chunk.
fn in_order(mut spans: Vec<Option<Span>>) -> Vec<Span> {
    spans.retain(Option::is_some);
    // Unlike `flatten`, this reuses the allocation.
    let mut spans: Vec<Span> = spans.into_iter().map_while(|span| span).collect();
    spans.sort_unstable_by_key(|span| {
        (span.id.thread, span.event.start, span.id.start, span.id.sequence, span.is_listed)
    });
    spans.dedup_by_key(|span| span.id);
    spans
}

/// One job's part of the trace's stats.
struct StatSink<'a> {
    stats: &'a mut [Stat],
    /// Where `stats` start among the trace's.
    first: usize,
    used: usize,
}

impl StatSink<'_> {
    #[inline(always)]
    fn push(&mut self, event: &mut Event, stat: Stat) {
        self.stats[self.used] = stat;
        self.used += 1;
        event.stat_count += 1;
        event.flags |= Flags::of(stat);
    }
}

struct Decoder<'a, 'types, 'trace> {
    types: &'types Mutex<&'types mut Types<'trace>>,
    plans: &'a Plans,
    timebase: &'a Timebase,
    recent_plans: SiteCache<&'a Plan>,
    texts: TextCache<'a>,
    counts: Counts,
}

impl<'a> Decoder<'a, '_, '_> {
    fn run(&mut self, mut job: Job<'a, '_>) {
        let window_start = job.thread.map_or(0, |thread| thread.window_start);
        let mut slot = 0;
        let mut spans = job.spans.iter_mut();
        let mut latest_start = job.begun;
        for record in records(job.batch.words) {
            let kind = record.kind();
            if kind.is_span() {
                if let Some(place) = spans.next() {
                    *place = self.span(record, job.thread, &mut job.stats);
                }
            } else if kind.is_event() {
                latest_start = self.timebase.ps(record.start(), latest_start);
                let event = &mut job.events[slot];
                if let Some(times) = record.given_times() {
                    job.notes[slot].shape = self.range(event, record, times, latest_start, &mut job.stats);
                } else if self.fill(event, record, latest_start, window_start, &mut job.stats) {
                    job.notes[slot] = Note { shape: shape_of(kind), sequence: record.header.sequence() };
                }
                slot += slots_for(kind);
            }
        }
    }

    fn span(&mut self, record: Record<'a>, thread: Option<&Thread>, stats: &mut StatSink) -> Option<Span> {
        let mut event = Event::default();
        let start = self.timebase.ps(record.start(), 0);
        // Unlike a scope, it is whole without what its thread recorded beside it.
        if !self.fill(&mut event, record, start, 0, stats) {
            return None;
        }
        let has_category = stats.stats[stats.used - usize::from(event.stat_count)..stats.used]
            .iter()
            .any(|stat| stat.key == names::ACTIVITY);
        if record.kind() == Kind::Activity && !has_category {
            stats.push(&mut event, Stat::text(names::ACTIVITY, names::NO_CATEGORY));
        }
        stats.push(&mut event, Stat::int(names::ASYNC, 1));
        Some(Span {
            event,
            id: record.event_id(0),
            site: record.header.number(),
            enclosing_task: record.enclosing_task().unwrap_or(0),
            is_listed: thread.is_none(),
        })
    }

    /// Returns what its slot now holds. `written` is when it was recorded.
    #[inline(never)]
    fn range(
        &mut self,
        event: &mut Event,
        record: Record<'a>,
        times: GivenTimes,
        written: i64,
        stats: &mut StatSink,
    ) -> Shape {
        let timebase = self.timebase;
        let (first_ns, last_ns) = timebase.steady_span.clone().into_inner();
        if timebase.is_snapshot && written > timebase.end {
            return Shape::Vacant;
        }
        if !times.are_in_order() {
            self.counts.reversed_ranges += 1;
            return Shape::Vacant;
        }
        if !times.overlap(first_ns, last_ns) {
            self.counts.outside_ranges += 1;
            return Shape::Vacant;
        }
        let start = timebase.ps_of_given(times.start_ns);
        let end = (times.end_ns <= last_ns).then(|| timebase.ps_of_given(times.end_ns));
        // Its thread's window is about when records were written, which says nothing of a range's own time.
        if self.fill_between(event, record, start, end, 0, stats) { Shape::Range } else { Shape::Vacant }
    }

    /// False if the event is not part of the trace.
    #[inline(always)]
    fn fill(
        &mut self,
        event: &mut Event,
        record: Record<'a>,
        start: i64,
        window_start: i64,
        stats: &mut StatSink,
    ) -> bool {
        let kind = record.kind();
        let trace_end = self.timebase.end;
        let is_snapshot = self.timebase.is_snapshot;
        if is_snapshot && start > trace_end {
            return false;
        }
        let end = match record.end() {
            _ if kind.is_point() => Some(start),
            Some(ticks) => Some(self.timebase.ps(ticks, start)).filter(|end| *end <= trace_end),
            None => None,
        };
        self.fill_between(event, record, start, end, window_start, stats)
    }

    /// The same, once its times are known. It has no `end` if it outlasts the trace.
    #[inline(always)]
    fn fill_between(
        &mut self,
        event: &mut Event,
        record: Record<'a>,
        start: i64,
        end: Option<i64>,
        window_start: i64,
        stats: &mut StatSink,
    ) -> bool {
        let kind = record.kind();
        let trace_end = self.timebase.end;
        let period = &self.timebase.period;
        if start > *period.end() || end.is_some_and(|end| end < *period.start()) {
            self.counts.outside_period += 1;
            return false;
        }
        if end.is_some_and(|end| end < window_start) {
            self.counts.before_window += 1;
            return false;
        }
        let mut flags = if kind == Kind::Counter { Flags::COUNTER } else { Flags::NONE };
        if end.is_none() {
            flags |= Flags::UNFINISHED;
        }
        let duration = (end.unwrap_or(trace_end) - start).max(0);
        let first_stat = (stats.first + stats.used) as u32;
        *event = Event { start, duration, ty: 0, first_stat, group: 0, stat_count: 0, flags };

        let site = record.header.number();
        let plan = self.recent_plans.get(site, || self.plans.of(site));
        let named = match kind {
            Kind::Poll => self.read_poll(record, plan, event, stats),
            _ => self.read_values(record, plan, event, stats),
        };
        if let Some([allocations, bytes]) = record.counts().filter(|_| end.is_some()) {
            stats.push(event, Stat::uint(names::ALLOCATIONS, allocations));
            stats.push(event, Stat::uint(names::ALLOCATED_BYTES, bytes));
        }
        event.ty = named.ty;
        event.flags |= named.flags;
        true
    }

    #[inline(always)]
    fn read_poll(&mut self, record: Record<'a>, plan: &Plan, event: &mut Event, stats: &mut StatSink) -> Named {
        let task = if let Stored::Uint(task) = record.values(1).read() { task } else { 0 };
        stats.push(event, Stat::int(names::CONSUMER_TYPE, link_type::POLL));
        stats.push(event, Stat::uint(names::CONSUMER_ID, task));
        if record.header.flag() {
            stats.push(event, Stat::int(names::PRELUDE, 1));
        } else if record.header.has_item() {
            stats.push(event, Stat::int(names::ITEM, 1));
        }
        self.counts.has_unnamed_polls |= plan.has_run_time_name;
        plan.named.unwrap_or_else(|| self.types.lock().get(names::UNNAMED_TASK, plan.site))
    }

    #[inline(always)]
    fn read_values(&mut self, record: Record<'a>, plan: &Plan, event: &mut Event, stats: &mut StatSink) -> Named {
        let mut named = plan.named;
        let mut values = record.values(plan.fields.len());
        for field in &plan.fields {
            let (kind, bits) = match values.read() {
                Stored::Absent => continue,
                Stored::Str(text) if matches!(field, Field::Name) => {
                    named = Some(self.texts.name(text, record.header.number(), plan, self.types));
                    continue;
                }
                Stored::Int(number) => (StatKind::Int, number as u64),
                Stored::Uint(number) => (StatKind::Uint, number),
                Stored::Float(number) => (StatKind::Float, number.to_bits()),
                Stored::Bool(flag) => (StatKind::Bool, flag.into()),
                Stored::Str(text) => (StatKind::Str, self.texts.intern(text, self.types).0.into()),
                Stored::Bytes(text) => (StatKind::Bytes, self.types.lock().add_bytes(text.to_bytes())),
                // The value replaces this, unless it was lost on the way.
                Stored::Later => {
                    self.counts.announced += 1;
                    if matches!(field, Field::Name) {
                        named = Some(self.types.lock().get(names::LOST, None));
                        continue;
                    }
                    if matches!(field, Field::Link { .. }) {
                        continue;
                    }
                    (StatKind::Str, names::LOST.0.into())
                }
            };
            match *field {
                Field::Stat(key) => stats.push(event, plans::stat(key, kind, bits)),
                Field::Link { ty, id } => {
                    stats.push(event, ty);
                    stats.push(event, Stat { key: id, kind, bits });
                }
                Field::Name => {
                    named = Some(self.types.lock().named_by(Stat { key: names::EMPTY, kind, bits }, plan.site))
                }
            }
        }
        if record.kind() == Kind::Wait {
            stats.push(event, Stat::int(names::WAIT, 1));
        }
        named.unwrap_or_else(|| self.types.lock().get(names::EMPTY, plan.site))
    }
}

#[inline(always)]
fn shape_of(kind: Kind) -> Shape {
    match kind {
        Kind::Instant | Kind::Counter => Shape::Instant,
        Kind::Region => Shape::Region,
        _ => Shape::Scope,
    }
}
