//! What is kept of one host's trace to explain and compare its steps.

use std::sync::Arc;

use foldhash::HashMap;

use super::load::{CpuUse, Load, StepCpu, ThreadsWithoutScopes};
use super::names::NameNumbers;
use super::open_work::OpenWork;
use super::parts::PathTimes;
use super::path_costs::PathCosts;
use super::warnings::Warnings;
use super::work::{ShareWork, StepWork};
use super::workers::Workers;
use crate::Profile;
use crate::explain::path::PathFinder;
use crate::stats::allocations::own::CountsByOp;
use crate::stats::ops::keys::OpKeys;
use crate::stats::ops::query::OpQuery;
use crate::stats::states;
use crate::stats::steps::host::HostSteps;
use crate::stats::summary::run::HostSummary;
use crate::trace::model::Window;

/// All that an [`Analysis`](super::Analysis) needs of one host, in a fraction of the memory of its trace.
#[derive(Clone, Debug)]
pub struct HostAnalysis {
    pub(crate) summary: HostSummary,
    /// A step is known by its position among these.
    pub(crate) steps: Arc<HostSteps>,
    /// The ops' names, which the rest refers to by position.
    pub(crate) names: Vec<String>,
    pub(crate) work: StepWork,
    /// `None` if allocations were not counted.
    pub(crate) allocated: Option<CountsByOp>,
    pub(crate) paths: PathCosts,
    pub(crate) workers: Workers,
    pub(crate) open_work: Vec<OpenWork>,
    pub(super) warnings: Warnings,
    pub(crate) cpu: HashMap<usize, StepCpu>,
    pub(crate) threads_without_scopes: Vec<ThreadsWithoutScopes>,
    window: Window,
}

impl HostAnalysis {
    /// From a grouped profile.
    pub fn of(host: &str, profile: &Profile) -> Self {
        Self::with_finder(host, &PathFinder::new(profile))
    }

    /// The same, for a caller that will walk paths again.
    pub(crate) fn with_finder(host: &str, finder: &PathFinder) -> Self {
        let profile = finder.profile;
        let trace = &profile.trace;
        let names = NameNumbers::new(trace);
        let name_of = |event: usize| Some(names.of(&trace.events[event]));
        let work = StepWork::new(trace, profile.shares().map(|share| ShareWork::of(finder.facts(), share, name_of)));
        let (paths, queue_waits_ps) = PathCosts::of(finder, &names);
        let states = states::of_steps(profile);
        Self {
            summary: HostSummary::of(host, profile),
            steps: Arc::new(HostSteps::with(host, profile, queue_waits_ps, &states)),
            workers: Workers::of(profile, &names),
            open_work: OpenWork::all(profile, &names),
            allocated: CountsByOp::of(trace, name_of),
            names: names.names,
            work,
            paths,
            warnings: Warnings::of(trace),
            cpu: CpuUse::of(profile, states).by_step(),
            threads_without_scopes: ThreadsWithoutScopes::of(profile),
            window: trace.window(),
        }
    }

    /// As [`of`](Self::of), with work by the query's rows instead of by name, for a diff.
    pub(crate) fn by_keys(host: &str, profile: &Profile, query: &OpQuery) -> Self {
        let trace = &profile.trace;
        let finder = PathFinder::new(profile);
        let mut analysis = Self::with_finder(host, &finder);
        let first_row = analysis.names.len() as u32;
        let mut keys = OpKeys::new(profile, query);
        let work =
            ShareWork::of(finder.facts(), 0..trace.events.len(), |event| Some(first_row + keys.label_of(event)?));
        analysis.work = StepWork::new(trace, vec![work]);
        analysis.allocated = CountsByOp::of(trace, |event| Some(first_row + keys.label_of(event)?));
        analysis.names.extend(keys.labels());
        analysis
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
            ..Load::of(step, &self.steps.facts[step], &self.work, &self.workers, self.window)
        }
    }

    pub(crate) fn name(&self, number: u32) -> &str {
        &self.names[number as usize]
    }

    pub(crate) fn path_times(&self, step: usize) -> PathTimes<'_> {
        PathTimes::unpack(self.paths.by_step.get(step), &self.names)
    }
}
