//! `steps`.

use std::cmp::Reverse;

use crate::base::least::keep_least;
use crate::base::time::Time;
use crate::stats::steps::run::{RunStep, RunSteps, StepOnHost};
use crate::stats::{HostSteps, ThreadTimes};
use clap::{Args, ValueEnum};

use super::args::ViewArgs;
use super::failure::Outcome;
use super::input::Input;
use super::output;
use super::step_choice::StepArgs;

/// A table of more steps than this has only the slowest, unless it is told otherwise.
const MOST_BY_DEFAULT: usize = 100;
const SLOWEST_BY_DEFAULT: usize = 20;

#[derive(Args)]
pub struct StepsArgs {
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    steps: StepArgs,
    /// Only steps of this kind. It may be one that lies inside other steps, such as the tokens of requests
    #[arg(long, value_name = "NAME")]
    kind: Option<String>,
    /// The largest first, or for start and name the least [default: start; with --top, duration]
    #[arg(long, value_name = "COLUMN")]
    sort: Option<StepColumn>,
    /// Only the first N [default: all, but of a table of over 100 only 20]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// List every step, also those that some of the hosts that do them together lack
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum StepColumn {
    Start,
    #[value(alias = "time", alias = "total")]
    Duration,
    #[value(alias = "queue-wait", alias = "queue")]
    Queued,
    Jobs,
    Cpu,
    Ready,
    Blocked,
    #[value(alias = "step")]
    Name,
}

pub fn run(args: &StepsArgs) -> Outcome {
    let selector = args.steps.selector();
    let input = Input::with_steps(&args.view.paths, &args.view.period, selector.as_ref())?.of_kind(args.kind.as_ref());
    let by_host = input.map_and_warn(|host, profile| {
        (HostSteps::of(&host.name, &profile), selector.as_ref().map(|selector| selector.pick(&profile.trace)))
    })?;
    let (hosts, picks): (Vec<_>, Vec<_>) = by_host.into_iter().unzip();
    let run = RunSteps::new(hosts);
    let is_picked =
        |step: StepOnHost| picks[step.host_position()].as_ref().is_none_or(|picked| picked[step.position()]);
    let is_wanted = |step: &RunStep| step.hosts().any(is_picked);
    let mut listed: Vec<_> = run.shared().filter(is_wanted).collect();
    let mut unshared: Vec<_> = run.unshared().filter(is_wanted).collect();
    if args.all || selector.is_some() {
        listed.append(&mut unshared);
        listed.sort_by_key(|step| step.hosts().map(StepOnHost::start).min());
    }
    let cut = choose_rows(args, &mut listed);
    let table = run.table(listed, unshared);
    let mut notes = table.notes();
    notes.extend(cut);
    args.view.print(&table.shared, &table)?;
    output::notes(&notes);
    Ok(())
}

/// Returns a note of any that it left out unasked.
fn choose_rows(args: &StepsArgs, rows: &mut Vec<RunStep>) -> Option<String> {
    let count = rows.len();
    let is_cut_by_default = args.top.is_none() && !args.all && !args.view.json && count > MOST_BY_DEFAULT;
    let top = args.top.or(is_cut_by_default.then_some(SLOWEST_BY_DEFAULT));
    let column = args.sort.unwrap_or(if top.is_some() { StepColumn::Duration } else { StepColumn::Start });
    keep_first(rows, column, top.unwrap_or(count));
    let which = if column == StepColumn::Duration { "slowest" } else { "first" };
    is_cut_by_default
        .then(|| format!("These are the {which} {} of {count} steps; use --top N or --all for more.", rows.len()))
}

/// They come in order of their start, which decides between equals.
fn keep_first(rows: &mut Vec<RunStep>, column: StepColumn, count: usize) {
    let time = |step: StepOnHost, part: fn(&ThreadTimes) -> Time| step.thread_times().map(|times| part(times).ps());
    let figure = |step: StepOnHost| match column {
        StepColumn::Start | StepColumn::Name => None,
        StepColumn::Duration => Some(step.duration().ps()),
        StepColumn::Queued => Some(step.queue_wait().ps()),
        StepColumn::Jobs => Some(step.jobs().into()),
        StepColumn::Cpu => time(step, |times| times.cpu),
        StepColumn::Ready => time(step, |times| times.ready),
        StepColumn::Blocked => time(step, |times| times.blocked),
    };
    match column {
        StepColumn::Start => rows.truncate(count),
        StepColumn::Name => keep_least(rows, count, |row| (row.kind(), row.number())),
        _ => keep_least(rows, count, |row| Reverse(row.hosts().map(figure).max())),
    }
}
