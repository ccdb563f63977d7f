//! What differs between processors.

pub use processor::*;

/// Stands for a frame pointer that is not known. It cannot be read, while framehop takes 0 for the end of the stack.
pub const UNKNOWN: u64 = 1 << 62;

#[cfg(target_arch = "x86_64")]
mod processor {
    use framehop::UnwindRegsNative;

    use super::UNKNOWN;
    use crate::record::stacks::snapshot::Registers;
    pub use crate::record::stacks::unwind::prologue::x86_64::frame_bytes;

    pub fn registers(from: &Registers) -> UnwindRegsNative {
        UnwindRegsNative::new(from.program_counter, from.stack_pointer, from.frame_pointer.unwrap_or(UNKNOWN))
    }

    pub fn frame_pointer(registers: &UnwindRegsNative) -> u64 {
        registers.bp()
    }

    pub fn set_frame_pointer(registers: &mut UnwindRegsNative, value: u64) {
        registers.set_bp(value);
    }

    /// Whether a frame with no caller is the thread's first. Its table says so, with no word of the stack read.
    pub fn is_start_of_thread(_depth: usize, has_read_stack: bool) -> bool {
        !has_read_stack
    }
}

#[cfg(target_arch = "aarch64")]
mod processor {
    use framehop::UnwindRegsNative;
    use framehop::aarch64::PtrAuthMask;

    use super::UNKNOWN;
    use crate::record::stacks::snapshot::Registers;
    pub use crate::record::stacks::unwind::prologue::aarch64::frame_bytes;

    /// Linux gives a process 48 bits of addresses unless it asks for more. The rest may hold a signature.
    pub const HIGHEST_ADDRESS: u64 = (1 << 48) - 1;

    pub fn registers(from: &Registers) -> UnwindRegsNative {
        UnwindRegsNative::new_with_ptr_auth_mask(
            PtrAuthMask::from_max_known_address(HIGHEST_ADDRESS),
            from.link_register.unwrap_or(0),
            from.stack_pointer,
            from.frame_pointer.unwrap_or(UNKNOWN),
        )
    }

    pub fn frame_pointer(registers: &UnwindRegsNative) -> u64 {
        registers.fp()
    }

    pub fn set_frame_pointer(registers: &mut UnwindRegsNative, value: u64) {
        registers.set_fp(value);
    }

    /// Whether a frame with no caller is the thread's first. The innermost has none if its link register is not known.
    pub fn is_start_of_thread(depth: usize, _has_read_stack: bool) -> bool {
        depth > 1
    }
}
