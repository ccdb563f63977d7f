//! What a range costs the thread that records it, beside a scope.

use std::hint::black_box;
use std::time::{Duration, Instant};

use traceme::trace_range;

use crate::measure::ns_each;
use crate::record::capture;
use crate::rounds::{Processes, Rounds};
use crate::scopes::{Driver, Loop, SCOPES, Shape, assert_holds, start, texts};

pub fn print() {
    Processes::run("ranges").print_ratios("an event");
}

pub fn rounds() -> Rounds {
    // Filled anew for each capture, and not timed: a hook has its times already.
    let mut times = Vec::with_capacity(TIMES);
    Rounds::after_warm_up(3, |table| {
        for shape in Shape::ALL {
            table.add("a scope", shape.label(), capture(shape, 1));
            table.add("a range", shape.label(), capture_ranges(&mut times, |times| record(shape, times)));
        }
        table.add("a range on a track", Shape::Static.label(), capture_ranges(&mut times, record_on_track));
    })
}

/// As many as a hook's batch might have. Each is used many times.
const TIMES: usize = 1024;

fn capture_ranges(times: &mut Vec<Instant>, record: impl Fn(&[Instant])) -> f64 {
    let tracer = start();
    let first = Instant::now();
    times.clear();
    times.extend((0..=TIMES as u64).map(|index| first + Duration::from_nanos(100 * index)));
    let ns = ns_each(SCOPES, || record(black_box(times)));
    assert_holds(&tracer.stop(), SCOPES);
    ns
}

fn record(shape: Shape, times: &[Instant]) {
    let texts = texts();
    let range = |index: usize| times[index % TIMES]..times[index % TIMES + 1];
    match shape {
        Shape::Static => Loop.run(|index| trace_range!(range(index), "range")),
        Shape::Arguments => Loop.run(|index| {
            trace_range!(range(index), "range", index, rows = index % 64, op = texts[index % texts.len()]);
        }),
        Shape::Named => Loop.run(|index| trace_range!(range(index), texts[index % texts.len()])),
    }
}

fn record_on_track(times: &[Instant]) {
    Loop.run(|index| trace_range!(track: "gpu 0", times[index % TIMES]..times[index % TIMES + 1], "range"));
}
