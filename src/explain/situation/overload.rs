//! Steps that came faster than they were served.
//!
//! The order in which a runtime serves a backlog decides which steps wait, and a saturated one even admits them late.
//! So an overload is told by its backlog, and by what was behind it: many ordinary calls, and not one long one.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::base::time::Time;
use crate::explain::compare::HostAnalysis;
use crate::explain::compare::cause::JITTER;
use crate::explain::compare::run::Run;
use crate::stats::percentile::{self, Distribution};
use crate::stats::steps::comparable::Kind;

/// Most steps may be in the overload, so what is usual is taken well below the median.
const USUAL_PERCENTILE: u64 = 10;
/// Arrivals are judged in this many slices, and an overload lasts for four or more: an eighth of the steps.
const SLICES: usize = 32;
const LEAST_SLICE: usize = 3;
const LONG_SLICES: usize = 4;
/// A slice is calm if its delay is under this share of the worst.
const CALM_PERCENT: f64 = 5.0;
/// The backlog reaches this many steps, and this many times the usual one. A fixed number of clients keeps it level.
const LEAST_BACKLOG: usize = 8;
const BACKLOG_GROWTH: usize = 3;
/// Steps that wait this many times as long as all took to arrive are one batch.
const BATCH: i128 = 20;
/// A worker that is this busy has no time to spare.
const SATURATED_PERCENT: f64 = 80.0;

/// Steps of one kind that came faster than they were served.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overload {
    /// Their kind.
    pub kind: String,
    /// When they began to fall behind, from the start of the trace.
    pub since: Time,
    /// The same as a Unix time, if they are requests or from a flight recorder.
    pub since_time: Option<Time>,
    /// How much longer than usual a step took at the worst time.
    pub delay: Time,
    /// How many workers had no time to spare meanwhile.
    pub saturated_workers: usize,
    /// The op that took most of their time. With no such workers, it is the one that steps waited for most.
    pub op: Option<String>,
}

impl Overload {
    /// Steps are known by their positions in the run, which are in order of their start.
    pub(super) fn of(run: Run, kind: &Kind, unfinished: &[usize]) -> Option<Self> {
        let usual = kind.percentile(USUAL_PERCENTILE).duration();
        let least_delay = Time::from_ps(JITTER).max(usual + usual);
        if kind.percentile(100).duration() < usual + least_delay {
            return None;
        }
        let mut steps: Vec<usize> = kind.steps.iter().map(|step| step.position).collect();
        steps.extend(unfinished);
        steps.sort_unstable();
        let Episode { arrivals, worst, delay, rises } = Episode::worst(run, &steps, usual)?;
        let arrival = |index: usize| run.steps.get(steps[index]).slowest().start();
        let (since, until) = (arrival(arrivals.start), arrival(arrivals.end - 1));
        let is_batch = delay.ps() > BATCH * (until - arrival(0)).ps();
        if delay < least_delay || is_batch || !backlog_grows(run, &steps[..arrivals.end], arrivals.start) {
            return None;
        }

        let (host, first) = run.locate(steps[arrivals.start]);
        let (saturated_workers, mut op) =
            saturation(host, host.steps.facts[first].start, delay.max(until - since), delay);
        if op.is_none() {
            let behind = median_of(&steps[worst.clone()], |step| {
                let (host, position) = run.locate(step);
                Time::from_ps(host.paths.behind.get(position).copied().unwrap_or(0))
            });
            // Behind one long call, the first to arrive waits longest. Steps also pile up as what they call gets slower.
            if !rises || behind + behind < delay {
                return None;
            }
            let (host, position) = run.locate(steps[worst.start]);
            let parts = host.path_times(position).parts;
            let waited_for = parts.iter().filter_map(|time| Some((time.time, time.part.culprit?.1))).max();
            op = waited_for.map(|(_, op)| op);
        }
        let since_time = run.time_of_day(run.steps.get(steps[arrivals.start]).slowest(), since);
        Some(Self { kind: kind.name.clone(), since, since_time, delay, saturated_workers, op: op.map(String::from) })
    }
}

