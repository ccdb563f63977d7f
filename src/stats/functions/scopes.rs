//! Finds the scope and the thread that each sample was taken in.

use foldhash::HashMap;

use super::sampled::Sampled;
use crate::Profile;
use crate::stats::ops::work::is_work;
use crate::trace::model::Flags;

impl Sampled {
    /// For each of `all`, the event of its innermost scope or poll.
    pub fn scopes(&self, profile: &Profile) -> Vec<Option<usize>> {
        let trace = &profile.trace;
        let mut scopes = vec![None; self.all.len()];
        for (line, positions) in trace.lines.iter().zip(&self.by_line) {
            let mut events = trace.indexed_events(line.events.clone()).peekable();
            let mut open = Vec::new();
            for position in positions.clone() {
                // The two clocks differ a little, and the middle of a wait is the furthest from its scope's edges.
                let time = self.all[position].at.midpoint(self.all[position].until);
                while let Some((index, event)) = events.next_if(|(_, event)| event.start <= time) {
                    if event.end() > time && !event.flags.has(Flags::ASYNC) && is_work(trace, event) {
                        open.push(index);
                    }
                }
                while open.pop_if(|scope| trace.events[*scope].end() <= time).is_some() {}
                scopes[position] = scopes[position].or(open.last().copied());
            }
        }
        scopes
    }
}

/// By the system's ids.
pub fn thread_names(profile: &Profile) -> HashMap<u32, &str> {
    profile.states().threads.iter().map(|thread| (thread.id, thread.name.as_str())).collect()
}
