//! The waker that a task is polled with during a capture. It records the wake, and passes it on.
//!
//! | Rule | Why |
//! |---|---|
//! | Each task has a relay of its own. | A wake says which part of a join it was for. |
//! | Only the clones of a relay's waker own the runtime's. | A runtime's waker may own the task, which would then never be freed. |
//! | A relay that anyone still holds is used again. | `will_wake` stays true from poll to poll. |
//! | A task that is polled with a relay aims its own at that relay's target. | Nesting adds no records or calls to a wake. |
//! | The held relay of an ended task goes to the next with the same waker and site. | A list that keeps each waker once does not grow in a loop of tasks, and a late wake is not taken for an unrelated task's. |
//! | A nested task goes without a relay if it keeps waking a sibling, or if its waker has filled a shelf. | The host then sees one waker, as it would untraced. |

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::Waker;

use crate::buffer::Life;
use crate::local;
use crate::system::waker::{Lent, Relay, Target, Words};
use crate::wake_note::TaskId;

/// Enough for the nested tasks of a request, which end together.
const MOST_SPARES: usize = 32;

/// Relays that nobody holds, which save short tasks an allocation.
struct Spares {
    relays: [Cell<Option<Relay>>; MOST_SPARES],
    count: Cell<usize>,
}

impl Spares {
    const fn new() -> Self {
        Self { relays: [const { Cell::new(None) }; _], count: Cell::new(0) }
    }

    fn take(&self) -> Option<Relay> {
        let last = self.count.get().checked_sub(1)?;
        self.count.set(last);
        self.relays.get(last)?.take()
    }

    fn put(&self, relay: Relay) {
        let count = self.count.get();
        if let Some(place) = self.relays.get(count) {
            place.set(Some(relay));
            self.count.set(count + 1);
        }
    }
}

thread_local! {
    /// `free_spares` is its destructor.
    static SPARES: ManuallyDrop<Spares> = const { ManuallyDrop::new(Spares::new()) };
}

/// For a thread that is ending.
fn free_spares() {
    while let Some(spare) = take_spare() {
        drop(spare);
    }
}

fn take_spare() -> Option<Relay> {
    SPARES.with(|spares| spares.take())
}

/// A relay, for the length of one poll.
pub struct LentWaker<'a> {
    lent: Lent<'a>,
    outer_target: usize,
}

impl LentWaker<'_> {
    #[inline]
    pub fn waker(&self) -> &Waker {
        self.lent.waker()
    }
}

impl Drop for LentWaker<'_> {
    #[inline]
    fn drop(&mut self) {
        local::peek(|thread| thread.polling_target.set(self.outer_target));
    }
}

/// A task's hold on its relay.
pub struct TaskRelay(Option<Relay>);

impl TaskRelay {
    pub const NONE: Self = Self(None);

    /// What to poll with in place of `given`.
    #[inline(never)]
    pub fn lend<'a>(&'a mut self, given: &'a Waker, task: TaskId) -> Option<LentWaker<'a>> {
        let (target, enclosing) = Target::behind(given);
        let words = target.words();
        let is_aimed = self.0.as_mut().is_some_and(|relay| relay.aim_at(words));
        if !is_aimed {
            self.replace(words, task.site, enclosing.is_some());
        }
        let relay = self.0.as_ref()?;
        if enclosing.is_some() && relay.note().may_be_spinning() {
            return None;
        }
        let lent = relay.lend(target)?;
        let outer_target = local::peek(|thread| thread.polling_target.replace(words.id()));
        match enclosing {
            Some(enclosing) => relay.note().arm_nested(task, words.id(), enclosing),
            None => relay.note().arm_outermost(task, words.id(), outer_target),
        }
        Some(LentWaker { lent, outer_target })
    }

    /// For a task that is complete, and may not be dropped for a while.
    #[inline]
    pub fn end(&self) {
        if let Some(relay) = &self.0 {
            relay.note().end();
        }
    }

