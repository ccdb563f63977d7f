//! Telling runs from the hosts of one run, among the paths that were given for one side of a diff.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::load::runs;
use crate::stats::hosts::list::Hosts;
use crate::stats::hosts::period::HostTime;
use crate::trace::files::logdir;
use crate::{Error, Result};

/// How far apart different machines' clocks may put the starts of one run.
const MOST_SKEW: Duration = Duration::from_secs(60);

/// The trace files of each run, in the order given and, within a directory, the oldest first.
///
/// # Errors
///
/// If a path cannot be read, or a directory has no trace in it.
pub fn find_runs(paths: &[PathBuf]) -> Result<Vec<Vec<PathBuf>>> {
    let (directories, files): (Vec<_>, Vec<_>) = paths.iter().partition(|path| path.is_dir());
    let mut runs = Vec::new();
    for directory in directories {
        runs.extend(runs_in(directory)?);
    }
    if !files.is_empty() {
        runs.extend(runs_among_named_files(files_of(Hosts::find(files)?))?);
    }
    // A run that counted twice would make the runs seem steadier than they are.
    let mut seen = HashSet::new();
    runs.retain(|run| seen.insert(run[0].canonicalize().unwrap_or_else(|_| run[0].clone())));
    Ok(runs)
}

fn files_of(hosts: Hosts) -> Vec<PathBuf> {
    hosts.hosts.into_iter().map(|host| host.path).collect()
}

fn runs_in(directory: &Path) -> Result<Vec<Vec<PathBuf>>> {
    let unreadable = |cause| Error::Read { path: directory.into(), cause };
    if !logdir::trace_files(directory).map_err(unreadable)?.is_empty() {
        return runs_among_neighbours(directory);
    }
    // A flight recorder's rings and dumps are one story.
    if !Hosts::find([directory])?.recorded.is_empty() {
        return Ok(vec![vec![directory.into()]]);
    }
    let mut found = runs::by_age(directory).map_err(unreadable)?;
    // A dump is a part of some run, and no repeat of it.
    let is_dump = |run: &runs::Run| logdir::label_of(&run.directory).is_some();
    if found.iter().all(is_dump) {
        found.drain(..found.len() - 1);
    } else {
        found.retain(|run| !is_dump(run));
    }
    let mut runs = Vec::new();
    for run in found {
        runs.extend(runs_among_neighbours(&run.directory)?);
    }
    Ok(runs)
}

/// The files of a directory are one run, unless their times show otherwise.
fn runs_among_neighbours(directory: &Path) -> Result<Vec<Vec<PathBuf>>> {
    let files = files_of(Hosts::find([directory])?);
    if files.len() == 1 || logdir::is_run(directory) {
        return Ok(vec![files]);
    }
    match Recorded::all(&files)? {
        Some(traces) if !are_hosts_with_skew(&traces) => Ok(by_overlap(traces)),
        _ => Ok(vec![files]),
    }
}

/// Files that were named one by one are a run each, unless their place or their times show otherwise.
fn runs_among_named_files(files: Vec<PathBuf>) -> Result<Vec<Vec<PathBuf>>> {
    let (in_runs, loose): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| file.parent().is_some_and(logdir::is_run));
    let mut runs: Vec<Vec<PathBuf>> = Vec::new();
    for file in in_runs {
        match runs.iter_mut().find(|run| run[0].parent() == file.parent()) {
            Some(run) => run.push(file),
            None => runs.push(vec![file]),
        }
    }
    let traces = if loose.len() > 1 { Recorded::all(&loose)? } else { None };
    match traces {
        Some(traces) => runs.extend(by_overlap(traces)),
        None => runs.extend(loose.into_iter().map(|file| vec![file])),
    }
    Ok(runs)
}

/// Where and when a trace was recorded.
struct Recorded {
    file: PathBuf,
    machine: Option<String>,
    start_unix_ns: i128,
    end_unix_ns: i128,
}

impl Recorded {
    /// In order of their start, unless one has no wall-clock time. It holds one trace at a time.
    fn all(files: &[PathBuf]) -> Result<Option<Vec<Self>>> {
        let mut traces = Vec::new();
        for file in files {
            let profile = Hosts::find([file])?.list()[0].load_least()?;
            let time = HostTime::of(&profile);
            let Some(start_unix_ns) = time.start_unix_ns.map(i128::from) else { return Ok(None) };
            traces.push(Self {
                file: file.clone(),
                machine: profile.hostname().map(String::from),
                start_unix_ns,
                end_unix_ns: start_unix_ns + time.length.as_nanos() as i128,
            });
        }
        traces.sort_by_key(|trace| trace.start_unix_ns);
        Ok(Some(traces))
    }
}

/// Whether each is from a machine of its own, and all started at about the same time.
fn are_hosts_with_skew(traces: &[Recorded]) -> bool {
    let machines: HashSet<_> = traces.iter().map(|trace| &trace.machine).collect();
    let latest_start_ns = traces[0].start_unix_ns + MOST_SKEW.as_nanos() as i128;
    machines.len() == traces.len() && traces.iter().all(|trace| trace.start_unix_ns <= latest_start_ns)
}

/// Processes that overlap in time are one run.
fn by_overlap(traces: Vec<Recorded>) -> Vec<Vec<PathBuf>> {
    let mut runs: Vec<Vec<PathBuf>> = Vec::new();
    let mut end_unix_ns = i128::MIN;
    for trace in traces {
        match runs.last_mut() {
            Some(run) if trace.start_unix_ns < end_unix_ns => run.push(trace.file),
            _ => runs.push(vec![trace.file]),
        }
        end_unix_ns = end_unix_ns.max(trace.end_unix_ns);
    }
    runs
}
