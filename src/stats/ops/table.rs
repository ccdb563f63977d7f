//! Time by op: every scope counts, under its own name.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::durations::Durations;
use super::keys::OpKey;
use super::order::OpColumn;
use super::query::OpQuery;
use super::row::OpRow;
use super::sites::{SiteTimes, SourceLocation};
use super::tally::Amount;
use super::{order as op_order, tally as op_tally};
use crate::Profile;
use crate::base::time::Time;
use crate::stats::allocations::counts::Counts;
use crate::stats::op_stats::OpStats;
use crate::stats::percentile::MEDIAN;
use crate::stats::states::Estimate;
use crate::trace::model::{DeviceKind, Plane};

/// Counts and times by name, for one host or many.
///
/// On each thread, the self and waiting times add up exactly to its outermost scopes. The time in a pool job that no
/// scope covers has the row `ThreadpoolListener::Region`.
#[derive(Clone, Debug, Default)]
pub struct OpTable {
    rows: HashMap<OpKey, RowTotals>,
    is_tree: bool,
    /// By kind, over all hosts.
    step_counts: BTreeMap<String, u64>,
}

/// A row in a form that can be merged with another host's.
#[derive(Clone, Debug, Default)]
struct RowTotals {
    /// Without what its key and the other fields hold.
    figures: OpRow,
    durations: Durations,
    sites: SiteTimes,
    total_in_steps: Time,
    step_kinds: BTreeSet<String>,
    amount: Amount,
    /// `None` unless every host that has the row counted allocations.
    allocated: Option<Counts>,
    /// `None` if the trace has no thread states.
    states: Option<Box<Estimate>>,
}

impl RowTotals {
    fn merge(&mut self, other: Self) {
        self.figures.add(other.figures);
        self.durations.merge(other.durations);
        self.sites.merge(other.sites);
        self.total_in_steps += other.total_in_steps;
        self.step_kinds.extend(other.step_kinds);
        self.amount.add(other.amount);
        match (&mut self.allocated, other.allocated) {
            (Some(own), Some(others)) => own.add(others),
            _ => self.allocated = None,
        }
        match (&mut self.states, other.states) {
            (Some(own), Some(others)) => own.merge(&others),
            _ => self.states = None,
        }
    }

    fn to_row(&self, key: &OpKey, table: &OpTable) -> OpRow {
        let steps: u64 = self.step_kinds.iter().filter_map(|kind| table.step_counts.get(kind)).sum();
        let is_op = !key.path.is_empty();
        // One place says little of all the ops of a category.
        let source = self.sites.costliest().filter(|_| is_op || key.device.is_none());
        let times = self.states.as_ref().and_then(|states| states.thread_times());
        // A scope gets its counts as it ends.
        let allocated =
            self.allocated.filter(|_| self.figures.count > self.figures.unfinished || self.figures.polls > 0);
        OpRow {
            name: key.path.last().cloned().unwrap_or_default(),
            path: if table.is_tree { key.path.clone() } else { Vec::new() },
            per_step: self.total_in_steps.ps().checked_div(steps.into()).map(Time::from_ps),
            per_second: self.amount.per_second(),
            split: key.split.clone(),
            outer_splits: key.outer_splits.clone(),
            on_device: key.device.is_some(),
            device: key.device.map(DeviceKind::name),
            category: self.figures.category.clone().or_else(|| source?.category.clone()),
            module: key.module.clone().or_else(|| source?.module.clone()),
            file: source.and_then(|source| source.file.clone()),
            line: source.and_then(|source| source.line),
            p50: self.durations.percentile(MEDIAN),
            p99: self.durations.percentile(99),
            cpu: times.map(|times| times.cpu),
            ready: times.map(|times| times.ready),
            blocked: times.map(|times| times.blocked),
            page_faults: times.map(|times| times.page_faults),
            allocations: allocated.map(|counts| counts.allocations),
            allocated_bytes: allocated.map(|counts| counts.bytes),
            ..self.figures.clone()
        }
    }
}

