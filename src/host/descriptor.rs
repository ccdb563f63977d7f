//! Files and sockets that stay open while the program's code runs.

use std::fs::File;
use std::time::SystemTime;
use std::{io, mem};

use super::thread::{self, HOSTS_TABLE};

/// Something with a descriptor, which can tell what that leads to now.
pub trait Identify {
    type Identity: PartialEq;

    fn identity(&self) -> Option<Self::Identity>;
}

/// An open file or socket that is used and closed only while its descriptor still leads to it.
///
/// Most are in a table of our own, which the program cannot touch. In the program's table, it may have closed the
/// descriptor and opened something of its own under the same number.
pub struct Kept<T: Identify> {
    /// `None` only during `drop`.
    open: Option<T>,
    table: u64,
    identity: Option<T::Identity>,
}

pub type KeptFile = Kept<File>;

#[derive(PartialEq)]
pub struct FileIdentity {
    device: u64,
    inode: u64,
    /// Once a deleted file is closed, the next file may get its inode.
    created: Option<SystemTime>,
}

impl Identify for File {
    type Identity = FileIdentity;

    #[cfg(posix)]
    fn identity(&self) -> Option<FileIdentity> {
        use std::os::unix::fs::MetadataExt;
        let metadata = self.metadata().ok()?;
        Some(FileIdentity { device: metadata.dev(), inode: metadata.ino(), created: metadata.created().ok() })
    }

    /// Always `None`: only on Unix do programs close descriptors that they did not open.
    #[cfg(not(posix))]
    fn identity(&self) -> Option<FileIdentity> {
        None
    }
}

impl<T: Identify> Kept<T> {
    /// Wraps what the calling thread has just opened.
    pub fn new(open: T) -> Self {
        let table = thread::table();
        let identity = if table == HOSTS_TABLE { open.identity() } else { None };
        Self { open: Some(open), table, identity }
    }

    pub fn get(&self) -> io::Result<&T> {
        let is_the_same = |open: &&T| self.table != HOSTS_TABLE || open.identity() == self.identity;
        let open = self.open.as_ref().filter(|_| self.table == thread::table()).filter(is_the_same);
        open.ok_or_else(closed)
    }
}

fn closed() -> io::Error {
    #[cfg(posix)]
    return rustix::io::Errno::BADF.into();
    #[cfg(not(posix))]
    io::ErrorKind::NotFound.into()
}

impl<T: Identify> Drop for Kept<T> {
    fn drop(&mut self) {
        if self.get().is_err() {
            mem::forget(self.open.take());
        }
    }
}
