//! A tracing runtime that lives inside your process and is cheap enough to leave in production code.
//!
//! Wrap code in scopes, start and stop a [`HostTracer`], and get a [`Profile`]: events grouped into steps, in the
//! format that XProf and TensorBoard open.
//!
//! ```
//! use traceme::{HostTracer, Options, ThreadPool, trace_me, trace_step};
//!
//! let pool = ThreadPool::new("worker", 4)?;
//! let tracer = HostTracer::start(Options::default())?;
//! for step in 0..10 {
//!     trace_step!("train", step);
//!     trace_me!("load", rows = 64, file = "a.csv");
//!     pool.spawn(|| {
//!         trace_me!("decode"); // belongs to this step, on whichever thread
//!     });
//! }
//! drop(pool); // waits for the jobs
//! let profile = tracer.stop();
//!
//! let step = profile.steps().nth(3).unwrap();
//! assert_eq!(step.name(), "train 3");
//! assert!(step.events().any(|event| event.name() == "decode"));
//! # let directory = tempfile::tempdir().unwrap();
//! # let logs = directory.path();
//! profile.save_to_logdir(logs)?;
//! # Ok::<(), traceme::Error>(())
//! ```

// The build with the command has all callers, and finds what is truly unused.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(test)]
extern crate self as traceme;

pub mod activity;
mod base;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(doctest)]
mod doc_tests;
mod error;
#[cfg(feature = "analysis")]
mod explain;
#[cfg(feature = "export")]
pub mod export;
mod host;
mod integrate;
#[cfg(test)]
#[allow(dead_code, reason = "shared with the tests of the API")]
#[path = "../tests/analysis/literal.rs"]
mod literal;
mod load;
mod profile;
mod record;
#[cfg(feature = "analysis")]
mod render;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "analysis")]
pub mod stats;
#[cfg(feature = "stacks")]
mod symbols;
pub mod threadpool;
mod trace;
pub mod xspace;

pub use self::trace::group;
pub use self::trace::model::{EventKind, Period, Value};
pub use base::parallel::with_threads;
pub use error::{Error, Result};
pub use integrate::pool::ThreadPool;
#[cfg(feature = "rayon")]
pub use integrate::rayon;
#[cfg(feature = "tokio")]
pub use integrate::tokio;
#[cfg(feature = "tower")]
pub use integrate::tower;
#[cfg(feature = "tracing")]
pub use integrate::tracing;
pub use profile::{Event, Profile, Step};
pub use record::capture::{HostTracer, Options, WholeRun, trace_from_env};
pub use record::stacks::Stacks;
#[cfg(feature = "server")]
pub use server::{Server, serve, serve_unauthenticated};
#[doc(hidden)]
pub use traceme_core::__private;
#[doc(inline)]
pub use traceme_core::{
    Arg, ArgValue, CountingAllocator, Link, Span, Task, TraceMe, Traced, annotate, annotation, enabled, trace_add,
    trace_counter, trace_guard, trace_instant, trace_me, trace_range, trace_span, trace_step, trace_task, trace_wait,
    watch,
};
/// Records a scope round each call of a function.
///
/// It takes what [`trace_me!`] takes, and the name defaults to the function's. Where two functions in a trace share
/// theirs, each gets as much of its path as tells them apart: `Parser::run` and `Solver::run`.
///
/// On an `async fn`, or a function that ends in `async {}`, `Box::pin(async {})` or `async {}.boxed()`, it records a
/// [`Task`].
///
/// ```
/// #[traceme::trace]
/// fn warm_up() {}
///
/// #[traceme::trace(level: 2, "matrix sum", len = values.len())]
/// fn sum(values: &[f32]) -> f32 {
///     values.iter().sum()
/// }
///
/// let tracer = traceme::HostTracer::start(Default::default())?;
/// warm_up();
/// assert_eq!(sum(&[1.0, 2.0]), 3.0);
/// assert!(tracer.stop().events().map(|event| event.name()).eq(["warm_up", "matrix sum"]));
/// # Ok::<(), traceme::Error>(())
/// ```
pub use traceme_macros::trace;

pub use self::record::watch::{Dumps, FlightRecorder, Watchdog};
