//! What talks to the processor and the operating system. The only place with `unsafe`.
#![allow(unsafe_code)]

pub mod allocator;
pub mod clock;
pub mod counts;
pub mod exit_key;
pub mod instants;
pub mod memory;
#[allow(missing_docs, reason = "not part of the API")]
pub mod thread;
pub mod waker;

#[cfg(target_has_atomic = "64")]
pub use std::sync::atomic::AtomicU64;

// This one takes a lock, so it is only there to let the crate compile.
#[cfg(not(target_has_atomic = "64"))]
pub use portable_atomic::AtomicU64;
