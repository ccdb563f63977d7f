//! Making a recording's file, under a name that no other process has and in the run that is under way.
//!
//! A recording is named for the trace that it stands in for, `run.xplane.pb.traceme`. Processes on several machines may
//! start together and share no locks, so each step is one that only one of them can win: making a file or a directory.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use super::io::write_words;
use super::layout::{Header, STATUS_OFFSET, Status};
use super::life::Life;
use super::machine::Machine;
use super::runs::{Destination, Found, RunId, Runs, birth_unix_ns};
use crate::host::KeptFile;
use crate::trace::files::policy::Policy;
use crate::trace::files::{logdir, siblings};

/// The names that a process holds.
#[derive(Clone)]
pub struct Names {
    pub trace: PathBuf,
    pub recording: PathBuf,
    pub run: RunId,
}

/// A recording file that this process has made and locked.
pub struct Claim {
    pub names: Names,
    pub file: Rc<KeptFile>,
}

impl Claim {
    /// Creates the file in the run to `join`, or else in a new run. Sets the run in `header`, and writes the header.
    pub fn new(
        destination: &Destination,
        join: Option<RunId>,
        is_child: bool,
        header: &mut Header,
    ) -> io::Result<Self> {
        let begins_run = join.is_none();
        let claim = Self::in_run(destination, join, is_child, header)?;
        if !begins_run {
            return Ok(claim);
        }
        // Another process may have begun a run at the same moment. All then move to the oldest.
        match Runs::at(destination, &header.machine).to_join(None) {
            Some(older) if older < claim.names.run => {
                claim.remove();
                Self::in_run(destination, Some(older), is_child, header)
            }
            _ => Ok(claim),
        }
    }

    fn in_run(destination: &Destination, run: Option<RunId>, is_child: bool, header: &mut Header) -> io::Result<Self> {
        let claim = match (destination, run) {
            (Destination::LogDirectory(_), Some(RunId::Directory(run))) => Self::in_directory(run, header)?,
            (Destination::LogDirectory(logdir), _) => Self::in_directory(begin_run(logdir, &header.machine)?, header)?,
            (Destination::Beside(trace), run) => {
                let mut claim = Self::beside(trace, is_child, header)?;
                header.run_unix_ns = match run {
                    Some(RunId::Began(unix_ns)) => unix_ns,
                    // Of two who begin a run together, the one with the later time is then sure to see the other's file.
                    _ => claim
                        .file
                        .get()?
                        .metadata()
                        .ok()
                        .and_then(|made| birth_unix_ns(&made))
                        .unwrap_or(header.run_unix_ns),
                };
                claim.names.run = RunId::Began(header.run_unix_ns);
                claim
            }
        };
        claim.write_start(header).inspect_err(|_| claim.remove())?;
        Ok(claim)
    }

    fn in_directory(run: PathBuf, header: &Header) -> io::Result<Self> {
        let trace = logdir::host_file(&run, Some(&header.machine.hostname));
        let id = RunId::Directory(run.clone());
        loop {
            let names = std::iter::once(trace.clone()).chain(siblings::own_names(&trace));
            match Self::first_free(names.filter(|name| !name.exists()), &id) {
                // The run's last process removes its directory as it ends.
                Err(error) if error.kind() == ErrorKind::NotFound && !run.exists() => make_again(&run)?,
                outcome => return outcome.inspect_err(|_| _ = fs::remove_dir(&run)),
            }
        }
    }

    /// Claims a name beside `trace`. A child never takes the output's own name, even if its parent has ended.
    fn beside(trace: &Path, is_child: bool, header: &Header) -> io::Result<Self> {
        if !is_child {
            set_aside_if_left(logdir::recording_of(trace), &header.machine)?;
        }
        let further_names = siblings::own_names(trace).filter(|name| !name.exists());
        let names = (!is_child).then(|| trace.to_owned()).into_iter().chain(further_names);
        Self::first_free(names, &RunId::Began(header.run_unix_ns))
    }

