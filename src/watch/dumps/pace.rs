//! Keeps dumps from crowding the program: one at a time, on one core, with rests between.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::parallel;

/// After a dump, its trigger rests this many times as long as the dump took.
const REST_FACTOR: u32 = 10;
/// After this, a thread that is saving is taken to be stuck on its disk.
pub const LONGEST_DUMP: Duration = Duration::from_secs(30);

static TURN: Mutex<()> = Mutex::new(());
static PROCESS: OnceLock<u32> = OnceLock::new();

/// Whether this is the child of a `fork`, which has none of the threads that save and may have lost a lock's holder.
pub fn is_forked() -> bool {
    *PROCESS.get_or_init(std::process::id) != std::process::id()
}

/// Runs `save` once no other dump is being made, so that only one copy of a capture is in memory.
pub fn in_turn<T>(save: impl FnOnce() -> T) -> T {
    let _turn = if is_forked() { TURN.try_lock() } else { TURN.try_lock_for(LONGEST_DUMP) };
    parallel::with_threads(1, save)
}

/// It touches no thread-local, as those may be gone when the process exits.
pub fn wait_for_turn() {
    let started = Instant::now();
    while TURN.is_locked() && started.elapsed() < LONGEST_DUMP {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// One trigger's rests, and what it skipped in them.
#[derive(Debug)]
pub struct Pace {
    resting_until: Instant,
    pub skipped: u64,
}

impl Pace {
    pub fn new() -> Self {
        Self { resting_until: Instant::now(), skipped: 0 }
    }

    /// `None` if the next dump may start.
    pub fn rest_left(&self) -> Option<Duration> {
        self.resting_until.checked_duration_since(Instant::now())
    }

    pub fn rest_after(&mut self, work: Duration) {
        self.resting_until = Instant::now() + work * REST_FACTOR;
    }
}
