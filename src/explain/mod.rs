//! Why steps took the time that they did.

pub(crate) mod compare;
pub(crate) mod path;
