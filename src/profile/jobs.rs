//! How long pool jobs were queued.

use std::ops::Range;

use crate::trace::group::Forest;
use crate::trace::model::{Flags, Shares, Trace, names};

/// The `Record` marker of the pool job that this event is, if it is one.
#[inline]
fn submission(trace: &Trace, forest: &Forest, job: usize) -> Option<usize> {
    let event = &trace.events[job];
    let is_job = event.flags.has(Flags::GUEST) && trace.name_of(event) != names::START_REGION;
    // Most guests are polls, whose producers are tasks and lie far off in memory.
    if !is_job || trace.is_poll(event) {
        return None;
    }
    let record = forest.producer(job)?;
    (trace.name_of(&trace.events[record]) == names::POOL_RECORD).then_some(record)
}

/// In picoseconds. Cores' clocks differ a little, which must not make it negative.
fn wait_since(trace: &Trace, record: usize, job: usize) -> i64 {
    let events = &trace.events;
    (events[job].start - events[record].start).max(0)
}

pub fn wait(trace: &Trace, forest: &Forest, job: usize) -> Option<i64> {
    submission(trace, forest, job).map(|record| wait_since(trace, record, job))
}

/// A pool job that started.
#[derive(Clone)]
pub struct Job {
    /// A position among the trace's groups.
    pub step: Option<u32>,
    pub wait_ps: i64,
    record: usize,
}

/// The pool jobs of a trace, in the order of its events.
#[derive(Clone, Default)]
pub struct Jobs {
    pub started: Vec<Job>,
    /// The `Record` markers of those that had not started when the trace ended.
    pub still_queued: Vec<usize>,
}

impl Jobs {
    pub fn new(trace: &Trace, forest: &Forest, shares: &Shares) -> Self {
        let mut jobs = Self::default();
        let mut records = Vec::new();
        for (started, records_of_share) in shares.map(|share| jobs_and_records(trace, forest, share)) {
            jobs.started.extend(started);
            records.extend(records_of_share);
        }
        let mut has_started = vec![false; trace.events.len()];
        for job in &jobs.started {
            has_started[job.record] = true;
        }
        records.retain(|record| !has_started[*record]);
        jobs.still_queued = records;
        jobs
    }
}

fn jobs_and_records(trace: &Trace, forest: &Forest, share: Range<usize>) -> (Vec<Job>, Vec<usize>) {
    let mut jobs = Vec::new();
    let mut records = Vec::new();
    for (index, event) in trace.indexed_events(share) {
        if trace.name_of(event) == names::POOL_RECORD {
            records.push(index);
        }
        if let Some(record) = submission(trace, forest, index) {
            jobs.push(Job { step: event.group.checked_sub(1), wait_ps: wait_since(trace, record, index), record });
        }
    }
    (jobs, records)
}
