//! Futures and streams: a span for the whole task, and a scope for each poll on the thread that runs it.

use std::cell::Cell;
use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::args::{Arg, ArgValue};
use crate::buffer::Admitted;
use crate::buffer::scopes::Scope;
use crate::capture::Recipients;
use crate::format::{Header, Key, Kind, MOST_VALUES, Role};
use crate::link::Link;
use crate::local;
use crate::relay::TaskRelay;
use crate::scope::{self, OpenScope, Target};
use crate::site::{Site, admit};
use crate::span::TaskSpans;
use crate::threadpool::Ticket;
use crate::wake_note::TaskId;

/// A future or stream being traced, from [`trace_task!`](crate::trace_task). It works on any runtime.
///
/// The task is a span from now until it completes, in the step that it began in. Each poll is a scope of the same
/// name on the thread that ran it, and belongs to the task's step whatever else that thread is doing. A task that is
/// dropped before it completes, as one that panics is, is marked cancelled.
///
/// During a capture, the marker `traceme::Wake` records when it is woken, and by what. Of nested tasks, it names the
/// innermost whose waker was called.
///
/// A task that began before a capture appears in it from its first poll, in no step and without its arguments; if
/// its name is not a literal, as `task`.
///
/// During a capture, each task wraps the runtime's waker in its own, which may allocate. That has these limits:
///
/// - A future that accepts only its own runtime's waker, as Embassy's timers may, cannot be inside a task.
/// - Only the first wake after each poll is recorded. A waker that a task left behind when it ended counts for the
///   outermost task round it.
/// - A nested task that keeps waking a sibling, or that is one of over 32 whose wakers outlive them, shares the waker
///   of the task round it. Its waits then count for that task.
#[must_use = "call `wrap` with the future or stream to trace"]
pub struct Task {
    spans: TaskSpans,
    site: &'static Site,
    level: u8,
    is_complete: bool,
    /// Whether its next poll follows its start with nothing between, so that one reading of the clock does for both.
    is_polled_at_once: bool,
    link: Link,
    spawned: Option<Spawned>,
    relay: TaskRelay,
}

/// How a task was queued.
#[derive(Clone, Copy)]
struct Spawned {
    job: Ticket,
    at: &'static Location<'static>,
}

/// A task that starts with its first poll, as a job from a queue. The site may have the keys `file` and `line`.
pub fn spawned_task(site: &'static Site, job: Ticket, at: &'static Location<'static>) -> Task {
    let spawned = Some(Spawned { job, at });
    Task {
        spans: TaskSpans::NONE,
        site,
        level: 1,
        is_complete: false,
        is_polled_at_once: false,
        link: Link::new(),
        spawned,
        relay: TaskRelay::NONE,
    }
}

type StepPoll = Option<(Scope, Recipients)>;

thread_local!(static STEP_POLL: Cell<StepPoll> = const { Cell::new(None) });

/// The innermost recorded poll on this thread of a task that is a step.
#[inline(always)]
pub fn current_step_poll() -> Option<(Target, Recipients)> {
    STEP_POLL.get().map(|(scope, recipients)| (Target::of(scope), recipients))
}

/// The id of the task that this thread is polling, or 0.
#[inline(always)]
pub fn current_task() -> u64 {
    local::peek(|thread| thread.current_task.get())
}

/// For polls that are not a [`Task`]'s. Returns what it was.
#[inline(always)]
pub fn replace_current_task(task: u64) -> u64 {
    local::peek(|thread| thread.current_task.replace(task))
}

/// Records a poll of the task that has this site and id.
#[inline(always)]
pub fn begin_poll(site: Admitted, task: u64) -> OpenScope {
    record_poll(site, task, false, None)
}

#[inline(always)]
fn record_poll(site: Admitted, task: u64, is_prelude: bool, start: Option<u64>) -> OpenScope {
    let poll = Admitted { header: Header::new(Kind::Poll, site.site()).with_flag(is_prelude), ..site };
    OpenScope::new(scope::begin_at(poll, (ArgValue::Uint(task), ()), start), false)
}

