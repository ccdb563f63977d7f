//! `op-stats`.

use crate::stats::op_stats::OpStats;
use crate::stats::op_stats::step_db::request_kind;
use serde_json::json;

use super::args::ConversionArgs;
use super::failure::Outcome;
use super::input::{Input, protect_traces_from};
use super::output;

const WARNINGS_SHOWN: usize = 20;

pub fn run(args: &ConversionArgs) -> Outcome {
    let input = Input::find(&args.view.paths, &args.view.period)?;
    protect_traces_from(&args.output)?;
    let hosts = input.host_count();
    let bar = output::progress("reading", hosts);
    let stats = OpStats::of_hosts(&input.hosts, || bar.inc(1))?;
    drop(bar);
    stats.save(&args.output)?;

    if let Some(diagnostics) = &stats.diagnostics {
        for note in diagnostics.info.iter().filter(|note| request_kind(note).is_none()).take(WARNINGS_SHOWN) {
            output::note(note);
        }
        let all: Vec<_> = diagnostics.errors.iter().chain(&diagnostics.warnings).collect();
        for warning in all.iter().take(WARNINGS_SHOWN) {
            output::warn(warning);
        }
        if all.len() > WARNINGS_SHOWN {
            output::warn(&format!("{} more are in the file's diagnostics", all.len() - WARNINGS_SHOWN));
        }
    }
    let steps = stats.steps().len();
    let unshared: Vec<_> = stats.unshared_steps().collect();
    let facts = json!({ "hosts": hosts, "steps": steps, "unshared_steps": unshared });
    output::wrote(args.view.json, &args.output, facts, &format!("hosts: {hosts}, steps: {steps}"))
}
