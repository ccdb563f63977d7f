//! The analysis of a whole run, from those of its hosts.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use once_cell::sync::OnceCell;

use super::host::{HostAnalysis, PathTimes};
use super::load::Load;
use super::parts::PathPart;
use super::slow::Outliers;
use super::tail::SlowGroup;
use crate::base::time::Time;
use crate::explain::path::SegmentKind;
use crate::stats::steps::comparable::Kind;
use crate::stats::steps::row::{HostStep, StepRow};
use crate::stats::steps::run::{RunStep, RunSteps, StepOnHost};
use crate::stats::steps::table::StepTable;
use crate::stats::summary::note::Note;
use crate::stats::summary::run::HostSummary;

/// An op's time on the critical paths of all steps, beside its self time in them. A large op with little time on the
/// paths delays nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct PathOp {
    /// Its name.
    pub name: String,
    /// On the paths, running.
    #[cfg_attr(feature = "serde", serde(rename = "run_ns"))]
    pub run: Time,
    /// On the paths, in a queue.
    #[cfg_attr(feature = "serde", serde(rename = "queued_ns"))]
    pub queued: Time,
    /// On the paths, waiting, and for no recorded work.
    #[cfg_attr(feature = "serde", serde(rename = "wait_ns"))]
    pub wait: Time,
    /// Its self time in all steps, on the paths or not.
    #[cfg_attr(feature = "serde", serde(rename = "self_ns"))]
    pub self_time: Time,
}

impl PathOp {
    /// All of its time on the paths.
    pub fn on_path(&self) -> Time {
        self.run + self.queued + self.wait
    }

    fn add_on_path(&mut self, kind: SegmentKind, time: Time) {
        match kind {
            SegmentKind::Run => self.run += time,
            SegmentKind::Queued => self.queued += time,
            SegmentKind::Wait => self.wait += time,
        }
    }

    fn add(&mut self, other: &Self) {
        self.run += other.run;
        self.queued += other.queued;
        self.wait += other.wait;
        self.self_time += other.self_time;
    }
}

/// A run's critical paths summed up, its slow steps and its straggler. It displays as findings and tables.
#[derive(Clone, Debug)]
pub struct Analysis {
    pub(crate) hosts: Vec<HostAnalysis>,
    host_indices: HashMap<String, usize>,
    pub(crate) run: RunSteps,
    /// These are made when first asked for.
    table: OnceCell<StepTable>,
    pub(super) outliers: OnceCell<Outliers>,
    pub(super) slow_groups: OnceCell<Vec<SlowGroup>>,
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
        }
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
        self.host_of(step.slowest()).load_at(step.slowest().position())
    }

    pub(super) fn host_of(&self, step: StepOnHost) -> &HostAnalysis {
        &self.hosts[step.host_position()]
    }

    pub(crate) fn has_several_hosts(&self) -> bool {
        self.hosts.len() > 1
    }

    /// What the step's critical path consists of, on its slowest host.
    pub(crate) fn path_times(&self, step: RunStep) -> PathTimes<'_> {
        self.host_of(step.slowest()).path_times(step.slowest().position())
    }

    /// The steps that can be compared, by kind, each kind's from the fastest to the slowest. Those are the ones that
    /// every host has whole; or, of a kind that has none such, any that finished.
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

    /// Ops by their time on the critical paths of every step of every host, the most first.
    pub fn ops(&self) -> Vec<PathOp> {
        let mut by_name = HashMap::<&str, PathOp>::default();
        for host in &self.hosts {
            for (name, op) in host.names.iter().zip(ops_of_host(host)) {
                if op.on_path() != Time::ZERO || op.self_time != Time::ZERO {
                    by_name.entry(name).or_default().add(&op);
                }
            }
        }
        let mut ops: Vec<_> = by_name.into_iter().map(|(name, op)| PathOp { name: name.into(), ..op }).collect();
        ops.sort_by(|a, b| {
            let by_time = b.on_path().cmp(&a.on_path()).then(b.self_time.cmp(&a.self_time));
            by_time.then_with(|| a.name.cmp(&b.name))
        });
        ops
    }

    /// By the name of their root, steps' time of this kind in it and in nothing inside it.
    pub(super) fn in_roots(&self, kind: SegmentKind) -> BTreeMap<&str, Time> {
        let mut times = BTreeMap::new();
        for host in &self.hosts {
            for cost in host.paths.in_roots.iter().filter(|cost| cost.kind == kind && cost.time > Time::ZERO) {
                *times.entry(host.name(cost.name)).or_default() += cost.time;
            }
        }
        times
    }

    /// Over all steps' paths, the parts whose thread's state is known.
    pub(super) fn times_by_state(&self) -> HashMap<PathPart<&str>, Time> {
        let mut times = HashMap::default();
        for host in &self.hosts {
            let costs = host.paths.parts.values().flat_map(|parts| &parts.costs);
            for cost in costs.filter(|cost| cost.part.state.is_some()) {
                *times.entry(host.named(cost).part).or_default() += cost.time;
            }
        }
        times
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

/// The times of each of the host's names, in their order. The names themselves are left empty.
fn ops_of_host(host: &HostAnalysis) -> Vec<PathOp> {
    let mut ops = vec![PathOp::default(); host.names.len()];
    for cost in &host.paths.totals {
        ops[cost.name as usize].add_on_path(cost.kind, cost.time);
    }
    for sum in &host.self_times.totals {
        ops[sum.key as usize].self_time += sum.time;
    }
    ops
}