impl Task {
    #[doc(hidden)]
    #[inline]
    pub fn __new(site: &'static Site, level: u8, spans: TaskSpans) -> Self {
        Self {
            spans,
            site,
            level,
            is_complete: false,
            is_polled_at_once: false,
            link: Link::from_id(0),
            spawned: None,
            relay: TaskRelay::NONE,
        }
    }

    #[doc(hidden)]
    #[inline]
    pub fn __with_link(mut self, link: Link) -> Self {
        self.link = link;
        self
    }

    /// For an `async fn`, which awaits the result at once.
    #[doc(hidden)]
    #[inline]
    pub fn __wrap_and_poll<T>(mut self, inner: T) -> Traced<T> {
        self.is_polled_at_once = true;
        self.wrap(inner)
    }

    /// Adds an argument, or replaces the one with this key.
    pub fn arg(&mut self, key: &str, value: impl Arg) -> &mut Self {
        self.spans.add(Key::Arg(key), value.value());
        self
    }

    /// Traces `inner` as this task. With the feature `stream` it may be a stream, which completes when it ends.
    #[inline]
    pub fn wrap<T>(self, inner: T) -> Traced<T> {
        Traced { inner, task: Some(self) }
    }

    /// A prelude is the part of a function that runs before it returns its future.
    #[inline]
    fn begin_poll(&mut self, is_prelude: bool) -> Option<OpenPoll> {
        if self.is_complete {
            return None;
        }
        let site = admit(self.site, self.level)?;
        Some(self.begin_wanted_poll(site, is_prelude))
    }

    #[inline(never)]
    fn begin_wanted_poll(&mut self, site: Admitted, is_prelude: bool) -> OpenPoll {
        let mut start = None;
        if !self.spans.covers(site) {
            self.join_captures(site);
        } else if self.is_polled_at_once {
            start = self.spans.start();
        }
        self.is_polled_at_once = false;
        let id = self.link.id();
        let outer_task = local::peek(|thread| thread.current_task.replace(id));
        let scope = record_poll(site, id, is_prelude, start);
        let outer_step_poll =
            self.site.is_step.then(|| STEP_POLL.replace(scope.scope().map(|scope| (scope, Recipients::of(site)))));
        OpenPoll { scope, site: site.site(), outer_task, outer_step_poll }
    }

    /// Gives it a span in the captures that have none. The span is a job, whether the task was queued or not: that
    /// keeps it out of the step of whoever happens to poll it.
    #[inline(never)]
    fn join_captures(&mut self, site: Admitted) {
        let mut values = [ArgValue::Absent; MOST_VALUES];
        for (value, key) in values.iter_mut().zip(self.site.keys) {
            *value = match (key, self.spawned) {
                (Key::Role(Role::Name), _) => ArgValue::Str("task"),
                (Key::Role(Role::Task), _) => ArgValue::Uint(self.link.id()),
                (Key::Role(Role::RunsJob), Some(spawned)) => ArgValue::Uint(spawned.job.0),
                (Key::Role(Role::RunsJob), None) => ArgValue::Uint(0),
                (Key::Arg("file"), Some(spawned)) => ArgValue::Str(spawned.at.file()),
                (Key::Arg("line"), Some(spawned)) => ArgValue::Uint(spawned.at.line().into()),
                _ => ArgValue::Absent,
            };
        }
        self.spans.cover(site, &&values[..self.site.keys.len()]);
    }

    #[inline]
    fn complete(&mut self, last_poll: Option<&mut OpenPoll>) {
        self.is_complete = true;
        self.relay.end();
        match last_poll {
            Some(poll) => self.end_with(poll),
            None => self.spans.end(),
        }
    }

    /// One reading of the clock ends both.
    #[inline(never)]
    fn end_with(&mut self, last_poll: &mut OpenPoll) {
        let ticks = last_poll.scope.end();
        self.spans.end_at(ticks);
    }

    /// One that was not polled in a capture shows too, or an aborted task would look queued for ever.
    #[cold]
    fn cancel(&mut self, site: Admitted) {
        self.join_captures(site);
        self.spans.add(Key::Role(Role::Cancelled), ArgValue::Int(1));
    }
}

