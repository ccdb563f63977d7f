//! Files that stay open while the program's code runs.

use std::fs::File;
use std::{io, mem};

use super::thread::{self, HOSTS_TABLE};

/// An open file that is used and closed only while its descriptor still leads to it.
///
/// Most are in a table of our own, which the program cannot touch. In the program's table, it may have closed the
/// descriptor and opened a file of its own under the same number.
#[derive(Debug)]
pub struct KeptFile {
    /// `None` only during `drop`.
    file: Option<File>,
    table: u64,
    identity: Option<Identity>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Identity {
    device: u64,
    inode: u64,
}

impl Identity {
    #[cfg(posix)]
    fn of(file: &File) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        let metadata = file.metadata().ok()?;
        Some(Self { device: metadata.dev(), inode: metadata.ino() })
    }

    /// Always `None`: only on Unix do programs close descriptors that they did not open.
    #[cfg(not(posix))]
    fn of(_file: &File) -> Option<Self> {
        None
    }
}

impl KeptFile {
    /// Wraps a file that the calling thread has just opened.
    pub fn new(file: File) -> Self {
        let table = thread::table();
        let identity = if table == HOSTS_TABLE { Identity::of(&file) } else { None };
        Self { file: Some(file), table, identity }
    }

    pub fn get(&self) -> io::Result<&File> {
        let is_same_file = |file: &&File| self.table != HOSTS_TABLE || Identity::of(file) == self.identity;
        let file = self.file.as_ref().filter(|_| self.table == thread::table()).filter(is_same_file);
        file.ok_or_else(closed)
    }
}

fn closed() -> io::Error {
    #[cfg(posix)]
    return rustix::io::Errno::BADF.into();
    #[cfg(not(posix))]
    io::ErrorKind::NotFound.into()
}

impl Drop for KeptFile {
    fn drop(&mut self) {
        if self.get().is_err() {
            mem::forget(self.file.take());
        }
    }
}
