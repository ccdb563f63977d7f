//! Opening one trace.

use std::path::Path;

use prost::Message;

use crate::record::persist;
use crate::trace::files::proto::XSpace;
use crate::trace::files::source::{self, Source};
use crate::trace::files::{gzip, logdir, parts, read};
use crate::trace::model::{Excerpt, Trace};
use crate::{Error, Period, Profile, Result};

impl Profile {
    /// Reads an XSpace file, gzipped or not. If it is not grouped, call [`group`](Self::group) to get steps.
    ///
    /// It also reads a [recording](crate::Options::persist), and takes the one that stands in for `path` if the trace
    /// itself has not been saved.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or is not a whole XSpace.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        read_file(path.as_ref(), &Period::default()).map(Self::new)
    }

    /// Reads the events of a period, grouped. Each event that overlaps the period is kept whole, and times still count
    /// from the trace's start. A step that reaches past either edge is [partial](crate::Step::is_partial).
    ///
    /// A step keeps its root, and a pool job its markers, even where those lie outside the period.
    ///
    /// # Errors
    ///
    /// As for [`load`](Self::load), or if the period ends before it starts. One with no events is no error.
    pub fn load_period(path: impl AsRef<Path>, period: &Period) -> Result<Self> {
        let mut profile = Self::load_at_least(path.as_ref(), period)?;
        profile.group();
        Ok(profile.cut())
    }

    /// Reads the period and whatever else the file's format makes it read, and notes the period as the trace's
    /// excerpt. Every read of a period comes through here; `export` and `group` make their own cut afterwards.
    pub(crate) fn load_at_least(path: &Path, period: &Period) -> Result<Self> {
        let mut trace = read_file(path, period)?;
        if period.is_everything() {
            trace.excerpt = None;
        } else {
            let whole = trace.extent();
            period.check(whole.length)?;
            trace.excerpt = Excerpt::new(period, whole);
        }
        Ok(Self::new(trace))
    }

    /// As [`load`](Self::load), from the bytes of a file.
    ///
    /// # Errors
    ///
    /// If they are not a whole XSpace.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let trace = if persist::is_recording(bytes) {
            persist::load_bytes(bytes, &Period::default())
        } else if gzip::is_packed(bytes) {
            source::read_whole(gzip::unpack(bytes))
                .and_then(|bytes| read::read(&[Source::Memory(bytes.into()).whole()]))
        } else {
            read::read(&[Source::Memory(bytes.into()).whole()])
        };
        trace.map(Self::new).map_err(|cause| Error::Decode { cause })
    }

    /// As [`load`](Self::load), from prost's structs.
    ///
    /// # Errors
    ///
    /// If the XSpace is empty, or an event lies more than 53 days from its start.
    pub fn from_xspace(space: &XSpace) -> Result<Self> {
        Self::from_bytes(&space.encode_to_vec())
    }
}

/// Reads a recording or an XSpace. Only `period` is read from a recording, but an XSpace is read whole.
fn read_file(path: &Path, period: &Period) -> Result<Trace> {
    let file = logdir::current_file(path);
    match persist::load(&file, period) {
        Some(trace) => trace.map_err(|cause| Error::Read { path: file, cause }),
        // Its process may have ended just now, and left the trace in its place.
        None if !file.exists() => parts::load(&logdir::trace_of(&file)),
        None => parts::load(&file),
    }
}
