//! An export to a viewer's format in progress, which takes one trace at a time.

use std::io::{self, Write};

use super::chunks::Chunks;
use super::exported::{Exported, Totals};
use super::format::Format;
use super::ids::Ids;
use super::layout::Layout;
use super::narrow::{Export, Sieve};
use super::pprof::PprofWriter;
use super::selection::Selection;
use super::track::TrackKind;
use super::{chrome, perfetto, states};
use crate::stats::MissingStacks;

pub struct ExportStream {
    format: Format,
    host_count: usize,
    ids: Ids,
    /// A profile is written whole, at the end.
    pprof: Option<PprofWriter>,
    has_records: bool,
    totals: Totals,
}

impl ExportStream {
    pub fn new(format: Format, host_count: usize) -> Self {
        let pprof = (format == Format::Pprof).then(PprofWriter::new);
        Self { format, host_count, ids: Ids::default(), pprof, has_records: false, totals: Totals::default() }
    }

    pub fn add(&mut self, out: &mut impl Write, mut selection: Selection) -> io::Result<()> {
        if let Some(pprof) = &mut self.pprof {
            self.totals.exported.samples += pprof.add(selection.host, selection.profile, &selection.sieve);
            let missing = MissingStacks::all(&selection.profile.states().stacks);
            selection.summary.warnings.extend(missing.iter().map(MissingStacks::to_string));
        } else {
            if self.host_count > 1 && selection.profile.trace.origin_ns.is_none() {
                let warning = "the trace has no wall-clock time, so it is drawn from the timeline's start";
                selection.summary.warnings.push(warning.into());
            }
            selection.warn_of_untimed_events();
            self.add_timeline(out, &mut selection)?;
        }
        self.totals.add(selection);
        Ok(())
    }

    fn add_timeline(&mut self, out: &mut impl Write, selection: &mut Selection) -> io::Result<()> {
        let Selection { host, profile, shift_ns, .. } = *selection;
        let is_piece = profile.trace.piece.is_some();
        let mut layout = Layout::new(host, profile, &mut selection.sieve, shift_ns, &mut self.ids);
        // A search goes through hundreds of dumps, of which few have what it asks for.
        if is_piece && layout.tracks.is_empty() {
            return Ok(());
        }
        layout.notes.clone_from(&selection.summary.warnings);
        layout.notes.extend(selection.sieve.left_out.note());
        self.write(out, &layout)?;

        for track in &layout.tracks {
            match track.kind {
                TrackKind::Steps => self.totals.exported.steps += track.slices.len() as u64,
                _ => self.totals.exported.events += track.slices.len() as u64,
            }
        }
        drop(layout);
        if let Some(states) = states::as_profile(profile, selection.sieve.kept_time()) {
            let mut everything = Sieve::new(&Export::default(), &states.trace, shift_ns);
            let layout = Layout::new(host, &states, &mut everything, shift_ns, &mut self.ids);
            self.write(out, &layout)?;
        }
        Ok(())
    }

    fn write(&mut self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let mut chunks = Chunks::new(out);
        if self.format == Format::Chrome {
            let before = if self.has_records { chrome::BETWEEN_RECORDS.as_bytes() } else { chrome::OPENING };
            chunks.bytes.extend(before);
            chrome::write(layout, &mut chunks)?;
        } else {
            perfetto::write(layout, &mut chunks)?;
        }
        self.has_records = true;
        chunks.finish()
    }

    pub fn finish(self, out: &mut impl Write) -> io::Result<Exported> {
        if self.format == Format::Chrome {
            if !self.has_records {
                out.write_all(chrome::OPENING)?;
            }
            out.write_all(chrome::CLOSING)?;
        }
        if let Some(pprof) = self.pprof {
            pprof.finish(out)?;
        }
        out.flush()?;
        Ok(self.totals.finish())
    }
}