    fn first_free(traces: impl Iterator<Item = PathBuf>, run: &RunId) -> io::Result<Self> {
        for trace in traces {
            let recording = logdir::recording_of(&trace);
            match Policy::Private.create_file(&recording, None) {
                Ok(file) => {
                    // Where files cannot be locked, others go by the time of its last write.
                    let _ = file.lock();
                    return Ok(Self {
                        names: Names { trace, recording, run: run.clone() },
                        file: Rc::new(KeptFile::new(file)),
                    });
                }
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
        }
        Err(ErrorKind::AlreadyExists.into())
    }

    fn write_start(&self, header: &Header) -> io::Result<()> {
        write_start(self.file.get()?, header)
    }

    /// Whether the path still names this file. It may be deleted, or taken by a process that thought this one dead.
    pub fn has_its_name(&self) -> bool {
        let read_id = |file: &File| Header::read(file).ok().map(|header| header.id);
        let named = File::open(&self.names.recording).ok();
        named.is_some_and(|named| self.file.get().is_ok_and(|own| read_id(own) == read_id(&named)))
    }

    /// Opens and locks the file again, for when the program has closed its descriptor. False if it has lost its name.
    pub fn reopen(&mut self, header: &Header) -> bool {
        let Some(file) = open_if_same(&self.names.recording, header) else { return false };
        let _ = file.lock();
        if self.file.get().is_ok() {
            // It got its old number, so the old handle leads to it again, and is the one to close it.
            std::mem::forget(file);
        } else {
            self.file = Rc::new(KeptFile::new(file));
        }
        true
    }

    pub fn remove(&self) {
        if self.has_its_name() {
            let _ = fs::remove_file(&self.names.recording);
        }
        if let RunId::Directory(run) = &self.names.run {
            // This succeeds only if the run is now empty. XProf would list an empty run.
            let _ = fs::remove_dir(run);
        }
    }
}

/// Opens the recording at `path` for writing, if it is the one with this header.
pub fn open_if_same(path: &Path, header: &Header) -> Option<File> {
    let is_plain_file = path.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
    let file = is_plain_file.then(|| File::options().read(true).write(true).open(path))?.ok()?;
    Header::read(&file).is_ok_and(|found| found == *header).then_some(file)
}

pub fn write_start(file: &File, header: &Header) -> io::Result<()> {
    // The status first, as it is the header that makes the file a recording.
    write_words(file, STATUS_OFFSET, &Status { at: header.started, ..Status::default() }.encode())?;
    write_words(file, 0, &header.encode())
}

/// Creates a run's directory, or joins one that another process has just made in the same second.
fn begin_run(logdir: &Path, here: &Machine) -> io::Result<PathBuf> {
    let is_beginning = |run: &Path| {
        let Ok(files) = logdir::trace_files(run) else { return false };
        let is_running = |file: &PathBuf| {
            let is_recording = logdir::trace_of(file) != *file;
            is_recording && Found::at(file.clone(), here).is_some_and(|found| found.life == Life::Running)
        };
        files.is_empty() || files.iter().any(is_running)
    };
    logdir::create_or_join_run(logdir, SystemTime::now(), Policy::Private, is_beginning)
}

fn make_again(run: &Path) -> io::Result<()> {
    run.parent().map(fs::create_dir_all).transpose()?;
    match Policy::Private.create_directory(run) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists && run.is_dir() => Ok(()),
        outcome => outcome,
    }
}

/// Frees the name of a recording whose process is not running.
fn set_aside_if_left(recording: PathBuf, here: &Machine) -> io::Result<()> {
    let Some(found) = Found::at(recording, here).filter(|found| found.life != Life::Running) else { return Ok(()) };
    // All who found this file choose the same name for it. Only the one who makes that may rename, or a slower process
    // would move the file that a faster one has put in its place.
    let aside = logdir::set_aside(&found.path, found.written);
    match Policy::Private.create_file(&aside, None) {
        Ok(_) => fs::rename(&found.path, &aside).inspect_err(|_| _ = fs::remove_file(&aside)),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    }
}
