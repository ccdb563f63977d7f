//! What recording costs the thread that does it.

use std::hint::black_box;

use traceme::{threadpool, trace_instant, trace_span};

use crate::measure::{ns_each, ns_each_on_threads};
use crate::modes::{RING_BYTES, start_filtered};
use crate::rounds::{Processes, Rounds};
use crate::scopes::{Driver, Loop, SCOPES, Shape, assert_holds, assert_wrapped, start, start_ring};

const OPEN_SPANS: usize = 100_000;
const INSTANTS_PER_SPAN: usize = 10;

pub fn print() {
    Processes::run("record").print_ratios("a scope");
}

pub fn rounds() -> Rounds {
    Rounds::after_warm_up(3, |table| {
        for shape in Shape::ALL {
            table.add("with no capture", shape.label(), ns_each(SCOPES, || shape.record()));
            table.add("turned off by a filter", shape.label(), filtered_out(shape));
            table.add("on 2 threads", shape.label(), capture(shape, 2));
            table.add("added to a small workload", shape.label(), added_to_workload(shape));
            table.add("in a ring with 100,000 open spans", shape.label(), among_open_spans(shape));
        }
        table.add("the workload alone", Shape::Static.label(), ns_each(SCOPES, || Loop.run(workload)));
        table.add("pool listener, per job", Shape::Static.label(), listener());
    })
}

fn filtered_out(shape: Shape) -> f64 {
    let tracer = start_filtered("traceme_benches::scopes=0");
    let ns = ns_each(SCOPES, || shape.record());
    assert_holds(&tracer.stop(), 0);
    ns
}

fn among_open_spans(shape: Shape) -> f64 {
    let ring = start_ring(RING_BYTES);
    // Each in turn with other events, so that they begin all round the ring.
    let mut spans = Vec::new();
    for _ in 0..OPEN_SPANS {
        spans.push(trace_span!("connection"));
        for _ in 0..INSTANTS_PER_SPAN {
            trace_instant!("between");
        }
    }
    let ns = ns_each(SCOPES, || shape.record());
    assert_wrapped(ring, SCOPES + (1 + INSTANTS_PER_SPAN) * OPEN_SPANS);
    ns
}

/// Nanoseconds per scope on the slowest of `threads` threads that record at once.
pub fn capture(shape: Shape, threads: usize) -> f64 {
    let tracer = start();
    let slowest = ns_each_on_threads(threads, SCOPES, || shape.record());
    assert_holds(&tracer.stop(), threads * SCOPES);
    slowest
}

/// Keeps the core's units busy, where an empty loop would let a scope's work hide behind its clock reads.
#[inline(never)]
fn workload(seed: usize) {
    // Any odd number with well mixed bits would do.
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    let mut lanes = black_box([seed as u64; 4]);
    for round in 0..black_box(8) {
        lanes = lanes.map(|lane| (lane ^ (lane >> 29) ^ round).wrapping_mul(MULTIPLIER));
    }
    black_box(lanes);
}

fn added_to_workload(shape: Shape) -> f64 {
    let alone = ns_each(SCOPES, || Loop.run(workload));
    let tracer = start();
    let traced = ns_each(SCOPES, || shape.drive(Loop, workload));
    assert_holds(&tracer.stop(), SCOPES);
    traced - alone
}

/// Both of a pool's calls, without its queue.
fn listener() -> f64 {
    const JOBS: usize = SCOPES / 4;
    let tracer = start();
    let ns = ns_each(JOBS, || {
        for _ in 0..JOBS {
            let job = black_box(threadpool::record());
            drop(job.start_region());
        }
    });
    // Three markers, and the region that grouping makes of them.
    assert_holds(&tracer.stop(), 4 * JOBS);
    ns
}
