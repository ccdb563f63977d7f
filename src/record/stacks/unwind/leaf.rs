//! Finds the caller of a function that has no frame, such as the C library's `syscall`, in which every lock waits.
//!
//! On aarch64 its return address is only in the link register, which the kernel does not tell of a blocked thread. But
//! the stack pointer is still its caller's, so that function's frame record is a little way up the stack.

use super::images::Images;
use super::machine::HIGHEST_ADDRESS;
use super::memory::{Memory, Words};
use super::prologue::aarch64::{INSTRUCTION_BYTES, call_distance, first_return, frame_bytes};
use crate::record::stacks::snapshot::Registers;
use crate::symbols::elf::Source;

/// A function with more locals than this takes the room for them after it has made its record.
const MOST_FRAME_BYTES: u64 = 1024;
/// How much of a function is read, for its prologue and its first call.
const CODE_BYTES: usize = 1024;
const WORD_BYTES: u64 = 8;

/// Fills in the two registers. The link register then leads into the right function, though maybe to another of its calls.
///
/// Locals may hold the records of calls that have returned. So a record counts only if it returns from a call of a
/// function whose prologue puts its record at just that place.
pub fn with_caller(memory: &Memory, images: &Images, from: &Registers) -> Option<Registers> {
    let mut words = Words::new(memory);
    for bytes in (0..MOST_FRAME_BYTES).step_by(WORD_BYTES as usize) {
        let record = from.stack_pointer.checked_add(bytes)?;
        let return_address = u64::from_le_bytes(words.get(record.checked_add(WORD_BYTES)?)?) & HIGHEST_ADDRESS;
        if images.get(return_address).is_none() {
            continue;
        }
        let Some(function) = called_before(memory, return_address) else { continue };
        let Ok(code) = memory.bytes(function, CODE_BYTES) else { continue };
        if frame_bytes(&code) == Some(bytes) {
            let link_register = function + first_return(&code)?;
            return Some(Registers { frame_pointer: Some(record), link_register: Some(link_register), ..*from });
        }
    }
    None
}

/// The function that the instruction before this address calls.
fn called_before(memory: &Memory, return_address: u64) -> Option<u64> {
    let call = return_address.checked_sub(INSTRUCTION_BYTES)?;
    let instruction = memory.bytes(call, INSTRUCTION_BYTES as usize).ok()?;
    call.checked_add_signed(call_distance(u32::from_le_bytes(*instruction.first_chunk()?))?)
}
