//! All that timely needs to be traced.

use std::collections::HashMap;

use timely::logging::{StartStop, TimelyEvent, TimelyEventBuilder};
use timely::worker::Worker;
use traceme::{trace_range, trace_wait};

/// Records each call of an operator. Call it on each worker, before the dataflow is built.
pub fn trace_operators(worker: &Worker) {
    let (Some(origin), Some(mut loggers)) = (worker.timer(), worker.log_register()) else { return };
    let mut names = HashMap::new();
    // A dataflow or a loop is an operator too, so calls nest.
    let mut starts = Vec::new();
    loggers.insert::<TimelyEventBuilder, _>("timely", move |_, batch| {
        for (elapsed, event) in batch.iter_mut().flat_map(|batch| batch.drain(..)) {
            match event {
                TimelyEvent::Operates(operator) => {
                    names.insert(operator.id, operator.name);
                }
                TimelyEvent::Schedule(call) if call.start_stop == StartStop::Start => starts.push(origin + elapsed),
                TimelyEvent::Schedule(call) => {
                    if let (Some(start), Some(name)) = (starts.pop(), names.get(&call.id)) {
                        trace_range!(start..origin + elapsed, name.as_str(), operator_id = call.id);
                    }
                }
                _ => {}
            }
        }
    });
}

/// Runs the worker for as long as `is_behind` holds. Its time outside operators is time that it waits for its peers.
pub fn run_while(worker: &mut Worker, is_behind: impl FnMut() -> bool) {
    trace_wait!("wait for peers");
    worker.step_or_park_while(None, is_behind);
}
