//! Resident memory as Linux counts it, each figure from a fresh process.

use std::sync::Barrier;
use std::{fs, thread};

use traceme::trace_me;

use crate::measure::{in_child, median};
use crate::scopes::{SCOPES, Shape, assert_holds, start};
use crate::table::Table;

pub const MIB: f64 = (1 << 20) as f64;
const THREADS: usize = 1000;
const LARGE_CAPTURE: usize = 8;

pub fn print() {
    let (mut per_scope, mut totals) = (Table::default(), Table::default());
    for _ in 0..3 {
        for shape in Shape::ALL {
            let [held, peak] = in_child(&["memory", shape.argument()]);
            per_scope.add("held while recording", shape.label(), held);
            per_scope.add("added at the peak of stop, group and save", shape.label(), peak - held);
        }
        let ([threads], [started, kept]) = (in_child(&["threads"]), in_child(&["kept"]));
        totals.add("a capture with no scopes yet", "MiB", started / MIB);
        totals.add("1,000 live threads with ten scopes each, stacks included", "MiB", threads / MIB);
        totals.add(&format!("kept after a capture of {LARGE_CAPTURE}M scopes"), "MiB", kept / MIB);
    }
    per_scope.print("bytes per scope", |samples| format!("{:.1}", median(samples)));
    totals.print("resident memory", |samples| format!("{:.1}", median(samples)));
}

pub fn status_bytes(field: &str) -> f64 {
    let status = fs::read_to_string("/proc/self/status").expect("Linux's /proc/self/status");
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB")).expect("a size in kB");
    1024.0 * value.trim().parse::<f64>().expect("a number")
}

pub fn resident() -> f64 {
    status_bytes("VmRSS:")
}

/// Bytes per scope once recorded, and at the highest point up to the end of saving.
pub fn capture(shape: Shape) -> [f64; 2] {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let (before, tracer) = (resident(), start());
    shape.record_in_steps();
    let (held, profile) = (resident(), tracer.stop());
    profile.save(directory.path().join("bench.xplane.pb")).expect("a saved trace");
    assert_holds(&profile, SCOPES);
    [held, status_bytes("VmHWM:")].map(|bytes| (bytes - before) / SCOPES as f64)
}

pub fn live_threads() -> f64 {
    let (before, tracer, barrier) = (resident(), start(), Barrier::new(THREADS + 1));
    let held = thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                for _ in 0..10 {
                    trace_me!("scope");
                }
                barrier.wait();
                barrier.wait();
            });
        }
        barrier.wait();
        let held = resident();
        barrier.wait();
        held
    });
    assert_holds(&tracer.stop(), 10 * THREADS);
    held - before
}

/// Bytes once a capture has started, and once its profile has been dropped.
pub fn kept() -> [f64; 2] {
    let (before, tracer) = (resident(), start());
    let started = resident();
    (0..LARGE_CAPTURE).for_each(|_| Shape::Static.record_in_steps());
    assert_holds(&tracer.stop(), LARGE_CAPTURE * SCOPES);
    [started - before, resident() - before]
}
