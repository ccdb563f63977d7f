//! The steady clock's time from a tick, for a thread that asks often. Reading that clock costs as much as two ticks.

use std::cell::Cell;

use crate::platform;

/// A reading serves for this long, so a counter that jumps, as it may in a suspend, misleads for no longer.
const FRESH_NS: u64 = 50_000;
/// The measured rate is good to a thousandth. With this share of it, no result is ahead of the steady clock.
const SLOWER: f64 = 0.99;
const LONGEST_READING_NS: f64 = 1000.0;
const RATE_FRACTION_BITS: u32 = 32;

/// One thread's last reading of both clocks.
pub struct RecentReading {
    ticks: Cell<u64>,
    steady_ns: Cell<u64>,
    /// In fixed point. It is 0 if there is no reading to go by.
    ns_per_tick: Cell<u64>,
}

impl RecentReading {
    pub const fn new() -> Self {
        Self { ticks: Cell::new(0), steady_ns: Cell::new(0), ns_per_tick: Cell::new(0) }
    }

    /// Of a tick that has only just been read. It is behind by under two microseconds.
    #[inline(always)]
    pub fn steady_ns(&self, ticks: u64) -> u64 {
        let rate = self.ns_per_tick.get();
        let elapsed_ns = (u128::from(ticks.wrapping_sub(self.ticks.get())) * u128::from(rate)) >> RATE_FRACTION_BITS;
        if rate != 0 && elapsed_ns < FRESH_NS.into() {
            self.steady_ns.get() + elapsed_ns as u64
        } else {
            self.read(ticks)
        }
    }

    #[cold]
    fn read(&self, ticks_before: u64) -> u64 {
        let ns_per_tick = platform::nominal_ns_per_tick() * SLOWER;
        self.steady_ns.set(platform::steady_ns());
        self.ticks.set(platform::ticks());
        // An interruption between the two would date all that follows too early.
        let is_sharp = self.ticks.get().wrapping_sub(ticks_before) as f64 * ns_per_tick < LONGEST_READING_NS;
        let rate = ns_per_tick * (1_u64 << RATE_FRACTION_BITS) as f64;
        self.ns_per_tick.set(if is_sharp { rate as u64 } else { 0 });
        self.steady_ns.get()
    }
}
