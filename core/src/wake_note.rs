//! Recording that a task was woken.

use std::sync::atomic::Ordering::Relaxed;

use crate::args::ArgValue;
use crate::buffer::{Admitted, Audience};
use crate::format::{Key, Kind, Role};
use crate::local::{self, RECORDER};
use crate::platform::{AtomicU8, AtomicU32, AtomicU64, AtomicUsize};
use crate::scope;
use crate::site::{Name, Place, Site, enabled};

static WAKE: Site = Site::new(
    Kind::Instant,
    Name::Chosen("traceme::Wake"),
    &[Key::Role(Role::Wakes)],
    Place { module: module_path!(), file: file!(), line: line!() },
);

#[derive(Clone, Copy, PartialEq)]
pub struct TaskId {
    pub link: u64,
    pub site: u32,
}

#[derive(Default)]
struct TaskCell {
    link: AtomicU64,
    site: AtomicU32,
}

impl TaskCell {
    #[inline]
    fn get(&self) -> TaskId {
        TaskId { link: self.link.load(Relaxed), site: self.site.load(Relaxed) }
    }

    #[inline]
    fn set(&self, task: TaskId) {
        self.link.store(task.link, Relaxed);
        self.site.store(task.site, Relaxed);
    }
}

/// What a relay records of a wake. Its atomics never decide who is woken, so they need no ordering.
///
/// A `FuturesUnordered` puts a waker of its own between two relays. The inner relay records such a wake, and the outer
/// one knows it by the id of its own target:
///
/// ```text
/// inner relay ──► the set's waker ──► outer relay ──► the runtime's waker
///                 inner `target`                      inner `outer_target`, outer `target`
/// ```
#[derive(Default)]
pub struct WakeNote {
    task: TaskCell,
    /// The outermost of the tasks around this one that have the same target. It may be this one.
    outermost: TaskCell,
    target: AtomicUsize,
    /// The target of the relay that `outermost` was polled under, or 0.
    outer_target: AtomicUsize,
    state: AtomicU8,
    /// How many of its task's wakes in a row came from the poll of another task with the same target.
    wakes_by_siblings: AtomicU8,
}

impl WakeNote {
    /// Its task has ended, and a wake is not recorded.
    const SILENT: u8 = 0;
    /// Its task has not been woken since the start of its last poll.
    const ARMED: u8 = 1;
    const WOKEN: u8 = 2;
    /// Its task has ended, and the next wake is recorded for the outermost task, which that wake will have polled.
    const ORPHANED: u8 = 3;

    /// Whether its task and another keep waking each other. Two that share a place for one waker, as two readers of an
    /// async-io socket do, would do so for ever if their wakers differed.
    #[inline]
    pub fn may_be_spinning(&self) -> bool {
        self.wakes_by_siblings.load(Relaxed) == u8::MAX
    }

    /// For a relay that goes to another task.
    pub fn forget_wakes(&self) {
        self.wakes_by_siblings.store(0, Relaxed);
    }

    pub fn site(&self) -> u32 {
        self.task.get().site
    }

    /// For the poll of a task that was given `target` itself.
    #[inline]
    pub fn arm_outermost(&self, task: TaskId, target: usize, outer_target: usize) {
        self.arm(task, task, target, outer_target);
    }

    /// For the poll of a task that was given the relay that has the note `enclosing`.
    #[inline]
    pub fn arm_nested(&self, task: TaskId, target: usize, enclosing: &Self) {
        self.arm(task, enclosing.outermost.get(), target, enclosing.outer_target.load(Relaxed));
    }

    #[inline]
    fn arm(&self, task: TaskId, outermost: TaskId, target: usize, outer_target: usize) {
        self.task.set(task);
        self.outermost.set(outermost);
        self.target.store(target, Relaxed);
        self.outer_target.store(outer_target, Relaxed);
        self.state.store(Self::ARMED, Relaxed);
    }

    #[inline]
    pub fn end(&self) {
        let is_nested = self.task.get() != self.outermost.get();
        self.state.store(if is_nested { Self::ORPHANED } else { Self::SILENT }, Relaxed);
    }

    /// Comes before the wake is passed on, so that the record is earlier than the poll that it causes.
    #[inline]
    pub fn record(&self) -> Option<Passing> {
        let state = self.state.load(Relaxed);
        if state == Self::SILENT {
            return None;
        }
        let before = local::peek(|thread| thread.waking_target.replace(self.outer_target.load(Relaxed)));
        let passing = Passing { before };
        let is_from_inner_relay = before != 0 && before == self.target.load(Relaxed);
        if state == Self::WOKEN || is_from_inner_relay {
            return Some(passing);
        }
        let outermost = self.outermost.get();
        let mut task = outermost;
        if state == Self::ARMED {
            task = self.task.get();
            self.count_wake(task);
        }
        self.state.store(if state == Self::ARMED { Self::WOKEN } else { Self::SILENT }, Relaxed);
        record_wake(task, outermost);
        Some(passing)
    }

    #[inline(always)]
    fn count_wake(&self, task: TaskId) {
        let (polling, current) = local::peek(|thread| (thread.polling_target.get(), thread.current_task.get()));
        let is_by_sibling = polling == self.target.load(Relaxed) && current != task.link;
        let count = if is_by_sibling { self.wakes_by_siblings.load(Relaxed).saturating_add(1) } else { 0 };
        self.wakes_by_siblings.store(count, Relaxed);
    }
}

/// A capture whose level or filter leaves out the task gets a wake of the outermost one instead.
#[inline(always)]
fn record_wake(task: TaskId, outermost: TaskId) {
    if !enabled(1) {
        return;
    }
    let audience = audience_of(task);
    write_marker(task, audience);
    if outermost.site != task.site {
        record_outer_wake(outermost, audience);
    }
}

#[inline(never)]
fn record_outer_wake(outermost: TaskId, served: Audience) {
    write_marker(outermost, audience_of(outermost).without(served));
}

#[inline(always)]
fn audience_of(task: TaskId) -> Audience {
    RECORDER.sites.entry(task.site).map_or(Audience::NOBODY, |site| site.admitted().audience)
}

#[inline(always)]
fn write_marker(task: TaskId, audience: Audience) {
    if audience.is_empty() {
        return;
    }
    let marker = Admitted { audience, ..WAKE.look_up(1) };
    if marker.site() != 0 {
        scope::begin_with_values(marker, (ArgValue::Uint(task.link), ()));
    }
}

/// Lasts while a wake is passed on, which may panic.
pub struct Passing {
    before: usize,
}

impl Drop for Passing {
    fn drop(&mut self) {
        local::peek(|thread| thread.waking_target.set(self.before));
    }
}
