//! Starting threads. Ours block every signal, so that none takes one that the program is waiting for.

use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;

use super::aside::Aside;
use super::mutex::lock;
use super::system::signals::with_all_blocked;
use super::system::threads::{self, IS_OURS, Native};

/// Which descriptor table a new thread has.
#[derive(Clone, Copy, PartialEq)]
pub enum Descriptors {
    /// The starting thread's table, for threads that run the program's code or write to standard error.
    Shared,
    /// A new, empty table, where the system allows it. The program can neither close its files nor use up its
    /// descriptors, and a child inherits none of them.
    Own,
}

/// The number of the program's own descriptor table.
pub(super) const HOSTS_TABLE: u64 = 0;

thread_local! {
    static TABLE: Cell<u64> = const { Cell::new(HOSTS_TABLE) };
    static FORBIDS_THREADS: Cell<bool> = const { Cell::new(false) };
}

/// Whether traceme started the calling thread for work of its own.
pub fn is_ours() -> bool {
    IS_OURS.get()
}

/// Whether the calling thread's descriptors are out of the program's reach, and of its children's.
#[cfg(linux)]
pub fn has_own_descriptors() -> bool {
    TABLE.get() != HOSTS_TABLE
}

/// The number of the calling thread's descriptor table.
pub(super) fn table() -> u64 {
    TABLE.get()
}

/// Marks the only thread of a forked child as the program's own, whichever thread it was in the parent.
pub(super) fn become_the_hosts() {
    IS_OURS.set(false);
    TABLE.set(HOSTS_TABLE);
}

pub(super) fn forbidding_threads<T>(is_forbidden: bool, work: impl FnOnce() -> T) -> T {
    let before = FORBIDS_THREADS.replace(is_forbidden);
    let result = work();
    FORBIDS_THREADS.set(before);
    result
}

/// Wraps `work` to set up its descriptor table and catch panics. Fails if starting threads is forbidden.
fn prepare<'a>(descriptors: Descriptors, work: impl FnOnce() + Send + 'a) -> io::Result<Box<dyn FnOnce() + Send + 'a>> {
    static LAST_TABLE: AtomicU64 = AtomicU64::new(HOSTS_TABLE);
    if FORBIDS_THREADS.get() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "the process has entered a sandbox since the fork"));
    }
    let shared_table = TABLE.get();
    Ok(Box::new(move || {
        let _aside = Aside::begin();
        let has_own_table = descriptors == Descriptors::Own && threads::take_own_descriptors();
        TABLE.set(if has_own_table { LAST_TABLE.fetch_add(1, Relaxed) + 1 } else { shared_table });
        // The panic hook has reported it, and a panic must not unwind into the system.
        let _ = panic::catch_unwind(AssertUnwindSafe(work));
    }))
}

/// A thread of ours. Dropping it detaches the thread. In the child of a `fork` it must not be used or dropped, so one
/// that outlasts a call belongs in a [`ProcessLocal`](super::ProcessLocal).
pub struct Thread(Native);

impl Thread {
    pub fn start(name: &str, descriptors: Descriptors, work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        let work = prepare(descriptors, work)?;
        with_all_blocked(|| Native::start(name, work)).map(Self)
    }

    /// Waits for the thread to end. Returns at once if called on that thread.
    pub fn join(self) {
        let _aside = Aside::begin();
        self.0.join();
    }
}

/// Runs `own` on this thread while up to `count` others each run `help`. Returns what they all gave. If no thread can
/// be had, only `own` runs.
pub fn with_helpers<H: Send, T>(count: usize, help: impl Fn() -> H + Sync, own: impl FnOnce() -> T) -> (T, Vec<H>) {
    run_beside("traceme-helper", Descriptors::Shared, count, help, own)
}

fn run_beside<H: Send, T>(
    name: &str,
    descriptors: Descriptors,
    count: usize,
    help: impl Fn() -> H + Sync,
    own: impl FnOnce() -> T,
) -> (T, Vec<H>) {
    let outcomes = Mutex::new(Vec::new());
    let keep_outcome = || {
        let outcome = panic::catch_unwind(AssertUnwindSafe(&help));
        lock(&outcomes).push(outcome);
    };
    let works = (0..count).filter_map(|_| prepare(descriptors, keep_outcome).ok()).collect();
    // The thread is set aside only while it waits for the others.
    let (result, _aside) = threads::run_beside(name, works, || (own(), Aside::begin()));
    let mut results = Vec::new();
    for outcome in lock(&outcomes).drain(..) {
        results.push(outcome.unwrap_or_else(|cause| panic::resume_unwind(cause)));
    }
    (result, results)
}

/// Runs `work` with descriptors of its own, so that it can open files when the program cannot. If no thread can be had,
/// it runs here.
pub fn with_own_descriptors<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    run_once_beside("traceme-dump", Descriptors::Own, work, || ()).1
}

/// Runs `first` here and `second` on a helper. If no thread can be had, that runs here too.
#[cfg(feature = "export")]
pub fn join<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    run_once_beside("traceme-helper", Descriptors::Shared, second, first)
}

fn run_once_beside<H: Send, T>(
    name: &str,
    descriptors: Descriptors,
    work: impl FnOnce() -> H + Send,
    own: impl FnOnce() -> T,
) -> (T, H) {
    let work = Mutex::new(Some(work));
    let run = || lock(&work).take().map(|work| work());
    let (own_result, mut results) = run_beside(name, descriptors, 1, run, own);
    let result = results.pop().unwrap_or_else(run).expect("the work is taken only to be run");
    (own_result, result)
}

/// Starts an ordinary thread for the program's own jobs, with the program's signal mask and descriptors.
pub fn start_for_host(name: String, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    std::thread::Builder::new().name(name).spawn(work)
}
