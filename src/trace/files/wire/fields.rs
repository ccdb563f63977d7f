//! Reading fields.

use std::ops::Range;

use prost::encoding::decode_varint;

use super::{DELIMITED, FIXED32, FIXED64, MORE, VARINT, WIRE_TYPE_BITS};

pub const LONGEST_VARINT: usize = 10;
/// The valid field numbers. A key has 32 bits, including the wire type.
const FIELD_NUMBERS: Range<u64> = 1..1 << (u32::BITS - WIRE_TYPE_BITS);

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

/// The start of a field.
pub enum Head {
    /// A length-delimited field, whose `len` bytes follow.
    Delimited {
        number: u64,
        len: u64,
    },
    Complete,
}

/// The fields of a message that have not been read yet.
pub struct FieldReader<'a>(pub &'a [u8]);

impl<'a> FieldReader<'a> {
    /// The bytes that have not been read yet.
    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Result<u64, Damage> {
        if let [byte @ ..MORE, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok((*byte).into());
        }
        let before = self.0;
        decode_varint(&mut self.0)
            .map_err(|_| if before.len() < LONGEST_VARINT { Damage::CutShort } else { Damage::Malformed })
    }

    /// The next field's value, if it is a varint with this number, which is below 16.
    #[inline(always)]
    pub fn number_if(&mut self, number: u64) -> Result<Option<u64>, Damage> {
        if self.skip_key(varint_key(number)) { self.varint().map(Some) } else { Ok(None) }
    }

    /// As `number_if`, for a length-delimited field.
    #[inline(always)]
    pub fn bytes_if(&mut self, number: u64) -> Result<Option<&'a [u8]>, Damage> {
        if !self.skip_key(delimited_key(number)) {
            return Ok(None);
        }
        let len = self.varint()?;
        self.take(len).map(Some)
    }

    #[inline(always)]
    fn skip_key(&mut self, wanted: u8) -> bool {
        match self.0 {
            [key, rest @ ..] if *key == wanted => {
                self.0 = rest;
                true
            }
            _ => false,
        }
    }

    /// Reads the next field. For a length-delimited one, it stops before the contents.
    #[inline(always)]
    pub fn head(&mut self) -> Result<Head, Damage> {
        let whole = self.0;
        if let Some(number) = delimited_number(self.varint()?).filter(|number| FIELD_NUMBERS.contains(number)) {
            return Ok(Head::Delimited { number, len: self.varint()? });
        }
        self.0 = whole;
        self.read()?;
        Ok(Head::Complete)
    }

    #[inline(always)]
    fn take(&mut self, len: u64) -> Result<&'a [u8], Damage> {
        let len = usize::try_from(len).map_err(|_| Damage::CutShort)?;
        self.0.split_off(..len).ok_or(Damage::CutShort)
    }

    #[inline(always)]
    fn fixed<const LEN: usize>(&mut self) -> Result<u64, Damage> {
        let mut bytes = [0; 8];
        bytes[..LEN].copy_from_slice(self.take(LEN as u64)?);
        Ok(u64::from_le_bytes(bytes))
    }

    /// The next field's number and value.
    #[inline(always)]
    pub fn read(&mut self) -> Result<Option<(u64, Field<'a>)>, Damage> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let key = self.varint()?;
        let number = key >> WIRE_TYPE_BITS;
        if !FIELD_NUMBERS.contains(&number) {
            return Err(Damage::Malformed);
        }
        let wire_type = key % (1 << WIRE_TYPE_BITS);
        let field = match wire_type {
            VARINT => Field::Number(self.varint()?),
            DELIMITED => {
                let len = self.varint()?;
                Field::Bytes(self.take(len)?)
            }
            FIXED64 => Field::Fixed(self.fixed::<8>()?),
            FIXED32 => Field::Fixed(self.fixed::<4>()?),
            _ => return Err(Damage::Malformed),
        };
        Ok(Some((number, field)))
    }
}

/// The value, if the bytes are one varint and no more.
#[inline(always)]
pub fn whole_varint(bytes: &[u8]) -> Option<u64> {
    let low = |byte: u8| u64::from(byte & !MORE);
    match *bytes {
        [first @ ..MORE] => Some(first.into()),
        [first @ MORE..=u8::MAX, second @ ..MORE] => Some(low(first) | low(second) << 7),
        [first @ MORE..=u8::MAX, second @ MORE..=u8::MAX, third @ ..MORE] => {
            Some(low(first) | low(second) << 7 | low(third) << 14)
        }
        _ => {
            let mut fields = FieldReader(bytes);
            fields.varint().ok().filter(|_| fields.rest().is_empty())
        }
    }
}

/// The one-byte key of a varint field. `number` must be below 16.
pub const fn varint_key(number: u64) -> u8 {
    ((number << WIRE_TYPE_BITS) | VARINT) as u8
}

/// As [`varint_key`], for a field of bytes.
pub const fn delimited_key(number: u64) -> u8 {
    ((number << WIRE_TYPE_BITS) | DELIMITED) as u8
}

/// The number of the field with this key, if its length follows the key.
pub fn delimited_number(key: u64) -> Option<u64> {
    (key % (1 << WIRE_TYPE_BITS) == DELIMITED).then_some(key >> WIRE_TYPE_BITS)
}

#[inline]
pub fn text(bytes: &[u8]) -> Result<&str, Damage> {
    str::from_utf8(bytes).map_err(|_| Damage::NotUtf8)
}
