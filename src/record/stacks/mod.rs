//! Samples of threads' stacks.

mod setting;
mod snapshot;

pub use setting::Stacks;
