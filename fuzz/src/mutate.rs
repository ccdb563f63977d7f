//! Changes one field of any protobuf message, and keeps the lengths round it right.

use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};

use crate::sketch::{EXTREMES, FLOATS, KEYS, NAMES, TEXTS};

#[derive(Clone)]
enum Value {
    Number(u64),
    Float([u8; 8]),
    Bytes(Vec<u8>),
}

/// `None` if `bytes` are not a message with some field.
pub fn message(bytes: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let mut fields = decode(bytes)?;
    let (chosen, other) = (random.choice(0..fields.len())?, random.usize(..fields.len()));
    match random.u8(..24) {
        0 => drop(fields.remove(chosen)),
        1 => fields.insert(other, fields[chosen].clone()),
        2 => fields.swap(chosen, other),
        3 => fields.push((random.u32(1..24), Value::Number(1))),
        _ => change(&mut fields[chosen].1, random),
    }
    Some(encode(&fields))
}

fn change(value: &mut Value, random: &mut Rng) {
    match value {
        Value::Number(number) => {
            let extreme = EXTREMES[random.usize(..EXTREMES.len())] as u64;
            *number = [extreme, random.u64(..32), number.wrapping_add(1), *number / 2][random.usize(..4)];
        }
        Value::Float(bytes) => *bytes = FLOATS[random.usize(..FLOATS.len())].to_le_bytes(),
        Value::Bytes(bytes) => {
            if let Some(inner) = message(bytes, random) {
                *bytes = inner;
            } else if random.bool() {
                let words = [NAMES, KEYS, TEXTS][random.usize(..3)];
                *bytes = words[random.usize(..words.len())].into();
            } else {
                let size = bytes.len();
                bytes.resize(size + 16, 0);
                let size = fuzzer_mutate(bytes, size, size + 16);
                bytes.truncate(size);
            }
        }
    }
}

fn decode(mut bytes: &[u8]) -> Option<Vec<(u32, Value)>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let (number, wire_type) = decode_key(&mut bytes).ok()?;
        let value = match wire_type {
            WireType::Varint => Value::Number(decode_varint(&mut bytes).ok()?),
            WireType::SixtyFourBit => Value::Float(bytes.split_off(..8)?.try_into().ok()?),
            WireType::LengthDelimited => {
                let length = decode_varint(&mut bytes).ok()? as usize;
                Value::Bytes(bytes.split_off(..length)?.into())
            }
            _ => return None,
        };
        fields.push((number, value));
    }
    Some(fields)
}

fn encode(fields: &[(u32, Value)]) -> Vec<u8> {
    let mut out = Vec::new();
    for (number, value) in fields {
        match value {
            Value::Number(value) => {
                encode_key(*number, WireType::Varint, &mut out);
                encode_varint(*value, &mut out);
            }
            Value::Float(bytes) => {
                encode_key(*number, WireType::SixtyFourBit, &mut out);
                out.extend(bytes);
            }
            Value::Bytes(bytes) => prost::encoding::bytes::encode(*number, bytes, &mut out),
        }
    }
    out
}
