//! Time by step, side by side over hosts.

use super::comparable::Outline;
use super::host::HostSteps;
use super::left_out::StepsLeftOut;
use super::row::StepRow;
use super::run::{RunStep, RunSteps};
use crate::stats::summary::note::Note;

/// The steps of a run. Those that hosts do together are matched by kind and number, or if they have no number, by kind
/// and wall-clock time. Requests are pooled: each is a row of its own.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StepTable {
    /// All requests, and the other steps that are on every host which has their kind, in order of their start.
    pub shared: Vec<StepRow>,
    /// The others.
    pub unshared: Vec<StepRow>,
    /// Hosts that have no steps at all, such as a coordinator.
    pub hosts_without_steps: Vec<String>,
    pub(crate) has_several_hosts: bool,
    pub(super) left_out: StepsLeftOut,
}

impl StepTable {
    /// Matches the hosts' steps.
    pub fn new(hosts: Vec<HostSteps>) -> Self {
        let run = RunSteps::new(hosts);
        run.table(run.shared(), run.unshared())
    }

    /// The row at this position among the shared ones and then the others.
    pub(crate) fn row(&self, position: usize) -> &StepRow {
        self.shared.get(position).unwrap_or_else(|| &self.unshared[position - self.shared.len()])
    }

    pub(crate) fn outlines(&self) -> impl Iterator<Item = Outline<'_>> {
        self.shared.iter().chain(&self.unshared).enumerate().map(|(position, row)| Outline {
            kind: &row.kind,
            duration_ps: row.duration.ps() as i64,
            is_shared: position < self.shared.len(),
            is_finished: row.is_finished(),
            is_partial: row.is_partial(),
            has_failed: row.has_failed(),
        })
    }

    /// What the shared steps leave out.
    pub(crate) fn typed_notes(&self) -> Vec<Note<'_>> {
        let unshared = self.unshared.iter().map(|row| row.name.as_str()).collect();
        self.left_out.notes(unshared, self.hosts_without_steps.iter().map(String::as_str).collect())
    }
}

impl RunSteps {
    /// With only these steps.
    pub fn table<'a>(
        &self,
        shared: impl IntoIterator<Item = RunStep<'a>>,
        unshared: impl IntoIterator<Item = RunStep<'a>>,
    ) -> StepTable {
        StepTable {
            shared: shared.into_iter().map(RunStep::to_row).collect(),
            unshared: unshared.into_iter().map(RunStep::to_row).collect(),
            hosts_without_steps: self.hosts_without_steps().map(String::from).collect(),
            has_several_hosts: self.host_count() > 1,
            left_out: self.left_out.clone(),
        }
    }
}
