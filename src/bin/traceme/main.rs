//! The `traceme` command.

mod args;
mod convert;
mod explain;
mod export;
mod output;
mod report;
mod run;
mod tables;

use std::io;
use std::process::ExitCode;

use clap::Parser;

use crate::args::Command;

/// Why a command did not finish.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Trace(#[from] traceme::Error),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    #[error("{0}")]
    Request(String),
    /// Not an error: the answer to `--fail-above`.
    #[error("{0}")]
    Gate(String),
}

type Outcome<T = ()> = Result<T, Failure>;

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Summary(view) => tables::summary(&view),
        Command::Ops(ops) => tables::ops(&ops),
        Command::Steps(steps) => tables::steps(&steps),
        Command::CriticalPath(path) => explain::critical_path(&path),
        Command::Diff(diff) => explain::diff(&diff),
        Command::Report(job) => report::run(&job),
        Command::Group(group) => convert::group(&group),
        Command::Export(job) => export::run(&job),
        Command::OpStats(job) => convert::op_stats(&job),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has what it wanted, as with `| head`.
        Err(Failure::Output(cause) | Failure::Trace(traceme::Error::Write { cause, .. }))
            if cause.kind() == io::ErrorKind::BrokenPipe =>
        {
            ExitCode::SUCCESS
        }
        Err(Failure::Gate(verdict)) => {
            output::note(&format!("failed: {verdict}"));
            ExitCode::from(3)
        }
        Err(failure) => {
            output::note(&format!("error: {failure}"));
            ExitCode::FAILURE
        }
    }
}
