//! One row of a viewer. Its slices nest: none overlaps another in part.

use std::convert::Infallible;

use crate::trace::model::{Event, Flags, Interval, Nesting};

#[derive(Clone, Copy, PartialEq)]
pub enum TrackKind {
    Thread,
    Async,
    Steps,
    Counter,
}

#[derive(Clone, Copy)]
pub struct Slice {
    /// Into the trace's events, or on a track of steps into its groups.
    pub index: usize,
    /// In the trace's picoseconds until the slice is on a track, and then in the timeline's nanoseconds.
    pub start: i64,
    pub end: i64,
}

impl Slice {
    pub fn interval(&self) -> Interval {
        Interval { start: self.start, end: self.end }
    }
}

pub struct Track {
    /// Viewers show tracks in this order.
    pub id: u32,
    pub process: u32,
    /// The system's id for the thread if it could be kept, or else `id`.
    pub thread_id: u32,
    pub name: String,
    pub kind: TrackKind,
    /// By start, the longer first.
    pub slices: Vec<Slice>,
}

/// Tells the events of a line that can be drawn as a stack from those that must go beside it, where nobody can
/// mistake them for children.
#[derive(Default)]
pub struct Stacking {
    open: Nesting<()>,
}

impl Stacking {
    /// The depth of the line's next event, or `None` if it goes beside the stack.
    pub fn place(&mut self, event: &Event) -> Option<usize> {
        let interval = event.interval();
        self.open.advance(interval);
        if event.flags.has(Flags::ASYNC) || !self.open.fits(interval) {
            return None;
        }
        let depth = self.open.depth();
        self.open.push(interval, ());
        Some(depth)
    }
}

/// Each holds the position of its slice.
#[derive(Clone, Copy)]
pub enum Boundary {
    Start(usize),
    End(usize),
}

/// Visits the starts and ends of nested slices in the order of time. An instant has only a start.
pub fn walk<E>(slices: &[Slice], mut visit: impl FnMut(Boundary) -> Result<(), E>) -> Result<(), E> {
    let mut open = Nesting::default();
    for (position, slice) in slices.iter().enumerate() {
        let interval = slice.interval();
        while let Some(ended) = open.pop_ended(interval) {
            visit(Boundary::End(ended))?;
        }
        visit(Boundary::Start(position))?;
        if !interval.is_instant() {
            open.push(interval, position);
        }
    }
    while let Some(ended) = open.pop() {
        visit(Boundary::End(ended))?;
    }
    Ok(())
}

/// Rounds to the nanoseconds that viewers count in, and moves the slices by `shift_ns`.
pub fn to_nanoseconds(slices: &[Slice], shift_ns: i64) -> Vec<Slice> {
    let mut rounding = Rounding { shift_ns, last_ps: i64::MIN, last_ns: i64::MIN };
    let mut rounded = Vec::with_capacity(slices.len());
    let Ok(()) = walk::<Infallible>(slices, |boundary| {
        match boundary {
            Boundary::Start(position) => {
                let start = rounding.next(slices[position].start);
                rounded.push(Slice { index: slices[position].index, start, end: start });
            }
            Boundary::End(position) => rounded[position].end = rounding.next(slices[position].end),
        }
        Ok(())
    });
    rounded
}

/// Rounds ascending times. Those that differ stay different, by a nanosecond if need be, since a viewer has only
/// their order to tell a child from a sibling.
struct Rounding {
    shift_ns: i64,
    last_ps: i64,
    last_ns: i64,
}

impl Rounding {
    fn next(&mut self, ps: i64) -> i64 {
        if ps > self.last_ps {
            let nearest_ns = (ps + 500).div_euclid(1000).saturating_add(self.shift_ns);
            self.last_ps = ps;
            self.last_ns = nearest_ns.max(self.last_ns.saturating_add(1));
        }
        self.last_ns
    }
}
