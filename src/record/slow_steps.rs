//! Notices, as a step ends, that it was slow. Other scopes pay nothing for this.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread::Thread;
use std::time::Duration;

use parking_lot::Mutex;

use super::clock;

const UNWATCHED: u64 = u64::MAX;

static THRESHOLD_TICKS: AtomicU64 = AtomicU64::new(UNWATCHED);
/// Of the slow steps that nobody has asked about yet; or 0.
static LONGEST_TICKS: AtomicU64 = AtomicU64::new(0);
static WATCHER: Mutex<Option<Thread>> = Mutex::new(None);

#[inline]
pub fn note_step(ticks: u64) {
    if ticks > THRESHOLD_TICKS.load(Relaxed) {
        // Pairs with `take_longest`, so that the snapshot has the step's end.
        LONGEST_TICKS.fetch_max(ticks, Release);
        // Whoever has the lock is waking it too.
        WATCHER.try_lock().iter().flat_map(|watcher| watcher.iter()).for_each(Thread::unpark);
    }
}

/// False if they are watched already.
pub fn watch(threshold: Duration) -> bool {
    let ticks = ((threshold.as_nanos() as f64 / clock::nominal_rate()) as u64).min(UNWATCHED - 1);
    THRESHOLD_TICKS.compare_exchange(UNWATCHED, ticks, Relaxed, Relaxed).is_ok()
}

pub fn wake(watcher: Option<Thread>) {
    *WATCHER.lock() = watcher;
}

pub fn unwatch() {
    wake(None);
    // Or the next watcher would be told of a step that was slow by this one's threshold.
    LONGEST_TICKS.store(0, Relaxed);
    THRESHOLD_TICKS.store(UNWATCHED, Relaxed);
}

pub fn take_longest() -> Option<Duration> {
    let ticks = Some(LONGEST_TICKS.swap(0, Acquire)).filter(|ticks| *ticks > 0)?;
    Some(Duration::from_nanos((ticks as f64 * clock::nominal_rate()) as u64))
}
