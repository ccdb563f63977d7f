//! Unix times as times of day. They are in UTC, as the names of runs are, so a trace reads the same on every machine.

use std::fmt;
use std::time::{Duration, SystemTime};

use super::time::Time;

/// A Unix time. It displays as `14:02:07.120`, or with `{:#}` as `2027-01-04 14:02:07.120`.
#[derive(Clone, Copy)]
pub struct TimeOfDay(pub Time);

impl TimeOfDay {
    /// Its date and its time.
    fn parts(self) -> (String, String) {
        let since_epoch = Duration::from_nanos(self.0.ns().clamp(0, i64::MAX.into()) as u64);
        let text = humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + since_epoch).to_string();
        let (date, time) = text.trim_end_matches('Z').split_once('T').unwrap_or_default();
        (date.into(), time.into())
    }

    /// As one word that `--since` takes, with its date unless that is the date of `now`.
    pub fn seen_from(self, now: Time) -> String {
        let (date, time) = self.parts();
        if date == Self(now).parts().0 { time } else { format!("{date}T{time}") }
    }
}

impl fmt::Display for TimeOfDay {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (date, time) = self.parts();
        if f.alternate() { write!(f, "{date} {time}") } else { f.write_str(&time) }
    }
}

/// From one Unix time to another. It displays as `2027-01-04 14:02:07.120 to 14:02:24.300 UTC`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeRange {
    pub start: Time,
    pub end: Time,
}

impl TimeRange {
    /// The least that holds both.
    pub fn with(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    pub fn length(self) -> Time {
        self.end - self.start
    }
}

impl fmt::Display for TimeRange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (start, end) = (TimeOfDay(self.start), TimeOfDay(self.end));
        if start.parts().0 == end.parts().0 {
            write!(f, "{start:#} to {end} UTC")
        } else {
            write!(f, "{start:#} to {end:#} UTC")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_repeats_the_date_only_if_that_changes() {
        let start = Time::from_ns(1_769_903_998_250_000_000);
        let range = |seconds| TimeRange { start, end: start + Duration::from_secs(seconds).into() }.to_string();
        assert_eq!(range(1), "2026-01-31 23:59:58.250 to 23:59:59.250 UTC");
        assert_eq!(range(2), "2026-01-31 23:59:58.250 to 2026-02-01 00:00:00.250 UTC");
    }
}
