//! `export`.

use crate::export::{Export, Format};
use serde_json::json;

use super::args::{ConversionArgs, ExportArgs};
use super::failure::Outcome;
use super::input::{Input, protect_traces_from};
use super::output;

pub fn run(args: &ExportArgs) -> Outcome {
    let ConversionArgs { view, output: path } = &args.conversion;
    // A wrong ending is told before any trace is looked for.
    let format = Format::for_output(path)?;
    let input =
        Input::with_steps(&view.paths, &view.period, args.steps.selector().as_ref())?.with_symbols(&args.symbols);
    protect_traces_from(path)?;
    let hosts = input.host_count();
    let bar = output::progress("exporting", hosts);
    let exported = narrowed_export(args).save_hosts(&input.hosts, path, || bar.inc(1))?;
    drop(bar);

    output::notes(exported.period.as_slice());
    output::warnings(&exported.warnings);
    if let Some(note) = exported.left_out.note() {
        output::note(&note);
    }
    if format == Format::Pprof {
        let samples = exported.samples;
        let facts = json!({ "hosts": hosts, "samples": samples });
        return output::wrote(view.json, path, facts, &format!("hosts: {hosts}, samples: {samples}"));
    }
    let steps = exported.steps;
    let events = exported.events;
    let facts = json!({ "hosts": hosts, "steps": steps, "events": events, "left_out": exported.left_out });
    output::wrote(view.json, path, facts, &format!("hosts: {hosts}, steps: {steps}, events: {events}"))
}

fn narrowed_export(args: &ExportArgs) -> Export {
    let mut export = Export::default();
    if let Some(steps) = args.steps.selector() {
        export = export.step(steps);
    }
    if let Some(duration) = args.min_duration {
        export = export.min_duration(duration);
    }
    export
}
