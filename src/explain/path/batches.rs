//! Batches that run one after another, so that one which waits to start waits for those before it.

use std::ops::Range;

use foldhash::HashMap;

use super::threads::covers_most;
use crate::trace::group::Forest;
use crate::trace::model::{Str, Trace};

/// By op, and each op's by start. An op is here if it ever consumed several links, and never ran beside itself.
#[derive(Default)]
pub struct Batches(HashMap<Str, Vec<usize>>);

impl Batches {
    pub fn new(trace: &Trace, forest: &Forest) -> Self {
        let mut by_op: HashMap<Str, Vec<usize>> = HashMap::default();
        for (_, consumer) in forest.further_links() {
            by_op.entry(trace.op_of(&trace.events[consumer])).or_default();
        }
        if by_op.is_empty() {
            return Self::default();
        }
        for (position, event) in trace.events.iter().enumerate() {
            if event.duration > 0
                && let Some(batches) = by_op.get_mut(&trace.op_of(event))
                && !trace.is_poll(event)
            {
                batches.push(position);
            }
        }
        for batches in by_op.values_mut() {
            batches.sort_by_key(|batch| trace.events[*batch].start);
        }
        let is_serial = |pair: &[usize]| trace.events[pair[0]].end() <= trace.events[pair[1]].start;
        by_op.retain(|_, batches| batches.windows(2).all(is_serial));
        Self(by_op)
    }

    /// The one earlier batch that took most of the time for which this one was queued.
    pub fn ahead_of(&self, trace: &Trace, batch: usize, queued: &Range<i64>) -> Option<usize> {
        let batches = self.0.get(&trace.op_of(&trace.events[batch]))?;
        let middle = queued.start.midpoint(queued.end);
        let ahead = *batches[..batches.partition_point(|other| trace.events[*other].start <= middle)].last()?;
        (ahead != batch && covers_most(&trace.events[ahead], queued)).then_some(ahead)
    }
}
