//! Time by op: every scope counts, under its own name.

use indexmap::map::Entry;

use super::key::{KeyParts, OpKey};
use super::order::{self, OpColumn, Rank};
use super::query::OpQuery;
use super::row::OpRow;
use super::sites::{SiteTimes, SourceLocation};
use super::tally::{Rows, StepCounts, tally_events};
use super::totals::RowTotals;
use crate::Profile;
use crate::base::time::Time;
use crate::stats::op_stats::OpStats;
use crate::trace::model::{DeviceKind, Plane};

/// Counts and times by name, for one host or many.
///
/// On each thread, the self and waiting times add up exactly to its outermost scopes. The time in a pool job that no
/// scope covers has the row `ThreadpoolListener::Region`.
#[derive(Clone, Debug, Default)]
pub struct OpTable {
    rows: Rows,
    is_tree: bool,
    /// Over all hosts.
    step_counts: StepCounts<String>,
}

/// A table's row, before it has been given its texts.
#[derive(Clone, Copy)]
pub struct ListedOp<'a> {
    table: &'a OpTable,
    position: usize,
    pub key: &'a OpKey,
    totals: &'a RowTotals,
    /// That of all rows on devices, if it is one of those, or else of all on hosts.
    all_self_time: Time,
}

impl<'a> ListedOp<'a> {
    /// The row without its texts and sums, which is quick to make.
    #[cfg(feature = "cli")]
    pub fn figures(self) -> OpRow {
        self.totals.figures()
    }

    /// Its self time and its waiting.
    #[cfg(feature = "export")]
    pub fn own_time(self) -> Time {
        self.totals.self_time + self.totals.rare().map_or(Time::ZERO, |rare| rare.waiting)
    }

    #[cfg(feature = "export")]
    pub fn durations(self) -> &'a super::durations::Durations {
        &self.totals.durations
    }

    pub fn rank(self, column: OpColumn) -> Rank<'a> {
        Rank::new(self.position, self.key, &self.totals.figures(), column)
    }

    pub fn to_row(self) -> OpRow {
        let Self { table, key, totals, all_self_time, .. } = self;
        let steps: u64 = totals.step_kinds.iter().map(|kind| table.step_counts[*kind as usize]).sum();
        let is_op = !key.path().is_empty();
        // One place says little of all the ops of a category.
        let source = totals.sites.costliest().filter(|_| is_op || key.device().is_none());
        OpRow {
            name: key.name().into(),
            path: if table.is_tree { key.path().to_vec() } else { Vec::new() },
            per_step: totals.total_in_steps.ps().checked_div(steps.into()).map(Time::from_ps),
            split: key.split().map(String::from),
            outer_splits: key.outer_splits().to_vec(),
            on_device: key.device().is_some(),
            device: key.device().map(DeviceKind::name),
            category: totals.rare().and_then(|rare| rare.category.clone()).or_else(|| source?.category.clone()),
            module: key.module().map(String::from).or_else(|| source?.module.clone()),
            file: source.and_then(|source| source.file.clone()),
            line: source.and_then(|source| source.line),
            sums: totals.rare().map(|rare| rare.sums.clone()).unwrap_or_default(),
            self_percent: totals.self_time.percent_of(all_self_time),
            ..totals.figures()
        }
    }
}

/// 1 for a device's row and 0 for a host's.
fn side(key: &OpKey) -> usize {
    usize::from(key.device().is_some())
}

