//! Recording: everything that runs on the traced program's threads. The only place with `unsafe`.
//!
//! `layout`, `chunk`, `arena`, `ring` and `writer` reach atomics and memory through `platform` alone, so that
//! `tests/loom` can compile those same files against loom.

pub mod annotation;
mod arena;
pub(crate) mod args;
pub(crate) mod capture;
mod chunk;
pub(crate) mod clock;
pub(crate) mod emit;
#[allow(unsafe_code)]
mod exit_key;
mod guard;
pub(crate) mod late;
pub(crate) mod layout;
mod link;
mod local;
mod macros;
#[allow(unsafe_code)]
mod memory;
mod ring;
pub(crate) mod site;
pub(crate) mod slow_steps;
mod task;
mod thread_label;
mod writer;

pub(crate) use arena::Losses;
pub use args::Arg;
pub(crate) use chunk::Contents;
pub use guard::{Span, TraceMe};
pub use link::Link;
pub(crate) use link::unique_id;
#[cfg(feature = "tracing")]
pub(crate) use local::serial as thread_serial;
pub(crate) use memory::{CHUNK_BYTES, prefer_huge_pages};
pub(crate) use task::POLL_NAME;
pub use task::{Task, Traced};
pub(crate) use thread_label::{thread_label, unnamed_thread};

mod platform {
    pub(super) use std::sync::atomic::{AtomicU64, AtomicUsize, fence};
    pub(super) use std::thread::yield_now;

    pub(super) use super::memory::Slabs;

    /// 64 KiB: little for a quiet thread to hold, and a rollover for under one usual scope in a thousand.
    pub(super) const CHUNK_WORDS: usize = 8192;
    pub(super) const THREAD_SLOTS: usize = 256;
    pub(super) const LOSS_SHARDS: usize = 16;
}
