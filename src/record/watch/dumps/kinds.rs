//! What steps' own threads tell the watcher: a few lengths of each kind of step, and the slow and failed ones.
//!
//! A usual step only reads here, unless it is its kind's next sample. Two threads that note a step at the same moment
//! may mix their times up, which at worst widens a dump.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread::Thread;
use std::time::Duration;

use traceme_core::__runtime::slow_steps::StepKind;
use traceme_core::__runtime::{Anchor, anchor, nominal_ns_per_tick};

use super::usual::{FEWEST_SAMPLES, FIRST_SAMPLES, Timing};
use crate::host::Published;

/// More than a large service has routes. Further kinds, as when names have ids in them, are all one kind.
const MOST_KINDS: usize = 1024;
/// How many places a kind is looked for in.
const PROBES: usize = 16;
/// The place of the kinds that found no other.
const SHARED_PLACE: usize = MOST_KINDS;

/// Samples are spaced by time, so that a burst of steps which one fault held up counts for little. They fill half of
/// their room in the second that the watcher sleeps.
const BETWEEN_SAMPLES: Duration = Duration::from_millis(30);

const NO_THRESHOLD: u64 = 0;

/// The hash of the kind in each place, or 0. They lie apart from the rest, whose pages stay untouched until used.
static HASHES: [AtomicU64; MOST_KINDS] = [const { AtomicU64::new(0) }; MOST_KINDS];
static KINDS: [Kind; MOST_KINDS + 1] = [const { Kind::new() }; MOST_KINDS + 1];
static DEFAULT_THRESHOLD_TICKS: AtomicU64 = AtomicU64::new(u64::MAX);
static TICKS_BETWEEN_SAMPLES: AtomicU64 = AtomicU64::new(0);
/// Whether a step was slow or failed since the watcher last asked.
static HAS_NEWS: AtomicBool = AtomicBool::new(false);
static WATCHER: Published<Thread> = Published::new();

/// A step's start and length in ticks. It is empty while the length is 0.
struct Noted {
    start: AtomicU64,
    length: AtomicU64,
}

impl Noted {
    const fn new() -> Self {
        Self { start: AtomicU64::new(0), length: AtomicU64::new(0) }
    }

    fn set(&self, start: u64, length: u64) {
        self.start.store(start, Relaxed);
        // Pairs with `take`, so that the watcher sees the start, and a snapshot after that has the step's end.
        self.length.store(length.max(1), Release);
    }

    fn take(&self, now: Anchor) -> Option<Timing> {
        let length = Some(self.length.swap(0, Acquire)).filter(|length| *length > 0)?;
        let end = self.start.load(Relaxed).saturating_add(length);
        let since_end = duration_of(now.ticks.saturating_sub(end));
        Some(Timing { end_ns: now.steady_ns.saturating_sub(since_end.as_nanos() as u64), length: duration_of(length) })
    }
}

/// The longest of some steps, and their number.
struct Worst {
    longest: Noted,
    count: AtomicU64,
}

impl Worst {
    const fn new() -> Self {
        Self { longest: Noted::new(), count: AtomicU64::new(0) }
    }

    #[cold]
    fn add(&self, start: u64, length: u64) {
        self.count.fetch_add(1, Relaxed);
        if length >= self.longest.length.load(Relaxed) {
            self.longest.set(start, length);
        }
        if !HAS_NEWS.swap(true, AcqRel) {
            wake_watcher();
        }
    }

    fn take(&self, now: Anchor) -> Option<(Timing, u64)> {
        let longest = self.longest.take(now)?;
        Some((longest, self.count.swap(0, Relaxed).max(1)))
    }
}

/// What is shared of one kind of step.
pub struct Kind {
    threshold_ticks: AtomicU64,
    /// A step that ends before this tick is no sample.
    next_sample_tick: AtomicU64,
    samples_taken: AtomicUsize,
    slow: Worst,
    failed: Worst,
    samples: [Noted; FIRST_SAMPLES],
}

impl Kind {
    const fn new() -> Self {
        Self {
            threshold_ticks: AtomicU64::new(NO_THRESHOLD),
            next_sample_tick: AtomicU64::new(0),
            samples_taken: AtomicUsize::new(0),
            slow: Worst::new(),
            failed: Worst::new(),
            samples: [const { Noted::new() }; FIRST_SAMPLES],
        }
    }

    pub fn set_threshold(&self, threshold: Duration) {
        self.threshold_ticks.store(ticks_in(threshold).max(1), Relaxed);
    }

