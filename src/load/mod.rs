//! Finding traces and opening them, whether each is an XSpace or a recording.

#[cfg(feature = "analysis")]
mod hosts;
mod profile;
#[cfg(feature = "analysis")]
pub(crate) mod runs;
#[cfg(feature = "analysis")]
pub(crate) mod start_time;
