//! The jobs that are waiting in a [`ThreadPool`](crate::ThreadPool), for the watchdog.

use std::cmp::Reverse;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use traceme_core::__runtime::{ListedJob, Listing, steady_ns};
use traceme_core::activity;

use super::listed;

const MOST_LISTED: usize = 16_384;

/// Jobs that are queued beyond what the table holds.
static UNLISTED: AtomicUsize = AtomicUsize::new(0);

/// A job that no worker of a [`ThreadPool`](crate::ThreadPool) has started.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueuedJob {
    /// The pool's name.
    pub pool: String,
    /// The name of the thread that queued it.
    pub queued_by: String,
    /// How long ago it was queued.
    pub age: Duration,
}

/// Lists a job as queued, or counts it, until it is dropped.
pub struct Queued(Option<ListedJob>);

impl Queued {
    pub fn new(pool: &str) -> Option<Self> {
        if !activity::enabled(1) {
            return None;
        }
        let job = ListedJob::new(pool);
        if job.is_none() {
            UNLISTED.fetch_add(1, Relaxed);
        }
        Some(Self(job))
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        if self.0.is_none() {
            UNLISTED.fetch_sub(1, Relaxed);
        }
    }
}

pub struct QueuedJobs {
    /// The jobs, longest queued first.
    pub listed: Vec<QueuedJob>,
    pub more: usize,
}

pub fn list() -> QueuedJobs {
    let now_ns = steady_ns();
    let mut jobs = Vec::new();
    listed::read_own(Listing::Jobs, |entry| {
        let pool = listed::values(entry, 1).pop().flatten().unwrap_or_default();
        jobs.push(QueuedJob { pool, queued_by: listed::thread_name(entry), age: listed::age(entry, now_ns) });
    });
    jobs.sort_by_key(|job| Reverse(job.age));
    let beyond_most = jobs.len().saturating_sub(MOST_LISTED);
    jobs.truncate(MOST_LISTED);
    QueuedJobs { listed: jobs, more: beyond_most + UNLISTED.load(Relaxed) }
}
