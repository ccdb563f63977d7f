//! `export`.

use std::time::Duration;

use clap::Args;
use serde_json::json;
use traceme::export::{Export, Format};
use traceme::stats::StepSelector;

use crate::args::Conversion;
use crate::run::{Run, progress};
use crate::{Outcome, convert, output};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    job: Conversion,
    /// Only this step: a number, a range such as 3..7, or a name such as "train 3"
    #[arg(long, allow_negative_numbers = true)]
    step: Option<StepSelector>,
    /// Only events that end at this time or later, counted from the trace's start, such as 1.5s
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    since: Option<Duration>,
    /// Only events that start at this time or earlier
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    until: Option<Duration>,
    /// Only events that last at least this long, such as 10us
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    min_duration: Option<Duration>,
}

pub fn run(args: &Arguments) -> Outcome {
    let Conversion { view, output: path } = &args.job;
    Format::of(path)?;
    let mut export = Export::default();
    export = args.step.iter().cloned().fold(export, Export::step);
    export = args.since.into_iter().fold(export, Export::since);
    export = args.until.into_iter().fold(export, Export::until);
    export = args.min_duration.into_iter().fold(export, Export::min_duration);

    let run = Run::find(&view.paths)?;
    run.protect(path)?;
    let hosts = run.hosts.list().len();
    let bar = progress("exporting", hosts);
    let exported = export.save_hosts(&run.hosts, path, || bar.inc(1))?;
    drop(bar);

    exported.warnings.iter().for_each(|warning| output::note(&format!("warning: {warning}")));
    output::notes(exported.left_out.note().as_slice());
    let (events, steps) = (exported.events, exported.steps);
    let facts = json!({ "hosts": hosts, "steps": steps, "events": events, "left_out": exported.left_out });
    convert::done(view.json, path, facts, &format!("hosts: {hosts}, steps: {steps}, events: {events}"))
}
