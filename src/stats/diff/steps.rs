//! Comparing step times, or the runs' lengths where there are no steps.

use std::collections::BTreeMap;

use super::change::{Change, RISK, Series};
use super::comparison::Growth;
use super::sample::{Measure, Sample};
use crate::explain::compare::Analysis;
use crate::stats::steps::comparable::Kind;
use crate::stats::steps::run::RunStep;

/// The name of the change that stands in for steps.
const TOTAL_TIME: &str = "total time";

/// Each measure, and the steps that every run needs for it. With fewer, a percentile is all but the slowest step.
const MEASURES: [(Measure, usize); 4] =
    [(Measure::Median, 0), (Measure::Mean, 0), (Measure::P90, 20), (Measure::P99, 1000)];

/// A run, with its comparable steps by kind.
pub struct Run<'a> {
    pub analysis: &'a Analysis,
    pub kinds: BTreeMap<&'a str, &'a Kind>,
}

impl<'a> Run<'a> {
    pub fn of(analysis: &'a Analysis) -> Self {
        Self { analysis, kinds: analysis.kinds().iter().map(|kind| (kind.name.as_str(), kind)).collect() }
    }

    /// All of the run's steps, whether comparable or not.
    pub fn all_steps(&self) -> impl Iterator<Item = RunStep<'a>> + use<'a> {
        self.analysis.run.all()
    }

    pub fn steps_of(&self, kind: &Kind) -> impl Iterator<Item = RunStep<'a>> {
        kind.steps.iter().map(|step| self.analysis.run.get(step.position))
    }

    /// The length of the longest host's trace.
    fn length(&self) -> Sample {
        let longest = self.analysis.hosts.iter().map(|host| host.summary.duration).max();
        Sample::of(Vec::from_iter(longest))
    }
}

/// A change that a gate can judge.
pub struct Row {
    pub change: Change,
    pub growth: Option<Growth>,
    /// This row's part of the table's risk of a false alarm.
    pub risk: f64,
}

impl Row {
    fn new(series: &Series, name: &str, measure: Measure, risk: f64) -> Self {
        let (change, growth) = series.compare(name, measure, risk);
        Self { change, growth, risk }
    }
}

/// A row for each measure of each kind of step.
pub fn step_rows(before: &[Run], after: &[Run]) -> Vec<Row> {
    let mut kinds = BTreeMap::<&str, Series>::new();
    let durations = |kind: &Kind| Sample::of(kind.durations().collect());
    for (name, kind) in before.iter().flat_map(|run| &run.kinds) {
        kinds.entry(name).or_default().before.push(durations(kind));
    }
    for (name, kind) in after.iter().flat_map(|run| &run.kinds) {
        kinds.entry(name).or_default().after.push(durations(kind));
    }
    rows_of(&kinds)
}

pub fn rows_of(kinds: &BTreeMap<&str, Series>) -> Vec<Row> {
    let comparisons: usize = kinds.values().map(|series| measures(series).len()).sum();
    let mut rows = Vec::new();
    for (kind, series) in kinds {
        for measure in measures(series) {
            rows.push(Row::new(series, kind, measure, RISK / comparisons as f64));
        }
    }
    rows
}

fn measures(series: &Series) -> Vec<Measure> {
    if series.before.is_empty() || series.after.is_empty() {
        return vec![Measure::Median];
    }
    let mut measures = Vec::new();
    for (measure, least_steps) in MEASURES {
        if series.samples().all(|sample| sample.steps >= least_steps) {
            measures.push(measure);
        }
    }
    measures
}

pub fn total_row(before: &[Run], after: &[Run]) -> Row {
    let lengths = |runs: &[Run]| runs.iter().map(Run::length).collect();
    Row::new(&Series { before: lengths(before), after: lengths(after) }, TOTAL_TIME, Measure::Total, RISK)
}
