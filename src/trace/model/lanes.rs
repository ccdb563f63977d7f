//! Packs intervals into as few lanes as hold them without overlap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

/// Ordered by `until` first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct BusyLane {
    until: i64,
    index: usize,
}

/// Puts each item in the first lane that is free at its start. Items must come in order of their start.
///
/// An interval does not include its end, so two that only touch share a lane. To keep those apart, add 1 to the end.
pub fn pack<T>(items: impl IntoIterator<Item = T>, interval_of: impl Fn(&T) -> Range<i64>) -> Vec<Vec<T>> {
    let mut lanes: Vec<Vec<T>> = Vec::new();
    let mut busy: BinaryHeap<Reverse<BusyLane>> = BinaryHeap::new();
    let mut free: BinaryHeap<Reverse<usize>> = BinaryHeap::new();
    for item in items {
        let interval = interval_of(&item);
        while let Some(Reverse(soonest)) = busy.peek()
            && soonest.until <= interval.start
        {
            free.push(Reverse(soonest.index));
            busy.pop();
        }
        let index = match free.pop() {
            Some(Reverse(index)) => index,
            None => {
                lanes.push(Vec::new());
                lanes.len() - 1
            }
        };
        lanes[index].push(item);
        busy.push(Reverse(BusyLane { until: interval.end, index }));
    }
    lanes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_interval_takes_the_first_free_lane_and_may_touch_the_one_before() {
        let lanes = pack([0..10, 1..4, 2..3, 4..12, 5..6, 10..11], Range::clone);
        assert_eq!(lanes, [vec![0..10, 10..11], vec![1..4, 4..12], vec![2..3, 5..6]]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn there_are_as_many_lanes_as_intervals_ever_overlap(spans in prop::collection::vec((0..50_i64, 1..20_i64), 0..40)) {
            let mut intervals: Vec<_> = spans.iter().map(|&(start, length)| start..start + length).collect();
            intervals.sort_by_key(|interval| interval.start);
            let lanes = pack(intervals.clone(), Range::clone);

            let open_at = |time: i64| intervals.iter().filter(|interval| interval.contains(&time)).count();
            prop_assert_eq!(Some(lanes.len()), (0..50).map(open_at).max());
            prop_assert_eq!(lanes.concat().len(), intervals.len());
            for lane in &lanes {
                prop_assert!(lane.is_sorted_by(|earlier, later| earlier.end <= later.start));
            }
        }
    }
}