    /// The steps that were sampled since the last call, the earliest first.
    pub fn take_samples(&self, now: Anchor) -> Vec<Timing> {
        let mut samples: Vec<Timing> = self.samples.iter().filter_map(|sample| sample.take(now)).collect();
        samples.sort_by_key(|sample| sample.end_ns);
        samples
    }

    /// The longest of the slow steps since the last call, and their number.
    pub fn take_slow(&self, now: Anchor) -> Option<(Timing, u64)> {
        self.slow.take(now)
    }

    /// The same for failed steps. Each is timed up to when it failed.
    pub fn take_failed(&self, now: Anchor) -> Option<(Timing, u64)> {
        self.failed.take(now)
    }

    fn sample(&self, start: u64, end: u64) {
        let earlier = self.samples_taken.fetch_add(1, Relaxed);
        self.samples[earlier % FIRST_SAMPLES].set(start, end.saturating_sub(start));
        let taken = earlier.wrapping_add(1);
        if taken >= FIRST_SAMPLES {
            self.next_sample_tick.store(end.saturating_add(TICKS_BETWEEN_SAMPLES.load(Relaxed)), Relaxed);
        }
        // So that a new kind has a threshold at once.
        if taken == FEWEST_SAMPLES || taken == FIRST_SAMPLES {
            wake_watcher();
        }
    }

    fn clear(&self) {
        self.threshold_ticks.store(NO_THRESHOLD, Relaxed);
        self.next_sample_tick.store(0, Relaxed);
        self.samples_taken.store(0, Relaxed);
        let now = anchor();
        self.take_samples(now);
        self.take_slow(now);
        self.take_failed(now);
    }
}

fn ticks_in(time: Duration) -> u64 {
    (time.as_nanos() as f64 / nominal_ns_per_tick()) as u64
}

fn duration_of(ticks: u64) -> Duration {
    Duration::from_nanos((ticks as f64 * nominal_ns_per_tick()) as u64)
}

fn wake_watcher() {
    WATCHER.read(Thread::unpark);
}

/// The place of this kind, which it gets now if it is new.
pub fn place_of(StepKind(hash): StepKind) -> usize {
    for probe in 0..PROBES {
        let place = (hash as usize).wrapping_add(probe) % MOST_KINDS;
        let mut held = HASHES[place].load(Relaxed);
        if held == 0 {
            held = HASHES[place].compare_exchange(0, hash, Relaxed, Relaxed).err().unwrap_or(hash);
        }
        if held == hash {
            return place;
        }
    }
    SHARED_PLACE
}

pub fn at(place: usize) -> &'static Kind {
    &KINDS[place]
}

/// The places that steps may have been noted in.
pub fn places_in_use() -> impl Iterator<Item = usize> {
    (0..MOST_KINDS).filter(|place| HASHES[*place].load(Relaxed) != 0).chain([SHARED_PLACE])
}

pub fn note_end(kind: StepKind, start: u64, end: u64) {
    let kind = at(place_of(kind));
    let length = end.saturating_sub(start);
    let threshold = match kind.threshold_ticks.load(Relaxed) {
        NO_THRESHOLD => DEFAULT_THRESHOLD_TICKS.load(Relaxed),
        own => own,
    };
    if length > threshold {
        kind.slow.add(start, length);
    }
    if end >= kind.next_sample_tick.load(Relaxed) {
        kind.sample(start, end);
    }
}

pub fn note_failure(kind: StepKind, start: u64, now: u64) {
    at(place_of(kind)).failed.add(start, now.saturating_sub(start));
}

/// Whether a step was slow or failed since `clear_news`.
pub fn has_news() -> bool {
    HAS_NEWS.load(Acquire)
}

/// Call it before taking the slow and failed steps. The next of them wakes the watcher.
pub fn clear_news() {
    HAS_NEWS.swap(false, AcqRel);
}

/// Makes this thread the watcher, and forgets all steps so far: they are a parent's, or an earlier watcher's. A kind
/// with no threshold of its own has the `default`.
pub fn begin_watching(default: Duration, by_kind: &[(StepKind, Duration)]) {
    DEFAULT_THRESHOLD_TICKS.store(ticks_in(default), Relaxed);
    TICKS_BETWEEN_SAMPLES.store(ticks_in(BETWEEN_SAMPLES), Relaxed);
    for place in places_in_use() {
        at(place).clear();
    }
    for hash in &HASHES {
        hash.store(0, Relaxed);
    }
    for (kind, threshold) in by_kind {
        at(place_of(*kind)).set_threshold(*threshold);
    }
    clear_news();
    WATCHER.set(Some(std::thread::current()));
}

pub fn end_watching() {
    WATCHER.set(None);
}
