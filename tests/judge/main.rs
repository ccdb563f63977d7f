//! The judge makes programs from seeds, plants one trouble in each, and scores what traceme says of it.
//!
//! With no arguments it is a small test in virtual time, which gives the same result under any load.
//! It also has commands, each with a `--help`:
//!
//! ```sh
//! cargo test --features rayon,stream,tokio,tracing --test judge -- score --family native --count 300 --show 3
//! cargo test --features rayon,stream,tokio,tracing --test judge -- show native virtual longer 17
//! ```
//!
//! A seed goes through `generate`, `run`, `truth` and `score`, in that order.
//!
//! Programs nest sequences, joins, selects, timeouts, spawns, blocking jobs, streams, channels, locks, batches and
//! background tasks, on one worker or several, and their steps may overlap. A plant is a longer call in some, most or
//! all steps, more calls, skew, a worker that other work takes, a hang or an overload. A program counts only if the
//! judge's own clock shows that the plant lengthened its steps, or, with no plant, that its steps are even. A few runs
//! that the machine disturbed are left out.

mod args;
mod campaign;
mod checks;
mod child;
mod clock;
mod functions;
mod generate;
mod ops;
mod program;
mod random;
mod report;
mod run;
#[path = "../recording/runner.rs"]
mod runner;
mod score;
mod shrink;
mod tally;
mod trial;
mod truth;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::args::Command;

fn main() -> ExitCode {
    if !std::env::args().nth(1).is_some_and(|word| Command::has_subcommand(&word)) {
        return checks::run();
    }
    match Command::parse() {
        Command::Score(options) if campaign::score(&options) => {}
        Command::Score(_) => {
            println!("\nThe targets are 99% right, at most 0.5% wrong, and 99% quiet. Some score is below them.");
            return ExitCode::FAILURE;
        }
        Command::Functions(options) if functions::score(&options) => {}
        Command::Functions(_) => return ExitCode::FAILURE,
        Command::Show { case, whole, save } => report::show(case, whole, &save),
        Command::Verdict(case) => child::print_verdict(case),
    }
    ExitCode::SUCCESS
}
