//! Learns how long a step of one kind usually takes, and so which are slow.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

/// With fewer samples than this, nine tenths of them mean nothing.
pub const FEWEST_SAMPLES: usize = 10;
/// This many are all taken as usual, so that a kind with quick and lengthy steps is known to have both.
pub const FIRST_SAMPLES: usize = 64;

/// A step is slow if it takes twice as long as nine tenths of the usual ones, and this much more. A busy machine may keep
/// any thread from a CPU for a few milliseconds.
const MARGIN: Duration = Duration::from_millis(10);
/// After each such time, older samples count half. If most of its samples were slow, they have become usual.
const MEMORY_NS: u64 = 3600 * 1_000_000_000;
/// Lengths are rounded up by at most 9%.
const BUCKETS_PER_DOUBLING: f64 = 8.0;
/// How many usual steps a dump should have before the slow one: enough for a median and a spread.
const COMPARED_STEPS: usize = 8;

/// When a step ended, on the steady clock, and how long it had taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    pub end_ns: u64,
    pub length: Duration,
}

impl Timing {
    pub fn start_ns(self) -> u64 {
        self.end_ns.saturating_sub(self.length.as_nanos() as u64)
    }
}

/// The usual steps of one kind. Slow ones are not learnt from, so a fault that recurs stays slow.
#[derive(Default)]
pub struct Usual {
    counts_by_bucket: BTreeMap<u32, u64>,
    count: u64,
    /// Since `remembers_since_ns`, the slow samples less the usual ones.
    slow_surplus: i64,
    remembers_since_ns: Option<u64>,
    /// When the latest usual samples began.
    latest_starts_ns: VecDeque<u64>,
}

impl Usual {
    pub fn add(&mut self, sample: Timing) {
        self.forget_old(sample.end_ns);
        let is_slow = self.threshold().is_some_and(|threshold| sample.length > threshold);
        self.slow_surplus += if is_slow { 1 } else { -1 };
        if !is_slow {
            if self.latest_starts_ns.len() == COMPARED_STEPS {
                self.latest_starts_ns.pop_front();
            }
            self.latest_starts_ns.push_back(sample.start_ns());
        }
        if !is_slow || self.count < FIRST_SAMPLES as u64 {
            let bucket = ((sample.length.as_nanos() as f64).log2() * BUCKETS_PER_DOUBLING).ceil() as u32;
            *self.counts_by_bucket.entry(bucket).or_default() += 1;
            self.count += 1;
        }
    }

    fn forget_old(&mut self, now_ns: u64) {
        if now_ns.saturating_sub(*self.remembers_since_ns.get_or_insert(now_ns)) < MEMORY_NS {
            return;
        }
        // A rare kind would otherwise never be learnt, or one slow step would make it be learnt anew.
        if self.slow_surplus >= FEWEST_SAMPLES as i64 {
            self.counts_by_bucket.clear();
        } else if self.count >= 2 * FIRST_SAMPLES as u64 {
            for count in self.counts_by_bucket.values_mut() {
                *count /= 2;
            }
        }
        self.count = self.counts_by_bucket.values().sum();
        self.slow_surplus = self.slow_surplus.clamp(0, FEWEST_SAMPLES as i64 - 1);
        self.remembers_since_ns = Some(now_ns);
    }

    /// `None` until there are enough samples.
    pub fn threshold(&self) -> Option<Duration> {
        if self.count < FEWEST_SAMPLES as u64 {
            return None;
        }
        let mut shorter = 0;
        for (bucket, count) in &self.counts_by_bucket {
            shorter += count;
            if shorter * 10 >= self.count * 9 {
                let length_ns = (f64::from(*bucket) / BUCKETS_PER_DOUBLING).exp2();
                return Some(Duration::from_nanos(length_ns as u64).saturating_mul(2).saturating_add(MARGIN));
            }
        }
        None
    }

    /// The time from which there are enough usual steps to compare a slow one with, or as many as there are.
    pub fn compared_since_ns(&self) -> Option<u64> {
        self.latest_starts_ns.iter().copied().min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND_NS: u64 = 1_000_000_000;

    /// Adds a sample each second of this range, whose length in milliseconds `length_at` gives.
    fn learn(usual: &mut Usual, seconds: std::ops::Range<u64>, length_at: impl Fn(u64) -> u64) {
        for second in seconds {
            usual.add(Timing { end_ns: (second + 1) * SECOND_NS, length: Duration::from_millis(length_at(second)) });
        }
    }

    fn threshold_ms(usual: &Usual) -> Option<u128> {
        usual.threshold().map(|threshold| threshold.as_millis())
    }

    #[test]
    fn the_threshold_follows_the_kind_and_needs_ten_samples() {
        let (mut quick, mut lengthy) = (Usual::default(), Usual::default());
        learn(&mut quick, 0..9, |_| 1);
        assert_eq!(threshold_ms(&quick), None);
        learn(&mut quick, 9..10, |_| 1);
        learn(&mut lengthy, 0..10, |_| 500);
        assert_eq!((threshold_ms(&quick), threshold_ms(&lengthy)), (Some(12), Some(1083)));
    }

    #[test]
    fn cache_misses_are_usual_even_if_the_first_steps_were_all_hits() {
        let mut usual = Usual::default();
        learn(&mut usual, 0..200, |second| if second > 12 && second % 4 == 0 { 50 } else { 1 });
        assert_eq!(threshold_ms(&usual), Some(113));
    }

    #[test]
    fn a_fault_that_strikes_a_third_of_the_steps_is_still_slow_hours_later() {
        let mut usual = Usual::default();
        learn(&mut usual, 0..600, |_| 1);
        learn(&mut usual, 600..20_000, |second| if second % 3 == 0 { 1 + second % 300 } else { 1 });
        assert_eq!(threshold_ms(&usual), Some(12));
    }

    #[test]
    fn a_length_that_most_steps_have_had_for_an_hour_becomes_usual() {
        let mut usual = Usual::default();
        learn(&mut usual, 0..3000, |_| 1);
        learn(&mut usual, 3000..7000, |_| 100);
        assert_eq!(threshold_ms(&usual), Some(12));
        learn(&mut usual, 7000..7300, |_| 100);
        assert_eq!(threshold_ms(&usual), Some(216));
    }

    #[test]
    fn the_steps_to_compare_with_are_the_latest_eight_that_were_not_slow() {
        let mut usual = Usual::default();
        learn(&mut usual, 0..100, |second| if second < 90 { 1 } else { 100 });
        assert_eq!(usual.compared_since_ns(), Some(83 * SECOND_NS - 1_000_000));
    }
}
