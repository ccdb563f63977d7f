//! Steps of 1,000 events, most of them in a pool's jobs.

use std::sync::{LazyLock, mpsc};

use traceme::{ThreadPool, trace_me, trace_step, trace_wait};

const WORKERS: usize = 4;
const JOBS: usize = 83;
const TILES: usize = 4;
/// The pool's listener adds these to each job.
const MARKERS: usize = 3;
/// Those of `step` itself.
const DRIVER_SCOPES: usize = 4;
const SCOPES_PER_JOB: usize = 1 + 2 * TILES;

pub const SCOPES_PER_STEP: usize = DRIVER_SCOPES + JOBS * SCOPES_PER_JOB;
pub const EVENTS_PER_STEP: usize = SCOPES_PER_STEP + JOBS * MARKERS;
pub const STEPS_PER_MILLION: usize = 1_000_000 / EVENTS_PER_STEP;

static NODES: LazyLock<Vec<String>> =
    LazyLock::new(|| (0..JOBS).map(|job| format!("model/layer{}/dense{}", job / 4, job % 4)).collect());

pub fn run(steps: usize) {
    let pool = ThreadPool::new("worker", WORKERS).expect("a pool");
    for number in 0..steps {
        step(&pool, number);
    }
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
    for _ in 0..JOBS {
        finished.recv().expect("a finished job");
    }
}

fn node(job: usize) {
    trace_me!(NODES[job].as_str(), job, bytes = 4096 * job, dtype = ["f32", "bf16"][job % 2]);
    for tile in 0..TILES {
        trace_me!("tile", tile);
        trace_me!("multiply");
    }
}
