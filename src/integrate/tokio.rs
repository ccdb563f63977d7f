//! Tokio's `spawn` and `spawn_blocking`, keeping the caller's step and recording the time in the queue.

use std::panic::Location;

use tokio::task::JoinHandle;

use crate::record::layout::Kind;
use crate::record::site::Site;
use crate::{Task, threadpool};

/// As [`tokio::spawn`]. The future is a [`Task`] named `tokio::spawn`, with the caller's `file` and `line`, from its
/// first poll on. Until then it counts as queued.
///
/// # Panics
///
/// Outside a runtime, as Tokio's does.
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    static SITE: Site = Site::new(Kind::Span, "tokio::spawn", &["\0_p:100", "\0_c:15", "file", "line"]);
    tokio::spawn(Task::spawned(&SITE, threadpool::record().0, Location::caller()).wrap(future))
}

/// As [`tokio::task::spawn_blocking`]. The function is a [pool job](crate::threadpool).
///
/// # Panics
///
/// Outside a runtime, as Tokio's does.
#[track_caller]
pub fn spawn_blocking<R: Send + 'static>(function: impl FnOnce() -> R + Send + 'static) -> JoinHandle<R> {
    let ticket = threadpool::record();
    tokio::task::spawn_blocking(move || ticket.run(function))
}
