//! What the entries of one span say that it is.
//!
//! `tracing` does not say whether a span is a future's. But it enters a future's span once more to drop the future:
//!
//! ```text
//! a completed future  |poll|  others  |poll||drop|close     the drop follows the last poll, and holds nothing
//! a cancelled future  |poll|  others  |drop|close           the drop holds only the drops of its children
//! a reused span       |call|  |call|  |call|  close         every entry is alike
//! ```
//!
//! The order of calls comes first. Times count only where both sorts have the same order, and then for one vote.

use traceme_core::__runtime::nominal_ns_per_tick;

use super::futures::Ballot;

/// Dropping a future that has no instrumented children takes a few microseconds, even in a debug build.
const BRIEF_NS: f64 = 100_000.0;
/// A drop is unlike the other entries if it is this many times as quick, which jitter seldom makes a call.
const QUICKER_THAN_USUAL: f64 = 4.0;

/// One call of the layer, and what its thread had done by then. The counts wrap.
#[derive(Clone, Copy, Default)]
pub struct Call {
    pub thread: u32,
    /// Its place among the thread's calls.
    pub number: u32,
    pub entries: u32,
    /// Spans made, less spans closed.
    pub open_spans: u32,
    /// Futures that were first polled, less those that ended.
    pub running_futures: u32,
    /// Events recorded, by the layer or not.
    pub events: u8,
}

impl Call {
    #[inline(always)]
    fn is_next_after(self, earlier: Self) -> bool {
        self.thread == earlier.thread && self.number == earlier.number.wrapping_add(1)
    }

    /// Whether the thread did nothing traced between the two.
    #[inline(always)]
    pub fn follows(self, earlier: Self) -> bool {
        self.is_next_after(earlier) && self.events == earlier.events
    }
}

/// One time that a span was entered, once it is over. Times are ticks.
#[derive(Clone, Copy, Default)]
pub struct Visit {
    pub entered: Call,
    pub exited: Call,
    pub start: u64,
    pub end: u64,
}

impl Visit {
    /// Negative if more spans were closed in it than made.
    #[inline(always)]
    fn spans_left_open(&self) -> i64 {
        self.increase(|call| call.open_spans)
    }

    /// A drop enters other spans only to drop their futures, and each of those then closes.
    fn could_be_drop(&self) -> bool {
        self.increase(|call| call.entries) + self.spans_left_open() <= 0
    }

    #[inline(always)]
    fn increase(&self, count: impl Fn(Call) -> u32) -> i64 {
        if self.entered.thread != self.exited.thread {
            return 0;
        }
        count(self.exited).wrapping_sub(count(self.entered)).cast_signed().into()
    }
}

/// A summary of a span's visits. A round is a visit with the pause before it.
#[derive(Clone, Copy, Default)]
pub struct Visits {
    pub count: u32,
    /// Whether the first followed the making of the span, as under `#[instrument]`.
    pub began_at_once: bool,
    last: Visit,
    last_round: u64,
    /// Whether the last followed the one before and held no span or event, as the drop of a completed future does.
    is_last_bare: bool,
    was_any_earlier_bare: bool,
    /// The sum of the logarithms of the rounds between the first visit and the last.
    round_logs: u64,
    /// How many spans that were made in it are still open, as far as its own visits tell.
    open_children: i64,
    /// How many futures were first polled in its visits and have not ended, itself included.
    running_futures: i64,
}

fn ns(ticks: u64) -> f64 {
    ticks as f64 * nominal_ns_per_tick()
}

impl Visits {
    #[inline(always)]
    pub fn add(&mut self, visit: Visit) {
        if self.count > 1 {
            self.was_any_earlier_bare |= self.is_last_bare;
            self.round_logs += u64::from(self.last_round.max(1).ilog2());
        }
        if self.count > 0 {
            self.is_last_bare = visit.entered.follows(self.last.exited) && visit.exited.is_next_after(visit.entered);
            self.last_round = visit.end.saturating_sub(self.last.end);
        }
        self.open_children += visit.spans_left_open();
        self.running_futures += visit.increase(|call| call.running_futures);
        self.last = visit;
        self.count = self.count.saturating_add(1);
    }

    /// The tick on which the last ended.
    pub fn end(&self) -> Option<u64> {
        (self.count > 0).then_some(self.last.end)
    }

    /// Whether it seems to be a future that has just completed, and whose children will keep its span open.
    #[inline]
    pub fn seem_outlived(&self) -> bool {
        self.open_children > 0 && self.is_last_bare && ns(self.last_round) <= BRIEF_NS
    }