impl OpTable {
    /// The table of one host.
    pub fn of(profile: &Profile, query: &OpQuery) -> Self {
        let (rows, step_counts) = tally_events(profile, query);
        Self { rows, is_tree: query.is_tree, step_counts }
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
                let mut totals = Box::<RowTotals>::default();
                totals.rare_mut().category = Some(op.category);
                totals.count = op.occurrences.into();
                totals.total = Time::from_ps(op.time_ps);
                totals.self_time = Time::from_ps(op.self_time_ps);
                let mut module = None;
                if device.is_some() {
                    module = stats.program_id_to_name_map.get(&op.hlo_module_id).cloned();
                    if let Some(source) = op.source_info {
                        let line = source.line_number.try_into().ok();
                        let location = SourceLocation { file: Some(source.file_name), line, ..Default::default() };
                        totals.sites = SiteTimes::one(location, totals.total);
                    }
                }
                let key = KeyParts { path: vec![op.name], split: None, outer_splits: Vec::new(), device, module };
                table.add(key.into(), totals);
            }
        }
        table
    }

    fn add(&mut self, key: OpKey, totals: Box<RowTotals>) {
        match self.rows.entry(key) {
            Entry::Occupied(entry) => entry.into_mut().merge(*totals),
            Entry::Vacant(entry) => {
                entry.insert(totals);
            }
        }
    }

    /// Adds another host's table. Percentiles over hosts are exact up to 65,536 different durations in a row, and
    /// within 0.1% beyond.
    pub fn merge(&mut self, other: Self) {
        if self.rows.is_empty() && self.step_counts.is_empty() {
            *self = Self { is_tree: self.is_tree || other.is_tree, ..other };
            return;
        }
        self.is_tree |= other.is_tree;
        let mut our_kinds = Vec::new();
        for (kind, count) in other.step_counts {
            let entry = self.step_counts.entry(kind);
            our_kinds.push(entry.index() as u32);
            *entry.or_default() += count;
        }
        for (key, mut totals) in other.rows {
            for kind in &mut totals.step_kinds {
                *kind = our_kinds[*kind as usize];
            }
            self.add(key, totals);
        }
    }

    /// The rows, the devices' before the hosts', and the most self time first. In a tree each comes before those below it, and siblings go by their total.
    pub fn rows(&self) -> Vec<OpRow> {
        self.first(None, self.len()).into_iter().map(ListedOp::to_row).collect()
    }

    /// How many of the events had not ended.
    #[cfg(feature = "export")]
    pub(crate) fn unfinished(&self) -> u64 {
        self.rows.values().filter_map(|totals| totals.rare()).map(|rare| rare.unfinished).sum()
    }

    /// The [rows](Self::rows) by another column.
    pub fn rows_by(&self, column: OpColumn) -> Vec<OpRow> {
        self.first(Some(column), self.len()).into_iter().map(ListedOp::to_row).collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    /// Every row, in the order of their first events.
    #[cfg(feature = "export")]
    pub(crate) fn unsorted(&self) -> impl Iterator<Item = ListedOp<'_>> {
        (0..self.len()).map(self.by_position())
    }

    /// The first `most` of the devices' [rows](Self::rows), and of the hosts'. A tree is one list.
    pub(crate) fn first(&self, column: Option<OpColumn>, most: usize) -> Vec<ListedOp<'_>> {
        let column = column.unwrap_or(if self.is_tree { OpColumn::Total } else { OpColumn::SelfTime });
        let op_at = self.by_position();
        let ranks = (0..self.len()).map(|position| op_at(position).rank(column));
        let positions = if self.is_tree { order::first_of_tree(ranks, most) } else { order::first(ranks, most) };
        positions.into_iter().map(op_at).collect()
    }

    /// The rows that have these positions in their ranks.
    #[cfg(feature = "export")]
    pub(crate) fn at(&self, positions: impl Iterator<Item = usize>) -> Vec<ListedOp<'_>> {
        positions.map(self.by_position()).collect()
    }

    fn by_position<'a>(&'a self) -> impl Fn(usize) -> ListedOp<'a> {
        let mut self_times = [Time::ZERO; 2];
        for (key, totals) in &self.rows {
            self_times[side(key)] += totals.self_time;
        }
        move |position| {
            let (key, totals) = self.rows.get_index(position).expect("it is the position of a row");
            ListedOp { table: self, position, key, totals, all_self_time: self_times[side(key)] }
        }
    }
}
