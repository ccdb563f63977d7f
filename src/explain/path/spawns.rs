//! The jobs and tasks that each task has spawned. Their handles wake it from outside any scope, so no wake names them.

use std::ops::Range;

use foldhash::HashMap;

use super::tasks::polls_round;
use crate::base::parallel;
use crate::trace::group::Forest;
use crate::trace::model::{Trace, names};

/// By the task, and each task's by end.
#[derive(Default)]
pub struct Spawns(HashMap<usize, Vec<usize>>);

impl Spawns {
    pub fn new(trace: &Trace, forest: &Forest) -> Self {
        let mut by_task: HashMap<usize, Vec<usize>> = HashMap::default();
        let with_marker = |job: usize| Some((job, spawning_marker(trace, forest, job)?));
        let find = |block: Range<usize>| {
            Vec::from_iter(block.filter(|job| trace.events[*job].duration > 0).filter_map(with_marker))
        };
        for (job, marker) in parallel::map_blocks(trace.events.len(), find).into_iter().flatten() {
            // Any of the tasks round the call may be the one to await the handle.
            for task in polls_round(trace, forest, marker).filter_map(|poll| forest.producer(poll)) {
                by_task.entry(task).or_default().push(job);
            }
        }
        for jobs in by_task.values_mut() {
            jobs.sort_by_key(|job| trace.events[*job].end());
        }
        Self(by_task)
    }

    /// The last of the task's that had ended by `now`.
    pub fn last_ended(&self, trace: &Trace, task: usize, now: i64) -> Option<usize> {
        let jobs = self.0.get(&task)?;
        jobs[..jobs.partition_point(|job| trace.events[*job].end() <= now)].last().copied()
    }
}

/// Where this pool job or spawned task was queued, if it is one.
pub fn spawning_marker(trace: &Trace, forest: &Forest, job: usize) -> Option<usize> {
    forest.producer(job).filter(|producer| trace.name_of(&trace.events[*producer]) == names::POOL_RECORD)
}
