//! The trace that analysis is measured on: a recorded executor, saved ungrouped.

use std::path::Path;
use std::sync::{LazyLock, mpsc};

use traceme::{HostTracer, Options, ThreadPool, trace_me, trace_step, trace_wait};

const WORKERS: usize = 4;
const JOBS: usize = 83;
const TILES: usize = 4;
/// The pool's listener adds these to each job.
const MARKERS: usize = 3;

pub const SCOPES_PER_STEP: usize = 4 + JOBS * (1 + 2 * TILES);
pub const EVENTS_PER_STEP: usize = SCOPES_PER_STEP + JOBS * MARKERS;

static NODES: LazyLock<Vec<String>> =
    LazyLock::new(|| (0..JOBS).map(|job| format!("model/layer{}/dense{}", job / 4, job % 4)).collect());

/// Records this many steps and saves them at `path`.
pub fn save(path: &Path, steps: usize) {
    let pool = ThreadPool::new("worker", WORKERS).expect("a pool");
    let tracer = HostTracer::start(Options::default().group(false).memory_limit(2 << 30)).expect("a capture");
    (0..steps).for_each(|number| step(&pool, number));
    drop(pool);
    let profile = tracer.stop();
    assert_eq!((profile.events().len(), profile.dropped()), (steps * EVENTS_PER_STEP, 0));
    profile.save(path).expect("a saved trace");
}

fn step(pool: &ThreadPool, number: usize) {
    trace_step!("train", number);
    {
        trace_me!("load batch", rows = 64, file = format!("shard-{number}.csv"));
    }
    let (done, finished) = mpsc::channel();
    {
        trace_me!("dispatch");
        for job in 0..JOBS {
            let done = done.clone();
            pool.spawn(move || {
                node(job);
                done.send(()).expect("a waiting step");
            });
        }
    }
    trace_wait!("wait for graph");
    finished.iter().take(JOBS).for_each(drop);
}

fn node(job: usize) {
    trace_me!(NODES[job].as_str(), job, bytes = 4096 * job, dtype = ["f32", "bf16"][job % 2]);
    for tile in 0..TILES {
        trace_me!("tile", tile);
        trace_me!("multiply");
    }
}
