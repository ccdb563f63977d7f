//! Goes through an encoded `OpStats` by its schema. prost has decoded or written it, so it is sound and not too deep.

use prost::encoding::{self, DecodeContext, WireType};

use super::schema::{Nesting, OP_STATS, Schema};

const MAP_KEY: u32 = 1;
const MAP_VALUE: u32 = 2;

/// A message somewhere in an `OpStats`.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub schema: &'static Schema,
    pub bytes: &'a [u8],
    /// The id of the core or the position of the host that it belongs to, or else 0.
    pub owner: u32,
}

pub struct Field<'a> {
    pub number: u32,
    /// With its key.
    pub encoded: &'a [u8],
    /// Without its key and length.
    value: &'a [u8],
}

fn fields(mut rest: &[u8]) -> impl Iterator<Item = Field<'_>> {
    std::iter::from_fn(move || {
        let start = rest;
        let (number, wire_type) = encoding::decode_key(&mut rest).ok()?;
        let mut value = rest;
        encoding::skip_field(wire_type, number, &mut rest, DecodeContext::default()).ok()?;
        if wire_type == WireType::LengthDelimited {
            encoding::decode_varint(&mut value).ok()?;
        }
        Some(Field { number, encoded: &start[..start.len() - rest.len()], value: &value[..value.len() - rest.len()] })
    })
}

pub fn put_delimited(number: u32, value: &[u8], out: &mut Vec<u8>) {
    encoding::encode_key(number, WireType::LengthDelimited, out);
    encoding::encode_varint(value.len() as u64, out);
    out.extend(value);
}

impl<'a> Part<'a> {
    pub fn unknown_fields(self) -> impl Iterator<Item = Field<'a>> {
        fields(self.bytes).filter(move |field| !self.schema.knows(field.number))
    }
}

/// Visits every message of an encoded `OpStats`, and returns that with what the visitor gives added to each.
pub fn rewrite(bytes: &[u8], visitor: impl FnMut(Part) -> Vec<u8>) -> Vec<u8> {
    Walk { visitor, hosts: 0 }.message(Part { schema: &OP_STATS, bytes, owner: 0 })
}

pub fn visit(bytes: &[u8], mut visitor: impl FnMut(Part)) {
    rewrite(bytes, |part| {
        visitor(part);
        Vec::new()
    });
}

struct Walk<V> {
    visitor: V,
    /// How many hosts have been seen.
    hosts: u32,
}

impl<V: FnMut(Part) -> Vec<u8>> Walk<V> {
    fn message(&mut self, part: Part) -> Vec<u8> {
        let mut out = Vec::with_capacity(part.bytes.len());
        for field in fields(part.bytes) {
            let Some((nesting, schema)) = part.schema.nested(field.number) else {
                out.extend(field.encoded);
                continue;
            };
            let inner = Part { schema, bytes: field.value, owner: part.owner };
            let rewritten = match nesting {
                Nesting::Plain => self.message(inner),
                Nesting::Map => self.map_entry(schema, field.value),
                Nesting::ByHost => {
                    self.hosts += 1;
                    self.message(Part { owner: self.hosts - 1, ..inner })
                }
            };
            put_delimited(field.number, &rewritten, &mut out);
        }
        out.extend((self.visitor)(part));
        out
    }

    /// The value is visited even if it is absent, as an empty one is.
    fn map_entry(&mut self, schema: &'static Schema, entry: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        let mut value = Vec::new();
        let mut owner = 0;
        for mut field in fields(entry) {
            if field.number == MAP_KEY {
                out.extend(field.encoded);
                owner = encoding::decode_varint(&mut field.value).unwrap_or(0) as u32;
            } else if field.number == MAP_VALUE {
                value.extend(field.value);
            }
        }
        put_delimited(MAP_VALUE, &self.message(Part { schema, bytes: &value, owner }), &mut out);
        out
    }
}
