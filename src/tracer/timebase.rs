//! From ticks to picoseconds.

use crate::record::clock::Anchor;

/// A trace's times must fit 53 days, so in a longer capture they count from this long before its end.
const LONGEST_NS: u64 = 50 * 24 * 3600 * 1_000_000_000;

#[derive(Clone, Copy)]
pub struct Timebase {
    origin_ticks: u64,
    ns_per_tick: f64,
    pub origin_unix_ns: u64,
}

impl Timebase {
    /// The rate comes from the two anchors, which corrects the calibration's error. If they disagree with the
    /// `nominal` rate by far more than that, the counter jumped in between, and they are no guide.
    pub fn new(start: Anchor, stop: Anchor, nominal: f64) -> Self {
        let ticks = stop.ticks.saturating_sub(start.ticks);
        let measured = stop.steady.duration_since(start.steady).as_nanos() as f64 / ticks as f64;
        let ns_per_tick = if (measured / nominal - 1.0).abs() < 0.01 { measured } else { nominal };
        let skipped_ns = ((ticks as f64 * ns_per_tick) as u64).saturating_sub(LONGEST_NS);
        Self {
            origin_ticks: start.ticks + (skipped_ns as f64 / ns_per_tick) as u64,
            ns_per_tick,
            origin_unix_ns: start.unix_ns + skipped_ns,
        }
    }

    /// Whole nanoseconds, which leaves the picoseconds for putting tied events in order.
    #[inline(always)]
    pub fn ps(self, ticks: u64) -> i64 {
        let elapsed = ticks.saturating_sub(self.origin_ticks).min(i64::MAX as u64) as i64;
        ((elapsed as f64 * self.ns_per_tick + 0.5) as i64).min(LONGEST_NS as i64) * 1000
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;

    fn timebase(start_ticks: u64, stop_ticks: u64, elapsed: Duration) -> Timebase {
        let start = Anchor { ticks: start_ticks, steady: Instant::now(), unix_ns: 7 };
        Timebase::new(start, Anchor { ticks: stop_ticks, steady: start.steady + elapsed, ..start }, 0.5)
    }

    #[test]
    fn r10_anchors_correct_a_counter_that_runs_100_ppm_fast() {
        let timebase = timebase(1000, 1000 + 2_000_200_000, Duration::from_secs(1));
        assert_eq!(timebase.ps(1000 + 1_000_100_000), 500_000_000_000);
    }

    #[test]
    fn r10_a_counter_that_stepped_back_keeps_its_nominal_rate() {
        let timebase = timebase(5000, 4000, Duration::from_secs(1));
        assert_eq!([timebase.ps(5200), timebase.ps(10)], [100_000, 0]);
    }

    #[test]
    fn a_capture_of_a_year_keeps_its_last_days_exact() {
        let year = Duration::from_secs(365 * 24 * 3600);
        let stop = 2 * year.as_nanos() as u64;
        let timebase = timebase(0, stop, year);
        assert_eq!(timebase.ps(stop - 2000) - timebase.ps(stop - 6000), 2_000_000);
        assert_eq!(timebase.ps(0), 0);
    }
}
