//! Settles the `tracing` spans that were recorded both as a task and as calls, since either might have been right.

use foldhash::HashSet;
use traceme_core::__runtime::Hint;

use super::decode::Span;
use crate::trace::model::names::link_type;
use crate::trace::model::{CallSite, Event, Flags, Stat, Trace, names};

/// A task is kept, and its calls become its polls; or it goes, and they stay.
pub fn settle(trace: &mut Trace, spans: &mut Vec<Span>) {
    let mut entries = Vec::new();
    for (index, event) in trace.events.iter().enumerate() {
        if let Some(task) = trace.int(event, names::ENTRY_OF) {
            entries.push((index, task));
        }
    }
    let evidence = Evidence::of(trace, spans, entries.iter().map(|(_, task)| *task).collect());
    let mut tasks = HashSet::default();
    spans.retain_mut(|span| {
        let Some(hint) = trace.int(&span.event, names::UNDECIDED) else { return true };
        let is_task = evidence.is_task(trace, &span.event, hint);
        if is_task {
            tasks.extend(trace.int(&span.event, names::PRODUCER_ID));
            trace.remove_stats_of(&mut span.event, |stat| stat.key == names::UNDECIDED);
        }
        is_task
    });
    for (index, task) in entries {
        if tasks.contains(&task) {
            make_poll(trace, index, task);
        } else {
            trace.remove_stats(index, |stat| stat.key == names::ENTRY_OF);
        }
    }
}

struct Evidence {
    sites_of_futures: HashSet<Option<CallSite>>,
    tasks_with_entries: HashSet<i64>,
}

impl Evidence {
    fn of(trace: &Trace, spans: &[Span], tasks_with_entries: HashSet<i64>) -> Self {
        let futures = spans.iter().filter(|span| trace.stat(&span.event, names::INSTRUMENTED).is_some());
        Self { sites_of_futures: futures.map(|span| trace.site_of(&span.event)).collect(), tasks_with_entries }
    }

    fn is_task(&self, trace: &Trace, span: &Event, hint: i64) -> bool {
        if self.sites_of_futures.contains(&trace.site_of(span)) {
            return true;
        }
        // A future that is stuck never shows what it is, and must not vanish when a ring has overwritten its polls.
        let has_entries = trace.int(span, names::PRODUCER_ID).is_some_and(|id| self.tasks_with_entries.contains(&id));
        let is_likely = hint == Hint::InTask as i64 || (hint == Hint::EnteredAtOnce as i64 && !has_entries);
        span.flags.has(Flags::UNFINISHED) && is_likely
    }
}

/// It keeps only the link that it produces: its arguments and its place in a step are its task's.
fn make_poll(trace: &mut Trace, index: usize, task: i64) {
    trace.remove_stats(index, |stat| !matches!(stat.key, names::PRODUCER_TYPE | names::PRODUCER_ID));
    let event = &mut trace.events[index];
    event.flags = event.flags.without(Flags::ROOT);
    trace.set_stat(index, Stat::int(names::CONSUMER_TYPE, link_type::POLL));
    trace.set_stat(index, Stat::uint(names::CONSUMER_ID, task as u64));
}
