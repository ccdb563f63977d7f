//! Saving and loading a profile.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use prost::Message;

use super::Profile;
use crate::files::policy::Policy;
use crate::files::source::{self, Source};
use crate::files::write::{MeasuredFile, XSpaceWriter};
use crate::files::{gzip, logdir, parts, proto::XSpace, read};
use crate::group::Purpose;
use crate::model::{Excerpt, Trace};
use crate::{Error, Period, Result, persist};

impl Profile {
    /// Saves the trace as an XSpace file, by custom named `*.xplane.pb`.
    ///
    /// Protobuf cannot read 2 GiB, so a larger trace goes on in `*.part2.xplane.pb` and so on, which
    /// [`load`](Self::load) reads with the first.
    ///
    /// Symbolic links are followed. A pipe, a device, or a file that cannot be replaced, such as a bind mount, is
    /// written in place.
    ///
    /// # Errors
    ///
    /// If the file cannot be written. An existing one is then left whole, unless it was being written in place, and
    /// the save can be tried again.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_as(path.as_ref(), Policy::Plain)
    }

    pub(crate) fn save_as(&self, path: &Path, policy: Policy) -> Result<()> {
        parts::save(&self.trace, path, source::LARGEST_FILE, policy)
    }

    /// Saves the trace as a new run, `logdir/plugins/profile/TIME/HOST.xplane.pb`, and returns that path. See it with
    /// `xprof server --logdir LOGDIR`.
    ///
    /// # Errors
    ///
    /// As for [`save`](Self::save).
    pub fn save_to_logdir(&self, logdir: impl AsRef<Path>) -> Result<PathBuf> {
        let logdir = logdir.as_ref();
        let failure = |cause| Error::Write { path: logdir::runs_directory(logdir), cause };
        let run = logdir::create_run(logdir, Policy::Plain).map_err(failure)?;
        self.save_in_run(&run, Policy::Plain)
    }

    /// Saves under the host's name in an empty directory. A failure removes the directory.
    pub(crate) fn save_in_run(&self, run: &Path, policy: Policy) -> Result<PathBuf> {
        let path = logdir::host_file(run, self.hostname());
        if let Err(error) = self.save_as(&path, policy) {
            // XProf would list an empty run.
            let _ = fs::remove_dir(run);
            return Err(error);
        }
        Ok(path)
    }

    /// In bytes.
    pub(crate) fn file_size(&self) -> u64 {
        MeasuredFile::whole(&XSpaceWriter::new(&self.trace)).size() as u64
    }

    /// Writes the trace as one XSpace. It needs no buffering.
    ///
    /// # Errors
    ///
    /// The writer's own; or, with nothing written, if the trace would take 2 GiB.
    pub fn write_to(&self, mut out: impl Write) -> io::Result<()> {
        let writer = XSpaceWriter::new(&self.trace);
        let file = MeasuredFile::whole(&writer);
        if file.size() > source::LARGEST_FILE {
            let cause = "the trace takes 2 GiB or more, which protobuf cannot read; `save` splits it into files";
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
        }
        file.write(&mut out)
    }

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
        Self::load_period_for(path.as_ref(), period, Purpose::Anything)
    }

    pub(crate) fn load_period_for(path: &Path, period: &Period, purpose: Purpose) -> Result<Self> {
        let mut profile = Self::load_at_least(path, period)?;
        profile.group_for(purpose);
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

    /// The trace as prost's structs. They have no room for fields of later versions of the format, which `save` keeps.
    pub fn to_xspace(&self) -> XSpace {
        let writer = XSpaceWriter::new(&self.trace);
        let mut bytes = Vec::new();
        MeasuredFile::whole(&writer).write(&mut bytes).expect("writing to memory cannot fail");
        XSpace::decode(&bytes[..]).expect("the writer writes valid XSpaces")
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

/// Of a recording, only the period is read.
fn read_file(path: &Path, period: &Period) -> Result<Trace> {
    let file = logdir::current_file(path);
    match persist::load(&file, period) {
        Some(trace) => trace.map_err(|cause| Error::Read { path: file, cause }),
        // Its process may have ended just now, and left the trace in its place.
        None if !file.exists() => parts::load(&logdir::trace_of(&file)),
        None => parts::load(&file),
    }
}
