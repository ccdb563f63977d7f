//! What is kept of one host's trace to explain and compare its steps.

use std::sync::Arc;

use foldhash::HashMap;

use super::load::{CpuUse, Load, StepCpu, ThreadsWithoutScopes};
use super::names::NameNumbers;
use super::parts::{PartCost, PathPart};
use super::path_costs::{PathCost, PathCosts};
use super::self_times::{self, SelfTimes, SelfTimesByStep, StepLoads};
use crate::Profile;
use crate::base::time::Time;
use crate::explain::path::PathFinder;
use crate::stats::states;
use crate::stats::steps::host::HostSteps;
use crate::stats::summary::run::HostSummary;

/// One part of a step's critical path.
#[derive(Clone, Copy)]
pub struct PartTime<'a> {
    pub part: PathPart<&'a str>,
    pub time: Time,
    pub batch: Option<&'a str>,
    pub culprit_step: Option<&'a str>,
}

/// One step's critical path, summed up.
#[derive(Default)]
pub struct PathTimes<'a> {
    pub parts: Vec<PartTime<'a>>,
    pub page_faults: Option<u64>,
}

/// All that an [`Analysis`](super::Analysis) needs of one host, in a fraction of the memory of its trace.
#[derive(Clone, Debug)]
pub struct HostAnalysis {
    pub(crate) summary: HostSummary,
    /// A step is known by its position among these.
    pub(super) steps: Arc<HostSteps>,
    /// The ops' names, which costs refer to by position.
    pub(super) names: Vec<String>,
    pub(super) self_times: SelfTimes,
    pub(super) paths: PathCosts,
    loads: StepLoads,
    cpu: HashMap<usize, StepCpu>,
    pub(super) threads_without_scopes: Vec<ThreadsWithoutScopes>,
}

impl HostAnalysis {
    /// From a grouped profile.
    pub fn of(host: &str, profile: &Profile) -> Self {
        Self::with_finder(host, &PathFinder::new(profile))
    }

    /// The same, for a caller that will walk paths again.
    pub(crate) fn with_finder(host: &str, finder: &PathFinder) -> Self {
        let profile = finder.profile;
        let names = NameNumbers::new(&profile.trace);
        let (self_times, loads) = self_times::measure(profile, &names);
        let (paths, queue_waits_ps) = PathCosts::of(finder, &names);
        let states = states::of_steps(profile);
        Self {
            summary: HostSummary::of(host, profile),
            steps: Arc::new(HostSteps::with(host, profile, queue_waits_ps, &states)),
            names: names.names,
            self_times,
            paths,
            loads,
            cpu: CpuUse::of(profile, states).by_step(),
            threads_without_scopes: ThreadsWithoutScopes::of(profile),
        }
    }

    /// The load of the step with this id.
    pub(crate) fn load(&self, id: i64) -> Option<Load> {
        self.steps.find(id).map(|step| self.load_at(step))
    }

    pub(super) fn load_at(&self, step: usize) -> Load {
        let cpu = self.cpu.get(&step);
        Load {
            cpu: cpu.map(|cpu| cpu.in_all),
            cpu_without_scopes: cpu.map(|cpu| cpu.without_scopes),
            ..self.loads.get(step)
        }
    }

    pub(crate) fn name(&self, number: u32) -> &str {
        &self.names[number as usize]
    }

    /// Names that read alike, as the rows of 1 and "1" do, count as one.
    pub(crate) fn self_times_by_step(&self) -> SelfTimesByStep {
        let mut first_numbers = HashMap::default();
        let numbered = self.names.iter().zip(0..);
        let same_as: Vec<u32> = numbered.map(|(name, number)| *first_numbers.entry(name).or_insert(number)).collect();
        self.self_times.by_step(self.steps.facts.len(), &same_as)
    }

    pub(super) fn path_times(&self, step: usize) -> PathTimes<'_> {
        if let Some(parts) = self.paths.parts.get(&step) {
            let named = parts.costs.iter().map(|cost| self.named(cost));
            return PathTimes { parts: named.collect(), page_faults: parts.page_faults };
        }
        let plain = |cost: PathCost| PartTime {
            part: PathPart::plain(self.name(cost.name), cost.kind),
            time: cost.time,
            batch: None,
            culprit_step: None,
        };
        PathTimes { parts: self.paths.of_step(step).into_iter().map(plain).collect(), page_faults: None }
    }

    pub(super) fn named(&self, cost: &PartCost) -> PartTime<'_> {
        let PathPart { name, kind, culprit, state, meanwhile } = cost.part;
        let culprit = culprit.map(|(relation, name)| (relation, self.name(name)));
        PartTime {
            part: PathPart { name: self.name(name), kind, culprit, state, meanwhile },
            time: cost.time,
            batch: cost.batch.map(|batch| self.name(batch)),
            culprit_step: cost.culprit_step.map(|step| self.steps.name(step as usize)),
        }
    }
}
