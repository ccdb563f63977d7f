//! The table of hosts.

use std::cmp::Reverse;

use serde::Serialize;

use super::budget;
use crate::stats::{Analysis, Time, percentile};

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

#[derive(Clone, Default)]
struct HostTimes {
    durations: Vec<Time>,
    slowest_in: usize,
}

/// The slowest first.
pub fn hosts(analysis: &Analysis, left_out: &mut Vec<String>) -> Vec<HostRow> {
    let mut by_host = vec![HostTimes::default(); analysis.hosts.len()];
    let main_kind = analysis.kinds_by_time().into_iter().next();
    for ranked in main_kind.iter().flat_map(|kind| &kind.steps) {
        // This spares a look at each step, in an order that misses the cache.
        if let [only] = &mut by_host[..] {
            only.slowest_in += 1;
            only.durations.push(ranked.duration());
            continue;
        }
        let step = analysis.run.get(ranked.position);
        by_host[step.slowest().host_position()].slowest_in += 1;
        for on_host in step.hosts() {
            by_host[on_host.host_position()].durations.push(on_host.duration());
        }
    }
    let mut rows = Vec::new();
    for (summary, mut times) in analysis.hosts.iter().map(|host| &host.summary).zip(by_host) {
        times.durations.sort_unstable();
        rows.push(HostRow {
            name: budget::name(&summary.host),
            events: summary.events,
            steps: times.durations.len(),
            median: percentile::median(&times.durations),
            longest: times.durations.last().copied(),
            slowest_in: times.slowest_in,
        });
    }
    rows.sort_by_key(|row| Reverse(row.median));
    let shown = budget::within(HOST_BYTES, rows);
    left_out.extend(budget::omitted(analysis.hosts.len() - shown.len(), "host", ", the fastest, from their table"));
    shown
}
