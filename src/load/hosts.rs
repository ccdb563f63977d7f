//! Finding the trace files of a run.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use super::runs;
use crate::stats::{Host, Hosts};
use crate::trace::files::{logdir, parts};
use crate::{Error, Period, Profile, Result};

impl Hosts {
    /// Finds the traces at `paths`: trace files, directories of them, or trees of runs, where the newest is taken.
    ///
    /// # Errors
    ///
    /// If a path cannot be read, or a directory has no trace in it.
    pub fn find(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let mut files = Vec::new();
        let mut runs_found = Vec::new();
        for path in paths {
            let path = path.as_ref();
            let found = traces_at(path, &mut runs_found).map_err(|cause| Error::Read { path: path.into(), cause })?;
            files.extend(found);
        }
        if files.is_empty() {
            return Err(Error::NoTrace);
        }
        files.retain(|file| !parts::is_later_part(file));
        if files.is_empty() {
            return Err(Error::NoFirstPart);
        }
        Ok(Self { hosts: name_hosts(without_repeats(files)), runs_found })
    }
}

/// The trace files that `path` stands for. If that takes choosing among runs, they are added to `runs_found`.
fn traces_at(path: &Path, runs_found: &mut Vec<Vec<PathBuf>>) -> io::Result<Vec<PathBuf>> {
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
    runs_found.push(found.iter().map(|run| run.directory.clone()).collect());
    Ok(found.swap_remove(0).files)
}

/// Keeps the first mention of each file, however its path is spelled.
fn without_repeats(files: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    let mut distinct = Vec::new();
    for file in files {
        let real_path = fs::canonicalize(&file).unwrap_or_else(|_| file.clone());
        let is_new = seen.insert(real_path);
        if is_new {
            distinct.push(file);
        }
    }
    distinct
}

fn name_hosts(files: Vec<PathBuf>) -> Vec<Host> {
    let mut uses = HashMap::<String, usize>::new();
    for file in &files {
        *uses.entry(logdir::host_name(file)).or_default() += 1;
    }
    let mut hosts = Vec::new();
    for (index, path) in files.into_iter().enumerate() {
        let short_name = logdir::host_name(&path);
        let name = if uses[&short_name] == 1 { short_name } else { path.display().to_string() };
        hosts.push(Host {
            index,
            name,
            path,
            period: Period::default(),
            delay: Duration::ZERO,
            read: Profile::load_at_least,
            #[cfg(feature = "stacks")]
            symbol_files: Vec::new(),
        });
    }
    hosts
}
