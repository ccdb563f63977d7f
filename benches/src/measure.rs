//! Timing, the floor that times are compared with, and measuring in a fresh process.

use std::hint::black_box;
use std::process::{Command, Stdio};
use std::time::Instant;

use quanta::Clock;

/// The nanoseconds that `work` takes for each of its `count` items.
pub fn ns_each(count: usize, work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_nanos() as f64 / count as f64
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

/// Runs this program's `child` subcommand, and returns what that passed to `reply`.
pub fn in_child<const N: usize>(arguments: &[&str]) -> [f64; N] {
    let program = std::env::current_exe().expect("the benchmark's own path");
    figures_of(Command::new(program).arg("child").args(arguments))
}

/// Runs a command that prints one figure on each line.
pub fn figures_of<const N: usize>(command: &mut Command) -> [f64; N] {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.unwrap_or_else(|cause| panic!("cannot run {command:?}: {cause}"));
    assert!(output.status.success(), "{command:?} failed: {}", output.status);
    let text = String::from_utf8_lossy(&output.stdout);
    let figures: Vec<f64> = text.lines().map(|line| line.parse().expect("a figure")).collect();
    figures.try_into().expect("as many figures as were asked for")
}

/// A virtual machine may give idle memory back to its host, which makes the next fault on it far dearer. The first
/// run meets memory as it comes; the second gets what the first has just freed.
pub fn twice_in_child<const N: usize>(arguments: &[&str]) -> [[f64; N]; 2] {
    [in_child(arguments), in_child(arguments)]
}

pub fn reply(figures: &[f64]) {
    figures.iter().for_each(|figure| println!("{figure}"));
}
