//! Trace files on disk. Protobuf cannot read 2 GiB, so a larger trace is saved as several valid files:
//! `run.xplane.pb`, `run.part2.xplane.pb` and so on. The first warning of each says which part it is.

use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::write::Writer;
use super::{Trace, read};
use crate::atomic_file::AtomicFile;
use crate::wire::{Field, Fields};
use crate::{Error, Result};

pub const SUFFIX: &str = ".xplane.pb";
pub const LARGEST_FILE: usize = i32::MAX as usize;
const NOTE_ROOM: usize = 100;

#[derive(Clone, Copy, PartialEq)]
struct Part {
    number: usize,
    count: usize,
    /// Tells the parts of one save from those of an earlier one to the same path.
    stamp: u64,
}

impl Part {
    fn note(self) -> String {
        format!("This file is part {} of {} of trace {}", self.number, self.count, self.stamp)
    }

    /// The part that `bytes` say they are, and the bytes after that note.
    fn of(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let mut fields = Fields(bytes);
        let (3, Field::Bytes(note)) = fields.read().ok()?? else { return None };
        let (number, rest) = str::from_utf8(note).ok()?.strip_prefix("This file is part ")?.split_once(" of ")?;
        let (count, stamp) = rest.split_once(" of trace ")?;
        Some((Self { number: number.parse().ok()?, count: count.parse().ok()?, stamp: stamp.parse().ok()? }, fields.0))
    }
}

fn part_path(first: &Path, number: usize) -> PathBuf {
    let name = first.file_name().unwrap_or_default().to_string_lossy();
    match number {
        1 => first.into(),
        _ => first.with_file_name(format!("{}.part{number}{SUFFIX}", name.strip_suffix(SUFFIX).unwrap_or(&name))),
    }
}

/// Whether this file is read along with a first part beside it.
pub fn is_later_part(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let split = name.strip_suffix(SUFFIX).and_then(|stem| stem.rsplit_once(".part"));
    split.is_some_and(|(stem, number)| {
        number.parse::<usize>().is_ok() && path.with_file_name(format!("{stem}{SUFFIX}")).exists()
    })
}

/// Runs of events that each make a file of at most `limit` bytes.
fn split(writer: &Writer, events: Range<usize>, limit: usize, runs: &mut Vec<Range<usize>>) -> io::Result<()> {
    let size = writer.layout(events.clone(), None).size + NOTE_ROOM;
    if size <= limit {
        runs.push(events);
        return Ok(());
    }
    if events.len() < 2 {
        return Err(io::Error::other(format!("one event takes {size} bytes, and a file can hold {limit}")));
    }
    let step = events.len().div_ceil(size / limit + 1);
    events.clone().step_by(step).try_for_each(|start| split(writer, start..events.end.min(start + step), limit, runs))
}

pub fn save(trace: &Trace, path: &Path, limit: usize) -> Result<()> {
    let mut first = AtomicFile::create(path)?;
    let writer = Writer::new(trace);
    let whole = writer.layout(0..trace.events.len(), None);
    if whole.size <= limit {
        first.fill(|file| whole.write(file))?;
        return first.commit();
    }
    let mut runs = Vec::new();
    first.fill(|_| split(&writer, 0..trace.events.len(), limit, &mut runs))?;
    let stamp = std::hash::RandomState::new().hash_one(0);
    let mut files = vec![first];
    for (index, run) in runs.iter().enumerate() {
        let part = Part { number: index + 1, count: runs.len(), stamp };
        if index > 0 {
            files.push(AtomicFile::create(&part_path(path, part.number))?);
        }
        files[index].fill(|file| writer.layout(run.clone(), Some(&part.note())).write(file))?;
    }
    files.into_iter().rev().try_for_each(AtomicFile::commit)
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let too_large = || io::Error::other("it is 2 GiB or more, which no XSpace can be");
        let length = fs::metadata(path)?.len();
        if length > LARGEST_FILE as u64 {
            return Err(too_large());
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length as usize)?;
        // A pipe has no length to go by.
        File::open(path)?.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > LARGEST_FILE { Err(too_large()) } else { Ok(bytes) }
    };
    read().map_err(|cause| Error::Read { path: path.into(), cause })
}

pub fn load(path: &Path) -> Result<Trace> {
    let invalid = |path: &Path, cause: String| Error::Read {
        path: path.into(),
        cause: io::Error::new(io::ErrorKind::InvalidData, cause),
    };
    let mut files = vec![read_file(path)?];
    let Some((first @ Part { number: 1, .. }, _)) = Part::of(&files[0]) else {
        return read::read(&[&files[0]]).map_err(|cause| invalid(path, cause));
    };
    for number in 2..=first.count {
        let path = part_path(path, number);
        files.push(read_file(&path)?);
        if Part::of(&files[number - 1]).map(|(part, _)| part) != Some(Part { number, ..first }) {
            return Err(invalid(&path, format!("it is not part {number} of the same trace as the first part")));
        }
    }
    let bodies: Vec<_> = files.iter().filter_map(|file| Part::of(file)).map(|(_, body)| body).collect();
    read::read(&bodies).map_err(|cause| invalid(path, cause))
}
