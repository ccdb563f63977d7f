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
#[cfg_attr(not(linux), expect(dead_code, reason = "only the unwinder reads a snapshot"))]
mod snapshot;
mod tree;
mod waits;
mod walk;

#[cfg(samples_stacks)]
mod running;
#[cfg(samples_stacks)]
mod unwind;

#[cfg(not(samples_stacks))]
mod absent;
#[cfg(not(samples_stacks))]
use self::{absent as running, absent as unwind};

pub use sampler::StackSampler;
pub use setting::Stacks;
pub use snapshot::Registers;
pub use waits::{Look, Stop};
