//! Finding the runs below a directory, and ordering them by age.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use walkdir::{DirEntry, WalkDir};

use super::start_time;
use crate::trace::files::logdir;

/// The most directories to search: enough for a sweep of thousands of runs, but a home directory or `/` is refused.
const MOST_DIRECTORIES: usize = 20_000;

/// A directory that holds at least one trace.
pub struct Run {
    pub directory: PathBuf,
    pub files: Vec<PathBuf>,
}

impl Run {
    /// When the run began. The trace's own time is preferred: names may be in local time, and copying changes mtimes.
    fn time(&self) -> Option<SystemTime> {
        let named = logdir::time_in_name(&self.directory);
        // All dumps of one recorder may have the same start.
        if logdir::label_of(&self.directory).is_some() && named.is_some() {
            return named;
        }
        let modified = || fs::metadata(&self.files[0]).and_then(|file| file.modified()).ok();
        start_time::of(&self.files[0]).or(named).or_else(modified)
    }
}

/// All runs at any depth below `directory`, the oldest first. It is an error if there is none.
pub fn by_age(directory: &Path) -> io::Result<Vec<Run>> {
    let mut runs = Vec::new();
    let mut seen = HashSet::new();
    for directory in directories_with_traces(directory)? {
        let files = logdir::trace_files(&directory)?;
        // A link such as `latest` leads to a run a second time.
        if !files.is_empty() && seen.insert(directory.canonicalize()?) {
            runs.push(Run { directory, files });
        }
    }
    if runs.is_empty() {
        return Err(io::Error::new(io::ErrorKind::NotFound, "there is no *.xplane.pb file in it, at any depth"));
    }
    if runs.len() > 1 {
        runs.sort_by_cached_key(Run::time);
    }
    Ok(runs)
}

fn directories_with_traces(root: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let is_hidden = |entry: &DirEntry| {
        entry.depth() > 0 && entry.file_type().is_dir() && entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut found = BTreeSet::new();
    let mut directory_count = 0;
    // What cannot be listed, or leads in a circle, has no run to offer.
    for entry in WalkDir::new(root).follow_links(true).into_iter().filter_entry(|entry| !is_hidden(entry)).flatten() {
        if entry.file_type().is_dir() {
            directory_count += 1;
        } else if logdir::is_trace(entry.path()) {
            found.extend(entry.path().parent().map(Path::to_owned));
        }
        if directory_count > MOST_DIRECTORIES {
            return Err(io::Error::other("it has over 20,000 directories below it; give a path nearer to the traces"));
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_whose_traces_have_no_time_go_by_their_names() {
        let logs = tempfile::tempdir().unwrap();
        let runs = logdir::runs_directory(logs.path());
        fs::create_dir_all(runs.join("2026_03_01_00_00_00")).unwrap();
        for name in ["2026-02-01T00-00-00", "2026_01_01_00_00_00"] {
            fs::create_dir(runs.join(name)).unwrap();
            fs::write(logdir::host_file(&runs.join(name), Some("a/b")), "").unwrap();
        }
        for start in [logs.path(), runs.parent().unwrap(), &runs] {
            let newest = by_age(start).unwrap().pop().unwrap();
            assert_eq!(newest.directory, runs.join("2026-02-01T00-00-00"));
            assert_eq!(logdir::host_name(&newest.files[0]), "a_b");
        }
    }
}
