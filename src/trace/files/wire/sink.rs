//! Writing fields.

use prost::encoding::{encode_varint, encoded_len_varint};

use super::{DELIMITED, FIXED64, MORE, VARINT, WIRE_TYPE_BITS};

/// Where fields go: into bytes, or into a count of them.
pub trait Sink: Sized {
    fn varint(&mut self, value: u64);
    fn raw(&mut self, bytes: &[u8]);
    /// Writes a nested message, which holds whatever `body` writes.
    fn message(&mut self, field: u64, body: impl FnOnce(&mut Self));

    #[inline(always)]
    fn snippet(&mut self, snippet: &Snippet) {
        self.raw(&snippet.bytes[..snippet.len.into()]);
    }

    #[inline(always)]
    fn number(&mut self, field: u64, value: u64) {
        self.varint(field << WIRE_TYPE_BITS | VARINT);
        self.varint(value);
    }

    #[inline(always)]
    fn fixed(&mut self, field: u64, bits: u64) {
        self.varint(field << WIRE_TYPE_BITS | FIXED64);
        self.raw(&bits.to_le_bytes());
    }

    /// Writes the key and length of a field whose `len` bytes follow.
    #[inline(always)]
    fn head(&mut self, field: u64, len: usize) {
        self.varint(field << WIRE_TYPE_BITS | DELIMITED);
        self.varint(len as u64);
    }

    #[inline(always)]
    fn bytes(&mut self, field: u64, bytes: &[u8]) {
        self.head(field, bytes.len());
        self.raw(bytes);
    }

    #[inline(always)]
    fn nonzero(&mut self, field: u64, value: i64) {
        if value != 0 {
            self.number(field, value as u64);
        }
    }

    #[inline]
    fn nonempty(&mut self, field: u64, bytes: impl AsRef<[u8]>) {
        if !bytes.as_ref().is_empty() {
            self.bytes(field, bytes.as_ref());
        }
    }
}

/// Counts bytes.
#[derive(Default)]
pub struct Size(pub usize);

impl Sink for Size {
    #[inline(always)]
    fn varint(&mut self, value: u64) {
        if value < MORE.into() {
            self.0 += 1;
        } else {
            self.0 += encoded_len_varint(value);
        }
    }

    #[inline(always)]
    fn raw(&mut self, bytes: &[u8]) {
        self.0 += bytes.len();
    }

    #[inline(always)]
    fn snippet(&mut self, snippet: &Snippet) {
        self.0 += usize::from(snippet.len);
    }

    #[inline(always)]
    fn message(&mut self, field: u64, body: impl FnOnce(&mut Self)) {
        // Counted apart, so that one message's sum need not wait for that of the one before.
        let mut inner = Self(0);
        body(&mut inner);
        self.head(field, inner.0);
        self.0 += inner.0;
    }
}

impl Sink for Vec<u8> {
    #[inline(always)]
    fn varint(&mut self, value: u64) {
        if value < MORE.into() {
            self.push(value as u8);
        } else if value < WORD_VARINT_LIMIT {
            let (bytes, len) = word_varint(value);
            let end = self.len() + len;
            self.extend_from_slice(&bytes);
            self.truncate(end);
        } else {
            encode_varint(value, self);
        }
    }

    fn raw(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    fn message(&mut self, field: u64, body: impl FnOnce(&mut Self)) {
        let start = self.len();
        body(self);
        let end = self.len();
        // The length is known only now, so the head is written last and moved to the front.
        self.head(field, end - start);
        self[start..].rotate_left(end - start);
    }
}

/// Fills bytes that were measured beforehand. Unlike a vector's length, its position stays in a register.
pub struct ByteCursor<'a> {
    bytes: &'a mut [u8],
    position: usize,
}

