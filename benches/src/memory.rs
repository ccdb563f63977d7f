//! Rises in resident memory, each from a fresh process.

use std::sync::Barrier;
use std::thread;

use serde::{Deserialize, Serialize};
use traceme::trace_me;

use crate::measure::{PROCESSES, argument, in_child};
use crate::resident::{self, MIB};
use crate::scopes::{SCOPES, Shape, assert_holds, start};
use crate::table::Table;

const THREADS: usize = 1000;
const SCOPES_PER_THREAD: usize = 10;
const LARGE_CAPTURE_MILLIONS: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct BytesPerScope {
    /// Once all are recorded.
    held: f64,
    /// At the highest point up to the end of saving.
    peak: f64,
}

#[derive(Serialize, Deserialize)]
pub struct IdleBytes {
    /// Once a capture has started.
    started: f64,
    /// Once a large capture's profile has been dropped.
    kept: f64,
}

pub fn print() {
    let mut per_scope = Table::default();
    let mut totals = Table::default();
    for _ in 0..PROCESSES {
        for shape in Shape::ALL {
            let bytes: BytesPerScope = in_child("memory", &[&argument(&shape)]);
            per_scope.add("held while recording", shape.label(), bytes.held);
            per_scope.add("added at the peak of stop, group and save", shape.label(), bytes.peak - bytes.held);
        }
        let threads: f64 = in_child("threads", &[]);
        let idle: IdleBytes = in_child("idle", &[]);
        totals.add("a capture with no scopes yet", "MiB", idle.started / MIB);
        totals.add("1,000 live threads with ten scopes each, stacks included", "MiB", threads / MIB);
        totals.add(&format!("kept after a capture of {LARGE_CAPTURE_MILLIONS}M scopes"), "MiB", idle.kept / MIB);
    }
    per_scope.print("bytes per scope", 1);
    totals.print("resident memory", 1);
}

pub fn capture(shape: Shape) -> BytesPerScope {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let before = resident::now();
    let tracer = start();
    shape.record_in_steps();
    let held = resident::now() - before;
    let profile = tracer.stop();
    profile.save(directory.path().join("bench.xplane.pb")).expect("a saved trace");
    assert_holds(&profile, SCOPES);
    let peak = resident::peak() - before;
    BytesPerScope { held: held / SCOPES as f64, peak: peak / SCOPES as f64 }
}

pub fn live_threads() -> f64 {
    let before = resident::now();
    let tracer = start();
    let all_have_recorded = Barrier::new(THREADS + 1);
    let measured = Barrier::new(THREADS + 1);
    let held = thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                for _ in 0..SCOPES_PER_THREAD {
                    trace_me!("scope");
                }
                all_have_recorded.wait();
                measured.wait();
            });
        }
        all_have_recorded.wait();
        let held = resident::now();
        measured.wait();
        held
    });
    assert_holds(&tracer.stop(), SCOPES_PER_THREAD * THREADS);
    held - before
}

pub fn idle() -> IdleBytes {
    let before = resident::now();
    let tracer = start();
    let started = resident::now() - before;
    for _ in 0..LARGE_CAPTURE_MILLIONS {
        Shape::Static.record_in_steps();
    }
    assert_holds(&tracer.stop(), LARGE_CAPTURE_MILLIONS * SCOPES);
    IdleBytes { started, kept: resident::now() - before }
}
