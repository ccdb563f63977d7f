//! The median and percentiles, as every table, finding and chart takes them.
//!
//! They are by nearest rank, so each is a value that occurred: the median of 1, 2, 3 and 10 ms is 2 ms, and the
//! median step is a step that can be shown.

use crate::base::time::Time;

/// The percentile that the median is.
pub const MEDIAN: u64 = 50;

/// Turns a median absolute deviation into a normal distribution's standard deviation: 1.4826, in ten-thousandths.
const DEVIATION_SCALE: i128 = 14_826;

/// Among `count` ascending values, the index of the least that `percent` of them do not exceed.
pub fn index(count: u64, percent: u64) -> u64 {
    let rank = (count * percent).div_ceil(100);
    rank.saturating_sub(1)
}

/// The median of ascending values. Of an even number, it is the lower of the middle two.
pub fn median<T: Copy>(sorted: &[T]) -> Option<T> {
    let middle = index(sorted.len() as u64, MEDIAN);
    sorted.get(middle as usize).copied()
}

/// Where some times lie, and how much they differ, by measures that outliers do not move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Distribution {
    pub median: Time,
    /// The distance from the median that more than half of the times are within, scaled to a standard deviation.
    pub spread: Time,
}

impl Distribution {
    /// Of times in any order. Without any, both figures are zero.
    pub fn of(mut times: Vec<Time>) -> Self {
        if times.is_empty() {
            return Self::default();
        }
        let count = times.len();
        let median = *times.select_nth_unstable(index(count as u64, MEDIAN) as usize).1;
        for time in &mut times {
            *time = (*time - median).abs();
        }
        // Exactly half would not do: times of 1, 1, 5 and 5 would have no spread.
        let deviation = *times.select_nth_unstable(count / 2).1;
        Self::new(median, deviation)
    }

    /// The same for `count` ascending times, without a look at each.
    pub fn of_sorted(count: usize, time: impl Fn(usize) -> Time) -> Self {
        if count == 0 {
            return Self::default();
        }
        let median = time(index(count as u64, MEDIAN) as usize);
        // The times nearest to the median are neighbours. This finds the first of them by bisection.
        let last_of = |first: usize| time(first + count / 2);
        let (mut low, mut high) = (0, count - count / 2 - 1);
        while low < high {
            let first = low.midpoint(high);
            if median - time(first) > last_of(first + 1) - median { low = first + 1 } else { high = first }
        }
        Self::new(median, (median - time(low)).max(last_of(low) - median))
    }

    fn new(median: Time, deviation: Time) -> Self {
        Self { median, spread: Time::from_ps(deviation.ps() * DEVIATION_SCALE / 10_000) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::{Distribution, Time};

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn sorted_times_have_the_same_distribution(times in prop::collection::vec(0..20_i64, 0..15)) {
            let mut times = Vec::from_iter(times.into_iter().map(|time| Time::from_ps(time * time * 1000)));
            let of_unsorted = Distribution::of(times.clone());
            times.sort();
            prop_assert_eq!(Distribution::of_sorted(times.len(), |index| times[index]), of_unsorted);
        }
    }
}
