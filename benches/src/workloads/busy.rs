//! Programs that keep a core busy, with no scopes. Each works for a given time, and counts what it gets done.

use std::collections::HashMap;
use std::hint::black_box;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

/// The function that a whole stack of the mixed work has, some frames out from where it runs.
pub const MIXED_FUNCTION: &str = "mixed_work";

#[derive(Clone, Copy, ValueEnum)]
pub enum Busy {
    /// JSON, sorting, hashing and recursion, on one thread.
    Mixed,
    /// Two threads on one core hand a turn back and forth.
    Switching,
}

impl Busy {
    /// Works on new threads for `warm_up` and then for `measured`. Returns the pieces of work in a second.
    pub fn rate(self, warm_up: Duration, measured: Duration) -> f64 {
        let run = || match self {
            Self::Mixed => rate_of(warm_up, measured, mixed_work),
            Self::Switching => switching_rate(warm_up, measured),
        };
        thread::scope(|scope| scope.spawn(run).join().expect("a busy thread"))
    }
}

fn rate_of(warm_up: Duration, measured: Duration, mut piece: impl FnMut()) -> f64 {
    let mut repeat_for = |time| {
        let start = Instant::now();
        let mut pieces = 0.0;
        while start.elapsed() < time {
            piece();
            pieces += 1.0;
        }
        pieces / start.elapsed().as_secs_f64()
    };
    repeat_for(warm_up);
    repeat_for(measured)
}

fn scramble(number: u64) -> u64 {
    number.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}

#[inline(never)]
pub fn mixed_work() {
    let mut numbers: Vec<u64> = (0..black_box(2000)).map(scramble).collect();
    let text = serde_json::to_string(&numbers).expect("numbers as JSON");
    black_box(serde_json::from_str::<serde_json::Value>(&text).expect("the same JSON"));
    numbers.sort();
    black_box(numbers.iter().map(|number| (*number, number / 2)).collect::<HashMap<_, _>>());
    black_box(descend(100));
}

#[inline(never)]
fn descend(depth: u64) -> u64 {
    if depth == 0 { compute(10_000) } else { black_box(descend(depth - 1)) + 1 }
}

fn compute(steps: u64) -> u64 {
    (0..steps).fold(1, |number, _| black_box(scramble(number)))
}

/// Counts switches, of which a turn there and back has two.
fn switching_rate(warm_up: Duration, measured: Duration) -> f64 {
    /// With this much work in a turn, there are about 50,000 switches in a second.
    const STEPS: u64 = 18_000;
    let mut one_core = CpuSet::new();
    one_core.set(sched_getcpu());
    sched_setaffinity(None, &one_core).expect("a core to stay on");
    let (ask, asked) = mpsc::channel();
    let (answer, answered) = mpsc::channel();
    let partner = thread::spawn(move || {
        for () in asked {
            answer.send(compute(STEPS)).expect("the first thread waits");
        }
    });
    let rate = rate_of(warm_up, measured, || {
        compute(STEPS);
        ask.send(()).expect("the second thread waits");
        answered.recv().expect("an answer");
    });
    drop(ask);
    partner.join().expect("the second thread");
    2.0 * rate
}
