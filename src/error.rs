//! What can go wrong.

use std::io;
use std::path::PathBuf;

/// An error, with its cause in the message.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are told by their variants")]
pub enum Error {
    /// A process has one capture at a time.
    #[error("another capture is running; stop or drop its HostTracer first")]
    AlreadyRunning,
    /// A file or directory could not be written. What was there before is unharmed.
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    /// A file or directory could not be read, or is not a trace.
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    /// A thread could not be started.
    #[error("cannot start thread {name:?}: {cause}")]
    Spawn { name: String, cause: io::Error },
    /// An argument or a trace in memory that cannot be used.
    #[error("{0}")]
    Invalid(String),
}

/// The same as `Display`, since this is what `?` in `main` and `unwrap` show.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
