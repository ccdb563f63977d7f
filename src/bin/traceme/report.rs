//! `report`.

use serde_json::json;
use traceme::export::Report;

use crate::args::Conversion;
use crate::run::{Run, progress};
use crate::{Outcome, convert, output};

pub fn run(args: &Conversion) -> Outcome {
    let run = Run::find(&args.view.paths)?;
    run.protect(&args.output)?;
    let bar = progress("reading", run.hosts.list().len());
    let report = Report::of_hosts(&run.hosts, || bar.inc(1))?;
    drop(bar);
    report.save(&args.output)?;

    output::notes(report.notes());
    let facts = json!({ "findings": report.findings(), "left_out": report.left_out() });
    convert::done(args.view.json, &args.output, facts, "open it in a browser")
}
