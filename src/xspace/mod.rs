//! The XSpace messages, as [`prost`] structs. A `.xplane.pb` file is one encoded [`XSpace`].
//!
//! Get them from [`Profile::to_xspace`](crate::Profile::to_xspace). For looking at a large trace,
//! [`Profile::events`](crate::Profile::events) takes a fifth of the memory.

pub(crate) mod encode;
mod event;
pub(crate) mod names;
pub(crate) mod op_name;
pub(crate) mod parts;
mod proto;
pub(crate) mod read;
pub(crate) mod stored_groups;
mod strings;
mod trace;
pub(crate) mod write;

pub use event::Value;
pub(crate) use event::{Event, Flags, Stat, StatKind};
pub use prost::Message;
pub use proto::*;
pub(crate) use strings::{Str, Strings};
pub(crate) use trace::{EventType, Group, Line, Plane, StatType, Trace, TypeDetails};
