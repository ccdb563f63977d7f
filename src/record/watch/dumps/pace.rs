//! Keeps dumps from crowding the program: one at a time, on one core, with a cooldown after each.

use std::cell::Cell;
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use crate::base::parallel;
use crate::host::{self, ProcessLocal, thread};

/// After a dump, its trigger's cooldown is this many times as long as the dump took.
pub const REST_FACTOR: u32 = 10;
/// However long one dump waited for its disk, a fault that goes on has an example this often.
const LONGEST_DEBT: Duration = Duration::from_secs(60);
/// After this, a thread that is saving is taken to be stuck on its disk, and the process may end without it.
pub const LONGEST_DUMP: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Turn {
    is_taken: Mutex<bool>,
    freed: Condvar,
}

static TURN: ProcessLocal<Turn> = ProcessLocal::new();

thread_local!(static IS_SAVING: Cell<bool> = const { Cell::new(false) });

/// Whether this thread is making a dump, so that a panic on it must not wait for one.
pub fn is_saving() -> bool {
    IS_SAVING.get()
}

/// Marks its thread as saving until it is dropped.
struct Saving;

impl Drop for Saving {
    fn drop(&mut self) {
        IS_SAVING.set(false);
    }
}

fn on_one_core<T>(save: impl FnOnce() -> T) -> T {
    IS_SAVING.set(true);
    let _saving = Saving;
    parallel::with_threads(1, save)
}

/// Runs a trigger's `save` on one core, with its own descriptors, as the program may have run out of them.
pub fn apart<T: Send>(save: impl FnOnce() -> T + Send) -> T {
    thread::with_own_descriptors(|| on_one_core(save))
}

struct Taken(&'static Turn);

impl Drop for Taken {
    fn drop(&mut self) {
        *host::lock(&self.0.is_taken) = false;
        self.0.freed.notify_all();
    }
}

/// Runs `save` on one core once no other dump is being made, so that only one copy of a capture is in memory.
pub fn in_turn<T>(save: impl FnOnce() -> T) -> T {
    let turn = TURN.get_or_make(|_| Turn::default());
    if let Ok(mut is_taken) = turn.freed.wait_while(host::lock(&turn.is_taken), |is_taken| *is_taken) {
        *is_taken = true;
    }
    let _taken = Taken(turn);
    on_one_core(save)
}

/// Waits up to `LONGEST_DUMP` for a dump that is under way. Call it before the process ends.
pub fn wait_for_turn() {
    if let Some(turn) = TURN.get() {
        drop(turn.freed.wait_timeout_while(host::lock(&turn.is_taken), LONGEST_DUMP, |is_taken| *is_taken));
    }
}

/// One trigger's cooldown between dumps, and how many dumps it skipped meanwhile.
#[derive(Debug)]
pub struct Pace {
    resting_until: Instant,
    pub skipped: u64,
}

impl Pace {
    pub fn new() -> Self {
        Self { resting_until: Instant::now(), skipped: 0 }
    }

    /// How much of the cooldown is left, or `None` if the next dump may start.
    pub fn rest_left(&self) -> Option<Duration> {
        self.resting_until.checked_duration_since(Instant::now())
    }

    pub fn rest_after(&mut self, work: Duration) {
        self.rest_for(work * REST_FACTOR);
    }

    pub fn rest_for(&mut self, rest: Duration) {
        self.resting_until = Instant::now() + rest;
    }
}

/// Lets work take a share of the time, and a little beyond that after a quiet spell.
pub struct Allowance {
    /// The work takes at most one part of the time in this many.
    parts: u32,
    saved_up: Duration,
    /// When the work so far will have been paid for.
    paid_at: Instant,
}

impl Allowance {
    pub fn new(parts: u32, saved_up: Duration) -> Self {
        Self { parts, saved_up, paid_at: Instant::now() }
    }

    /// How long until more work may be done. `None` if it may be now.
    pub fn debt(&self) -> Option<Duration> {
        self.paid_at.checked_duration_since(Instant::now() + self.saved_up * self.parts)
    }

    /// Pays for work that began at `started` and has just ended.
    pub fn spend_since(&mut self, started: Instant) {
        let paid_at = self.paid_at.max(started) + started.elapsed() * self.parts;
        self.paid_at = paid_at.min(Instant::now() + self.saved_up * self.parts + LONGEST_DEBT);
    }
}
