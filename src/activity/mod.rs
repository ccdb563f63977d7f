//! What is in flight right now, for finding out what a stuck process is doing. It needs no capture.
//!
//! ```
//! use traceme::{activity, watch};
//!
//! let request = watch!("fetch", url = "/users/7");
//! let snapshot = activity::snapshot();
//! assert_eq!(snapshot.activities[0].attribute("url"), Some("/users/7"));
//! println!("{snapshot}");
//!
//! std::thread::spawn(move || drop(request)).join().unwrap(); // it may end on any thread
//! assert!(activity::snapshot().activities.is_empty());
//! ```

mod dumps;
mod guard;
mod monitor;
pub(crate) mod queued;
mod snapshot;
mod stall;
mod table;
mod watchdog;

pub use dumps::{Dumps, SlowSteps};
#[doc(hidden)]
pub use guard::start as __start;
pub use guard::{Activity, ActivityId, enabled, end, set_level};
pub(crate) use monitor::report;
pub use snapshot::{InFlight, Snapshot, snapshot};
pub use stall::{OpenScope, QueuedJob, Stall, ThreadScopes};
pub use watchdog::{Watchdog, WatchdogOptions};
