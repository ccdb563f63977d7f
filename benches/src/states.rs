//! What reading thread states costs, and how near their CPU times are to the threads' own clocks.

use std::fs;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use traceme::{Profile, trace_guard, trace_me};

use crate::measure::{PROCESSES, in_child};
use crate::scopes::start;
use crate::table::Table;

const THREADS: usize = 100;
const WARM_UP: Duration = Duration::from_secs(2);
const MEASURED: Duration = Duration::from_secs(5);
const SCOPE: Duration = Duration::from_millis(20);
const SCOPES: usize = 100;

pub fn print() {
    let mut costs = Table::default();
    let mut errors = Table::default();
    for _ in 0..PROCESSES {
        costs.add_medians(&in_child("state-costs", &[]), 1.0);
        errors.add_medians(&in_child("state-errors", &[]), 1.0);
    }
    costs.print(&format!("thread states of {THREADS} threads"), 2);
    errors.print(&format!("CPU time of {SCOPES} scopes of {} ms", SCOPE.as_millis()), 0);
}

pub fn costs() -> Table {
    let mut table = Table::default();
    for (row, busy, period) in [
        ("all idle", 0, None),
        ("one busy, the rest idle", 1, None),
        ("each in a scope every 10 ms", 0, Some(Duration::from_millis(10))),
        ("all busy", THREADS, None),
    ] {
        table.add(row, "% of a core", cost(busy, period));
    }
    table
}

/// Runs `work` beside `THREADS` threads. Those that are not `busy` wake at this period, or never.
fn beside_threads<T>(busy: usize, period: Option<Duration>, work: impl FnOnce() -> T) -> T {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let run = |is_busy: bool| {
            while !is_done.load(Relaxed) {
                trace_me!("turn");
                match period {
                    _ if is_busy => spin(Duration::from_millis(1)),
                    Some(period) => thread::sleep(period),
                    None => thread::park(),
                }
            }
        };
        let threads: Vec<_> = (0..THREADS).map(|number| scope.spawn(move || run(number < busy))).collect();
        let result = work();
        is_done.store(true, Relaxed);
        for thread in threads {
            thread.thread().unpark();
        }
        result
    })
}

fn spin(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {}
}

/// The CPU time so far of the thread that takes the readings.
pub fn sampler_seconds() -> f64 {
    for task in fs::read_dir("/proc/self/task").expect("Linux").flatten() {
        let read = |name| fs::read_to_string(task.path().join(name)).unwrap_or_default();
        if read("comm").trim() == "traceme-states" {
            let ns: f64 = read("schedstat").split(' ').next().and_then(|ns| ns.parse().ok()).expect("its CPU time");
            return ns / 1e9;
        }
    }
    panic!("no thread reads the states");
}

fn cost(busy: usize, period: Option<Duration>) -> f64 {
    let tracer = start();
    let percent = beside_threads(busy, period, || {
        thread::sleep(WARM_UP);
        let (began, before) = (Instant::now(), sampler_seconds());
        thread::sleep(MEASURED);
        100.0 * (sampler_seconds() - before) / began.elapsed().as_secs_f64()
    });
    let turns = &tracer.stop().summary().top_ops[0];
    assert!(turns.cpu.is_some(), "the threads' states are known: {turns:?}");
    percent
}

fn own_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().expect("a time since the thread began")
}

/// Scopes that compute for none, a quarter, half and all of their time, and sleep for the rest.
fn record_scopes(gap: Duration) {
    for number in 0..SCOPES {
        thread::sleep(gap);
        let computing = [Duration::ZERO, SCOPE, SCOPE / 4, SCOPE / 2][number % 4];
        let before = own_cpu_time();
        let mut scope = trace_guard!("measured");
        spin(computing);
        thread::sleep(SCOPE - computing);
        scope.arg("cpu_ns", (own_cpu_time() - before).as_nanos() as u64);
    }
}

/// For each scope whose CPU time is given, its error as a percentage of the scope's length.
fn errors_in(profile: &Profile) -> Vec<f64> {
    let mut errors = Vec::new();
    for scope in profile.events().filter(|event| event.name() == "measured") {
        let true_ns = scope.arg("cpu_ns").and_then(|ns| ns.as_f64()).expect("its own clock");
        if let Some(times) = scope.thread_times() {
            errors.push(100.0 * (times.cpu.ns() as f64 - true_ns).abs() / scope.duration().as_nanos() as f64);
        }
    }
    errors
}

pub fn errors() -> Table {
    let mut table = Table::default();
    for (row, busy, period, gap) in [
        ("back to back", 0, None, Duration::ZERO),
        ("each after 300 ms of idling", 0, None, Duration::from_millis(300)),
        ("beside 3 busy threads", 3, None, Duration::ZERO),
        ("beside 100 that wake every 10 ms", 0, Some(Duration::from_millis(10)), Duration::ZERO),
    ] {
        let tracer = start();
        beside_threads(busy, period, || record_scopes(gap));
        let errors = errors_in(&tracer.stop());
        table.add(row, "unknown", (SCOPES - errors.len()) as f64);
        table.add(row, "off by over 10%", errors.iter().filter(|error| **error > 10.0).count() as f64);
        table.add(row, "worst error, %", errors.iter().copied().fold(0.0, f64::max));
    }
    table
}
