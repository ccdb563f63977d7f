//! Finding the trace files of a run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use super::{host_names, pieces, recorders, runs};
use crate::stats::hosts::list::TraceFile;
use crate::stats::{Host, Hosts};
use crate::trace::files::{logdir, parts};
use crate::{Error, Period, Profile, Result};

impl Hosts {
    /// Finds the traces at `paths`: trace files, directories of them, or trees of runs, where the newest is taken. The
    /// directory of a [`FlightRecorder`](crate::FlightRecorder) stands for its latest recordings, without its dumps.
    ///
    /// # Errors
    ///
    /// If a path cannot be read, or a directory has no trace in it.
    pub fn find(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let mut hosts = Self { hosts: Vec::new(), runs_found: Vec::new(), recorded: Vec::new() };
        let mut files = Vec::new();
        for path in paths {
            let path = path.as_ref();
            files.extend(hosts.traces_at(path).map_err(|cause| Error::Read { path: path.into(), cause })?);
        }
        if files.is_empty() {
            return Err(Error::NoTrace);
        }
        files.retain(|file| !parts::is_later_part(file));
        if files.is_empty() {
            return Err(Error::NoFirstPart);
        }
        hosts.recorded = without_repeats(hosts.recorded);
        hosts.set_files(files.into_iter().map(recorders::labelled).collect());
        Ok(hosts)
    }

    /// The trace files that `path` stands for. It notes what else is there.
    fn traces_at(&mut self, path: &Path) -> io::Result<Vec<PathBuf>> {
        let file = logdir::current_file(path);
        if !fs::metadata(&file)?.is_dir() {
            return Ok(vec![file]);
        }
        let files = logdir::trace_files(path)?;
        if !files.is_empty() {
            return Ok(files);
        }
        let mut found = runs::by_age(path)?;
        found.reverse();
        if let Some(recorded) = recorders::files_in(&found) {
            let latest = recorders::latest(&recorded);
            self.recorded.extend(recorded);
            return Ok(latest);
        }
        self.runs_found.push(found.iter().map(|run| run.directory.clone()).collect());
        Ok(found.swap_remove(0).files)
    }

    /// Takes, in place of the flight recorders' latest recordings, all of their files that are wanted.
    #[cfg(feature = "cli")]
    pub(crate) fn search(&mut self, is_wanted: impl Fn(&crate::trace::files::label::Label) -> bool) {
        let searched: HashSet<&Path> = self.recorded.iter().map(|file| file.path.as_path()).collect();
        let others = self.hosts.iter().filter(|host| !searched.contains(host.path.as_path()));
        let mut files: Vec<_> =
            others.map(|host| TraceFile { path: host.path.clone(), label: host.label.clone() }).collect();
        files.extend(self.recorded.iter().filter(|file| file.label.as_ref().is_some_and(&is_wanted)).cloned());
        self.set_files(files);
    }

    fn set_files(&mut self, files: Vec<TraceFile>) {
        let (files, pieces): (Vec<_>, Vec<_>) = pieces::arrange(without_repeats(files)).into_iter().unzip();
        let names = host_names::of(&files);
        let process_names = host_names::of_processes(&files, &pieces);
        self.hosts.clear();
        for (((file, piece), name), process_name) in files.into_iter().zip(pieces).zip(names).zip(process_names) {
            self.hosts.push(Host {
                index: self.hosts.len(),
                name,
                path: file.path,
                label: file.label,
                piece,
                process_name,
                period: Period::default(),
                delay: Duration::ZERO,
                read: Profile::load_at_least,
                #[cfg(feature = "stacks")]
                symbol_files: Vec::new(),
            });
        }
    }
}

/// Keeps the first mention of each file, however its path is spelled.
fn without_repeats(mut files: Vec<TraceFile>) -> Vec<TraceFile> {
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(fs::canonicalize(&file.path).unwrap_or_else(|_| file.path.clone())));
    files
}
