//! A copy of a thread's registers and of the top of its stack, which is unwound and then forgotten.

#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    pub program_counter: u64,
    pub stack_pointer: u64,
    /// `None` for a blocked thread, as the kernel does not tell it.
    pub frame_pointer: Option<u64>,
    /// Only on aarch64.
    #[cfg_attr(not(target_arch = "aarch64"), allow(dead_code))]
    pub link_register: Option<u64>,
}

pub struct Snapshot<'a> {
    /// The system's id for the thread.
    pub thread: u32,
    /// On the steady clock.
    pub at_ns: u64,
    /// The time that it stands for.
    pub weight_ns: u64,
    pub registers: Registers,
    /// The bytes from the stack pointer up. They never reach a file.
    pub stack: &'a [u8],
}
