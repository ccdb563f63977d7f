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

#[doc(inline)]
pub use traceme_core::activity::{Activity, ActivityId, enabled, end, set_level};

pub use crate::record::watch::{
    Dumps, FlightRecorder, FlightRecorderOptions, InFlight, OpenScope, OpenTask, QueuedJob, SlowStepOptions, SlowSteps,
    Snapshot, Stall, ThreadScopes, ThreadStack, Watchdog, WatchdogOptions, snapshot,
};
