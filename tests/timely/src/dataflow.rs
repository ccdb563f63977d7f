//! A dataflow of four operators, with an exchange of data before two of them.

use std::time::{Duration, Instant};

use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::{Exchange, Input, Operator, Probe};
use timely::dataflow::{InputHandle, ProbeHandle, Stream};
use timely::worker::Worker;
use traceme::trace_step;

use crate::glue;

pub const OPERATORS: [&str; 4] = ["parse", "enrich", "join", "count"];
pub const EPOCHS: u64 = 30;
/// A multiple of every number of workers, so that each gets an equal share.
const RECORDS: u64 = 12;
const RECORD_TIME: Duration = Duration::from_micros(50);
/// For each record, so an epoch takes 60 ms longer.
const SLOW_RECORD_TIME: Duration = Duration::from_micros(5050);

/// One operator is slow on one worker, in two epochs.
#[derive(Clone, Copy, Debug)]
pub struct Plant {
    pub operator: &'static str,
    pub worker: usize,
    pub epochs: [u64; 2],
}

pub fn run(workers: usize, plant: Plant) {
    let guards = timely::execute(timely::Config::process(workers), move |worker| run_worker(worker, plant));
    for result in guards.expect("the workers start").join() {
        result.expect("no worker panics");
    }
}

fn run_worker(worker: &mut Worker, plant: Plant) {
    glue::trace_operators(worker);
    let plant = Some(plant).filter(|plant| plant.worker == worker.index());
    let mut input = InputHandle::new();
    let probe = ProbeHandle::new();
    worker.dataflow(|scope| {
        let [parse, enrich, join, count] = OPERATORS;
        let parsed = compute(scope.input_from(&mut input).container::<Vec<u64>>(), parse, plant);
        let enriched = compute(parsed.exchange(|record| *record), enrich, plant);
        let joined = compute(enriched, join, plant);
        compute(joined.exchange(|record| *record + 1), count, plant).probe_with(&probe);
    });
    for epoch in 0..EPOCHS {
        trace_step!("epoch", epoch);
        for record in 0..RECORDS {
            input.send(epoch * RECORDS + record);
        }
        input.advance_to(epoch + 1);
        glue::run_while(worker, || probe.less_than(input.time()));
    }
}

type Records<'scope> = Stream<'scope, u64, Vec<u64>>;

/// An operator that spends some time on each record, and passes it on. It has no tracing of its own.
fn compute<'scope>(records: Records<'scope>, name: &'static str, plant: Option<Plant>) -> Records<'scope> {
    records.unary(Pipeline, name, move |_, _| {
        move |input, output| {
            input.for_each_stamp(|stamp, batches| {
                let mut session = output.session(&stamp);
                for record in batches.flat_map(|batch| batch.drain(..)) {
                    let epoch = record / RECORDS;
                    let is_slow = plant.is_some_and(|plant| plant.operator == name && plant.epochs.contains(&epoch));
                    spin(if is_slow { SLOW_RECORD_TIME } else { RECORD_TIME });
                    session.give(record);
                }
            });
        }
    })
}

fn spin(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {
        std::hint::spin_loop();
    }
}
