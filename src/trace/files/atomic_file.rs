//! Files that appear whole or not at all. What cannot be replaced by a rename is written as a shell's `>` would.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Seek};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::destination::Destination;
use super::policy::Policy;
use crate::host::without_write_signals;
use crate::{Error, Result};

pub struct AtomicFile {
    /// The path as the caller gave it, for error messages.
    path: PathBuf,
    policy: Policy,
    target: Target,
}

enum Target {
    /// A temporary file that is renamed to `final_path`, which is the path with symbolic links resolved.
    Temporary { file: NamedTempFile, final_path: PathBuf },
    /// A file whose directory takes no new ones. It keeps its contents until the first write.
    InPlace { file: File, final_path: PathBuf, is_emptied: bool },
    /// A pipe, a device or an open descriptor.
    Stream(File),
}

impl Target {
    fn open(path: &Path, policy: Policy) -> io::Result<Self> {
        match Destination::of(path)? {
            Destination::File { path, old } => Self::for_file(path, old, policy),
            Destination::Stream(stream) => stream.open().map(Self::Stream),
        }
    }

    fn for_file(final_path: PathBuf, old: Option<Metadata>, policy: Policy) -> io::Result<Self> {
        let directory = final_path.parent().unwrap_or(&final_path);
        let create = |name: &Path| policy.create_file(name, old.as_ref());
        match tempfile::Builder::new().prefix(".traceme").make_in(directory, create) {
            Ok(file) => Ok(Self::Temporary { file, final_path }),
            Err(error) if old.is_some() && forbids_replacing(&error) => {
                let file = File::options().write(true).open(&final_path)?;
                Ok(Self::InPlace { file, final_path, is_emptied: false })
            }
            Err(error) => Err(error),
        }
    }

    fn file(&mut self, policy: Policy) -> io::Result<&mut File> {
        match self {
            Self::Temporary { file, .. } => Ok(file.as_file_mut()),
            Self::InPlace { file, is_emptied, .. } => {
                if !*is_emptied {
                    policy.reuse_file(file)?;
                    *is_emptied = true;
                }
                Ok(file)
            }
            Self::Stream(file) => Ok(file),
        }
    }

    fn publish(self, policy: Policy) -> io::Result<()> {
        match self {
            Self::Temporary { file, final_path } => {
                policy.sync_file(file.as_file())?;
                replace(file, &final_path, policy)
            }
            Self::InPlace { file, .. } => policy.sync_file(&file),
            Self::Stream(file) if file.metadata()?.is_file() => policy.sync_file(&file),
            Self::Stream(_) => Ok(()),
        }
    }
}

/// Whether a file may yet be written in place: it is a mount point, or its directory is read-only or sticky. A full
/// disk is not such a case, as the old contents would be lost for nothing.
fn forbids_replacing(error: &io::Error) -> bool {
    use ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), CrossesDevices | PermissionDenied | ReadOnlyFilesystem | ResourceBusy)
}

fn replace(new: NamedTempFile, path: &Path, policy: Policy) -> io::Result<()> {
    let Err(mut failure) = new.persist(path) else { return Ok(()) };
    if !forbids_replacing(&failure.error) || !path.is_file() {
        return Err(failure.error);
    }
    let new = failure.file.as_file_mut();
    new.rewind()?;
    let mut old = File::options().write(true).open(path)?;
    policy.reuse_file(&old)?;
    io::copy(new, &mut old)?;
    policy.sync_file(&old)
}

/// A file that has been written, and waits to be put in place. Thousands can wait, as a new one holds no descriptor.
#[cfg(feature = "cli")]
pub enum ClosedFile {
    Temporary {
        path: PathBuf,
        policy: Policy,
        file: tempfile::TempPath,
        final_path: PathBuf,
    },
    /// One that was written in place, or a stream.
    Open(AtomicFile),
}

#[cfg(feature = "cli")]
impl ClosedFile {
    pub fn commit(self) -> Result<()> {
        match self {
            Self::Temporary { path, policy, file, final_path } => {
                let reopened = File::open(&file).map_err(|cause| Error::Write { path: path.clone(), cause })?;
                let target = Target::Temporary { file: NamedTempFile::from_parts(reopened, file), final_path };
                AtomicFile { path, policy, target }.commit()
            }
            Self::Open(file) => file.commit(),
        }
    }
}

/// Fails if the path could not be written, and changes nothing. Hold what it returns until the path is written:
/// closing a FIFO tells its reader that nothing more will come.
pub fn probe(path: &Path) -> io::Result<Option<File>> {
    match Destination::of(path)? {
        Destination::File { path, old } => Target::for_file(path, old, Policy::PrivateAndSynced).map(|_| None),
        Destination::Stream(stream) => stream.probe(),
    }
}

impl AtomicFile {
    /// Creates, fills and commits a plain file.
    pub fn write<T>(path: &Path, write: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        Self::write_as(path, Policy::Plain, write)
    }

    pub fn write_as<T>(path: &Path, policy: Policy, write: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        let mut file = Self::create(path, policy)?;
        let result = file.fill(write)?;
        file.commit()?;
        Ok(result)
    }

    pub fn create(path: &Path, policy: Policy) -> Result<Self> {
        let target = Target::open(path, policy).map_err(|cause| Error::Write { path: path.into(), cause })?;
        Ok(Self { path: path.into(), policy, target })
    }

    /// Where the path leads, unless that is a stream.
    pub fn final_path(&self) -> Option<&Path> {
        match &self.target {
            Target::Temporary { final_path, .. } | Target::InPlace { final_path, .. } => Some(final_path),
            Target::Stream(_) => None,
        }
    }

    pub fn fill<T>(&mut self, write: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        without_write_signals(|| self.target.file(self.policy).and_then(write))
            .map_err(|cause| Error::Write { path: self.path.clone(), cause })
    }

    #[cfg(feature = "cli")]
    pub fn close(self) -> ClosedFile {
        let Self { path, policy, target } = self;
        match target {
            Target::Temporary { file, final_path } => {
                ClosedFile::Temporary { path, policy, file: file.into_temp_path(), final_path }
            }
            target => ClosedFile::Open(Self { path, policy, target }),
        }
    }

    pub fn commit(self) -> Result<()> {
        self.commit_and(|| {})
    }

    /// Commits the file, and calls `on_visible` once it is in place. Syncing its directory can still fail after that.
    pub fn commit_and(self, on_visible: impl FnOnce()) -> Result<()> {
        let final_path = self.final_path().map(Path::to_owned);
        let failure = |cause| Error::Write { path: self.path.clone(), cause };
        without_write_signals(|| self.target.publish(self.policy)).map_err(failure)?;
        on_visible();
        if let Some(final_path) = final_path {
            self.policy.sync_name(&final_path).map_err(failure)?;
        }
        Ok(())
    }
}
