//! Timing, the floor that times are compared with, and measuring in a fresh process.

use std::ffi::{OsStr, OsString};
use std::hint::black_box;
use std::process::{Command, Stdio};
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use clap::ValueEnum;
use quanta::Clock;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A figure is the median and range of this many fresh processes.
pub const PROCESSES: usize = 5;

/// The nanoseconds that `work` takes for each of its `count` items.
pub fn ns_each(count: usize, work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    ns_each_since(start, count)
}

pub fn ns_each_since(start: Instant, count: usize) -> f64 {
    start.elapsed().as_nanos() as f64 / count as f64
}

/// As `ns_each`, on the slowest of `threads` threads that each do `work` at once. This thread is one of them.
pub fn ns_each_on_threads(threads: usize, count: usize, work: impl Fn() + Sync) -> f64 {
    let barrier = Barrier::new(threads);
    let time = || {
        barrier.wait();
        ns_each(count, &work)
    };
    thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(time)).collect();
        let mut slowest = time();
        for other in others {
            slowest = slowest.max(other.join().expect("a timed thread"));
        }
        slowest
    })
}

/// The nanoseconds of two raw clock reads, which no scope can do without.
pub fn floor() -> f64 {
    const PAIRS: usize = 1_000_000;
    let clock = Clock::new();
    ns_each(PAIRS, || {
        for _ in 0..PAIRS {
            black_box(clock.raw());
            black_box(clock.raw());
        }
    })
}

pub fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

/// Runs one measurement of this program's `child` subcommand, and returns what that passed to `reply`.
pub fn in_child<T: DeserializeOwned>(measurement: &str, arguments: &[&OsStr]) -> T {
    let program = std::env::current_exe().expect("the benchmark's own path");
    reply_of(Command::new(program).args(["child", measurement]).args(arguments))
}

/// A value as a child takes it.
pub fn argument(value: &impl ValueEnum) -> OsString {
    value.to_possible_value().expect("no value is hidden").get_name().into()
}

/// Runs a command that prints its figures as JSON.
pub fn reply_of<T: DeserializeOwned>(command: &mut Command) -> T {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.unwrap_or_else(|cause| panic!("cannot run {command:?}: {cause}"));
    assert!(output.status.success(), "{command:?} failed: {}", output.status);
    serde_json::from_slice(&output.stdout).expect("the figures that were asked for")
}

pub fn reply(figures: impl Serialize) {
    println!("{}", serde_json::to_string(&figures).expect("figures as JSON"));
}
