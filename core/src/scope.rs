//! Beginning and ending a scope on the calling thread.

use crate::args::{ArgValue, Args, Values};
use crate::buffer::Admitted;
use crate::buffer::scopes::{self, Scope};
use crate::format::{COUNT_WORDS, EventId, Header, Key, MOST_VALUES};
use crate::local::{self, RECORDER};
use crate::platform::AtomicU64;
use crate::system::counts::count_words;
use crate::{platform, slow_steps};

/// Records an event that starts now. The caller must end it, unless it is an instant or a counter.
///
/// Not inlined, to keep call sites small; sites with the same argument types share one copy.
#[inline(never)]
pub fn begin<A: Args>(site: Admitted, args: A) -> Option<Scope> {
    begin_with_values(site, args.values())
}

#[inline(always)]
pub fn begin_with_values<V: Values>(site: Admitted, values: V) -> Option<Scope> {
    begin_at(site, values, None)
}

#[inline(always)]
pub fn begin_at<V: Values>(site: Admitted, values: V, start_tick: Option<u64>) -> Option<Scope> {
    let begun = local::peek(
        #[inline(always)]
        |thread| scopes::try_begin(&RECORDER, thread, site, &values, start_tick),
    );
    if begun.is_some() {
        return begun;
    }
    // Copied here, so that the usual path need not keep the values in memory.
    let mut list = [ArgValue::Absent; MOST_VALUES];
    begin_slowly(site, list_values(&values, &mut list))
}

#[inline(always)]
pub(crate) fn list_values<'a, 'list>(
    values: &'a impl Values,
    list: &'list mut [ArgValue<'a>; MOST_VALUES],
) -> &'list [ArgValue<'a>] {
    let mut count = 0;
    values.each(
        #[inline(always)]
        |value| {
            list[count] = value;
            count += 1;
        },
    );
    &list[..count]
}

#[cold]
#[inline(never)]
fn begin_slowly(site: Admitted, values: &[ArgValue]) -> Option<Scope> {
    slow_steps::with_name_formatted(site.site(), values, |values| {
        local::with_thread(|thread| scopes::begin(&RECORDER, thread, site, values))
    })
}

/// Ends its scope when dropped.
pub struct OpenScope {
    scope: Option<Scope>,
    /// Known at each call site, so the test of it is compiled away.
    is_step: bool,
}

impl OpenScope {
    pub const NONE: Self = Self { scope: None, is_step: false };

    #[inline(always)]
    pub fn new(scope: Option<Scope>, is_step: bool) -> Self {
        Self { scope, is_step }
    }

    #[inline(always)]
    pub fn is_recording(&self) -> bool {
        self.scope.is_some()
    }

    /// For the poll of a stream that has yielded an item.
    #[inline(never)]
    pub(crate) fn mark_item(&self) {
        if let Some(scope) = self.scope {
            scopes::mark_item(&RECORDER, scope);
        }
    }

    /// Ends a scope that is no step, and returns the tick on which it did.
    #[inline(always)]
    pub fn end(&mut self) -> u64 {
        self.scope.take().map_or_else(platform::ticks, end_now)
    }

    /// Ends any scope, and returns the tick on which it did.
    #[inline(always)]
    pub fn end_and_tell(mut self) -> u64 {
        match self.scope.take_if(|_| self.is_step) {
            Some(scope) => end_step(scope),
            None => self.end(),
        }
    }

    #[inline(always)]
    pub(crate) fn scope(&self) -> Option<Scope> {
        self.scope
    }

    /// Only for the thread that began it.
    #[inline]
    pub fn target(&self) -> Option<Target> {
        self.scope.map(Target::of)
    }
}

impl Drop for OpenScope {
    #[inline(always)]
    fn drop(&mut self) {
        match self.scope {
            Some(scope) if self.is_step => _ = end_step(scope),
            Some(scope) => end(scope),
            None => {}
        }
    }
}

#[inline(never)]
fn end(scope: Scope) {
    end_now(scope);
}

/// Returns the tick on which it ended.
#[inline(always)]
fn end_now(scope: Scope) -> u64 {
    match count_words(scope) {
        Some(words) => end_counted(scope, words),
        None => {
            local::peek(
                #[inline(always)]
                |thread| thread.open_scopes.remove(scope),
            );
            stamp_end(scope)
        }
    }
}

#[inline(never)]
fn end_counted(scope: Scope, words: &[AtomicU64; COUNT_WORDS]) -> u64 {
    local::peek(|thread| scopes::finish_counts(&RECORDER, thread, scope, words));
    stamp_end(scope)
}

#[inline(always)]
fn stamp_end(scope: Scope) -> u64 {
    let ticks = platform::ticks();
    scopes::end(&RECORDER, scope, ticks);
    ticks
}

#[inline(never)]
fn end_step(scope: Scope) -> u64 {
    // Read first: once it has its end, the record may be reused.
    let kind = slow_steps::kind_of_scope(scope, scope.header());
    let start = scope.start();
    let end = end_now(scope);
    if let Some(kind) = kind {
        slow_steps::note_end(kind, start, end);
    }
    end
}

/// Names a scope, to give it arguments from any thread and even after it has ended.
#[derive(Clone, Copy)]
pub struct Target {
    scope: Scope,
    start: u64,
    /// A whole word, as copying smaller fields that were just written stalls the processor.
    header: Header,
    thread: u64,
}

impl Target {
    /// For a scope that is open, and that this thread began.
    #[inline]
    pub(crate) fn of(scope: Scope) -> Self {
        let thread = local::peek(|thread| thread.serial()).into();
        Self { scope, start: scope.start(), header: scope.header(), thread }
    }

    #[inline(always)]
    pub fn event(&self) -> EventId {
        EventId { start: self.start, thread: self.thread as u32, sequence: self.header.sequence() }
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.scope.is_open_since(self.start)
    }

    /// For a scope whose `OpenScope` was forgotten. Only one thread at a time may call it.
    #[inline(always)]
    pub fn end_if_open(&self) {
        if self.is_open() {
            end_now(self.scope);
        }
    }

    /// Adds an argument, or replaces the one with this key.
    pub fn add(&self, key: Key, value: ArgValue) {
        local::with_thread(|thread| scopes::add(&RECORDER, thread, self.header.number(), self.event(), key, value));
        if slow_steps::is_failure(key, value)
            && self.is_open()
            && let Some(kind) = slow_steps::kind_of_scope(self.scope, self.header)
        {
            slow_steps::note_failure(kind, self.start);
        }
    }
}
