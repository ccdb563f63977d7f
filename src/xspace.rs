//! The XSpace messages, as [`prost`] structs. A `.xplane.pb` file is one encoded [`XSpace`].
//!
//! Get them from [`Profile::to_xspace`](crate::Profile::to_xspace). For looking at a large trace,
//! [`Profile::events`](crate::Profile::events) takes a fifth of the memory.

pub use prost::{DecodeError, Message};

pub use crate::trace::files::proto::*;
pub use crate::trace::model::Value;
