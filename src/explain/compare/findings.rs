//! What stands out in a run.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::load::{Load, ThreadsWithoutScopes};
use super::long_polls::LongPoll;
use super::parts::PathPart;
use super::run::{Analysis, PathOp};
use super::sizes::SizeEffect;
use super::straggler::Straggler;
use super::tail::SlowGroup;
use crate::base::time::Time;
use crate::explain::path::SegmentKind;
use crate::stats::device::{DeviceShare, DeviceSummary, ModuleRuns};
use crate::stats::ops::row::device_label;
use crate::stats::percentile::{Distribution, median};
use crate::stats::states::SHORTEST_STEP;
use crate::stats::steps::comparable::Kind;
use crate::stats::summary::author::Author;
use crate::trace::model::DeviceKind;
use crate::trace::model::states::ThreadState;

const MOST_KINDS: usize = 5;
const MOST_SLOW_GROUPS: usize = 5;
const MOST_RUNNERS_UP: usize = 2;
/// An op with less of the critical path than this is no runner-up.
const RUNNER_UP_PERCENT: f64 = 1.0;
/// Shares of the critical path below this are not worth a finding.
const NOTABLE_PERCENT: f64 = 10.0;
/// A limit that throttles at all is worth knowing of.
const THROTTLED_PERCENT: f64 = 1.0;
/// Any root has some code of its own.
const IN_ROOT_PERCENT: f64 = 30.0;

/// One thing that stands out. It displays as a sentence.
#[derive(Clone, Debug)]
pub enum Finding {
    /// How busy the devices were.
    DeviceDuty(DeviceSummary),
    /// How long a module's runs took, where there are no steps to time.
    ModuleRuns(ModuleRuns),
    /// The categories of ops that took the devices' time.
    DeviceCategories(Vec<DeviceShare>),
    /// The source lines that did.
    DeviceSources(Vec<DeviceShare>),
    /// How long the steps of one kind took. The load is the median step's.
    StepTimes { kind: String, count: usize, durations: Distribution, load: Load },
    /// Much of a step's CPU time was on threads without scopes. It is the median of those whose CPU time is known.
    CpuWithoutScopes { step: String, cpu: Time, of: Time, threads: Vec<ThreadsWithoutScopes> },
    /// The time of steps of this kind follows an argument.
    FollowsSize { kind: String, effect: SizeEffect },
    /// Much work ran during steps and is in none, so the path may show a wait for it as something else.
    WorkOutsideSteps { time: Time },
    /// A notable share of the critical path is in a state that befalls any op.
    Imposed { state: ThreadState, percent: f64 },
    /// A large share of it is in steps' roots, and in no scope inside them.
    InRoot { percent: f64, largest_op: String, author: Author },
    /// The steps are markers on TPUs, whose critical paths hold nothing else.
    OnlyTpuMarkers,
    /// The ops that run, queue or wait for most of the critical path.
    TopOps { first: OpShare, runners_up: Vec<OpShare> },
    /// A notable share of the critical path is spent in queues.
    Queueing { percent: f64, largest_op: String },
    /// A notable share of it is waiting in steps' roots, which nothing in them explains.
    UnexplainedWaiting { percent: f64, largest_op: String, author: Author },
    /// An op with much self time, and little of that on the critical path.
    OffPath(PathOp),
    /// The outliers that have one cause.
    SlowSteps { group: Box<SlowGroup>, has_several_hosts: bool },
    /// The slow steps that no finding tells of, and their share of the excess.
    MoreSlowSteps { count: u64, causes: usize, percent: f64 },
    /// A poll that held its worker for long.
    LongPoll(LongPoll),
    /// A host that holds the others up.
    Straggler(Straggler),
}

/// The share of the critical path that an op takes in one way.
#[derive(Clone, Debug)]
pub struct OpShare {
    pub name: String,
    pub kind: SegmentKind,
    pub percent: f64,
    /// How its thread was blocked, if it was for most of that time.
    pub blocked_as: Option<ThreadState>,
}

