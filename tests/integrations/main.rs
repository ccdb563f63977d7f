//! Futures, rayon, tokio and `TRACEME`, live. A test isolates its capture where it can, and otherwise runs in a
//! process of its own.
#![cfg(not(feature = "off"))]

mod async_fn;
mod batches;
#[path = "../recording/child.rs"]
mod child;
mod functions;
mod polling;
#[cfg(feature = "rayon")]
mod rayon;
#[path = "../recording/runner.rs"]
mod runner;
#[allow(dead_code)]
#[path = "../recording/support.rs"]
mod support;
mod tasks;
#[cfg(feature = "tokio")]
mod tokio;
#[cfg(feature = "tokio")]
mod tokio_causes;
mod wakers;
mod whole_run;

use traceme::Profile;
use traceme::stats::{OpQuery, OpRow, OpTable};

#[track_caller]
fn row(profile: &Profile, name: &str) -> OpRow {
    OpTable::of(profile, &OpQuery::default()).rows().into_iter().find(|row| row.name == name).unwrap()
}
