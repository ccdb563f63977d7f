//! Looking into a running process: what is in flight, the watchdog, and dumps.

mod dumps;
mod listed;
mod pauses;
mod queued;
mod snapshot;
mod stacks;
mod stall;
mod stalls;
mod tasks;
mod watchdog;

pub use dumps::{Dumps, SlowStepOptions, SlowSteps};
pub(crate) use dumps::{is_slow_step, wake_slow_step_watcher};
pub(crate) use queued::Queued;
pub use queued::QueuedJob;
pub use snapshot::{InFlight, Snapshot, snapshot};
pub use stacks::ThreadStack;
pub use stall::{OpenScope, Stall, ThreadScopes};
pub use tasks::OpenTask;
pub use watchdog::{Watchdog, WatchdogOptions};
