//! Compares a slow step with a usual one.
//!
//! The path says where the time went, and the step's work says what changed. Both are needed:
//!
//! ```text
//! usual   |a|--- b ---|              slow   |---- a ----|--- b ---|
//!         |------- c -------|               |------- c -------|
//! ```
//!
//! Here `b` is new on the path, and only `a` grew. So the excess goes first to the ops that grew. What is left goes to
//! those that did the same work as ever, and less of it in parallel.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::allocations::add_allocations;
use super::cause::{Blamed, Calls, Cause, JITTER, Reason};
use super::host::HostAnalysis;
use super::parts::{PartTime, PathPart};
use super::work::Work;
use super::workers::Shift;
use crate::base::time::Time;
use crate::explain::path::{Relation, SegmentKind};
use crate::stats::steps::arguments::{self, Arguments};
use crate::stats::steps::packed::Unpacker;
use crate::trace::model::states::ThreadState;

/// Calls are told from this many times as many: one more among dozens is chance.
const MORE_CALLS: f64 = 1.5;
/// If the causes that are told hold less than this of the excess, no single op is the cause.
const LEAST_TOLD_PERCENT: f64 = 60.0;
/// An op's calls run in parallel if no more than this of their time is on the path. With two even jobs, half is.
const PARALLEL_PERCENT: f64 = 80.0;
/// Bounds the search for work that had a step's workers.
const MOST_SHIFTS: usize = 4096;

/// All that is known of one step, arranged for comparison.
pub struct StepView<'a> {
    host: &'a HostAnalysis,
    step: usize,
    root: &'a str,
    /// The parts that are their ops' own doing, op by op; and those in states that befall a step as a whole.
    own: Vec<PartTime<'a>>,
    imposed: Vec<PartTime<'a>>,
    imposed_times: [Time; ThreadState::ALL.len()],
    page_faults: Option<u32>,
    work: HashMap<&'a str, Work>,
    /// The lines that it worked on.
    threads: Vec<usize>,
}

impl<'a> StepView<'a> {
    pub fn new((host, step): (&'a HostAnalysis, usize)) -> Self {
        let path = host.path_times(step);
        let mut own = path.parts;
        let imposed: Vec<_> = own.extract_if(.., |time| time.part.imposed().is_some()).collect();
        own.sort_by_key(op_of);
        let in_state = |state| total(imposed.iter().filter(|time| time.part.imposed() == Some(state)));
        let imposed_times = ThreadState::ALL.map(in_state);
        let mut work = HashMap::<&str, Work>::default();
        let mut threads = Vec::new();
        for stint in host.work.stints(step) {
            if stint.last_end.is_some() && threads.last() != Some(&stint.line) {
                threads.push(stint.line);
            }
            for (name, more) in stint.ops() {
                work.entry(host.name(name)).or_default().add(more);
            }
        }
        Self { host, step, root: path.root, own, imposed, imposed_times, page_faults: path.page_faults, work, threads }
    }

    fn parts_of(&self, op: PathPart<&str>) -> &[PartTime<'a>] {
        let from_first = &self.own[self.own.partition_point(|time| op_of(time) < op)..];
        &from_first[..from_first.partition_point(|time| op_of(time) == op)]
    }

    fn work_of(&self, op: &str) -> Work {
        self.work.get(op).copied().unwrap_or_default()
    }

    fn blamed(&self, relation: Relation, op: &str, holder: Option<&str>, step_position: Option<u32>) -> Blamed {
        let within = holder.filter(|holder| *holder != op).map(String::from);
        let step = step_position.map(|step| self.host.steps.name(step as usize).into());
        Blamed { relation, name: op.into(), within, step, step_position }
    }

    fn cause(&self, time: &PartTime, excess: Time) -> Cause {
        let PathPart { name, kind, culprit, state, meanwhile } = time.part;
        let culprit = culprit.or(time.holder.map(|_| (Relation::ServedBy, name)));
        let is_held = culprit.is_some_and(|(relation, _)| relation == Relation::HeldBy);
        Cause {
            name: name.into(),
            kind,
            excess,
            reason: if is_held { Reason::FewerWorkers } else { Reason::Longer },
            evidence: time.evidence,
            is_in_root: name == self.root && culprit.is_none() && kind != SegmentKind::Queued,
            is_spread: false,
            calls: None,
            allocations: None,
            args: Arguments::default(),
            state,
            meanwhile,
            page_faults: None,
            functions: Vec::new(),
            missing_stacks: None,
            culprit: culprit.map(|(relation, op)| self.blamed(relation, op, time.holder, time.holder_step)),
        }
    }
}

/// The part that stands for all of one op's.
fn op_of<'a>(time: &PartTime<'a>) -> PathPart<&'a str> {
    PathPart { state: None, meanwhile: None, ..time.part }
}

