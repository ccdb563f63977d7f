//! Why a file cannot be read, and how to say so.

use std::io;

use crate::trace::files::gzip;
use crate::trace::files::wire::Damage;

/// The key of the field `planes`, which an XSpace starts with. It is also a line feed.
const FIRST_BYTE: u8 = 0x0a;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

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
    if file.is_empty() {
        Some("it is empty")
    } else if gzip::is_packed(file) {
        Some("it is compressed with gzip twice; unpack it with gunzip first")
    } else if looks_like_json(file) {
        Some("it is JSON, perhaps a Chrome trace; traceme reads XSpace files (.xplane.pb)")
    } else if file.starts_with(b"version https://git-lfs") {
        Some("it is a Git LFS pointer; run `git lfs pull`")
    } else {
        None
    }
}

fn looks_like_json(file: &[u8]) -> bool {
    let text = file.strip_prefix(BYTE_ORDER_MARK).unwrap_or(file).trim_ascii_start();
    let [b'{' | b'[', next, ..] = text else { return false };
    // An XSpace starts with a line feed and a length, which may be any character. No text follows that.
    file[0] != FIRST_BYTE || next.is_ascii_graphic() || *next == b'\n'
}
