//! A message's fields by number, read in place. Damage ends the message that it is in, and no other.

use crate::trace::files::wire::{Field, FieldReader};

/// Texts are cut to this many bytes, as a module stores a text once but any number of rows may repeat it.
const LONGEST_TEXT: usize = 2048;

#[derive(Clone, Copy, Default)]
pub struct Fields<'a>(pub &'a [u8]);

pub fn bounded(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_TEXT)]
}

impl<'a> Fields<'a> {
    fn all(self, wanted: u64) -> impl Iterator<Item = Field<'a>> {
        let mut reader = FieldReader(self.0);
        let fields = std::iter::from_fn(move || reader.read().ok().flatten());
        fields.filter_map(move |(number, field)| (number == wanted).then_some(field))
    }

    pub fn messages(self, wanted: u64) -> impl Iterator<Item = Self> {
        self.all(wanted).filter_map(|field| if let Field::Bytes(bytes) = field { Some(Self(bytes)) } else { None })
    }

    /// The first nested message with this field number, or an empty one.
    pub fn message(self, wanted: u64) -> Self {
        self.messages(wanted).next().unwrap_or_default()
    }

    /// The first varint with this field number, or 0.
    pub fn number(self, wanted: u64) -> u64 {
        if let Some(Field::Number(number)) = self.all(wanted).next() { number } else { 0 }
    }

    /// The first text with this field number, or an empty one.
    pub fn text(self, wanted: u64) -> &'a str {
        self.message(wanted).as_text()
    }

    /// The bytes as text, cut at `LONGEST_TEXT` or at the first byte that is not UTF-8.
    pub fn as_text(self) -> &'a str {
        let start = &self.0[..self.0.len().min(LONGEST_TEXT)];
        start.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }
}
