//! Beginning and ending spans, which may move between threads.

use crate::args::{ArgValue, Args, Values};
use crate::buffer::spans::Spans;
use crate::buffer::{Admitted, EntryId, Listing, Ticket};
use crate::format::Key;
use crate::heap::uncounted;
use crate::local::{self, RECORDER};
use crate::{platform, slow_steps};

#[inline(always)]
pub fn begin_in(listing: Listing, site: Admitted, values: &impl Values) -> EntryId {
    local::with_thread(
        #[inline(always)]
        |thread| Spans { recorder: &RECORDER, thread, listing }.begin(site, values),
    )
}

#[inline(always)]
pub fn end_in(listing: Listing, id: EntryId) {
    end_in_at(listing, id, platform::ticks);
}

#[inline(always)]
fn end_in_at(listing: Listing, id: EntryId, now: impl FnOnce() -> u64) {
    // Read first: once it has ended, the entry may be reused.
    let kind = slow_steps::kind_of_span(listing, id);
    let ended = local::with_thread(
        #[inline(always)]
        |thread| Spans { recorder: &RECORDER, thread, listing }.end_at(id, now),
    );
    if let (Some(kind), Some(ended)) = (kind, ended) {
        slow_steps::note_end(kind, ended.start, ended.end);
    }
}

#[inline(never)]
pub fn begin_span<A: Args>(site: Admitted, args: A) -> OpenSpan {
    OpenSpan(begin_in(Listing::Spans, site, &args.values()))
}

/// Names a span, without keeping it open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SpanId(EntryId);

impl SpanId {
    /// Whether its table still has it. It is gone when it ends, or when the last capture that wants it stops.
    pub fn is_held(self) -> bool {
        RECORDER.table(Listing::Spans).has(self.0)
    }
}

/// Ends its span when dropped.
pub struct OpenSpan(EntryId);

impl OpenSpan {
    pub const NONE: Self = Self(EntryId(0));

    #[inline(always)]
    pub fn is_recording(&self) -> bool {
        !self.0.is_none()
    }

    fn is_held(&self) -> bool {
        SpanId(self.0).is_held()
    }

    /// Adds an argument, or replaces the one with this key.
    pub fn add(&mut self, key: Key, value: ArgValue) {
        if self.is_recording() {
            let listing = Listing::Spans;
            local::with_thread(|thread| Spans { recorder: &RECORDER, thread, listing }.add(self.0, key, value));
            if slow_steps::is_failure(key, value)
                && let Some(kind) = slow_steps::kind_of_span(listing, self.0)
                && let Some(start) = RECORDER.table(listing).start_of(self.0)
            {
                slow_steps::note_failure(kind, start);
            }
        }
    }
}

impl Drop for OpenSpan {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_recording() {
            end_span(self.0);
        }
    }
}

#[inline(never)]
fn end_span(id: EntryId) {
    end_in(Listing::Spans, id);
}

#[inline(always)]
pub fn begin_task<A: Args>(site: Admitted, args: A) -> TaskSpans {
    let offered = RECORDER.ticket(site.audience);
    TaskSpans { first: begin_span(site, args), later: None, offered }
}

/// A task's span, and those that stand for it in captures that started after it.
pub struct TaskSpans {
    first: OpenSpan,
    /// None unless captures overlap.
    #[expect(clippy::box_collection, reason = "every traced future holds this")]
    later: Option<Box<Vec<OpenSpan>>>,
    /// The captures that have been offered a span, whether or not they had room for it.
    offered: Ticket,
}

impl TaskSpans {
    pub const NONE: Self = Self { first: OpenSpan::NONE, later: None, offered: Ticket::NOBODY };

    pub fn id(&self) -> SpanId {
        SpanId(self.first.0)
    }

    /// The tick on which the task began. It is known only while its captures run.
    #[inline(always)]
    pub fn start(&self) -> Option<u64> {
        RECORDER.table(Listing::Spans).start_of(self.first.0)
    }

    /// Whether it is known, at a glance, that each capture which wants the site has been offered a span.
    #[inline(always)]
    pub fn covers(&self, site: Admitted) -> bool {
        self.offered.generation == RECORDER.generation() && site.audience.without(self.offered.audience).is_empty()
    }

    /// Begins a span in the captures that want the site and have not been offered one.
    pub fn cover(&mut self, site: Admitted, values: &impl Values) {
        let generation = RECORDER.generation();
        let covered = RECORDER.still_running(self.offered);
        self.offered = Ticket { audience: covered.with(site.audience), generation };
        let missing = Admitted { audience: site.audience.without(covered), ..site };
        if !missing.is_wanted() {
            return;
        }
        let span = OpenSpan(begin_in(Listing::Spans, missing, values));
        if self.first.is_held() {
            uncounted(|| {
                let later = self.later.get_or_insert_default();
                later.retain(OpenSpan::is_held);
                later.push(span);
            });
        } else {
            self.first = span;
        }
    }

    /// Ends them at a tick that has been read since they began.
    #[inline(always)]
    pub fn end_at(&mut self, ticks: u64) {
        let first = std::mem::take(&mut self.first.0);
        if !first.is_none() {
            end_in_at(Listing::Spans, first, || ticks);
        }
        self.later = None;
    }

    /// As `end_at`, for what may turn out to be no task, and so must not be reported as a slow step.
    pub fn end_unreported_at(&mut self, ticks: u64) {
        for span in self.all() {
            let id = std::mem::take(&mut span.0);
            if !id.is_none() {
                let listing = Listing::Spans;
                local::with_thread(|thread| Spans { recorder: &RECORDER, thread, listing }.end_at(id, || ticks));
            }
        }
    }

    /// Forgets them, as if they had never begun.
    pub fn discard(&mut self) {
        for span in self.all() {
            let id = std::mem::take(&mut span.0);
            local::with_thread(|thread| Spans { recorder: &RECORDER, thread, listing: Listing::Spans }.discard(id));
        }
    }

    /// Ends them now.
    #[inline]
    pub fn end(&mut self) {
        self.first = OpenSpan::NONE;
        self.later = None;
    }

    /// Adds an argument, or replaces the one with this key.
    pub fn add(&mut self, key: Key, value: ArgValue) {
        for span in self.all() {
            span.add(key, value);
        }
    }

    fn all(&mut self) -> impl Iterator<Item = &mut OpenSpan> {
        std::iter::once(&mut self.first).chain(self.later.iter_mut().flat_map(|later| later.iter_mut()))
    }
}
