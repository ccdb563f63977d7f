//! The durations of an op, for percentiles.

use super::Time;

/// Past this many different durations, they are rounded down to `KEPT_BITS`, which is within 0.1%. So a thousand hosts
/// take no more room than one, and the result does not depend on their order.
const MOST_EXACT: usize = 1 << 16;
const KEPT_BITS: u32 = 11;

/// Each duration with how often it occurred, ascending.
#[derive(Clone, Debug, Default)]
pub struct Durations {
    counts: Vec<(i64, u64)>,
    is_rounded: bool,
}

impl Durations {
    pub fn of(mut all: Vec<i64>) -> Self {
        all.sort_unstable();
        Self { counts: all.chunk_by(i64::eq).map(|same| (same[0], same.len() as u64)).collect(), is_rounded: false }
    }

    pub fn merge(&mut self, other: Self) {
        self.counts.extend(other.counts);
        self.counts.sort();
        self.join_equal();
        self.is_rounded |= other.is_rounded || self.counts.len() > MOST_EXACT;
        if self.is_rounded {
            for (duration, _) in &mut self.counts {
                *duration &= -1 << (64 - KEPT_BITS).saturating_sub(duration.leading_zeros());
            }
            self.join_equal();
        }
    }

    fn join_equal(&mut self) {
        self.counts.dedup_by(|next, kept| {
            kept.1 += if next.0 == kept.0 { next.1 } else { 0 };
            next.0 == kept.0
        });
    }

    /// By nearest rank: the least duration that `percent` of all are no longer than.
    pub fn percentile(&self, percent: u64) -> Option<Time> {
        let rank = (self.counts.iter().map(|(_, count)| count).sum::<u64>() * percent).div_ceil(100);
        let mut seen = 0;
        let reaches_rank = |(_, count): &&(i64, u64)| {
            seen += count;
            seen >= rank
        };
        self.counts.iter().find(reaches_rank).map(|(duration, _)| Time::from_ps(*duration))
    }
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
        assert!(all.counts.len() < 10_000);
        let median = all.percentile(50).unwrap().ps();
        assert!((99_900_000..=100_000_000).contains(&median), "{median}");
    }
}