    #[inline(never)]
    fn replace(&mut self, target: Words, site: u32, is_nested: bool) {
        if let Some(old) = self.0.take() {
            leave(old);
        }
        let shelf = Shelf::of(target);
        self.0 = shelf.take(target, site);
        if self.0.is_none() && !(is_nested && shelf.filled_by.load(Relaxed) == target.id()) {
            self.0 = Some(unheld_relay(target));
        }
        if let Some(relay) = &self.0 {
            relay.note().forget_wakes();
        }
    }
}

impl Drop for TaskRelay {
    #[inline]
    fn drop(&mut self) {
        if let Some(relay) = self.0.take() {
            leave(relay);
        }
    }
}

fn unheld_relay(target: Words) -> Relay {
    if let Some(mut spare) = take_spare()
        && spare.aim_at(target)
    {
        return spare;
    }
    Relay::new(target)
}

#[inline(never)]
fn leave(relay: Relay) {
    if relay.is_held() {
        relay.note().end();
        Shelf::of(relay.target()).put(relay);
        return;
    }
    // A thread that has not recorded, or is ending, would not call `free_spares`.
    if local::peek(|thread| thread.life.get()) == Life::Running {
        local::AT_THREAD_END.set(free_spares);
        SPARES.with(|spares| spares.put(relay));
    }
}

const SHELF_BITS: u32 = 8;
/// The parts of a join share a waker, and so a shelf. `join_all` has up to 30 before it gives each a waker of its own.
const RELAYS_PER_SHELF: usize = 32;

static SHELVES: [Shelf; 1 << SHELF_BITS] = [const { Shelf::new() }; _];

/// Relays that have outlived their task. Nobody waits for a shelf: a miss only costs a new relay.
struct Shelf {
    /// Spares most tasks the lock.
    is_stocked: AtomicBool,
    /// The id of a target that has pushed a relay of its own off the shelf, and still has others on it; or 0.
    filled_by: AtomicUsize,
    /// The newest first.
    relays: Mutex<[Option<Relay>; RELAYS_PER_SHELF]>,
}

impl Shelf {
    const fn new() -> Self {
        Self {
            is_stocked: AtomicBool::new(false),
            filled_by: AtomicUsize::new(0),
            relays: Mutex::new([const { None }; _]),
        }
    }

    fn of(target: Words) -> &'static Self {
        // 2⁶⁴ over the golden ratio, which spreads aligned addresses over the high bits.
        const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
        let hash = (target.data as u64).wrapping_mul(SPREAD);
        &SHELVES[(hash >> (u64::BITS - SHELF_BITS)) as usize]
    }

    fn put(&self, relay: Relay) {
        let Ok(mut relays) = self.relays.try_lock() else { return };
        let free = relays.iter().position(Option::is_none).unwrap_or(RELAYS_PER_SHELF - 1);
        relays[..=free].rotate_right(1);
        let target = relay.target();
        if relays[0].replace(relay).is_some_and(|oldest| oldest.target() == target && oldest.is_held()) {
            self.filled_by.store(target.id(), Relaxed);
        }
        self.is_stocked.store(true, Relaxed);
    }

    #[inline]
    fn take(&self, target: Words, site: u32) -> Option<Relay> {
        if !self.is_stocked.load(Relaxed) {
            return None;
        }
        self.search(target, site)
    }

    /// Also frees the relays that nobody holds any more.
    #[inline(never)]
    fn search(&self, target: Words, site: u32) -> Option<Relay> {
        let mut relays = self.relays.try_lock().ok()?;
        let mut found = None;
        for place in relays.iter_mut() {
            place.take_if(|relay| !relay.is_held());
            if found.is_none() {
                found = place.take_if(|relay| relay.target() == target && relay.note().site() == site);
            }
        }
        self.is_stocked.store(relays.iter().any(Option::is_some), Relaxed);
        let filled_by = self.filled_by.load(Relaxed);
        if !relays.iter().flatten().chain(&found).any(|relay| relay.target().id() == filled_by) {
            self.filled_by.store(0, Relaxed);
        }
        found
    }
}
