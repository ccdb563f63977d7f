//! `ops`.

use crate::base::text::counted;
use crate::render::ops::OpRows;
use crate::stats::ops::table::ListedOp;
use crate::stats::{OpColumn, OpQuery, OpTable};
use clap::Args;
use parking_lot::Mutex;

use super::args::{KeyArgs, ViewArgs};
use super::failure::Outcome;
use super::input::Input;
use super::output;
use super::step_choice::StepArgs;

/// Nobody reads a longer table, and laying one out takes kilobytes for each row. JSON is written a row at a time.
const MOST_BY_DEFAULT: usize = 10_000;

#[derive(Args)]
pub struct OpsArgs {
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    steps: StepArgs,
    /// Only threads whose name contains TEXT
    #[arg(long, value_name = "TEXT")]
    thread: Option<String>,
    /// Only ops whose name contains TEXT
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
    #[command(flatten)]
    keys: KeyArgs,
    /// Add this numeric argument's sum for each second of the op's total, such as tokens a second. With a
    /// counting allocator, `allocations` and `allocated_bytes` work too
    #[arg(long, value_name = "ARG")]
    per: Option<String>,
    /// The largest first [default: self; in a tree, total]
    #[arg(long, value_name = "COLUMN")]
    sort: Option<OpColumn>,
    /// Only the first N rows of the devices, and of the hosts [default: 10000; with --json, all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Count only what XProf takes for an op, under XProf's names
    #[arg(long, conflicts_with_all = ["steps", "thread", "split_by", "tree", "number", "per"])]
    framework: bool,
}

pub fn run(args: &OpsArgs) -> Outcome {
    let input = Input::with_steps(&args.view.paths, &args.view.period, args.steps.selector().as_ref())?;
    let query = query(args);
    let table_of = if args.framework { OpTable::of_framework_ops } else { OpTable::of };
    let all_ops = Mutex::new(OpTable::default());
    input.map_and_warn(|_, profile| {
        let ops = table_of(&profile, &query);
        all_ops.lock().merge(ops);
    })?;

    let table = all_ops.into_inner();
    warn_of_unused_keys(args, &table);
    let count = table.len();
    let ops = table.first(args.sort, args.top.unwrap_or(if args.view.json { count } else { MOST_BY_DEFAULT }));
    let rows = ops.iter().copied().map(ListedOp::to_row);
    if args.view.json {
        return output::print_json_list(rows);
    }
    output::print_text(&args.view.fitted(&OpRows { rows: &Vec::from_iter(rows), per: args.per.as_deref() }))?;
    if args.top.is_none() && ops.len() < count {
        output::note(&format!("These are the first of {}; --top or --json shows more.", counted(count, "row")));
    }
    Ok(())
}

fn warn_of_unused_keys(args: &OpsArgs, table: &OpTable) {
    if table.len() == 0 {
        return output::note("No op matches.");
    }
    for key in &args.keys.split_by {
        let has_key = |split: &str| args.keys.split_by.len() == 1 || split.contains(&format!("{key}="));
        if !table.unsorted().any(|row| row.key.split().is_some_and(has_key)) {
            output::warn(&format!("none of these ops has an argument \"{key}\" to split by"));
        }
    }
    if let Some(key) = args.per.as_ref().filter(|_| table.unsorted().all(|row| row.figures().per_second.is_none())) {
        output::warn(&format!("none of these ops has a numeric argument \"{key}\""));
    }
}

fn query(args: &OpsArgs) -> OpQuery {
    let mut query = args.keys.apply(OpQuery::default());
    if let Some(steps) = args.steps.selector() {
        query = query.step(steps);
    }
    if let Some(thread) = &args.thread {
        query = query.thread(thread);
    }
    if let Some(name) = &args.name {
        query = query.name(name);
    }
    if let Some(key) = &args.per {
        query = query.per(key);
    }
    query
}
