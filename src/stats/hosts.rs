//! Finding the trace files of a run, and going through them on all cores.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, io};

use super::run_period::PeriodCheck;
use crate::files::{logdir, parts, runs};
use crate::group::Purpose;
use crate::{Error, Period, Profile, Result, parallel};

/// One host's trace file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Host {
    /// Its position among the hosts.
    pub index: usize,
    /// The file's name without its ending, as in XProf; or its whole path, where two have the same name.
    pub name: String,
    /// The file.
    pub path: PathBuf,
    /// What to read of it, in its own time.
    pub(crate) period: Period,
    /// How long after the earliest host it started, where the period depends on that.
    pub(super) delay: Duration,
}

/// The trace files of one run, each taken as a host of its own.
#[derive(Clone, Debug)]
pub struct Hosts {
    pub(super) hosts: Vec<Host>,
    runs_found: Vec<Vec<PathBuf>>,
}

impl Hosts {
    /// Each path is a trace file, a directory of them, or one with runs at any depth, which stands for the newest.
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

    /// The hosts, in the order given.
    pub fn list(&self) -> &[Host] {
        &self.hosts
    }

    /// The runs of each log directory, from the newest, which was taken. For the command; not part of the API.
    #[doc(hidden)]
    pub fn runs_found(&self) -> &[Vec<PathBuf>] {
        &self.runs_found
    }

    /// Loads and groups each host's trace, and folds it into a state. Each core has one state and holds one trace at
    /// a time; which hosts go into which state is left to chance.
    ///
    /// # Errors
    ///
    /// That of a file that cannot be loaded, or of a [period](Self::during) with no events.
    pub fn fold<S: Default + Send>(&self, add: impl Fn(&mut S, &Host, Profile) + Sync) -> Result<Vec<S>> {
        self.fold_for(Purpose::Anything, add)
    }

    pub(crate) fn fold_for<S: Default + Send>(
        &self,
        purpose: Purpose,
        add: impl Fn(&mut S, &Host, Profile) + Sync,
    ) -> Result<Vec<S>> {
        let has_failed = AtomicBool::new(false);
        let period_check = PeriodCheck::default();
        let add_host = |outcome: &mut Result<S>, host: &Host| {
            let Ok(state) = outcome else { return };
            match host.load(purpose) {
                Ok(profile) => {
                    period_check.add(host, &profile);
                    add(state, host, profile);
                }
                Err(error) => {
                    has_failed.store(true, Relaxed);
                    *outcome = Err(error);
                }
            }
        };
        let hosts = self.hosts.iter().take_while(|_| !has_failed.load(Relaxed));
        let threads = parallel::threads_for(usize::MAX).min(self.hosts.len());
        let outcomes = parallel::fold(threads, hosts, || Ok(S::default()), add_host);
        let states = outcomes.into_iter().collect::<Result<_>>()?;
        period_check.finish()?;
        Ok(states)
    }

    /// What `summarise` makes of each host's grouped trace, in the hosts' order.
    ///
    /// # Errors
    ///
    /// As for [`fold`](Self::fold).
    pub fn map<T: Send>(&self, summarise: impl Fn(&Host, Profile) -> T + Sync) -> Result<Vec<T>> {
        let states = self.fold(|all: &mut Vec<_>, host, profile| all.push((host.index, summarise(host, profile))))?;
        let mut all: Vec<_> = states.into_iter().flatten().collect();
        all.sort_by_key(|(index, _)| *index);
        Ok(all.into_iter().map(|(_, summary)| summary).collect())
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
        hosts.push(Host { index, name, path, period: Period::default(), delay: Duration::ZERO });
    }
    hosts
}
