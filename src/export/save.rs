//! The calls that export.

use std::io::{self, Write};
use std::path::Path;

use super::exported::Exported;
use super::format::Format;
use super::narrow::Export;
use super::reader::HostReader;
use super::selection::Selection;
use super::stream::ExportStream;
use crate::stats::Hosts;
use crate::trace::files::atomic_file::AtomicFile;
use crate::trace::files::destination;
use crate::trace::files::policy::Policy;
use crate::{Profile, Result};

impl Format {
    /// The format for an output: by its ending, or else JSON for a stream such as `/dev/stdout`.
    pub(crate) fn for_output(path: &Path) -> Result<Self> {
        match Self::of(path) {
            Err(_) if destination::is_stream(path) => Ok(Self::Chrome),
            by_ending => by_ending,
        }
    }
}

impl Profile {
    /// [Exports](crate::export) the whole trace: as Chrome JSON if the path ends in `.json`, for Perfetto if in
    /// `.pftrace`, or for pprof if in `.pprof`. A pipe or device with no such ending gets JSON.
    ///
    /// # Errors
    ///
    /// If the path has another ending, or cannot be written. An existing file is then left as by
    /// [`save`](Self::save).
    pub fn export(&self, path: impl AsRef<Path>) -> Result<Exported> {
        Export::default().save(self, path)
    }
}

impl Export {
    /// Writes a profile to a file, in the format that its ending stands for.
    ///
    /// # Errors
    ///
    /// If the ending is unknown, the chosen step or time range cannot be, or the file cannot be written. An existing
    /// file is then left as by [`Profile::save`].
    pub fn save(&self, profile: &Profile, path: impl AsRef<Path>) -> Result<Exported> {
        self.save_as(profile, path.as_ref(), Policy::Plain)
    }

    pub(crate) fn save_as(&self, profile: &Profile, path: &Path, policy: Policy) -> Result<Exported> {
        let format = Format::for_output(path)?;
        self.check(profile)?;
        AtomicFile::write_as(path, policy, |file| self.write(profile, format, file))
    }

    /// Writes a profile to any writer. It needs no buffering.
    ///
    /// # Errors
    ///
    /// The writer's own; or, with nothing written, if the chosen step or time range cannot be.
    pub fn write(&self, profile: &Profile, format: Format, mut out: impl Write) -> io::Result<Exported> {
        self.check(profile).map_err(|cause| io::Error::new(io::ErrorKind::InvalidInput, cause))?;
        let mut stream = ExportStream::new(format, 1);
        let host = profile.hostname().unwrap_or("localhost");
        stream.add(&mut out, Selection::new(self, host, profile, profile.trace.extent().lead_ns))?;
        stream.finish(&mut out)
    }

    /// Writes several hosts to one file, each grouped and placed by its wall clock. It holds one trace at a time,
    /// and calls `on_host` after each.
    ///
    /// # Errors
    ///
    /// As for [`save`](Self::save), or if a trace cannot be loaded.
    pub fn save_hosts(&self, hosts: &Hosts, path: impl AsRef<Path>, mut on_host: impl FnMut()) -> Result<Exported> {
        let format = Format::for_output(path.as_ref())?;
        let mut file = AtomicFile::create(path.as_ref(), Policy::Plain)?;
        let mut reader = HostReader::on_one_timeline(self, hosts)?;
        let mut stream = ExportStream::new(format, hosts.list().len());
        for host in hosts.by_process().concat() {
            reader.read(host, |selection| file.fill(|file| stream.add(file, selection)))?;
            on_host();
        }
        reader.finish()?;
        let exported = file.fill(|file| stream.finish(file))?;
        file.commit()?;
        Ok(exported)
    }

    fn check(&self, profile: &Profile) -> Result<()> {
        self.check_step(profile)?;
        self.check_time(profile)
    }
}
