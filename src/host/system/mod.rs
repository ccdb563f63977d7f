//! The system calls that no library offers safely. The only place in this crate with `unsafe`, but for one method that
//! `tracing` declares so.
#![allow(unsafe_code)]

pub mod cpu;
#[cfg(all(feature = "stacks", target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub mod loader;
pub mod locks;
pub mod pages;
#[cfg(all(feature = "stacks", target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub mod probes;
pub mod process;
pub mod shared;
pub mod signals;
pub mod threads;
