//! When the next round is: often while threads work, seldom while they idle, and never beyond a budget of CPU time.

use std::time::Duration;

/// The pause between rounds while threads are working.
const SHORTEST_PAUSE_NS: u64 = 5_000_000;
/// The longest pause while idle. A wake-up takes up to 60 µs, and an idle process should pay under 0.1% of a core.
const LONGEST_PAUSE_NS: u64 = 500_000_000;
/// While idle, the pause is the idle time so far divided by this, so a scope that spans it is still well sampled.
const IDLE_DIVISOR: u64 = 4;
/// Before an idle pause longer than this, the next event is asked to end it.
const LONGEST_UNWATCHED_PAUSE_NS: u64 = 7_000_000;

/// The sampler may use 1 ns of CPU time in this many, which is 0.9% of a core. In a debug build a round costs several times
/// as much, so it gets five times that, or its readings would be too far apart to explain a step.
const BUDGET_DIVISOR: u64 = if cfg!(debug_assertions) { 22 } else { 111 };
/// The most CPU time that may be saved up, for when many threads start or wake together.
const MOST_CREDIT_NS: i64 = 8_000_000;
/// Threads that are not busy are read only with credit beyond this, which is kept for those that are.
const RESERVE_NS: i64 = 2_000_000;

#[derive(Debug, PartialEq)]
pub struct Pause {
    pub length: Duration,
    pub ends_on_event: bool,
}

/// Schedules rounds within the sampler's CPU budget. Times are on the steady clock.
pub struct Pace {
    credit_ns: i64,
    last_round_ns: u64,
    last_work_ns: u64,
    /// The sampler's own CPU time.
    used_ns: u64,
}

impl Pace {
    pub fn new(now_ns: u64) -> Self {
        Self { credit_ns: MOST_CREDIT_NS, last_round_ns: now_ns, last_work_ns: now_ns, used_ns: 0 }
    }

    /// How long a round may take.
    pub fn spare_ns(&self) -> u64 {
        (self.credit_ns - RESERVE_NS).max(0) as u64
    }

    /// Plans the pause after a round. `used_ns` is the sampler's total CPU time so far.
    pub fn next_pause(&mut self, now_ns: u64, used_ns: u64, is_working: bool) -> Pause {
        let earned_ns = (now_ns - self.last_round_ns) / BUDGET_DIVISOR;
        let spent_ns = used_ns.saturating_sub(self.used_ns);
        self.credit_ns = (self.credit_ns + earned_ns as i64 - spent_ns as i64).min(MOST_CREDIT_NS);
        self.last_round_ns = now_ns;
        self.used_ns = used_ns;
        if is_working {
            self.last_work_ns = now_ns;
        }
        let wanted_ns = ((now_ns - self.last_work_ns) / IDLE_DIVISOR).clamp(SHORTEST_PAUSE_NS, LONGEST_PAUSE_NS);
        let to_repay_ns = self.credit_ns.min(0).unsigned_abs() * BUDGET_DIVISOR;
        Pause {
            length: Duration::from_nanos(wanted_ns.max(to_repay_ns)),
            ends_on_event: to_repay_ns == 0 && wanted_ns > LONGEST_UNWATCHED_PAUSE_NS,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The fraction of a core used, and the last pause, over 100 seconds of rounds that each cost the same.
    fn run(round_ns: u64, is_working: bool) -> (f64, Pause) {
        let mut pace = Pace::new(0);
        let (mut now_ns, mut used_ns) = (0, 0);
        loop {
            now_ns += round_ns;
            used_ns += round_ns;
            let pause = pace.next_pause(now_ns, used_ns, is_working);
            now_ns += pause.length.as_nanos() as u64;
            if now_ns > 100_000_000_000 {
                return (used_ns as f64 / now_ns as f64, pause);
            }
        }
    }

    #[test]
    fn cheap_rounds_come_every_5_ms_and_costly_ones_keep_to_the_budget() {
        assert_eq!(run(30_000, true).1, Pause { length: Duration::from_millis(5), ends_on_event: false });
        let (share, _) = run(3_000_000, true);
        assert!((0.9..1.05).contains(&(share * BUDGET_DIVISOR as f64)), "{share}");
    }

    #[test]
    fn an_idle_process_is_read_seldom_until_its_next_event() {
        assert_eq!(run(60_000, false).1, Pause { length: Duration::from_millis(500), ends_on_event: true });
    }
}
