//! Self time: the part of an event that none of its children covers.
//!
//! ```text
//! outer  |------------------------|
//! inner      |-----|    |---|
//! self   |---|     |----|   |-----|
//! ```

use crate::trace::model::{Event, Flags, Nesting, Window};

/// An event whose children are still being subtracted.
struct Remainder {
    position: usize,
    self_time: i64,
    /// Children that overlap each other, which other tracers write, are subtracted once.
    covered_until: i64,
}

impl Remainder {
    #[inline]
    fn subtract(&mut self, child: &Event, window: Window) {
        let uncovered_start = child.start.max(self.covered_until);
        if uncovered_start < child.end() {
            self.self_time -= window.share(uncovered_start, child.end());
            self.covered_until = child.end();
        }
    }
}

/// Visits each counted event of one line, by its position in `events`, with its self time, which is never negative.
/// Events that are not counted are transparent. An async event holds none of a thread's time.
///
/// Only time in the window counts: outside it, an event's children may not have been read.
#[inline]
pub fn visit(
    events: &[Event],
    window: Window,
    mut is_counted: impl FnMut(&Event) -> bool,
    mut visit: impl FnMut(usize, i64),
) {
    let mut open = Nesting::<Remainder>::default();
    for (position, event) in events.iter().enumerate() {
        if !is_counted(event) {
            continue;
        }
        if event.flags.has(Flags::ASYNC) || event.duration == 0 {
            visit(position, 0);
            continue;
        }
        let interval = event.interval();
        while let Some(ended) = open.pop_ended(interval) {
            visit(ended.position, ended.self_time);
        }
        if let Some(parent) = open.parent(interval) {
            parent.subtract(event, window);
        }
        let self_time = window.share(event.start, event.end());
        open.push(interval, Remainder { position, self_time, covered_until: event.start });
    }
    while let Some(ended) = open.pop() {
        visit(ended.position, ended.self_time);
    }
}
