//! Reading the same period of every host.

use std::time::Duration;

use super::list::{Host, Hosts};
use crate::trace::files::label::Label;
use crate::{Period, Profile, Result};

/// When a host's whole trace was recorded.
pub struct HostTime {
    /// The trace's start, if it has wall-clock time.
    pub start_unix_ns: Option<i64>,
    pub length: Duration,
}

impl HostTime {
    pub fn of(profile: &Profile) -> Self {
        let whole = profile.trace.extent();
        let start_unix_ns = profile.trace.origin_ns.map(|origin_ns| origin_ns - whole.lead_ns);
        Self { start_unix_ns, length: whole.length }
    }

    fn of_label(label: &Label) -> Self {
        let length = Duration::from_nanos(label.whole.length().ns().max(0) as u64);
        Self { start_unix_ns: Some(label.whole.start.ns() as i64), length }
    }
}

impl Host {
    /// Loads as little of the trace as tells where and when it was recorded.
    pub(crate) fn load_least(&self) -> Result<Profile> {
        (self.read)(&self.path, &Period::default().until(Duration::ZERO))
    }
}

impl Hosts {
    /// Loads only this period of each host, as [`Profile::load_period`] does.
    ///
    /// `since` and `until` count from the start of the earliest host, by the hosts' wall clocks. `last` counts from
    /// each host's own end. It is an error, once they are loaded, if no host has an event in the period.
    ///
    /// # Errors
    ///
    /// If the period ends before it starts, or a file that had to be read for its start cannot be.
    pub fn during(mut self, period: &Period) -> Result<Self> {
        if self.hosts.len() > 1 && period.counts_from_start() {
            let run_length = self.set_delays()?;
            period.check(run_length)?;
        }
        for host in &mut self.hosts {
            host.period = period.for_later_start(host.delay);
        }
        Ok(self)
    }

    /// Sets each host's `delay`. Returns the time from the earliest start to the latest end.
    fn set_delays(&mut self) -> Result<Duration> {
        let times = self.times()?;
        let run_start = times.iter().filter_map(|time| time.start_unix_ns).min();
        let mut run_length = Duration::ZERO;
        for (host, time) in self.hosts.iter_mut().zip(times) {
            if let (Some(start), Some(run_start)) = (time.start_unix_ns, run_start) {
                host.delay = Duration::from_nanos(start.abs_diff(run_start));
            }
            run_length = run_length.max(host.delay + time.length);
        }
        Ok(run_length)
    }

    /// Reads when each host was recorded, in the hosts' order. It holds one trace at a time.
    pub(crate) fn times(&self) -> Result<Vec<HostTime>> {
        let mut times = Vec::new();
        for host in &self.hosts {
            times.push(match &host.label {
                Some(label) => HostTime::of_label(label),
                None => HostTime::of(&host.load_least()?),
            });
        }
        Ok(times)
    }
}
