//! The traces of one run, and the part of them that is read.

#[cfg(feature = "cli")]
pub(crate) mod incidents;
pub(crate) mod list;
pub(crate) mod part_read;
pub(crate) mod period;
pub(crate) mod period_check;
