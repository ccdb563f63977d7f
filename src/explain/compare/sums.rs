//! Sums by small numbers.

use crate::base::time::Time;

/// In the table of positions, marks a key that has none yet.
const ABSENT: u32 = u32::MAX;

/// Sums without hashing, and hands the sums over in time proportional to how many there are.
#[derive(Default)]
pub struct Sums<T = Time> {
    /// For each key, its position in `sums`.
    positions: Vec<u32>,
    sums: Vec<(u32, T)>,
}

impl<T: Default> Sums<T> {
    #[inline(always)]
    pub fn entry(&mut self, key: u32) -> &mut T {
        if self.positions.len() <= key as usize {
            self.positions.resize(key as usize + 1, ABSENT);
        }
        let position = &mut self.positions[key as usize];
        if *position == ABSENT {
            *position = self.sums.len() as u32;
            self.sums.push((key, T::default()));
        }
        &mut self.sums[*position as usize].1
    }

    pub fn is_empty(&self) -> bool {
        self.sums.is_empty()
    }

    /// Each key and its sum, in the order of the keys' first use.
    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = (u32, T)> {
        for (key, _) in &self.sums {
            self.positions[*key as usize] = ABSENT;
        }
        self.sums.drain(..)
    }
}
