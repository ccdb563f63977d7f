//! `report`.

use crate::export::Report;
use serde_json::json;

use super::args::{ReportArgs, ViewArgs};
use super::failure::Outcome;
use super::input::{Input, protect_traces_from};
use super::output;

pub fn run(ReportArgs { conversion: args, steps, symbols }: &ReportArgs) -> Outcome {
    let steps = steps.selector();
    let input = Input::with_steps(&args.view.paths, &args.view.period, steps.as_ref())?.with_symbols(symbols);
    protect_traces_from(&args.output)?;
    let bar = output::progress("reading", input.host_count());
    let mut report = match steps {
        Some(steps) => Report::of_step(&input.hosts, steps, || bar.inc(1))?,
        None => Report::of_hosts(&input.hosts, || bar.inc(1))?,
    };
    drop(bar);
    report.set_input(&input_arguments(&args.view, &input));
    report.save(&args.output)?;

    output::notes(report.notes());
    let facts = json!({ "findings": report.findings(), "left_out": report.left_out() });
    output::wrote(args.view.json, &args.output, facts, "open it in a browser")
}

/// The arguments that read the same traces again, even once a log directory has a newer run.
fn input_arguments(view: &ViewArgs, input: &Input) -> Vec<String> {
    let mut arguments = Vec::new();
    for path in &view.paths {
        let mut newest_runs = input.hosts.runs_found.iter().filter_map(|runs| runs.first());
        let run = newest_runs.find(|run| run.starts_with(path));
        arguments.push(run.unwrap_or(path).display().to_string());
    }
    arguments.extend(view.period.to_arguments());
    arguments
}
