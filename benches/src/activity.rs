//! What it costs to be ready for a hang: activities, the list of queued jobs and the flight recorder.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;

use traceme::{ThreadPool, activity, watch};

use crate::measure::{PROCESSES, in_child, ns_each, ns_each_on_threads};
use crate::resident::{self, MIB};
use crate::rounds::{Processes, Rounds};
use crate::scopes::{Driver, Loop, SCOPES, Shape, assert_holds, assert_wrapped, start, start_ring, texts};
use crate::table::Table;

const RING_BYTES: usize = 4 << 20;
const WRAPS: [usize; 3] = [10, 100, 1000];

pub fn print() {
    Processes::run("activity").print_ratios("each");
    print_ring_memory();
}

pub fn rounds() -> Rounds {
    Rounds::after_warm_up(3, |table| {
        activity::set_level(0);
        table.add("disabled activity", "1 thread", ns_each_on_threads(1, SCOPES, activities));
        activity::set_level(1);
        for (threads, column) in [(1, "1 thread"), (2, "2 threads")] {
            table.add("activity", column, ns_each_on_threads(threads, SCOPES, activities));
            assert!(activity::snapshot() == Default::default(), "none is left open, and none was refused");
            let tracer = start();
            table.add("activity during a capture", column, ns_each_on_threads(threads, SCOPES, activities));
            assert_holds(&tracer.stop(), threads * SCOPES);
        }
        for (level, row) in [(0, "empty pool job, not listed"), (1, "empty pool job, listed while queued")] {
            activity::set_level(level);
            table.add(row, "2 threads", pool_job());
        }
    })
}

fn print_ring_memory() {
    let mut table = Table::default();
    for _ in 0..PROCESSES {
        let rises: Vec<f64> = in_child("wraps", &[]);
        for (wraps, bytes) in WRAPS.into_iter().zip(rises) {
            table.add("a ring of 4 MiB", &format!("after {wraps} wraps"), bytes / MIB);
        }
    }
    table.print("resident MiB", 1);
}

fn activities() {
    let texts = texts();
    Loop.run(|index| watch!("activity", index, op = texts[index % texts.len()]).end());
}

/// From queueing to running, in batches that the list has room for.
fn pool_job() -> f64 {
    const BATCH: usize = 1000;
    static RUN: AtomicUsize = AtomicUsize::new(0);
    let pool = ThreadPool::new("worker", 1).expect("a pool");
    let (done, is_done) = mpsc::channel();
    let ns = ns_each(SCOPES, || {
        for _ in 0..SCOPES / BATCH {
            for _ in 1..BATCH {
                pool.spawn(|| {
                    RUN.fetch_add(1, Relaxed);
                });
            }
            let done = done.clone();
            pool.spawn(move || done.send(()).expect("a waiting thread"));
            is_done.recv().expect("the batch's last job");
        }
    });
    let jobs_run = RUN.swap(0, Relaxed);
    assert_eq!(jobs_run, SCOPES - SCOPES / BATCH);
    ns
}

/// The rise in resident bytes after at least each of `WRAPS`.
pub fn rises_after_wraps() -> Vec<f64> {
    const SCOPE_BYTES: usize = 24;
    let before = resident::now();
    let ring = start_ring(RING_BYTES);
    let mut scopes = 0;
    let mut rises = Vec::new();
    for wraps in WRAPS {
        while scopes * SCOPE_BYTES < wraps * RING_BYTES {
            Shape::Static.record_in_steps();
            scopes += SCOPES;
        }
        rises.push(resident::now() - before);
    }
    assert_wrapped(ring, scopes);
    rises
}
