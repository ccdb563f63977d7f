//! The system calls that no library offers safely. The only place in this crate with `unsafe`, but for one method that
//! `tracing` declares so.
#![allow(unsafe_code)]

pub mod cpu;
#[cfg(samples_stacks)]
pub mod loader;
pub mod locks;
pub mod pages;
#[cfg(samples_stacks)]
pub mod probes;
pub mod process;
pub mod shared;
pub mod signals;
pub mod threads;
