//! 64 threads record while others start, stop, snapshot and exit.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::Duration;

use traceme::{Error, HostTracer, Options, Profile, activity};

use crate::child::alone;
use crate::support::CHUNK;
use crate::worker::{EVENTS_PER_BURST, Worker, check_activities, check_events, recorded};

const WORKERS: i64 = 64;

/// In chunks: far fewer than there are threads, about as many, and enough for a short run.
const LIMITS: [usize; 4] = [1, 8, 70, 1024];

fn all_options() -> impl Iterator<Item = Options> + Clone {
    let both = |chunks| [false, true].map(|ring| Options::default().memory_limit(chunks * CHUNK).keep_latest(ring));
    LIMITS.into_iter().flat_map(both)
}

fn pause() {
    thread::sleep(Duration::from_millis(1));
}

/// Runs a thread that records a little and exits, and gives the number of its events.
fn visit() -> u64 {
    static NEXT_ID: AtomicI64 = AtomicI64::new(WORKERS);
    thread::scope(|scope| Worker::spawn(scope, NEXT_ID.fetch_add(1, Relaxed), Worker::burst).join().unwrap())
}

/// Runs `work`, while threads of their own repeat each of `others` at least once.
fn beside<T>(others: &[&(dyn Fn() + Sync)], work: impl FnOnce() -> T) -> T {
    struct SetOnDrop<'a>(&'a AtomicBool);

    impl Drop for SetOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }

    let is_over = &AtomicBool::new(false);
    thread::scope(|scope| {
        let _even_if_it_panics = SetOnDrop(is_over);
        for other in others {
            scope.spawn(move || {
                other();
                while !is_over.load(Relaxed) {
                    pause();
                    other();
                }
            });
        }
        work()
    })
}

#[derive(Debug, Default)]
struct Totals {
    kept: u64,
    dropped: u64,
    overwritten: u64,
}

impl Totals {
    /// Gives the number of events that the profile accounts for.
    fn add(&mut self, profile: &Profile) -> u64 {
        let kept = recorded(profile).count() as u64;
        self.kept += kept;
        self.dropped += profile.dropped();
        self.overwritten += profile.overwritten();
        kept + profile.dropped() + profile.overwritten()
    }
}

/// The workers live through all captures, but rest at each start and stop, so that what was emitted is known exactly.
fn count_exactly(laps: usize, bursts: u64) {
    static GATE: Barrier = Barrier::new(WORKERS as usize + 1);

    let rounds: Vec<_> = (0..laps).flat_map(|_| all_options()).collect();
    let (count, mut totals) = (rounds.len(), Totals::default());
    let work = move |worker: &mut Worker| {
        for _ in 0..count {
            GATE.wait();
            (0..bursts).for_each(|_| worker.burst());
            GATE.wait();
        }
    };
    // Under a thread of their own, so that a failure here does not wait for them.
    let workers =
        thread::spawn(move || thread::scope(|scope| (0..WORKERS).for_each(|id| _ = Worker::spawn(scope, id, work))));
    for options in rounds {
        let (tracer, visitors) = (HostTracer::start(options).unwrap(), AtomicU64::new(0));
        let others: [&(dyn Fn() + Sync); 4] = [
            &|| _ = visitors.fetch_add(visit(), Relaxed),
            &|| check_events(&tracer.snapshot(), &mut HashSet::new()),
            &|| assert!(matches!(HostTracer::start(options), Err(Error::AlreadyRunning))),
            &check_activities,
        ];
        beside(&others, || [GATE.wait(), GATE.wait()]);
        let profile = tracer.stop();
        let emitted = WORKERS as u64 * bursts * EVENTS_PER_BURST + visitors.into_inner();
        assert_eq!(totals.add(&profile), emitted, "{options:?}");
        check_events(&profile, &mut HashSet::new());
        assert_eq!(activity::snapshot().activities, []);
    }
    workers.join().unwrap();
    println!("{count} captures: {totals:?}");
    assert!(totals.kept > 0 && totals.dropped > 0 && totals.overwritten > 0);
}

/// Nobody rests, and two threads compete to start captures. An event that races a start or a stop is on either side.
fn race_starts_and_stops(laps: usize, bursts_per_capture: u64) {
    let (bursts, visitors, is_over) = (AtomicU64::new(0), AtomicU64::new(0), AtomicBool::new(false));
    let results = Mutex::new((Totals::default(), HashSet::new()));
    let work = |worker: &mut Worker| {
        while !is_over.load(Relaxed) {
            worker.burst();
            bursts.fetch_add(1, Relaxed);
            if !traceme::enabled(1) {
                thread::sleep(Duration::from_millis(20));
            }
        }
    };
    let capture = |options| {
        let tracer = std::iter::repeat_with(pause).find_map(|()| HostTracer::start(options).ok()).unwrap();
        let enough = bursts.load(Relaxed) + bursts_per_capture;
        check_events(&tracer.snapshot(), &mut HashSet::new());
        while bursts.load(Relaxed) < enough {
            pause();
        }
        let profile = tracer.stop();
        let (totals, seen) = &mut *results.lock().unwrap();
        totals.add(&profile);
        check_events(&profile, seen);
    };
    let control = || (0..laps).flat_map(|_| all_options()).for_each(capture);
    let emitted: u64 = thread::scope(|scope| {
        let workers: Vec<_> = (0..WORKERS).map(|id| Worker::spawn(scope, id, work)).collect();
        let others: [&(dyn Fn() + Sync); 2] = [&|| _ = visitors.fetch_add(visit(), Relaxed), &check_activities];
        let outcomes = beside(&others, || {
            let outcomes = [scope.spawn(control), scope.spawn(control)].map(|controller| controller.join());
            is_over.store(true, Relaxed);
            outcomes
        });
        assert!(outcomes.iter().all(Result::is_ok));
        workers.into_iter().map(|worker| worker.join().unwrap()).sum()
    });
    let (emitted, captures) = (emitted + visitors.into_inner(), (2 * laps * all_options().count()) as u64);
    let (totals, _) = results.into_inner().unwrap();
    println!("{captures} captures: {totals:?} of {emitted}");
    // Each thread has at most one event under way at a start, and one at a stop. Their errors have opposite signs.
    assert!((totals.kept + totals.dropped + totals.overwritten).abs_diff(emitted) <= captures * (WORKERS as u64 + 1));
    assert!(totals.kept > 0);
}

#[test]
fn kept_dropped_and_overwritten_equal_emitted() {
    alone(|| count_exactly(1, 30));
}

#[test]
#[ignore = "long"]
fn kept_dropped_and_overwritten_equal_emitted_at_length() {
    alone(|| count_exactly(5, 500));
}

#[test]
fn starts_and_stops_amid_recording_damage_nothing() {
    alone(|| race_starts_and_stops(1, 200));
}

#[test]
#[ignore = "long"]
fn starts_and_stops_amid_recording_damage_nothing_at_length() {
    alone(|| race_starts_and_stops(20, 2000));
}
