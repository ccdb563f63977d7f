//! The ends of possible links, and the order that brings those of one link together.

use std::cmp::Ordering;

use crate::base::parallel;
use crate::trace::model::Trace;

/// About how many ends one thread merges at a time. They fit in its cache.
const ENDS_PER_PART: usize = 8192;
const PARTS_PER_THREAD: usize = 4;
/// One in so many ids is a candidate for a bound between parts.
const SAMPLE_EVERY: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Producer,
    Consumer,
    /// The consumer of an event's second or later link.
    FurtherConsumer,
}

/// One side of a possible link. Only ends with the same id and namespace are linked.
#[derive(Clone, Copy)]
pub struct End {
    id: i64,
    pub namespace: u32,
    start: i64,
    pub side: Side,
    pub event: u32,
}

impl End {
    /// Makes an end in namespace 0.
    pub fn new(trace: &Trace, id: i64, event: usize, side: Side) -> Self {
        Self { id, namespace: 0, start: trace.events[event].start, side, event: event as u32 }
    }

    pub fn in_namespace(self, namespace: u32) -> Self {
        Self { namespace, ..self }
    }

    pub fn key(&self) -> (i64, u32) {
        (self.id, self.namespace)
    }

    #[inline(never)]
    fn break_tie(&self, other: &Self, trace: &Trace) -> Ordering {
        let place = |end: &Self| (trace.events[end.event as usize].order(), trace.tie_breaker(end.event as usize));
        place(self).cmp(&place(other))
    }
}

/// Sorts ends by key and then by time, with the producer first on a tie.
pub fn sort(trace: &Trace, ends: &mut [End]) {
    let order = |end: &End| (end.key(), end.start, end.side);
    // Ends come in runs that are in order, which this sort is quick to merge.
    ends.sort_by(|a, b| order(a).cmp(&order(b)).then_with(|| a.break_tie(b, trace)));
}

/// Merges lists that are each sorted by id. Yields all their ends, sorted, in consecutive parts. No id is in two parts.
pub fn merge(trace: &Trace, lists: &[Vec<End>]) -> impl Iterator<Item = Vec<End>> {
    let mut sample: Vec<i64> = lists.iter().flatten().step_by(SAMPLE_EVERY).map(|end| end.id).collect();
    sample.sort_unstable();
    let mut first_ids = vec![i64::MIN];
    first_ids.extend(sample.into_iter().step_by(ENDS_PER_PART / SAMPLE_EVERY).skip(1));

    let part_count = first_ids.len();
    let make_part = move |position: usize| {
        let mut pieces = Vec::new();
        for list in lists {
            let count_below = |id: &i64| list.partition_point(|end| end.id < *id);
            let end = first_ids.get(position + 1).map_or(list.len(), count_below);
            pieces.push(&list[count_below(&first_ids[position])..end]);
        }
        let mut part = pieces.concat();
        sort(trace, &mut part);
        part
    };
    let threads = parallel::threads_for(lists.iter().map(Vec::len).sum());
    // Merge a few parts at a time, so that the ends are never all in memory twice.
    let rounds = parallel::blocks(0..part_count, PARTS_PER_THREAD * threads);
    rounds.flat_map(move |positions| parallel::map(threads, positions, || (), |(), position| make_part(position)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_parts_hold_every_end_in_order_and_split_no_id() {
        let mut lists = vec![Vec::new(); 3];
        for number in 0..60_000_i64 {
            // One id has more ends than a part, and the extremes occur.
            let id = match number % 3 {
                0 => 7,
                _ if number < 10 => [i64::MIN, i64::MAX][number as usize % 2],
                _ => number * 7919 % 20_000,
            };
            let end = End { id, namespace: 0, start: number, side: Side::Producer, event: 0 };
            lists[number as usize / 20_000].push(end);
        }
        let trace = Trace::default();
        for list in &mut lists {
            sort(&trace, list);
        }
        let mut expected: Vec<_> = lists.iter().flatten().map(|end| (end.id, end.start)).collect();
        expected.sort_unstable();

        let parts: Vec<_> = merge(&trace, &lists).filter(|part| !part.is_empty()).collect();
        assert!(parts.iter().flatten().map(|end| (end.id, end.start)).eq(expected));
        assert!(parts.len() > 2);
        assert!(parts.windows(2).all(|pair| pair[0].last().unwrap().id < pair[1][0].id));
    }
}
