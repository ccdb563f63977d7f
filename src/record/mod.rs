//! From running threads to a trace: captures, their files, thread states, and looking into a live process.

pub(crate) mod capture;
pub(crate) mod collect;
pub(crate) mod memory;
pub(crate) mod persist;
mod recording;
pub(crate) mod stacks;
pub(crate) mod states;
pub(crate) mod watch;
