//! The captures that are running, for those who report on one without holding its tracer.

use std::sync::{Mutex, MutexGuard, OnceLock};

use super::source::Source;
use crate::host::{self, ProcessLocal};

/// The oldest first.
static RUNNING: ProcessLocal<Mutex<Vec<Source>>> = ProcessLocal::new();

/// Called before a capture ends, by whoever may still want to look into it.
pub static BEFORE_END: OnceLock<fn(&Source)> = OnceLock::new();

fn lock() -> MutexGuard<'static, Vec<Source>> {
    host::lock(RUNNING.get_or_make(|_| Mutex::default()))
}

pub fn add(source: Source) {
    lock().push(source);
}

pub fn remove(source: &Source) {
    lock().retain(|other| other.number() != source.number());
}

/// The capture that dumps and the watchdog look into: the oldest flight recorder, or else the oldest of any sort.
pub fn watched() -> Option<Source> {
    host::resume();
    lock().iter().filter(|source| source.is_running()).min_by_key(|source| source.rank()).cloned()
}
