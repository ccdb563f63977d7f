//! Why a file cannot be read, and how to say so.

use std::io;

use crate::trace::files::gzip;
use crate::trace::files::schema::{xplane, xspace};
use crate::trace::files::wire::{Damage, Field, FieldReader};

/// The key of the field `planes`, which an XSpace starts with. It is also a line feed.
const FIRST_BYTE: u8 = 0x0a;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Where a format has its mark, the mark, and what to say of such a file.
const SIGNATURES: &[(usize, &[u8], &str)] = &[
    (0, b"PK\x03\x04", "it is a zip archive; unpack it with unzip first"),
    (257, b"ustar", "it is a tar archive; unpack it with `tar -xf` first"),
    (0, b"\xfd7zXZ\0", "it is compressed with xz; unpack it with unxz first"),
    (0, b"\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it with unzstd first"),
    (0, b"BZh", "it is compressed with bzip2; unpack it with bunzip2 first"),
    (0, b"PAR1", "it is a Parquet table, perhaps an export; traceme reads XSpace files (.xplane.pb)"),
    (0, b"version https://git-lfs", "it is a Git LFS pointer; run `git lfs pull`"),
];
/// The number of `trusted_packet_sequence_id` in a packet of Perfetto's.
const PERFETTO_SEQUENCE_ID: u64 = 10;

pub enum Fault {
    Damaged(Damage),
    Limit(&'static str),
    Unreadable(io::Error),
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        Self::Unreadable(cause)
    }
}

impl From<Damage> for Fault {
    fn from(damage: Damage) -> Self {
        Self::Damaged(damage)
    }
}

impl Fault {
    /// Says what is wrong with the file that starts with these bytes.
    pub fn explain(self, file: &[u8]) -> io::Error {
        let own_cause = match self {
            Self::Unreadable(cause) => return cause,
            Self::Limit(limit) => limit,
            Self::Damaged(Damage::CutShort) if file.starts_with(&[FIRST_BYTE]) => {
                "it ends in the middle of the trace; it was cut short, is still being written, or is not an XSpace"
            }
            Self::Damaged(Damage::NotUtf8) => "it is damaged, or not an XSpace: a string in it is not UTF-8",
            Self::Damaged(_) => "it is not an XSpace trace (.xplane.pb), or is damaged",
        };
        io::Error::new(io::ErrorKind::InvalidData, other_format(file).unwrap_or(own_cause))
    }
}

/// Says what a file that did not decode seems to be, from its first bytes.
fn other_format(file: &[u8]) -> Option<&'static str> {
    let has_mark = |offset: usize, mark: &[u8]| file.get(offset..).is_some_and(|rest| rest.starts_with(mark));
    if let Some((.., cause)) = SIGNATURES.iter().find(|(offset, mark, _)| has_mark(*offset, mark)) {
        Some(cause)
    } else if file.is_empty() {
        Some("it is empty")
    } else if gzip::is_packed(file) {
        Some("it is compressed with gzip twice; unpack it with gunzip first")
    } else if looks_like_json(file) {
        Some("it is JSON, perhaps a Chrome trace; traceme reads XSpace files (.xplane.pb)")
    } else if looks_like_perfetto(file) {
        Some("it is a Perfetto trace (.pftrace), perhaps an export; traceme reads XSpace files (.xplane.pb)")
    } else {
        None
    }
}

/// Perfetto has a packet where an XSpace has a plane. A packet has the id of its sequence, and a plane has a name.
fn looks_like_perfetto(file: &[u8]) -> bool {
    let Ok(Some((xspace::PLANES, Field::Bytes(first)))) = FieldReader(file).read() else { return false };
    let mut fields = FieldReader(first);
    let mut has_sequence = false;
    while let Ok(Some(field)) = fields.read() {
        match field {
            (xplane::NAME, Field::Bytes(_)) => return false,
            (PERFETTO_SEQUENCE_ID, Field::Number(_)) => has_sequence = true,
            _ => {}
        }
    }
    has_sequence
}

fn looks_like_json(file: &[u8]) -> bool {
    let text = file.strip_prefix(BYTE_ORDER_MARK).unwrap_or(file).trim_ascii_start();
    let [b'{' | b'[', next, ..] = text else { return false };
    // An XSpace starts with a line feed and a length, which may be any character. No text follows that.
    file[0] != FIRST_BYTE || next.is_ascii_graphic() || *next == b'\n'
}
