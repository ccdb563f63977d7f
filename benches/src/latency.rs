//! The slowest scopes, each timed by itself. A time includes one clock read of the benchmark's own.

use quanta::Clock;

use crate::measure::{in_child, median, ns_each};
use crate::scopes::{Driver, SCOPES, Shape, assert_holds, start};
use crate::table::Table;

const COLUMNS: [&str; 4] = ["median", "p99.9", "p99.99", "worst"];

pub fn print() {
    let mut table = Table::default();
    let mut add = |row: &str, figures: &[f64]| {
        COLUMNS.iter().zip(figures).for_each(|(column, figure)| table.add(row, column, *figure));
    };
    for _ in 0..5 {
        for shape in [Shape::Static, Shape::Arguments] {
            let figures: [f64; 8] = in_child(&["latency", shape.argument()]);
            add(&format!("{}, first capture", shape.label()), &figures[..4]);
            add(&format!("{}, later capture", shape.label()), &figures[4..]);
        }
        add("no scope: the machine's own stalls", &quantiles(|stopwatch| stopwatch.run(|_| ())));
    }
    table.print("ns for one scope", |samples| format!("{:.0}", median(samples)));

    let mut starts = Table::default();
    for _ in 0..21 {
        let [first, later] = in_child(&["start"]);
        starts.add("first in a process", "median, worst", first);
        starts.add("later", "median, worst", later);
    }
    let worst = |samples: &[f64]| samples.iter().copied().fold(0.0, f64::max);
    starts.print("µs to start a capture", |samples| format!("{:.0}, {:.0}", median(samples), worst(samples)));
}

pub fn start_microseconds() -> f64 {
    let mut tracer = None;
    ns_each(1, || tracer = Some(start())) / 1000.0
}

pub fn capture(shape: Shape) -> [f64; 4] {
    let tracer = start();
    let figures = quantiles(|stopwatch| shape.drive(stopwatch, |_| ()));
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

fn quantiles(run: impl FnOnce(Stopwatch)) -> [f64; 4] {
    // Not zeros, so that the pages are faulted in beforehand.
    let (clock, mut ticks) = (Clock::new(), vec![u64::MAX; SCOPES]);
    run(Stopwatch { clock: &clock, ticks: &mut ticks });
    ticks.sort_unstable();
    [SCOPES / 2, SCOPES / 1000, SCOPES / 10_000, 0]
        .map(|slower| clock.delta_as_nanos(0, ticks[SCOPES - 1 - slower]) as f64)
}
