//! What sort of trouble a run is in, if any.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::compare::HostAnalysis;
use super::compare::run::Run;
use super::compare::tail::{JITTER, SlowGroup};
use crate::base::time::Time;
use crate::stats::percentile::Distribution;
use crate::stats::steps::comparable::Kind;
use crate::stats::summary::author::Author;

/// At most this many kinds of step are told as stuck, and as overloaded.
const MOST_KINDS: usize = 2;
/// A step is stuck once it has waited for this many usual steps, and for twice the longest that finished.
const STUCK_STEPS: i128 = 10;
/// A second, in picoseconds. It is the limit for a kind of which no step finished.
const STUCK_ALONE: i64 = 1_000_000_000_000;
/// Arrivals are judged in this many slices, and an overload lasts for four or more: an eighth of the steps.
const SLICES: usize = 32;
const LEAST_SLICE: usize = 3;
const QUARTERS: usize = 4;
/// A slice is calm if its delay is under this share of the worst.
const CALM_PERCENT: f64 = 5.0;
/// In an overload, the backlog grows by this factor in each quarter. A fixed number of clients fills a queue once.
const GROWTH: f64 = 1.1;
/// Steps that wait this many times as long as they took to arrive came as one burst.
const BURST: i128 = 20;
/// A worker that is this busy has no time to spare.
const SATURATED_PERCENT: f64 = 80.0;

/// What sort of trouble a run is in. Where several apply, it is the first of stuck, overloaded and slow steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Situation {
    /// No step is slower than jitter explains. All may be equally slow.
    Quiet,
    /// Some steps are slower than others of their kind.
    SlowSteps,
    /// Some steps never finished, and had waited for far longer than any other took.
    Stuck,
    /// Steps came faster than they were served, so a backlog grew.
    Overloaded,
}

/// Steps of one kind that never got past one op.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stuck {
    /// Their kind.
    pub kind: String,
    /// The op.
    pub op: String,
    /// How many were in it at the end of the trace.
    pub count: u64,
    /// The name of the one that had been there longest.
    pub first: String,
    /// When that one got there, from the start of the trace.
    pub since: Time,
    /// For how long it had been there.
    pub duration: Time,
}

/// Steps of one kind that came faster than they were served.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overload {
    /// Their kind.
    pub kind: String,
    /// When they began to fall behind, from the start of the trace.
    pub since: Time,
    /// How much longer than at first a step took at the worst time.
    pub delay: Time,
    /// How many workers had no time to spare meanwhile.
    pub saturated_workers: usize,
    /// The op that took most of their time. With no such workers, it is the one that steps waited for most.
    pub op: Option<String>,
}

/// Steps of one kind that hand their work to an asynchronous runtime, and end before it does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dispatch {
    /// Their kind.
    pub kind: String,
    /// Their median duration.
    pub median: Time,
    /// The time from the first's start until all their work ended, divided by their number.
    pub with_work: Time,
    pub(crate) author: Author,
}

/// The situation, and the facts behind it. Each list has the worst first.
#[derive(Clone, Debug)]
pub struct State {
    pub situation: Situation,
    pub stuck: Vec<Stuck>,
    pub overloads: Vec<Overload>,
    pub dispatch: Option<Dispatch>,
}

impl State {
    pub fn of(run: Run, groups: &[SlowGroup]) -> Self {
        let kinds = run.steps.kinds();
        let mut unfinished = BTreeMap::<&str, Vec<usize>>::new();
        if run.hosts.iter().any(|host| !host.paths.final_waits.is_empty()) {
            for step in run.steps.all().filter(|step| !step.is_finished()) {
                unfinished.entry(step.kind()).or_default().push(step.position);
            }
        }
        let unfinished_of = |kind: &Kind| unfinished.get(kind.name.as_str()).map_or(&[][..], Vec::as_slice);
        let mut overloads: Vec<_> = kinds.iter().filter_map(|kind| Overload::of(run, kind, unfinished_of(kind))).collect();
        overloads.sort_by_key(|overload| Reverse(overload.delay));
        overloads.truncate(MOST_KINDS);
        let dispatch = kinds.iter().find_map(|kind| Dispatch::of(run, kind));
        let stuck = Stuck::all(run, unfinished.into_values().flatten());
        let mut state = Self { situation: Situation::Quiet, stuck, overloads, dispatch };
        if !state.stuck.is_empty() {
            state.situation = Situation::Stuck;
        } else if !state.overloads.is_empty() {
            state.situation = Situation::Overloaded;
        } else if groups.iter().any(|group| state.is_incident(group)) {
            state.situation = Situation::SlowSteps;
        }
        state
    }

