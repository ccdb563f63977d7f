//! Notices, as a step ends, that it was slow. Other scopes pay nothing for this.

use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use crate::format::{Role, site_word};
use crate::local::RECORDER;
use crate::runtime::runtime;
use crate::system::clock;

const UNWATCHED: u64 = u64::MAX;

/// The lowest of all thresholds.
static THRESHOLD_TICKS: AtomicU64 = AtomicU64::new(UNWATCHED);
/// Whether any site has slow steps that nobody has asked about.
static HAS_NEWS: AtomicBool = AtomicBool::new(false);

fn duration_of(ticks: u64) -> Duration {
    Duration::from_nanos((ticks as f64 * clock::nominal_ns_per_tick()) as u64)
}

/// For a step or a span that has just ended.
#[inline(always)]
pub fn note(site: u32, start: u64, end: u64) {
    let ticks = end.saturating_sub(start);
    if ticks > THRESHOLD_TICKS.load(Relaxed) {
        note_slow(site, ticks, end);
    }
}

#[cold]
fn note_slow(site: u32, ticks: u64, end: u64) {
    let record = RECORDER.sites.read(site);
    let Some(runtime) = runtime() else { return };
    if !record.has_role(Role::Root) || !runtime.is_slow_step(record, duration_of(ticks)) {
        return;
    }
    let Some(entry) = RECORDER.sites.entry(site) else { return };
    if entry.word(site_word::SLOWEST_TICKS).fetch_max(ticks, Relaxed) < ticks {
        entry.word(site_word::SLOWEST_END).store(end, Relaxed);
    }
    // Pairs with `take`, so that a snapshot after it has the step's end.
    entry.word(site_word::SLOW_STEPS).fetch_add(1, Release);
    if !HAS_NEWS.swap(true, AcqRel) {
        runtime.wake_slow_step_watcher();
    }
}

/// Asks the runtime about each step that takes longer than this from now on. False if they are watched already.
pub fn watch(lowest_threshold: Duration) -> bool {
    clock::calibrate();
    let ticks = (lowest_threshold.as_nanos() as f64 / clock::nominal_ns_per_tick()) as u64;
    THRESHOLD_TICKS.compare_exchange(UNWATCHED, ticks.min(UNWATCHED - 1), Relaxed, Relaxed).is_ok()
}

pub fn unwatch() {
    THRESHOLD_TICKS.store(UNWATCHED, Relaxed);
}

/// The slow steps of one site.
#[derive(Clone, Copy)]
pub struct SlowSite {
    pub has_run_time_name: bool,
    pub count: u64,
    pub longest: Duration,
    /// When the longest ended, by the steady clock.
    pub end_ns: u64,
}

/// The slow steps since the last call.
pub fn take() -> Vec<SlowSite> {
    let mut slow_sites = Vec::new();
    if !HAS_NEWS.swap(false, AcqRel) {
        return slow_sites;
    }
    for entry in RECORDER.sites.entries() {
        let count = entry.word(site_word::SLOW_STEPS).swap(0, AcqRel);
        if count == 0 {
            continue;
        }
        let end = entry.word(site_word::SLOWEST_END).load(Relaxed);
        let now = clock::anchor();
        let since_end = duration_of(now.ticks.saturating_sub(end));
        slow_sites.push(SlowSite {
            has_run_time_name: RECORDER.sites.read(entry.id()).has_role(Role::Name),
            count,
            longest: duration_of(entry.word(site_word::SLOWEST_TICKS).swap(0, Relaxed)),
            end_ns: now.steady_ns.saturating_sub(since_end.as_nanos() as u64),
        });
    }
    slow_sites
}
