//! Finding traces and opening them, whether each is an XSpace or a recording.

#[cfg(feature = "analysis")]
mod host_names;
#[cfg(feature = "analysis")]
mod hosts;
#[cfg(feature = "analysis")]
mod pieces;
mod profile;
#[cfg(feature = "analysis")]
mod recorders;
#[cfg(feature = "analysis")]
pub(crate) mod runs;
#[cfg(feature = "analysis")]
pub(crate) mod start_time;
