//! `diff`.

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use super::run_list::find_runs;
use crate::Profile;
use crate::base::text::counted;
use crate::explain::compare::{Analysis, HostAnalysis};
use crate::stats::summary::note::Note;
use crate::stats::{Diff, GateVerdict, Host, OpQuery};
use crate::trace::files::unpacked::look_ahead;

use super::args::DiffArgs;
use super::failure::{Failure, Outcome};
use super::input::Input;
use super::output;

pub fn run(args: &DiffArgs) -> Outcome {
    let before = analyse_side("Before", args.paths_before(), args)?;
    let after = analyse_side("After", args.paths_after(), args)?;
    let diff = Diff::of_runs(&before, &after, args.fail_above);
    match output::print(args.json, &diff, &output::fitted(&diff, args.wide)) {
        // The reader has gone, but the exit status is still wanted.
        Err(failure) if failure.is_closed_pipe() => {}
        outcome => outcome?,
    }
    let Some(gate) = diff.gate.filter(|gate| gate.verdict != GateVerdict::Passed) else {
        return Ok(());
    };
    // A log should say why the command failed, wherever its output went.
    if args.json || !io::stdout().is_terminal() {
        for line in gate.to_string().lines() {
            output::note(line);
        }
    }
    Err(if gate.verdict == GateVerdict::Failed { Failure::TooSlow } else { Failure::Undecided })
}

fn analyse_side(side: &str, paths: &[PathBuf], args: &DiffArgs) -> Outcome<Vec<Analysis>> {
    let mut runs = look_ahead(|| find_runs(paths))?;
    if let Some(newest) = args.runs {
        runs.drain(..runs.len().saturating_sub(newest.get()));
    }
    let inputs = runs.iter().map(|files| Input::find(files, &args.period)).collect::<Outcome<Vec<_>>>()?;
    if runs.len() > 1 || paths.len() > 1 || paths[0].is_dir() {
        output::note(&format!("{side}: {}", describe(&runs, &inputs)));
    }
    let mut analyses = Vec::new();
    let mut told = HashSet::new();
    for (files, input) in runs.iter().zip(&inputs) {
        let analysis = analyse(files, input, args)?;
        for note in analysis.typed_notes() {
            // A diff does not use the critical paths.
            if note != Note::InferredWaits && told.insert(note.to_string()) {
                output::note(&format!("{}: {note}", place_of(files).display()));
            }
        }
        analyses.push(analysis);
    }
    Ok(analyses)
}

/// Says which files were taken for runs and which for hosts, as that was inferred.
fn describe(runs: &[Vec<PathBuf>], inputs: &[Input]) -> String {
    let fewest = inputs.iter().map(Input::process_count).min().unwrap_or(0);
    let most = inputs.iter().map(Input::process_count).max().unwrap_or(0);
    let hosts = if fewest == most { counted(most, "host") } else { format!("{fewest} to {most} hosts") };
    let mut text = format!("{} of {hosts}, {}", counted(runs.len(), "run"), place_of(&runs[0]).display());
    if let [_, .., last] = runs {
        text += &format!(" to {}", place_of(last).display());
    }
    text
}

/// A run's only file, or the directory of its first.
fn place_of(files: &[PathBuf]) -> &Path {
    match files[0].parent() {
        Some(directory) if files.len() > 1 && directory != Path::new("") => directory,
        _ => &files[0],
    }
}

fn analyse(files: &[PathBuf], input: &Input, args: &DiffArgs) -> Outcome<Analysis> {
    let query = args.keys.apply(OpQuery::default());
    let analyse_host = |host: &Host, profile: Profile| {
        if args.keys.is_by_name() {
            HostAnalysis::of(&host.name, &profile)
        } else {
            HostAnalysis::by_keys(&host.name, &profile, &query)
        }
    };
    match input.map(analyse_host) {
        // The other errors name their file.
        Err(Failure::Trace(error @ crate::Error::EmptyPeriod { .. })) => {
            Err(Failure::Request(format!("{}: {error}", place_of(files).display())))
        }
        hosts => Ok(Analysis::new(hosts?)),
    }
}
