//! Recording that a task was woken.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use crate::args::ArgValue;
use crate::buffer::Admitted;
use crate::format::{Key, Kind, Role};
use crate::local::{self, RECORDER};
use crate::scope;
use crate::site::{Name, Place, Site, enabled};

static WAKE: Site = Site::new(
    Kind::Instant,
    Name::Chosen("traceme::Wake"),
    &[Key::Role(Role::Wakes)],
    Place { module: module_path!(), file: file!(), line: line!() },
);

/// What a relay records of a wake. Its atomics never decide who is woken, so they need no ordering.
#[derive(Default)]
pub struct WakeNote {
    task: AtomicU64,
    site: AtomicU32,
    /// The task of the relay that this one was made under, or 0.
    outer_task: AtomicU64,
    /// Only the first wake after the start of a poll is news.
    is_armed: AtomicBool,
}

impl WakeNote {
    pub fn disarm(&self) {
        self.is_armed.store(false, Relaxed);
    }

    pub fn arm(&self, task: u64, site: u32, outer_task: u64) {
        self.task.store(task, Relaxed);
        self.site.store(site, Relaxed);
        self.outer_task.store(outer_task, Relaxed);
        self.is_armed.store(true, Relaxed);
    }

    /// Comes before the wake is passed on, so that the record is earlier than the poll that it causes.
    #[inline]
    pub fn record(&self) -> Option<Passing> {
        if !self.is_armed.load(Relaxed) {
            return None;
        }
        self.is_armed.store(false, Relaxed);
        let task = self.task.load(Relaxed);
        let before = local::peek(|thread| thread.waking_task.replace(self.outer_task.load(Relaxed)));
        // A `FuturesUnordered` puts a waker of its own between two relays. Then the inner one has recorded this wake.
        if before != task && enabled(1) {
            record_wake(task, self.site.load(Relaxed));
        }
        Some(Passing { before })
    }
}

/// In the captures that want the task.
fn record_wake(task: u64, task_site: u32) {
    let Some(task_site) = RECORDER.sites.entry(task_site) else { return };
    let marker = Admitted { audience: task_site.admitted().audience, ..WAKE.look_up(1) };
    if marker.is_wanted() && marker.site() != 0 {
        scope::begin_with_values(marker, (ArgValue::Uint(task), ()));
    }
}

/// Lasts while a wake is passed on, which may panic.
pub struct Passing {
    before: u64,
}

impl Drop for Passing {
    fn drop(&mut self) {
        local::peek(|thread| thread.waking_task.set(self.before));
    }
}