/// A long run of delayed steps, as a range of the arrivals.
struct Episode {
    arrivals: Range<usize>,
    /// Its worst slice, and that one's median delay.
    worst: Range<usize>,
    delay: Time,
    /// Whether it took long to get to that.
    rises: bool,
}

impl Episode {
    fn worst(run: Run, steps: &[usize], usual: Time) -> Option<Self> {
        let length = (steps.len() / SLICES).max(LEAST_SLICE);
        let delay_of = |slice: &[usize]| median_of(slice, |step| run.steps.get(step).duration()) - usual;
        let delays: Vec<_> = steps.chunks_exact(length).map(delay_of).collect();
        let (peak, &delay) = delays.iter().enumerate().max_by_key(|(_, delay)| **delay)?;
        let is_delayed = |other: &&Time| other.percent_of(delay) >= CALM_PERCENT;
        let first = peak - delays[..peak].iter().rev().take_while(is_delayed).count();
        let end = peak + delays[peak..].iter().take_while(is_delayed).count();
        let (arrivals, worst) = (first * length..end * length, peak * length..(peak + 1) * length);
        (end - first >= LONG_SLICES).then_some(Self { arrivals, worst, delay, rises: peak + 1 - first >= LONG_SLICES })
    }
}

/// A few dozen steps tell it well enough.
fn median_of(steps: &[usize], time: impl Fn(usize) -> Time) -> Time {
    Distribution::of(steps.iter().step_by(steps.len().div_ceil(64)).map(|step| time(*step)).collect()).median
}

/// Whether far more of these steps than usual were under way at once, from the one at `first` on.
fn backlog_grows(run: Run, steps: &[usize], first: usize) -> bool {
    let on_hosts = || steps.iter().map(|step| run.steps.get(*step).slowest());
    let mut ends: Vec<_> = on_hosts().map(|step| step.start() + step.duration()).collect();
    ends.sort_unstable();
    let backlog = |(index, start): (usize, Time)| (index + 1).saturating_sub(ends.partition_point(|end| *end <= start));
    let mut backlogs: Vec<_> = on_hosts().map(|step| step.start()).enumerate().map(backlog).collect();
    let largest = backlogs[first..].iter().copied().max().unwrap_or(0);
    let (_, usual, _) = backlogs.select_nth_unstable(percentile::index(steps.len() as u64, USUAL_PERCENTILE) as usize);
    largest >= LEAST_BACKLOG.max(BACKLOG_GROWTH * *usual)
}

/// How many workers had no time to spare for `length` from `start`, and the op that took most of their time. A worker
/// does not count if one job had it for half of the `delay`.
fn saturation(host: &HostAnalysis, start: i64, length: Time, delay: Time) -> (usize, Option<&str>) {
    let end = start.saturating_add(length.ps() as i64);
    let middle = start.midpoint(end);
    let shifts = |line: &usize| host.workers.during(*line, start, end);
    let is_saturated = |line: &usize| {
        // A backlog may move from one pool to the next, so either half of the time will do.
        let busiest = host.workers.busy(*line, start, middle).max(host.workers.busy(*line, middle, end));
        let is_busy = (busiest + busiest).percent_of(length) >= SATURATED_PERCENT;
        is_busy && shifts(line).all(|(shift, _)| 2 * i128::from(shift.step_time) < delay.ps())
    };
    let saturated: Vec<_> = host.workers.lines().filter(is_saturated).collect();
    let mut by_op = BTreeMap::<&str, Time>::new();
    for (shift, busy) in saturated.iter().flat_map(shifts) {
        *by_op.entry(host.name(shift.op)).or_default() += busy;
    }
    (saturated.len(), by_op.into_iter().max_by_key(|(_, time)| *time).map(|(op, _)| op))
}
