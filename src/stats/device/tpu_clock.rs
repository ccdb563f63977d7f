//! A TPU's ops by its own clock. Their places on the timeline are fitted to the host's, which can stretch them much.

use crate::trace::model::{Event, Interval, Line, Str, Trace};

/// A stated duration this long or longer is ignored, so that sums of two do not overflow.
const LONGEST_PS: i64 = 1 << 61;

#[derive(Clone, Copy)]
pub struct TpuClock<'a> {
    trace: &'a Trace,
    start_key: Option<Str>,
    duration_key: Option<Str>,
}

/// One event of a line of ops.
pub struct TimedOp {
    pub event: usize,
    pub span: Interval,
    /// The op's duration less its children's. It is never negative.
    pub self_time: i64,
}

impl<'a> TpuClock<'a> {
    pub fn of(trace: &'a Trace) -> Self {
        let key = |name| trace.strings.find(name);
        Self { trace, start_key: key("device_offset_ps"), duration_key: key("device_duration_ps") }
    }

    /// The event's span on the device's clock, or its span on the timeline if it states none.
    pub fn span(self, event: &Event) -> Interval {
        self.stated_span(event).unwrap_or(event.interval())
    }

    pub fn duration(self, event: &Event) -> i64 {
        let span = self.span(event);
        span.end - span.start
    }

    /// Whether `inner` lies in `outer` on the device's clock. On the timeline, an op may only seem to lie in another.
    pub fn contains(self, outer: &Event, inner: &Event) -> bool {
        let (outer, inner) = (self.span(outer), self.span(inner));
        outer.start <= inner.start && inner.end <= outer.end
    }

    pub fn stated_span(self, event: &Event) -> Option<Interval> {
        let start = self.trace.int(event, self.start_key?)?;
        let duration = self.trace.int(event, self.duration_key?).filter(|ps| (0..LONGEST_PS).contains(ps))?;
        Some(Interval { start, end: start.checked_add(duration)? })
    }

    /// Visits each event of the line once its children have been subtracted.
    pub fn visit(self, line: &Line, mut visit: impl FnMut(TimedOp)) {
        let mut open = Vec::<TimedOp>::new();
        for (index, event) in self.trace.indexed_events(line.events.clone()) {
            let span = self.span(event);
            let duration = span.end - span.start;
            while let Some(ended) = open.pop_if(|outer| span.start < outer.span.start || outer.span.end < span.end) {
                visit(ended);
            }
            if let Some(parent) = open.last_mut() {
                parent.self_time = (parent.self_time - duration).max(0);
            }
            open.push(TimedOp { event: index, span, self_time: duration });
        }
        for ended in open {
            visit(ended);
        }
    }

    /// Visits each event of the line by its index, with its self time in the period that was read.
    pub fn visit_self_times(self, line: &Line, mut visit: impl FnMut(usize, i64)) {
        self.visit(line, |op| visit(op.event, self.self_time_in_period(&op)));
    }

    /// The op's self time, scaled by the fraction of its span on the timeline that lies in the period that was read.
    fn self_time_in_period(self, op: &TimedOp) -> i64 {
        let event = &self.trace.events[op.event];
        let inside = self.trace.window().share(event.start, event.end());
        if inside == event.duration {
            return op.self_time;
        }
        (i128::from(op.self_time) * i128::from(inside) / i128::from(event.duration)) as i64
    }
}