    /// Whether a future that it polled has not ended. It cannot have completed then, however bare its last poll was.
    pub fn hold_running_future(&self, is_itself_counted: bool) -> bool {
        self.running_futures > i64::from(is_itself_counted)
    }

    /// Whether the last may have dropped a future that has no children.
    pub fn is_last_brief(&self) -> bool {
        self.last.could_be_drop() && ns(self.last.end.saturating_sub(self.last.start)) <= BRIEF_NS
    }

    /// For a span that was entered more than once, and that `close` closes.
    pub fn ballot(&self, close: Call) -> Ballot {
        let closes_at_once = close.follows(self.last.exited);
        let has_open_children = !closes_at_once && self.open_children > 0;
        // A clone keeps a future's span open too. Then only `#[instrument]` shows, by how it begins.
        if !(closes_at_once || has_open_children || self.began_at_once) {
            return Ballot::Reused;
        }
        let has_dropped_children = self.last.could_be_drop() && self.last.spans_left_open() < 0;
        let has_completed = self.has_completed(closes_at_once, has_open_children);
        // The children that it dropped need not have closed, as theirs may keep them open in turn.
        let may_have_dropped_children = has_open_children && self.last.spans_left_open() <= 0;
        if has_completed || (has_dropped_children && closes_at_once) {
            Ballot::Future
        } else if may_have_dropped_children || self.is_last_brief() {
            Ballot::Unsure
        } else {
            Ballot::Reused
        }
    }

    fn has_completed(&self, closes_at_once: bool, has_open_children: bool) -> bool {
        if !self.is_last_bare {
            return false;
        }
        let ends_as_future = closes_at_once || has_open_children;
        if self.count == 2 {
            // It was ready at once, or else it was cancelled with nothing else traced on its thread.
            return ends_as_future && self.is_last_brief();
        }
        let is_only_bare_visit = ends_as_future && !self.was_any_earlier_bare;
        is_only_bare_visit || self.last_round as f64 * QUICKER_THAN_USUAL <= self.usual_round()
    }

    /// The geometric mean, which one round that lost its CPU hardly moves.
    fn usual_round(&self) -> f64 {
        let mean_log = self.round_logs as f64 / f64::from(self.count - 2);
        // Each logarithm was rounded down, by a half on average.
        (mean_log + 0.5).exp2()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a call: `(` and `)` enter and exit the span, `c` and `x` make and close another, `e` enters and
    /// exits another, and `.` closes the span. Each takes a microsecond, and `_` is 10 ms with no call.
    fn ballot_of(calls: &str) -> Ballot {
        let microsecond = (1000.0 / nominal_ns_per_tick()) as u64;
        let mut visits = Visits { began_at_once: true, ..Visits::default() };
        let mut visit = Visit::default();
        let mut call = Call::default();
        let mut now = 0;
        for letter in calls.chars() {
            if letter == '_' {
                now += 10_000 * microsecond;
                continue;
            }
            now += microsecond;
            call.number += 1;
            call.entries += u32::from(matches!(letter, '(' | 'e'));
            match letter {
                '(' => visit = Visit { entered: call, start: now, ..visit },
                ')' => visits.add(Visit { exited: call, end: now, ..visit }),
                'c' => call.open_spans = call.open_spans.wrapping_add(1),
                'x' => call.open_spans = call.open_spans.wrapping_sub(1),
                _ => {}
            }
        }
        visits.ballot(call)
    }

    #[test]
    fn the_order_of_calls_shows_a_future_however_slow_its_drop() {
        for calls in ["()e()(_).", "(ce)_(eex)_(_).", "(ce)e(_ex)."] {
            assert_eq!(ballot_of(calls), Ballot::Future, "{calls}");
        }
    }

    #[test]
    fn alone_on_its_thread_a_future_ends_with_an_entry_unlike_the_others() {
        for calls in ["()_()().", "(_)(_)(_)().", "(_)().", "()_()."] {
            assert_eq!(ballot_of(calls), Ballot::Future, "{calls}");
        }
    }

    #[test]
    fn a_span_whose_last_entry_works_is_reused() {
        for calls in ["(_)(_).", "(_)(_)(_).", "(e)_(e)_(e).", "(cex)(cex).", "()e(_)."] {
            assert_eq!(ballot_of(calls), Ballot::Reused, "{calls}");
        }
    }

    #[test]
    fn entries_that_fit_both_sorts_do_not_tell() {
        for calls in ["()()()()().", "()_()_()_().", "()e()e().", "()()e.", "(ce)e(e)e."] {
            assert_eq!(ballot_of(calls), Ballot::Unsure, "{calls}");
        }
    }
}
