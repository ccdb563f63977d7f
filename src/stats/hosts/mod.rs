//! The traces of one run, and the part of them that is read.

pub(crate) mod list;
pub(crate) mod part_read;
pub(crate) mod period;
pub(crate) mod period_check;
