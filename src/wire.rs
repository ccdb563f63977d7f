//! Protobuf fields, one at a time. Events are too many to go through a struct each.

use prost::encoding::encoded_len_varint;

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
        self.0 += encoded_len_varint(value);
    }

    #[inline(always)]
    fn raw(&mut self, bytes: &[u8]) {
        self.0 += bytes.len();
    }

    #[inline(always)]
    fn message(&mut self, field: u32, body: impl FnOnce(&mut Self)) {
        let before = self.0;
        body(self);
        self.head(field, self.0 - before);
    }
}

impl Sink for Vec<u8> {
    #[inline(always)]
    fn varint(&mut self, value: u64) {
        if value < 0x80 {
            self.push(value as u8);
        } else if value < 1 << 56 {
            // Spreads seven bits to each byte in three steps, with no loop for the branch predictor to miss.
            let halves = value & 0x0fff_ffff | (value & 0x00ff_ffff_f000_0000) << 4;
            let quarters = halves & 0x0000_3fff_0000_3fff | (halves & 0x0fff_c000_0fff_c000) << 2;
            let bytes = quarters & 0x007f_007f_007f_007f | (quarters & 0x3f80_3f80_3f80_3f80) << 1;
            let len = 8 - bytes.leading_zeros() as usize / 8;
            let end = self.len() + len;
            self.extend_from_slice(&(bytes | 0x8080_8080_8080_8080 >> (72 - 8 * len)).to_le_bytes());
            self.truncate(end);
        } else {
            prost::encoding::encode_varint(value, self);
        }
    }

    #[inline(always)]
    fn raw(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    #[inline(always)]
    fn message(&mut self, field: u32, body: impl FnOnce(&mut Self)) {
        // Nearly every length takes one byte, so that much is left for it.
        self.head(field, 0);
        let start = self.len();
        body(self);
        match self.len() - start {
            short @ ..0x80 => self[start - 1] = short as u8,
            _ => widen_length(self, start),
        }
    }
}

#[cold]
fn widen_length(bytes: &mut Vec<u8>, start: usize) {
    let mut length = Vec::new();
    length.varint((bytes.len() - start) as u64);
    bytes.splice(start - 1..start, length);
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
            ours.varint(value);
            prost::encoding::encode_varint(value, &mut theirs);
            assert_eq!(ours, theirs);
            assert_eq!(Fields(&ours).varint(), Ok(value));
        }
    }
}
