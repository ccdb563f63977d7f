//! Futures and streams: a span for the whole task, and a scope for each poll on the thread that runs it.

use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::args::{Arg, Value};
use super::capture::{enabled, running};
use super::emit::{Open, begin};
use super::late::Target;
use super::layout::Kind;
use super::link::Link;
use super::site::{MOST_VALUES, NAME_KEY, Site};

/// Until the collector gives a poll its task's name.
pub const POLL_NAME: &str = "traceme::Poll";

static POLL: Site = Site::new(Kind::Scope, POLL_NAME, &["\0_c:100"]);

/// A future or stream being traced, from [`trace_task!`](crate::trace_task). It works on any runtime.
///
/// The task is a span from now until it completes, in the step that it began in. Each poll is a scope of the same
/// name on the thread that ran it, and belongs to the task's step whatever else that thread is doing. A task that is
/// dropped before it completes, as one that panics is, is marked [cancelled](crate::Event::is_cancelled).
///
/// A task that began before the capture appears from its first poll in it, in no step and without its arguments; if
/// its name is not a literal, as `task`.
#[must_use = "call `wrap` with the future or stream to trace"]
pub struct Task {
    span: Open,
    site: &'static Site,
    level: u8,
    is_complete: bool,
    /// The capture that `span` is in.
    capture: u32,
    link: Link,
    /// The listener's id for a task that was queued, and where that was done.
    spawned: Option<(u64, &'static Location<'static>)>,
}

impl Task {
    #[doc(hidden)]
    #[inline]
    pub fn __new(site: &'static Site, level: u8, span: Open) -> Self {
        let capture = if enabled(level) { running() } else { 0 };
        Self { span, site, level, is_complete: false, capture, link: Link::from_id(0), spawned: None }
    }

    #[doc(hidden)]
    #[inline]
    pub fn __with_link(mut self, link: Link) -> Self {
        self.link = link;
        self
    }

    /// One that starts with its first poll, as a job from the queue.
    #[cfg(feature = "tokio")]
    pub(crate) fn spawned(site: &'static Site, job: u64, at: &'static Location<'static>) -> Self {
        let (span, spawned) = (Open::new(None, false), Some((job, at)));
        Self { span, site, level: 1, is_complete: false, capture: 0, link: Link::new(), spawned }
    }

    /// Adds an argument, or replaces the one with this key.
    pub fn arg(&mut self, key: &str, value: impl Arg) -> &mut Self {
        self.span.entry.into_iter().for_each(|entry| Target::of(entry).add(key, value.value()));
        self
    }

    /// Traces `inner` as this task. With the feature `stream` it may be a stream, which completes when it ends.
    #[inline]
    pub fn wrap<T>(self, inner: T) -> Traced<T> {
        Traced { inner, task: Some(self) }
    }

    #[inline]
    fn begin_poll(&mut self) -> Open {
        if !enabled(self.level) {
            return Open::new(None, false);
        }
        if self.capture != running() {
            self.begin_in_this_capture();
        }
        Open::new(begin(&POLL, (&self.link.id(), ())), false)
    }

    /// As a job, whether it is one or not: that keeps it out of the step of whoever happens to poll it.
    #[inline(never)]
    fn begin_in_this_capture(&mut self) {
        let (job, at) = self.spawned.take().unzip();
        let value = |key: &&str| match (*key, at) {
            (NAME_KEY, _) => Value::Str("task"),
            ("\0_p:100", _) => Value::Uint(self.link.id()),
            ("\0_c:15", _) => Value::Uint(job.unwrap_or(0)),
            ("file", Some(at)) => Value::Str(at.file()),
            ("line", Some(at)) => Value::Uint(at.line().into()),
            _ => Value::Absent,
        };
        let mut values = [Value::Absent; MOST_VALUES];
        values.iter_mut().zip(self.site.keys).for_each(|(slot, key)| *slot = value(key));
        self.capture = running();
        self.span = Open::new(begin(self.site, &values[..self.site.keys.len()]), false);
    }

    #[inline]
    fn complete(mut self) {
        self.is_complete = true;
    }

    /// One that was not polled in this capture shows too, or an aborted task would look queued for ever.
    #[cold]
    fn cancel(&mut self) {
        if self.capture != running() {
            self.begin_in_this_capture();
        }
        self.arg("\0_cancelled", 1);
    }
}

impl Drop for Task {
    #[inline]
    fn drop(&mut self) {
        if !self.is_complete && enabled(self.level) {
            self.cancel();
        }
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Task").field("name", &self.site.name).finish_non_exhaustive()
    }
}

pin_project_lite::pin_project! {
    /// A future or stream in a [`Task`].
    #[derive(Debug)]
    #[must_use = "futures and streams do nothing unless polled"]
    pub struct Traced<T> {
        // Dropped first, so that a cancelled child ends within its parent.
        #[pin]
        inner: T,
        task: Option<Task>,
    }
}

impl<T> Traced<T> {
    #[inline]
    fn poll_with<R>(self: Pin<&mut Self>, poll: impl FnOnce(Pin<&mut T>) -> R, is_last: impl FnOnce(&R) -> bool) -> R {
        let this = self.project();
        let scope = this.task.as_mut().map(Task::begin_poll);
        let result = poll(this.inner);
        drop(scope);
        if is_last(&result) {
            this.task.take().into_iter().for_each(Task::complete);
        }
        result
    }
}

impl<F: Future> Future for Traced<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<F::Output> {
        self.poll_with(|future| future.poll(context), Poll::is_ready)
    }
}

#[cfg(feature = "stream")]
impl<S: futures_core::Stream> futures_core::Stream for Traced<S> {
    type Item = S::Item;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<S::Item>> {
        self.poll_with(|stream| stream.poll_next(context), |next| matches!(next, Poll::Ready(None)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.inner.size_hint()
    }
}
