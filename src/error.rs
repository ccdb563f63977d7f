//! What can go wrong.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::base::time::Time;

/// An error, with its cause in the message.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are told by their variants")]
pub enum Error {
    /// A process has at most 64 captures at a time.
    #[error("64 captures are running; stop or drop one's HostTracer first")]
    AlreadyRunning,
    /// A file or directory could not be written. What was there is unharmed, unless it had to be written in place.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        path: PathBuf,
        #[source]
        cause: io::Error,
    },
    /// A file or directory could not be read, or is not a trace.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        path: PathBuf,
        #[source]
        cause: io::Error,
    },
    /// Bytes or structs in memory are not a whole XSpace.
    #[error("cannot read the trace: {cause}")]
    #[non_exhaustive]
    Decode {
        #[source]
        cause: io::Error,
    },
    /// A thread could not be started.
    #[error("cannot start thread {name:?}: {cause}")]
    Spawn {
        name: String,
        #[source]
        cause: io::Error,
    },
    /// The capture server could not be started on this address.
    #[error("cannot serve on {address}: {cause}")]
    #[non_exhaustive]
    Serve {
        address: String,
        #[source]
        cause: io::Error,
    },
    /// An option or environment variable, called `name`, has a value that cannot be used.
    #[error("{name} is {value:?}, but {problem}")]
    #[non_exhaustive]
    Setting { name: &'static str, value: String, problem: String },
    /// A file's name stands for no format that a trace can be exported to.
    #[error("cannot export to {}: the name must end in .json (Chrome), .pftrace (Perfetto) or .pprof (pprof)", path.display())]
    #[non_exhaustive]
    UnknownFormat { path: PathBuf },
    /// A file that was given to name sampled functions cannot be read, or is of another build.
    #[error("cannot name functions from {}: {cause}", path.display())]
    #[non_exhaustive]
    Symbols { path: PathBuf, cause: io::Error },
    /// The trace has no step of this name or number.
    #[error("there is no step \"{step}\". {hint}")]
    #[non_exhaustive]
    NoSuchStep { step: String, hint: String },
    /// The trace has no step with these arguments, or of this length.
    #[error("there is no step {search}")]
    #[non_exhaustive]
    NoStepFound { search: String },
    /// A range of time ends before it starts.
    #[error("the time range ends at {until:?}, before it starts at {since:?}; the trace lasts {}", Time::from(*length))]
    #[non_exhaustive]
    BackwardsRange { since: Duration, until: Duration, length: Duration },
    /// No trace has an event in the period that was asked for. `length` is that of the whole run.
    #[error("there are no events in that period; the trace lasts {}", Time::from(*length))]
    #[non_exhaustive]
    EmptyPeriod { length: Duration },
    /// No trace file was given.
    #[error("no trace file was given")]
    NoTrace,
    /// Only later parts of a trace in several files were given.
    #[error("only later parts of a trace were given; give its first file")]
    NoFirstPart,
    /// A function was given an argument outside its range, such as a pool of no threads.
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
