//! The table of hosts.

use std::cmp::Reverse;

use serde::Serialize;

use super::budget;
use crate::base::time::Time;
use crate::explain::compare::Analysis;
use crate::stats::steps::comparable::Kind;
use crate::stats::{HostSummary, percentile};

const HOST_BYTES: usize = 100_000;

/// Its times are those of the kind of step with the most time.
#[derive(Clone, Serialize)]
pub struct HostRow {
    name: String,
    events: u64,
    steps: usize,
    median: Option<Time>,
    longest: Option<Time>,
    /// In how many of those steps it was the slowest host.
    slowest_in: usize,
}

impl HostRow {
    fn without_steps(summary: &HostSummary) -> Self {
        let name = budget::name(&summary.host);
        Self { name, events: summary.events, steps: 0, median: None, longest: None, slowest_in: 0 }
    }
}

/// The slowest first.
pub fn hosts(analysis: &Analysis, left_out: &mut Vec<String>) -> Vec<HostRow> {
    let mut rows: Vec<_> = analysis.hosts.iter().map(|host| HostRow::without_steps(&host.summary)).collect();
    if let Some(main_kind) = analysis.kinds_by_time().first() {
        match &mut rows[..] {
            [only] => add_times_of_only_host(only, main_kind),
            several => add_times(several, analysis, main_kind),
        }
    }
    rows.sort_by_key(|row| Reverse(row.median));
    let shown = budget::within(HOST_BYTES, rows);
    left_out.extend(budget::omitted(analysis.hosts.len() - shown.len(), "host", ", the fastest, from their table"));
    shown
}

/// They are the kind's own, which spares a copy of each step's.
fn add_times_of_only_host(row: &mut HostRow, kind: &Kind) {
    row.steps = kind.steps.len();
    row.slowest_in = kind.steps.len();
    row.median = Some(kind.median().duration());
    row.longest = kind.steps.last().map(|step| step.duration());
}

fn add_times(rows: &mut [HostRow], analysis: &Analysis, kind: &Kind) {
    let mut by_host = vec![Vec::new(); rows.len()];
    for ranked in &kind.steps {
        let step = analysis.run.get(ranked.position);
        rows[step.slowest().host_position()].slowest_in += 1;
        for on_host in step.hosts() {
            by_host[on_host.host_position()].push(on_host.duration());
        }
    }
    for (row, mut durations) in rows.iter_mut().zip(by_host) {
        durations.sort_unstable();
        row.steps = durations.len();
        row.median = percentile::median(&durations);
        row.longest = durations.last().copied();
    }
}
