//! Asking the dynamic loader whether libraries have come or gone.
//!
//! It answers under a lock, which the child of a `fork` would find held for ever. So no question is asked while a fork
//! is under way, and a fork waits for a question that is.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread;
use std::time::{Duration, Instant};

/// A fork waits no longer, since its thread may hold a lock that the loader is waiting for.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_micros(50);

/// Each side raises its own count and then reads the other's. With `SeqCst`, at least one of them sees the other.
static FORKS: AtomicU32 = AtomicU32::new(0);
static QUESTIONS: AtomicU32 = AtomicU32::new(0);
/// Whether a fork has waited in vain for the open question, so that the next need not.
static IS_STUCK: AtomicBool = AtomicBool::new(false);
static HAS_FORK_HANDLERS: AtomicBool = AtomicBool::new(false);

extern "C" fn before_fork() {
    FORKS.fetch_add(1, SeqCst);
    let began = Instant::now();
    while QUESTIONS.load(SeqCst) > 0 && !IS_STUCK.load(SeqCst) {
        thread::sleep(PAUSE);
        IS_STUCK.fetch_or(began.elapsed() >= LONGEST_WAIT, SeqCst);
    }
}

extern "C" fn after_fork_in_parent() {
    FORKS.fetch_sub(1, SeqCst);
}

extern "C" fn after_fork_in_child() {
    FORKS.store(0, SeqCst);
    QUESTIONS.store(0, SeqCst);
}

/// A number that grows whenever a library is loaded or unloaded. `None` if the loader cannot be asked now.
/// It may never return, as the program may hold the loader's lock.
pub fn library_changes() -> Option<u64> {
    unsafe extern "C" fn read(library: *mut libc::dl_phdr_info, _size: usize, changes: *mut c_void) -> c_int {
        // SAFETY: the loader passes a live description, and the pointer that it was given below.
        unsafe { *changes.cast::<Option<u64>>() = Some((*library).dlpi_adds + (*library).dlpi_subs) };
        // Each library's description has the same counts, so the first is enough.
        1
    }
    if !HAS_FORK_HANDLERS.swap(true, SeqCst) {
        // SAFETY: `pthread_atfork` only stores the functions, and forgets them if their library is unloaded.
        let status =
            unsafe { libc::pthread_atfork(Some(before_fork), Some(after_fork_in_parent), Some(after_fork_in_child)) };
        HAS_FORK_HANDLERS.store(status == 0, SeqCst);
        // A fork that is under way has not run them.
        return None;
    }
    let mut changes = None;
    IS_STUCK.store(false, SeqCst);
    QUESTIONS.fetch_add(1, SeqCst);
    if FORKS.load(SeqCst) == 0 {
        // SAFETY: the pointer is to a live value of the type that `read` writes.
        unsafe { libc::dl_iterate_phdr(Some(read), (&raw mut changes).cast()) };
    }
    QUESTIONS.fetch_sub(1, SeqCst);
    changes
}

/// An address in each library that cannot be unloaded while this code runs: the C library, the loader and the vDSO.
pub fn addresses_in_lasting_libraries() -> [u64; 3] {
    // SAFETY: `getauxval` only reads what the kernel gave the process at its start.
    let [loader, vdso] = [libc::AT_BASE, libc::AT_SYSINFO_EHDR].map(|key| unsafe { libc::getauxval(key) });
    [libc::getauxval as *const () as u64, loader, vdso]
}
