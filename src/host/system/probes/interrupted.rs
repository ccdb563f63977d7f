//! What a probe copies from a thread.

/// How much of a stack is copied. In mixed work, 16 KiB held 77% of stacks whole, and 32 KiB held 99.8%. What is taken
/// off leaves room for the rest of a perf record, so that four fit in a ring.
pub const STACK_BYTES: usize = (32 << 10) - 256;

/// A thread at the moment that it was interrupted.
#[derive(Clone, Copy, Default)]
pub struct Interrupted {
    pub thread: u32,
    /// On the steady clock.
    pub at_ns: u64,
    /// How many periods of CPU time it stands for.
    pub periods: u64,
    pub program_counter: u64,
    pub stack_pointer: u64,
    pub frame_pointer: u64,
    pub link_register: Option<u64>,
}
