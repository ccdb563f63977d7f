//! The log directory that dumps go to, and how many of them stay.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use foldhash::HashMap;

use super::retention::{self, Weighed};
use crate::host::{self, ProcessLocal};
use crate::trace::files::label::Label;
use crate::trace::files::policy::Policy;
use crate::trace::files::trigger::Trigger;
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

/// A dump that is in the directory, or about to be.
struct Dump {
    run: PathBuf,
    reason: Reason,
    /// Its program and its trigger, which its repeats have too.
    cause: Option<String>,
    saved_at: SystemTime,
    step_length: Duration,
    bytes: u64,
}

/// The dumps of slow steps that were there at the last look. They never change, and there may be thousands.
static LISTED: ProcessLocal<Mutex<HashMap<PathBuf, Arc<Dump>>>> = ProcessLocal::new();

impl Dump {
    fn new(reason: Reason, program: &str, trigger: Option<&Trigger>, bytes: u64) -> Self {
        let step_length = trigger.map_or(Duration::ZERO, |trigger| trigger.step_length);
        let cause = trigger.map(|trigger| format!("{program} {}", trigger.what));
        Self { run: PathBuf::new(), reason, cause, saved_at: SystemTime::now(), step_length, bytes }
    }

    fn of(profile: &Profile, reason: Reason) -> Self {
        let program = profile.trace.process_name().unwrap_or_default();
        Self::new(reason, program, Trigger::of(&profile.trace).as_ref(), profile.file_size())
    }

    fn read(run: &Path, reason: Reason) -> Self {
        let files = logdir::trace_files(run).unwrap_or_default();
        let bytes = files.iter().filter_map(|file| fs::metadata(file).ok()).map(|metadata| metadata.len()).sum();
        let label = files.first().and_then(|file| Label::of_xspace(file));
        let program = label.as_ref().map_or("", |label| &label.program.name);
        let saved_at = logdir::time_in_name(run).unwrap_or(SystemTime::UNIX_EPOCH);
        Self { run: run.into(), saved_at, ..Self::new(reason, program, label.as_ref().and_then(Label::trigger), bytes) }
    }
}

/// Which limit the dumps have reached.
#[derive(Clone, Copy)]
enum Limit {
    Count,
    Bytes,
}

#[derive(Clone, Debug)]
pub struct Directory {
    logdir: PathBuf,
    pub most_dumps: usize,
    pub most_bytes: u64,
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
            _ => Ok(Self { logdir, most_dumps, most_bytes: u64::MAX }),
        }
    }

    fn failure(&self, cause: io::Error) -> Error {
        Error::Write { path: logdir::runs_directory(&self.logdir), cause }
    }

    /// Saves a new dump, and returns its file.
    pub fn add(&self, profile: &Profile, reason: Reason, policy: Policy) -> Result<PathBuf> {
        let new = Dump::of(profile, reason);
        let mut others = self.dumps_but(None);
        let path = self.with_room(&new, &mut others, || {
            let run = logdir::create_labelled_run(&self.logdir, reason.label(), policy)
                .map_err(|cause| self.failure(cause))?;
            profile.save_in_run(&run, policy)
        })?;
        // Another thread or process may have added one meanwhile.
        if others.len() + 1 >= self.most_dumps {
            others = self.dumps_but(path.parent());
        }
        while others.len() >= self.most_dumps {
            remove_one(&mut others, &new, Limit::Count);
        }
        Ok(path)
    }

    /// Puts a fuller trace in the place of a dump's, unless newer dumps have pushed that one out.
    pub fn replace(&self, file: &Path, profile: &Profile, reason: Reason) -> Result<()> {
        let new = Dump::of(profile, reason);
        let mut others = self.dumps_but(file.parent());
        let result = self.with_room(&new, &mut others, || profile.save_as(file, Policy::PrivateAndSynced));
        if file.exists() { result } else { Ok(()) }
    }

    /// Runs `save` after removing `others` until all, with the new one, are within the limit and take no more than
    /// stays free. Removes more while the disk is too full, but none if all of them together would not make room.
    fn with_room<T>(&self, new: &Dump, others: &mut Vec<Arc<Dump>>, save: impl Fn() -> Result<T>) -> Result<T> {
        loop {
            let removable: u64 = others.iter().map(|dump| dump.bytes).sum();
            let free = free_bytes(&self.logdir);
            if removable.saturating_add(free) < new.bytes {
                return Err(self.failure(disk_full()));
            }
            let fits = removable + new.bytes <= self.most_bytes.min(free.saturating_sub(new.bytes));
            if !fits && remove_any(others, new) {
                continue;
            }
            match save() {
                // A quota does not show in what is free.
                Err(Error::Write { cause, .. }) if is_disk_full(&cause) && remove_any(others, new) => {}
                outcome => return outcome,
            }
        }
    }

    /// Lists the dumps other than `spared_run`, oldest first.
    fn dumps_but(&self, spared_run: Option<&Path>) -> Vec<Arc<Dump>> {
        let cache = LISTED.get_or_make(|_| Mutex::default());
        // It is taken out, so that a panic's dump does not wait for this one's disk.
        let mut listed_before = std::mem::take(&mut *host::lock(cache));
        let mut listed = HashMap::default();
        let mut dumps = Vec::new();
        for run in logdir::runs(&self.logdir).unwrap_or_default() {
            let Some(reason) = Reason::of(&run).filter(|_| spared_run != Some(&run)) else { continue };
            let dump = listed_before.remove(&run).unwrap_or_else(|| Arc::new(Dump::read(&run, reason)));
            // One with no cause may still be being written.
            if reason == Reason::SlowStep && dump.cause.is_some() {
                listed.insert(run, Arc::clone(&dump));
            }
            dumps.push(dump);
        }
        *host::lock(cache) = listed;
        dumps
    }
}

/// Removes one dump from the disk. False if none can be removed.
fn remove_any(dumps: &mut Vec<Arc<Dump>>, new: &Dump) -> bool {
    while !dumps.is_empty() {
        if remove_one(dumps, new, Limit::Bytes) {
            return true;
        }
    }
    false
}

/// Takes the least wanted dump off the list. False if it stays on the disk, as another user's does.
fn remove_one(dumps: &mut Vec<Arc<Dump>>, new: &Dump, limit: Limit) -> bool {
    let mut weighed = Vec::new();
    for dump in dumps.iter().map(Arc::as_ref).chain([new]) {
        weighed.push(Weighed {
            label: dump.reason.label(),
            cause: dump.cause.as_deref(),
            age: new.saved_at.duration_since(dump.saved_at).unwrap_or_default(),
            step_length: dump.step_length,
            size: match limit {
                Limit::Count => 1,
                Limit::Bytes => dump.bytes,
            },
        });
    }
    let Some(position) = retention::least_wanted(&weighed) else { return false };
    match fs::remove_dir_all(&dumps.remove(position).run) {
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
