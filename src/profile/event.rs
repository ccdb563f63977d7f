//! A view of one event.

use std::fmt;
use std::time::Duration;

use super::Profile;
use crate::trace::model::{self, EventKind, Flags, Value, names};

/// One event of a [`Profile`]: a scope, span, instant, counter value, or marker of the thread-pool listener.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub(crate) profile: &'a Profile,
    pub(crate) index: usize,
}

impl Profile {
    /// All events, thread by thread, each thread's in order of their start.
    pub fn events(&self) -> impl ExactSizeIterator<Item = Event<'_>> + DoubleEndedIterator + Clone {
        (0..self.trace.events.len()).map(|index| Event::new(self, index))
    }
}

impl<'a> Event<'a> {
    pub(crate) fn new(profile: &'a Profile, index: usize) -> Self {
        Self { profile, index }
    }

    pub(super) fn raw(self) -> &'a model::Event {
        &self.profile.trace.events[self.index]
    }

    /// The name, exactly as it was given.
    pub fn name(self) -> &'a str {
        &self.profile.trace.strings[self.profile.trace.name_of(self.raw())]
    }

    /// What it is: a scope, a span, a counter's value, and so on.
    pub fn kind(self) -> EventKind {
        EventKind::of(&self.profile.trace, self.raw())
    }

    /// The path of the module that recorded it, if the trace says.
    pub fn module(self) -> Option<&'a str> {
        self.known_text(self.site()?.module)
    }

    /// The source file that recorded it, if the trace says.
    pub fn file(self) -> Option<&'a str> {
        self.known_text(self.site()?.file)
    }

    /// Its line in that [file](Self::file), counted from 1, if the trace says.
    pub fn line(self) -> Option<u32> {
        Some(self.site()?.line).filter(|line| *line != 0)
    }

    /// The level that it was recorded at, if the trace says.
    pub fn level(self) -> Option<u8> {
        Some(self.site()?.level)
    }

    fn site(self) -> Option<model::CallSite> {
        self.profile.trace.site_of(self.raw())
    }

    fn known_text(self, text: model::Str) -> Option<&'a str> {
        (text != names::EMPTY).then(|| &self.profile.trace.strings[text])
    }

    fn raw_line(self) -> &'a model::Line {
        let trace = &self.profile.trace;
        &trace.lines[trace.line_index(self.index)]
    }

    /// The name of its line: a thread's, `spans N`, `_counters_`, or a device's stream.
    pub fn thread(self) -> &'a str {
        self.profile.trace.plain_label(self.raw_line())
    }

    /// What views call its line. Where threads share a name, this has the line's id too: `worker [2]`.
    pub fn thread_label(self) -> &'a str {
        &self.profile.trace.strings[self.raw_line().label()]
    }

    /// The id of its line, which tells apart threads of the same name.
    pub fn thread_id(self) -> i64 {
        self.raw_line().id
    }

    /// The operating system's id for its thread, as `top` and `perf` show it, if the trace says. The system may give
    /// the id of a thread that has ended to a new one.
    pub fn system_thread_id(self) -> Option<u64> {
        self.raw_line().system_id
    }

    /// The name of its plane: `/host:CPU`, or a device's.
    pub fn plane(self) -> &'a str {
        &self.profile.trace.plane_of(self.raw()).name
    }

    /// Its start, in picoseconds from [`Profile::start_time`].
    pub fn start_ps(self) -> i64 {
        self.raw().start
    }

    /// Its end, in picoseconds from [`Profile::start_time`].
    pub fn end_ps(self) -> i64 {
        self.raw().end()
    }

    /// Its length in picoseconds; 0 for an instant.
    pub fn duration_ps(self) -> i64 {
        self.raw().duration
    }

    /// Its length, to the nearest nanosecond.
    pub fn duration(self) -> Duration {
        super::duration(self.raw().duration)
    }

    /// Its arguments in order, without the stats that the format reserves.
    pub fn args(self) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        let trace = &self.profile.trace;
        let own = trace.stats_of(self.raw()).iter().filter(|stat| !names::is_reserved_key(stat.key));
        own.filter_map(|stat| Some((&trace.strings[stat.key], trace.value(*stat)?)))
    }

    /// One argument, or a reserved stat such as `_p` or `group_id`. A counter's value is `value`.
    ///
    /// An argument that was given a reserved key is kept as `user.KEY`.
    pub fn arg(self, key: &str) -> Option<Value<'a>> {
        let trace = &self.profile.trace;
        match trace.strings.find(key)? {
            names::GROUP_ID => self.raw().group_index().map(|index| Value::Int(trace.groups[index].id)),
            names::TF_OP if self.raw().flags.has(Flags::IMPLIED_OP) => Some(Value::Str(self.name())),
            key => trace.value(trace.stat(self.raw(), key)?),
        }
    }

    /// Whether its argument with this key is a sum.
    pub(crate) fn is_sum(self, key: &str) -> bool {
        let trace = &self.profile.trace;
        trace.sums_of(self.raw()).any(|sum| &trace.strings[sum.key] == key)
    }

    /// For a pool job's `ThreadpoolListener::Region` or a spawned task: the time from its queueing to its start.
    #[cfg(feature = "analysis")]
    pub fn queue_wait(self) -> Option<Duration> {
        super::jobs::wait(&self.profile.trace, self.profile.forest(), self.index).map(super::duration)
    }

    /// The event that it is linked from, or else the scope that it is nested in. A pool job is never the child of a
    /// scope that it only happened to run under.
    pub fn parent(self) -> Option<Self> {
        let parent = self.profile.forest().parents(&self.profile.trace, self.index).next()?;
        Some(Self::new(self.profile, parent))
    }

    /// Whether it was still open when the trace ended, and is cut there.
    pub fn is_unfinished(self) -> bool {
        self.raw().flags.has(Flags::UNFINISHED)
    }

    /// Whether it is a [task](crate::Task) that was dropped before it completed.
    pub fn is_cancelled(self) -> bool {
        self.profile.trace.stat(self.raw(), names::CANCELLED).is_some()
    }

    /// Whether it is a [`trace_wait!`](crate::trace_wait) scope.
    pub fn is_wait(self) -> bool {
        self.raw().flags.has(Flags::WAIT)
    }

    /// Whether it is a span or task, or a scope whose guard outlived the scope around it. None holds a thread's time.
    pub fn is_async(self) -> bool {
        self.raw().flags.has(Flags::ASYNC)
    }
}

impl PartialEq for Event<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.profile, other.profile) && self.index == other.index
    }
}

impl fmt::Debug for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?} on {:?} at {}..{} ps ", self.name(), self.thread(), self.start_ps(), self.end_ps())?;
        f.debug_map().entries(self.args()).finish()
    }
}
