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
