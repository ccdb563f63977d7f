//! Where `TRACEME` says that the trace goes.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::source::Source;
use crate::host::{KeptFile, ProcessLocal};
use crate::record::persist::{Destination, Persisted};
use crate::trace::files::policy::Policy;
use crate::trace::files::{atomic_file, destination, logdir, siblings};
use crate::{Error, Profile, Result};

pub struct Output {
    place: Place,
    /// Keeps the reader of a FIFO waiting for the trace.
    _held_open: Option<KeptFile>,
    began: SystemTime,
    /// Set in the process that read the variable, and not in the children of its forks.
    first_process: ProcessLocal<()>,
}

/// A log directory or a file. Paths are absolute, as the program may change its directory.
enum Place {
    LogDirectory(PathBuf),
    File { path: PathBuf, is_export: bool },
}

impl Output {
    /// Resolves the output, and fails now if the trace could not be written later.
    pub fn prepare(given: &Path) -> Result<Self> {
        let unwritable = |cause| Error::Write { path: given.into(), cause };
        let place = Place::choose(given, std::path::absolute(given).map_err(unwritable)?)?;
        let held_open = place.probe().map_err(unwritable)?.map(KeptFile::new);
        let first_process = ProcessLocal::new();
        first_process.get_or_make(|_| ());
        Ok(Self { place, _held_open: held_open, began: SystemTime::now(), first_process })
    }

    /// Where to keep the recording that stands in for the trace until that is saved. `None` for a FIFO or a device.
    pub fn destination(&self) -> Option<Destination> {
        match &self.place {
            Place::LogDirectory(directory) => Some(Destination::LogDirectory(directory.clone())),
            Place::File { path, .. } if destination::is_stream(path) => None,
            Place::File { path, .. } => Some(Destination::Beside(path.clone())),
        }
    }

    pub fn is_export(&self) -> bool {
        matches!(self.place, Place::File { is_export: true, .. })
    }

    /// Saves the profile, and returns the path of its file.
    pub fn save(&self, profile: &Profile, source: &Source) -> Result<PathBuf> {
        let policy = Policy::PrivateAndSynced;
        let path = match (source.persisted().and_then(Persisted::claimed_trace), &self.place) {
            (Some(claimed), _) => claimed,
            (None, Place::File { path, .. }) => self.unclaimed_name(path),
            (None, Place::LogDirectory(directory)) => {
                let run =
                    self.run_in(directory, policy).map_err(|cause| Error::Write { path: directory.clone(), cause })?;
                self.unclaimed_name(&logdir::host_file(&run, profile.hostname()))
            }
        };
        match self.place {
            Place::LogDirectory(_) => {
                // Someone may have cleared the directory while the program ran.
                let _ = path.parent().map(fs::create_dir_all);
                // XProf would list an empty run.
                profile.save_as(&path, policy).inspect_err(|_| _ = path.parent().map(fs::remove_dir))?;
                logdir::sync_ancestors(&path, policy);
            }
            #[cfg(feature = "export")]
            Place::File { is_export: true, .. } => {
                _ = crate::export::Export::default().save_as(profile, &path, policy)?
            }
            Place::File { .. } => profile.save_as(&path, policy)?,
        }
        Ok(path)
    }

    /// Whether `file` was written since this process began, and so by another process of the same run.
    fn is_of_this_run(&self, file: &Path) -> bool {
        fs::metadata(file).and_then(|file| file.modified()).is_ok_and(|modified| modified >= self.began)
    }

    fn unclaimed_name(&self, wanted: &Path) -> PathBuf {
        let is_taken = self.first_process.get().is_none()
            || self.is_of_this_run(wanted)
            || self.is_of_this_run(&logdir::recording_of(wanted));
        if !is_taken || destination::is_stream(wanted) {
            return wanted.into();
        }
        siblings::own_names(wanted).find(|name| !name.exists()).unwrap_or_else(|| wanted.into())
    }

    /// Finds or creates this run's directory. It is named for `began`, which forked children share, so they agree.
    fn run_in(&self, directory: &Path, policy: Policy) -> io::Result<PathBuf> {
        let is_shared = |run: &Path| {
            let files = logdir::trace_files(run).unwrap_or_default();
            logdir::label_of(run).is_none() && files.iter().any(|file| self.is_of_this_run(file))
        };
        if let Some(run) = logdir::runs(directory).unwrap_or_default().into_iter().rfind(|run| is_shared(run)) {
            return Ok(run);
        }
        let is_being_saved = |run: &Path| logdir::trace_files(run).is_ok_and(|files| files.is_empty());
        logdir::create_or_join_run(directory, self.began, policy, |run| is_being_saved(run) || is_shared(run))
    }
}

impl Place {
    fn choose(given: &Path, path: PathBuf) -> Result<Self> {
        let text = given.to_string_lossy();
        let bad =
            |problem: &str| Err(Error::Setting { name: "TRACEME", value: text.to_string(), problem: problem.into() });
        if path.is_dir() || text.ends_with(std::path::is_separator) {
            return Ok(Self::LogDirectory(path));
        }
        let extension = given.extension().map(|extension| extension.to_string_lossy().to_ascii_lowercase());
        match extension.as_deref() {
            Some("pb") => Ok(Self::File { path, is_export: false }),
            Some("json" | "pftrace") if cfg!(feature = "export") => Ok(Self::File { path, is_export: true }),
            Some("json" | "pftrace") => bad("that format needs traceme's feature `export`"),
            _ if destination::is_stream(&path) => Ok(Self::File { path, is_export: false }),
            Some(_) => bad("a file must end in .pb, .json or .pftrace; for a new directory, end it in /"),
            None => Ok(Self::LogDirectory(path)),
        }
    }

    fn probe(&self) -> io::Result<Option<File>> {
        match self {
            Self::LogDirectory(directory) => {
                fs::create_dir_all(directory)?;
                tempfile::tempfile_in(directory)?;
                Ok(None)
            }
            Self::File { path, .. } => atomic_file::probe(path),
        }
    }
}
