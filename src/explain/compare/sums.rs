//! Sums of times by small numbers.

use crate::base::time::Time;
use crate::stats::steps::packed::{Packer, Unpacker};

/// In the table of positions, marks a key that has none yet.
const ABSENT: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Sum {
    pub key: u32,
    pub time: Time,
}

/// Sums without hashing, and hands the sums over in time proportional to how many there are.
#[derive(Default)]
pub struct Sums {
    /// For each key, its position in `sums`.
    positions: Vec<u32>,
    sums: Vec<Sum>,
}

impl Sums {
    #[inline(always)]
    pub fn add(&mut self, key: u32, time: Time) {
        if self.positions.len() <= key as usize {
            self.positions.resize(key as usize + 1, ABSENT);
        }
        let position = &mut self.positions[key as usize];
        if *position == ABSENT {
            *position = self.sums.len() as u32;
            self.sums.push(Sum { key, time });
        } else {
            self.sums[*position as usize].time += time;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.sums.is_empty()
    }

    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = Sum> {
        for sum in &self.sums {
            self.positions[sum.key as usize] = ABSENT;
        }
        self.sums.drain(..)
    }

    /// Drains them into `packer`, showing each to `see`.
    #[inline]
    pub fn pack(&mut self, packer: &mut Packer, mut see: impl FnMut(Sum)) {
        packer.number(self.sums.len() as u64);
        for sum in self.drain() {
            packer.number(sum.key.into());
            packer.time(sum.time);
            see(sum);
        }
    }
}

/// What one call of [`Sums::pack`] wrote.
pub fn unpack(unpacker: &mut Unpacker) -> impl Iterator<Item = Sum> {
    (0..unpacker.number()).map(|_| Sum { key: unpacker.number() as u32, time: unpacker.time() })
}
