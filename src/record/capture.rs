//! The process-wide switch: at most one capture owns the arena.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};

use crossbeam_utils::CachePadded;
use once_cell::sync::OnceCell;

use super::arena::{Arena, Losses};
use super::chunk::Contents;
use super::clock::Anchor;
use super::memory::{CHUNK_BYTES, MOST_CHUNKS, Slabs};

struct Switch {
    level: AtomicU8,
    /// The number of the running capture, or 0.
    running: AtomicU32,
}

/// Read by every scope on every thread, so kept away from anything that is written often.
static SWITCH: CachePadded<Switch> = CachePadded::new(Switch { level: AtomicU8::new(0), running: AtomicU32::new(0) });
static IS_OWNED: AtomicBool = AtomicBool::new(false);
static LAST_NUMBER: AtomicU32 = AtomicU32::new(0);
static ARENA: OnceCell<Arena> = OnceCell::new();

/// Whether a scope of this level would be recorded now.
///
/// ```
/// assert!(!traceme::enabled(1), "no capture is running");
/// ```
#[inline(always)]
pub fn enabled(level: u8) -> bool {
    !cfg!(feature = "off") && SWITCH.level.load(Relaxed) >= level.max(1)
}

#[inline(always)]
pub fn running() -> u32 {
    // Pairs with `start`: a thread that sees the number sees the arena made ready for it.
    SWITCH.running.load(Acquire)
}

pub(super) fn arena() -> Option<&'static Arena> {
    ARENA.get()
}

/// What a capture held at one moment.
pub struct Held {
    pub chunks: Vec<Contents>,
    pub losses: Losses,
    pub until: Anchor,
    /// Whether threads went on recording after `until`.
    pub is_snapshot: bool,
}

/// Ownership of the arena. Dropping it ends the capture and frees the chunks.
pub struct Capture {
    number: u32,
    arena: &'static Arena,
}

impl Capture {
    /// `None` if another capture owns the arena. Nothing is recorded before `start`.
    pub fn new(memory_limit: usize, is_ring: bool) -> Option<Self> {
        if IS_OWNED.swap(true, Acquire) {
            return None;
        }
        let number = LAST_NUMBER.load(Relaxed).checked_add(1).unwrap_or(1);
        LAST_NUMBER.store(number, Relaxed);
        super::exit_key::create();
        let arena = ARENA.get_or_init(|| Arena::new(Slabs::new()));
        arena.open(number, (memory_limit / CHUNK_BYTES).clamp(1, MOST_CHUNKS), is_ring);
        Some(Self { number, arena })
    }

    pub fn number(&self) -> u32 {
        self.number
    }

    pub fn start(&self, level: u8) {
        SWITCH.running.store(self.number, Release);
        SWITCH.level.store(level, Relaxed);
    }

    fn switch_off(&self) {
        SWITCH.level.store(0, Relaxed);
        SWITCH.running.store(0, Release);
    }

    /// Ends recording and lends the chunks to `collect`.
    pub fn stop<T>(self, collect: impl FnOnce(Held) -> T) -> T {
        self.switch_off();
        let chunks = self.arena.freeze(self.number);
        collect(Held { chunks, losses: self.arena.losses(), until: Anchor::now(), is_snapshot: false })
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.switch_off();
        self.arena.sweep();
        IS_OWNED.store(false, Release);
    }
}

/// A copy of what capture `number` holds, or `None` if it has ended.
pub fn snapshot(number: u32) -> Option<Held> {
    let arena = arena()?;
    let mut tries = 0..3;
    loop {
        let until = Anchor::now();
        let (chunks, was_outrun) = arena.copy(number);
        if !was_outrun || tries.next().is_none() {
            let held = Held { chunks, losses: arena.losses(), until, is_snapshot: true };
            return (running() == number).then_some(held);
        }
    }
}

/// As `snapshot`, but only as much as holds the open scopes, which is little however large the capture is.
pub fn open_scopes(number: u32) -> Option<Held> {
    let until = Anchor::now();
    let held = Held { chunks: arena()?.copy_open(number), losses: Losses::default(), until, is_snapshot: true };
    (running() == number).then_some(held)
}