impl Analysis {
    /// What stands out, the most general first.
    pub(crate) fn typed_findings(&self) -> Vec<Finding> {
        let mut findings = self.device_findings();
        for kind in self.kinds_by_time().into_iter().take(MOST_KINDS) {
            findings.push(self.step_times(kind));
            findings.extend(self.cpu_without_scopes(kind));
            if let Some(effect) = self.size_effect(&kind.name) {
                findings.push(Finding::FollowsSize { kind: kind.name.clone(), effect: effect.clone() });
            }
        }
        findings.extend(self.path_findings());

        let mut groups = self.slow_groups();
        let untold = groups.split_off(groups.len().min(MOST_SLOW_GROUPS));
        for group in groups {
            findings.push(Finding::SlowSteps { group: Box::new(group), has_several_hosts: self.has_several_hosts() });
        }
        if !untold.is_empty() {
            let count = untold.iter().map(|group| group.count).sum();
            let percent = untold.iter().map(|group| group.percent).sum();
            findings.push(Finding::MoreSlowSteps { count, causes: untold.len(), percent });
        }
        let polls = self.hosts.iter().flat_map(|host| host.paths.long_polls.iter().cloned());
        findings.extend(LongPoll::longest_by_name(polls).into_iter().take(MOST_KINDS).map(Finding::LongPoll));
        findings.extend(self.straggler().map(Finding::Straggler));
        findings
    }

    fn device_findings(&self) -> Vec<Finding> {
        let Some(devices) = DeviceSummary::of(self.hosts.iter().map(|host| &host.summary.device_work)) else {
            return Vec::new();
        };
        let mut findings = vec![Finding::DeviceDuty(devices.clone())];
        if self.kinds().is_empty() {
            findings.extend(devices.modules.into_iter().take(MOST_KINDS).map(Finding::ModuleRuns));
        }
        if !devices.categories.is_empty() {
            findings.push(Finding::DeviceCategories(devices.categories));
        }
        if !devices.sources.is_empty() {
            findings.push(Finding::DeviceSources(devices.sources));
        }
        findings
    }

    fn step_times(&self, kind: &Kind) -> Finding {
        Finding::StepTimes {
            kind: kind.name.clone(),
            count: kind.steps.len(),
            durations: Distribution::of_sorted(kind.steps.len(), |rank| kind.steps[rank].duration()),
            load: self.load_of(self.run.get(kind.median().position)),
        }
    }

    fn cpu_without_scopes(&self, kind: &Kind) -> Option<Finding> {
        let long_enough = kind.steps.iter().filter(|step| step.duration() >= Time::from_ps(SHORTEST_STEP));
        let steps = long_enough.map(|step| self.run.get(step.position));
        let known: Vec<_> = steps.filter(|step| self.load_of(*step).cpu.is_some()).collect();
        let step = median(&known)?;
        let load = self.load_of(step);
        let (cpu, of) = (load.cpu_without_scopes?, load.cpu?);
        let threads = self.host_of(step.slowest()).threads_without_scopes.clone();
        let is_notable = cpu.percent_of(of.max(step.duration())) >= NOTABLE_PERCENT;
        is_notable.then(|| Finding::CpuWithoutScopes { step: step.name().into(), cpu, of, threads })
    }

    fn path_findings(&self) -> Vec<Finding> {
        let ops = self.ops();
        let mut on_paths = ops.iter().filter(|op| op.on_path() > Time::ZERO).peekable();
        if on_paths.peek().is_some() && on_paths.all(is_on_tpu) {
            return vec![Finding::OnlyTpuMarkers];
        }
        let author = self.run.left_out.author;
        let by_state = self.times_by_state();
        let whole_path: Time = ops.iter().map(PathOp::on_path).sum();
        let mut findings = Vec::from_iter(top_ops(&ops, &by_state, whole_path));
        let outside_steps: Time = self.hosts.iter().filter_map(|host| host.summary.work_outside_steps).sum();
        findings.extend(outside_steps.nonzero().map(|time| Finding::WorkOutsideSteps { time }));
        findings.extend(imposed_states(&by_state, whole_path));
        let queued: BTreeMap<_, _> = ops.iter().map(|op| (op.name.as_str(), op.queued)).collect();
        if let Some((percent, name)) = notable_share(&queued, whole_path) {
            findings.push(Finding::Queueing { percent, largest_op: name.into() });
        }
        if let Some((percent, name)) = notable_share(&self.in_roots(SegmentKind::Wait), whole_path) {
            findings.push(Finding::UnexplainedWaiting { percent, largest_op: name.into(), author });
        }
        if let Some((percent, name)) = notable_share(&self.in_roots(SegmentKind::Run), whole_path)
            && percent >= IN_ROOT_PERCENT
        {
            findings.push(Finding::InRoot { percent, largest_op: name.into(), author });
        }
        if let Some(op) = largest_off_path(&ops, whole_path) {
            findings.push(Finding::OffPath(op.clone()));
        }
        findings
    }
}

