//! Virtual time for Tokio's current-thread runtime, by its own paused clock.
//!
//! The clock jumps when a leaf computes, and when the runtime parks until its next timer. A blocking job has a real
//! thread, but the runtime's thread waits while that one runs, so all events have one order.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::runtime::{Builder, Handle};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::Jumps;

/// Long enough for the `tracing` layer to tell a pause or a piece of work from the drop of a future.
const LINGER: Duration = Duration::from_micros(150);

pub struct Paused {
    pub jumps: Jumps,
    /// Whether each jump takes a little real time too.
    lingers: bool,
    start: OnceLock<Instant>,
    /// The paused clock would stand still during a job of its own runtime, so jobs run in another.
    job_runtime: Handle,
    jobs: Arc<Mutex<Jobs>>,
}

struct Jobs {
    /// When each is due, and the sender whose drop lets it end.
    running: Vec<(Instant, Sender<()>)>,
    /// A job's thread stops once it has woken the task that awaits the job.
    stopped_threads: Receiver<()>,
}

impl Jobs {
    fn next_due(&self) -> Option<Instant> {
        self.running.iter().map(|(due, _)| *due).min()
    }

    fn end_due(&mut self) {
        while let Some(job) = self.running.iter().position(|(due, _)| *due <= Instant::now()) {
            self.running.remove(job);
            self.stopped_threads.recv().unwrap();
        }
    }
}

impl Paused {
    /// Returns the clock, and the runtime for its blocking jobs, which must outlive its use.
    pub fn new(mut job_runtime: Builder, lingers: bool) -> (Self, tokio::runtime::Runtime) {
        let (stopped, stopped_threads) = mpsc::channel();
        job_runtime.thread_keep_alive(Duration::ZERO).on_thread_stop(move || _ = stopped.send(()));
        let runtime = job_runtime.build().unwrap();
        let jobs = Arc::new(Mutex::new(Jobs { running: Vec::new(), stopped_threads }));
        let job_runtime = runtime.handle().clone();
        (Self { jumps: Jumps::default(), lingers, start: OnceLock::new(), job_runtime, jobs }, runtime)
    }

    /// The first call is the start of the run.
    pub fn now(&self) -> Duration {
        self.start.get_or_init(Instant::now).elapsed()
    }

    pub fn before_park(&self) {
        self.jumps.mark(self.now());
    }

    /// The timers' wakes were recorded during the park, and after its jump.
    pub fn after_park(&self) {
        self.jumps.correct_last(self.now());
        self.linger();
    }

    fn linger(&self) {
        if self.lingers {
            std::thread::sleep(LINGER);
        }
    }

    /// Moves the clock on within a poll. Blocking jobs end on time meanwhile, and timers do not, as in real time.
    pub fn compute(&self, length: Duration) {
        let end = Instant::now() + length;
        let mut jobs = self.jobs.lock().unwrap();
        while let Some(due) = jobs.next_due().filter(|due| *due < end) {
            self.jump_to(due);
            jobs.end_due();
        }
        self.jump_to(end);
        self.linger();
    }

    fn jump_to(&self, time: Instant) {
        // Its first poll moves the clock, and the rest only yields.
        tokio::time::advance(time.saturating_duration_since(Instant::now())).now_or_never();
        self.jumps.mark(self.now());
    }

    /// `spawn` must start a blocking job that calls its argument, which returns after `length`.
    pub fn blocking_job(
        &self,
        length: Duration,
        spawn: impl FnOnce(Box<dyn FnMut() + Send>) -> JoinHandle<()>,
    ) -> JoinHandle<()> {
        let (begin, begun) = mpsc::channel();
        let (end, ended) = mpsc::channel::<()>();
        let in_job_runtime = self.job_runtime.enter();
        let job = spawn(Box::new(move || {
            begin.send(()).unwrap();
            _ = ended.recv();
        }));
        drop(in_job_runtime);
        begun.recv().unwrap();

        let due = Instant::now() + length;
        self.jobs.lock().unwrap().running.push((due, end));
        let jobs = self.jobs.clone();
        tokio::spawn(async move {
            tokio::time::sleep_until(due).await;
            jobs.lock().unwrap().end_due();
        });
        job
    }

    /// Lets the jobs end that are still running after the capture.
    pub fn release_jobs(&self) {
        self.jobs.lock().unwrap().running.clear();
    }
}
