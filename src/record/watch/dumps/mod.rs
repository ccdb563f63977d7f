//! Saves snapshots of the running capture when something goes wrong, in bounded memory, time and disk space.

mod backlog;
mod directory;
pub mod kinds;
mod pace;
mod panic_saver;
pub(super) mod panics;
mod retention;
mod settings;
mod slow_steps;
mod step_dump;
mod triggers;
mod usual;

pub(super) use directory::Reason;
pub(super) use pace::Pace;
pub use settings::Dumps;
pub use slow_steps::{SlowStepOptions, SlowSteps};
pub(super) use step_dump::Style;
