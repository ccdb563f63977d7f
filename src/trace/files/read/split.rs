//! Goes through a message that may be too large to read at once.

use std::ops::Range;

use super::fault::Fault;
use crate::trace::files::source::{BLOCK_BYTES, BlockReader, Extract};
use crate::trace::files::wire::{Damage, FieldReader, Head, LONGEST_VARINT, delimited_key};

/// The most bytes before a field's contents: a key, and a number or a length.
const LONGEST_HEAD: usize = 2 * LONGEST_VARINT;

/// Tells `visit` where in the message the contents of each `wanted` field are, whose number is below 16. Returns all
/// other fields, as they were.
#[inline(always)]
pub fn split<'a>(
    reader: &mut BlockReader<'a>,
    message: Extract<'a>,
    wanted: u64,
    mut visit: impl FnMut(Range<usize>) -> Result<(), Fault>,
) -> Result<Vec<u8>, Fault> {
    let mut others = Vec::new();
    let mut position = 0;
    while position < message.len() {
        let block_start = position;
        let block = reader.read(message.slice(block_start..block_start + BLOCK_BYTES))?;
        let block_end = block_start + block.len();
        let heads_end = if block_end == message.len() { block_end } else { block_end - LONGEST_HEAD };
        let mut overhang = None;
        while position < heads_end {
            // Nearly every event has a key and a length of one byte each.
            if let [key, len @ ..0x80, ..] = block[position - block_start..]
                && key == delimited_key(wanted)
                && position + 2 + usize::from(len) <= message.len()
            {
                let contents = position + 2;
                position = contents + usize::from(len);
                visit(contents..position)?;
                continue;
            }
            let start = position;
            let mut fields = FieldReader(&block[start - block_start..]);
            let head = fields.head()?;
            position = block_end - fields.rest().len();
            if let Head::Delimited { number, len } = head {
                let contents = position;
                if len > (message.len() - contents) as u64 {
                    return Err(Damage::CutShort.into());
                }
                position += len as usize;
                if number == wanted {
                    visit(contents..position)?;
                    continue;
                }
            }
            match block.get(start - block_start..position - block_start) {
                Some(field) => others.extend_from_slice(field),
                None => overhang = Some(start..position),
            }
        }
        if let Some(field) = overhang {
            others.extend_from_slice(reader.read(message.slice(field))?);
        }
    }
    Ok(others)
}
