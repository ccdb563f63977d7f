//! A thread that owns some state, works on it in rounds, and does what other threads ask between rounds.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use std::{io, thread};

use super::latch::Latch;
use super::mutex::lock;
use super::thread::{Descriptors, Thread};
use crate::{Error, Result};

/// The state of a [`Worker`]. It is made, used and dropped on that thread alone, and so are its files.
pub trait Work: 'static {
    /// Does one round of work. Returns how long to sleep before the next, unless the thread is woken.
    fn round(&mut self) -> Duration;
}

type Request<W> = Box<dyn FnOnce(&mut W) + Send>;

struct Inbox<W> {
    /// The queue of requests. `None` once the thread has been told to end.
    requests: Mutex<Option<VecDeque<Request<W>>>>,
    thread: OnceLock<thread::Thread>,
}

/// A handle that sends requests to a worker without owning it.
pub struct Remote<W>(Arc<Inbox<W>>);

impl<W> Clone for Remote<W> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// The reply to a request. It opens its latch when dropped, so nobody waits for a request that never runs.
struct Answer<T> {
    latch: Arc<Latch<Option<T>>>,
    value: Option<T>,
}

impl<T> Answer<T> {
    fn new() -> (Self, Arc<Latch<Option<T>>>) {
        let latch = Arc::new(Latch::new());
        (Self { latch: Arc::clone(&latch), value: None }, latch)
    }

    fn give(mut self, value: T) {
        self.value = Some(value);
    }
}

impl<T> Drop for Answer<T> {
    fn drop(&mut self) {
        self.latch.open(self.value.take());
    }
}

impl<W: Work> Remote<W> {
    /// Starts the next round now. It neither waits nor allocates.
    pub fn wake(&self) {
        if let Some(thread) = self.0.thread.get() {
            thread.unpark();
        }
    }

    /// Runs `request` on the worker's thread, and waits for it. `None` if the worker has ended.
    pub fn ask<T: Send + 'static>(&self, request: impl FnOnce(&mut W) -> T + Send + 'static) -> Option<T> {
        self.ask_within(Duration::MAX, request)
    }

    /// As `ask`, but it stops waiting after this long.
    pub fn ask_within<T: Send + 'static>(
        &self,
        longest: Duration,
        request: impl FnOnce(&mut W) -> T + Send + 'static,
    ) -> Option<T> {
        let (answer, latch) = Answer::new();
        let request = Box::new(move |work: &mut W| answer.give(request(work)));
        lock(&self.0.requests).as_mut()?.push_back(request);
        self.wake();
        latch.wait(longest)?
    }

    fn close(&self) {
        let unanswered = lock(&self.0.requests).take();
        drop(unanswered);
        self.wake();
    }

    fn serve(&self, mut work: W) {
        let next_request = || lock(&self.0.requests).as_mut().map(VecDeque::pop_front);
        while let Some(request) = next_request() {
            if let Some(request) = request {
                request(&mut work);
                continue;
            }
            let pause = work.round();
            // The round may have parked, and so used up the unpark that came with a request.
            let is_idle = lock(&self.0.requests).as_ref().is_some_and(VecDeque::is_empty);
            if is_idle {
                thread::park_timeout(pause);
            }
        }
    }
}

/// Closes the inbox however the thread ends.
struct Serving<W: Work>(Remote<W>);

impl<W: Work> Drop for Serving<W> {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// A thread that runs a [`Work`]. Dropping it stops and joins the thread, as its library may be about to be unloaded.
pub struct Worker<W: Work> {
    remote: Remote<W>,
    /// `None` only during `drop`.
    thread: Option<Thread>,
}

impl<W: Work> Worker<W> {
    /// Starts the thread and waits for `make` to run on it. `make` returns the worker's state, and a value to return.
    pub fn start<T: Send + 'static>(
        name: &str,
        descriptors: Descriptors,
        make: impl FnOnce(&Remote<W>) -> Result<(W, T)> + Send + 'static,
    ) -> Result<(Self, T)> {
        let remote = Remote(Arc::new(Inbox { requests: Mutex::new(Some(VecDeque::new())), thread: OnceLock::new() }));
        let serving = Serving(remote.clone());
        let (answer, latch) = Answer::new();
        let run = move || {
            let Serving(remote) = &serving;
            remote.0.thread.get_or_init(thread::current);
            match make(remote) {
                Ok((work, made)) => {
                    answer.give(Ok(made));
                    remote.serve(work);
                }
                Err(error) => answer.give(Err(error)),
            }
        };
        let failure = |cause| Error::Spawn { name: name.into(), cause };
        let worker = Self { thread: Some(Thread::start(name, descriptors, run).map_err(failure)?), remote };
        let made = latch.wait(Duration::MAX).flatten().ok_or_else(|| failure(io::Error::other("it panicked")))??;
        Ok((worker, made))
    }

    pub fn remote(&self) -> &Remote<W> {
        &self.remote
    }
}

impl<W: Work> Drop for Worker<W> {
    fn drop(&mut self) {
        self.remote.close();
        if let Some(thread) = self.thread.take() {
            thread.join();
        }
    }
}
