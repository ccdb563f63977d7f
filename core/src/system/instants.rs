//! From an `Instant` to the steady clock. Both read the same clock of the system, but an `Instant` hides its number.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// One moment in both forms, no later than any capture's start.
#[derive(Clone, Copy)]
struct Origin {
    instant: Instant,
    steady_ns: u64,
}

static ORIGIN: OnceLock<Origin> = OnceLock::new();

/// Comes before any capture.
pub fn find_origin(steady_ns: fn() -> u64) {
    /// The first readings are slow, and any may be interrupted.
    const TRIES: usize = 16;
    let mut best = Origin { instant: Instant::now(), steady_ns: steady_ns() };
    let mut best_gap = u64::MAX;
    for _ in 0..TRIES {
        let before = steady_ns();
        let instant = Instant::now();
        let after = steady_ns();
        if after.abs_diff(before) < best_gap {
            best = Origin { instant, steady_ns: before.midpoint(after) };
            best_gap = after.abs_diff(before);
        }
    }
    // From the clock's own zero, times before the first capture keep their order.
    if let Some(instant) = best.instant.checked_sub(Duration::from_nanos(best.steady_ns)) {
        best = Origin { instant, steady_ns: 0 };
    }
    ORIGIN.get_or_init(|| best);
}

#[inline(always)]
pub fn steady_ns_of(instant: Instant) -> u64 {
    let Some(origin) = ORIGIN.get() else { return 0 };
    let elapsed = instant.saturating_duration_since(origin.instant);
    u64::try_from(elapsed.as_nanos()).unwrap_or(u64::MAX).saturating_add(origin.steady_ns)
}
