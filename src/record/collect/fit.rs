//! Cuts a recording down to a period, or to what there is memory to make a profile of. All that goes is counted.

use std::cmp::Reverse;
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU64;

use foldhash::HashMap;
use traceme_core::__runtime::{Kind, Record, append_words, records};

use super::cost::{Cost, Estimator, WORST_RATIO};
use crate::record::recording::{Recording, Remnants, SegmentWords, segments};

/// However small the budget, this many open spans are kept, if the caller allows: they say what the process is doing.
pub const OPEN_SPANS_ALWAYS_KEPT: usize = 1 << 17;
/// About what a plain one costs.
pub const OPEN_SPAN_BYTES: usize = 1024;
/// Remnants may take this part of the budget.
const REMNANTS_SHARE: usize = 16;

/// Which end of a recording matters more.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Earliest,
    Latest,
    /// As `Latest`, but if all does not fit, what came after this time by the steady clock goes first.
    LeadingUpTo(u64),
}

/// When a chunk was written, by the steady clock.
struct Extent {
    index: usize,
    first_ns: u64,
    last_ns: u64,
    /// Whether it has some thread's latest events.
    ends_a_thread: bool,
}

/// Each chunk's.
fn extents(recording: &Recording) -> Vec<Extent> {
    let mut extents = Vec::new();
    for (index, chunk) in recording.chunks.iter().enumerate() {
        let mut extent = Extent { index, first_ns: u64::MAX, last_ns: 0, ends_a_thread: false };
        for segment in segments(chunk) {
            extent.first_ns = extent.first_ns.min(segment.lead.steady_ns());
            extent.last_ns = extent.last_ns.max(segment.ns_of(segment.last_tick(), recording.nominal_ns_per_tick));
            extent.ends_a_thread = !segment.lead.is_continued();
        }
        extents.push(extent);
    }
    extents
}

/// Removes the chunks that lie outside `period`, but for the events in them that reach into it.
pub fn narrow(recording: &mut Recording, period: &RangeInclusive<u64>) {
    if *period.end() < recording.until.steady_ns {
        recording.losses.outside_period += shed_after(recording, period);
    }
    if *period.start() > recording.started.steady_ns {
        let since_ns = first_written_ns(recording, period);
        let mut is_kept = Vec::new();
        for chunk in recording.chunks.iter() {
            is_kept.push(segments(chunk).any(|segment| reach_ns(segment, recording) >= since_ns));
        }
        let left_out = recording.losses.left_out;
        shed_earlier(recording, &is_kept, usize::MAX);
        recording.losses.outside_period += recording.losses.left_out - left_out;
        recording.losses.left_out = left_out;
    }
}

/// The start of the period, or earlier if a range that reaches into it was recorded before it had ended.
fn first_written_ns(recording: &Recording, period: &RangeInclusive<u64>) -> u64 {
    let with_ranges = recording.chunks.iter().flat_map(segments).filter(|segment| segment.has_range_in(period));
    with_ranges.map(|segment| reach_ns(segment, recording)).fold(*period.start(), u64::min)
}

/// By the steady clock, the time up to which a segment is needed. Remnants keep the scopes that reach into a later
/// segment, so a thread's last is needed until its scopes have ended.
fn reach_ns(segment: SegmentWords, recording: &Recording) -> u64 {
    let mut tick = segment.last_tick();
    if !segment.lead.is_continued() {
        let ends = records(segment.body).filter(|record| record.kind().is_event()).filter_map(Record::end);
        tick = ends.fold(tick, u64::max);
    }
    segment.ns_of(tick, recording.nominal_ns_per_tick)
}

/// Keeps the later chunks that have ranges of the period. Returns how many events went.
fn shed_after(recording: &mut Recording, period: &RangeInclusive<u64>) -> u64 {
    let is_needed = |segment: SegmentWords| segment.lead.steady_ns() <= *period.end() || segment.has_range_in(period);
    let is_kept: Vec<bool> = recording.chunks.iter().map(|chunk| segments(chunk).any(is_needed)).collect();
    shed_later(recording, &is_kept).events
}

/// Without looking at its records.
pub fn worst_cost(recording: &Recording) -> Cost {
    let words = recording.chunks.words() + recording.open_spans.len();
    Cost::both(words.saturating_mul(size_of::<u64>() * WORST_RATIO))
}

/// Returns what the rest costs, or more. `fewest_open_spans` are kept even beyond the budget.
pub fn fit(recording: &mut Recording, budget: Cost, keep: Keep, fewest_open_spans: usize) -> Cost {
    let worst = worst_cost(recording);
    if worst.is_within(budget) {
        return worst;
    }
    let spent = fit_open_spans(recording, budget.halved(), keep, fewest_open_spans).min(budget.halved());
    let mut choice = choose(recording, keep, spent, budget);
    if choice.is_kept.iter().all(|is_kept| *is_kept) {
        return choice.cost;
    }
    if let Keep::LeadingUpTo(end_ns) = keep {
        recording.losses.left_out += shed_after(recording, &(recording.started.steady_ns..=end_ns));
        choice = choose(recording, keep, spent, budget);
    }
    if keep == Keep::Earliest {
        drop_later(recording, &choice.is_kept);
    } else {
        shed_earlier(recording, &choice.is_kept, budget.collecting / REMNANTS_SHARE / WORST_RATIO);
    }
    choice.cost
}

struct Choice {
    /// By chunk.
    is_kept: Vec<bool>,
    cost: Cost,
}

