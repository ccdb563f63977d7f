//! A run's steps, together with what their hosts kept of them.

use super::host::HostAnalysis;
use crate::stats::steps::run::RunSteps;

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
}
