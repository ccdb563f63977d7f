//! What one thread has allocated so far, and which of its bytes are sampled.
//!
//! Its bytes are numbered, and one is picked at random from each run of `SAMPLE_BYTES`. A block stands for that many
//! bytes for each pick in it. So every byte has the same chance, and the picks cannot bunch up.

use std::cell::Cell;

/// At worst 100 MiB are then estimated with a standard error of 5%, so an error of 20% is four times that.
pub const SAMPLE_BYTES: u64 = 256 << 10;

/// The counts wrap.
pub struct Allocated {
    pub count: Cell<u64>,
    pub bytes: Cell<u64>,
    /// The number of the next byte that is picked. It is 0 at first, so the first block comes to `sample`.
    next_pick: Cell<u64>,
    seed: Cell<u64>,
    /// Whether the thread is doing traceme's own work.
    is_paused: Cell<bool>,
}

impl Allocated {
    pub const fn new() -> Self {
        Self {
            count: Cell::new(0),
            bytes: Cell::new(0),
            next_pick: Cell::new(0),
            seed: Cell::new(0),
            is_paused: Cell::new(false),
        }
    }

    /// Nothing is counted until the result is dropped.
    #[inline(always)]
    pub fn pause(&self) -> Pause<'_> {
        Pause { is_paused: &self.is_paused, was_paused: self.is_paused.replace(true) }
    }

    #[inline(always)]
    pub fn is_paused(&self) -> bool {
        self.is_paused.get()
    }

    /// Counts a block. If it returns true, the caller must `sample` it.
    #[inline(always)]
    pub fn add(&self, size: u64) -> bool {
        let bytes = self.bytes.get().wrapping_add(size);
        self.count.set(self.count.get().wrapping_add(1));
        self.bytes.set(bytes);
        bytes > self.next_pick.get()
    }

    /// Returns how many bytes the latest block stands for, which may be none.
    pub fn sample(&self, size: u64, new_seed: impl FnOnce() -> u64) -> u64 {
        if self.seed.get() == 0 {
            self.seed.set(mixed(new_seed()));
        }
        let picks_before = self.picks_below(self.bytes.get().saturating_sub(size));
        let picks = self.picks_below(self.bytes.get());
        self.next_pick.set(self.pick(picks));
        picks.saturating_sub(picks_before).saturating_mul(SAMPLE_BYTES)
    }

    fn pick(&self, run: u64) -> u64 {
        run.wrapping_mul(SAMPLE_BYTES) + mixed(self.seed.get().wrapping_add(run)) % SAMPLE_BYTES
    }

    fn picks_below(&self, byte: u64) -> u64 {
        let run = byte / SAMPLE_BYTES;
        run + u64::from(self.pick(run) < byte)
    }
}

pub struct Pause<'a> {
    is_paused: &'a Cell<bool>,
    was_paused: bool,
}

impl Drop for Pause<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.is_paused.set(self.was_paused);
    }
}

/// The output function of SplitMix64.
fn mixed(number: u64) -> u64 {
    let mut bits = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Allocates the sizes in turn, `rounds` times over, and returns the bytes that the first is estimated to have had.
    fn estimate(seed: u64, sizes: &[u64], rounds: u64) -> u64 {
        let allocated = Allocated::new();
        let mut estimate = 0;
        for (position, size) in (0..rounds).flat_map(|_| sizes.iter().enumerate()) {
            let bytes = if allocated.add(*size) { allocated.sample(*size, || seed) } else { 0 };
            estimate += if position == 0 { bytes } else { 0 };
        }
        estimate
    }

    #[test]
    fn blocks_in_a_row_are_estimated_to_within_one_sample() {
        for size in [24, 100_000, SAMPLE_BYTES, 5 << 20] {
            let rounds = (20 << 20) / size;
            assert!(estimate(size, &[size], rounds).abs_diff(size * rounds) <= SAMPLE_BYTES, "{size}");
        }
    }

    #[test]
    fn blocks_that_keep_time_with_the_sampling_are_estimated_without_bias() {
        const TRUTH: u64 = 100 << 20;
        const KEPT: u64 = 16 << 10;
        let estimates =
            Vec::from_iter((1..=100).map(|seed| estimate(seed, &[KEPT, SAMPLE_BYTES - KEPT], TRUTH / KEPT)));
        assert!(estimates.iter().all(|estimate| estimate.abs_diff(TRUTH) < TRUTH / 5), "{estimates:?}");
        assert!((estimates.iter().sum::<u64>() / 100).abs_diff(TRUTH) < TRUTH / 50, "{estimates:?}");
    }
}
