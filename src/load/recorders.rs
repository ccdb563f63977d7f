//! The files that flight recorders have left below a directory.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::runs::Run;
use crate::record::persist;
use crate::stats::hosts::list::TraceFile;
use crate::trace::files::label::Label;
use crate::trace::files::{gzip, logdir};

/// A file with what it says of itself.
pub fn labelled(path: PathBuf) -> TraceFile {
    // A packed file would have to be unpacked for it, which is only worth it for a dump.
    let is_packed = path.to_string_lossy().ends_with(gzip::SUFFIX);
    let is_dump = path.parent().and_then(logdir::label_of).is_some();
    let label = if is_packed && !is_dump { None } else { persist::label(&path).or_else(|| Label::of_xspace(&path)) };
    TraceFile { path, label }
}

fn of_flight_recorders(run: &Run) -> impl Iterator<Item = TraceFile> {
    let files = run.files.iter().cloned().map(labelled);
    files.filter(|file| file.label.as_ref().is_some_and(|label| label.program.has_flight_recorder))
}

/// The recordings and dumps in these runs, the newest first as they are. `None` unless the newest run that can be read
/// is a flight recorder's.
pub fn files_in(runs: &[Run]) -> Option<Vec<TraceFile>> {
    // A running process may remove a dump at any moment.
    let newest = runs.iter().find(|run| run.files.iter().any(|file| file.exists()))?;
    let _ = of_flight_recorders(newest).next()?;
    Some(runs.iter().flat_map(of_flight_recorders).collect())
}

/// The recordings of the newest run of each log directory. Where there are none, it is the newest file.
pub fn latest(files: &[TraceFile]) -> Vec<PathBuf> {
    let recordings = || files.iter().filter(|file| file.label.as_ref().is_some_and(Label::is_recording));
    let mut seen = HashSet::new();
    let runs = recordings().filter_map(|file| file.path.parent());
    let newest_runs: HashSet<&Path> = runs.filter(|run| seen.insert(run.parent())).collect();
    let mut latest: Vec<_> =
        recordings().filter(|file| file.path.parent().is_some_and(|run| newest_runs.contains(run))).collect();
    if latest.is_empty() {
        latest.extend(files.first());
    }
    latest.sort_by_key(|file| file.label.as_ref().map(Label::process));
    latest.into_iter().map(|file| file.path.clone()).collect()
}
