//! The captures that are running, for those who report on one without holding its tracer.

use std::ops::Deref;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

use super::source::Source;
use crate::host::{self, ProcessLocal};

/// After this, whoever has a lease is taken to be stuck on a disk, and the capture ends without them.
const LONGEST_LEASE: Duration = Duration::from_secs(30);

static RUNNING: ProcessLocal<Running> = ProcessLocal::new();

#[derive(Default)]
struct Running {
    lists: Mutex<Lists>,
    lease_ended: Condvar,
}

#[derive(Default)]
struct Lists {
    /// The running captures, oldest first.
    captures: Vec<Source>,
    /// The number of each lease's capture.
    leases: Vec<u32>,
}

impl Lists {
    fn watched(&self) -> Option<Source> {
        self.captures.iter().filter(|source| source.is_running()).min_by_key(|source| source.rank()).cloned()
    }
}

fn running() -> &'static Running {
    RUNNING.get_or_make(|_| Running::default())
}

fn lists() -> MutexGuard<'static, Lists> {
    host::lock(&running().lists)
}

pub fn add(source: Source) {
    lists().captures.push(source);
}

/// Unregisters a capture, and waits up to `LONGEST_LEASE` for its leases to end.
pub fn remove(source: &Source) {
    let mut lists = lists();
    lists.captures.retain(|other| other.number() != source.number());
    let is_leased = |lists: &mut Lists| lists.leases.contains(&source.number());
    drop(running().lease_ended.wait_timeout_while(lists, LONGEST_LEASE, is_leased));
}

/// The capture for dumps and the watchdog: the oldest flight recorder, or else the oldest. Isolated ones come last.
pub fn watched() -> Option<Source> {
    host::resume();
    lists().watched()
}

/// Keeps a capture from ending until it is dropped.
pub struct Lease(Source);

impl Lease {
    pub fn of_watched() -> Option<Self> {
        host::resume();
        let mut lists = lists();
        let source = lists.watched()?;
        lists.leases.push(source.number());
        Some(Self(source))
    }
}

impl Deref for Lease {
    type Target = Source;

    fn deref(&self) -> &Source {
        &self.0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut lists = lists();
        if let Some(place) = lists.leases.iter().position(|number| *number == self.0.number()) {
            lists.leases.swap_remove(place);
        }
        running().lease_ended.notify_all();
    }
}
