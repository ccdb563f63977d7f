//! From ticks to picoseconds.
//!
//! The counter may restart or jump, as after a suspend. The anchors show where: they fall into epochs, in each of which
//! the counter kept step with the steady clock.

use crate::record::recording::Recording;
use std::ops::RangeInclusive;

use traceme_core::__runtime::Anchor;

const DAY_NS: u64 = 24 * 3600 * 1_000_000_000;
/// A trace's times must fit 53 days, so in a longer capture they count from this long before its end.
const LONGEST_NS: u64 = 50 * DAY_NS;
const LATEST_NS: i64 = (LONGEST_NS + DAY_NS) as i64;

/// Two anchors are in one epoch if the two clocks agree on the time between them to within the sum of these.
const RATE_TOLERANCE: f64 = 0.02;
const JITTER_NS: f64 = 1e6;
/// Over less time than this, the anchors give a worse rate than the nominal one.
const SHORTEST_MEASURE_NS: u64 = 100_000;

/// Only the latest are searched. A recording with more is nonsense, and must not take long.
const MOST_EPOCHS: usize = 256;

pub const PS_PER_NS: i64 = 1000;

#[derive(Clone, Copy)]
struct Epoch {
    /// Its last anchor. Nanoseconds count from the trace's origin.
    ticks: u64,
    ns: f64,
    ns_per_tick: f64,
    /// It began no sooner than the one before was last seen, and was over when the next was first seen.
    earliest_ns: f64,
    latest_ns: f64,
}

impl Epoch {
    #[inline(always)]
    fn ns(&self, ticks: u64) -> f64 {
        self.ns + ticks.wrapping_sub(self.ticks) as i64 as f64 * self.ns_per_tick
    }
}

/// An anchor in the trace's time.
struct PlacedAnchor {
    steady_ns: u64,
    ps: i64,
    /// The same, but negative before the origin, and never less than the anchor before has.
    rising_ns: f64,
}

pub struct Timebase {
    /// At least one.
    epochs: Vec<Epoch>,
    /// In order.
    anchors: Vec<PlacedAnchor>,
    pub origin_unix_ns: u64,
    /// The end of the recording.
    pub end: i64,
    pub is_snapshot: bool,
    /// From the origin to the end, by the steady clock.
    pub steady_span: RangeInclusive<u64>,
    /// Events that lie wholly outside it are left out.
    pub period: RangeInclusive<i64>,
}

/// The time by the steady clock from which the recording's trace counts.
pub fn origin_ns(recording: &Recording) -> u64 {
    recording.started.steady_ns.max(recording.until.steady_ns.saturating_sub(LONGEST_NS))
}

/// Whole nanoseconds, which leaves the picoseconds for putting tied events in order.
#[inline(always)]
fn to_ps(ns: f64) -> i64 {
    ((ns + 0.5) as i64).clamp(0, LATEST_NS) * PS_PER_NS
}

impl Timebase {
    /// `anchors` are those of the recording's segments.
    pub fn new(recording: &Recording, mut anchors: Vec<Anchor>, period: &RangeInclusive<u64>) -> Self {
        let Recording { started, until, nominal_ns_per_tick: nominal, .. } = *recording;
        anchors.retain(|anchor| (started.steady_ns..=until.steady_ns).contains(&anchor.steady_ns));
        anchors.sort_by_key(|anchor| anchor.steady_ns);
        anchors.insert(0, started);
        anchors.push(until);

        let origin_ns = origin_ns(recording);
        let since_origin = |anchor: &Anchor| anchor.steady_ns.wrapping_sub(origin_ns) as i64 as f64;

        let runs: Vec<&[Anchor]> = anchors.chunk_by(|earlier, later| keep_step(*earlier, *later, nominal)).collect();
        let mut epochs = Vec::new();
        let mut placed = Vec::new();
        let mut rising_ns = f64::MIN;
        for (index, run) in runs.iter().enumerate() {
            let last = run[run.len() - 1];
            let last_before = index.checked_sub(1).and_then(|before| runs[before].last());
            let first_after = runs.get(index + 1).and_then(|after| after.first());
            let epoch = Epoch {
                ticks: last.ticks,
                ns: since_origin(&last),
                ns_per_tick: measured_rate(run[0], last).unwrap_or(nominal),
                earliest_ns: since_origin(last_before.unwrap_or(&started)) - JITTER_NS,
                latest_ns: first_after.map_or(f64::INFINITY, since_origin) + JITTER_NS,
            };
            epochs.push(epoch);
            for anchor in *run {
                let ns = epoch.ns(anchor.ticks);
                rising_ns = rising_ns.max(ns);
                placed.push(PlacedAnchor { steady_ns: anchor.steady_ns, ps: to_ps(ns), rising_ns });
            }
        }
        let mut timebase = Self {
            epochs,
            anchors: placed,
            origin_unix_ns: recording.started_unix_ns.saturating_add(origin_ns - started.steady_ns),
            end: to_ps(since_origin(&until)),
            is_snapshot: recording.is_snapshot,
            steady_span: origin_ns..=until.steady_ns,
            period: 0..=i64::MAX,
        };
        timebase.period = timebase.ps_of_steady(*period.start())..=timebase.ps_of_steady(*period.end());
        timebase
    }

    pub fn has_jumps(&self) -> bool {
        self.epochs.len() > 1
    }