fn total<'a, 'b: 'a>(parts: impl IntoIterator<Item = &'a PartTime<'b>>) -> Time {
    parts.into_iter().map(|time| time.time).sum()
}

/// Whether `part` is half of `whole` or more.
fn is_most(part: Time, whole: Time) -> bool {
    part + part >= whole
}

fn more_calls(op: &str, slow: Work, usual: Work) -> Option<Calls> {
    let is_more = slow.calls > 1 && slow.calls as f64 >= MORE_CALLS * usual.calls as f64;
    is_more.then(|| Calls { name: op.into(), count: slow.calls, median_count: usual.calls })
}

/// Makes one cause of those that waited for the same work, wherever in the step they did. The largest comes first.
fn joined_by_culprit(mut causes: Vec<Cause>) -> Vec<Cause> {
    causes.sort_by_key(|cause| Reverse(cause.excess));
    let mut joined: Vec<Cause> = Vec::new();
    for cause in causes {
        let has_its_culprit = |larger: &&mut Cause| cause.waited_for().is_some() && larger.culprit == cause.culprit;
        match joined.iter_mut().find(has_its_culprit) {
            Some(larger) => larger.excess += cause.excess,
            None => joined.push(cause),
        }
    }
    joined.sort_by_key(|cause| Reverse(cause.excess));
    joined
}

/// An op that has more of the slow step's path.
struct Growth<'a> {
    parts: &'a [PartTime<'a>],
    on_path: Time,
    /// How much of that its own work grew, and its longest call.
    in_work: Time,
    in_longest: Time,
    /// What it is charged with.
    excess: Time,
}

/// What one op did in the slow step and in the usual one.
struct OpWork<'a> {
    op: &'a str,
    slow: Work,
    usual: Work,
    on_usual_path: Time,
    /// The lines that it usually has.
    threads: Vec<usize>,
}

pub struct Comparison<'a> {
    pub slow: &'a StepView<'a>,
    pub usual: &'a StepView<'a>,
    /// How much longer the slow step took.
    pub excess: Time,
}

