//! Fields that a later version of the format adds.

use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};
use traceme::xspace::Message;
use traceme::{Profile, Value};

use crate::grouping::outcome;
use crate::literal::{grouped, xspace};

const TRACE: &str = "#/host:CPU{cores=2} train[0,100]{_r=1,step_num=7} matmul[10,20]{rows=3,label=a} / idle[200,5]";

/// Each message of the format, by the fields that lead to it from the XSpace.
const MESSAGES: [&[u32]; 8] = [&[], &[1], &[1, 6], &[1, 4, 2], &[1, 5, 2], &[1, 3], &[1, 3, 4], &[1, 3, 4, 4]];

struct Field {
    number: u32,
    wire_type: WireType,
    /// Without the length, if it has one.
    bytes: Vec<u8>,
}

fn parse(mut message: &[u8]) -> Vec<Field> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let (number, wire_type) = decode_key(&mut message).unwrap();
        let length = match wire_type {
            WireType::LengthDelimited => decode_varint(&mut message).unwrap() as usize,
            WireType::Varint => message.iter().position(|byte| *byte < 0x80).unwrap() + 1,
            _ => 8,
        };
        fields.push(Field { number, wire_type, bytes: message.split_off(..length).unwrap().to_vec() });
    }
    fields
}

fn encode(fields: Vec<Field>) -> Vec<u8> {
    let mut out = Vec::new();
    for Field { number, wire_type, bytes } in fields {
        encode_key(number, wire_type, &mut out);
        if wire_type == WireType::LengthDelimited {
            encode_varint(bytes.len() as u64, &mut out);
        }
        out.extend(bytes);
    }
    out
}

/// Lets `change` at the fields of each message at `path`.
fn edit(message: &[u8], path: &[u32], change: &mut impl FnMut(&mut Vec<Field>)) -> Vec<u8> {
    let mut fields = parse(message);
    match path {
        [] => change(&mut fields),
        [number, rest @ ..] => {
            for field in fields.iter_mut().filter(|field| field.number == *number) {
                field.bytes = edit(&field.bytes, rest, change);
            }
        }
    }
    encode(fields)
}

fn text_field(number: u32, text: &str) -> Field {
    Field { number, wire_type: WireType::LengthDelimited, bytes: text.into() }
}

/// The contents of field `number` in the messages at `path`, in ascending order.
fn texts_at(file: &[u8], path: &[u32], number: u32) -> Vec<String> {
    let mut texts = Vec::new();
    edit(file, path, &mut |fields| {
        for field in fields.iter().filter(|field| field.number == number) {
            texts.push(String::from_utf8(field.bytes.clone()).unwrap());
        }
    });
    texts.sort();
    texts
}

fn regrouped(file: &[u8]) -> Vec<u8> {
    let mut profile = Profile::from_bytes(file).unwrap();
    profile.group();
    let mut saved = Vec::new();
    profile.write_to(&mut saved).unwrap();
    saved
}

#[test]
fn every_message_keeps_its_unknown_fields_and_they_change_no_result() {
    let mut file = xspace(TRACE).encode_to_vec();
    let mut serial = 0;
    for path in MESSAGES {
        file = edit(&file, path, &mut |fields| {
            serial += 1;
            fields.push(text_field(99, &format!("new {serial}")));
        });
    }
    let saved = regrouped(&regrouped(&file));
    for path in MESSAGES {
        assert!(!texts_at(&file, path, 99).is_empty(), "{path:?}");
        assert_eq!(texts_at(&saved, path, 99), texts_at(&file, path, 99), "{path:?}");
    }
    let profile = Profile::from_bytes(&saved).unwrap();
    assert_eq!(outcome(&profile), outcome(&grouped(TRACE)));
    let matmul = profile.events().find(|event| event.name() == "matmul").unwrap();
    assert_eq!(matmul.args().collect::<Vec<_>>(), [("rows", Value::Int(3)), ("label", Value::Str("a"))]);
}

#[test]
fn a_compressed_string_stays_with_its_key() {
    const STR_VALUE: u32 = 5;
    const COMPRESSED_STR_VALUE: u32 = 8;
    let stats = [1, 3, 4, 4];
    let file = edit(&xspace(TRACE).encode_to_vec(), &stats, &mut |fields| {
        for field in fields.iter_mut().filter(|field| field.number == STR_VALUE) {
            *field = text_field(COMPRESSED_STR_VALUE, "packed");
        }
    });
    let compressed_stats = |file: &[u8]| {
        let mut found = Vec::new();
        edit(file, &stats, &mut |fields| {
            if fields.iter().any(|field| field.number == COMPRESSED_STR_VALUE) {
                found.push(encode(std::mem::take(fields)));
            }
        });
        found
    };
    assert_eq!(compressed_stats(&file).len(), 1);
    assert_eq!(compressed_stats(&regrouped(&file)), compressed_stats(&file));
}

#[test]
fn a_field_number_that_protobuf_does_not_allow_is_damage() {
    const LARGEST: u32 = (1 << 29) - 1;
    const LARGEST_KEY: [u8; 5] = [0xfa, 0xff, 0xff, 0xff, 0x0f];
    for path in MESSAGES {
        let mut file = edit(&xspace(TRACE).encode_to_vec(), path, &mut |fields| fields.push(text_field(LARGEST, "x")));
        assert_eq!(Profile::from_bytes(&file).unwrap().to_xspace().planes.len(), 1);

        let key = file.windows(LARGEST_KEY.len()).position(|bytes| bytes == LARGEST_KEY).unwrap();
        file[key + LARGEST_KEY.len() - 1] = 0x1f;
        assert!(Profile::from_bytes(&file).is_err(), "in the message at {path:?}");
    }
}
