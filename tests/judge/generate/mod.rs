//! Makes a program from a seed.

mod parts;
mod plants;
mod tasks;
mod threads;

use std::time::Duration;

use self::parts::Parts;
use crate::clock::Time;
use crate::program::{Arrivals, Family, Form, Plant, PlantKind, Program};
use crate::random::Random;

/// With more work in a step, a program would take over half a second in real time.
const MOST_WORK: Duration = Duration::from_millis(24);

/// How often each kind is drawn. A slower leaf is the commonest trouble, and has the most places to be in.
const WEIGHTS: [(usize, PlantKind); 9] = [
    (10, PlantKind::Longer),
    (1, PlantKind::LongerMost),
    (3, PlantKind::LongerAll),
    (2, PlantKind::MoreCalls),
    (1, PlantKind::Skew),
    (1, PlantKind::FewerWorkers),
    (1, PlantKind::Stuck),
    (1, PlantKind::Overloaded),
    (1, PlantKind::Nothing),
];

/// Whether such a program can be run at all. Paused Tokio has only one worker.
pub fn is_possible(family: Family, time: Time, kind: PlantKind) -> bool {
    kind != PlantKind::FewerWorkers || family == Family::Threads || time == Time::Real
}

pub fn plant_kind(seed: u64, kinds: &[PlantKind]) -> PlantKind {
    let choices: Vec<_> = WEIGHTS.into_iter().filter(|(_, kind)| kinds.contains(kind)).collect();
    Random::new(&[seed]).weighted(&choices)
}

/// A seed gives the same program by every clock, but for Tokio's workers.
pub fn program(family: Family, time: Time, kind: PlantKind, seed: u64) -> Program {
    let mut attempt = 0;
    loop {
        attempt += 1;
        let mut parts = Parts::new(family, Random::new(&[seed, family as u64, kind as u64, attempt]));
        let mut program = healthy_program(&mut parts, kind);
        if program.places().is_empty() || program.serial_work() > MOST_WORK {
            continue;
        }
        if plants::plant(&mut parts, &mut program, kind).is_none() || parts.has_run_out_of_ops() {
            continue;
        }
        if time != Time::Real && family != Family::Threads {
            program.workers = 0;
        }
        program.ops = parts.ops;
        return program;
    }
}

fn healthy_program(parts: &mut Parts, kind: PlantKind) -> Program {
    // These plants bring long work of their own.
    let is_small = matches!(kind, PlantKind::Skew | PlantKind::FewerWorkers | PlantKind::Overloaded);
    let size = parts.random.number(if is_small { 1..=3 } else { 2..=10 });
    // Under overload the workers must be what runs short, and not a lock or a server.
    let may_share = kind != PlantKind::Overloaded;
    let (workers, body) = match parts.family {
        Family::Threads => (parts.random.pick(&[1, 2, 2, 3, 4]), threads::body(parts, size, may_share)),
        _ => (parts.random.pick(&[0, 0, 1, 2, 2, 4]), tasks::body(parts, size, may_share)),
    };
    let clients = parts.random.pick(&[1, 1, 2, 3]);
    Program {
        family: parts.family,
        workers,
        steps: parts.random.number(12..=20),
        arrivals: Arrivals::Clients { clients, pause: parts.random.micros(0..=2000) },
        root: parts.random.pick(&[Form::AsyncFn, Form::Wrapped]),
        spawns_steps: parts.random.percent(75),
        locks: parts.locks.clone(),
        body,
        background: std::mem::take(&mut parts.background),
        ops: Vec::new(),
        plant: Plant::nothing(),
    }
}
