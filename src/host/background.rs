//! Jobs that go on in the background, and that the child of a `fork` starts again once it traces.
//!
//! Most children only call `exec`, and some must keep to one thread, so nothing is started at the fork itself.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use crossbeam_utils::atomic::AtomicCell;

use super::local::ProcessLocal;
use super::mutex::lock;
use super::sandbox::Sandbox;
use super::{fork, stderr, system, thread};
use crate::Result;

/// One process's instance of a background job. Dropping it stops the job.
pub trait Service: Send + Sync + 'static {
    /// Runs if the process calls `exit` while the job is running.
    fn before_exit(&self) {}
}

type Start<S> = dyn Fn(Option<&S>) -> Result<S> + Send + Sync;

struct Job<S> {
    start: Box<Start<S>>,
    instance: ProcessLocal<S>,
    sandbox: Sandbox,
}

trait Listed: Send + Sync {
    fn resume(&self);
    fn before_exit(&self);
}

impl<S: Service> Listed for Job<S> {
    fn resume(&self) {
        if self.instance.get().is_some() {
            return;
        }
        let start = || (self.start)(self.instance.inherited());
        match thread::forbidding_threads(self.sandbox.is_stricter_now(), start) {
            Ok(instance) => _ = self.instance.get_or_make(|_| instance),
            Err(error) => stderr::report(&format!("traceme: in forked process {}: {error}\n", fork::process_id())),
        }
    }

    fn before_exit(&self) {
        if let Some(instance) = self.instance.get() {
            instance.before_exit();
        }
    }
}

type Jobs = Vec<Weak<dyn Listed>>;

struct List {
    /// The registered jobs, oldest first.
    jobs: Jobs,
    is_resumed: bool,
}

static LIST: ProcessLocal<Mutex<List>> = ProcessLocal::new();
/// A copy of the list that is replaced in one step, so a child finds it whole whenever it was forked.
static FOR_CHILDREN: AtomicCell<Option<Box<Jobs>>> = AtomicCell::new(None);
const _: () = assert!(AtomicCell::<Option<Box<Jobs>>>::is_lock_free());

thread_local!(static HOLDS_LIST: Cell<bool> = const { Cell::new(false) });

/// Runs `visit` with the job list locked. `None` on re-entry, as when an allocator that traces comes back here.
fn with_list<T>(visit: impl FnOnce(&mut List) -> T) -> Option<T> {
    if HOLDS_LIST.replace(true) {
        return None;
    }
    let result = visit(&mut locked_list());
    HOLDS_LIST.set(false);
    Some(result)
}

fn locked_list() -> MutexGuard<'static, List> {
    lock(LIST.get_or_make(|_| {
        let list = List { jobs: FOR_CHILDREN.take().map_or_else(Vec::new, |jobs| *jobs), is_resumed: false };
        list.publish();
        Mutex::new(list)
    }))
}

impl List {
    fn publish(&self) {
        FOR_CHILDREN.store(Some(Box::new(self.jobs.clone())));
    }
}

/// Starts the jobs that this process has inherited, or waits for the thread that is doing so. Returns false if this
/// thread can do neither, because it is one of ours or is already starting them.
pub fn resume() -> bool {
    // The list may be held for long, as a process exits.
    static RESUMED_GENERATION: AtomicU32 = AtomicU32::new(0);
    if RESUMED_GENERATION.load(Acquire) == fork::generation() {
        return true;
    }
    let resume_all = |list: &mut List| {
        if !list.is_resumed {
            list.is_resumed = true;
            for job in list.jobs.iter().filter_map(Weak::upgrade) {
                job.resume();
            }
            RESUMED_GENERATION.store(fork::generation(), Release);
        }
    };
    !thread::is_ours() && with_list(resume_all).is_some()
}

extern "C" fn before_exit() {
    fork::notice();
    // A child that has not traced has no instances.
    if LIST.get().is_some() {
        with_list(|list| {
            for job in list.jobs.iter().rev().filter_map(Weak::upgrade) {
                job.before_exit();
            }
        });
    }
}

/// A handle to a running background job. Dropping it stops the job in this process alone.
pub struct Background<S: Service>(Arc<Job<S>>);

impl<S: Service> Background<S> {
    /// Calls `start` now, and again in each child with the parent's instance, whose threads and locks it must not use.
    pub fn start(start: impl Fn(Option<&S>) -> Result<S> + Send + Sync + 'static) -> Result<Self> {
        fork::notice();
        let instance = start(None)?;
        let job = Arc::new(Job { start: Box::new(start), instance: ProcessLocal::new(), sandbox: Sandbox::now() });
        job.instance.get_or_make(|_| instance);

        static WATCHES_EXIT: AtomicBool = AtomicBool::new(false);
        if !WATCHES_EXIT.swap(true, Relaxed) {
            system::process::at_exit(before_exit);
        }
        let listed: Arc<dyn Listed> = job.clone();
        with_list(|list| {
            list.jobs.push(Arc::downgrade(&listed));
            list.publish();
        });
        Ok(Self(job))
    }

    /// This process's instance of the job. `None` in a child that has not traced, or could not start the job.
    pub fn instance(&self) -> Option<&S> {
        fork::notice();
        self.0.instance.get()
    }

    /// As `instance`, but a child starts the job now if it has not.
    pub fn resumed_instance(&self) -> Option<&S> {
        if self.instance().is_none() {
            resume();
        }
        self.instance()
    }

    /// Unregisters the job. Once this returns, no other thread starts it or calls its instance.
    pub fn unlist(&self) {
        fork::notice();
        with_list(|list| {
            list.jobs.retain(|job| !std::ptr::addr_eq(job.as_ptr(), Arc::as_ptr(&self.0)));
            list.publish();
        });
    }
}

impl<S: Service> Drop for Background<S> {
    fn drop(&mut self) {
        self.unlist();
    }
}
