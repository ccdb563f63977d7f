//! Stands in for the polls that a ring or a dump has lost, of tasks that were pending when its time began.
//!
//! Without one, such a task would seem to start at its next poll, and its wait would be nobody's:
//!
//! ```text
//! request   [-----------------------------------]
//! query           [-----------------------]
//! polls          #                 |         ##          # stands in for a poll of `query` in one of `request`
//!                                  the time that is held begins
//! ```

use foldhash::{HashMap, HashSet};

use super::decode::Span;
use super::types::Types;
use crate::trace::model::names::link_type;
use crate::trace::model::{Event, Flags, Line, Stat, Trace, names};

/// Bounds the events that one task adds.
const MOST_LEVELS: usize = 16;

#[derive(Clone, Copy)]
struct Task {
    start: i64,
    enclosing: u64,
}

/// By their ids.
#[derive(Default)]
pub struct PendingTasks {
    tasks: HashMap<u64, Task>,
    held_since: i64,
}

impl PendingTasks {
    pub fn find(trace: &Trace, spans: &[Span], held_since: i64) -> Self {
        let mut tasks = HashMap::default();
        for span in spans.iter().filter(|span| span.event.start < held_since && span.event.end() > held_since) {
            if trace.int(&span.event, names::PRODUCER_TYPE) == Some(link_type::POLL)
                && let Some(id) = trace.int(&span.event, names::PRODUCER_ID)
            {
                // A step or a queued job is polled by its executor, wherever it began.
                let is_outermost = span.event.flags.has(Flags::ROOT | Flags::GUEST);
                tasks.insert(
                    id as u64,
                    Task { start: span.event.start, enclosing: if is_outermost { 0 } else { span.enclosing_task } },
                );
            }
        }
        Self { tasks, held_since }
    }

    /// Adds a line with an instant's poll at the start of each innermost task that has no earlier poll.
    pub fn add_polls(self, types: &mut Types) {
        if self.tasks.is_empty() {
            return;
        }
        let ty = types.get(names::EARLIER_POLL, None).ty;
        let trace = &mut *types.trace;
        let mut covered: HashSet<u64> = self.tasks.values().map(|task| task.enclosing).collect();
        let earlier = trace.events.iter().filter(|event| event.start < self.held_since && event.duration > 0);
        for poll in earlier.filter(|event| trace.is_poll(event)) {
            covered.extend(trace.int(poll, names::CONSUMER_ID).map(|id| id as u64));
        }
        let mut innermost: Vec<u64> = self.tasks.keys().copied().filter(|id| !covered.contains(id)).collect();
        innermost.sort_by_key(|id| (self.tasks[id].start, *id));

        let first_event = trace.events.len();
        let mut free_from = 0;
        for id in innermost {
            let outwards = std::iter::successors(Some(id), |id| {
                Some(self.tasks[id].enclosing).filter(|id| self.tasks.contains_key(id))
            });
            let chain: Vec<u64> = outwards.take(MOST_LEVELS).collect();
            // A span's start may have been put off by some picoseconds, to order it.
            let start = (self.tasks[&id].start + 1000).max(free_from);
            free_from = start + 2 * chain.len() as i64;
            for (depth, id) in (0..).zip(chain.iter().rev()) {
                let duration = 2 * (chain.len() as i64 - depth) - 1;
                let mut poll = Event { start: start + depth, duration, ty, ..Event::default() };
                trace.set_stat_of(&mut poll, Stat::int(names::CONSUMER_TYPE, link_type::POLL));
                trace.set_stat_of(&mut poll, Stat::uint(names::CONSUMER_ID, *id));
                trace.set_stat_of(&mut poll, Stat::int(names::PRELUDE, 1));
                trace.events.push(poll);
            }
        }
        if trace.events.len() > first_event {
            let name = trace.strings.intern(names::STAND_IN_LINE);
            let id = trace.lines.len() as i64 + 1;
            trace.lines.push(Line { id, name, events: first_event..trace.events.len(), ..Line::default() });
        }
    }
}
