//! Lengths of time, printable text, large arrays and work over cores. Like `host`, it knows nothing of traces.

pub(crate) mod large;
pub(crate) mod parallel;
pub(crate) mod short_text;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod time_text;
