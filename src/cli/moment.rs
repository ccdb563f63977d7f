//! A point in time as it is typed: `1.5s`, `14:02:07` or `2027-01-04T14:02:07+01:00`.

use std::str::FromStr;
use std::time::Duration;

use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use crate::base::time::Time;
use crate::base::time_of_day::TimeRange;

const DAY: Duration = Duration::from_secs(24 * 3600);
const EXPECTED: &str = "give a time from the trace's start, such as 1.5s; a time of day in UTC, such as 14:02:07; or one \
                        with a date or an offset, such as 2027-01-04T15:02:07+01:00";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    FromStart(Duration),
    Unix(Time),
    /// A time of day, as the Unix time that it was on the first day of 1970.
    Daily(Time),
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Ok(duration) = humantime::parse_duration(text) {
            return Ok(Self::FromStart(duration));
        }
        // As `date`, Go and many alerts write it: `2027-01-04 14:02:07 +0000 UTC`.
        let text = text.trim().trim_end_matches("UTC").trim_end().replace(" +", "+").replace(" -", "-");
        if let Some(time) = unix_time(&text) {
            return Ok(Self::Unix(time));
        }
        // Without a colon, `14` and `1402` would pass for times of day.
        let daily = unix_time(&format!("1970-01-01T{text}")).filter(|_| text.contains(':'));
        daily.map(Self::Daily).ok_or(EXPECTED)
    }
}

fn unix_time(text: &str) -> Option<Time> {
    let pieces = Pieces::parse(text).ok()?;
    if pieces.offset().is_none() && pieces.time_zone_annotation().is_some() {
        return None;
    }
    let offset = pieces.to_numeric_offset().unwrap_or(Offset::UTC);
    let timestamp = offset.to_timestamp(pieces.date().to_datetime(pieces.time().unwrap_or_default())).ok()?;
    Some(Time::from_ps(timestamp.as_nanosecond() * 1000))
}

impl Moment {
    pub fn is_by_the_clock(self) -> bool {
        !matches!(self, Self::FromStart(_))
    }

    /// As a Unix time, for traces that begin at `start`. A time of day is its latest within what they hold, or else the
    /// nearest to that.
    pub fn unix_time(self, start: Time, held: TimeRange) -> Time {
        match self {
            Self::FromStart(duration) => start + duration.into(),
            Self::Unix(time) => time,
            Self::Daily(time) => {
                let latest = held.end - Time::from_ps((held.end - time).ps().rem_euclid(Time::from(DAY).ps()));
                let next = latest + DAY.into();
                if held.start - latest <= next - held.end { latest } else { next }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Time {
        unix_time(text).unwrap()
    }

    #[test]
    fn a_time_of_day_is_on_the_day_that_is_nearest_to_the_trace() {
        let held = TimeRange { start: at("2027-01-03T23:50:00Z"), end: at("2027-01-04T00:10:00Z") };
        for (typed, meant) in [
            ("23:55", "2027-01-03T23:55:00Z"),
            ("00:05:30.25", "2027-01-04T00:05:30.25Z"),
            ("00:30", "2027-01-04T00:30:00Z"),
            ("20:00Z", "2027-01-03T20:00:00Z"),
            ("01:05+01:00", "2027-01-04T00:05:00Z"),
            ("2027-01-04 00:05:00 +0000 UTC", "2027-01-04T00:05:00Z"),
            ("2027-01-03T19:05:00-05:00", "2027-01-04T00:05:00Z"),
            ("2027-01-04 00:05", "2027-01-04T00:05:00Z"),
            ("90s", "2027-01-03T23:51:30Z"),
        ] {
            assert_eq!(typed.parse::<Moment>().unwrap().unix_time(held.start, held), at(meant), "{typed}");
        }
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for typed in ["14", "1402", "25:00", "2:05pm", "14:02 CET", "2027-01-04T14:02[Europe/Paris]", ""] {
            assert_eq!(typed.parse::<Moment>(), Err(EXPECTED), "{typed}");
        }
    }
}
