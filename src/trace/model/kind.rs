//! What sort of thing an event is.

use super::event::{Event, Flags};
use super::names::{self, link_type};
use super::trace::Trace;

/// What an [`Event`](crate::Event) is, as far as the trace tells. It has the first of these kinds that fits it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventKind {
    /// One value of a counter.
    Counter,
    /// An instant that only ties other events together, as where a pool job is queued, starts or stops.
    Marker,
    /// One poll of a task, on the thread that ran it.
    Poll,
    /// A [`Task`](crate::Task), over all its polls.
    Task,
    /// A [`trace_wait!`](crate::trace_wait) scope.
    Wait,
    /// An [activity](crate::activity).
    Activity,
    /// A [`Span`](crate::Span), or a scope whose guard outlived the scope around it.
    Span,
    /// An event without a length.
    Instant,
    /// A stretch of a thread's or a device's time: a scope, the region of a pool job, or a kernel.
    Scope,
}

impl EventKind {
    pub(crate) fn of(trace: &Trace, event: &Event) -> Self {
        let name = trace.name_of(event);
        let is_async = event.flags.has(Flags::ASYNC);
        if event.flags.has(Flags::COUNTER) {
            Self::Counter
        } else if names::is_marker(name) && name != names::REGION {
            Self::Marker
        } else if trace.is_poll(event) {
            Self::Poll
        } else if is_async && trace.int(event, names::PRODUCER_TYPE) == Some(link_type::POLL) {
            Self::Task
        } else if event.flags.has(Flags::WAIT) {
            Self::Wait
        } else if trace.stat(event, names::ACTIVITY).is_some() {
            Self::Activity
        } else if is_async {
            Self::Span
        } else if event.duration == 0 {
            Self::Instant
        } else {
            Self::Scope
        }
    }
}
