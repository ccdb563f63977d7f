//! Many threads and many events. The long forms are ignored; `.ci/long` runs them.
#![cfg(not(feature = "off"))]

#[path = "../recording/child.rs"]
mod child;
mod contention;
#[path = "../recording/runner.rs"]
mod runner;
#[path = "../recording/support.rs"]
#[allow(dead_code)]
mod support;
mod volume;
mod worker;
