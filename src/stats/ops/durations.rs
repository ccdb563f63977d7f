//! The durations of an op, kept small enough to merge over any number of hosts.

use smallvec::SmallVec;

use crate::base::time::Time;
use crate::stats::percentile;

/// Past this many different durations, they are rounded down to `KEPT_BITS`, which is within 0.1%. So a thousand hosts
/// take no more room than one, and the result does not depend on their order.
const MOST_EXACT: usize = 1 << 16;
const KEPT_BITS: u32 = 11;

/// One duration, in picoseconds, and how often it occurred.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Bucket {
    duration: i64,
    count: u64,
}

/// A histogram of durations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Durations {
    /// By ascending duration.
    buckets: SmallVec<[Bucket; 1]>,
    is_rounded: bool,
}

/// Adds durations to a histogram one by one, in little more room than that needs.
#[derive(Default)]
pub struct DurationCounter {
    uncounted: Vec<i64>,
}

impl DurationCounter {
    /// Fewer are not worth a sort.
    const LEAST_BATCH: usize = 4096;

    #[inline]
    pub fn add(&mut self, duration: i64, counted: &mut Durations) {
        self.uncounted.push(duration);
        if self.uncounted.len() >= Self::LEAST_BATCH && self.uncounted.len() >= 2 * counted.buckets.len() {
            self.count(counted);
        }
    }

    /// Counts those that have been added so far.
    pub fn count(&mut self, counted: &mut Durations) {
        self.uncounted.sort_unstable();
        let same_ones = self.uncounted.chunk_by(i64::eq);
        counted.buckets.extend(same_ones.map(|same| Bucket { duration: same[0], count: same.len() as u64 }));
        counted.settle();
        self.uncounted.clear();
    }
}

impl Durations {
    pub fn of(all: Vec<i64>) -> Self {
        let mut counted = Self::default();
        DurationCounter { uncounted: all }.count(&mut counted);
        counted
    }

    /// Adds the other's exactly. Call [`settle`](Self::settle) after the last.
    pub fn append(&mut self, other: Self) {
        self.buckets.extend_from_slice(&other.buckets);
    }

    /// Puts in order what was appended.
    pub fn settle(&mut self) {
        // A stable sort merges sorted runs in linear time.
        self.buckets.sort_by_key(|bucket| bucket.duration);
        self.join_equal();
    }

    /// Each duration in picoseconds, and how often it occurred.
    pub fn counts(&self) -> impl Iterator<Item = (i64, u64)> {
        self.buckets.iter().map(|bucket| (bucket.duration, bucket.count))
    }

    pub fn merge(&mut self, other: Self) {
        self.is_rounded |= other.is_rounded;
        self.append(other);
        self.settle();
        self.is_rounded |= self.buckets.len() > MOST_EXACT;
        if self.is_rounded {
            for bucket in &mut self.buckets {
                bucket.duration = rounded_down(bucket.duration);
            }
            self.join_equal();
        }
    }

    fn join_equal(&mut self) {
        self.buckets.dedup_by(|next, kept| {
            let is_equal = next.duration == kept.duration;
            if is_equal {
                kept.count += next.count;
            }
            is_equal
        });
    }

    pub fn percentile(&self, percent: u64) -> Option<Time> {
        let count = self.buckets.iter().map(|bucket| bucket.count).sum();
        let index = percentile::index(count, percent);
        let mut seen = 0;
        for bucket in &self.buckets {
            seen += bucket.count;
            if seen > index {
                return Some(Time::from_ps(bucket.duration));
            }
        }
        None
    }
}

/// Clears all but the highest `KEPT_BITS` significant bits.
fn rounded_down(duration: i64) -> i64 {
    let significant_bits = i64::BITS - duration.leading_zeros();
    let cleared_bits = significant_bits.saturating_sub(KEPT_BITS);
    (duration >> cleared_bits) << cleared_bits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_hosts_stay_small_and_within_a_thousandth() {
        let mut all = Durations::default();
        for host in 0..4 {
            all.merge(Durations::of((1..=50_000).map(|index| 1000 * (4 * index - host)).collect()));
        }
        assert!(all.buckets.len() < 10_000);
        let median = all.percentile(percentile::MEDIAN).unwrap().ps();
        assert!((99_900_000..=100_000_000).contains(&median), "{median}");
    }
}
