//! Persisted recordings, written by child processes that run, stop, die and share their outputs.
#![cfg(all(target_os = "linux", not(feature = "off")))]
#![allow(unsafe_code, reason = "signals, `fork` and a shared counter")]

mod deaths;
mod disk;
mod format;
mod outputs;
#[path = "../recording/runner.rs"]
mod runner;
mod running;
mod support;
#[cfg(target_os = "linux")]
mod thread_states;
