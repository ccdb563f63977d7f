//! The formats that a trace can be exported to.

use std::path::Path;

use crate::{Error, Result};

/// A format that trace viewers or profilers open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Chrome's JSON, `*.json`.
    Chrome,
    /// Perfetto's protobuf, `*.pftrace`.
    Perfetto,
    /// pprof's profile of the sampled stacks, `*.pprof`.
    Pprof,
}

impl Format {
    /// The format that a file's ending stands for.
    pub(crate) fn of(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        match path.extension() {
            Some(ending) if ending.eq_ignore_ascii_case("json") => Ok(Self::Chrome),
            Some(ending) if ending.eq_ignore_ascii_case("pftrace") => Ok(Self::Perfetto),
            Some(ending) if ending.eq_ignore_ascii_case("pprof") => Ok(Self::Pprof),
            _ => Err(Error::UnknownFormat { path: path.into() }),
        }
    }
}
