//! The thread-pool listener, which keeps a job in the step that queued it, and a small pool that uses it.
//!
//! Any pool needs two calls: [`record`] when it queues a job, and [`Ticket::start_region`] when it runs it.
//!
//! ```
//! use traceme::{HostTracer, Options, threadpool, trace_me, trace_step};
//!
//! let (queue, jobs) = std::sync::mpsc::channel::<(threadpool::Ticket, fn())>();
//! let worker = std::thread::spawn(move || {
//!     for (ticket, job) in jobs {
//!         let _region = ticket.start_region();
//!         job();
//!     }
//! });
//!
//! let tracer = HostTracer::start(Options::default())?;
//! {
//!     trace_step!("request", 1);
//!     queue.send((threadpool::record(), || { trace_me!("work"); })).unwrap();
//! }
//! drop(queue);
//! worker.join().unwrap();
//! let profile = tracer.stop();
//! assert!(profile.steps().next().unwrap().events().any(|event| event.name() == "work"));
//! # Ok::<(), traceme::Error>(())
//! ```

mod listener;
mod pool;

pub use listener::{Ticket, record};
pub use pool::ThreadPool;
