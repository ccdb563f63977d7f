//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser};
use traceme::stats::StepSelector;

/// Steps and op times from XSpace traces (.xplane.pb) of traceme, TensorFlow or JAX.
#[derive(Parser)]
#[command(
    name = "traceme",
    version,
    after_help = "Exit status: 0 done, 1 error, 2 wrong usage, 3 slower than --fail-above allows."
)]
pub enum Command {
    /// What is in the trace: step times, top ops and losses
    Summary(View),
    /// Count, total, self and waiting time, and percentiles, by op
    Ops(Ops),
    /// Each step's duration and queue wait, and its slowest host
    Steps(Steps),
    /// What set the steps' length, and why the slow ones were slow
    CriticalPath(CriticalPath),
    /// What changed between two runs, per step
    Diff(DiffArgs),
    /// Write findings, charts and timelines as one HTML file that works offline
    Report(Conversion),
    /// Write a trace with its events grouped into steps
    Group(Group),
    /// Write a timeline for Chrome (.json) or Perfetto (.pftrace)
    Export(crate::export::Arguments),
    /// Write XProf's OpStats protobuf, combined over hosts
    OpStats(Conversion),
}

#[derive(Args)]
pub struct View {
    /// Trace files, one per host; a directory of them; or a log directory, for its newest run
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Print JSON, with times in nanoseconds
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Conversion {
    #[command(flatten)]
    pub view: View,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
}

#[derive(Args)]
pub struct Ops {
    #[command(flatten)]
    pub view: View,
    /// Only this step: a number, a range such as 3..7, or a name such as "train 3"
    #[arg(long, allow_negative_numbers = true)]
    pub step: Option<StepSelector>,
    /// Only threads whose name contains TEXT
    #[arg(long, value_name = "TEXT")]
    pub thread: Option<String>,
    /// Only ops whose name contains TEXT
    #[arg(long, value_name = "TEXT")]
    pub name: Option<String>,
    /// A row for each value of this argument
    #[arg(long, value_name = "KEY", visible_alias = "by")]
    pub split_by: Option<String>,
    /// Only the N ops with the most self time
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// Count only what XProf takes for an op, under XProf's names
    #[arg(long, conflicts_with_all = ["step", "thread", "split_by"])]
    pub framework: bool,
}

#[derive(Args)]
pub struct Steps {
    #[command(flatten)]
    pub view: View,
    /// Also list steps that not every host has
    #[arg(long)]
    pub all: bool,
}

#[derive(Args)]
pub struct Group {
    /// A trace file, or a directory with one host's
    #[arg(value_name = "IN")]
    pub input: PathBuf,
    /// The file to write, which may be the same
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// Replace the groups that the file has
    #[arg(long)]
    pub regroup: bool,
    /// Make each event of this name a step; implies --regroup
    #[arg(long, value_name = "NAME")]
    pub root: Option<String>,
    /// Take steps from TensorFlow's own structure before any other; implies --regroup
    #[arg(long, value_name = "KIND", conflicts_with = "root")]
    pub prefer: Option<PreferredRoot>,
    /// Put each CHILD event (* for any) under the PARENT whose argument KEY is equal; implies --regroup
    #[arg(long, num_args = 3, value_names = ["PARENT", "CHILD", "KEY"])]
    pub link: Vec<String>,
    /// Print what was done as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum PreferredRoot {
    LoopIterations,
    AsyncExecutor,
}

#[derive(Args)]
pub struct CriticalPath {
    #[command(flatten)]
    pub view: View,
    /// Show the path of this step: a number, a range such as 3..7, or a name such as "train 3"
    #[arg(long, allow_negative_numbers = true)]
    pub step: Option<StepSelector>,
    /// With --json: the ops' ranking, slow steps and straggler instead of each step's path
    #[arg(long, requires = "json", conflicts_with = "step")]
    pub summary: bool,
}

#[derive(Args)]
pub struct DiffArgs {
    /// A trace file, a directory of them, or a log directory, for its newest run
    pub before: PathBuf,
    /// The same, for the run to compare with it
    pub after: PathBuf,
    /// Print JSON, with times in nanoseconds
    #[arg(long)]
    pub json: bool,
    /// Exit with status 3 if median step time (without steps, total time) grew by more than this
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    pub fail_above: Option<f64>,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or("give a percentage of 0 or more, such as 5")
}
