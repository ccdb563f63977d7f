//! Copies one function's unwind table out of a loaded binary. A large program has megabytes of them, and few are used.
//!
//! `.eh_frame_hdr` is a sorted index of functions. It leads to each one's description (FDE) in `.eh_frame`, which
//! leads back to a part that many have in common (CIE). The two together are a small `.eh_frame` of their own.

use std::ops::Range;

use framehop::{ExplicitModuleSectionInfo, Module};

use super::memory::{Memory, Words};
use crate::symbols::elf::Source;

/// The version and encodings that linkers give the index: 32-bit numbers, which count from its start.
const INDEX_FORMAT: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
const INDEX_COUNT_AT: u64 = 8;
const INDEX_ROWS_AT: u64 = 12;
const INDEX_ROW_BYTES: u64 = 8;

/// Where an FDE has the distance back to its CIE, the distance to its function, and the function's length.
const COMMON_PART_AT: usize = 4;
const FUNCTION_AT: usize = 8;
const FUNCTION_LENGTH_AT: usize = 12;
/// Where a CIE has its letters. An `S` marks the frame that a signal handler returns to.
const AUGMENTATION_AT: usize = 9;
/// A longer record is taken for damage. A function with a thousand exits has a shorter one.
const MOST_RECORD_BYTES: usize = 64 << 10;

pub struct Entry {
    pub addresses: Range<u64>,
    /// The CIE and then the FDE.
    pub table: Vec<u8>,
    /// Where the table would begin, for the FDE to be where it was found.
    table_address: u64,
}

impl Entry {
    /// The entry of the function at `address`. `None` if there is none that framehop can follow.
    pub fn read(memory: &Memory, index: u64, address: u64) -> Option<Self> {
        let description_address = search(memory, index, address)?;
        let mut description = record(memory, description_address)?;
        let field = |at: usize| Some(i64::from(i32::from_le_bytes(*description.get(at..)?.first_chunk()?)));
        let start = (description_address + FUNCTION_AT as u64).checked_add_signed(field(FUNCTION_AT)?)?;
        let addresses = start..start.checked_add_signed(field(FUNCTION_LENGTH_AT)?)?;
        let common_address =
            (description_address + COMMON_PART_AT as u64).checked_add_signed(-field(COMMON_PART_AT)?)?;
        let mut table = record(memory, common_address)?;
        let is_signal_frame = table.get(AUGMENTATION_AT..)?.split(|byte| *byte == 0).next()?.contains(&b'S');
        if is_signal_frame || !addresses.contains(&address) {
            return None;
        }
        let table_address = description_address.checked_sub(table.len() as u64)?;
        let distance_back = (table.len() + COMMON_PART_AT) as u32;
        description[COMMON_PART_AT..FUNCTION_AT].copy_from_slice(&distance_back.to_le_bytes());
        table.reserve_exact(description.len());
        table.extend(description);
        Some(Self { addresses, table, table_address })
    }

    pub fn into_module(self) -> Module<Vec<u8>> {
        let start = self.addresses.start;
        let sections = ExplicitModuleSectionInfo {
            base_svma: start,
            eh_frame_svma: Some(self.table_address..self.table_address + self.table.len() as u64),
            eh_frame: Some(self.table),
            ..ExplicitModuleSectionInfo::default()
        };
        Module::new(String::new(), self.addresses, start, sections)
    }
}

/// The address of the FDE of the last function that starts at or before `address`.
fn search(memory: &Memory, index: u64, address: u64) -> Option<u64> {
    let mut words = Words::new(memory);
    if words.get(index)? != INDEX_FORMAT {
        return None;
    }
    let mut rows = 0..u64::from(u32::from_le_bytes(words.get(index + INDEX_COUNT_AT)?));
    let mut cell = |row: u64, column: u64| {
        let bytes = words.get(index + INDEX_ROWS_AT + row * INDEX_ROW_BYTES + column * INDEX_ROW_BYTES / 2)?;
        index.checked_add_signed(i32::from_le_bytes(bytes).into())
    };
    while !rows.is_empty() {
        let middle = rows.start.midpoint(rows.end);
        if cell(middle, 0)? <= address {
            rows.start = middle + 1;
        } else {
            rows.end = middle;
        }
    }
    cell(rows.start.checked_sub(1)?, 1)
}

/// Copies a CIE or an FDE, with the length that it begins with.
fn record(memory: &Memory, address: u64) -> Option<Vec<u8>> {
    let length = u32::from_le_bytes(*memory.bytes(address, size_of::<u32>()).ok()?.first_chunk()?) as usize;
    if length > MOST_RECORD_BYTES {
        return None;
    }
    memory.bytes(address, size_of::<u32>() + length).ok()
}
