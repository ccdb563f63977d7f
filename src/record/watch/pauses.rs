//! Tells the time in which the process ran from that in which it was stopped, as by a debugger or `SIGSTOP`.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

/// A check may come this much late, beyond one interval, without counting as a pause.
const SLACK_NS: u64 = 5_000_000;

/// The recent periods in which the process was stopped. Times are on the steady clock.
pub struct Pauses {
    interval_ns: u64,
    deadline_ns: u64,
    last_look_ns: Option<u64>,
    /// The pauses within the deadline, latest first.
    recent: VecDeque<Range<u64>>,
}

fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

impl Pauses {
    /// Starts tracking pauses for a thread that checks once per `interval`.
    pub fn new(interval: Duration, deadline: Duration) -> Self {
        Self {
            interval_ns: nanoseconds(interval),
            deadline_ns: nanoseconds(deadline),
            last_look_ns: None,
            recent: VecDeque::new(),
        }
    }

    /// Notes a check. Returns the time one deadline ago, not counting pauses: work begun by then is late.
    pub fn look(&mut self, now_ns: u64) -> Option<u64> {
        // The thread that looks was stopped with the rest. One interval counts as run, so that even a watchdog that is
        // always late gets to its deadline.
        if let Some(last_ns) = self.last_look_ns.replace(now_ns)
            && now_ns - last_ns > 2 * self.interval_ns + SLACK_NS
        {
            self.recent.push_front(last_ns + self.interval_ns..now_ns);
        }
        let mut since_ns = now_ns.checked_sub(self.deadline_ns)?;
        for (index, pause) in self.recent.iter().enumerate() {
            if pause.end <= since_ns {
                self.recent.truncate(index);
                break;
            }
            since_ns = since_ns.checked_sub(pause.end - pause.start)?;
        }
        Some(since_ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each check, the latest start that counts as late with a deadline of 400 ms. Times are in milliseconds.
    fn late_if_begun_by(looks: &[u64]) -> Vec<u64> {
        let mut pauses = Pauses::new(Duration::from_millis(100), Duration::from_millis(400));
        looks.iter().map(|look| pauses.look(look * 1_000_000).unwrap() / 1_000_000).collect()
    }

    #[test]
    fn a_pause_does_not_count_towards_the_deadline() {
        let looks = [1000, 1100, 2000, 2100, 2200, 2300, 2400, 2500];
        assert_eq!(late_if_begun_by(&looks), [600, 700, 800, 900, 1000, 1100, 2000, 2100]);
    }

    #[test]
    fn a_watchdog_that_is_always_late_still_reports() {
        assert_eq!(late_if_begun_by(&[1000, 2000, 3000, 4000, 5000]), [600, 700, 800, 900, 1000]);
    }
}
