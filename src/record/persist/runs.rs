//! The recordings at one destination, by run: which run a new process joins, and which old ones go.
//!
//! A process joins a run if one of its processes is running, or is its parent by `fork`. A run whose ended recordings
//! have outgrown the limit on size takes no more, so that it can end.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::layout::{Header, Progress, Status};
use super::life::Life;
use super::live::Live;
use super::machine::Machine;
use crate::trace::files::logdir::RECORDING_SUFFIX;
use crate::trace::files::{free_bytes, logdir, siblings};

const RUNS_KEPT: usize = 10;

/// Where recordings go. Paths are absolute.
#[derive(Clone)]
pub enum Destination {
    LogDirectory(PathBuf),
    /// The trace that the recording stands in for.
    Beside(PathBuf),
}

impl Destination {
    pub fn path(&self) -> &Path {
        let (Self::LogDirectory(path) | Self::Beside(path)) = self;
        path
    }

    pub fn directory(&self) -> &Path {
        match self {
            Self::LogDirectory(logdir) => logdir,
            Self::Beside(trace) => trace.parent().unwrap_or(trace),
        }
    }
}

/// What the recordings of one run have in common. Older runs sort first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunId {
    Directory(PathBuf),
    /// The Unix time in nanoseconds at which its first recording was made, which each header has.
    Began(u64),
}

pub struct Found {
    pub path: PathBuf,
    /// The header, or `None` if the file is only just made, damaged, or of a later version.
    pub header: Option<Header>,
    pub life: Life,
    did_finish: bool,
    bytes: u64,
    born_unix_ns: Option<u64>,
    pub written: SystemTime,
}

/// When a file was made, if its file system says.
pub fn birth_unix_ns(metadata: &fs::Metadata) -> Option<u64> {
    metadata.created().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_nanos().try_into().ok()
}

impl Found {
    pub fn at(path: PathBuf, here: &Machine) -> Option<Self> {
        // Opening a FIFO would wait for a writer.
        let file = File::open(Some(&path).filter(|path| path.is_file())?).ok()?;
        let metadata = file.metadata().ok()?;
        let header = Header::read(&file).ok();
        Some(Self {
            life: Life::of(&file, header.as_ref(), here),
            did_finish: Status::read(&file).is_some_and(|status| status.progress == Progress::Finished),
            bytes: metadata.len(),
            born_unix_ns: birth_unix_ns(&metadata),
            written: metadata.modified().ok()?,
            path,
            header,
        })
    }

    /// Whether its process has ended. A file with data but no readable header may be anyone's, and is left alone.
    fn may_be_deleted(&self) -> bool {
        self.life == Life::Ended && (self.header.is_some() || self.bytes == 0)
    }

    fn delete(&self) {
        if fs::remove_file(&self.path).is_ok()
            && let Some(live) = self.header.as_ref().and_then(Live::of)
        {
            live.remove();
        }
    }
}

#[derive(Default)]
struct Run {
    recordings: Vec<Found>,
    /// Whether the run has a saved trace. A trace is never deleted, so neither are the recordings that belong with it.
    has_saved_trace: bool,
}

impl Run {
    fn ended_bytes(&self) -> u64 {
        self.recordings.iter().filter(|found| found.life == Life::Ended).map(|found| found.bytes).sum()
    }

    fn did_finish(&self) -> bool {
        self.recordings.iter().all(|found| found.did_finish)
    }

    fn started_unix_ns(&self) -> Option<u64> {
        self.recordings.iter().filter_map(|found| found.header.as_ref()).map(|header| header.started_unix_ns).min()
    }
}

pub struct Runs {
    runs: BTreeMap<RunId, Run>,
    /// Ended recordings may take half as much as is free, as running ones may.
    most_ended_bytes: u64,
}

impl Runs {
    pub fn at(destination: &Destination, here: &Machine) -> Self {
        let mut runs: BTreeMap<RunId, Run> = BTreeMap::new();
        match destination {
            Destination::LogDirectory(logdir) => {
                for directory in logdir::runs(logdir).unwrap_or_default() {
                    let run = run_in(&directory, here);
                    if !run.recordings.is_empty() {
                        runs.insert(RunId::Directory(directory), run);
                    }
                }
            }
            Destination::Beside(trace) => {
                let recordings = siblings::of(trace).into_iter().filter(|sibling| sibling.is_recording);
                for found in recordings.filter_map(|sibling| Found::at(sibling.path, here)) {
                    // A file that is only just made will begin a run at the time that it was made, or join an older one.
                    let beginning = found.born_unix_ns.filter(|_| found.life == Life::Running);
                    if let Some(unix_ns) = found.header.as_ref().map(|header| header.run_unix_ns).or(beginning) {
                        runs.entry(RunId::Began(unix_ns)).or_default().recordings.push(found);
                    }
                }
            }
        }
        Self { runs, most_ended_bytes: free_bytes(destination.directory()) / 2 }
    }

    pub fn recordings(&self) -> impl Iterator<Item = &Found> {
        self.runs.values().flat_map(|run| &run.recordings)
    }

    /// Picks the run to join: the parent's, or else the oldest that is under way. A run that has grown too large takes
    /// no more processes, so that it can end and be deleted.
    pub fn to_join(&self, parents: Option<&RunId>) -> Option<RunId> {
        let has_room = |run: &Run| run.ended_bytes() <= self.most_ended_bytes;
        if let Some(parents) = parents.filter(|id| self.runs.get(id).is_none_or(has_room)) {
            return Some(parents.clone());
        }
        let is_under_way = |run: &Run| run.recordings.iter().any(|found| found.life == Life::Running);
        self.runs.iter().find(|(_, run)| is_under_way(run) && has_room(run)).map(|(id, _)| id.clone())
    }

    /// Deletes whole runs that have ended, beyond the limits on their number and size.
    pub fn prune(&self, spared: Option<&RunId>) {
        let mut old = Vec::new();
        for (id, run) in &self.runs {
            if Some(id) != spared && !run.has_saved_trace && run.recordings.iter().all(Found::may_be_deleted) {
                old.push((id, run));
            }
        }
        let newest = old.iter().max_by_key(|(_, run)| run.started_unix_ns()).map(|(id, _)| *id);
        // Many clean runs must not push out one crash.
        old.sort_by_key(|(_, run)| (!run.did_finish(), run.started_unix_ns()));
        let most_wanted = old.last().map(|(id, _)| *id);
        let mut count = old.len();
        let mut bytes: u64 = old.iter().map(|(_, run)| run.ended_bytes()).sum();
        let mut most_bytes = self.most_ended_bytes;
        for (id, run) in old {
            let is_always_kept = Some(id) == newest || Some(id) == most_wanted;
            if is_always_kept || (count <= RUNS_KEPT && bytes <= most_bytes) {
                continue;
            }
            run.recordings.iter().for_each(Found::delete);
            if let RunId::Directory(directory) = id {
                // This succeeds only if the directory is now empty.
                let _ = fs::remove_dir(directory);
            }
            count -= 1;
            bytes -= run.ended_bytes();
            most_bytes = most_bytes.saturating_add(run.ended_bytes() / 2);
        }
    }
}

fn run_in(directory: &Path, here: &Machine) -> Run {
    let mut run = Run::default();
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let path = entry.path();
        if !logdir::is_trace(&path) {
            continue;
        }
        if path.as_os_str().as_encoded_bytes().ends_with(RECORDING_SUFFIX.as_bytes()) {
            run.recordings.extend(Found::at(path, here));
        } else {
            run.has_saved_trace = true;
        }
    }
    run
}
