//! The slowest scopes, each timed by itself. A time includes one clock read of the benchmark's own.

use std::time::Instant;

use quanta::Clock;
use serde::{Deserialize, Serialize};

use crate::measure::{PROCESSES, argument, in_child};
use crate::scopes::{Driver, SCOPES, Shape, assert_holds, start};
use crate::table::Table;

/// Figures of a process's first capture, and of its next.
#[derive(Serialize, Deserialize)]
pub struct TwoCaptures<T> {
    first: T,
    later: T,
}

impl<T> TwoCaptures<T> {
    pub fn of(measure: impl Fn() -> T) -> Self {
        let first = measure();
        let later = measure();
        Self { first, later }
    }
}

/// In nanoseconds.
#[derive(Serialize, Deserialize)]
pub struct Quantiles {
    median: f64,
    p99_9: f64,
    p99_99: f64,
    worst: f64,
}

impl Quantiles {
    pub fn add_to(&self, table: &mut Table, row: &str) {
        table.add(row, "median", self.median);
        table.add(row, "p99.9", self.p99_9);
        table.add(row, "p99.99", self.p99_99);
        table.add(row, "worst", self.worst);
    }

    /// Of `SCOPES` scopes, in whatever captures are running.
    pub fn of_scopes(shape: Shape) -> Self {
        quantiles(|stopwatch| shape.drive(stopwatch, |_| ()))
    }

    /// The worse of each.
    pub fn max(self, other: Self) -> Self {
        Self {
            median: self.median.max(other.median),
            p99_9: self.p99_9.max(other.p99_9),
            p99_99: self.p99_99.max(other.p99_99),
            worst: self.worst.max(other.worst),
        }
    }
}

pub fn print() {
    print_scopes();
    print_starts();
}

fn print_scopes() {
    let mut table = Table::default();
    let mut add = |row: &str, quantiles: Quantiles| quantiles.add_to(&mut table, row);
    for _ in 0..PROCESSES {
        for shape in [Shape::Static, Shape::Arguments] {
            let captures: TwoCaptures<Quantiles> = in_child("latency", &[&argument(&shape)]);
            add(&format!("{}, first capture", shape.label()), captures.first);
            add(&format!("{}, later capture", shape.label()), captures.later);
        }
        add("no scope: the machine's own stalls", quantiles(|stopwatch| stopwatch.run(|_| ())));
    }
    table.print("ns for one scope", 0);
}

fn print_starts() {
    let mut table = Table::default();
    for _ in 0..PROCESSES {
        let starts: TwoCaptures<f64> = in_child("start", &[]);
        table.add("first in a process", "µs", starts.first);
        table.add("later", "µs", starts.later);
    }
    table.print("starting a capture", 0);
}

pub fn start_microseconds() -> f64 {
    let before = Instant::now();
    let tracer = start();
    let elapsed = before.elapsed();
    drop(tracer);
    elapsed.as_secs_f64() * 1e6
}

pub fn capture(shape: Shape) -> Quantiles {
    let tracer = start();
    let figures = Quantiles::of_scopes(shape);
    assert_holds(&tracer.stop(), SCOPES);
    figures
}

struct Stopwatch<'a> {
    clock: &'a Clock,
    ticks: &'a mut [u64],
}

impl Driver for Stopwatch<'_> {
    #[inline(never)]
    fn run(self, scope: impl Fn(usize)) {
        for (index, ticks) in self.ticks.iter_mut().enumerate() {
            let before = self.clock.raw();
            scope(index);
            *ticks = self.clock.raw().saturating_sub(before);
        }
    }
}

fn quantiles(run: impl FnOnce(Stopwatch)) -> Quantiles {
    let clock = Clock::new();
    // Not zeros, so that the pages are faulted in beforehand.
    let mut ticks = vec![u64::MAX; SCOPES];
    run(Stopwatch { clock: &clock, ticks: &mut ticks });
    ticks.sort_unstable();
    let exceeded_by = |scopes: usize| clock.delta_as_nanos(0, ticks[SCOPES - 1 - scopes]) as f64;
    Quantiles {
        median: exceeded_by(SCOPES / 2),
        p99_9: exceeded_by(SCOPES / 1000),
        p99_99: exceeded_by(SCOPES / 10_000),
        worst: exceeded_by(0),
    }
}
