//! The log directory that dumps go to, and how many of them stay.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::trace::files::policy::Policy;
use crate::trace::files::{free_bytes, logdir};
use crate::{Error, Profile, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    Manual,
    Stall,
    Panic,
    SlowStep,
}

impl Reason {
    const ALL: [Self; 4] = [Self::Manual, Self::Stall, Self::Panic, Self::SlowStep];

    /// What the names of its runs end in.
    fn label(self) -> &'static str {
        match self {
            Self::Manual => "dump",
            Self::Stall => "stall_dump",
            Self::Panic => "panic_dump",
            Self::SlowStep => "slow_step_dump",
        }
    }

    /// The reason for a dump, from its run's name. `None` for a run that is not a dump.
    fn of(run: &Path) -> Option<Self> {
        let label = logdir::label_of(run)?;
        Self::ALL.into_iter().find(|reason| reason.label() == label)
    }
}

struct Dump {
    run: PathBuf,
    reason: Reason,
}

#[derive(Clone, Debug)]
pub struct Directory {
    logdir: PathBuf,
    pub most_dumps: usize,
}

impl Directory {
    /// Creates the directory, and fails now if files cannot be written there.
    pub fn create(given: &Path, most_dumps: usize) -> Result<Self> {
        let unwritable = |cause| Error::Write { path: given.into(), cause };
        let logdir = std::path::absolute(given).map_err(unwritable)?;
        let runs = logdir::runs_directory(&logdir);
        fs::create_dir_all(&runs).map_err(unwritable)?;
        match tempfile::tempfile_in(&runs) {
            // Old dumps will make room.
            Err(cause) if !is_disk_full(&cause) => Err(unwritable(cause)),
            _ => Ok(Self { logdir, most_dumps }),
        }
    }

    fn failure(&self, cause: io::Error) -> Error {
        Error::Write { path: logdir::runs_directory(&self.logdir), cause }
    }

    /// Saves a new dump, and returns its file.
    pub fn add(&self, profile: &Profile, reason: Reason, policy: Policy) -> Result<PathBuf> {
        let path = self.with_room(profile, reason, None, || {
            let run = logdir::create_labelled_run(&self.logdir, reason.label(), policy)
                .map_err(|cause| self.failure(cause))?;
            profile.save_in_run(&run, policy)
        })?;
        let mut others = self.dumps_but(path.parent());
        while others.len() >= self.most_dumps {
            remove_one(&mut others, reason);
        }
        Ok(path)
    }

    /// Puts a fuller trace in the place of a dump's, unless newer dumps have pushed that one out.
    pub fn replace(&self, file: &Path, profile: &Profile, reason: Reason) -> Result<()> {
        let result = self.with_room(profile, reason, file.parent(), || profile.save_as(file, Policy::PrivateAndSynced));
        if file.exists() { result } else { Ok(()) }
    }

    /// Runs `save` after removing old dumps until all, with the new one, take no more than stays free. Removes more
    /// while the disk is too full, but none if all of them together would not make room.
    fn with_room<T>(
        &self,
        profile: &Profile,
        reason: Reason,
        own_run: Option<&Path>,
        save: impl Fn() -> Result<T>,
    ) -> Result<T> {
        let size = profile.file_size();
        loop {
            let mut others = self.dumps_but(own_run);
            let removable: u64 = others.iter().map(|dump| bytes_in(&dump.run)).sum();
            let free = free_bytes(&self.logdir);
            if removable.saturating_add(free) < size {
                return Err(self.failure(disk_full()));
            }
            let leaves_as_much_free = removable + size <= free.saturating_sub(size);
            if !leaves_as_much_free && remove_any(&mut others, reason) {
                continue;
            }
            match save() {
                // A quota does not show in what is free.
                Err(Error::Write { cause, .. }) if is_disk_full(&cause) && remove_any(&mut others, reason) => {}
                outcome => return outcome,
            }
        }
    }

    /// Lists the dumps other than `spared_run`, oldest first.
    fn dumps_but(&self, spared_run: Option<&Path>) -> Vec<Dump> {
        let mut dumps = Vec::new();
        for run in logdir::runs(&self.logdir).unwrap_or_default() {
            if let Some(reason) = Reason::of(&run)
                && spared_run != Some(&run)
            {
                dumps.push(Dump { run, reason });
            }
        }
        dumps
    }
}

/// Removes one dump from the disk. False if none can be removed.
fn remove_any(dumps: &mut Vec<Dump>, new: Reason) -> bool {
    while !dumps.is_empty() {
        if remove_one(dumps, new) {
            return true;
        }
    }
    false
}

/// Takes the oldest dump of the most common reason, counting a `new` one, off the list. False if it stays on the disk,
/// as another user's does.
fn remove_one(dumps: &mut Vec<Dump>, new: Reason) -> bool {
    let count = |reason| dumps.iter().filter(|dump| dump.reason == reason).count() + usize::from(reason == new);
    let counts = Reason::ALL.map(count);
    // Reverse the order, as `max_by_key` gives the last on a tie.
    let Some(oldest) = (0..dumps.len()).rev().max_by_key(|index| counts[dumps[*index].reason as usize]) else {
        return false;
    };
    match fs::remove_dir_all(dumps.remove(oldest).run) {
        Ok(()) => true,
        // Another thread or process may have removed it first.
        Err(error) => error.kind() == ErrorKind::NotFound,
    }
}

fn disk_full() -> io::Error {
    io::Error::new(ErrorKind::StorageFull, "No space left on device for the dump")
}

fn is_disk_full(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

fn bytes_in(run: &Path) -> u64 {
    let files = logdir::trace_files(run).unwrap_or_default();
    files.iter().filter_map(|file| fs::metadata(file).ok()).map(|metadata| metadata.len()).sum()
}
