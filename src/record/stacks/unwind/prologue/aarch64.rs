//! Finds an aarch64 function's frame from its code, as the kernel tells neither a blocked thread's frame pointer nor
//! its link register.
//!
//! ```text
//! sub sp, sp, #96
//! stp x29, x30, [sp, #48]     the frame record: the caller's frame pointer, and the return address
//! add x29, sp, #48            so at any call, x29 = sp + 48
//! ```

pub const INSTRUCTION_BYTES: u64 = 4;

/// These two take a number of 12 bits, and a bit that multiplies it by 4,096.
const ADD_TO_X29_FROM_SP: u32 = 0x9100_03fd;
const SUBTRACT_FROM_SP: u32 = 0xd100_03ff;
const NUMBER_BITS: u32 = 0x007f_fc00;
/// `and sp, xN, #mask`, with the bits of N and of the mask left out.
const ALIGN_SP: u32 = 0x9200_001f;
const ALIGN_SP_MASK: u32 = 0xff80_001f;
/// `bl`, whose other 26 bits are a signed distance in instructions.
const CALL: u32 = 0x9400_0000;
const CALL_MASK: u32 = 0xfc00_0000;
/// All branches, calls and returns have these bits.
const BRANCH: u32 = 0x1400_0000;
const BRANCH_MASK: u32 = 0x1c00_0000;

fn instructions(code: &[u8]) -> impl Iterator<Item = u32> {
    code.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes))
}

/// The number of the instruction, if it is of that form.
fn number_in(instruction: u32, form: u32) -> Option<u64> {
    let number = u64::from(instruction >> 10 & 0xfff);
    let is_in_pages = instruction >> 22 & 1 == 1;
    (instruction & !NUMBER_BITS == form).then_some(if is_in_pages { number << 12 } else { number })
}

/// How far the stack pointer is below the frame pointer once the prologue in `code` has run. `None` if there is no
/// prologue, or it aligns the stack.
pub fn frame_bytes(code: &[u8]) -> Option<u64> {
    let mut rest = instructions(code);
    // A quick way out may come before the prologue.
    let mut total = rest.find_map(|instruction| number_in(instruction, ADD_TO_X29_FROM_SP))?;
    for instruction in rest.take_while(|instruction| instruction & BRANCH_MASK != BRANCH) {
        if instruction & ALIGN_SP_MASK == ALIGN_SP {
            return None;
        }
        total += number_in(instruction, SUBTRACT_FROM_SP).unwrap_or(0);
    }
    Some(total)
}

/// How far from the instruction the function is that it calls, if it is a direct call.
pub fn call_distance(instruction: u32) -> Option<i64> {
    // The shifts drop the opcode, and keep the sign.
    let instructions = (instruction << 6).cast_signed() >> 6;
    (instruction & CALL_MASK == CALL).then_some(i64::from(instructions) * INSTRUCTION_BYTES as i64)
}

/// Where in `code` its first direct call returns to.
pub fn first_return(code: &[u8]) -> Option<u64> {
    let position = instructions(code).position(|instruction| call_distance(instruction).is_some())?;
    Some((position as u64 + 1) * INSTRUCTION_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(words: &[u32]) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    #[test]
    fn the_frame_record_may_lie_above_the_locals_or_below_them() {
        // sub sp, sp, #96; stp x29, x30, [sp, #48]; add x29, sp, #48; bl
        let above = code(&[0xd101_83ff, 0xa903_7bfd, 0x9100_c3fd, 0x9400_0010]);
        assert_eq!((frame_bytes(&above), first_return(&above)), (Some(48), Some(16)));
        // stp x29, x30, [sp, #-32]!; mov x29, sp; bl
        assert_eq!(frame_bytes(&code(&[0xa9be_7bfd, 0x9100_03fd, 0x9400_0010])), Some(0));
    }

    #[test]
    fn room_that_is_taken_after_the_record_counts_until_the_first_branch() {
        // mov x29, sp; sub sp, sp, #1, lsl #12; sub sp, sp, #32; ret; sub sp, sp, #32
        assert_eq!(frame_bytes(&code(&[0x9100_03fd, 0xd140_07ff, 0xd100_83ff, 0xd65f_03c0, 0xd100_83ff])), Some(4128));
    }

    #[test]
    fn a_frame_that_is_aligned_or_has_no_prologue_has_no_known_size() {
        // mov x29, sp; and sp, x9, #-64
        assert_eq!(frame_bytes(&code(&[0x9100_03fd, 0x927a_e53f])), None);
        // sub sp, sp, #96; ret
        assert_eq!(frame_bytes(&code(&[0xd101_83ff, 0xd65f_03c0])), None);
    }

    #[test]
    fn a_call_leads_forwards_or_back_and_a_jump_is_none() {
        assert_eq!([0x9400_0010, 0x97ff_ffff, 0x1400_0010].map(call_distance), [Some(64), Some(-4), None]);
    }
}
