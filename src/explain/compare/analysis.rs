//! The analysis of a whole run, from those of its hosts.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use once_cell::sync::OnceCell;

use super::baseline::{Outlier, Outliers};
use super::failures::Failures;
use super::host::HostAnalysis;
use super::load::Load;
use super::path_ops::PathOp;
use super::run::Run;
use super::sizes::SizeEffect;
use super::slow::{Explainer, SlowStep};
use super::tail::SlowGroup;
use crate::base::time::Time;
use crate::explain::situation::{Situation, State};
use crate::stats::steps::comparable::Kind;
use crate::stats::steps::row::{HostStep, StepRow};
use crate::stats::steps::run::{RunStep, RunSteps};
use crate::stats::steps::table::StepTable;
use crate::stats::summary::note::Note;
use crate::stats::summary::run::HostSummary;

/// A run's situation, its critical paths summed up, its slow steps and its straggler. It displays as findings and tables.
#[derive(Clone, Debug)]
pub struct Analysis {
    pub(crate) hosts: Vec<HostAnalysis>,
    host_indices: HashMap<String, usize>,
    pub(crate) run: RunSteps,
    /// These are made when first asked for.
    table: OnceCell<StepTable>,
    outliers: OnceCell<Outliers>,
    slow_groups: OnceCell<Vec<SlowGroup>>,
    state: OnceCell<State>,
    ops: OnceCell<Vec<PathOp>>,
}

impl Analysis {
    /// Matches the hosts' steps. Their names must differ, as those of [`Hosts`](crate::stats::Hosts) do.
    pub fn new(hosts: Vec<HostAnalysis>) -> Self {
        Self {
            run: RunSteps::sharing(hosts.iter().map(|host| host.steps.clone()).collect()),
            host_indices: hosts.iter().enumerate().map(|(index, host)| (host.summary.host.clone(), index)).collect(),
            hosts,
            table: OnceCell::new(),
            outliers: OnceCell::new(),
            slow_groups: OnceCell::new(),
            state: OnceCell::new(),
            ops: OnceCell::new(),
        }
    }

    pub(crate) fn whole(&self) -> Run<'_> {
        Run { hosts: &self.hosts, steps: &self.run }
    }

    /// What sort of trouble the run is in, if any.
    pub fn situation(&self) -> Situation {
        self.state().situation
    }

    pub(super) fn state(&self) -> &State {
        self.state.get_or_init(|| State::of(self.whole(), self.groups()))
    }

    /// The steps that failed, by kind and status, the most first.
    pub fn failures(&self) -> Vec<Failures> {
        Failures::all(self.whole())
    }

    /// The outliers, the largest excess first.
    pub fn slow_steps(&self) -> Vec<SlowStep> {
        Explainer::explain_all(self.whole(), self.judged(), self.outliers()).collect()
    }

    /// All [slow steps](Self::slow_steps) by their largest cause, the worst first. The excess of steps that waited for
    /// an op counts for that op, so the steps that it slowed directly come before them.
    pub fn slow_groups(&self) -> Vec<SlowGroup> {
        self.groups().to_vec()
    }

    pub(super) fn groups(&self) -> &[SlowGroup] {
        self.slow_groups.get_or_init(|| SlowGroup::all(self.whole(), self.judged()))
    }

    fn judged(&self) -> &Outliers {
        self.outliers.get_or_init(|| Outliers::of(&self.run))
    }

    /// The largest excess first.
    pub(crate) fn outliers(&self) -> &[Outlier] {
        &self.judged().all
    }

    /// Why one step was slow. `None` if it is no outlier.
    #[cfg(feature = "cli")]
    pub(crate) fn explain(&self, step: RunStep) -> Option<SlowStep> {
        let outlier = self.outliers().iter().find(|outlier| outlier.position == step.position)?;
        Some(self.explainer().explain(*outlier))
    }

    #[cfg(feature = "export")]
    pub(crate) fn explainer(&self) -> Explainer<'_> {
        Explainer::new(self.whole(), self.judged())
    }

    /// The argument that the time of steps of this kind follows.
    pub(crate) fn size_effect(&self, kind: &str) -> Option<&SizeEffect> {
        let index = self.kinds().binary_search_by_key(&kind, |kind| &kind.name).ok()?;
        Some(&self.judged().baselines[index].peers.as_ref()?.effect)
    }

    /// The steps, side by side over the hosts. The first call makes a row of each.
    pub fn steps(&self) -> &StepTable {
        self.table.get_or_init(|| self.run.table(self.run.shared(), self.run.unshared()))
    }

    /// How much of its host a step used.
    pub fn load(&self, step: &HostStep) -> Load {
        self.host_indices.get(&step.host).and_then(|index| self.hosts[*index].load(step.id)).unwrap_or_default()
    }

    /// The same, on its slowest host.
    pub(crate) fn load_of(&self, step: RunStep) -> Load {
        let (host, position) = self.whole().locate(step.position);
        host.load_at(position)
    }

    pub(crate) fn has_several_hosts(&self) -> bool {
        self.hosts.len() > 1
    }

    /// The steps that can be compared, by kind, each kind's from the fastest to the slowest. Those are the shared ones
    /// that are whole; or, of a kind that has none such, any that finished.
    pub fn comparable_steps(&self) -> BTreeMap<&str, Vec<&StepRow>> {
        let rows_of = |kind: &Kind| kind.steps.iter().map(|step| self.steps().row(step.position)).collect();
        self.kinds().iter().map(|kind| (kind.name.as_str(), rows_of(kind))).collect()
    }

    /// The same, without rows.
    pub(crate) fn kinds(&self) -> &[Kind] {
        self.run.kinds()
    }

    /// The kind with the most time first.
    pub(crate) fn kinds_by_time(&self) -> Vec<&Kind> {
        let mut kinds: Vec<_> = self.kinds().iter().collect();
        kinds.sort_by_cached_key(|kind| Reverse(kind.durations().sum::<Time>()));
        kinds
    }

    /// Ops by the time that they are [owed](PathOp::owed) on the paths of every step of every host, the most first.
    pub fn ops(&self) -> Vec<PathOp> {
        self.path_ops().to_vec()
    }

    pub(crate) fn path_ops(&self) -> &[PathOp] {
        self.ops.get_or_init(|| PathOp::all(&self.hosts))
    }

    /// What the traces lack, what was left out, and any rule that had to be assumed.
    pub(crate) fn typed_notes(&self) -> Vec<Note<'_>> {
        let summaries = self.hosts.iter().map(|host| &host.summary);
        let mut notes = Vec::from_iter(HostSummary::period_note(summaries.clone()));
        notes.extend(HostSummary::warning_notes(summaries));
        notes.extend(self.run.typed_notes());
        if self.hosts.iter().any(|host| host.paths.infers_waits) {
            notes.push(Note::InferredWaits);
        }
        notes
    }
}
