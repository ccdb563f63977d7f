//! Two ways to interrupt a running thread after each period of its CPU time, and copy its registers and stack.

mod interrupted;
mod memory;
mod perf;
mod timer;

pub use interrupted::Interrupted;
pub use memory::copy_own_memory;
pub use perf::PerfRing;
pub use timer::{CpuTimer, SignalHandler};
