//! A run's steps, together with what their hosts kept of them.

use super::host::HostAnalysis;
use crate::base::time::Time;
use crate::stats::steps::run::{RunSteps, StepOnHost};

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub hosts: &'a [HostAnalysis],
    pub steps: &'a RunSteps,
}

impl<'a> Run<'a> {
    /// The host that the step at this position was slowest on, and its position there.
    pub fn locate(self, position: usize) -> (&'a HostAnalysis, usize) {
        let step = self.steps.get(position).slowest();
        (&self.hosts[step.host_position()], step.position())
    }

    /// A time from the run's start as a Unix time, if the step is a request or from a ring or a dump. There, the
    /// time of day is what people go by.
    pub fn time_of_day(self, step: StepOnHost, time: Time) -> Option<Time> {
        let host = &self.hosts[step.host_position()];
        let goes_by_the_clock = host.summary.is_part_of_long_run || host.steps.facts[step.position()].is_request;
        step.start_time().filter(|_| goes_by_the_clock).map(|start_time| start_time + (time - step.start()))
    }
}
