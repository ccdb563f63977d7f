//! Time by step, side by side over hosts.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::author::Author;
use super::comparable::Outline;
use super::host_steps::HostSteps;
use super::note::Note;
use super::run_steps::RunSteps;
use super::step_row::StepRow;

/// The steps of a run. Hosts' steps are matched by kind and number; those with no number by kind and wall-clock time.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StepTable {
    /// The steps that every host with steps has, in order of their start.
    pub shared: Vec<StepRow>,
    /// The others.
    pub unshared: Vec<StepRow>,
    /// Hosts that have no steps at all, such as a coordinator.
    pub hosts_without_steps: Vec<String>,
    pub(super) left_out: StepsLeftOut,
}

impl StepTable {
    /// Matches the hosts' steps.
    pub fn new(hosts: Vec<HostSteps>) -> Self {
        let run = RunSteps::new(hosts);
        run.table(run.shared(), run.unshared())
    }

    /// The row at this position among the shared ones and then the others.
    pub(super) fn row(&self, position: usize) -> &StepRow {
        self.shared.get(position).unwrap_or_else(|| &self.unshared[position - self.shared.len()])
    }

    pub(super) fn outlines(&self) -> impl Iterator<Item = Outline<'_>> {
        self.shared.iter().chain(&self.unshared).enumerate().map(|(position, row)| Outline {
            kind: &row.kind,
            duration_ps: row.duration.ps() as i64,
            is_shared: position < self.shared.len(),
            is_finished: row.is_finished(),
            is_partial: row.is_partial(),
        })
    }

    /// What the shared steps leave out.
    pub(crate) fn typed_notes(&self) -> Vec<Note<'_>> {
        let unshared = self.unshared.iter().map(|row| row.name.as_str()).collect();
        self.left_out.notes(unshared, self.hosts_without_steps.iter().map(String::as_str).collect())
    }
}

/// Why a table may have fewer steps than its reader expects.
#[derive(Clone, Debug, Default)]
pub struct StepsLeftOut {
    has_steps: bool,
    /// Whether only a period was read.
    is_excerpt: bool,
    pub author: Author,
    /// The kind that most often is only a part of other steps, and how often, unless it is listed too.
    inner_steps: Option<(String, u64)>,
}

impl StepsLeftOut {
    pub fn new(hosts: &[Arc<HostSteps>], is_listed: impl Fn(&str) -> bool) -> Self {
        let mut inner_steps = BTreeMap::<&str, u64>::new();
        for (kind, count) in hosts.iter().flat_map(|host| &host.inner_steps) {
            *inner_steps.entry(kind).or_default() += count;
        }
        let most = inner_steps.into_iter().max_by_key(|(_, count)| *count).filter(|(kind, _)| !is_listed(kind));
        Self {
            has_steps: hosts.iter().any(|host| !host.facts.is_empty()),
            is_excerpt: hosts.iter().any(|host| host.is_excerpt),
            author: hosts.iter().map(|host| host.author).max().unwrap_or_default(),
            inner_steps: most.map(|(kind, count)| (kind.into(), count)),
        }
    }

    pub fn notes<'a>(&'a self, unshared: Vec<&'a str>, hosts_without_steps: Vec<&'a str>) -> Vec<Note<'a>> {
        if !self.has_steps {
            return vec![if self.is_excerpt { Note::NoStepsInPeriod } else { Note::NoSteps(self.author) }];
        }
        let mut notes = Vec::new();
        if !unshared.is_empty() {
            notes.push(Note::UnsharedSteps { names: unshared });
        }
        if !hosts_without_steps.is_empty() {
            notes.push(Note::HostsWithoutSteps { hosts: hosts_without_steps });
        }
        if let Some((kind, count)) = &self.inner_steps {
            notes.push(Note::InnerSteps { kind, count: *count });
        }
        notes
    }
}
