//! Samples of stacks, as they are recorded and stored.

#![cfg(all(samples_stacks, not(feature = "off")))]
#![allow(unsafe_code, reason = "to fork, and to send signals")]

mod names;
#[path = "../recording/runner.rs"]
mod runner;
mod storage;
mod stored;
#[allow(dead_code, reason = "shared with the tests of persisted recordings")]
#[path = "../persist/support.rs"]
mod support;
mod waits;
mod watchdog;
