//! What a trace file says of itself, such as when its capture began, found without reading its events.

use std::io::{BufRead, BufReader, Cursor, Seek};
use std::path::Path;

use prost::Message;

use super::proto::{XPlane, XStatValue};
use super::schema::xspace;
use super::source::Source;
use super::wire::{FieldReader, LONGEST_VARINT, delimited_number};
use crate::trace::model::{Str, names};

/// Larger planes are skipped, as the plane that has the start time has little else.
const LARGEST_PLANE: u64 = 64 << 10;

pub struct Environment {
    /// The one that has the capture's start time.
    plane: XPlane,
    /// Empty if the file does not say.
    pub hostname: String,
}

impl Environment {
    /// `None` if the file has no such plane, or cannot be read as an XSpace.
    pub fn read(path: &Path) -> Option<Self> {
        // Opening a FIFO would wait for a writer.
        if !path.is_file() {
            return None;
        }
        match Source::open(path).ok()? {
            Source::Memory(bytes) => Self::find(Cursor::new(&bytes[..])),
            Source::Unpacked(bytes) => Self::find(Cursor::new(&bytes[..])),
            Source::File { file, .. } => Self::find(BufReader::new(file)),
        }
    }

    fn find(mut file: impl BufRead + Seek) -> Option<Self> {
        let mut found: Option<Self> = None;
        let mut hostname = String::new();
        while let Some(number) = read_varint(&mut file).and_then(delimited_number) {
            let length = read_varint(&mut file)?;
            let is_wanted = (number == xspace::PLANES && found.is_none()) || number == xspace::HOSTNAMES;
            if !is_wanted || length > LARGEST_PLANE {
                file.seek_relative(length.try_into().ok()?).ok()?;
                continue;
            }
            let mut bytes = vec![0; length as usize];
            file.read_exact(&mut bytes).ok()?;
            if number == xspace::HOSTNAMES {
                hostname = String::from_utf8(bytes).ok()?;
                continue;
            }
            let candidate = Self { plane: XPlane::decode(&bytes[..]).ok()?, hostname: String::new() };
            found = candidate.number(names::PROFILE_START).map(|_| candidate);
        }
        Some(Self { hostname, ..found? })
    }

    /// The stat with this well-known key, if it is an integer and not negative.
    pub fn number(&self, key: Str) -> Option<u64> {
        match self.value(key)? {
            XStatValue::Uint64Value(number) => Some(*number),
            XStatValue::Int64Value(number) => (*number).try_into().ok(),
            _ => None,
        }
    }

    /// The stat with this well-known key, if it is text.
    pub fn text(&self, key: Str) -> Option<&str> {
        match self.value(key)? {
            XStatValue::StrValue(text) => Some(text),
            XStatValue::RefValue(id) => Some(&self.plane.stat_metadata.get(&(*id as i64))?.name),
            _ => None,
        }
    }

    fn value(&self, key: Str) -> Option<&XStatValue> {
        let (id, _) = self.plane.stat_metadata.iter().find(|(_, metadata)| metadata.name == names::text_of(key))?;
        self.plane.stats.iter().find(|stat| stat.metadata_id == *id)?.value.as_ref()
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
