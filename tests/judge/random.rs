//! Random numbers that are the same for a seed on every machine and with every version of every crate.

use std::ops::RangeInclusive;
use std::time::Duration;

/// SplitMix64.
pub struct Random(u64);

impl Random {
    /// A sequence of its own for each list of numbers.
    pub fn new(keys: &[u64]) -> Self {
        let mut random = Self(0);
        for key in keys {
            random.0 = random.next() ^ key;
        }
        random
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = self.0;
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    }

    pub fn number(&mut self, range: RangeInclusive<usize>) -> usize {
        let choices = (range.end() - range.start() + 1) as u64;
        range.start() + (self.next() % choices) as usize
    }

    pub fn micros(&mut self, range: RangeInclusive<usize>) -> Duration {
        Duration::from_micros(self.number(range) as u64)
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.number(1..=100) <= chance
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.number(0..=choices.len() - 1)]
    }

    pub fn weighted<T: Copy>(&mut self, choices: &[(usize, T)]) -> T {
        let total = choices.iter().map(|(weight, _)| weight).sum();
        let mut left = self.number(1..=total);
        for (weight, choice) in choices {
            if left <= *weight {
                return *choice;
            }
            left -= weight;
        }
        unreachable!("the weights add up to the total")
    }
}
