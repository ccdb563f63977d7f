//! Comparing each op's self time.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::change::{Change, RISK, Series, Verdict};
use super::op_names::OpNames;
use super::reason::Side;
use super::sample::{Measure, Sample};
use super::steps::Run;
use crate::base::time::Time;
use crate::explain::compare::SelfTimesByStep;
use crate::stats::steps::comparable::Kind;

/// Which of an op's self time a total includes.
#[derive(Clone, Copy, PartialEq)]
enum Coverage {
    OutsideSteps,
    Everywhere,
}

/// One run's self times by op, in some steps.
struct OpTimes {
    /// Each op's number, and its time in one step. The lowest number is last, as they are taken from the end.
    times: Vec<(u32, Time)>,
    steps: usize,
}

/// Each run's times in one kind of step, or its totals.
struct Table {
    before: Vec<OpTimes>,
    after: Vec<OpTimes>,
}

/// Compares each op. Per-step times come before totals; within each, changed ops come first, by size of change.
pub fn op_changes(before: &[Run], after: &[Run]) -> Vec<Change> {
    let has_kind = |runs: &[Run], kind: &str| runs.iter().any(|run| run.kinds.contains_key(kind));
    let kinds = before.iter().flat_map(|run| run.kinds.keys()).filter(|kind| has_kind(after, kind));
    let mut by_kind: BTreeMap<&str, Table> = kinds.map(|kind| (*kind, Table::for_runs(before, after))).collect();
    let coverage = if by_kind.is_empty() { Coverage::Everywhere } else { Coverage::OutsideSteps };
    let mut totals = Table::for_runs(before, after);
    let OpNames { names, by_host } = OpNames::of(before.iter().chain(after).flat_map(|run| &run.analysis.hosts));
    let mut numbers_by_host = by_host.into_iter();
    for (side, runs) in [(Side::Before, before), (Side::After, after)] {
        for run in runs {
            let hosts = run.analysis.hosts.iter().zip(&mut numbers_by_host);
            let by_host: Vec<_> = hosts.map(|(host, numbers)| host.work.self_times(&numbers)).collect();
            totals.add(side, OpTimes::totals(&by_host, coverage));
            for (name, kind) in &run.kinds {
                if let Some(table) = by_kind.get_mut(name) {
                    table.add(side, OpTimes::per_step(run, &by_host, kind));
                }
            }
        }
    }
    let mut changes = Vec::from_iter(totals.compare(&names, None));
    for (kind, table) in by_kind {
        changes.extend(table.compare(&names, Some(kind)));
    }
    changes.sort_by_cached_key(|op| {
        let is_total = op.per_step.is_none();
        let is_unchanged = op.verdict == Verdict::Unchanged;
        (is_total, is_unchanged, Reverse((op.after - op.before).abs()))
    });
    changes
}

impl Table {
    /// With no room to spare, as there is one for each kind.
    fn for_runs(before: &[Run], after: &[Run]) -> Self {
        Self { before: Vec::with_capacity(before.len()), after: Vec::with_capacity(after.len()) }
    }

    fn add(&mut self, side: Side, times: OpTimes) {
        match side {
            Side::Before => self.before.push(times),
            Side::After => self.after.push(times),
        }
    }

    /// A change for each op that any run has.
    fn compare(mut self, names: &[&str], per_step: Option<&str>) -> impl Iterator<Item = Change> {
        let runs = self.before.iter().chain(&self.after);
        let mut ops: Vec<u32> = runs.flat_map(OpTimes::ops).collect();
        ops.sort();
        ops.dedup();
        let risk = RISK / ops.len() as f64;
        ops.into_iter().map(move |op| {
            let series = Series {
                before: self.before.iter_mut().map(|run| run.take(op)).collect(),
                after: self.after.iter_mut().map(|run| run.take(op)).collect(),
            };
            let measure = match per_step {
                None => Measure::Total,
                Some(_) if series.samples().any(Sample::is_rare) => Measure::Mean,
                Some(_) => Measure::Median,
            };
            let (change, _) = series.compare(names[op as usize], measure, risk);
            Change { per_step: per_step.map(Into::into), ..change }
        })
    }
}

impl OpTimes {
    fn new(mut times: Vec<(u32, Time)>, steps: usize) -> Self {
        times.sort_unstable_by_key(|(op, _)| Reverse(*op));
        times.shrink_to_fit();
        Self { times, steps }
    }

    /// Collects the ops' self times in each step of this kind, on each host that has the step.
    fn per_step(run: &Run, by_host: &[SelfTimesByStep], kind: &Kind) -> Self {
        let mut times = Vec::new();
        let mut steps = 0;
        for step in run.steps_of(kind).flat_map(|step| step.hosts()) {
            times.extend(&by_host[step.host_position()].steps[step.position()]);
            steps += 1;
        }
        Self::new(times, steps)
    }

    /// Sums each op's self time, as if the run were one step.
    fn totals(by_host: &[SelfTimesByStep], coverage: Coverage) -> Self {
        let mut totals = HashMap::<u32, Time>::default();
        for times in by_host {
            let steps = if coverage == Coverage::Everywhere { times.steps.as_slice() } else { &[] };
            for (op, time) in times.outside_steps.iter().chain(steps.iter().flatten()) {
                *totals.entry(*op).or_default() += *time;
            }
        }
        Self::new(totals.into_iter().collect(), 1)
    }

    /// Each once, ascending.
    fn ops(&self) -> impl Iterator<Item = u32> {
        self.times.chunk_by(|a, b| a.0 == b.0).map(|of_op| of_op[0].0).rev()
    }

    /// Ops must be taken in ascending order.
    fn take(&mut self, op: u32) -> Sample {
        let mut times = Vec::new();
        while let Some((_, time)) = self.times.pop_if(|(next, _)| *next == op) {
            times.push(time);
        }
        Sample::new(times, self.steps)
    }
}
