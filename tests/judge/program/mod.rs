//! What a generated program is: the tree that each step runs, the work beside the steps, and how steps arrive.

mod node;
mod plant;
mod show;
mod survey;

use std::time::Duration;

pub use node::*;
pub use plant::{Change, Plant, PlantKind};
pub use survey::Place;

/// The name of every step's root.
pub const ROOT: &str = "request";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Family {
    /// Tokio, with traceme's own tasks and helpers.
    Native,
    /// Tokio, with `tracing`'s spans and traceme's layer alone.
    Tracing,
    /// traceme's `ThreadPool` and its helpers for rayon.
    Threads,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub family: Family,
    /// Of the runtime, or of each pool. Tokio with 0 is its current-thread runtime.
    pub workers: usize,
    pub steps: usize,
    pub arrivals: Arrivals,
    /// How the root of an async step is written.
    pub root: Form,
    /// Whether an async step is spawned, or awaited in `block_on`.
    pub spawns_steps: bool,
    pub locks: Vec<Lock>,
    pub body: Node,
    pub background: Vec<Background>,
    pub ops: Vec<Op>,
    pub plant: Plant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrivals {
    /// Each client waits for its step, pauses, and begins its next.
    Clients { clients: usize, pause: Duration },
    /// Steps begin on time, whether or not earlier ones have ended. The gap before a planted step is its own.
    Timed { gap: Duration, planted_gap: Duration },
}

#[derive(Clone, Copy, Debug)]
pub enum Lock {
    Mutex,
    ReadWrite,
    Semaphore(usize),
}

/// A task or thread that is in no step, and runs its body again and again.
#[derive(Clone, Debug)]
pub struct Background {
    pub op: Op,
    pub role: Role,
    pub body: Node,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The op is either the whole loop or each turn.
    Periodic { pause: Duration, op_is_loop: bool },
    /// Answers all the requests that have come. The op is each batch, which consumes their links.
    Batcher { linger: Duration },
    /// Answers one request at a time, with no links. The op is the whole loop.
    Actor,
    /// Drains a bounded channel, and answers nothing. The op is the whole loop.
    Sink { capacity: usize },
}

impl Program {
    /// When a step is due, from the start of the run, if arrivals are timed.
    pub fn due(&self, step: usize) -> Duration {
        let Arrivals::Timed { gap, planted_gap } = self.arrivals else {
            return Duration::ZERO;
        };
        (1..=step).map(|step| if self.plant.steps.contains(&step) { planted_gap } else { gap }).sum()
    }

    /// How many of the timed steps are awaited, before the capture ends.
    pub fn awaited_steps(&self) -> usize {
        match self.plant.change {
            Change::Hang(_) => 0,
            Change::Flood(steps) => steps,
            _ => self.steps,
        }
    }

    /// The same program with nothing planted.
    pub fn healthy(&self) -> Self {
        Self { plant: Plant::nothing(), ..self.clone() }
    }
}
