//! Rayon's `join`, `scope`, `spawn` and `install`, and its parallel iterators, keeping work in the caller's step.
//!
//! Each piece of work that can be stolen is a [pool job](crate::threadpool): it has a queue wait, and belongs to the
//! step that submitted it, never to the scope that it happened to run under. Time blocked on it counts as waiting.
//!
//! ```
//! use rayon::prelude::*;
//! use traceme::rayon::ParallelIteratorExt;
//!
//! traceme::trace_step!("frame", 0);
//! let square = |number: &u64| {
//!     traceme::trace_me!("square"); // in "frame 0", on whichever worker
//!     number * number
//! };
//! assert_eq!([3, 4].par_iter().in_current_step().map(square).sum::<u64>(), 25);
//! ```
//!
//! The waits are the scopes `rayon::join`, `rayon::scope`, `rayon::install` and `rayon::par_iter`, less any jobs that
//! the thread ran meanwhile.
//!
//! Work that reaches rayon any other way, as from a library, is in the step of the thread that happens to run it, or in
//! none. So is the second half of a `join` that began before the capture. For `spawn_fifo` and the like, use the [two
//! calls for any pool](crate::threadpool).

mod iter;

pub use iter::{InStep, ParallelIteratorExt};

use traceme_core::__private::OpenScope;
use traceme_core::threadpool::{self, Ticket};
use traceme_core::{__event, enabled};

/// As [`rayon::join`].
#[inline]
pub fn join<A: Send, B: Send>(a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    if enabled(1) { traced_join(a, b) } else { rayon::join(a, b) }
}

#[cold]
#[inline(never)]
fn traced_join<A: Send, B: Send>(a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    let first = First::new(|| __event!(@options plain (open Wait) 1, [] "rayon::join"));
    let ticket = threadpool::record();
    let ((a, _wait), b) = rayon::join(|| first.run(a), move || ticket.run(b));
    (a, b)
}

/// The part of a join or scope that rayon runs first.
enum First {
    /// On a worker it runs at once and in place, and the wait starts when it returns.
    InPlace(fn() -> OpenScope),
    /// From any other thread it is a job like the rest, and the caller waits from the start.
    Queued { ticket: Ticket, _wait: OpenScope },
}

impl First {
    fn new(wait: fn() -> OpenScope) -> Self {
        match rayon::current_thread_index() {
            Some(_) => Self::InPlace(wait),
            None => Self::Queued { _wait: wait(), ticket: threadpool::record() },
        }
    }

    fn run<R>(&self, body: impl FnOnce() -> R) -> (R, Option<OpenScope>) {
        match self {
            Self::InPlace(wait) => (body(), Some(wait())),
            Self::Queued { ticket, .. } => (ticket.run(body), None),
        }
    }
}

/// As [`rayon::spawn`].
pub fn spawn(job: impl FnOnce() + Send + 'static) {
    let ticket = threadpool::record();
    rayon::spawn(move || ticket.run(job));
}

/// As [`rayon::ThreadPool::install`], whose own closure would be in no step.
pub fn install<R: Send>(pool: &rayon::ThreadPool, job: impl FnOnce() -> R + Send) -> R {
    crate::trace_wait!("rayon::install");
    let ticket = threadpool::record();
    pool.install(move || ticket.run(job))
}

/// As [`rayon::scope`].
pub fn scope<'scope, R: Send>(body: impl FnOnce(&Scope<'_, 'scope>) -> R + Send) -> R {
    if !enabled(1) {
        return rayon::scope(|scope| body(&Scope(scope)));
    }
    let wait = || __event!(@options plain (open Wait) 1, [] "rayon::scope");
    let first = First::new(wait);
    let (result, _wait) = rayon::scope(|scope| first.run(|| body(&Scope(scope))));
    result
}

/// What [`scope`] gives its body, to spawn jobs that may borrow for `'scope`.
#[derive(Debug)]
pub struct Scope<'a, 'scope>(&'a rayon::Scope<'scope>);

impl<'scope> Scope<'_, 'scope> {
    /// As [`rayon::Scope::spawn`].
    pub fn spawn(&self, job: impl FnOnce(&Scope<'_, 'scope>) + Send + 'scope) {
        let ticket = threadpool::record();
        self.0.spawn(move |scope| ticket.run(|| job(&Scope(scope))));
    }
}
