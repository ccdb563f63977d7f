//! What unwinding one stack gives.

use std::sync::Arc;

use traceme_core::__runtime::system_thread_id;

use crate::host::{CpuClock, thread_cpu_ns};
use crate::trace::model::samples::Binary;

pub struct Place {
    pub binary: Arc<Binary>,
    pub offset: u64,
}

pub struct Walk {
    /// The innermost first. Empty if the thread was in code that is in no file.
    pub places: Vec<Place>,
    pub is_cut: bool,
    /// The CPU time that went to functions that no earlier walk had met.
    pub learning_ns: u64,
}

/// The calling thread's CPU time.
pub fn own_cpu_ns() -> u64 {
    thread_cpu_ns(system_thread_id() as u32, CpuClock::Exact).unwrap_or(0)
}
