//! Why steps took the time that they did.

pub(crate) mod compare;
mod edges;
pub(crate) mod functions;
pub(crate) mod path;
pub(crate) mod situation;
