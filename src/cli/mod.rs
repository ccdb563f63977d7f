//! The `traceme` command.

mod args;
mod capture;
mod client;
mod completions;
mod critical_path;
mod diff;
mod export;
mod failure;
mod functions;
mod group;
mod help;
mod input;
mod inventory;
mod moment;
mod neighbours;
mod op_stats;
mod ops;
mod output;
mod period;
mod report;
mod run_list;
mod step_choice;
mod steps;
mod summary;
mod top;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use self::args::{
    CaptureArgs, ConversionArgs, CriticalPathArgs, DiffArgs, ExportArgs, GroupArgs, ReportArgs, ViewArgs,
};
use self::completions::CompletionsArgs;
use self::failure::Failure;
use self::functions::FunctionsArgs;
use self::ops::OpsArgs;
use self::steps::StepsArgs;
use self::top::TopArgs;

/// The exit status of a run that is slower than `--fail-above` allows. That of wrong usage, 2, is clap's.
const TOO_SLOW: u8 = 3;
/// That of runs which neither establish that nor rule it out.
const UNDECIDED: u8 = 4;

/// Explains the traces of traceme, TensorFlow and JAX.
#[derive(Parser)]
#[command(name = "traceme", version)]
enum Command {
    /// What is in the trace: step times, top ops and losses
    Summary(ViewArgs),
    /// Count, total, self and waiting time, and percentiles, by op
    Ops(OpsArgs),
    /// Sampled time on a CPU and blocked, by function
    Functions(FunctionsArgs),
    /// Each step's duration and queue wait, and its slowest host
    Steps(StepsArgs),
    /// What set the steps' length, and why the slow ones were slow
    CriticalPath(CriticalPathArgs),
    /// A live view: step rates, top ops, and what each thread has open
    Top(TopArgs),
    /// What changed between runs, per step, and whether that is a regression
    Diff(DiffArgs),
    /// Write findings, charts and timelines as one HTML file that works offline
    Report(ReportArgs),
    /// Write a trace with its events grouped into steps
    Group(GroupArgs),
    /// Write a timeline for Perfetto or Chrome, a profile for pprof, or a table for SQL
    ///
    /// The output's ending chooses the format: .pftrace for Perfetto, .json for Chrome, .pprof, or .parquet. A
    /// DIRECTORY/ gets a Parquet file for each host.
    Export(ExportArgs),
    /// Write XProf's OpStats protobuf, combined over hosts
    OpStats(ConversionArgs),
    /// Record running programs that call traceme::serve, all at the same time
    Capture(CaptureArgs),
    /// Print a script that completes commands and options
    Completions(CompletionsArgs),
}

/// Runs the command with the process's arguments.
pub fn main() -> ExitCode {
    let matches = help::with_topics(Command::command()).get_matches();
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let outcome = match command {
        Command::Summary(args) => summary::run(&args),
        Command::Ops(args) => ops::run(&args),
        Command::Functions(args) => functions::run(&args),
        Command::Steps(args) => steps::run(&args),
        Command::CriticalPath(args) => critical_path::run(&args),
        Command::Top(args) => top::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Group(args) => group::run(&args),
        Command::Export(args) => export::run(&args),
        Command::OpStats(args) => op_stats::run(&args),
        Command::Capture(args) => capture::run(&args),
        Command::Completions(args) => completions::run(&args, Command::command()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) if failure.is_closed_pipe() => ExitCode::SUCCESS,
        Err(Failure::TooSlow) => ExitCode::from(TOO_SLOW),
        Err(Failure::Undecided) => ExitCode::from(UNDECIDED),
        Err(failure) => {
            output::note(&format!("error: {failure}"));
            ExitCode::FAILURE
        }
    }
}
