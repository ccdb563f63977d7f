//! The rows of the op table.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::budget::{self, Budget, TextId};
use super::calls::{Calls, OpCalls, ThreadShare, histogram};
use super::steps::StepList;
use crate::base::least::least;
use crate::base::time::Time;
use crate::explain::compare::PathOp;
use crate::export::content::source_line;
use crate::stats::ops::table::ListedOp;
use crate::stats::{OpColumn, OpTable};

const THREADS_NAMED: usize = 4;
/// Room for about fifty, so that one op's sums cannot crowd out the other ops.
const SUM_BYTES: usize = 1000;
/// No entry takes fewer bytes, as the names of its fields alone take more.
const LEAST_ENTRY_BYTES: usize = 128;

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
    fn new(
        op: ListedOp,
        on_path: &PathOp,
        mut calls: OpCalls,
        list: &mut StepList,
        budget: &mut Budget,
    ) -> Option<Self> {
        let row = op.to_row();
        calls.threads.sort_by_key(|(name, share)| (Reverse(share.total), *name));
        let mut threads = Vec::new();
        for (name, share) in calls.threads.iter().take(THREADS_NAMED) {
            threads.push(OpThread { name: budget.text(budget::name(name))?, share: *share });
        }
        let step_of_longest = calls.longest.and_then(|call| list.row(call.host.0, call.step_id?.0));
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
            bins: histogram(op),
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
    ops: &OpTable,
    calls_of: impl FnOnce(&[ListedOp]) -> Calls,
    on_paths: &[PathOp],
    list: &mut StepList,
    budget: &mut Budget,
) -> Vec<OpEntry> {
    let foremost = foremost(ops, on_paths, budget.left() / LEAST_ENTRY_BYTES);
    let labels: HashSet<_> = foremost.iter().map(|op| op.key.label()).collect();
    let wanted = on_paths.iter().filter(|op| labels.contains(op.name.as_str()));
    let mut on_paths: HashMap<_, _> = wanted.map(|op| (op.name.as_str(), op)).collect();
    let calls = calls_of(&foremost);
    let off_paths = PathOp::default();
    let mut entries = Vec::new();
    for (op, calls) in foremost.iter().zip(calls.of(&foremost)) {
        let on_path = on_paths.remove(&*op.key.label()).unwrap_or(&off_paths);
        let Some(entry) = OpEntry::new(*op, on_path, calls, list, budget) else { break };
        entries.push(entry);
    }
    entries
}

/// The `count` ops with the most time of their own or on the paths. `on_paths` has the most time first.
fn foremost<'a>(ops: &'a OpTable, on_paths: &[PathOp], count: usize) -> Vec<ListedOp<'a>> {
    let mut owed: HashMap<_, _> = on_paths.iter().take(count).map(|op| (op.name.as_str(), op.owed())).collect();
    let ranks = ops.unsorted().map(|op| {
        let owed = owed.remove(&*op.key.label()).unwrap_or_default();
        (Reverse(op.own_time().max(owed)), op.rank(OpColumn::SelfTime))
    });
    ops.at(least(ranks, count).into_iter().map(|(_, rank)| rank.position))
}