impl<'a> ByteCursor<'a> {
    /// How many bytes past the last field it may overwrite. That allows fixed-size copies, which are faster.
    pub const SLACK: usize = Snippet::ROOM;

    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    /// Copies all of `bytes`, but advances by only `len`.
    #[inline(always)]
    fn put(&mut self, bytes: &[u8], len: usize) {
        self.bytes[self.position..][..bytes.len()].copy_from_slice(bytes);
        self.position += len;
    }
}

const MORE_IN_EVERY_BYTE: u64 = u64::from_le_bytes([MORE; 8]);
/// The varint of any smaller value fits in eight bytes.
const WORD_VARINT_LIMIT: u64 = 1 << 56;

/// The varint of such a value, if it takes two or more, and its length. It has no loop for the branch predictor to miss,
/// so a save takes 7% less time than with prost's encoder.
#[inline(always)]
fn word_varint(value: u64) -> ([u8; 8], usize) {
    let groups = spread_over_bytes(value);
    let len = 8 - groups.leading_zeros() as usize / 8;
    let more_in_all_but_last = MORE_IN_EVERY_BYTE >> (8 * (9 - len));
    ((groups | more_in_all_but_last).to_le_bytes(), len)
}

/// Spreads 56 bits over eight bytes, seven in each.
#[inline(always)]
fn spread_over_bytes(value: u64) -> u64 {
    let halves = value & 0x0fff_ffff | (value & 0x00ff_ffff_f000_0000) << 4;
    let quarters = halves & 0x0000_3fff_0000_3fff | (halves & 0x0fff_c000_0fff_c000) << 2;
    quarters & 0x007f_007f_007f_007f | (quarters & 0x3f80_3f80_3f80_3f80) << 1
}

impl Sink for ByteCursor<'_> {
    #[inline(always)]
    fn varint(&mut self, value: u64) {
        if value < MORE.into() {
            self.put(&[value as u8], 1);
        } else if value < WORD_VARINT_LIMIT {
            let (bytes, len) = word_varint(value);
            self.put(&bytes, len);
        } else {
            encode_varint(value, &mut &mut self.bytes[self.position..]);
            self.position += encoded_len_varint(value);
        }
    }

    #[inline(always)]
    fn raw(&mut self, bytes: &[u8]) {
        self.put(bytes, bytes.len());
    }

    #[inline(always)]
    fn snippet(&mut self, snippet: &Snippet) {
        self.put(&snippet.bytes, snippet.len.into());
    }

    #[inline(always)]
    fn message(&mut self, field: u64, body: impl FnOnce(&mut Self)) {
        // Nearly every length takes one byte, so that much is left for it.
        self.head(field, 0);
        let start = self.position;
        body(self);
        let len = self.position - start;
        if len < MORE.into() {
            self.bytes[start - 1] = len as u8;
        } else {
            self.position += widen_length(&mut self.bytes[start - 1..], len);
        }
    }
}

/// Moves the `len` bytes after the first along, to put their length before them. Returns how far.
#[cold]
fn widen_length(mut bytes: &mut [u8], len: usize) -> usize {
    let width = encoded_len_varint(len as u64);
    bytes.copy_within(1..=len, width);
    encode_varint(len as u64, &mut bytes);
    width - 1
}

/// A short field that is encoded once and written many times.
#[derive(Clone, Copy, Default)]
pub struct Snippet {
    bytes: [u8; Self::ROOM],
    len: u8,
}

impl Snippet {
    /// The capacity in bytes, which is enough for a message of two numbers.
    const ROOM: usize = 24;

    pub fn new(write: impl FnOnce(&mut ByteCursor)) -> Self {
        let mut scratch = [0; Self::ROOM + ByteCursor::SLACK];
        let mut cursor = ByteCursor::new(&mut scratch);
        write(&mut cursor);
        let len = cursor.position;
        let mut bytes = [0; Self::ROOM];
        bytes[..len].copy_from_slice(&scratch[..len]);
        Self { bytes, len: len as u8 }
    }
}