    /// `not_before` is a time that is known to have passed. It decides between epochs that both had these ticks.
    #[inline(always)]
    pub fn ps(&self, ticks: u64, not_before: i64) -> i64 {
        match &self.epochs[..] {
            [only] => to_ps(only.ns(ticks)),
            _ => self.ps_among_epochs(ticks, not_before),
        }
    }

    #[cold]
    fn ps_among_epochs(&self, ticks: u64, not_before: i64) -> i64 {
        let not_before_ns = (not_before / PS_PER_NS) as f64 - JITTER_NS;
        for epoch in self.epochs.iter().rev().take(MOST_EPOCHS).rev() {
            let ns = epoch.ns(ticks);
            if epoch.earliest_ns.max(not_before_ns) <= ns && ns <= epoch.latest_ns {
                return to_ps(ns);
            }
        }
        not_before
    }

    /// For a range's start or end, which is cut to the trace. It goes by the anchors on both sides, so that times keep
    /// their order, and ranges that nest or touch still do.
    pub fn ps_of_given(&self, steady_ns: u64) -> i64 {
        let following = self.anchors.partition_point(|anchor| anchor.steady_ns <= steady_ns);
        let Some(before) = self.anchors[..following].last() else { return 0 };
        let Some(after) = self.anchors.get(following) else { return self.end };
        let share = steady_ns.abs_diff(before.steady_ns) as f64 / after.steady_ns.abs_diff(before.steady_ns) as f64;
        to_ps(before.rising_ns + share * (after.rising_ns - before.rising_ns)).min(self.end)
    }

    /// By way of the nearest anchor, as the system may have slewed the steady clock since the start.
    pub fn ps_of_steady(&self, steady_ns: u64) -> i64 {
        to_ps(self.ns_of_steady(steady_ns) as f64)
    }

    /// The same, and negative before the trace's origin.
    pub fn ns_of_steady(&self, steady_ns: u64) -> i64 {
        let following = self.anchors.partition_point(|anchor| anchor.steady_ns <= steady_ns);
        let before = &self.anchors[following.saturating_sub(1)];
        let nearest = match self.anchors.get(following) {
            Some(after) if after.steady_ns - steady_ns < steady_ns.abs_diff(before.steady_ns) => after,
            _ => before,
        };
        let offset_ns = i128::from(steady_ns) - i128::from(nearest.steady_ns);
        (i128::from(nearest.ps / PS_PER_NS) + offset_ns).clamp((-LATEST_NS).into(), LATEST_NS.into()) as i64
    }
}

fn keep_step(earlier: Anchor, later: Anchor, nominal: f64) -> bool {
    let by_clock = later.steady_ns.saturating_sub(earlier.steady_ns) as f64;
    let by_counter = later.ticks.wrapping_sub(earlier.ticks) as i64 as f64 * nominal;
    (by_counter - by_clock).abs() <= by_clock * RATE_TOLERANCE + JITTER_NS
}

fn measured_rate(first: Anchor, last: Anchor) -> Option<f64> {
    let elapsed_ns = last.steady_ns.saturating_sub(first.steady_ns);
    let is_long_enough = elapsed_ns >= SHORTEST_MEASURE_NS && last.ticks > first.ticks;
    is_long_enough.then(|| elapsed_ns as f64 / (last.ticks - first.ticks) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND_NS: u64 = 1_000_000_000;

    /// Of a counter that is said to tick twice a nanosecond.
    fn timebase(start_ticks: u64, stop_ticks: u64, elapsed_ns: u64) -> Timebase {
        let recording = Recording {
            started: Anchor { ticks: start_ticks, steady_ns: 7 },
            until: Anchor { ticks: stop_ticks, steady_ns: 7 + elapsed_ns },
            nominal_ns_per_tick: 0.5,
            ..Recording::default()
        };
        Timebase::new(&recording, Vec::new(), &(0..=u64::MAX))
    }

    #[test]
    fn anchors_correct_a_counter_that_runs_100_ppm_fast() {
        let timebase = timebase(1000, 1000 + 2_000_200_000, SECOND_NS);
        assert_eq!(timebase.ps(1000 + 1_000_100_000, 0), 500_000_000_000);
        assert!(!timebase.has_jumps());
    }

    #[test]
    fn ticks_on_each_side_of_a_restart_count_from_their_own_anchor() {
        let timebase = timebase(100 * SECOND_NS, 4000, SECOND_NS);
        assert_eq!(timebase.ps(100 * SECOND_NS + 200, 0), 100_000);
        assert_eq!(timebase.ps(2000, 0), 1_000_000_000_000 - 1_000_000);
        assert!(timebase.has_jumps());
    }

    #[test]
    fn a_counter_that_ran_on_through_a_suspend_stretches_nothing() {
        let after_an_hour = 2 * 3600 * SECOND_NS;
        let timebase = timebase(0, after_an_hour, SECOND_NS);
        assert_eq!(timebase.ps(200, 0), 100_000);
        assert_eq!(timebase.ps(after_an_hour - 2000, 0), 1_000_000_000_000 - 1_000_000);
    }

    #[test]
    fn a_capture_of_a_year_keeps_its_last_days_exact() {
        let year_ns = 365 * DAY_NS;
        let stop = 2 * year_ns;
        let timebase = timebase(0, stop, year_ns);
        assert_eq!(timebase.ps(stop - 2000, 0) - timebase.ps(stop - 6000, 0), 2_000_000);
        assert_eq!(timebase.ps(0, 0), 0);
    }
}