impl Comparison<'_> {
    fn is_notable(&self, time: Time) -> bool {
        time.percent_of(self.excess) >= Cause::LEAST_PERCENT
    }

    /// The largest first.
    pub fn causes(&self) -> Vec<Cause> {
        let mut causes = self.imposed_causes();
        let imposed = causes.iter().map(|cause| cause.excess).sum();
        let mut growths = self.growths();
        self.charge(&mut growths, imposed);
        for growth in growths.iter().filter(|growth| self.is_notable(growth.excess)) {
            self.add_causes(growth, &mut causes);
        }
        let mut causes = joined_by_culprit(causes);
        add_allocations(&mut causes, (self.slow.host, self.slow.step), (self.usual.host, self.usual.step));

        let told: Time = causes.iter().take(Cause::MOST_TOLD).map(|cause| cause.excess).sum();
        if told.percent_of(self.excess) < LEAST_TOLD_PERCENT
            && let Some(scope) = self.enclosing_scope(causes.first())
        {
            return vec![scope];
        }
        // So little is noise, and would only make the figures disagree.
        let surplus = causes.iter().map(|cause| cause.excess).sum::<Time>() - self.excess;
        if let Some(largest) = causes.first_mut().filter(|_| surplus > Time::ZERO && !self.is_notable(surplus)) {
            largest.excess = largest.excess - surplus;
        }
        causes
    }

    /// One for each state that befalls a step as a whole. Time in it counts the same on its own threads, and on those
    /// that it was blocked beside.
    fn imposed_causes(&self) -> Vec<Cause> {
        let mut causes = Vec::new();
        for state in ThreadState::ALL {
            let more = self.slow.imposed_times[state as usize] - self.usual.imposed_times[state as usize];
            let in_state = self.slow.imposed.iter().filter(|time| time.part.imposed() == Some(state));
            let Some(largest) = in_state.max_by_key(|time| time.time).filter(|_| self.is_notable(more)) else {
                continue;
            };
            let faults = self.slow.page_faults.filter(|_| state == ThreadState::PageFaults);
            let page_faults = faults.map(|faults| faults.saturating_sub(self.usual.page_faults.unwrap_or(0)).into());
            causes.push(Cause { page_faults, ..self.slow.cause(largest, more) });
        }
        causes
    }

    fn growths(&self) -> Vec<Growth<'_>> {
        let mut growths = Vec::new();
        for parts in self.slow.own.chunk_by(|a, b| op_of(a) == op_of(b)) {
            let op = op_of(&parts[0]);
            let on_path = total(parts) - total(self.usual.parts_of(op));
            if on_path <= Time::ZERO {
                continue;
            }
            let (slow, usual) = (self.slow.work_of(op.name), self.usual.work_of(op.name));
            let in_work = match op.kind {
                // Neither time in a queue nor another step's batch is part of this step's work.
                SegmentKind::Queued => on_path,
                _ if op.culprit.is_none() && parts[0].holder.is_some() => on_path,
                SegmentKind::Run => slow.self_time - usual.self_time,
                SegmentKind::Wait => slow.total - usual.total,
            };
            let in_longest = on_path.min(slow.longest - usual.longest);
            growths.push(Growth { parts, on_path, in_work: in_work.min(on_path), in_longest, excess: Time::ZERO });
        }
        growths
    }

    /// Shares out the excess that `imposed` states leave.
    fn charge(&self, growths: &mut [Growth], imposed: Time) {
        let mut left = self.excess - imposed;
        // A task grows with whatever it awaits, so of two that grew alike the shorter is the cause.
        growths.sort_by_key(|growth| (Reverse(growth.in_work), self.slow.work_of(growth.parts[0].part.name).total));
        for growth in growths.iter_mut() {
            // Which op an imposed state befell is only roughly known, so an op's rest may seem to have grown.
            let more = if imposed > Time::ZERO { growth.in_work.min(left) } else { growth.in_work };
            if !self.is_notable(left) || !self.is_notable(more) {
                break;
            }
            growth.excess = more;
            left = left - more;
        }
        growths.sort_by_key(|growth| Reverse((growth.in_longest, growth.on_path)));
        for growth in growths {
            let more = left.min(growth.on_path - growth.excess);
            if self.is_notable(more) {
                growth.excess += more;
                left = left - more;
            }
        }
    }

    /// One for each state of the op's thread that grew.
    fn add_causes(&self, growth: &Growth, causes: &mut Vec<Cause>) {
        let usual = self.usual.parts_of(op_of(&growth.parts[0]));
        // The states may be known for only one of the two steps. The usual time is then taken to be work.
        let mut parts: Vec<_> = growth.parts.iter().collect();
        parts.sort_by_key(|time| Reverse((time.part.state.is_some_and(ThreadState::is_blocked), time.time)));
        let mut left = growth.excess;
        for time in parts {
            let more = left.min(time.time - total(usual.iter().filter(|usual| usual.part == time.part)));
            left = left - more.max(Time::ZERO);
            if self.is_notable(more) {
                let mut cause = self.slow.cause(time, more);
                self.give_reason(&mut cause, growth);
                causes.push(cause);
            }
        }
    }

    fn give_reason(&self, cause: &mut Cause, growth: &Growth) {
        let part = &growth.parts[0];
        let Some(OpWork { op, slow, usual, on_usual_path, threads }) = self.work_behind(part) else { return };
        let is_outside = part.part.culprit.is_some();
        // Other steps' calls count too for work in no step, so there a long call outweighs any number of them.
        let has_long_call = slow.longest > (usual.longest + usual.longest).max(Time::from_ps(JITTER));
        cause.calls = more_calls(op, slow, usual).filter(|_| !(is_outside && has_long_call));
        if cause.calls.is_some() {
            // The time is the count times the time of a call, and the factor that grew more is the reason.
            let count_factor = slow.calls as f64 / usual.calls as f64;
            let is_count = usual.calls == 0 || count_factor.powi(2) >= slow.total.percent_of(usual.total) / 100.0;
            cause.reason = if is_count { Reason::MoreCalls } else { Reason::Longer };
            return;
        }
        let is_running = cause.kind == SegmentKind::Run;
        let [slow_work, usual_work] = [slow, usual].map(|work| if is_running { work.self_time } else { work.total });
        let is_parallel = usual.calls > 1 && on_usual_path.percent_of(usual_work) <= PARALLEL_PERCENT;
        if is_most(slow_work - usual_work, growth.excess) || !is_parallel {
            return;
        }
        let in_one_call = if is_running { slow.busiest - usual.busiest } else { slow.longest - usual.longest };
        if !is_most(in_one_call, growth.excess) {
            let holder = self.worker_holder(op, &threads, growth.excess);
            if holder.is_some() || (!is_outside && self.slow.threads.len() < self.usual.threads.len()) {
                cause.name = op.into();
                cause.culprit = holder;
                cause.reason = Reason::FewerWorkers;
                return;
            }
            if is_outside {
                return;
            }
        }
        cause.reason = Reason::Skew;
        cause.args = Arguments::of_kept(arguments::unpack(Unpacker::new(part.arguments)));
    }

    /// `None` for work of another step, and for work in no step that usual steps do not have.
    fn work_behind<'p>(&self, part: &PartTime<'p>) -> Option<OpWork<'p>> {
        let Some((_, op)) = part.part.culprit else {
            let op = part.part.name;
            let on_usual_path = total(self.usual.parts_of(op_of(part)));
            let is_same_host = std::ptr::eq(self.slow.host, self.usual.host);
            let threads = if is_same_host { &self.usual.threads } else { &self.slow.threads }.clone();
            let work =
                OpWork { op, slow: self.slow.work_of(op), usual: self.usual.work_of(op), on_usual_path, threads };
            return part.holder.is_none().then_some(work);
        };
        let during = |view: &StepView| view.host.paths.outside_calls.during(op, &view.host.steps.facts[view.step]);
        let (slow, _) = during(self.slow);
        let (usual, threads) = during(self.usual);
        let is_for_op = |time: &&PartTime| time.part.culprit.is_some_and(|(_, other)| other == op);
        let on_usual_path = total(self.usual.own.iter().filter(is_for_op));
        (part.holder_step.is_none() && usual.calls > 0).then_some(OpWork { op, slow, usual, on_usual_path, threads })
    }

    /// The op of the usual step whose calls grew by the largest factor, as those of a retry do.
    pub fn most_repeated(&self) -> Option<Calls> {
        let calls = |op: &&str| more_calls(op, self.slow.work_of(op), self.usual.work_of(op));
        let grown = self.slow.work.keys().filter_map(calls).filter(|calls| calls.median_count > 0);
        grown.max_by(|a, b| (a.count * b.median_count, &a.name).cmp(&(b.count * a.median_count, &b.name)))
    }

    /// The other work that had an op's usual `threads` for longest during the slow step, if all of it together had them
    /// for most of `excess`.
    fn worker_holder(&self, op: &str, threads: &[usize], excess: Time) -> Option<Blamed> {
        let StepView { host, step, .. } = *self.slow;
        let facts = &host.steps.facts[step];
        let shifts =
            threads.iter().flat_map(|line| host.workers.during(*line, facts.start, facts.start + facts.duration));
        let is_other =
            |shift: &Shift| shift.step != Some(step as u32) && (shift.step.is_some() || host.name(shift.op) != op);
        let mut by_op = HashMap::<_, Time>::default();
        for (shift, busy) in shifts.take(MOST_SHIFTS).filter(|(shift, _)| is_other(shift)) {
            *by_op.entry((shift.op, shift.job, shift.step)).or_default() += busy;
        }
        let ((op, job, other_step), _) = by_op.iter().max_by_key(|(key, time)| (**time, **key))?;
        let blamed = self.slow.blamed(Relation::HeldBy, host.name(*op), Some(host.name(*job)), *other_step);
        is_most(by_op.values().copied().sum(), excess).then_some(blamed)
    }

    /// The innermost scope on the path that holds most of the excess, and more than the `largest` cause. The outermost
    /// one is the step itself, which says nothing.
    fn enclosing_scope(&self, largest: Option<&Cause>) -> Option<Cause> {
        let longest = |time: &PartTime| self.slow.work_of(time.part.name).longest;
        let growth = |time: &PartTime| longest(time) - self.usual.work_of(time.part.name).longest;
        let own = self.slow.own.iter().filter(|time| time.holder.is_none() && time.part.kind != SegmentKind::Queued);
        let holding = own.filter(|time| is_most(growth(time), self.excess) && time.part.name != self.slow.root);
        let scope = holding.min_by_key(|time| longest(time))?;
        let cause = Cause { is_spread: true, state: None, meanwhile: None, ..self.slow.cause(scope, growth(scope)) };
        largest.is_none_or(|largest| largest.excess < cause.excess).then_some(cause)
    }
}
