//! The waker that a task is polled with during a capture. It records the wake, and passes it on.
//!
//! | Rule | Why |
//! |---|---|
//! | Only the clones of a relay's waker own the runtime's. | A runtime's waker may own the task, which would then never be freed. |
//! | A relay that anyone still holds is used again. | `will_wake` stays true from poll to poll. |
//! | A task that is polled with a relay passes it on as it is. | Nesting adds no records, allocations or calls to a wake. |
//! | The relay of an ended task goes to the next with the same waker. | A list that keeps each waker once does not grow in a loop of tasks. |

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use crate::buffer::Life;
use crate::local;
use crate::system::waker::{Lent, Relay, Words, is_relay};

thread_local! {
    /// A relay that nobody holds, which spares a short task an allocation. `free_spare` is its destructor.
    static SPARE: ManuallyDrop<Cell<Option<Relay>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

/// For a thread that is ending.
fn free_spare() {
    drop(take_spare());
}

fn take_spare() -> Option<Relay> {
    SPARE.with(|spare| spare.take())
}

/// A relay, for the length of one poll.
pub struct LentWaker<'a> {
    lent: Lent<'a>,
    outer_task: u64,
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
        local::peek(|thread| thread.relayed_task.set(self.outer_task));
    }
}

/// A task's hold on its relay.
pub struct TaskRelay(Option<Relay>);

impl TaskRelay {
    pub const NONE: Self = Self(None);

    /// What to poll with in place of `given`, unless that is a relay already.
    #[inline(never)]
    pub fn lend<'a>(&'a mut self, given: &'a Waker, task: u64, site: u32) -> Option<LentWaker<'a>> {
        if is_relay(given) {
            return None;
        }
        let is_aimed = self.0.as_mut().is_some_and(|relay| relay.aim_at(given));
        if !is_aimed {
            self.replace(given);
        }
        let relay = self.0.as_ref()?;
        let lent = relay.lend(given)?;
        let outer_task = local::peek(|thread| thread.relayed_task.replace(task));
        relay.note().arm(task, site, outer_task);
        Some(LentWaker { lent, outer_task })
    }

    #[inline(never)]
    fn replace(&mut self, given: &Waker) {
        if let Some(old) = self.0.take() {
            leave(old);
        }
        let target = Words::of(given);
        self.0 = Some(Shelf::of(target).take(target).unwrap_or_else(|| unheld_relay(given)));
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

fn unheld_relay(target: &Waker) -> Relay {
    if let Some(mut spare) = take_spare()
        && spare.aim_at(target)
    {
        return spare;
    }
    Relay::new(target)
}

#[inline(never)]
fn leave(relay: Relay) {
    relay.note().disarm();
    if relay.is_held() {
        Shelf::of(relay.target()).put(relay);
        return;
    }
    // A thread that has not recorded, or is ending, would not call `free_spare`.
    if local::peek(|thread| thread.life.get()) == Life::Running {
        local::AT_THREAD_END.set(free_spare);
        SPARE.with(|spare| spare.set(Some(relay)));
    }
}

const SHELF_BITS: u32 = 8;
const RELAYS_PER_SHELF: usize = 8;

static SHELVES: [Shelf; 1 << SHELF_BITS] = [const { Shelf::new() }; _];

/// Relays that have outlived their task. Nobody waits for a shelf: a miss only costs a new relay.
struct Shelf {
    /// Spares most tasks the lock.
    is_stocked: AtomicBool,
    /// The newest first.
    relays: Mutex<[Option<Relay>; RELAYS_PER_SHELF]>,
}

impl Shelf {
    const fn new() -> Self {
        Self { is_stocked: AtomicBool::new(false), relays: Mutex::new([const { None }; _]) }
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
        relays[0] = Some(relay);
        self.is_stocked.store(true, Relaxed);
    }

    #[inline]
    fn take(&self, target: Words) -> Option<Relay> {
        if !self.is_stocked.load(Relaxed) {
            return None;
        }
        self.search(target)
    }

    /// Also frees the relays that nobody holds any more.
    #[inline(never)]
    fn search(&self, target: Words) -> Option<Relay> {
        let mut relays = self.relays.try_lock().ok()?;
        let mut found = None;
        for place in relays.iter_mut() {
            place.take_if(|relay| !relay.is_held());
            if found.is_none() {
                found = place.take_if(|relay| relay.target() == target);
            }
        }
        self.is_stocked.store(relays.iter().any(Option::is_some), Relaxed);
        found
    }
}
