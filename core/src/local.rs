//! The process's recorder and the calling thread's state, which is usable at any point in the thread's life.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::buffer::{Life, Recorder, ThreadState};
use crate::runtime::runtime;
use crate::system::clock::{self, steady_ns};
use crate::system::{exit_key, memory, thread};

pub static RECORDER: Recorder = memory::zeroed();

struct Retirement;

thread_local! {
    static THREAD: ThreadState = const { ThreadState::new() };
    static RETIREMENT: Retirement = const { Retirement };
    /// Called as a thread that has recorded ends, where it may be too late for a destructor of its own.
    pub static AT_THREAD_END: Cell<fn()> = const { Cell::new(|| ()) };
    static FIRST_EVENT_NS: Cell<u64> = const { Cell::new(0) };
}

/// For what takes nothing that the thread would have to give back.
#[inline(always)]
pub fn peek<T>(visit: impl FnOnce(&ThreadState) -> T) -> T {
    thread::with_local(&THREAD, visit)
}

/// For what may take a chunk or cells.
#[inline(always)]
pub fn with_thread<T>(visit: impl FnOnce(&ThreadState) -> T) -> T {
    peek(
        #[inline(always)]
        |thread| {
            if thread.life.get() == Life::New {
                introduce(thread);
            }
            let result = visit(thread);
            if thread.life.get() == Life::Ending {
                give_back(thread);
            }
            result
        },
    )
}

/// Unlike the system's id for the thread, it is never reused.
#[inline]
pub fn thread_serial() -> u32 {
    with_thread(ThreadState::serial)
}

/// How many events this thread has recorded. It wraps.
#[inline]
pub fn thread_event_count() -> u8 {
    peek(ThreadState::event_count)
}

// Never inlined: that would put the destructor in the caller's library, which may be unloaded before the thread ends.
#[cold]
#[inline(never)]
fn introduce(state: &ThreadState) {
    static LAST_SERIAL: AtomicU32 = AtomicU32::new(0);
    let _own = state.allocated.pause();
    // First, so that an allocator which traces does not come back here, should the standard library allocate.
    state.life.set(Life::Running);
    FIRST_EVENT_NS.set(steady_ns());
    state.set_ids(LAST_SERIAL.fetch_add(1, Relaxed).wrapping_add(1), thread::system_id());
    thread::with_name(|name| state.set_name(name));
    if exit_key::suffices(on_exit_key) {
        exit_key::arm(on_exit_key);
    } else if RETIREMENT.try_with(|_| exit_key::arm(on_exit_key)).is_err() {
        state.life.set(Life::Ending);
    }
}

#[cold]
#[inline(never)]
fn give_back(thread: &ThreadState) {
    RECORDER.retire(thread);
}

fn retire() {
    THREAD.with(|state| {
        if let Some(runtime) = runtime() {
            runtime.thread_ends(state.system_id(), Duration::from_nanos(steady_ns() - FIRST_EVENT_NS.get()));
        }
        state.life.set(Life::Ending);
        give_back(state);
        if RECORDER.level() > 0 {
            thread::with_system_name(|name| RECORDER.close_segments(state, name));
        }
    });
    AT_THREAD_END.get()();
}

/// In the child of a `fork`, while it has one thread. It does not allocate.
pub fn part_from_parent() {
    clock::stop_waiting_for_calibration();
    peek(|state| {
        state.set_ids(state.serial(), thread::system_id());
        RECORDER.part_from_parent(state);
    });
}

impl Drop for Retirement {
    fn drop(&mut self) {
        exit_key::disarm();
        retire();
    }
}

extern "C" fn on_exit_key(_: *mut c_void) {
    retire();
}
