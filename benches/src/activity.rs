//! What it costs to be ready for a hang: activities, the list of queued jobs and the flight recorder.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Barrier, mpsc};
use std::thread;

use traceme::{HostTracer, Options, ThreadPool, activity, watch};

use crate::measure::{in_child, median, ns_each};
use crate::memory::{MIB, resident};
use crate::scopes::{Driver, Loop, SCOPES, Shape, assert_holds, start, texts};
use crate::table::{Table, print_against_floor};

const RING_BYTES: usize = 4 << 20;
const WRAPS: [usize; 3] = [10, 100, 1000];

pub fn print() {
    print_against_floor("ns each", 7, |table| {
        table.add("disabled scope, 3 arguments", "1 thread", ns_each(SCOPES, || Shape::Arguments.record()));
        activity::set_level(0);
        table.add("disabled activity", "1 thread", on_threads(1, activities));
        activity::set_level(1);
        for (threads, column) in [(1, "1 thread"), (2, "2 threads")] {
            table.add("activity", column, on_threads(threads, activities));
            assert!(activity::snapshot() == Default::default(), "none is left open, and none was refused");
            let tracer = start();
            table.add("activity during a capture", column, on_threads(threads, activities));
            assert_holds(&tracer.stop(), threads * SCOPES);
            table.add("scope in a wrapping ring", column, in_ring(threads));
        }
        for (level, row) in [(0, "empty pool job, not listed"), (1, "empty pool job, listed while queued")] {
            activity::set_level(level);
            table.add(row, "2 threads", pool_job());
        }
    });
    let mut table = Table::default();
    for (wraps, bytes) in WRAPS.into_iter().zip(in_child::<3>(&["wraps"])) {
        table.add("a ring of 4 MiB", &format!("after {wraps} wraps"), bytes / MIB);
    }
    table.print("resident MiB", |samples| format!("{:.2}", median(samples)));
}

fn activities() {
    let texts = texts();
    Loop.run(|index| watch!("activity", index, op = texts[index % texts.len()]).end());
}

/// Nanoseconds per item on the slowest of `threads` threads that each do `work` at once.
fn on_threads(threads: usize, work: impl Fn() + Sync) -> f64 {
    let barrier = Barrier::new(threads);
    let time = || {
        barrier.wait();
        ns_each(SCOPES, &work)
    };
    thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(time)).collect();
        others.into_iter().fold(time(), |slowest, other| slowest.max(other.join().expect("a timed thread")))
    })
}

fn ring() -> HostTracer {
    HostTracer::start(Options::default().keep_latest(true).memory_limit(RING_BYTES)).expect("no other capture")
}

fn assert_wrapped(ring: HostTracer, events: usize) {
    let profile = ring.stop();
    assert!(profile.overwritten() > 0 && profile.dropped() == 0, "the ring wrapped, and dropped nothing");
    assert_eq!(profile.events().len() + profile.overwritten() as usize, events, "events kept or overwritten");
}

fn in_ring(threads: usize) -> f64 {
    let ring = ring();
    // So that all of the timed scopes go where older ones were.
    Shape::Static.record();
    let ns = on_threads(threads, || Shape::Static.record());
    assert_wrapped(ring, (1 + threads) * SCOPES);
    ns
}

/// From queueing to running, in batches that the list has room for.
fn pool_job() -> f64 {
    const BATCH: usize = 1000;
    static RUN: AtomicUsize = AtomicUsize::new(0);
    let (pool, (done, is_done)) = (ThreadPool::new("worker", 1).expect("a pool"), mpsc::channel());
    let ns = ns_each(SCOPES, || {
        for done in std::iter::repeat_n(done, SCOPES / BATCH) {
            (1..BATCH).for_each(|_| pool.spawn(|| _ = RUN.fetch_add(1, Relaxed)));
            pool.spawn(move || done.send(()).expect("a waiting thread"));
            is_done.recv().expect("the batch's last job");
        }
    });
    assert_eq!(RUN.swap(0, Relaxed), SCOPES - SCOPES / BATCH, "jobs run");
    ns
}

/// The rise in resident bytes after at least each of `WRAPS`.
pub fn wraps() -> [f64; 3] {
    const SCOPE_BYTES: usize = 24;
    let (before, ring, mut scopes) = (resident(), ring(), 0);
    let rises = WRAPS.map(|wraps| {
        while scopes * SCOPE_BYTES < wraps * RING_BYTES {
            Shape::Static.record_in_steps();
            scopes += SCOPES;
        }
        resident() - before
    });
    assert_wrapped(ring, scopes);
    rises
}
