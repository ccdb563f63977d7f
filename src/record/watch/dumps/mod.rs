//! Saves snapshots of the running capture when something goes wrong, in bounded memory, time and disk space.

mod directory;
mod pace;
mod panic_saver;
mod panics;
mod settings;
mod slow_steps;
mod thresholds;
mod triggers;

pub(super) use directory::Reason;
pub(super) use pace::Pace;
pub use settings::Dumps;
pub use slow_steps::{SlowStepOptions, SlowSteps};
pub use thresholds::{is_slow_step, wake_slow_step_watcher};
