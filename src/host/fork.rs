//! Noticing that this is the child of a `fork`.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::{system, thread};

/// Counts forks. Relaxed ordering is enough, as a child has only one thread when this and `PROCESS_ID` change.
static GENERATION: AtomicU32 = AtomicU32::new(0);
/// The process id that was last seen, or 0 before the fork handler is installed.
static PROCESS_ID: AtomicU32 = AtomicU32::new(0);

static IN_CHILD: OnceLock<fn()> = OnceLock::new();

/// How many forks lie between the first process and this one.
#[inline(always)]
pub fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

pub fn process_id() -> u32 {
    std::process::id()
}

/// Watches for forks from now on. A child that a bare `clone` made runs no handlers, and is noticed here.
pub fn notice() {
    let own = process_id();
    let seen = PROCESS_ID.swap(own, Relaxed);
    if seen == 0 {
        system::process::on_fork_in_child(enter_child);
    } else if seen != own {
        enter_child();
    }
}

/// Registers `callback`, unless one is set. It runs in each child before `fork` returns, so must not allocate or lock.
pub fn on_fork_in_child(callback: fn()) {
    IN_CHILD.get_or_init(|| callback);
    notice();
}

extern "C" fn enter_child() {
    PROCESS_ID.store(process_id(), Relaxed);
    GENERATION.fetch_add(1, Relaxed);
    thread::become_the_hosts();
    if let Some(callback) = IN_CHILD.get() {
        callback();
    }
}
