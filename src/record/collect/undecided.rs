//! Settles the `tracing` spans that were recorded both as a task and as calls, a whole call site at a time.
//!
//! The layer's latest count of a site's votes decides. Where there is no majority, as for a background task that
//! never ends, its spans are futures if most of them were entered where futures are polled.

use foldhash::{HashMap, HashSet};
use traceme_core::__runtime::Hint;

use super::decode::{Decoded, Span};
use super::entries::{self, Entries};
use super::threads::Thread;
use crate::trace::model::names::link_type;
use crate::trace::model::{Event, Flags, Stat, Trace, names};

/// A task is kept, and its calls become its polls; or it goes, and they stay.
pub fn settle(trace: &mut Trace, decoded: &mut Decoded, threads: &[Thread]) {
    join_resumed(trace, &mut decoded.spans);
    let sites_of_futures = sites_of_futures(trace, decoded, threads);
    let mut tasks = HashSet::default();
    decoded.spans.retain_mut(|span| {
        if hint_of(trace, span).is_none() {
            return true;
        }
        if !sites_of_futures.contains(&span.site) {
            return false;
        }
        tasks.extend(id_of(trace, span));
        trace.remove_stats_of(&mut span.event, |stat| stat.key == names::UNDECIDED);
        trace.set_stat_of(&mut span.event, Stat::int(names::INSTRUMENTED, 1));
        true
    });
    for index in 0..trace.events.len() {
        match trace.int(&trace.events[index], names::ENTRY_OF) {
            Some(task) if tasks.contains(&task) => make_poll(trace, index, task),
            Some(_) => trace.remove_stats(index, |stat| stat.key == names::ENTRY_OF),
            None => {}
        }
    }
}

/// `None` unless it is undecided.
fn hint_of(trace: &Trace, span: &Span) -> Option<Hint> {
    trace.int(&span.event, names::UNDECIDED).map(Hint::from_code)
}

fn id_of(trace: &Trace, span: &Span) -> Option<i64> {
    trace.int(&span.event, names::PRODUCER_ID)
}

fn is_instrumented(trace: &Trace, span: &Span) -> bool {
    trace.stat(&span.event, names::INSTRUMENTED).is_some()
}

fn is_unfinished(trace: &Trace, event: &Event) -> bool {
    event.flags.has(Flags::UNFINISHED) || trace.stat(event, names::UNFINISHED).is_some()
}

/// The layer ends a task that seems to have completed, and begins another with the same id if it was wrong.
fn join_resumed(trace: &mut Trace, spans: &mut Vec<Span>) {
    let mut first_with_id: HashMap<i64, usize> = HashMap::default();
    let mut resumptions = HashSet::default();
    for index in by_start(spans, |span| hint_of(trace, span).is_some() || is_instrumented(trace, span)) {
        let later = spans[index];
        let Some(id) = id_of(trace, &later) else { continue };
        let first = *first_with_id.entry(id).or_insert(index);
        if first != index {
            extend(trace, &mut spans[first].event, &later.event);
            resumptions.insert(later.id);
        }
    }
    if !resumptions.is_empty() {
        spans.retain(|span| !resumptions.contains(&span.id));
    }
}

/// The task keeps its place in a step, and takes all else from its later part.
fn extend(trace: &mut Trace, task: &mut Event, later: &Event) {
    task.duration = later.end() - task.start;
    if later.flags.has(Flags::UNFINISHED) {
        task.flags |= Flags::UNFINISHED;
    }
    for stat in trace.stats_of(later).to_vec() {
        if !matches!(stat.key, names::CONSUMER_TYPE | names::CONSUMER_ID) {
            trace.set_stat_of(task, stat);
        }
    }
}

/// The indexes of the wanted spans.
fn by_start(spans: &[Span], is_wanted: impl Fn(&Span) -> bool) -> Vec<usize> {
    let mut indexes: Vec<usize> = (0..spans.len()).filter(|index| is_wanted(&spans[*index])).collect();
    indexes.sort_by_key(|index| spans[*index].event.start);
    indexes
}

