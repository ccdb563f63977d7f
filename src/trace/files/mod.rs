//! XSpace files: reading, writing, their parts, and the log directories that hold them.

pub(crate) mod atomic_file;
pub(crate) mod destination;
pub(crate) mod encode;
pub(crate) mod environment;
pub(crate) mod gzip;
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "some of it only the command needs"))]
pub(crate) mod label;
pub(crate) mod logdir;
pub(crate) mod parts;
pub(crate) mod policy;
pub(crate) mod proto;
mod provenance;
pub(crate) mod read;
pub(crate) mod schema;
pub(crate) mod siblings;
pub(crate) mod source;
pub(crate) mod stored_groups;
pub(crate) mod trigger;
mod unknown;
pub(crate) mod unpacked;
pub(crate) mod wire;
pub(crate) mod write;

pub(crate) mod space;
pub(crate) use space::{free_bytes, largest_file_bytes};
