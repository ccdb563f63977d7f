//! How long pool jobs were queued.

use std::ops::Range;

use super::{Event, Profile};
use crate::trace::model::{Flags, names};

/// The `Record` marker of the pool job that this event is, if it is one.
#[inline]
fn submission(profile: &Profile, job: usize) -> Option<usize> {
    let trace = &profile.trace;
    let event = &trace.events[job];
    let is_job = event.flags.has(Flags::GUEST) && trace.name_of(event) != names::START_REGION;
    // Most guests are polls, whose producers are tasks and lie far off in memory.
    if !is_job || trace.is_poll(event) {
        return None;
    }
    let record = profile.forest().producer(job)?;
    (trace.name_of(&trace.events[record]) == names::POOL_RECORD).then_some(record)
}

/// In picoseconds. Cores' clocks differ a little, which must not make it negative.
fn wait_since(profile: &Profile, record: usize, job: usize) -> i64 {
    let events = &profile.trace.events;
    (events[job].start - events[record].start).max(0)
}

fn wait(profile: &Profile, job: usize) -> Option<i64> {
    submission(profile, job).map(|record| wait_since(profile, record, job))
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

impl Profile {
    pub(crate) fn jobs(&self) -> &Jobs {
        self.jobs.get_or_init(|| Jobs::of(self))
    }
}

impl Jobs {
    fn of(profile: &Profile) -> Self {
        let trace = &profile.trace;
        let mut jobs = Self::default();
        if trace.types.iter().all(|ty| ty.name != names::POOL_RECORD) {
            return jobs;
        }
        // Built here, it has all cores.
        profile.forest();
        let mut records = Vec::new();
        for (started, records_of_share) in profile.shares().map(|share| jobs_and_records(profile, share)) {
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

fn jobs_and_records(profile: &Profile, share: Range<usize>) -> (Vec<Job>, Vec<usize>) {
    let mut jobs = Vec::new();
    let mut records = Vec::new();
    for (index, event) in profile.trace.indexed_events(share) {
        if profile.trace.name_of(event) == names::POOL_RECORD {
            records.push(index);
        }
        if let Some(record) = submission(profile, index) {
            jobs.push(Job { step: event.group.checked_sub(1), wait_ps: wait_since(profile, record, index), record });
        }
    }
    (jobs, records)
}

impl Event<'_> {
    /// For a pool job's `ThreadpoolListener::Region` or a spawned task: the time from its queueing to its start.
    pub fn queue_wait(self) -> Option<std::time::Duration> {
        wait(self.profile, self.index).map(super::duration)
    }
}