fn sites_of_futures(trace: &Trace, decoded: &Decoded, threads: &[Thread]) -> HashSet<u32> {
    let spans = &decoded.spans;
    let majorities = majorities(trace, spans);
    let mut sites = HashSet::default();
    let mut tasks = HashSet::default();
    for span in spans {
        let is_voted_future = majorities.get(&span.site) == Some(&Hint::SiteOfFutures);
        if is_voted_future {
            sites.insert(span.site);
        }
        if is_voted_future || hint_of(trace, span).is_none() {
            tasks.extend(id_of(trace, span));
        }
    }
    let is_in_doubt = |span: &Span| {
        hint_of(trace, span).is_some() && majorities.get(&span.site).is_none_or(|hint| *hint == Hint::SiteInDoubt)
    };
    // A task comes before those that begin in it.
    let in_doubt = by_start(spans, is_in_doubt);
    if in_doubt.is_empty() {
        return sites;
    }
    let entries = entries::of_tasks(trace, decoded, threads, &tasks);
    let mut margins: HashMap<u32, i64> = HashMap::default();
    for span in in_doubt.into_iter().map(|index| &spans[index]) {
        let Some(id) = id_of(trace, span) else { continue };
        let began_in_task = tasks.contains(&span.enclosing_task.cast_signed());
        let Some(is_future) = is_among_futures(trace, span, entries.get(&id), began_in_task) else { continue };
        *margins.entry(span.site).or_default() += if is_future { 1 } else { -1 };
        if is_future {
            tasks.insert(id);
        }
    }
    sites.extend(margins.into_iter().filter(|(_, margin)| *margin > 0).map(|(site, _)| site));
    sites
}

/// By site, how its vote stood when it was last counted.
fn majorities(trace: &Trace, spans: &[Span]) -> HashMap<u32, Hint> {
    let mut latest: HashMap<u32, (i64, Hint)> = HashMap::default();
    for span in spans {
        let (counted_at, majority) = match hint_of(trace, span) {
            // The layer has decided for good.
            _ if is_instrumented(trace, span) => (i64::MAX, Hint::SiteOfFutures),
            None | Some(Hint::None | Hint::EnteredAtOnce) => continue,
            Some(majority) if is_unfinished(trace, &span.event) => (span.event.start, majority),
            Some(majority) => (span.event.end(), majority),
        };
        let known = latest.entry(span.site).or_insert((counted_at, majority));
        if counted_at >= known.0 {
            *known = (counted_at, majority);
        }
    }
    latest.into_iter().map(|(site, (_, majority))| (site, majority)).collect()
}

/// Whether the span was entered where a future would be. `None` if it shows nothing either way.
///
/// That is outside any other span or scope, on one of Tokio's threads or on a thread that polls other tasks; or inside
/// the task that it began in. A span that is still open must also have been entered as soon as it was made, as
/// `#[instrument]` does.
fn is_among_futures(trace: &Trace, span: &Span, entries: Option<&Entries>, began_in_task: bool) -> Option<bool> {
    let is_unfinished = is_unfinished(trace, &span.event);
    let began_at_once = hint_of(trace, span) == Some(Hint::EnteredAtOnce);
    let Some(entries) = entries else {
        // A future that is stuck must not vanish when a ring has overwritten its polls.
        return (is_unfinished && began_at_once).then_some(true);
    };
    if !entries.has_exited {
        return None;
    }
    if entries.are_outermost {
        return Some(entries.is_any_on_worker);
    }
    // A span that a task made for later calls is seldom entered at once, and does not end as a future does.
    if !began_in_task || (is_unfinished && !began_at_once) {
        return Some(false);
    }
    (entries.count == 1 || entries.have_several_parents).then_some(true)
}

/// It keeps only its counts and the link that it produces: its arguments and its place in a step are its task's.
fn make_poll(trace: &mut Trace, index: usize, task: i64) {
    trace.remove_stats(index, |stat| {
        !matches!(stat.key, names::PRODUCER_TYPE | names::PRODUCER_ID | names::ALLOCATIONS | names::ALLOCATED_BYTES)
    });
    let event = &mut trace.events[index];
    event.flags = event.flags.without(Flags::ROOT);
    trace.set_stat(index, Stat::int(names::CONSUMER_TYPE, link_type::POLL));
    trace.set_stat(index, Stat::uint(names::CONSUMER_ID, task as u64));
}
