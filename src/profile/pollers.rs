//! Where each task is polled. A plan is built from its leaves up, so who made a task says little of whose part it is.

use foldhash::HashMap;

use crate::base::large;
use crate::trace::group::{Forest, Slot};
use crate::trace::model::{Flags, Trace, names};

/// Bounds the search from a poll for the poll round it.
const MOST_SCOPES_BETWEEN: usize = 64;

/// For each task that another task polls: the scope or poll that its first poll lies in.
#[derive(Clone, Default)]
pub struct Pollers(HashMap<u32, u32>);

impl Pollers {
    pub fn new(trace: &Trace, forest: &Forest) -> Self {
        if !forest.has_links() {
            return Self::default();
        }
        // By the task's event.
        let mut first_polls = large::zeroed::<Slot>(trace.events.len());
        for (poll, event) in trace.events.iter().enumerate() {
            // A prelude runs where the task is made.
            if !trace.is_poll(event) || trace.stat(event, names::PRELUDE).is_some() {
                continue;
            }
            let Some(task) = forest.producer(poll) else { continue };
            if first_polls[task].get().is_none_or(|first| event.start < trace.events[first].start) {
                first_polls[task] = Slot::of(Some(poll));
            }
        }
        let mut pollers = HashMap::default();
        for (task, poll) in first_polls.iter().enumerate() {
            let Some(poll) = poll.get() else { continue };
            if let Some(enclosing) = forest.enclosing(poll).filter(|outer| is_part_of(trace, forest, task, *outer)) {
                pollers.insert(task as u32, enclosing as u32);
            }
        }
        Self(pollers)
    }

    #[inline]
    pub fn of(&self, task: usize) -> Option<usize> {
        self.0.get(&(task as u32)).map(|poller| *poller as usize)
    }
}

/// A task may also run a whole executor, as with Tokio's `LocalSet`. What that polls are steps, or work of other steps,
/// or jobs from a queue.
fn is_part_of(trace: &Trace, forest: &Forest, task: usize, enclosing: usize) -> bool {
    let event = &trace.events[task];
    let is_of_another_step = event.group != 0 && event.group != trace.events[enclosing].group;
    let mut outwards =
        std::iter::successors(Some(enclosing), |inner| forest.enclosing(*inner)).take(MOST_SCOPES_BETWEEN);
    let was_queued =
        forest.producer(task).is_some_and(|producer| trace.name_of(&trace.events[producer]) == names::POOL_RECORD);
    !event.flags.has(Flags::ROOT)
        && !is_of_another_step
        && !was_queued
        && outwards.any(|outer| trace.is_poll(&trace.events[outer]))
}
