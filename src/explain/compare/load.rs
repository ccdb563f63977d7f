//! How much of the machine steps used.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::work::StepWork;
use super::workers::Workers;
use crate::Profile;
use crate::base::time::Time;
use crate::stats::states::Estimate;
use crate::stats::steps::host::StepFacts;
use crate::stats::steps::outside::StepTime;
use crate::trace::model::states::{History, Stretch, ThreadState};
use crate::trace::model::{Group, Window};

/// Threads with less of the CPU time outside scopes than this are not named.
const NAMED_PERCENT: f64 = 5.0;

/// How much of the machine a step used, from its start until the last of its work ended.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Load {
    /// How many threads were in its scopes, on average. Waiting scopes do not count.
    pub parallelism: f64,
    /// The share of the workers' time that it took, from 0 to 1. Workers are the threads that ran any pool job or poll.
    pub worker_utilisation: Option<f64>,
    /// The CPU time of its scopes on all threads, and `cpu_without_scopes`, if the threads' states tell.
    #[cfg_attr(feature = "serde", serde(rename = "cpu_ns"))]
    pub cpu: Option<Time>,
    /// The CPU time that threads with no scopes at all used meanwhile, such as a library's own pool. Steps that are open
    /// together share it evenly.
    #[cfg_attr(feature = "serde", serde(rename = "cpu_without_scopes_ns"))]
    pub cpu_without_scopes: Option<Time>,
}

impl Load {
    /// Without CPU times. `step` is the position of the step with these facts.
    pub(super) fn of(step: usize, facts: &StepFacts, work: &StepWork, workers: &Workers, window: Window) -> Self {
        let mut end = facts.start + facts.duration;
        let mut in_all = Time::ZERO;
        let mut on_workers = Time::ZERO;
        for stint in work.stints(step) {
            end = end.max(stint.last_end.unwrap_or(end));
            let is_on_worker = workers.has(stint.line);
            let self_time = stint.ops().map(|(_, work)| work.self_time).sum();
            in_all += self_time;
            if is_on_worker {
                on_workers += self_time;
            }
        }
        let length = window.share(facts.start, end).max(1) as f64;
        let worker_count = workers.lines().len();
        Self {
            parallelism: in_all.ps_f64() / length,
            worker_utilisation: (worker_count > 0).then(|| on_workers.ps_f64() / length / worker_count as f64),
            ..Self::default()
        }
    }
}

/// The CPU time of each of a trace's steps.
pub struct CpuUse<'a> {
    profile: &'a Profile,
    own: Vec<(usize, Estimate)>,
    /// Each step counts as a thread that is on a CPU while it is open.
    open_steps: History,
}

impl<'a> CpuUse<'a> {
    /// `own` is of each step's own threads.
    pub fn of(profile: &'a Profile, own: Vec<(usize, Estimate)>) -> Self {
        let mut steps = Vec::new();
        if !own.is_empty() && !profile.states().without_scopes.stretches.is_empty() {
            for step in profile.trace.groups.iter().filter(|step| step.start < step.end) {
                let open = Stretch::all_blocked(step.start..step.end, ThreadState::Blocked);
                steps.push(Stretch { cpu: open.length() as f64, ..open });
            }
        }
        Self { profile, own, open_steps: History::sum(&steps) }
    }

    /// By position among the trace's groups, where it is known.
    pub fn by_step(&self) -> HashMap<usize, StepCpu> {
        self.own.iter().map(|(step, own)| (*step, self.of_step(&self.profile.trace.groups[*step], own))).collect()
    }

    fn of_step(&self, step: &Group, own: &Estimate) -> StepCpu {
        let open_together = self.open_steps.amounts(step.start, step.end).cpu() / (step.end - step.start) as f64;
        let others = self.profile.states().without_scopes.amounts(step.start, step.end).cpu();
        let without_scopes = Time::rounded(others / open_together.max(1.0));
        StepCpu { in_all: Time::rounded(own.amounts.cpu()) + without_scopes, without_scopes }
    }
}

/// As in a [`Load`].
#[derive(Clone, Copy, Debug)]
pub struct StepCpu {
    pub in_all: Time,
    pub without_scopes: Time,
}

/// Threads of one name that have no scopes.
#[derive(Clone, Debug)]
pub struct ThreadsWithoutScopes {
    pub name: String,
    pub count: usize,
    /// While any step was open.
    cpu: Time,
}

impl ThreadsWithoutScopes {
    /// Those that used much CPU time in steps, the most first.
    pub fn of(profile: &Profile) -> Vec<Self> {
        if profile.states().without_scopes.stretches.is_empty() {
            return Vec::new();
        }
        let open = |(start, end): &(i64, i64)| {
            let stretch = Stretch::all_blocked(*start..*end, ThreadState::Blocked);
            (start < end).then_some(stretch)
        };
        let step_time = History::new(StepTime::of(&profile.trace).0.iter().filter_map(open).collect());
        let mut by_name = BTreeMap::<&str, Self>::new();
        for thread in profile.states().threads.iter().filter(|thread| !thread.has_scopes) {
            let mut cpu = 0.0;
            for stretch in &thread.history.stretches {
                cpu += stretch.cpu * step_time.amounts(stretch.start, stretch.end).total() / stretch.length() as f64;
            }
            if cpu > 0.0 {
                let new = || Self { name: thread.name.clone(), count: 0, cpu: Time::ZERO };
                let threads = by_name.entry(&thread.name).or_insert_with(new);
                threads.count += 1;
                threads.cpu += Time::rounded(cpu);
            }
        }
        let mut all: Vec<_> = by_name.into_values().collect();
        all.sort_by_key(|threads| Reverse(threads.cpu));
        let most = all.first().map_or(Time::ZERO, |threads| threads.cpu);
        all.retain(|threads| threads.cpu.percent_of(most) >= NAMED_PERCENT);
        all
    }
}
