//! Samples of threads' stacks.

#[cfg(all(feature = "stacks", target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod running;
mod setting;
mod snapshot;

pub use setting::Stacks;
