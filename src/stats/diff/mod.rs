//! What changed between the runs before and the runs after, and whether that passes a limit.
//!
//! A run gives a `sample` of times, and each measure of that is one figure. A `comparison` of the two sides' figures
//! has an interval, which decides the verdict of its `change`. The `gate` follows from the verdicts.

mod allocations;
mod change;
mod comparison;
mod gaps;
mod gate;
mod op_names;
mod ops;
mod reason;
mod runs;
mod sample;
#[cfg(test)]
mod simulation;
mod steps;

pub use change::{Allocated, Change, Verdict};
pub use gate::{Gate, GateVerdict};
pub(crate) use reason::{Advice, Reason, Side};
pub use runs::Diff;
pub use sample::Measure;
