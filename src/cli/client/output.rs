//! Where the traces go. Each path is made of what the user typed, and of nothing that a server sent.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, io};

use crate::trace::files::policy::Policy;
use crate::trace::files::{atomic_file, destination, logdir};
use crate::{Error, Profile, Result};

pub enum Output {
    File {
        path: PathBuf,
        /// Keeps the reader of a FIFO waiting for the trace.
        _held_open: Option<File>,
    },
    LogDirectory {
        path: PathBuf,
        /// Made for the first trace, as XProf would list an empty one.
        run: Option<PathBuf>,
    },
}

impl Output {
    /// Fails now if the traces could not be written later.
    pub fn prepare(path: &Path, addresses: &[String]) -> Result<Self> {
        require_distinct(addresses)?;
        let refuse = |problem| Err(Error::Invalid(format!("cannot capture to {}: {problem}", path.display())));
        let unwritable = |cause| Error::Write { path: path.into(), cause };
        let extension = if path.is_dir() { None } else { path.extension().and_then(|extension| extension.to_str()) };
        if matches!(extension, Some("json" | "pftrace" | "html")) {
            return refuse("give a log directory or a .xplane.pb file, which `export` and `report` then read");
        }
        if extension != Some("pb") && !destination::is_stream(path) {
            probe_log_directory(path).map_err(unwritable)?;
            return Ok(Self::LogDirectory { path: path.into(), run: None });
        }
        if addresses.len() > 1 {
            return refuse("a file holds one host, so give a log directory");
        }
        Ok(Self::File { path: path.into(), _held_open: atomic_file::probe(path).map_err(unwritable)? })
    }

    /// Where replies can wait until they are checked.
    pub fn scratch_directory(&self) -> PathBuf {
        match self {
            Self::File { .. } => env::temp_dir(),
            Self::LogDirectory { path, .. } => logdir::runs_directory(path),
        }
    }

    /// Returns the path of the file.
    pub fn save(&mut self, address: &str, profile: &Profile) -> Result<PathBuf> {
        let file = match self {
            Self::File { path, .. } => path.clone(),
            Self::LogDirectory { run: Some(run), .. } => logdir::host_file(run, Some(address)),
            Self::LogDirectory { path, run } => {
                let unwritable = |cause| Error::Write { path: path.clone(), cause };
                let created = logdir::create_run(path, Policy::Plain).map_err(unwritable)?;
                logdir::host_file(run.insert(created), Some(address))
            }
        };
        profile.save(&file)?;
        Ok(file)
    }
}

fn probe_log_directory(path: &Path) -> io::Result<()> {
    let runs = logdir::runs_directory(path);
    fs::create_dir_all(&runs)?;
    tempfile::tempfile_in(runs)?;
    Ok(())
}

/// By file name, and whatever the case, so that no host's trace can replace another's.
fn require_distinct(addresses: &[String]) -> Result<()> {
    let mut files = HashSet::new();
    for address in addresses {
        if !files.insert(logdir::host_file(Path::new(""), Some(&address.to_lowercase()))) {
            return Err(Error::Invalid(format!("the address {address} is given twice")));
        }
    }
    Ok(())
}
