//! The calls that export, and how they put hosts on one timeline.

use std::io::{self, Write};
use std::path::Path;

use super::format::Format;
use super::narrow::Export;
use super::stream::{ExportStream, Exported};
use crate::stats::Hosts;
use crate::stats::hosts::period_check::PeriodCheck;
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
        let mut stream = ExportStream::new(self, format, 1);
        let host = profile.hostname().unwrap_or("localhost");
        stream.add(&mut out, host, profile, profile.trace.extent().lead_ns)?;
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
        let host_count = hosts.list().len();
        let timeline_start_ns = if host_count > 1 { earliest_unix_ns(hosts)? } else { None };
        let mut stream = ExportStream::new(self, format, host_count);
        let period_check = PeriodCheck::default();
        // It is enough that one host has the step.
        let mut step_check = Ok(());
        for host in hosts.list() {
            // The stream makes the cut, and counts what each option leaves out.
            let mut profile = host.load_uncut()?;
            period_check.add(host.delay, &profile);
            self.check_time(&profile)?;
            profile.group();
            if host.index == 0 || step_check.is_err() {
                step_check = self.check_step(&profile);
            }
            let shift_ns = match (profile.trace.origin_ns, timeline_start_ns) {
                (Some(origin_ns), Some(start_ns)) => origin_ns.saturating_sub(start_ns),
                _ => profile.trace.extent().lead_ns,
            };
            file.fill(|file| stream.add(file, &host.name, &profile, shift_ns))?;
            on_host();
        }
        period_check.finish()?;
        step_check?;
        let exported = file.fill(|file| stream.finish(file))?;
        file.commit()?;
        Ok(exported)
    }

    fn check(&self, profile: &Profile) -> Result<()> {
        self.check_step(profile)?;
        self.check_time(profile)
    }
}

/// Unix times would spare this pass, but JSON's numbers hold them only to a quarter of a microsecond.
fn earliest_unix_ns(hosts: &Hosts) -> Result<Option<i64>> {
    Ok(hosts.times()?.iter().filter_map(|time| time.start_unix_ns).min())
}
