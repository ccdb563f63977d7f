//! Reads any XSpace into a compact trace.

mod events;
mod fault;
mod foreign_names;
pub(crate) mod long_texts;
mod metadata;
mod outline;
mod piece;
mod split;

use std::io;

use self::fault::Fault;
use self::metadata::PlaneMetadata;
use self::outline::{LineOutline, Outline, PlaneOutline};
use self::piece::LONGEST_PS;
use super::source::{BLOCK_BYTES, BlockReader, Extract};
use super::stored_groups;
use crate::trace::model::{Plane, Trace, names};

/// Line timestamps from this value on (1973) are Unix time. Smaller ones count from the start of the capture.
const UNIX_TIME_FROM_NS: i64 = 100_000_000_000_000_000;
const LONGEST_PLANE_NAME: usize = 1024;
const MOST_TYPE_STATS: usize = 256;

const NO_ENDING: &str = "The trace has no task environment and no host name, so the file may have been cut short";

/// Reads a trace from one file, or from its parts in order. An error says what is wrong with it.
pub fn read(files: &[Extract]) -> io::Result<Trace> {
    decode(files).or_else(|fault| {
        let mut reader = BlockReader::default();
        let start = reader.read(files[0].slice(0..BLOCK_BYTES))?;
        Err(fault.explain(start))
    })
}

fn decode(files: &[Extract]) -> Result<Trace, Fault> {
    let mut trace = Trace::default();
    let mut outline = Outline::of(files, &mut trace)?;
    let mut metadata = Vec::new();
    for (index, plane) in outline.planes.iter().enumerate() {
        trace.planes.push(Plane { id: plane.id, name: plane.name.clone(), ..Plane::default() });
        metadata.push(PlaneMetadata::read(&mut trace, index, plane)?);
    }
    check_sizes(&trace)?;

    trace.origin_ns = origin_ns(&trace, &outline.planes);
    for (plane, metadata) in outline.planes.iter_mut().zip(&metadata) {
        for LineOutline { line, .. } in &mut plane.lines {
            line.base = base_ps(line.timestamp_ns, trace.origin_ns);
            line.system_id = metadata.system_ids.get(&line.id).copied();
        }
    }
    let group_ids = events::read(&mut trace, outline, &mut metadata)?;

    if lacks_ending(&trace) && !trace.warnings.iter().any(|warning| warning == NO_ENDING) {
        trace.warnings.push(NO_ENDING.into());
    }
    trace.tell_threads_apart();
    long_texts::limit(&mut trace, files.iter().map(|file| file.len()).sum());
    foreign_names::interpret(&mut trace);
    stored_groups::index(&mut trace, group_ids);
    Ok(trace)
}

/// Rejects very long plane or host names and lists of type stats, as these are scanned for each event or step.
fn check_sizes(trace: &Trace) -> Result<(), Fault> {
    let mut names = trace.planes.iter().map(|plane| &plane.name).chain(&trace.hostnames);
    if names.any(|name| name.len() > LONGEST_PLANE_NAME) {
        return Err(Fault::Limit("the name of a plane or host is longer than 1,024 bytes"));
    }
    let mut all_details = trace.types.iter().filter_map(|ty| ty.details.as_ref());
    if all_details.any(|details| details.stats.len() > MOST_TYPE_STATS) {
        return Err(Fault::Limit("the metadata of an event has more than 256 stats"));
    }
    Ok(())
}

/// Whether the file seems cut between two planes, which is still valid protobuf. A profiler that gives planes a process
/// id also ends its file with the task environment and the host name.
fn lacks_ending(trace: &Trace) -> bool {
    trace.hostnames.is_empty()
        && trace.planes.iter().any(|plane| plane.stat(names::PROCESS_ID).is_some())
        && trace.planes.iter().all(|plane| plane.name != names::ENVIRONMENT_PLANE)
}

/// The Unix time to count from: the capture's start, or else that of the earliest line in Unix time.
fn origin_ns(trace: &Trace, planes: &[PlaneOutline]) -> Option<i64> {
    let lines = planes.iter().flat_map(|plane| &plane.lines).filter(|outline| outline.event_count > 0);
    let earliest_line = lines.map(|outline| outline.line.timestamp_ns).filter(|time| *time >= UNIX_TIME_FROM_NS).min();
    let stated = trace.planes.iter().find_map(|plane| trace.integer(plane.stat(names::PROFILE_START)?));
    let is_near_lines = |start: i64| earliest_line.is_none_or(|line| line.abs_diff(start) < LONGEST_PS as u64 / 1000);
    match stated {
        Some(start) if start >= 0 && is_near_lines(start) => Some(start),
        _ => earliest_line,
    }
}

/// A line's timestamp, in picoseconds from the trace's origin.
fn base_ps(timestamp_ns: i64, origin_ns: Option<i64>) -> i64 {
    let from_origin_ns = match origin_ns {
        Some(origin_ns) if timestamp_ns >= UNIX_TIME_FROM_NS => timestamp_ns - origin_ns,
        _ => timestamp_ns,
    };
    from_origin_ns.saturating_mul(1000)
}