impl Drop for Task {
    #[inline]
    fn drop(&mut self) {
        if !self.is_complete
            && let Some(site) = admit(self.site, self.level)
        {
            self.cancel(site);
        }
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Task").field("name", &self.site.name.text()).finish_non_exhaustive()
    }
}

/// Ends a poll when dropped.
struct OpenPoll {
    scope: OpenScope,
    site: u32,
    /// The task that the thread was polling before.
    outer_task: u64,
    /// For the poll of a step, what `STEP_POLL` was before.
    outer_step_poll: Option<StepPoll>,
}

impl Drop for OpenPoll {
    #[inline]
    fn drop(&mut self) {
        local::peek(|thread| thread.current_task.set(self.outer_task));
        if let Some(outer) = self.outer_step_poll {
            STEP_POLL.set(outer);
        }
    }
}

/// A call of a `#[trace]` function that does some work and then returns a future. Both are one task.
pub struct Call {
    prelude: Option<OpenPoll>,
    task: Option<Task>,
}

impl Call {
    /// Begins the work before the future.
    #[inline]
    pub fn new(mut task: Task) -> Self {
        Self { prelude: task.begin_poll(true), task: Some(task) }
    }

    /// Hands the task on to the future that the call returns.
    #[inline]
    pub fn wrap<T>(&mut self, future: T) -> Traced<T> {
        Traced { inner: future, task: self.task.take() }
    }
}

/// A call that returns something other than one of its own `async` blocks ends there.
impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        if let Some(task) = &mut self.task
            && !std::thread::panicking()
        {
            task.complete(self.prelude.as_mut());
        }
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

/// How a poll ended.
enum Ending {
    Pending,
    #[cfg_attr(not(feature = "stream"), expect(dead_code, reason = "only a stream has items"))]
    Item,
    Done,
}

impl Ending {
    #[inline]
    fn of_future<T>(poll: &Poll<T>) -> Self {
        if poll.is_ready() { Self::Done } else { Self::Pending }
    }
}

impl<T> Traced<T> {
    #[inline]
    fn poll_with<R>(
        self: Pin<&mut Self>,
        context: &mut Context,
        poll: impl FnOnce(Pin<&mut T>, &mut Context) -> R,
        ending: impl FnOnce(&mut R, &mut Task) -> Ending,
    ) -> R {
        let this = self.project();
        let mut open_poll = this.task.as_mut().and_then(|task| task.begin_poll(false));
        let mut result = {
            let relay = match (&open_poll, &mut *this.task) {
                (Some(open_poll), Some(task)) => {
                    task.relay.lend(context.waker(), TaskId { link: task.link.id(), site: open_poll.site })
                }
                _ => None,
            };
            match relay {
                Some(relay) => poll(this.inner, &mut Context::from_waker(relay.waker())),
                None => poll(this.inner, context),
            }
        };
        if let Some(task) = this.task {
            match (ending(&mut result, task), open_poll.as_mut()) {
                (Ending::Done, last_poll) => task.complete(last_poll),
                (Ending::Item, Some(open_poll)) => open_poll.scope.mark_item(),
                _ => {}
            }
        }
        result
    }
}

impl<F: Future> Traced<F> {
    /// Polls it, and lets `on_output` add to the task before that ends.
    #[doc(hidden)]
    #[inline]
    pub fn __poll_and_describe(
        self: Pin<&mut Self>,
        context: &mut Context,
        on_output: impl FnOnce(&mut F::Output, &mut Task),
    ) -> Poll<F::Output> {
        self.poll_with(context, F::poll, |poll, task| {
            if let Poll::Ready(output) = poll {
                on_output(output, task);
            }
            Ending::of_future(poll)
        })
    }
}

impl<F: Future> Future for Traced<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<F::Output> {
        self.poll_with(context, F::poll, |poll, _| Ending::of_future(poll))
    }
}

#[cfg(feature = "stream")]
impl<S: futures_core::Stream> futures_core::Stream for Traced<S> {
    type Item = S::Item;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<S::Item>> {
        self.poll_with(context, S::poll_next, |next, _| match next {
            Poll::Pending => Ending::Pending,
            Poll::Ready(Some(_)) => Ending::Item,
            Poll::Ready(None) => Ending::Done,
        })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.inner.size_hint()
    }
}
