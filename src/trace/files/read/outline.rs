//! A first look through a file, which finds its planes and lines and counts its events.

use super::fault::Fault;
use super::split::split;
use crate::base::parallel;
use crate::trace::files::schema::{xline, xplane, xspace};
use crate::trace::files::source::{BlockReader, Extract};
use crate::trace::files::unknown;
use crate::trace::files::wire::{Damage, Field, FieldReader, text};
use crate::trace::model::{Line, Trace};

/// Planes and lines are limited, as each costs a few hundred bytes of memory however little of the file it takes.
const MOST_PLANES: usize = 10_000;
const MOST_LINES: usize = 4_000_000;
/// Leaves half of the 32-bit indices for what grouping adds.
const MOST_EVENTS: usize = (1 << 31) - 1;
const TOO_LARGE: Fault = Fault::Limit("it has more than 4 million lines or 2 billion events");

/// Limits on a piece, which keep it in a core's cache while it is decoded.
const EVENTS_PER_PIECE: usize = 4096;
const BYTES_PER_PIECE: usize = 256 << 10;
/// How many lines are looked through at once, on all cores.
const LINES_PER_ROUND: usize = 4096;
/// Looking through this many bytes takes about as long as other work on one event.
const BYTES_PER_EVENT: usize = 128;

/// A run of a line's fields.
#[derive(Clone, Copy)]
pub struct LinePiece<'a> {
    pub bytes: Extract<'a>,
    pub event_count: usize,
}

#[derive(Default)]
pub struct Outline<'a> {
    pub planes: Vec<PlaneOutline<'a>>,
    pub event_count: usize,
    line_count: usize,
    has_unknown_fields: bool,
}

#[derive(Default)]
pub struct PlaneOutline<'a> {
    pub id: i64,
    pub name: String,
    /// The plane's fields in each part, without its lines.
    pub bodies: Vec<Vec<u8>>,
    pub lines: Vec<LineOutline<'a>>,
}

#[derive(Default)]
pub struct LineOutline<'a> {
    /// The line, without its events yet.
    pub line: Line,
    pub pieces: Vec<LinePiece<'a>>,
    pub event_count: usize,
}