impl OpTable {
    /// The table of one host.
    pub fn of(profile: &Profile, query: &OpQuery) -> Self {
        let trace = &profile.trace;
        let step_counts = op_tally::step_counts(trace, query);
        let mut table = Self { rows: HashMap::default(), is_tree: query.is_tree, step_counts };
        let counts_allocations = trace.counts_allocations();
        for (key, tally) in op_tally::tally_events(profile, query) {
            let totals = RowTotals {
                figures: OpRow {
                    polls: tally.figures.polls.saturating_sub(tally.drops),
                    sums: tally.sums.finish(trace),
                    ..tally.figures
                },
                durations: tally.durations.finish(),
                sites: tally.sites,
                total_in_steps: tally.total_in_steps,
                step_kinds: tally.step_kinds.iter().map(|kind| trace.strings[*kind].into()).collect(),
                amount: tally.amount,
                allocated: counts_allocations.then_some(tally.allocated),
                states: tally.states.map(|states| Box::new(states.finish())),
            };
            table.add(key, totals);
        }
        table
    }

    /// The table of one host as in its [`OpStats`]: only what XProf takes for an op, under XProf's names, without
    /// percentiles. Of the query, only the name is used.
    pub fn of_framework_ops(profile: &Profile, query: &OpQuery) -> Self {
        let stats = OpStats::of(profile);
        let mut table = Self::default();
        let kinds = profile.trace.planes.iter().filter_map(Plane::device_kind);
        let kind = kinds.min().unwrap_or(DeviceKind::Other);
        for (database, device) in [(stats.host_op_metrics_db, None), (stats.device_op_metrics_db, Some(kind))] {
            for op in database.unwrap_or_default().metrics_db {
                if op.is_idle() || !query.wants_name(&op.name) {
                    continue;
                }
                let figures = OpRow {
                    category: Some(op.category),
                    count: op.occurrences.into(),
                    total: Time::from_ps(op.time_ps),
                    self_time: Time::from_ps(op.self_time_ps),
                    ..OpRow::default()
                };
                let mut sites = SiteTimes::default();
                let mut module = None;
                if device.is_some() {
                    module = stats.program_id_to_name_map.get(&op.hlo_module_id).cloned();
                    if let Some(source) = op.source_info {
                        let line = source.line_number.try_into().ok();
                        let location = SourceLocation { file: Some(source.file_name), line, ..Default::default() };
                        sites = SiteTimes::one(location, figures.total);
                    }
                }
                let key = OpKey { path: vec![op.name], split: None, outer_splits: Vec::new(), device, module };
                table.add(key, RowTotals { figures, sites, ..RowTotals::default() });
            }
        }
        table
    }

    fn add(&mut self, key: OpKey, totals: RowTotals) {
        match self.rows.entry(key) {
            Entry::Occupied(entry) => entry.into_mut().merge(totals),
            Entry::Vacant(entry) => {
                entry.insert(totals);
            }
        }
    }

    /// Adds another host's table. Percentiles over hosts are exact up to 65,536 different durations in a row, and
    /// within 0.1% beyond.
    pub fn merge(&mut self, other: Self) {
        self.is_tree |= other.is_tree;
        for (kind, count) in other.step_counts {
            *self.step_counts.entry(kind).or_default() += count;
        }
        for (key, totals) in other.rows {
            self.add(key, totals);
        }
    }

    pub(crate) fn durations(&self) -> impl Iterator<Item = (&OpKey, &Durations)> {
        self.rows.iter().map(|(key, totals)| (key, &totals.durations))
    }

    /// The rows, the devices' before the hosts', and the most self time first. In a tree each comes before those below it, and siblings go by their total.
    pub fn rows(&self) -> Vec<OpRow> {
        self.rows_by(if self.is_tree { OpColumn::Total } else { OpColumn::SelfTime })
    }

    /// The same, by another column.
    pub fn rows_by(&self, column: OpColumn) -> Vec<OpRow> {
        let mut rows: Vec<_> = self.rows.iter().map(|(key, totals)| totals.to_row(key, self)).collect();
        let all_self_time =
            |on_device| rows.iter().filter(|row| row.on_device == on_device).map(|row| row.self_time).sum();
        let wholes: [Time; 2] = [false, true].map(all_self_time);
        for row in &mut rows {
            row.self_percent = row.self_time.percent_of(wholes[usize::from(row.on_device)]);
        }
        rows.sort_by(|a, b| b.on_device.cmp(&a.on_device).then_with(|| column.compare(a, b)));
        if self.is_tree { op_order::as_tree(rows) } else { rows }
    }
}
