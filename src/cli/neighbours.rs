//! The files round those that a command was given: what its output would replace, and what it was not given.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::Profile;
use crate::load::start_time;
use crate::record::persist;
use crate::stats::Hosts;
use crate::trace::files::{destination, logdir, parts, siblings};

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
