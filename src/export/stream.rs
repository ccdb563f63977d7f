//! An export in progress, which takes one host at a time.

use std::io::{self, Write};

use super::chunks::Chunks;
use super::format::Format;
use super::ids::Ids;
use super::layout::Layout;
use super::narrow::{Export, LeftOut, Sieve};
use super::pprof::PprofWriter;
use super::track::TrackKind;
use super::{chrome, perfetto, states};
use crate::Profile;
use crate::stats::{HostSummary, MissingStacks};

/// What an export holds, and what it lacks.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Exported {
    /// How many of the traces' events were written.
    pub events: u64,
    /// How many steps were written, over all hosts.
    pub steps: u64,
    /// How many samples of stacks were written. Only pprof's format has them, and it has nothing else.
    pub samples: u64,
    /// The events that were not asked for.
    pub left_out: LeftOut,
    /// Which part of the traces was read, in a sentence, if they were loaded for a [period](crate::Period).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period: Option<String>,
    /// What the traces themselves lack, in sentences.
    pub warnings: Vec<String>,
}

pub struct ExportStream<'a> {
    export: &'a Export,
    format: Format,
    host_count: usize,
    ids: Ids,
    /// A profile is written whole, at the end.
    pprof: Option<PprofWriter>,
    /// Those that have been added.
    hosts: Vec<HostSummary>,
    exported: Exported,
}

impl<'a> ExportStream<'a> {
    pub fn new(export: &'a Export, format: Format, host_count: usize) -> Self {
        let pprof = (format == Format::Pprof).then(PprofWriter::new);
        Self {
            export,
            format,
            host_count,
            ids: Ids::default(),
            pprof,
            hosts: Vec::new(),
            exported: Exported::default(),
        }
    }

    /// Writes a host, whose trace has its origin at `shift_ns` on the timeline.
    pub fn add(&mut self, out: &mut impl Write, host: &str, profile: &Profile, shift_ns: i64) -> io::Result<()> {
        let mut sieve = Sieve::new(self.export, &profile.trace, shift_ns);
        if let Some(pprof) = &mut self.pprof {
            self.exported.samples += pprof.add(host, profile, &sieve);
            let mut summary = HostSummary::of(host, profile);
            summary.warnings.extend(MissingStacks::all(&profile.states().stacks).iter().map(MissingStacks::to_string));
            self.hosts.push(summary);
            return Ok(());
        }
        let mut layout = Layout::new(host, profile, &mut sieve, shift_ns, &mut self.ids);
        let summary = self.summarise(host, profile);
        layout.notes.clone_from(&summary.warnings);
        layout.notes.extend(sieve.left_out.note());
        self.write(out, &layout, self.hosts.is_empty())?;

        for track in &layout.tracks {
            match track.kind {
                TrackKind::Steps => self.exported.steps += track.slices.len() as u64,
                _ => self.exported.events += track.slices.len() as u64,
            }
        }
        drop(layout);
        if let Some(states) = states::as_profile(profile, sieve.kept_time()) {
            let mut everything = Sieve::new(&Export::default(), &states.trace, shift_ns);
            let layout = Layout::new(host, &states, &mut everything, shift_ns, &mut self.ids);
            self.write(out, &layout, false)?;
        }
        self.exported.left_out += sieve.left_out;
        self.hosts.push(summary);
        Ok(())
    }

    fn write(&self, out: &mut impl Write, layout: &Layout, is_first: bool) -> io::Result<()> {
        let mut chunks = Chunks::new(out);
        if self.format == Format::Chrome {
            let before = if is_first { chrome::OPENING } else { chrome::BETWEEN_RECORDS.as_bytes() };
            chunks.bytes.extend(before);
            chrome::write(layout, &mut chunks)?;
        } else {
            perfetto::write(layout, &mut chunks)?;
        }
        chunks.finish()
    }

    fn summarise(&self, host: &str, profile: &Profile) -> HostSummary {
        let mut summary = HostSummary::of(host, profile);
        if self.host_count > 1 && profile.trace.origin_ns.is_none() {
            summary.warnings.push("the trace has no wall-clock time, so it is drawn from the timeline's start".into());
        }
        let untimed: usize = profile.trace.lines.iter().map(|line| line.aggregates.len()).sum();
        if untimed > 0 {
            summary.warnings.push(format!("{untimed} events have a count in place of a time, and are not exported"));
        }
        summary
    }

    pub fn finish(self, out: &mut impl Write) -> io::Result<Exported> {
        if self.format == Format::Chrome {
            out.write_all(chrome::CLOSING)?;
        }
        if let Some(pprof) = self.pprof {
            pprof.finish(out)?;
        }
        out.flush()?;
        Ok(Exported {
            period: HostSummary::period_read(&self.hosts),
            warnings: HostSummary::all_warnings(&self.hosts),
            ..self.exported
        })
    }
}
