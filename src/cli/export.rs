//! `export`.

use std::collections::HashSet;
use std::fs;
use std::path::{self, Path};

use crate::Error;
use crate::base::text::counted;
use crate::export::parquet::ParquetOutput;
use crate::export::{Export, Exported, Format};
use serde_json::json;

use super::args::{ConversionArgs, ExportArgs};
use super::failure::{Failure, Outcome};
use super::input::{Input, protect_traces_from};
use super::output;

/// What an output's path asks for.
#[derive(PartialEq)]
enum Target {
    Viewer(Format),
    ParquetFile,
    /// A Parquet file for each host.
    Directory,
}

impl Target {
    fn of(path: &Path) -> Outcome<Self> {
        if path.is_dir() || path.to_string_lossy().ends_with(path::is_separator) {
            return Ok(Self::Directory);
        }
        if ParquetOutput::has_its_ending(path) {
            return Ok(Self::ParquetFile);
        }
        Format::for_output(path).map(Self::Viewer).map_err(|error| {
            Failure::Request(format!("{error}; for SQL, end it in .parquet, or in / for a file for each host"))
        })
    }
}

pub fn run(args: &ExportArgs) -> Outcome {
    let ConversionArgs { view, output: path } = &args.conversion;
    // A wrong ending is told before any trace is looked for.
    let target = Target::of(path)?;
    let input =
        Input::with_steps(&view.paths, &view.period, args.steps.selector().as_ref())?.with_symbols(&args.symbols);
    let exported = save(&narrowed_export(args), &input, &target, path)?;

    output::notes(exported.period.as_slice());
    output::warnings(&exported.warnings);
    if let Some(note) = exported.left_out.note() {
        output::note(&note);
    }
    let hosts = input.process_count();
    if target == Target::Viewer(Format::Pprof) {
        let samples = exported.samples;
        let facts = json!({ "hosts": hosts, "samples": samples });
        return output::wrote(view.json, path, facts, &format!("hosts: {hosts}, samples: {samples}"));
    }
    let steps = exported.steps;
    let events = exported.events;
    let facts = json!({ "hosts": hosts, "steps": steps, "events": events, "left_out": exported.left_out });
    output::wrote(view.json, path, facts, &format!("hosts: {hosts}, steps: {steps}, events: {events}"))
}

fn save(export: &Export, input: &Input, target: &Target, path: &Path) -> Outcome<Exported> {
    let hosts = &input.hosts;
    let outputs = match target {
        Target::Viewer(_) => {
            protect_traces_from(path)?;
            let bar = output::progress("exporting", input.host_count());
            return Ok(export.save_hosts(hosts, path, || bar.inc(1))?);
        }
        Target::ParquetFile => vec![ParquetOutput::for_all(hosts, path)],
        Target::Directory => {
            fs::create_dir_all(path).map_err(|cause| Error::Write { path: path.into(), cause })?;
            let outputs = ParquetOutput::for_each(hosts, path);
            warn_of_other_tables(path, &outputs);
            outputs
        }
    };
    for output in &outputs {
        protect_traces_from(&output.path)?;
    }
    let bar = output::progress("exporting", input.host_count());
    Ok(export.save_parquet(&outputs, || bar.inc(1))?)
}

/// An earlier export may have had other hosts, whose rows would pass for this one's.
fn warn_of_other_tables(directory: &Path, outputs: &[ParquetOutput]) {
    let own: HashSet<&Path> = outputs.iter().map(|output| output.path.as_path()).collect();
    let files = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let others: Vec<_> =
        files.filter(|file| ParquetOutput::has_its_ending(file) && !own.contains(file.as_path())).collect();
    if let Some(example) = others.iter().min() {
        let count = counted(others.len(), "other Parquet file");
        output::warn(&format!("a query of the directory will also read {count}, such as {}", example.display()));
    }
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
