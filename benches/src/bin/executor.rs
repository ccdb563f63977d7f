//! What tracing costs `examples/executor`. A program of its own, as the example's modules expect to be at the root.

#![expect(dead_code, reason = "the example's own `main` and the other benchmarks use the rest")]

#[path = "../../../examples/executor/device.rs"]
mod device;
#[path = "../../../examples/executor/executor.rs"]
mod executor;
#[path = "../../../examples/executor/graph.rs"]
mod graph;
#[path = "../../../examples/executor/matrix.rs"]
mod matrix;
#[path = "../measure.rs"]
mod measure;
#[path = "../../../examples/executor/network.rs"]
mod network;
#[path = "../table.rs"]
mod table;

use std::env;
use std::time::Instant;

use traceme::{HostTracer, Options, ThreadPool, trace_step};

use crate::measure::{PROCESSES, in_child, median, reply};
use crate::table::Table;

const ROUNDS: usize = 101;
const STEPS: u32 = 10;

fn main() {
    if env::args().nth(1).is_some_and(|first| first == "child") {
        return reply(rounds());
    }
    let mut table = Table::default();
    for _ in 0..PROCESSES {
        table.add_medians(&in_child("rounds", &[]), 1.0);
    }
    table.print("a whole program", 1);
}

fn rounds() -> Table {
    let graph = network::build(device::Device::start().expect("a device"));
    let executor = executor::Executor::new(graph, ThreadPool::new("worker", 3).expect("a pool"));
    let microseconds_per_step = || {
        let start = Instant::now();
        for step in 0..STEPS {
            trace_step!("infer", step);
            executor.run(step, network::load_batch(step)).expect("an output");
        }
        start.elapsed().as_secs_f64() * 1e6 / f64::from(STEPS)
    };
    let mut bare = Vec::new();
    let mut ratios = Vec::new();
    let mut controls = Vec::new();
    let mut events = 0;
    for _ in 0..ROUNDS {
        let before = microseconds_per_step();
        let tracer = HostTracer::start(Options::default()).expect("a capture");
        let traced = microseconds_per_step();
        let profile = tracer.stop();
        assert_eq!(profile.steps().len(), STEPS as usize);
        assert_eq!(profile.dropped(), 0);
        events += profile.events().len();
        let after = microseconds_per_step();
        let again = microseconds_per_step();
        bare.push(before);
        ratios.push(traced / before.midpoint(after));
        controls.push(again / after);
    }
    let mut table = Table::default();
    let mut add = |column, figure| table.add("the executor", column, figure);
    add("µs a step", median(&bare));
    add("events a step", (events / ROUNDS / STEPS as usize) as f64);
    add("traced, % of untraced", 100.0 * median(&ratios));
    add("untraced again", 100.0 * median(&controls));
    table
}
