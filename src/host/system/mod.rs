//! The system calls that no library offers safely. The only place in this crate with `unsafe`, but for one method that
//! `tracing` declares so.
#![allow(unsafe_code)]

pub mod cpu;
pub mod locks;
pub mod pages;
pub mod process;
pub mod shared;
pub mod signals;
pub mod threads;
