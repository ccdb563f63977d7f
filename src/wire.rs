//! Protobuf fields, one at a time. Events are too many to go through a struct each.

use prost::encoding::{encode_varint, encoded_len_varint};

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED32: u64 = 5;

/// Where fields go: into bytes, or into a count of them.
pub trait Sink: Sized {
    fn varint(&mut self, value: u64);
    fn raw(&mut self, bytes: &[u8]);
    /// A field that holds whatever `body` writes.
    fn message(&mut self, field: u32, body: impl FnOnce(&mut Self));

    #[inline(always)]
    fn snippet(&mut self, snippet: &Snippet) {
        self.raw(&snippet.bytes[..snippet.len.into()]);
    }

    #[inline(always)]
    fn number(&mut self, field: u32, value: u64) {
        self.varint(u64::from(field) << 3 | VARINT);
        self.varint(value);
    }

    #[inline(always)]
    fn fixed(&mut self, field: u32, bits: u64) {
        self.varint(u64::from(field) << 3 | FIXED64);
        self.raw(&bits.to_le_bytes());
    }

    /// The start of a field whose `len` bytes follow.
    #[inline(always)]
    fn head(&mut self, field: u32, len: usize) {
        self.varint(u64::from(field) << 3 | DELIMITED);
        self.varint(len as u64);
    }

    #[inline(always)]
    fn bytes(&mut self, field: u32, bytes: &[u8]) {
        self.head(field, bytes.len());
        self.raw(bytes);
    }

    #[inline(always)]
    fn nonzero(&mut self, field: u32, value: i64) {
        if value != 0 {
            self.number(field, value as u64);
        }
    }

    #[inline]
    fn nonempty(&mut self, field: u32, bytes: impl AsRef<[u8]>) {
        if !bytes.as_ref().is_empty() {
            self.bytes(field, bytes.as_ref());
        }
    }
}

#[derive(Default)]
pub struct Size(pub usize);

