//! Which events each group has.

use crate::trace::model::Trace;

#[derive(Clone)]
pub struct Members {
    /// The indices of all grouped events, group by group.
    events: Vec<u32>,
    /// Where each group starts in `events`, and then where the last ends.
    bounds: Vec<u32>,
}

impl Members {
    /// Sorts the events by group, with a counting sort.
    pub fn new(trace: &Trace) -> Self {
        let mut bounds = vec![0; trace.groups.len() + 1];
        for group in trace.events.iter().filter_map(|event| event.group_index()) {
            bounds[group] += 1;
        }
        let mut total = 0;
        for bound in &mut bounds {
            total += *bound;
            *bound = total;
        }
        // Each bound is now its group's end. Filling the group from the back moves it to the start.
        let mut events = vec![0; total as usize];
        for (index, event) in trace.events.iter().enumerate().rev() {
            if let Some(group) = event.group_index() {
                bounds[group] -= 1;
                events[bounds[group] as usize] = index as u32;
            }
        }
        Self { events, bounds }
    }

    /// The indices of the group's events, in ascending order.
    pub fn of(&self, group: usize) -> &[u32] {
        &self.events[self.bounds[group] as usize..self.bounds[group + 1] as usize]
    }
}
