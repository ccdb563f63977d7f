//! Steps of seven scopes on one thread, as of a server whose requests are short.

use traceme::{trace_me, trace_step};

pub const EVENTS_PER_STEP: usize = 7;

const ROUTES: [&str; 3] = ["/users", "/orders", "/search"];

pub fn run(steps: usize) {
    for number in 0..steps {
        trace_step!("request", number, route = ROUTES[number % ROUTES.len()]);
        {
            trace_me!("parse", bytes = 200 + number % 1000);
        }
        {
            trace_me!("handle");
            for shard in 0..2 {
                trace_me!("look up", shard);
            }
            trace_me!("render");
        }
        trace_me!("reply");
    }
}
