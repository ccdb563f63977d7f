//! The compact form of a segment, and how it is named.

use std::cmp::Reverse;
use std::ops::Range;

use super::segment::{Relation, SegmentKind};
use crate::explain::edges::Evidence;
use crate::trace::model::{Flags, Group, Str, Trace, names};

/// One event may be named in any number of segments, so its name is cut at this many bytes.
const LONGEST_LABEL: usize = 1024;
/// How many of a pool job's events are looked at to name it.
const MOST_EVENTS_FOR_NAME: usize = 64;

/// A segment before it has been given its text.
#[derive(Clone, Copy, Debug)]
pub struct PathPiece {
    /// In picoseconds, a whole number of nanoseconds.
    pub duration: i64,
    pub event: u32,
    pub name: Str,
    pub kind: SegmentKind,
    pub evidence: Evidence,
    pub blame: Option<Blame>,
}

/// Who else a piece's time is owed to: a [`Culprit`](super::Culprit) before it has been given its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blame {
    pub relation: Relation,
    /// This step's event that waited or was queued.
    pub waiter: u32,
    /// The task, scope, poll or batch that is to blame.
    pub other: u32,
}

impl Blame {
    pub fn new(relation: Relation, waiter: usize, other: usize) -> Self {
        Self { relation, waiter: waiter as u32, other: other as u32 }
    }
}

pub fn label(trace: &Trace, name: Str) -> &str {
    let name = &trace.strings[name];
    &name[..name.floor_char_boundary(LONGEST_LABEL)]
}

/// What to call a piece of linked work. A pool region has no name of its own, so it takes its longest child's.
pub fn job_name(trace: &Trace, index: usize) -> Str {
    let job = &trace.events[index];
    if trace.name_of(job) != names::REGION {
        return trace.op_of(job);
    }
    let line = &trace.lines[trace.line_index(index)];
    let later = trace.events[index + 1..line.events.end].iter().take(MOST_EVENTS_FOR_NAME);
    let inside = later.take_while(|event| event.start < job.end());
    let scopes = inside.filter(|event| event.duration > 0 && !event.flags.has(Flags::GUEST | Flags::ASYNC));
    let longest = scopes.min_by_key(|event| Reverse(event.duration));
    trace.op_of(longest.unwrap_or(job))
}

/// When each piece of a step's path was, within the period that was read. Outside that, the range is empty.
#[inline]
pub fn times_read(trace: &Trace, step: &Group, path: &[PathPiece]) -> impl Iterator<Item = Range<i64>> {
    let window = trace.window();
    let mut end = step.start;
    path.iter().map(move |piece| {
        let start = end;
        end += piece.duration;
        start.max(window.start)..end.min(window.end)
    })
}

/// The time that a path spends in queues, in picoseconds.
pub fn queued_time(path: &[PathPiece]) -> i64 {
    path.iter().filter(|piece| piece.kind == SegmentKind::Queued).map(|piece| piece.duration).sum()
}
