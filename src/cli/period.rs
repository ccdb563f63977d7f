//! The options that choose a part of a trace.

use std::time::Duration;

use crate::Period;
use clap::Args;

#[derive(Args)]
pub struct PeriodArgs {
    /// Only the end of each trace, such as its last 5s
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, conflicts_with_all = ["since", "until"])]
    last: Option<Duration>,
    /// Only events that end at this time or later, counted from the trace's start, such as 1.5s
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    since: Option<Duration>,
    /// Only events that start at this time or earlier
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    until: Option<Duration>,
}

impl PeriodArgs {
    pub fn to_period(&self) -> Period {
        let mut period = Period::default();
        if let Some(length) = self.last {
            period = period.last(length);
        }
        if let Some(time) = self.since {
            period = period.since(time);
        }
        if let Some(time) = self.until {
            period = period.until(time);
        }
        period
    }

    /// As they would be typed.
    pub fn to_arguments(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        for (option, time) in [("--last", self.last), ("--since", self.since), ("--until", self.until)] {
            if let Some(time) = time {
                arguments.push(format!("{option}={}", humantime::format_duration(time)));
            }
        }
        arguments
    }
}
