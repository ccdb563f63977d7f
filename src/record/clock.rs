//! Raw ticks while recording, and their conversion to time afterwards.

use std::time::{Instant, SystemTime};

use once_cell::sync::OnceCell;
use quanta::Clock;

static CLOCK: OnceCell<Clock> = OnceCell::new();

/// The first call calibrates, which takes about a millisecond.
pub fn calibrated() -> &'static Clock {
    CLOCK.get_or_init(Clock::new)
}

/// For use after `calibrated`, as everything in a capture is.
#[inline(always)]
pub fn now() -> u64 {
    CLOCK.get().map_or(1, Clock::raw)
}

/// One moment by the counter, the system's steady clock and the wall clock.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub ticks: u64,
    pub steady: Instant,
    pub unix_ns: u64,
}

impl Anchor {
    pub fn now() -> Self {
        let clock = calibrated();
        let read = || {
            let (before, steady, after) = (clock.raw(), Instant::now(), clock.raw());
            let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            (after.abs_diff(before), Self { ticks: before.midpoint(after), steady, unix_ns: wall.as_nanos() as u64 })
        };
        // The tightest of a few, as the thread may be interrupted between two reads.
        (0..3).map(|_| read()).fold(read(), |best, next| if next.0 < best.0 { next } else { best }).1
    }
}

/// Nanoseconds per tick, as the clock was calibrated.
pub fn nominal_rate() -> f64 {
    const TICKS: u64 = 1 << 40;
    calibrated().delta_as_nanos(0, TICKS) as f64 / TICKS as f64
}
