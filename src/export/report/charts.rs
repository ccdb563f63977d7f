//! The charts of step times.

use std::cmp::Reverse;

use serde::Serialize;

use super::budget::{self, Budget};
use super::steps::StepList;
use crate::base::text::{counted, grouped};
use crate::base::time::Time;
use crate::explain::compare::Analysis;
use crate::stats::steps::comparable::Kind;

const CHARTS: usize = 6;
const BARS: usize = 400;

/// The steps of one kind.
#[derive(Clone, Serialize)]
pub struct Chart {
    kind: String,
    count: usize,
    median: Time,
    /// How many consecutive steps each bar is the slowest of.
    per_bar: usize,
    /// Positions among the listed steps.
    bars: Vec<usize>,
}

pub fn charts(analysis: &Analysis, list: &mut StepList, budget: &mut Budget, left_out: &mut Vec<String>) -> Vec<Chart> {
    let kinds = analysis.kinds_by_time();
    let all_steps = analysis.run.all().len();
    let comparable_steps: usize = kinds.iter().map(|kind| kind.steps.len()).sum();
    let why = ", from the charts, as partial, unfinished or not on every host";
    left_out.extend(budget::omitted(all_steps - comparable_steps, "step", why));
    left_out.extend(budget::omitted(kinds.len().saturating_sub(CHARTS), "more kind", " of step, from the charts"));

    let mut charts = Vec::new();
    for kind in kinds.into_iter().take(CHARTS) {
        let chart = Chart::new(analysis, kind, list, budget);
        left_out.extend(chart.left_out());
        charts.push(chart);
    }
    charts
}

impl Chart {
    fn new(analysis: &Analysis, kind: &Kind, list: &mut StepList, budget: &mut Budget) -> Self {
        let step = |position: &u32| analysis.run.get(*position as usize);
        let mut positions = kind.positions();
        positions.sort_by_key(|position| step(position).slowest().start());
        let per_bar = positions.len().div_ceil(BARS);
        let slowest_of = |positions: &[u32]| positions.iter().map(step).max_by_key(|step| step.duration());
        let slowest_of_each = positions.chunks(per_bar).filter_map(slowest_of);

        // Listed with the slowest first, so that those are the first to get timelines.
        let mut shown: Vec<_> = slowest_of_each.enumerate().collect();
        shown.sort_by_key(|(_, row)| Reverse(row.duration()));
        let mut bars = vec![None; shown.len()];
        for (place, row) in shown {
            bars[place] = list.add(row, budget);
        }
        Self {
            kind: budget::name(&kind.name),
            count: positions.len(),
            median: kind.median().duration(),
            per_bar,
            bars: bars.into_iter().flatten().collect(),
        }
    }

    fn left_out(&self) -> Vec<String> {
        let chart = format!(", from the chart of {}", counted(self.count, &format!("\"{}\" step", self.kind)));
        let mut sentences = Vec::new();
        if self.per_bar > 1 {
            sentences.push(format!("All but the slowest of every {}{chart}.", grouped(self.per_bar as u64)));
        }
        let unlisted = self.count.div_ceil(self.per_bar) - self.bars.len();
        sentences.extend(budget::omitted(unlisted, "bar", &format!(" that did not fit{chart}")));
        sentences
    }
}
