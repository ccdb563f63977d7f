//! Finds where on their threads undecided `tracing` spans were entered.

use foldhash::{HashMap, HashSet};

use super::decode::{Decoded, Shape};
use super::threads::Thread;
use crate::trace::model::{Flags, Trace, names};

/// How Tokio's names for its threads begin. It shows a worker that has polled nothing else in the trace.
const TOKIO_THREAD: &str = "tokio-";

/// The entries of one span.
pub struct Entries {
    pub count: usize,
    pub has_exited: bool,
    /// Whether none was inside a scope.
    pub are_outermost: bool,
    /// Whether one was on a thread that polls tasks.
    pub is_any_on_worker: bool,
    /// Whether it was entered again after the scope that it was first entered in had ended.
    pub have_several_parents: bool,
    first_parent: Option<usize>,
}

/// One entry of the undecided task `task`.
struct Entry {
    task: i64,
    /// The index of the scope that it is directly in.
    parent: Option<usize>,
    has_exited: bool,
}

/// By the id of the undecided task. `known_tasks` are those whose entries are polls for sure.
pub fn of_tasks(
    trace: &Trace,
    decoded: &Decoded,
    threads: &[Thread],
    known_tasks: &HashSet<i64>,
) -> HashMap<i64, Entries> {
    let mut by_task = HashMap::default();
    for thread in threads {
        let mut is_worker = thread.name.starts_with(TOKIO_THREAD);
        let mut on_thread = Vec::new();
        visit_scopes(trace, decoded, thread, |index, parent| {
            let event = &trace.events[index];
            match trace.int(event, names::ENTRY_OF) {
                Some(task) if known_tasks.contains(&task) => is_worker |= parent.is_none(),
                Some(task) => on_thread.push(Entry { task, parent, has_exited: !event.flags.has(Flags::UNFINISHED) }),
                None => is_worker |= parent.is_none() && trace.is_poll(event),
            }
        });
        for entry in on_thread {
            let entries = by_task.entry(entry.task).or_insert(Entries {
                count: 0,
                has_exited: false,
                are_outermost: true,
                is_any_on_worker: false,
                have_several_parents: false,
                first_parent: entry.parent,
            });
            entries.count += 1;
            entries.has_exited |= entry.has_exited;
            entries.are_outermost &= entry.parent.is_none();
            entries.is_any_on_worker |= is_worker;
            entries.have_several_parents |= entry.parent != entries.first_parent;
        }
    }
    by_task
}

/// Gives the index of each of the thread's scopes, and that of its parent.
fn visit_scopes(trace: &Trace, decoded: &Decoded, thread: &Thread, mut visit: impl FnMut(usize, Option<usize>)) {
    let mut enclosing: Vec<usize> = Vec::new();
    for slot in thread.slots.clone() {
        if matches!(decoded.notes[slot].shape, Shape::Vacant | Shape::Instant | Shape::Range) {
            continue;
        }
        let index = decoded.first_slot + slot;
        let start = trace.events[index].start;
        while enclosing.last().is_some_and(|outer| trace.events[*outer].end() <= start) {
            enclosing.pop();
        }
        visit(index, enclosing.last().copied());
        enclosing.push(index);
    }
}