fn choose(recording: &Recording, keep: Keep, spent: Cost, budget: Cost) -> Choice {
    let mut extents = extents(recording);
    match keep {
        Keep::Earliest => extents.sort_by_key(|extent| extent.first_ns),
        // A busy thread must not push out a quiet one's latest events.
        _ => extents.sort_by_key(|extent| Reverse((extent.ends_a_thread, extent.last_ns))),
    }
    let chunks: Vec<&[AtomicU64]> = recording.chunks.iter().collect();
    let mut estimator = Estimator::new(recording);
    let mut choice = Choice { is_kept: vec![false; chunks.len()], cost: spent };
    for extent in extents {
        let chunk = chunks[extent.index];
        let mut cost = choice.cost;
        cost += estimator.chunk(chunk);
        if recording.chunks.is_copy(extent.index) {
            cost.collecting += size_of_val(chunk);
        }
        if !cost.is_within(budget) {
            break;
        }
        choice.cost = cost;
        choice.is_kept[extent.index] = true;
    }
    choice
}

/// Returns the cost of those that are kept.
fn fit_open_spans(recording: &mut Recording, budget: Cost, keep: Keep, fewest: usize) -> Cost {
    let mut estimator = Estimator::new(recording);
    let mut cost = Cost::default();
    let mut kept_spans = 0;
    let mut kept_words = recording.open_spans.len();
    for record in records(&recording.open_spans) {
        if record.kind().is_span() {
            if kept_spans >= fewest && !cost.is_within(budget) {
                kept_words = record.offset;
                break;
            }
            kept_spans += 1;
        }
        cost += estimator.listed(record);
        cost.collecting += size_of_val(record.words);
    }
    let shed = records(&recording.open_spans[kept_words..]).filter(|record| record.kind().is_span()).count();
    if shed > 0 {
        recording.open_spans.truncate(kept_words);
        recording.open_spans.shrink_to_fit();
        // They are counted as the chunks that do not fit are.
        match keep {
            Keep::Earliest => recording.losses.dropped += shed as u64,
            Keep::Latest | Keep::LeadingUpTo(_) => recording.losses.left_out += shed as u64,
        }
        recording.losses.refused = Some(recording.started.steady_ns..=u64::MAX);
        recording.losses.has_holes = true;
    }
    cost
}

fn shed_earlier(recording: &mut Recording, is_kept: &[bool], most_remnant_words: usize) {
    let kept = recording.chunks.iter().zip(is_kept).filter(|(_, is_kept)| **is_kept).map(|(chunk, _)| chunk);
    let mut remnants = Remnants::new(kept, recording.until, recording.nominal_ns_per_tick, most_remnant_words);
    let mut shed: Vec<_> = recording.chunks.iter().zip(is_kept).filter(|(_, is_kept)| !**is_kept).collect();
    shed.sort_by_key(|(chunk, _)| Reverse(records(chunk).next().map(Record::steady_ns)));
    for (chunk, _) in shed {
        remnants.add(chunk);
    }
    recording.chunks.retain(is_kept);
    recording.add_remnants(remnants);
}

/// As if the memory limit had been reached sooner.
fn drop_later(recording: &mut Recording, is_kept: &[bool]) {
    let shed = shed_later(recording, is_kept);
    let losses = &mut recording.losses;
    losses.dropped += shed.events;
    losses.dropped_args += shed.args_of_kept_events;
    losses.has_holes |= shed.has_spans;
    losses.add_refusal(shed.first_ns..=u64::MAX);
}

#[derive(Default)]
struct ShedLater {
    first_ns: u64,
    events: u64,
    args_of_kept_events: u64,
    has_spans: bool,
}

/// A span's record lies where it ended. Those that began before any of these chunks go among the open spans.
fn shed_later(recording: &mut Recording, is_kept: &[bool]) -> ShedLater {
    let shed_chunks = || recording.chunks.iter().zip(is_kept).filter(|(_, is_kept)| !**is_kept).map(|(chunk, _)| chunk);
    let mut shed = ShedLater { first_ns: u64::MAX, ..ShedLater::default() };
    let mut first_tick = u64::MAX;
    let mut first_tick_by_thread: HashMap<u32, u64> = HashMap::default();
    for segment in shed_chunks().flat_map(segments).filter(|segment| !segment.lead.is_remnant()) {
        shed.first_ns = shed.first_ns.min(segment.lead.steady_ns());
        first_tick = first_tick.min(segment.lead.start());
        let of_thread = first_tick_by_thread.entry(segment.lead.owner().thread).or_insert(u64::MAX);
        *of_thread = segment.lead.start().min(*of_thread);
    }
    let mut spans = std::mem::take(&mut recording.open_spans);
    let mut kept_span = None;
    for record in shed_chunks().flat_map(records) {
        let kind = record.kind();
        if kind.is_span() && record.start() < first_tick {
            kept_span = Some(record.event_id(0));
            append_words(record.words, &mut spans);
        } else if kind.is_event() {
            shed.events += 1;
            shed.has_spans |= kind.is_span();
        } else if kind != Kind::Thread {
            let event = record.late_id().event;
            let is_event_kept = first_tick_by_thread.get(&event.thread).is_none_or(|first| event.start < *first);
            if kept_span == Some(event) {
                append_words(record.words, &mut spans);
            } else if kind == Kind::Late && is_event_kept {
                shed.args_of_kept_events += 1;
            }
        }
    }
    recording.open_spans = spans;
    recording.chunks.retain(is_kept);
    shed
}
