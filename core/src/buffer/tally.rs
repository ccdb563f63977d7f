//! Counts that belong to one capture.

use std::sync::atomic::Ordering::Relaxed;

use crate::platform::{AtomicU64, zeroed_struct};

zeroed_struct! {
    /// A count that ignores threads which have not yet noticed that their capture is over. It has the low bits of the
    /// capture's number above it.
    #[repr(align(128))]
    pub struct Tally {
        word: AtomicU64,
    }
}

impl Tally {
    const COUNT_BITS: u32 = 48;

    fn zero(capture: u32) -> u64 {
        u64::from(capture) << Self::COUNT_BITS
    }

    pub fn reset(&self, capture: u32) {
        // A swap, as loom cannot order a plain store against a slow thread's update.
        self.word.swap(Self::zero(capture), Relaxed);
    }

    /// Returns the count before, or `None` if `capture` is over or `change` refuses.
    pub fn update(&self, capture: u32, change: impl Fn(u64) -> Option<u64>) -> Option<u64> {
        let zero = Self::zero(capture);
        let update = |word: u64| {
            let is_current = word >> Self::COUNT_BITS == zero >> Self::COUNT_BITS;
            if is_current { Some(zero + change(word - zero)?) } else { None }
        };
        let before = self.word.fetch_update(Relaxed, Relaxed, update).ok()?;
        Some(before - zero)
    }

    pub fn add_one(&self, capture: u32) -> Option<u64> {
        self.update(capture, |count| Some(count + 1))
    }

    pub fn subtract_one(&self, capture: u32) {
        self.update(capture, |count| count.checked_sub(1));
    }

    pub fn get(&self) -> u64 {
        self.word.load(Relaxed) % (1 << Self::COUNT_BITS)
    }
}
