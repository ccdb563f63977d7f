//! Protobuf fields, one at a time. Events are too many to go through a struct each.

mod fields;
mod sink;

pub use fields::{
    Damage, Field, FieldReader, Head, LONGEST_VARINT, delimited_key, delimited_number, text, varint_key, whole_varint,
};
pub use sink::{ByteCursor, Sink, Size, Snippet};

/// Set in each byte of a varint but the last.
const MORE: u8 = 0x80;

/// A field's key is its number, followed by this many bits for one of the wire types below.
const WIRE_TYPE_BITS: u32 = 3;
const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED32: u64 = 5;

#[cfg(test)]
mod tests {
    use prost::encoding::encode_varint;

    use super::*;

    #[test]
    fn varints_of_every_length_agree_with_prost() {
        let values_of = |bit: u32| [(1_u64 << bit) - 1, 1 << bit, u64::MAX >> bit, 0xa5c3_96e1_78d2_b4f7 >> bit];
        for value in (0..64).flat_map(values_of) {
            let mut ours = Vec::new();
            let mut theirs = Vec::new();
            ours.snippet(&Snippet::new(|out| out.varint(value)));
            encode_varint(value, &mut theirs);
            assert_eq!(ours, theirs);
            for following in [&[][..], &[0; 9], &[0xff; 9]] {
                let bytes = [&ours, following].concat();
                let mut fields = FieldReader(&bytes);
                assert_eq!((fields.varint(), fields.rest()), (Ok(value), following));
                assert_eq!(whole_varint(&bytes), following.is_empty().then_some(value));
            }
        }
    }

    #[test]
    fn all_sinks_agree_on_nested_messages_of_every_length_width() {
        fn write(out: &mut impl Sink, text: &[u8]) {
            out.number(1, 7);
            out.message(4, |out| out.message(2, |out| out.raw(text)));
            let longest_snippet = Snippet::new(|out| {
                out.message(4, |out| {
                    out.nonzero(1, -1);
                    out.nonzero(7, -1);
                });
            });
            out.snippet(&longest_snippet);
        }
        for len in (0..300).chain(16_370..16_390) {
            let text: Vec<_> = (0..len).map(|index| index as u8).collect();
            let mut grown = Vec::new();
            let mut size = Size(0);
            write(&mut grown, &text);
            write(&mut size, &text);
            let mut filled = vec![0; size.0 + ByteCursor::SLACK];
            write(&mut ByteCursor::new(&mut filled), &text);
            assert_eq!(filled[..size.0], grown);

            let Ok(Some((4, Field::Bytes(outer)))) = FieldReader(&grown[2..]).read() else {
                panic!("no outer message")
            };
            assert!(matches!(FieldReader(outer).read(), Ok(Some((2, Field::Bytes(inner)))) if inner == text));
        }
    }
}
