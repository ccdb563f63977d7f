//! A run or a live process at a glance.

pub(crate) mod author;
pub(crate) mod counters;
pub(crate) mod note;
pub(crate) mod run;
#[cfg(feature = "cli")]
mod step_rates;
#[cfg(feature = "cli")]
pub(crate) mod top;
