//! Samples of stacks, as they are recorded and stored.

#![cfg(all(target_os = "linux", target_arch = "x86_64", not(feature = "off")))]
#![allow(unsafe_code, reason = "to fork, and to send signals")]

mod names;
mod storage;
mod stored;
#[allow(dead_code, reason = "shared with the tests of persisted recordings")]
#[path = "../persist/support.rs"]
mod support;
mod waits;
mod watchdog;
