//! The jobs that are waiting in a [`ThreadPool`](crate::ThreadPool), for the watchdog.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::QueuedJob;
use super::table::table;
use crate::record::thread_label;

table!(JOBS: Table<Entry, 64>);

/// Jobs that are queued beyond what the table holds.
static UNLISTED: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Default)]
struct Entry {
    queued: Option<Instant>,
    pool: Option<Arc<str>>,
    thread: Option<Arc<str>>,
}

/// Lists a job as queued until it is dropped.
pub struct Queued(u64);

impl Queued {
    pub fn new(pool: &Arc<str>) -> Option<Self> {
        if !super::enabled(1) {
            return None;
        }
        let id = JOBS.add(None, |entry| {
            entry.queued = Some(Instant::now());
            entry.pool.take_if(|known| !Arc::ptr_eq(known, pool));
            entry.pool.get_or_insert_with(|| Arc::clone(pool));
            thread_label(&mut entry.thread);
        });
        if id == 0 {
            UNLISTED.fetch_add(1, Relaxed);
        }
        Some(Self(id))
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        match self.0 {
            0 => _ = UNLISTED.fetch_sub(1, Relaxed),
            id => JOBS.remove(id),
        }
    }
}

/// The longest queued first, and how many more there are.
pub(super) fn list() -> (Vec<QueuedJob>, usize) {
    let (mut entries, now) = (JOBS.list(|_, entry| entry.clone()), Instant::now());
    entries.sort_by_key(|entry| entry.queued);
    let text = |text: Option<Arc<str>>| text.as_deref().unwrap_or_default().into();
    let job = |entry: Entry| QueuedJob {
        age: now - entry.queued.unwrap_or(now),
        pool: text(entry.pool),
        queued_by: text(entry.thread),
    };
    (entries.into_iter().map(job).collect(), UNLISTED.load(Relaxed))
}