impl<'a> Outline<'a> {
    /// Outlines a trace's parts. Each has the same planes and lines, in order, and the same errors, warnings and hosts.
    pub fn of(files: &[Extract<'a>], trace: &mut Trace) -> Result<Self, Fault> {
        let mut outline = Self::default();
        for (index, file) in files.iter().enumerate() {
            outline.read_file(*file, index == 0, trace)?;
        }
        // Protobuf does not name its message. A newer XSpace may have unknown fields too, but then it has events.
        let is_another_message = outline.has_unknown_fields && outline.event_count == 0;
        let has_content = outline.planes.iter().any(|plane| !plane.name.is_empty() || !plane.lines.is_empty())
            || !trace.errors.is_empty()
            || !trace.hostnames.is_empty();
        if is_another_message || !has_content {
            return Err(Damage::Malformed.into());
        }
        Ok(outline)
    }

    fn read_file(&mut self, file: Extract<'a>, is_first_part: bool, trace: &mut Trace) -> Result<(), Fault> {
        let mut reader = BlockReader::default();
        let mut planes = Vec::new();
        let body = split(&mut reader, file, xspace::PLANES, |plane| {
            if planes.len() == MOST_PLANES {
                return Err(Fault::Limit("it has more than 10,000 planes, so it may be another kind of protobuf file"));
            }
            planes.push(file.slice(plane));
            Ok(())
        })?;
        for (index, plane) in planes.into_iter().enumerate() {
            self.read_plane(&mut reader, index, plane, trace)?;
        }
        let mut fields = FieldReader(&body);
        while let Some(field) = fields.read()? {
            match field {
                (xspace::ERRORS | xspace::WARNINGS | xspace::HOSTNAMES, Field::Bytes(_)) if !is_first_part => {}
                (xspace::ERRORS, Field::Bytes(error)) => trace.errors.push(text(error)?.into()),
                (xspace::WARNINGS, Field::Bytes(warning)) => trace.warnings.push(text(warning)?.into()),
                (xspace::HOSTNAMES, Field::Bytes(host)) => trace.hostnames.push(text(host)?.into()),
                (xspace::PLANES..=xspace::HOSTNAMES, _) => return Err(Damage::Malformed.into()),
                _ => self.has_unknown_fields = true,
            }
        }
        if is_first_part && self.has_unknown_fields {
            trace.unknown_fields = unknown::fields_of(&body, xspace::KNOWN);
        }
        Ok(())
    }

    fn read_plane(
        &mut self,
        reader: &mut BlockReader<'a>,
        index: usize,
        message: Extract<'a>,
        trace: &mut Trace,
    ) -> Result<(), Fault> {
        if index == self.planes.len() {
            self.planes.push(PlaneOutline::default());
        }
        let plane = &mut self.planes[index];
        let mut lines = Vec::new();
        let body = split(reader, message, xplane::LINES, |line| {
            lines.push(message.slice(line));
            self.line_count += usize::from(lines.len() > plane.lines.len());
            if self.line_count > MOST_LINES { Err(TOO_LARGE) } else { Ok(()) }
        })?;
        let mut fields = FieldReader(&body);
        while let Some(field) = fields.read()? {
            match field {
                (xplane::ID, Field::Number(id)) => plane.id = id as i64,
                (xplane::NAME, Field::Bytes(name)) => plane.name = text(name)?.into(),
                (xplane::EVENT_METADATA | xplane::STAT_METADATA | xplane::STATS, Field::Bytes(_)) => {}
                (xplane::ID..=xplane::STATS, _) => return Err(Damage::Malformed.into()),
                _ => self.has_unknown_fields = true,
            }
        }
        plane.bodies.push(body);
        self.event_count += plane.add_lines(&lines, trace)?;
        if self.event_count > MOST_EVENTS { Err(TOO_LARGE) } else { Ok(()) }
    }
}

impl<'a> PlaneOutline<'a> {
    /// Adds its lines in one part, and returns how many events they have.
    fn add_lines(&mut self, lines: &[Extract<'a>], trace: &mut Trace) -> Result<usize, Fault> {
        self.lines.resize_with(self.lines.len().max(lines.len()), LineOutline::default);
        let mut event_count = 0;
        for (messages, outlines) in lines.chunks(LINES_PER_ROUND).zip(self.lines.chunks_mut(LINES_PER_ROUND)) {
            let bytes: usize = messages.iter().map(|message| message.len()).sum();
            let threads = parallel::threads_for(bytes / BYTES_PER_EVENT).min(messages.len());
            let parts = parallel::map(threads, messages.iter().copied(), BlockReader::default, LinePart::read);
            for (outline, part) in outlines.iter_mut().zip(parts) {
                event_count += outline.add(part?, trace)?;
            }
        }
        Ok(event_count)
    }
}

/// A line as one file has it.
struct LinePart<'a> {
    /// The line's encoded fields, except its events.
    body: Vec<u8>,
    pieces: Vec<LinePiece<'a>>,
}

impl<'a> LinePart<'a> {
    fn read(reader: &mut BlockReader<'a>, message: Extract<'a>) -> Result<Self, Fault> {
        let mut pieces = Vec::new();
        let mut start = 0;
        let mut event_count = 0;
        let body = split(reader, message, xline::EVENTS, |event| {
            event_count += 1;
            if event_count == EVENTS_PER_PIECE || event.end - start >= BYTES_PER_PIECE {
                pieces.push(LinePiece { bytes: message.slice(start..event.end), event_count });
                start = event.end;
                event_count = 0;
            }
            Ok(())
        })?;
        if event_count > 0 {
            pieces.push(LinePiece { bytes: message.slice(start..message.len()), event_count });
        }
        Ok(Self { body, pieces })
    }
}

impl<'a> LineOutline<'a> {
    /// Adds one file's part of the line, and returns how many events that has.
    fn add(&mut self, part: LinePart<'a>, trace: &mut Trace) -> Result<usize, Damage> {
        let line = &mut self.line;
        let mut fields = FieldReader(&part.body);
        let mut has_unknown_fields = false;
        while let Some(field) = fields.read()? {
            match field {
                (xline::ID, Field::Number(id)) => line.id = id as i64,
                (xline::NAME, Field::Bytes(name)) => line.name = trace.strings.intern(text(name)?),
                (xline::TIMESTAMP_NS, Field::Number(time)) => line.timestamp_ns = time as i64,
                (xline::DURATION_PS, Field::Number(duration)) => line.duration_ps = duration as i64,
                (xline::DISPLAY_ID, Field::Number(id)) => line.display_id = id as i64,
                (xline::DISPLAY_NAME, Field::Bytes(name)) => line.display_name = trace.strings.intern(text(name)?),
                (xline::ID..=xline::EVENTS, _) => return Err(Damage::Malformed),
                _ => has_unknown_fields = true,
            }
        }
        if has_unknown_fields {
            line.unknown_fields = unknown::fields_of(&part.body, xline::KNOWN).into();
        }
        let event_count = part.pieces.iter().map(|piece| piece.event_count).sum();
        // Most lines have one piece, and there may be millions of them.
        self.pieces.reserve_exact(part.pieces.len());
        self.pieces.extend(part.pieces);
        self.event_count += event_count;
        Ok(event_count)
    }
}
