//! Samples of threads' stacks.
//!
//! ```text
//! a reading of a blocked thread ─┐
//!                                ├─► Unwinder ─places─► Tree ─frame─► a SampleLog for each capture
//! a snapshot of a running one ───┘                       └─► names, from the binaries' files
//! ```

mod log;
mod sampler;
mod setting;
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only the unwinder reads a snapshot"))]
mod snapshot;
mod tree;
mod waits;
mod walk;

#[cfg(all(feature = "stacks", target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod running;
#[cfg(all(feature = "stacks", target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod unwind;

#[cfg(not(all(feature = "stacks", target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod absent;
#[cfg(not(all(feature = "stacks", target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
use self::{absent as running, absent as unwind};

pub use sampler::StackSampler;
pub use setting::Stacks;
pub use snapshot::Registers;
pub use waits::{Look, Stop};