    /// Steps that only dispatch are slow whenever the runtime's queue is full, which is no incident.
    pub fn is_incident(&self, group: &SlowGroup) -> bool {
        group.is_beyond_jitter && self.dispatch.as_ref().is_none_or(|dispatch| dispatch.kind != group.example.kind)
    }
}

impl Stuck {
    fn all(run: Run, unfinished: impl Iterator<Item = usize>) -> Vec<Self> {
        let mut by_place = BTreeMap::<(&str, &str), Self>::new();
        for step in unfinished.map(|position| run.steps.get(position)) {
            for on_host in step.hosts() {
                let host = &run.hosts[on_host.host_position()];
                let waits = &host.paths.final_waits;
                let Ok(found) = waits.binary_search_by_key(&on_host.position(), |wait| wait.step) else { continue };
                let (op, duration) = (host.name(waits[found].op), waits[found].duration);
                let since = on_host.start() + on_host.duration() - duration;
                let new = || Self {
                    kind: step.kind().into(),
                    op: op.into(),
                    count: 0,
                    first: step.name().into(),
                    since,
                    duration,
                };
                let stuck = by_place.entry((step.kind(), op)).or_insert_with(new);
                if duration > stuck.duration {
                    *stuck = Self { count: stuck.count, ..new() };
                }
                stuck.count += 1;
            }
        }
        let mut all: Vec<_> = by_place.into_values().filter(|stuck| stuck.duration >= stuck.limit(run)).collect();
        all.sort_by_key(|stuck| Reverse((stuck.count, stuck.duration)));
        all.truncate(MOST_KINDS);
        all
    }

    fn limit(&self, run: Run) -> Time {
        let kinds = run.steps.kinds();
        let Ok(found) = kinds.binary_search_by_key(&&self.kind, |kind| &kind.name) else {
            return Time::from_ps(STUCK_ALONE);
        };
        let (usual, longest) = (kinds[found].median().duration(), kinds[found].percentile(100).duration());
        Time::from_ps(STUCK_STEPS * usual.ps()).max(longest + longest).max(Time::from_ps(JITTER))
    }
}

impl Overload {
    /// Steps are known by their positions in the run, which are in order of their start.
    fn of(run: Run, kind: &Kind, unfinished: &[usize]) -> Option<Self> {
        let usual = kind.percentile(10).duration();
        let least_delay = Time::from_ps(JITTER).max(usual + usual);
        let can_queue = run.hosts.iter().any(|host| !host.paths.behind.is_empty());
        if !can_queue || kind.percentile(100).duration() < usual + least_delay {
            return None;
        }
        let mut by_start: Vec<usize> = kind.steps.iter().map(|step| step.position).collect();
        by_start.extend(unfinished);
        by_start.sort_unstable();
        let delay_of = |steps: &[usize]| median_of(steps, |step| run.steps.get(step).duration()) - usual;
        let slice_length = (by_start.len() / SLICES).max(LEAST_SLICE);
        let delays: Vec<_> = by_start.chunks_exact(slice_length).map(delay_of).collect();
        // Behind one slow call, the first to arrive waits longest, so there is no long rise to the peak.
        let (peak, &delay) = delays.iter().enumerate().max_by_key(|(_, delay)| **delay)?;
        let calm = delays[..peak].iter().rposition(|earlier| earlier.percent_of(delay) < CALM_PERCENT);
        let rise = &by_start[calm.map_or(0, |calm| calm + 1) * slice_length..(peak + 1) * slice_length];
        let arrival = |step: usize| run.steps.get(step).slowest().start();
        let (first, last) = (rise[0], rise[rise.len() - 1]);
        let length = arrival(last) - arrival(first);
        let is_long = rise.len() >= QUARTERS * slice_length && delay.ps() <= BURST * length.ps();
        if delay < least_delay || !is_long || !backlog_grows(run, rise) {
            return None;
        }

        let (host, position) = run.locate(last);
        let end = host.steps.facts[position].start;
        let (saturated_workers, op) = saturation(host, end.saturating_sub(length.ps() as i64), end);
        let behind = median_of(&rise[rise.len() - slice_length..], |step| {
            let (host, position) = run.locate(step);
            Time::from_ps(host.paths.behind.get(position).copied().unwrap_or(0))
        });
        // Steps also pile up when what they call gets slower and slower.
        if saturated_workers == 0 && behind + behind < delay {
            return None;
        }
        let parts = host.path_times(position).parts;
        let waited_for = parts.iter().filter_map(|time| Some((time.time, time.part.culprit?.1))).max();
        let op = op.or(waited_for.map(|(_, op)| op)).map(String::from);
        Some(Self { kind: kind.name.clone(), since: arrival(first), delay, saturated_workers, op })
    }
}

