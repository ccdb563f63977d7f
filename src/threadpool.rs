//! The thread-pool listener, which keeps a job in the step that queued it, and a small pool that uses it.
//!
//! Any pool needs two calls: [`record`] when it queues a job, and [`Ticket::start_region`] when it runs it.
//!
//! ```
//! use traceme::threadpool;
//!
//! let ticket = threadpool::record();
//! let worker = std::thread::spawn(move || ticket.run(|| 6 * 7));
//! assert_eq!(worker.join().unwrap(), 42);
//! ```
//!
//! Jobs are recorded at level 1, and appear in tables as `ThreadpoolListener::Region`. One that was queued before the
//! capture began is in no step.

#[doc(inline)]
pub use traceme_core::threadpool::{Ticket, record};

pub use crate::integrate::pool::ThreadPool;
