//! Steps that failed, grouped by their kind and status.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::run::Run;
use super::warnings::Warning;
use crate::base::time::Time;
use crate::stats::steps::run::RunStep;

/// The steps of one kind that have the argument `error = true`, and the same status.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Failures {
    /// Their kind.
    pub kind: String,
    /// Their argument `status`, if they have it.
    pub status: Option<String>,
    /// How many there are.
    pub count: u64,
    /// The name of the first.
    pub first: String,
    /// The Unix time at which that began, if the trace says.
    #[cfg_attr(feature = "serde", serde(rename = "first_start_unix_ns"))]
    pub first_start_time: Option<Time>,
    /// Up to three different warnings and errors that it logged.
    pub warnings: Vec<Warning>,
}

impl Failures {
    pub(crate) fn of_step(run: Run, step: RunStep) -> Self {
        let (host, position) = run.locate(step.position);
        Self {
            kind: step.kind().into(),
            status: status_of(step),
            count: 1,
            first: step.name().into(),
            first_start_time: step.slowest().start_time(),
            warnings: host.warnings.of_step(position),
        }
    }

    /// The most steps first.
    pub(super) fn all(run: Run) -> Vec<Self> {
        let mut groups = BTreeMap::new();
        for step in run.steps.kinds().iter().flat_map(|kind| &kind.failed).map(|position| run.steps.get(*position)) {
            let group = groups.entry((step.kind(), status_of(step)));
            group.and_modify(|group: &mut Self| group.count += 1).or_insert_with(|| Self::of_step(run, step));
        }
        let mut groups = Vec::from_iter(groups.into_values());
        groups.sort_by_key(|group| Reverse(group.count));
        groups
    }
}

fn status_of(step: RunStep) -> Option<String> {
    step.slowest().arguments().find(|(key, _)| *key == "status").map(|(_, status)| status.to_string())
}
