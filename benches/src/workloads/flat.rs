//! One thread's scopes, with 200 names and no arguments, in steps of 1,000 events.

use traceme::{trace_me, trace_step};

pub const EVENTS_PER_STEP: usize = 1000;
const NAMES: usize = 200;

pub fn run(steps: usize) {
    let names: Vec<String> = (0..NAMES).map(|op| format!("model/layer{}/dense{}", op / 4, op % 4)).collect();
    for number in 0..steps {
        trace_step!("train", number);
        for name in names.iter().cycle().take(EVENTS_PER_STEP - 1) {
            trace_me!(name.as_str());
        }
    }
}
