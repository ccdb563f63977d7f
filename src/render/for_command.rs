//! What the `traceme` command, a crate of its own, needs of this one's insides. Not part of the API.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use super::text::counted;
pub use super::top::Top;
use crate::files::{destination, logdir, parts, siblings, start_time};
use crate::stats::author::Author;
pub use crate::stats::critical_path::PathFinder;
pub use crate::stats::inner_steps::make_steps_of;
pub use crate::stats::note::Note;
pub use crate::stats::op_order::keep_first;
pub use crate::stats::run_list::find_runs;
pub use crate::stats::run_steps::{RunStep, RunSteps, StepOnHost};
pub use crate::stats::top::ProcessTop;
use crate::stats::{Analysis, Host, Hosts, PartRead, StepSelector, run_period};
use crate::{Profile, Result, persist};

/// What a command's output would replace.
#[derive(PartialEq)]
pub enum Replaced {
    /// By its name or its contents.
    Trace,
    /// A recording, or a later part of a trace. Nothing that a command writes can stand in for one.
    PartOfTrace,
    /// Or nothing.
    SomethingElse,
}

/// What is at this path now.
pub fn replaced_by(output: &Path) -> Replaced {
    let file = logdir::current_file(output);
    if destination::is_stream(output) || !file.is_file() {
        Replaced::SomethingElse
    } else if persist::is_recording_file(output) || parts::is_later_part(output) {
        Replaced::PartOfTrace
    } else if logdir::is_trace(&file) || Profile::load(&file).is_ok_and(|profile| has_a_trace(&profile)) {
        Replaced::Trace
    } else {
        Replaced::SomethingElse
    }
}

/// Other protobuf messages, such as `OpStats`, may pass for an XSpace that has nothing in it.
fn has_a_trace(profile: &Profile) -> bool {
    profile.events().len() > 0 || profile.trace.planes.iter().any(|plane| plane.name.starts_with('/'))
}

/// The files that other processes of the same run wrote beside this one, which were not given.
pub fn siblings_left_out(file: &Path, hosts: &Hosts) -> Vec<PathBuf> {
    let trace = logdir::trace_of(file);
    let mut further = siblings::of(&trace);
    further.retain(|sibling| sibling.is_of_further_process);
    let Some(started) = (!further.is_empty()).then(|| start_time::of(file)).flatten() else { return Vec::new() };
    let given: HashSet<PathBuf> = hosts.list().iter().map(|host| logdir::trace_of(&host.path)).collect();
    let is_left_out = |path: &PathBuf| {
        let was_written_since =
            path.metadata().and_then(|file| file.modified()).is_ok_and(|written| written >= started);
        was_written_since && !given.contains(&logdir::trace_of(path))
    };
    further.into_iter().map(|sibling| sibling.path).filter(is_left_out).collect()
}

/// If the selector picks none of the profile's steps, an error that says which there are.
pub fn require_step(selector: &StepSelector, profile: &Profile) -> Result<()> {
    selector.require_in(profile)
}

/// Whether [`Analysis::comparable_steps`] has any, without making a row of each.
pub fn has_comparable_steps(analysis: &Analysis) -> bool {
    !analysis.kinds().is_empty()
}

/// As [`Analysis::notes`], before they are worded.
pub fn typed_notes(analysis: &Analysis) -> Vec<Note<'_>> {
    analysis.typed_notes()
}

/// The host's period and perhaps more, not yet grouped. [`cut_for_saving`] leaves out the rest.
pub fn load_uncut(host: &Host) -> Result<Profile> {
    let profile = Profile::load_at_least(&host.path, &host.period)?;
    run_period::require_events(host, &profile)?;
    Ok(profile)
}

/// Cuts a grouped profile to its period. A file has no period, so a warning in it tells its later readers.
pub fn cut_for_saving(profile: Profile) -> Profile {
    let mut profile = profile.cut();
    if let Some(PartRead { since, until, trace_length }) = PartRead::of(&profile.trace) {
        profile.trace.warnings.push(format!("this file holds only {since} to {until} of a trace of {trace_length}"));
    }
    profile
}

/// Which part of the profile was read, unless all was.
pub fn period_read(profile: &Profile) -> Option<String> {
    PartRead::of(&profile.trace).map(|part| Note::Period { parts: vec![part] }.to_string())
}

/// How to get steps, in the terms of the program that wrote the profile.
pub fn no_steps_hint(profile: &Profile) -> String {
    Note::NoSteps(Author::of(&profile.trace)).to_string()
}
