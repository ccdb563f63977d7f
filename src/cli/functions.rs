//! `functions`.

use std::cmp::Reverse;

use clap::{Args, ValueEnum};

use super::args::{SymbolArgs, ViewArgs};
use super::failure::Outcome;
use super::input::Input;
use super::output;
use super::step_choice::StepArgs;
use crate::base::text::counted;
use crate::render::functions::FunctionRows;
use crate::stats::{FunctionQuery, FunctionTable};

/// A program has thousands of functions, and a terminal shows about this many lines.
const ROWS_SHOWN: usize = 30;

#[derive(Args)]
pub struct FunctionsArgs {
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    steps: StepArgs,
    /// Only threads whose name contains TEXT
    #[arg(long, value_name = "TEXT")]
    thread: Option<String>,
    /// Only samples inside an op whose name contains TEXT
    #[arg(long, value_name = "TEXT")]
    op: Option<String>,
    /// Only functions whose name contains TEXT
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
    /// Every function, with those of the standard library and of idle threads
    #[arg(long)]
    all: bool,
    /// The largest first
    #[arg(long, value_name = "COLUMN", default_value = "self")]
    sort: Column,
    /// Only the first N rows [default: 30; with --json, all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    symbols: SymbolArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Column {
    #[value(name = "self")]
    SelfTime,
    Cpu,
    Blocked,
    Samples,
}

pub fn run(args: &FunctionsArgs) -> Outcome {
    let input = Input::with_steps(&args.view.paths, &args.view.period, args.steps.selector().as_ref())?
        .with_symbols(&args.symbols);
    let query = query(args);
    let mut table = FunctionTable::default();
    for of_host in input.map_and_warn(|_, profile| FunctionTable::of(&profile, &query))? {
        table.merge(of_host);
    }
    for missing in table.missing() {
        output::note(&missing.to_string());
    }
    if table.lost() > 0 {
        output::warn(&format!("the table lacks {} that were lost or torn", counted(table.lost(), "sample")));
    }

    let mut rows = table.rows();
    match args.sort {
        Column::SelfTime => {}
        Column::Cpu => rows.sort_by_key(|row| Reverse(row.cpu)),
        Column::Blocked => rows.sort_by_key(|row| Reverse(row.blocked)),
        Column::Samples => rows.sort_by_key(|row| Reverse(row.samples)),
    }
    let count = rows.len();
    rows.truncate(args.top.unwrap_or(if args.view.json { count } else { ROWS_SHOWN }));
    args.view.print(&rows, &FunctionRows(&rows))?;
    if count == 0 {
        output::note("No sampled function matches.");
    } else if args.top.is_none() && rows.len() < count {
        output::note(&format!("These are the first of {}; --top shows more.", counted(count, "function")));
    }
    Ok(())
}

fn query(args: &FunctionsArgs) -> FunctionQuery {
    let mut query = FunctionQuery::default();
    if let Some(steps) = args.steps.selector() {
        query = query.step(steps);
    }
    if let Some(thread) = &args.thread {
        query = query.thread(thread);
    }
    if let Some(op) = &args.op {
        query = query.op(op);
    }
    if let Some(name) = &args.name {
        query = query.name(name);
    }
    if args.all { query.all() } else { query }
}
