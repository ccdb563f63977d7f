//! What GPUs and TPUs ran: each op's description, and the devices' time.

mod descriptions;
pub mod hlo;
mod kernel_scopes;
mod module_runs;
pub(crate) mod stat_keys;
mod summary;
pub mod tpu;
mod tpu_clock;
mod work;

pub use descriptions::{Describer, Description};
pub use kernel_scopes::KernelScopes;
pub use summary::{DeviceShare, DeviceSummary, ModuleRuns};
pub use tpu_clock::{TimedOp, TpuClock};
pub use work::DeviceWork;
