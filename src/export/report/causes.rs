//! The table of slow steps by cause.

use serde::Serialize;

use super::budget::{self, Budget};
use super::steps::StepList;
use crate::base::time::Time;
use crate::explain::compare::Analysis;
use crate::render::causes::reason;

const CAUSES: usize = 30;

#[derive(Clone, Serialize)]
pub struct CauseRow {
    reason: String,
    count: u64,
    excess: Time,
    percent: f64,
    /// A position among the listed steps.
    worst: usize,
}

/// The most excess first.
pub fn causes(
    analysis: &Analysis,
    list: &mut StepList,
    budget: &mut Budget,
    left_out: &mut Vec<String>,
) -> Vec<CauseRow> {
    let groups = analysis.slow_groups();
    let mut rows = Vec::new();
    for group in groups.iter().take(CAUSES) {
        let row = list.row(&group.example.host, group.example.id);
        let Some(worst) = row.and_then(|row| list.add(row, budget)) else { break };
        // Such a cause is no finding, and the findings may even call the run quiet.
        let size = if group.is_beyond_jitter { "" } else { ", within jitter" };
        let reason = budget::sentence(&reason(&group.example)) + size;
        rows.push(CauseRow { reason, count: group.count, excess: group.excess, percent: group.percent, worst });
    }
    left_out.extend(budget::omitted(groups.len() - rows.len(), "cause", " of slow steps, with the least excess"));
    rows
}
