//! Cuts a trace's events into shares that threads can work on apart.
//!
//! A cut is between two lines, or where no scope of a line is open. The cuts do not depend on the number of threads, so
//! neither does any sum that is taken share by share.

use std::ops::Range;

use super::event::{Event, Flags};
use super::trace::{Line, Trace};
use crate::base::parallel;

const MOST_SHARES: usize = 32;
const LEAST_EVENTS: usize = 32_768;

/// All or part of a line's events. None of them lies in an event outside it.
#[derive(Clone)]
pub struct Section<'a> {
    pub line: &'a Line,
    /// Its line's position among the trace's.
    pub line_index: usize,
    pub events: Range<usize>,
}

/// Consecutive ranges that cover a trace's events.
#[derive(Clone)]
pub struct Shares(Vec<Range<usize>>);

impl Shares {
    pub fn of(trace: &Trace) -> Self {
        Self::of_about(trace, trace.events.len().div_ceil(MOST_SHARES).max(LEAST_EVENTS))
    }

    fn of_about(trace: &Trace, length: usize) -> Self {
        let count = trace.events.len();
        let blocks: Vec<_> = parallel::blocks(0..count, length).collect();
        let all_but_last = &blocks[..blocks.len().saturating_sub(1)];
        let threads = parallel::threads_for(count);
        let ends = parallel::map(threads, all_but_last.iter(), || (), |(), block| last_end_on_next_line(trace, block));

        let mut shares = Vec::new();
        let mut start = 0;
        let mut open_until = i64::MIN;
        for (block, end) in all_but_last.iter().zip(ends) {
            let line = &trace.lines[trace.line_index(block.end)];
            open_until = if line.events.start < block.start { open_until.max(end) } else { end };
            if start < block.end {
                let cut = next_cut(trace, block.end..line.events.end, open_until);
                shares.push(start..cut);
                start = cut;
            }
        }
        if start < count {
            shares.push(start..count);
        }
        Self(shares)
    }

    /// One share, for work that needs all events together.
    pub fn whole(trace: &Trace) -> Self {
        Self(std::iter::once(0..trace.events.len()).collect())
    }

    pub fn ranges(&self) -> &[Range<usize>] {
        &self.0
    }

    pub fn threads(&self) -> usize {
        let events = self.0.last().map_or(0, |last| last.end);
        parallel::threads_for(events).min(self.0.len())
    }

    /// What `work` makes of each share, in their order.
    pub fn map<R: Send>(&self, work: impl Fn(Range<usize>) -> R + Sync) -> Vec<R> {
        parallel::map(self.threads(), self.0.iter().cloned(), || (), |(), share| work(share))
    }

    /// Hands the same to `take`, for results that are too large to hold all at once.
    pub fn stream<R: Send>(&self, work: impl Fn(Range<usize>) -> R + Sync, take: impl FnMut(R) + Send) {
        parallel::stream(self.threads(), self.0.iter().cloned(), work, take);
    }
}

#[inline]
fn can_enclose(event: &Event) -> bool {
    !event.flags.has(Flags::ASYNC | Flags::COUNTER)
}

/// Of the block's events that are on the line of the event after it.
fn last_end_on_next_line(trace: &Trace, block: &Range<usize>) -> i64 {
    let line = &trace.lines[trace.line_index(block.end)];
    let events = &trace.events[block.start.max(line.events.start)..block.end];
    events.iter().filter(|event| can_enclose(event)).map(Event::end).max().unwrap_or(i64::MIN)
}

/// The first of the rest of a line that starts after all earlier ones have ended, or else the line's end.
fn next_cut(trace: &Trace, rest: Range<usize>, mut open_until: i64) -> usize {
    // A TPU's ops nest by a clock of their own.
    if trace.plane_of(&trace.events[rest.start]).is_tpu() {
        return rest.end;
    }
    for (index, event) in trace.indexed_events(rest.clone()) {
        if event.start > open_until {
            return index;
        }
        if can_enclose(event) {
            open_until = open_until.max(event.end());
        }
    }
    rest.end
}

impl Trace {
    /// What each line has of a share, or of any other range. None is empty.
    pub fn sections(&self, share: Range<usize>) -> impl Iterator<Item = Section<'_>> {
        let lines = self.lines.iter().enumerate().skip(self.line_index(share.start));
        let sections =
            lines.take_while(move |(_, line)| line.events.start < share.end).map(move |(line_index, line)| {
                let events = line.events.start.max(share.start)..line.events.end.min(share.end);
                Section { line, line_index, events }
            });
        sections.filter(|section| !section.events.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::trace::model::{EventType, Plane, names};

    /// Each line's events as starts and durations.
    fn trace_of(lines: &[Vec<(i64, i64)>]) -> Trace {
        let mut trace = Trace::default();
        trace.planes.push(Plane { lines: 0..lines.len(), ..Plane::default() });
        trace.types.push(EventType { id: 1, name: names::EMPTY, plane: 0, site: None, details: None });
        for line in lines {
            let first = trace.events.len();
            trace.events.extend(line.iter().map(|&(start, duration)| Event { start, duration, ..Event::default() }));
            trace.lines.push(Line { events: first..trace.events.len(), ..Line::default() });
        }
        trace.sort_lines();
        trace
    }

    #[test]
    fn a_line_is_cut_where_nothing_is_open() {
        let trace = trace_of(&[vec![(0, 9), (1, 1), (3, 1), (10, 5), (15, 0), (16, 1), (20, 1)]]);
        assert_eq!(Shares::of_about(&trace, 2).ranges(), [0..3, 3..5, 5..6, 6..7]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn sections_cover_every_event_and_none_reaches_into_the_next(
            lines in prop::collection::vec(prop::collection::vec((0..60_i64, 0..12_i64), 0..14), 0..5),
            length in 1..6_usize,
        ) {
            let trace = trace_of(&lines);
            let mut next = 0;
            for share in Shares::of_about(&trace, length).ranges() {
                for Section { line, events, .. } in trace.sections(share.clone()) {
                    prop_assert_eq!(events.start, next);
                    let earlier = &trace.events[line.events.start..events.start];
                    prop_assert!(earlier.iter().all(|event| event.end() < trace.events[events.start].start));
                    next = events.end;
                }
            }
            prop_assert_eq!(next, trace.events.len());
        }
    }
}
