//! The rows of the op table.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::Serialize;

use super::budget::{self, Budget, TextId};
use super::calls::{Calls, OpCalls, ThreadShare};
use super::steps::StepList;
use crate::base::time::Time;
use crate::explain::compare::PathOp;
use crate::export::content::source_line;
use crate::stats::OpRow;

const THREADS_NAMED: usize = 4;
/// Room for about fifty, so that one op's sums cannot crowd out the other ops.
const SUM_BYTES: usize = 1000;

#[derive(Clone, Serialize)]
pub struct OpEntry {
    name: TextId,
    device: Option<&'static str>,
    /// For XLA's ops, whose names are each module's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<TextId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    category: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    count: u64,
    total: Time,
    own: Time,
    waiting: Time,
    /// The time on the critical paths that is owed to it, as in the findings.
    path: Time,
    /// The part of that in which it was queued or waiting.
    stalled: Time,
    p50: Option<Time>,
    p99: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ready: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    blocked: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    faults: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allocations: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allocated: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    items: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sums: Vec<(String, f64)>,
    /// Each bin that has any durations, and how many.
    bins: Vec<(u32, u64)>,
    /// Those with the most of its time.
    threads: Vec<OpThread>,
    thread_count: usize,
    longest: Option<Time>,
    /// The position among the listed steps of the one with its longest call.
    longest_in: Option<usize>,
}

#[derive(Clone, Serialize)]
struct OpThread {
    name: TextId,
    #[serde(flatten)]
    share: ThreadShare,
}

impl OpEntry {
    /// `None` if it does not fit.
    fn new(row: &OpRow, on_path: &PathOp, calls: OpCalls, list: &mut StepList, budget: &mut Budget) -> Option<Self> {
        let mut busiest_first: Vec<_> = calls.threads.iter().collect();
        busiest_first.sort_by_key(|(_, share)| Reverse(share.total));
        let mut threads = Vec::new();
        for (name, share) in busiest_first.into_iter().take(THREADS_NAMED) {
            threads.push(OpThread { name: budget.text(budget::name(name))?, share: *share });
        }
        let step_of_longest = calls.longest.as_ref().and_then(|call| list.row(&call.host.0, call.step_id?.0));
        let module = match &row.module {
            Some(module) if row.on_device => Some(budget.text(budget::name(module))?),
            _ => None,
        };
        let entry = Self {
            name: budget.text(budget::op_name(&row.name))?,
            device: row.device,
            module,
            category: row.category.as_deref().map(budget::name),
            source: row.file.as_ref().map(|file| budget::source(&source_line(file, row.line))),
            count: row.count,
            total: row.total,
            own: row.self_time,
            waiting: row.waiting,
            path: on_path.owed(),
            stalled: on_path.queued + on_path.wait - on_path.behind,
            p50: row.p50,
            p99: row.p99,
            cpu: row.cpu,
            ready: row.ready,
            blocked: row.blocked,
            faults: row.page_faults,
            allocations: row.allocations,
            allocated: row.allocated_bytes,
            items: (row.items > 0).then_some(row.items),
            sums: budget::within(SUM_BYTES, row.sums.iter().map(|(key, sum)| (budget::name(key), *sum))),
            bins: calls.bins.into_iter().collect(),
            threads,
            thread_count: calls.threads.len(),
            longest: calls.longest.map(|call| call.duration),
            longest_in: step_of_longest.and_then(|row| list.add(row, budget)),
        };
        budget.buy(entry)
    }
}

/// Those with the most time on the critical path or off it, as many as fit.
pub fn ops(
    rows: &[OpRow],
    mut calls: Calls,
    on_paths: Vec<PathOp>,
    list: &mut StepList,
    budget: &mut Budget,
) -> Vec<OpEntry> {
    let mut on_paths: HashMap<_, _> = on_paths.into_iter().map(|op| (op.name.clone(), op)).collect();
    let mut ranked: Vec<_> = rows.iter().map(|row| (row, on_paths.remove(&row.label()).unwrap_or_default())).collect();
    ranked.sort_by_key(|(row, on_path)| Reverse((row.self_time + row.waiting).max(on_path.owed())));
    let mut entries = Vec::new();
    for (row, on_path) in ranked {
        let Some(entry) = OpEntry::new(row, &on_path, calls.take(row), list, budget) else { break };
        entries.push(entry);
    }
    entries
}
