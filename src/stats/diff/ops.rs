//! Comparing each op's self time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::change::{Change, RISK, Series, Verdict};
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
#[derive(Default)]
struct OpTimes<'a> {
    by_op: HashMap<&'a str, Vec<Time>>,
    steps: usize,
}

/// Each run's times in one kind of step, or its totals.
struct Table<'a> {
    before: Vec<OpTimes<'a>>,
    after: Vec<OpTimes<'a>>,
}

/// Compares each op. Per-step times come before totals; within each, changed ops come first, by size of change.
pub fn op_changes(before: &[Run], after: &[Run]) -> Vec<Change> {
    let has_kind = |runs: &[Run], kind: &str| runs.iter().any(|run| run.kinds.contains_key(kind));
    let kinds = before.iter().flat_map(|run| run.kinds.keys()).filter(|kind| has_kind(after, kind));
    let mut by_kind: BTreeMap<&str, Table> = kinds.map(|kind| (*kind, Table::for_runs(before, after))).collect();
    let coverage = if by_kind.is_empty() { Coverage::Everywhere } else { Coverage::OutsideSteps };
    let mut totals = Table::for_runs(before, after);
    for (side, runs) in [(Side::Before, before), (Side::After, after)] {
        for run in runs {
            let by_host: Vec<_> = run.analysis.hosts.iter().map(|host| host.self_times_by_step()).collect();
            totals.add(side, OpTimes::totals(run, &by_host, coverage));
            for (name, kind) in &run.kinds {
                if let Some(table) = by_kind.get_mut(name) {
                    table.add(side, OpTimes::per_step(run, &by_host, kind));
                }
            }
        }
    }
    let mut changes = totals.compare(None);
    for (kind, table) in by_kind {
        changes.extend(table.compare(Some(kind)));
    }
    changes.sort_by_cached_key(|op| {
        let is_total = op.per_step.is_none();
        let is_unchanged = op.verdict == Verdict::Unchanged;
        (is_total, is_unchanged, Reverse((op.after - op.before).abs()))
    });
    changes
}

impl<'a> Table<'a> {
    /// With no room to spare, as there is one for each kind.
    fn for_runs(before: &[Run], after: &[Run]) -> Self {
        Self { before: Vec::with_capacity(before.len()), after: Vec::with_capacity(after.len()) }
    }

    fn add(&mut self, side: Side, times: OpTimes<'a>) {
        match side {
            Side::Before => self.before.push(times),
            Side::After => self.after.push(times),
        }
    }

    /// A change for each op that any run has.
    fn compare(mut self, per_step: Option<&str>) -> Vec<Change> {
        let runs = self.before.iter().chain(&self.after);
        let names: BTreeSet<&str> = runs.flat_map(|run| run.by_op.keys().copied()).collect();
        let risk = RISK / names.len() as f64;
        let mut changes = Vec::new();
        for name in names {
            let series = Series {
                before: self.before.iter_mut().map(|run| run.take(name)).collect(),
                after: self.after.iter_mut().map(|run| run.take(name)).collect(),
            };
            let measure = match per_step {
                None => Measure::Total,
                Some(_) if series.samples().any(Sample::is_rare) => Measure::Mean,
                Some(_) => Measure::Median,
            };
            let (change, _) = series.compare(name, measure, risk);
            changes.push(Change { per_step: per_step.map(Into::into), ..change });
        }
        changes
    }
}

impl<'a> OpTimes<'a> {
    /// Collects the ops' self times in each step of this kind, on each host that has the step.
    fn per_step(run: &Run<'a>, by_host: &[SelfTimesByStep], kind: &Kind) -> Self {
        let mut times = Self::default();
        for step in run.steps_of(kind).flat_map(|step| step.hosts()) {
            let host = &run.analysis.hosts[step.host_position()];
            times.steps += 1;
            for (op, time) in &by_host[step.host_position()].steps[step.position()] {
                times.by_op.entry(host.name(*op)).or_insert_with(|| Vec::with_capacity(1)).push(*time);
            }
        }
        times
    }

    /// Sums each op's self time, as if the run were one step.
    fn totals(run: &Run<'a>, by_host: &[SelfTimesByStep], coverage: Coverage) -> Self {
        let mut totals = HashMap::<&str, Time>::default();
        for (host, times) in run.analysis.hosts.iter().zip(by_host) {
            let steps = if coverage == Coverage::Everywhere { times.steps.as_slice() } else { &[] };
            for (op, time) in times.outside_steps.iter().chain(steps.iter().flatten()) {
                *totals.entry(host.name(*op)).or_default() += *time;
            }
        }
        Self { by_op: totals.into_iter().map(|(name, total)| (name, vec![total])).collect(), steps: 1 }
    }

    fn take(&mut self, name: &str) -> Sample {
        Sample::new(self.by_op.remove(name).unwrap_or_default(), self.steps)
    }
}
