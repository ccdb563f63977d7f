//! When a trace file says that its capture began, found without reading its events.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Seek};
use std::path::Path;
use std::time::{Duration, SystemTime};

use prost::Message;

use crate::record::persist;
use crate::trace::files::proto::{XPlane, XStatValue};
use crate::trace::files::schema::xspace;
use crate::trace::files::wire::{FieldReader, LONGEST_VARINT, delimited_number};
use crate::trace::files::{gzip, source};
use crate::trace::model::names;

/// Larger planes are skipped, as the plane that has the start time has little else.
const LARGEST_PLANE: u64 = 64 << 10;

/// Reads the capture's start time from a trace file. `None` if it has none, or cannot be read.
pub fn of(path: &Path) -> Option<SystemTime> {
    // Opening a FIFO would wait for a writer.
    if !path.is_file() {
        return None;
    }
    let mut file = BufReader::new(File::open(path).ok()?);
    let start = file.fill_buf().ok()?;
    let unix_ns = if persist::is_recording(start) {
        persist::started_unix_ns(file.get_ref())
    } else if gzip::is_packed(start) {
        in_xspace(Cursor::new(source::read_whole(gzip::open(path).ok()?).ok()?))
    } else {
        in_xspace(file)
    };
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_nanos(unix_ns?))
}

fn in_xspace(mut file: impl BufRead + Seek) -> Option<u64> {
    loop {
        let number = delimited_number(read_varint(&mut file)?)?;
        let length = read_varint(&mut file)?;
        if number != xspace::PLANES || length > LARGEST_PLANE {
            file.seek_relative(length.try_into().ok()?).ok()?;
            continue;
        }
        let mut plane = vec![0; length as usize];
        file.read_exact(&mut plane).ok()?;
        if let Some(unix_ns) = in_plane(&XPlane::decode(&plane[..]).ok()?) {
            return Some(unix_ns);
        }
    }
}

fn read_varint(file: &mut impl BufRead) -> Option<u64> {
    let mut bytes = [0; LONGEST_VARINT];
    for end in 1..=LONGEST_VARINT {
        file.read_exact(&mut bytes[end - 1..end]).ok()?;
        if let Ok(value) = FieldReader(&bytes[..end]).varint() {
            return Some(value);
        }
    }
    None
}

fn in_plane(plane: &XPlane) -> Option<u64> {
    let key = names::WELL_KNOWN[names::PROFILE_START.index()];
    let (id, _) = plane.stat_metadata.iter().find(|(_, metadata)| metadata.name == key)?;
    match plane.stats.iter().find(|stat| stat.metadata_id == *id)?.value.as_ref()? {
        XStatValue::Uint64Value(unix_ns) => Some(*unix_ns),
        XStatValue::Int64Value(unix_ns) => (*unix_ns).try_into().ok(),
        _ => None,
    }
}
