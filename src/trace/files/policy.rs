//! Who may read what is saved, and whether it must outlast a power failure.

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind};
#[cfg(posix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

#[cfg(posix)]
const PRIVATE_FILE: u32 = 0o600;
#[cfg(posix)]
const PRIVATE_DIRECTORY: u32 = 0o700;

#[derive(Clone, Copy, PartialEq)]
pub enum Policy {
    /// Default modes and no sync, for a save that the program asks for.
    Plain,
    /// Owner-only modes and a sync, for what the library writes of its own accord: `TRACEME` and dumps.
    PrivateAndSynced,
    /// Owner-only modes and no sync, for recordings and for a dump that a thread is waiting for.
    Private,
}

impl Policy {
    /// Creates a file that is to take the place of `old`, if there is one.
    pub fn create_file(self, path: &Path, old: Option<&Metadata>) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create_new(true);
        // Whoever opened the file before it got the old one's mode could go on reading it.
        #[cfg(posix)]
        if self != Self::Plain || old.is_some() {
            options.mode(PRIVATE_FILE);
        }
        let file = options.open(path)?;
        if let (Self::Plain, Some(old)) = (self, old) {
            // Some file systems have no modes.
            let _ = file.set_permissions(old.permissions());
        }
        Ok(file)
    }

    /// Empties a file that is about to be written in place.
    pub fn reuse_file(self, file: &File) -> io::Result<()> {
        #[cfg(posix)]
        if self != Self::Plain {
            // Another user's file keeps the mode that they chose.
            let _ = file.set_permissions(PermissionsExt::from_mode(PRIVATE_FILE));
        }
        file.set_len(0)
    }

    pub fn create_directory(self, path: &Path) -> io::Result<()> {
        #[cfg(posix)]
        if self != Self::Plain {
            return DirBuilder::new().mode(PRIVATE_DIRECTORY).create(path);
        }
        DirBuilder::new().create(path)
    }

    pub fn sync_file(self, file: &File) -> io::Result<()> {
        if self != Self::PrivateAndSynced {
            return Ok(());
        }
        match file.sync_all() {
            // Pipes, devices and some file systems cannot sync.
            Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
            result => result,
        }
    }

    /// Syncs the directory that holds `path`, and so its name.
    pub fn sync_name(self, path: &Path) -> io::Result<()> {
        let Some(directory) = path.parent() else { return Ok(()) };
        if self != Self::PrivateAndSynced {
            return Ok(());
        }
        match File::open(directory) {
            Ok(directory) => self.sync_file(&directory),
            // A directory may be writable but not readable, and Windows opens none this way.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
            Err(error) => Err(error),
        }
    }
}
