//! Looking into a running process: what is in flight, the watchdog, and dumps.

mod dumps;
mod flight_recorder;
mod listed;
mod pauses;
mod queued;
mod snapshot;
mod stacks;
mod stall;
mod stalls;
mod tasks;
mod watchdog;

pub(crate) use dumps::kinds;
pub use dumps::{Dumps, SlowStepOptions, SlowSteps};
pub use flight_recorder::{FlightRecorder, FlightRecorderOptions};
pub(crate) use queued::Queued;
pub use queued::QueuedJob;
pub use snapshot::{InFlight, Snapshot, snapshot};
pub use stacks::ThreadStack;
pub use stall::{OpenScope, Stall, ThreadScopes};
pub use tasks::OpenTask;
pub use watchdog::{Watchdog, WatchdogOptions};
