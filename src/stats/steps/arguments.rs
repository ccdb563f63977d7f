//! An event's arguments, kept without its trace.

use super::packed::{Packer, Unpacker};
use crate::Event;
use crate::base::short_text::{SHORT_TEXT, shortened};
use crate::trace::model::Value;

/// One event may be shown in any number of rows.
const MOST: usize = 16;
/// After those, a step keeps this many more numbers, as one of them may be its size.
const MORE_NUMBERS: usize = 16;

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(untagged))]
enum Kept {
    Int(i64),
    Uint(u64),
    Float(f64),
    Bool(bool),
    Text(String),
}

/// The first 16 of an event's arguments, other than a step's number. Long texts lack their middle, and bytes are text in
/// hexadecimal. It is serialised as an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arguments(Box<[(Box<str>, Kept)]>);

/// How a packed argument says what its value is.
mod tag {
    pub const INT: u64 = 0;
    pub const UINT: u64 = 1;
    pub const FLOAT: u64 = 2;
    pub const BOOL: u64 = 3;
    pub const TEXT: u64 = 4;
}

/// Gives `keep` each argument as it is kept, and then up to `more_numbers` of the later ones that are numbers.
#[inline]
fn visit_kept<'a>(
    arguments: impl Iterator<Item = (&'a str, Value<'a>)>,
    mut more_numbers: usize,
    mut keep: impl FnMut(&str, Value),
) {
    for (position, (key, value)) in arguments.filter(|(key, _)| *key != "step_num").enumerate() {
        if position >= MOST {
            if more_numbers == 0 {
                return;
            }
            if value.as_f64().is_none() {
                continue;
            }
            more_numbers -= 1;
        }
        let key = shortened(key);
        match value {
            Value::Str(text) => keep(&key, Value::Str(&shortened(text))),
            Value::Bytes(bytes) => {
                let text = Value::Bytes(&bytes[..bytes.len().min(SHORT_TEXT)]).to_string();
                keep(&key, Value::Str(&shortened(&text)));
            }
            Value::Float(number) if !number.is_finite() => keep(&key, Value::Str(&value.to_string())),
            _ => keep(&key, value),
        }
    }
}

/// Adds the event's arguments to a record, which they must end.
#[inline]
pub fn pack(event: Event, packer: &mut Packer) {
    pack_list(event.args(), packer);
}

/// The same for arguments from anywhere.
#[inline]
pub fn pack_list<'a>(arguments: impl Iterator<Item = (&'a str, Value<'a>)>, packer: &mut Packer) {
    visit_kept(arguments, MORE_NUMBERS, |key, value| {
        packer.text(key);
        let (tag, bits) = match value {
            Value::Int(number) => (tag::INT, number as u64),
            Value::Uint(number) => (tag::UINT, number),
            Value::Float(number) => (tag::FLOAT, number.to_bits()),
            Value::Bool(flag) => (tag::BOOL, flag.into()),
            Value::Str(_) | Value::Bytes(_) => {
                packer.number(tag::TEXT);
                return packer.text(value.as_str().unwrap_or_default());
            }
        };
        packer.number(tag);
        packer.number(bits);
    });
}

pub fn unpack(mut record: Unpacker<'_>) -> impl Iterator<Item = (&str, Value<'_>)> {
    std::iter::from_fn(move || {
        if record.is_at_end() {
            return None;
        }
        let key = record.text();
        let value = match record.number() {
            tag::INT => Value::Int(record.number() as i64),
            tag::UINT => Value::Uint(record.number()),
            tag::FLOAT => Value::Float(f64::from_bits(record.number())),
            tag::BOOL => Value::Bool(record.number() != 0),
            _ => Value::Str(record.text()),
        };
        Some((key, value))
    })
}

fn owned(key: &str, value: Value) -> (Box<str>, Kept) {
    let kept = match value {
        Value::Int(number) => Kept::Int(number),
        Value::Uint(number) => Kept::Uint(number),
        Value::Float(number) => Kept::Float(number),
        Value::Bool(flag) => Kept::Bool(flag),
        Value::Str(_) | Value::Bytes(_) => Kept::Text(value.to_string()),
    };
    (key.into(), kept)
}

impl Arguments {
    pub(crate) fn of(event: Event) -> Self {
        let mut all = Vec::new();
        visit_kept(event.args(), 0, |key, value| all.push(owned(key, value)));
        Self(all.into())
    }

    /// From those that [`unpack`] gives.
    pub(crate) fn of_kept<'a>(kept: impl Iterator<Item = (&'a str, Value<'a>)>) -> Self {
        Self(kept.take(MOST).map(|(key, value)| owned(key, value)).collect())
    }

    /// In their order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Value<'_>)> {
        self.0.iter().map(|(key, kept)| {
            let value = match kept {
                Kept::Int(number) => Value::Int(*number),
                Kept::Uint(number) => Value::Uint(*number),
                Kept::Float(number) => Value::Float(*number),
                Kept::Bool(flag) => Value::Bool(*flag),
                Kept::Text(text) => Value::Str(text),
            };
            (&**key, value)
        })
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// It holds no NaN.
impl Eq for Arguments {}

#[cfg(feature = "serde")]
impl serde::Serialize for Arguments {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}