impl Sink for Size {
    #[inline(always)]
    fn varint(&mut self, value: u64) {
        if value < 0x80 {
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
    fn message(&mut self, field: u32, body: impl FnOnce(&mut Self)) {
        // Counted apart, so that one message's sum need not wait for that of the one before.
        let mut inner = Self(0);
        body(&mut inner);
        self.head(field, inner.0);
        self.0 += inner.0;
    }
}

impl Sink for Vec<u8> {
    fn varint(&mut self, value: u64) {
        encode_varint(value, self);
    }

    fn raw(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    fn message(&mut self, field: u32, body: impl FnOnce(&mut Self)) {
        let start = self.len();
        body(self);
        let end = self.len();
        self.head(field, end - start);
        self[start..].rotate_left(end - start);
    }
}

/// Fills bytes that were measured beforehand. Unlike a vector's length, its position stays in a register.
pub struct Cursor<'a> {
    bytes: &'a mut [u8],
    position: usize,
}

impl<'a> Cursor<'a> {
    /// The bytes after the last field that it may scribble on: a copy of a fixed size is a few instructions.
    pub const SLACK: usize = Snippet::ROOM;

    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    /// Keeps the first `len` of `bytes`.
    #[inline(always)]
    fn put(&mut self, bytes: &[u8], len: usize) {
        self.bytes[self.position..][..bytes.len()].copy_from_slice(bytes);
        self.position += len;
    }
}

impl Sink for Cursor<'_> {
    #[inline(always)]
    fn varint(&mut self, value: u64) {
        if value < 0x80 {
            self.put(&[value as u8], 1);
        } else if value < 1 << 56 {
            // Spreads seven bits to each byte in three steps, with no loop for the branch predictor to miss.
            let halves = value & 0x0fff_ffff | (value & 0x00ff_ffff_f000_0000) << 4;
            let quarters = halves & 0x0000_3fff_0000_3fff | (halves & 0x0fff_c000_0fff_c000) << 2;
            let bytes = quarters & 0x007f_007f_007f_007f | (quarters & 0x3f80_3f80_3f80_3f80) << 1;
            let len = 8 - bytes.leading_zeros() as usize / 8;
            self.put(&(bytes | 0x8080_8080_8080_8080 >> (72 - 8 * len)).to_le_bytes(), len);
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
    fn message(&mut self, field: u32, body: impl FnOnce(&mut Self)) {
        // Nearly every length takes one byte, so that much is left for it.
        self.head(field, 0);
        let start = self.position;
        body(self);
        match self.position - start {
            short @ ..0x80 => self.bytes[start - 1] = short as u8,
            long => self.position += widen_length(&mut self.bytes[start - 1..], long),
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
    /// Enough for a message of two numbers.
    const ROOM: usize = 24;

    pub fn new(write: impl FnOnce(&mut Cursor)) -> Self {
        let (mut snippet, mut bytes) = (Self::default(), [0; Self::ROOM + Cursor::SLACK]);
        let mut cursor = Cursor::new(&mut bytes);
        write(&mut cursor);
        let len = cursor.position;
        snippet.bytes[..len].copy_from_slice(&bytes[..len]);
        Self { len: len as u8, ..snippet }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    CutShort,
    Malformed,
    NotUtf8,
}

#[derive(Clone, Copy)]
pub enum Field<'a> {
    Number(u64),
    Fixed(u64),
    Bytes(&'a [u8]),
}

/// The fields of a message that have not been read yet.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn varint(&mut self) -> Result<u64, Damage> {
        if let [byte @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok((*byte).into());
        }
        let mut value = 0;
        for (index, byte) in self.0.iter().take(10).enumerate() {
            value |= u64::from(byte & 0x7f) << (7 * index);
            if *byte < 0x80 {
                self.0 = &self.0[index + 1..];
                return Ok(value);
            }
        }
        Err(if self.0.len() < 10 { Damage::CutShort } else { Damage::Malformed })
    }

    #[inline(always)]
    fn take(&mut self, len: u64) -> Result<&'a [u8], Damage> {
        usize::try_from(len).ok().and_then(|len| self.0.split_off(..len)).ok_or(Damage::CutShort)
    }

    #[inline(always)]
    pub fn read(&mut self) -> Result<Option<(u64, Field<'a>)>, Damage> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let key = self.varint()?;
        let little_endian = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
        let field = match key & 7 {
            _ if key < 8 => return Err(Damage::Malformed),
            VARINT => Field::Number(self.varint()?),
            DELIMITED => Field::Bytes(self.varint().and_then(|len| self.take(len))?),
            FIXED64 => Field::Fixed(little_endian(self.take(8)?)),
            FIXED32 => Field::Fixed(little_endian(self.take(4)?)),
            _ => return Err(Damage::Malformed),
        };
        Ok(Some((key >> 3, field)))
    }
}

#[inline]
pub fn text(bytes: &[u8]) -> Result<&str, Damage> {
    str::from_utf8(bytes).map_err(|_| Damage::NotUtf8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_of_every_length_agree_with_prost() {
        for value in
            (0..64).flat_map(|bit| [(1_u64 << bit) - 1, 1 << bit, u64::MAX >> bit, 0xa5c3_96e1_78d2_b4f7 >> bit])
        {
            let (mut ours, mut theirs) = (Vec::new(), Vec::new());
            ours.snippet(&Snippet::new(|out| out.varint(value)));
            encode_varint(value, &mut theirs);
            assert_eq!(ours, theirs);
            assert_eq!(Fields(&ours).varint(), Ok(value));
        }
    }

    #[test]
    fn all_sinks_agree_on_nested_messages_of_every_length_width() {
        fn write(out: &mut impl Sink, text: &[u8]) {
            out.number(1, 7);
            out.message(4, |out| out.message(2, |out| out.raw(text)));
            out.snippet(&Snippet::new(|out| out.message(4, |out| [1, 7].into_iter().for_each(|n| out.nonzero(n, -1)))));
        }
        for len in (0..300).chain(16_370..16_390) {
            let text: Vec<_> = (0..len).map(|index| index as u8).collect();
            let (mut grown, mut size) = (Vec::new(), Size(0));
            write(&mut grown, &text);
            write(&mut size, &text);
            let mut filled = vec![0; size.0 + Cursor::SLACK];
            write(&mut Cursor::new(&mut filled), &text);
            assert_eq!(filled[..size.0], grown);

            let Ok(Some((4, Field::Bytes(outer)))) = Fields(&grown[2..]).read() else { panic!("no outer message") };
            assert!(matches!(Fields(outer).read(), Ok(Some((2, Field::Bytes(inner)))) if inner == text));
        }
    }
}
