//! A fixed number of threads that take jobs from one queue.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::{fmt, mem};

use crossbeam_channel::{Receiver, Sender};

use traceme_core::threadpool::{Ticket, record};

use crate::host::{self, ProcessLocal};
use crate::record::watch::Queued;
use crate::{Error, Result};

struct Job {
    ticket: Ticket,
    queued: Option<Queued>,
    run: Box<dyn FnOnce() + Send>,
}

/// A thread pool whose jobs stay in the step that queued them. Jobs start in the order they were queued.
///
/// A job that panics does not take its worker with it. Dropping the pool waits for all queued jobs. The child of
/// a `fork` leaves the jobs that were queued to its parent, and starts workers of its own with its first job.
pub struct ThreadPool {
    name: String,
    threads: usize,
    workers: ProcessLocal<Workers>,
    panicked_jobs: Arc<AtomicUsize>,
}

struct Workers {
    /// Taken on drop, which lets the threads run out of jobs.
    queue: Option<Sender<Job>>,
    threads: Vec<JoinHandle<()>>,
}

impl ThreadPool {
    /// Starts `threads` workers, named `name-0`, `name-1` and so on.
    ///
    /// # Errors
    ///
    /// If `threads` is 0, the name has a NUL in it, or a thread cannot be started.
    pub fn new(name: &str, threads: usize) -> Result<Self> {
        if threads == 0 {
            return Err(Error::Invalid(format!("thread pool {name:?} needs at least one thread")));
        }
        if name.contains('\0') {
            return Err(Error::Invalid(format!("thread pool {name:?} needs a name without NUL")));
        }
        let pool = Self { name: name.into(), threads, workers: ProcessLocal::new(), panicked_jobs: Arc::default() };
        let (workers, outcome) = pool.start_workers();
        pool.workers.get_or_make(|_| workers);
        outcome.map(|()| pool)
    }

    /// Returns those that started, even if one did not.
    fn start_workers(&self) -> (Workers, Result<()>) {
        let (queue, jobs) = crossbeam_channel::unbounded();
        let mut workers = Workers { queue: Some(queue), threads: Vec::new() };
        for index in 0..self.threads {
            let name = format!("{}-{index}", self.name);
            let jobs = jobs.clone();
            let panicked_jobs = Arc::clone(&self.panicked_jobs);
            match host::thread::start_for_host(name.clone(), move || work(&jobs, &panicked_jobs)) {
                Ok(thread) => workers.threads.push(thread),
                Err(cause) => return (workers, Err(Error::Spawn { name, cause })),
            }
        }
        (workers, Ok(()))
    }

    /// Queues a job.
    pub fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        let workers = self.workers.get_or_make(|_| self.start_workers().0);
        let job = Job { run: Box::new(job), queued: Queued::new(&self.name), ticket: record() };
        // Sending fails only in a child that could start no worker.
        if let Some(Err(unsent)) = workers.queue.as_ref().map(|queue| queue.send(job)) {
            run(unsent.into_inner(), &self.panicked_jobs);
        }
    }

    /// How many jobs have panicked. The panic hook has reported each.
    pub fn panicked_jobs(&self) -> usize {
        self.panicked_jobs.load(Relaxed)
    }
}

fn work(jobs: &Receiver<Job>, panicked_jobs: &AtomicUsize) {
    for job in jobs {
        run(job, panicked_jobs);
    }
}

fn run(job: Job, panicked_jobs: &AtomicUsize) {
    drop(job.queued);
    let _region = job.ticket.start_region();
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(job.run)) {
        panicked_jobs.fetch_add(1, Relaxed);
        // Dropping the payload can panic too.
        mem::forget(panic::catch_unwind(AssertUnwindSafe(|| drop(payload))));
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.queue = None;
        // A job may hold the last reference to its own pool, and cannot wait for itself.
        let this_thread = thread::current().id();
        for worker in self.threads.drain(..) {
            if worker.thread().id() != this_thread {
                let _ = worker.join();
            }
        }
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("ThreadPool").field("name", &self.name).field("threads", &self.threads).finish_non_exhaustive()
    }
}
