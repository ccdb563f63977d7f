//! Plants one cause in one of 40 steps, and prints what traceme finds.
//!
//! ```sh
//! cargo run --release --example causes -- --plant lock
//! ```

mod model;
mod service;

use std::error::Error;
use std::hint::black_box;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use traceme::stats::{Analysis, HostAnalysis};
use traceme::{HostTracer, Options};

const STEPS: u64 = 40;
const SLOW_STEP: u64 = 25;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Plant {
    /// Nothing, in the model
    Nothing,
    /// Other threads take the cores
    Preemption,
    /// It waits for a mutex, and no scope says so
    Lock,
    /// It reads a pipe
    Read,
    /// It touches 100 MB of new memory
    PageFaults,
    /// It has twice as many tokens
    Input,
    /// It parses JSON, in a function that has no scope
    Function,
    /// Nothing, in the async service
    NothingAsync,
    /// Another task holds an async mutex
    AsyncLock,
    /// Another task's poll blocks the only worker
    LongPoll,
    /// The batch that serves it is slow
    Batch,
}

#[derive(Parser)]
struct Arguments {
    /// Why step 25 is slow
    #[arg(long, value_enum, default_value = "nothing")]
    plant: Plant,
    /// Also save the trace, for `traceme critical-path` and `report`
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let Arguments { plant, save } = Arguments::parse();
    let tracer = HostTracer::start(Options::default())?;
    match plant {
        Plant::NothingAsync | Plant::AsyncLock | Plant::LongPoll | Plant::Batch => service::run(plant)?,
        _ => model::run(plant)?,
    }
    let profile = tracer.stop();
    for finding in Analysis::new(vec![HostAnalysis::of("localhost", &profile)]).findings() {
        println!("{finding}");
    }
    if let Some(path) = save {
        profile.save(path)?;
    }
    Ok(())
}

/// A fixed amount of arithmetic: in a release build, roughly this many microseconds of it.
fn compute(microseconds: u64) {
    let mut value = 1.0_f64;
    for _ in 0..microseconds * 250 {
        value = black_box(value * 0.999 + 0.5);
    }
}
