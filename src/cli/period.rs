//! The options that choose a part of a trace.

use std::time::Duration;

use clap::Args;

use super::failure::{Failure, Outcome};
use super::inventory;
use super::moment::Moment;
use crate::Period;
use crate::base::time::Time;
use crate::base::time_of_day::{TimeOfDay, TimeRange};
use crate::stats::Hosts;

#[derive(Args)]
pub struct PeriodArgs {
    /// Only the end of each trace, such as its last 5s
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, conflicts_with_all = ["since", "until"])]
    last: Option<Duration>,
    /// Only events that end at this time or later: a time of day in UTC, such as 14:02:07, or 1.5s from the trace's start
    #[arg(long, value_name = "TIME")]
    since: Option<Moment>,
    /// Only events that start at this time or earlier
    #[arg(long, value_name = "TIME")]
    until: Option<Moment>,
}

/// A period by the wall clock.
#[derive(Clone, Copy)]
struct Bounds {
    since: Option<Time>,
    until: Option<Time>,
}

impl Bounds {
    fn overlap(self, range: TimeRange) -> bool {
        self.since.is_none_or(|since| since <= range.end) && self.until.is_none_or(|until| range.start <= until)
    }

    fn nothing_there(self, what_there_is: &str) -> Failure {
        let since = self.since.map(|time| format!(" from {:#}", TimeOfDay(time))).unwrap_or_default();
        let until = self.until.map(|time| format!(" until {:#}", TimeOfDay(time))).unwrap_or_default();
        Failure::Request(format!("there are no events{since}{until} UTC; {what_there_is}"))
    }
}

impl PeriodArgs {
    pub fn is_everything(&self) -> bool {
        self.last.is_none() && self.since.is_none() && self.until.is_none()
    }

    /// Cuts the hosts to the period. Flight recorders then have their dumps of that time read too, as they do for `is_search`.
    pub fn apply(&self, mut hosts: Hosts, is_search: bool) -> Outcome<Hosts> {
        let recorded = inventory::time_range(&hosts).filter(|_| is_search || !self.is_everything());
        let is_by_the_clock = [self.since, self.until].into_iter().flatten().any(Moment::is_by_the_clock);
        if recorded.is_none() && !is_by_the_clock {
            return Ok(hosts.during(&self.counted_from_start())?);
        }
        let whole = wall_clock_range(&hosts)?;
        let bounds = self.bounds(whole.start, recorded.unwrap_or(whole))?;
        let mut start = whole.start;
        if recorded.is_some() {
            hosts.search(|label| bounds.overlap(label.held));
            if hosts.list().is_empty() {
                return Err(bounds.nothing_there(&what_is_kept_near(&hosts, bounds)));
            }
            start = wall_clock_range(&hosts)?.start;
        } else if !bounds.overlap(whole) {
            return Err(bounds.nothing_there(&format!("the trace is from {whole}")));
        }
        let from_start = |time: Time| Duration::from_nanos((time - start).ns().clamp(0, u64::MAX.into()) as u64);
        let mut period = Period::default();
        if let Some(since) = bounds.since {
            period = period.since(from_start(since));
        }
        if let Some(until) = bounds.until {
            period = period.until(from_start(until));
        }
        Ok(hosts.during(&period)?)
    }

    fn counted_from_start(&self) -> Period {
        let mut period = Period::default();
        if let Some(length) = self.last {
            period = period.last(length);
        }
        if let Some(Moment::FromStart(time)) = self.since {
            period = period.since(time);
        }
        if let Some(Moment::FromStart(time)) = self.until {
            period = period.until(time);
        }
        period
    }

    fn bounds(&self, start: Time, held: TimeRange) -> Outcome<Bounds> {
        let unix_time = |moment: Moment| moment.unix_time(start, held);
        let since = self.since.map(unix_time).or(self.last.map(|length| held.end - length.into()));
        let until = self.until.map(unix_time);
        if let Some((since, until)) = since.zip(until).filter(|(since, until)| until < since) {
            let (since, until) = (TimeOfDay(since), TimeOfDay(until));
            return Err(Failure::Request(format!(
                "the time range ends at {until:#}, before it starts at {since:#} UTC"
            )));
        }
        Ok(Bounds { since, until })
    }

    /// As they would be typed.
    pub fn to_arguments(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        for (option, moment) in
            [("--last", self.last.map(Moment::FromStart)), ("--since", self.since), ("--until", self.until)]
        {
            let text = match moment {
                None => continue,
                Some(Moment::FromStart(time)) => humantime::format_duration(time).to_string(),
                Some(Moment::Unix(time)) => TimeOfDay(time).seen_from(Time::ZERO),
                Some(Moment::Daily(time)) => TimeOfDay(time + Duration::from_secs(24 * 3600).into()).to_string(),
            };
            arguments.push(format!("{option}={text}"));
        }
        arguments
    }
}

/// From the start of the earliest host to the end of the latest.
fn wall_clock_range(hosts: &Hosts) -> Outcome<TimeRange> {
    let mut ranges = Vec::new();
    for (host, time) in hosts.list().iter().zip(hosts.times()?) {
        let Some(start) = time.start_unix_ns.map(Time::from_ns) else {
            let path = host.path.display();
            return Err(Failure::Request(format!(
                "{path} has no wall-clock time; count from its start, as in --since 1.5s"
            )));
        };
        ranges.push(TimeRange { start, end: start + time.length.into() });
    }
    Ok(ranges.into_iter().reduce(TimeRange::with).ok_or(crate::Error::NoTrace)?)
}

/// For a period that lies between the files of flight recorders.
fn what_is_kept_near(hosts: &Hosts, bounds: Bounds) -> String {
    let distance = |held: &TimeRange| match (bounds.since, bounds.until) {
        (Some(since), _) if held.end < since => since - held.end,
        (_, until) => held.start - until.unwrap_or(held.start),
    };
    let held = hosts.recorded.iter().filter_map(|file| Some(file.label.as_ref()?.held));
    let nearest = held.min_by_key(distance).map(|held| format!(", and the nearest is from {held}")).unwrap_or_default();
    format!("beyond its ring, a flight recorder keeps only examples of what went wrong{nearest}")
}
