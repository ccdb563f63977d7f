//! The arguments of the commands.

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use crate::stats::OpQuery;
use clap::Args;
use serde::Serialize;

use super::failure::Outcome;
use super::output;
use super::period::PeriodArgs;
use super::step_choice::StepArgs;

#[derive(Args)]
pub struct ViewArgs {
    /// Trace files, one per host; a directory of them; or a log directory, for its newest run
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub period: PeriodArgs,
    /// Print JSON, with times in nanoseconds
    #[arg(long)]
    pub json: bool,
    /// Print long names whole
    #[arg(long)]
    pub wide: bool,
}

impl ViewArgs {
    /// Prints `data` as JSON, or else `shown` as text.
    pub fn print(&self, data: &impl Serialize, shown: &impl Display) -> Outcome {
        if self.json { output::print_json(data) } else { output::print_text(&self.fitted(shown)) }
    }

    pub fn fitted(&self, shown: &impl Display) -> String {
        output::fitted(shown, self.wide)
    }
}

#[derive(Args)]
pub struct ConversionArgs {
    #[command(flatten)]
    pub view: ViewArgs,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
}

#[derive(Args)]
pub struct SymbolArgs {
    /// Name sampled functions from this unstripped copy of the program or a library; may be repeated
    #[arg(long = "symbols", value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

/// What tells the rows of ops apart.
#[derive(Args)]
pub struct KeyArgs {
    /// A row for each path of scopes
    #[arg(long)]
    pub tree: bool,
    /// As --tree, with siblings of one name numbered in order, as in layer#2
    #[arg(long, visible_alias = "numbered")]
    pub number: bool,
    /// A row for each value of these arguments, which a scope also takes from those round it
    #[arg(long, value_name = "KEY", visible_alias = "by", value_delimiter = ',')]
    pub split_by: Vec<String>,
    /// With --split-by: one row for each value, whatever the op
    #[arg(long, requires = "split_by", conflicts_with_all = ["tree", "number"])]
    pub roll_up: bool,
}

impl KeyArgs {
    pub fn is_by_name(&self) -> bool {
        !self.tree && !self.number && self.split_by.is_empty()
    }

    pub fn apply(&self, mut query: OpQuery) -> OpQuery {
        for key in &self.split_by {
            query = query.split_by(key);
        }
        if self.number {
            query.numbered_tree()
        } else if self.tree {
            query.tree()
        } else if self.roll_up {
            query.roll_up()
        } else {
            query
        }
    }
}

#[derive(Args)]
pub struct GroupArgs {
    /// A trace file, a directory of them, or a log directory
    #[arg(value_name = "IN")]
    pub input: PathBuf,
    /// The file to write, which may be the same; or, for several hosts, a directory
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    #[command(flatten)]
    pub period: PeriodArgs,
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
pub struct CriticalPathArgs {
    #[command(flatten)]
    pub view: ViewArgs,
    #[command(flatten)]
    pub steps: StepArgs,
    /// Only steps of this kind. It may be one that lies inside other steps, such as the tokens of requests
    #[arg(long, value_name = "NAME")]
    pub kind: Option<String>,
    /// Tell ops apart by these arguments, such as node,partition, which a scope also takes from those round it
    #[arg(long, value_name = "KEY", visible_alias = "by", value_delimiter = ',')]
    pub split_by: Vec<String>,
    /// With --json: the ops' ranking, slow steps and straggler instead of each step's path
    #[arg(long, requires = "json", conflicts_with = "steps")]
    pub summary: bool,
    #[command(flatten)]
    pub symbols: SymbolArgs,
}

#[derive(Args)]
pub struct DiffArgs {
    /// A trace file, a directory of them, or a log directory, for all of its runs
    #[arg(required_unless_present_any = ["all_before", "all_after"], conflicts_with_all = ["all_before", "all_after"])]
    before: Option<PathBuf>,
    /// The same, for the runs to compare with those
    #[arg(required_unless_present_any = ["all_before", "all_after"])]
    after: Option<PathBuf>,
    /// Several such paths, in place of BEFORE
    #[arg(long = "before", value_name = "PATH", num_args = 1.., requires = "all_after")]
    all_before: Vec<PathBuf>,
    /// Several such paths, in place of AFTER
    #[arg(long = "after", value_name = "PATH", num_args = 1.., requires = "all_before")]
    all_after: Vec<PathBuf>,
    /// Only the last N runs of each side, which in a directory are the newest
    #[arg(long, value_name = "N")]
    pub runs: Option<NonZeroUsize>,
    #[command(flatten)]
    pub keys: KeyArgs,
    /// Print long names whole
    #[arg(long)]
    pub wide: bool,
    #[command(flatten)]
    pub period: PeriodArgs,
    /// Print JSON, with times in nanoseconds
    #[arg(long)]
    pub json: bool,
    /// Exit with 3 if step time (median, mean or tail) surely grew by more, 0 if it surely did not, and otherwise 4
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    pub fail_above: Option<f64>,
}

impl DiffArgs {
    pub fn paths_before(&self) -> &[PathBuf] {
        if self.before.is_some() { self.before.as_slice() } else { &self.all_before }
    }

    pub fn paths_after(&self) -> &[PathBuf] {
        if self.after.is_some() { self.after.as_slice() } else { &self.all_after }
    }
}

#[derive(Args)]
pub struct ReportArgs {
    #[command(flatten)]
    pub conversion: ConversionArgs,
    #[command(flatten)]
    pub steps: StepArgs,
    #[command(flatten)]
    pub symbols: SymbolArgs,
}

#[derive(Args)]
pub struct ExportArgs {
    #[command(flatten)]
    pub conversion: ConversionArgs,
    #[command(flatten)]
    pub steps: StepArgs,
    /// Only events that last at least this long, such as 10us
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub min_duration: Option<Duration>,
    #[command(flatten)]
    pub symbols: SymbolArgs,
}

#[derive(Args)]
pub struct CaptureArgs {
    /// Each program's HOST:PORT
    #[arg(required = true, value_name = "ADDRESS", value_delimiter = ',', value_parser = host_and_port)]
    pub addresses: Vec<String>,
    /// A log directory, which gets a new run; or, for one address, a .xplane.pb file
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// How long to record, from 1ms to 5min
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = capture_duration)]
    pub duration: Duration,
    /// Record events of this level and below
    #[arg(long, value_name = "N", default_value_t = 2)]
    pub level: u8,
    /// Print JSON: each address with its output and events, or its error
    #[arg(long)]
    pub json: bool,
}

fn host_and_port(text: &str) -> Result<String, &'static str> {
    match text.rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok() => Ok(text.into()),
        _ => Err("give HOST:PORT, such as localhost:9012 or [::1]:9012"),
    }
}

fn capture_duration(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_millis(1)..=crate::server::limits::LONGEST_CAPTURE;
    match humantime::parse_duration(text) {
        Ok(duration) if allowed.contains(&duration) => Ok(duration),
        _ => Err("give a time from 1ms to 5min, such as 500ms or 2s"),
    }
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    match text.trim_end_matches('%').parse::<f64>() {
        Ok(number) if number.is_finite() && number >= 0.0 => Ok(number),
        _ => Err("give a percentage of 0 or more, such as 5"),
    }
}
