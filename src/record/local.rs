//! The calling thread's writer: finds room for a record, whatever state the thread is in.

use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Thread};

use super::writer::{Slot, Writer};
use super::{capture, clock, exit_key};

const LONGEST_THREAD_NAME: usize = 256;

struct Local {
    writer: Writer,
    /// Unlike a system's thread id, never reused. 0 until it is needed.
    serial: Cell<u32>,
    may_hold_chunk: Cell<bool>,
    is_rolling_over: Cell<bool>,
    has_retired: Cell<bool>,
}

struct Retirement;

thread_local! {
    // Has no destructor, so it is reached without a check and stays usable inside other destructors.
    static LOCAL: Local = const {
        Local {
            writer: Writer::new(),
            serial: Cell::new(0),
            may_hold_chunk: Cell::new(false),
            is_rolling_over: Cell::new(false),
            has_retired: Cell::new(false),
        }
    };
    static RETIREMENT: Retirement = const { Retirement };
}

impl Drop for Retirement {
    fn drop(&mut self) {
        exit_key::disarm();
        retire();
    }
}

/// For a thread that is ending.
pub(super) fn retire() {
    LOCAL.with(|local| local.has_retired.set(true));
    after_slow_write();
}

#[inline(always)]
pub fn reserve(words: usize) -> Option<Slot> {
    let capture = capture::running();
    LOCAL.with(|local| local.writer.reserve(capture, words))
}

#[inline]
pub fn serial() -> u32 {
    static LAST_SERIAL: AtomicU32 = AtomicU32::new(0);
    LOCAL.with(|local| {
        if local.serial.get() == 0 {
            local.serial.set(LAST_SERIAL.fetch_add(1, Relaxed).wrapping_add(1));
        }
        local.serial.get()
    })
}

/// What is lost if there is no room.
#[derive(Clone, Copy)]
pub enum Loss {
    Event,
    Argument,
}

/// Finds room when `reserve` has none, or counts the loss. Call `after_slow_write` once the record is published.
#[cold]
pub fn reserve_slowly(words: usize, loss: Loss) -> Option<Slot> {
    let capture = capture::running();
    let arena = capture::arena().filter(|_| capture != 0)?;
    let slot = LOCAL.with(|local| {
        // The flag stops an allocator that traces from recursing, should the standard library allocate here.
        if local.writer.backs_off(capture) || local.is_rolling_over.replace(true) {
            return None;
        }
        if !local.may_hold_chunk.replace(true) {
            local.has_retired.set(RETIREMENT.try_with(|_| exit_key::arm()).is_err());
        }
        let thread = (!local.has_retired.get()).then(current_thread).flatten();
        // Asking again would only panic again.
        local.has_retired.set(thread.is_none());
        let name = thread.as_ref().and_then(Thread::name).unwrap_or_default();
        let name = &name[..name.floor_char_boundary(LONGEST_THREAD_NAME)];
        local.writer.roll_over(arena, capture, words, (serial(), name), clock::now());
        local.is_rolling_over.set(false);
        local.writer.reserve(capture, words)
    });
    if slot.is_none() {
        count_in(capture, loss);
    }
    slot
}

#[cold]
pub fn count(loss: Loss) {
    count_in(capture::running(), loss);
}

/// The loss is that of the capture which refused, though another may be running by now.
fn count_in(capture: u32, loss: Loss) {
    let Some(arena) = capture::arena() else { return };
    match loss {
        Loss::Event => arena.count_dropped(capture, LOCAL.with(|local| local.serial.get())),
        Loss::Argument => arena.count_dropped_arg(capture),
    }
}

/// A thread past its retirement has nobody to give its chunk back later, so it does that after each record.
pub fn after_slow_write() {
    LOCAL.with(|local| {
        if let Some(arena) = capture::arena().filter(|_| local.has_retired.get()) {
            local.writer.retire(arena, local.serial.get(), clock::now());
        }
    });
}

/// `thread::current` panics in the last moments of a thread, where a foreign destructor may still trace.
pub fn current_thread() -> Option<Thread> {
    std::panic::catch_unwind(thread::current).ok()
}
