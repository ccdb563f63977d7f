//! The only code that starts a thread, notices a fork, keeps a descriptor or writes to standard error. It knows nothing
//! of traces.
//!
//! | The host may | So |
//! |---|---|
//! | Wait for a signal | Our threads block them all, and a write of ours raises none. |
//! | Close any descriptor, or use them all up | Our threads have descriptor tables of their own. |
//! | Fork at any moment | Each process has its own [`ProcessLocal`] values, and a child starts each [`Background`] again. |
//! | Enter a sandbox | Nothing is opened or started under a [`Sandbox`] that is stricter than when we began. |
//! | Share its machine with other traced processes | Each declares what it holds in the [`Commons`]. |

mod aside;
mod background;
pub mod cgroups;
mod commons;
mod descriptor;
mod fork;
pub mod headroom;
mod latch;
mod local;
mod mutex;
mod sandbox;
mod stderr;
mod system;
pub mod thread;
mod worker;

pub use aside::is_aside;
pub use background::{Background, Service, resume};
pub use commons::Commons;
pub use descriptor::KeptFile;
#[cfg(feature = "server")]
pub use descriptor::{Identify, Kept};
pub use fork::{on_fork_in_child, process_id};
pub use latch::Latch;
pub use local::{Lock, ProcessLocal, Published};
pub use mutex::lock;
pub use sandbox::Sandbox;
pub use stderr::report;
pub use system::cpu::{CpuClock, process_cpu_ns, thread_cpu_ns};
pub use system::pages::{Pages, zeroed_vec};
#[cfg(posix)]
pub use system::process::page_size;
pub use system::shared::{SharedView, unshare};
pub use system::signals::without_write_signals;
#[cfg(samples_stacks)]
pub use system::{loader, probes};
pub use worker::{Remote, Work, Worker};