type TimesByState<'a> = HashMap<PathPart<&'a str>, Time>;

fn imposed_states(by_state: &TimesByState, whole_path: Time) -> Vec<Finding> {
    let mut findings = Vec::new();
    for state in ThreadState::ALL {
        let times = by_state.iter().filter(|(part, _)| part.imposed() == Some(state));
        let percent = times.map(|(_, time)| *time).sum::<Time>().percent_of(whole_path);
        if percent >= if state == ThreadState::Throttled { THROTTLED_PERCENT } else { NOTABLE_PERCENT } {
            findings.push(Finding::Imposed { state, percent });
        }
    }
    findings
}

/// The way in which the op was blocked for over half of its time, while no other thread could have been working for it.
fn blocked_as(op: &PathOp, by_state: &TimesByState) -> Option<ThreadState> {
    let time_in = |state| {
        let part = PathPart { state: Some(state), ..PathPart::plain(op.name.as_str(), SegmentKind::Run) };
        by_state.get(&part).copied().unwrap_or_default()
    };
    ThreadState::ALL.into_iter().find(|state| state.is_blocked() && time_in(*state).percent_of(op.run) > 50.0)
}

fn top_ops(ops: &[PathOp], by_state: &TimesByState, whole_path: Time) -> Option<Finding> {
    let mut shares = Vec::new();
    for op in ops {
        for (kind, time) in SegmentKind::ALL.into_iter().zip([op.run, op.queued, op.wait]) {
            if time > Time::ZERO {
                shares.push((time, op, kind));
            }
        }
    }
    shares.sort_by_key(|(time, ..)| Reverse(*time));
    let share = |(time, op, kind): (Time, &PathOp, _)| OpShare {
        name: op.name.clone(),
        kind,
        percent: time.percent_of(whole_path),
        blocked_as: blocked_as(op, by_state).filter(|_| kind == SegmentKind::Run),
    };
    let mut shares = shares.into_iter().map(share);
    let first = shares.next()?;
    let runners_up = shares.take(MOST_RUNNERS_UP).filter(|share| share.percent >= RUNNER_UP_PERCENT).collect();
    Some(Finding::TopOps { first, runners_up })
}

/// The percentage of the path that one kind of time takes, if that is notable, and the op with the most of it.
fn notable_share<'a>(times: &BTreeMap<&'a str, Time>, whole_path: Time) -> Option<(f64, &'a str)> {
    let percent = times.values().copied().sum::<Time>().percent_of(whole_path);
    let (largest, _) = times.iter().max_by_key(|(_, time)| **time)?;
    (percent >= NOTABLE_PERCENT).then_some((percent, largest))
}

fn is_on_tpu(op: &PathOp) -> bool {
    op.name.ends_with(&device_label("", Some(DeviceKind::Tpu.name())))
}

fn largest_off_path(ops: &[PathOp], whole_path: Time) -> Option<&PathOp> {
    // No path leads into a TPU's ops, so their absence from it shows nothing.
    let large =
        ops.iter().filter(|op| !is_on_tpu(op)).filter(|op| op.self_time.percent_of(whole_path) >= NOTABLE_PERCENT);
    // The self time of a scope that waits without a mark is not work.
    let off_path = large.filter(|op| op.wait == Time::ZERO && op.run.percent_of(op.self_time) < NOTABLE_PERCENT);
    off_path.max_by_key(|op| op.self_time)
}