/// A few dozen steps tell it well enough.
fn median_of(steps: &[usize], time: impl Fn(usize) -> Time) -> Time {
    Distribution::of(steps.iter().step_by(steps.len().div_ceil(64)).map(|step| time(*step)).collect()).median
}

/// Whether more of these steps are under way at the end of each quarter of their arrivals than of the one before.
fn backlog_grows(run: Run, steps: &[usize]) -> bool {
    let on_host = |step: &usize| run.steps.get(*step).slowest();
    let backlog = |quarter: usize| {
        let arrived = &steps[..quarter * steps.len() / QUARTERS];
        let now = on_host(&arrived[arrived.len() - 1]).start();
        arrived.iter().map(on_host).filter(|step| step.start() + step.duration() > now).count() as f64
    };
    let backlogs: Vec<_> = (1..=QUARTERS).map(backlog).collect();
    backlogs.windows(2).all(|pair| pair[1] >= GROWTH * pair[0])
}

/// How many workers had no time to spare between two times, and the op that took most of their time.
fn saturation(host: &HostAnalysis, start: i64, end: i64) -> (usize, Option<&str>) {
    let length = Time::from_ps(end) - Time::from_ps(start);
    let is_saturated = |line: &usize| host.workers.busy(*line, start, end).percent_of(length) >= SATURATED_PERCENT;
    let saturated: Vec<_> = host.workers.lines().filter(is_saturated).collect();
    let mut by_op = BTreeMap::<&str, Time>::new();
    for (shift, busy) in saturated.iter().flat_map(|line| host.workers.during(*line, start, end)) {
        *by_op.entry(host.name(shift.op)).or_default() += busy;
    }
    (saturated.len(), by_op.into_iter().max_by_key(|(_, time)| *time).map(|(op, _)| op))
}

impl Dispatch {
    /// In other programs, work that outlasts its step is most often work that nobody waits for.
    fn of(run: Run, kind: &Kind) -> Option<Self> {
        let author = run.steps.left_out.author;
        if author == Author::Traceme {
            return None;
        }
        let mut overrun = Time::ZERO;
        let (mut first_start, mut last_end) = (Time::from_ps(i128::MAX), Time::ZERO);
        for step in kind.steps.iter().map(|step| run.steps.get(step.position)) {
            let (host, position) = run.locate(step.position);
            let start = host.steps.facts[position].start;
            let work_end = host.work.stints(position).filter_map(|stint| stint.last_end).max().unwrap_or(start);
            let with_work = step.duration().max(Time::from_ps(work_end) - Time::from_ps(start));
            overrun += with_work - step.duration();
            first_start = first_start.min(step.slowest().start());
            last_end = last_end.max(step.slowest().start() + with_work);
        }
        let count = kind.steps.len() as i128;
        let median = kind.median().duration();
        let with_work = Time::from_ps((last_end - first_start).ps() / count);
        // Their work goes on for longer after them than in them, and their times are wrong by half or more.
        let is_dispatch = overrun.ps() > count * median.ps() && with_work >= median + median;
        is_dispatch.then(|| Self { kind: kind.name.clone(), median, with_work, author })
    }
}
