//! Lengths of time, printable text, large arrays and work over cores. Like `host`, it knows nothing of traces.

pub(crate) mod large;
#[cfg(feature = "analysis")]
pub(crate) mod least;
pub(crate) mod parallel;
pub(crate) mod short_text;
pub(crate) mod text;
pub(crate) mod time;
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "some of it only the command needs"))]
pub(crate) mod time_of_day;
pub(crate) mod time_text;
