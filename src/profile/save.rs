//! Saving a profile.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use prost::Message;

use super::Profile;
use crate::trace::files::policy::Policy;
use crate::trace::files::proto::XSpace;
use crate::trace::files::write::{MeasuredFile, XSpaceWriter};
use crate::trace::files::{logdir, parts, source};
use crate::{Error, Result};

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

    /// The size in bytes of the trace when it is written as one XSpace.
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

    /// The trace as prost's structs. They have no room for fields of later versions of the format, which `save` keeps.
    pub fn to_xspace(&self) -> XSpace {
        let writer = XSpaceWriter::new(&self.trace);
        let mut bytes = Vec::new();
        MeasuredFile::whole(&writer).write(&mut bytes).expect("writing to memory cannot fail");
        XSpace::decode(&bytes[..]).expect("the writer writes valid XSpaces")
    }
}
