//! Sums op metrics by op, so that the order of adding changes nothing.

use std::cmp::Reverse;
use std::mem;

use foldhash::HashMap;
use prost::Message;

use super::numbers::add;
use super::proto::{MemoryAccessed, OpMetrics, OpMetricsDb, SourceInfo};

pub const IDLE: &str = "IDLE";
/// The most kinds of access kept for an op. A device has a few memory spaces, but a damaged file may name millions.
const MOST_ACCESS_KINDS: usize = 256;

impl OpMetrics {
    /// Whether this is the row of time outside all ops, and not an op that is merely named `IDLE`.
    pub fn is_idle(&self) -> bool {
        self.occurrences == 0 && self.name == IDLE
    }
}

impl SourceInfo {
    /// Builds a source location. `None` if neither the file nor the stack is known.
    pub(super) fn of(file: &str, line: Option<u32>, stack_frame: String) -> Option<Box<Self>> {
        if file.is_empty() && stack_frame.is_empty() {
            return None;
        }
        let line_number = line.and_then(|line| line.try_into().ok()).unwrap_or(-1);
        Some(Box::new(Self { file_name: file.into(), line_number, stack_frame }))
    }
}

/// The times of some events, kept small because one is updated for every event.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub count: u64,
    pub time: u64,
    self_time: u64,
    pub least: u64,
    is_eager: bool,
}

impl Tally {
    #[inline]
    pub fn count(&mut self, time: u64, self_time: u64, is_eager: bool) {
        self.least = if self.count == 0 { time } else { self.least.min(time) };
        self.count += 1;
        add(&mut self.time, time);
        add(&mut self.self_time, self_time);
        self.is_eager |= is_eager;
    }

    pub fn row(self, module: u64, name: &str, category: &str) -> OpMetrics {
        OpMetrics {
            hlo_module_id: module,
            name: name.into(),
            category: category.into(),
            occurrences: self.count.try_into().unwrap_or(u32::MAX),
            time_ps: self.time,
            self_time_ps: self.self_time,
            min_time_ps: self.least,
            is_eager: self.is_eager,
            ..OpMetrics::default()
        }
    }
}

/// The totals of one thread or device, whose ops took `op_time` and lie within `span`, with its idle row.
pub fn totals(span: u64, op_time: u64) -> OpMetricsDb {
    let idle = span.saturating_sub(op_time);
    let row =
        OpMetrics { name: IDLE.into(), category: IDLE.into(), time_ps: idle, self_time_ps: idle, ..Default::default() };
    OpMetricsDb {
        metrics_db: vec![row],
        total_time_ps: span.max(op_time),
        total_op_time_ps: op_time,
        ..OpMetricsDb::default()
    }
}

#[derive(Default)]
pub struct OpTable {
    totals: OpMetricsDb,
    /// Indices into the rows of `totals`. Each row's name is in its key until the end.
    positions: HashMap<RowKey, usize>,
}

#[derive(PartialEq, Eq, Hash)]
struct RowKey {
    module: u64,
    name: String,
    is_idle: bool,
}

impl OpTable {
    pub fn add(&mut self, db: OpMetricsDb) {
        let sum = &mut self.totals;
        add(&mut sum.total_host_infeed_enq_duration_ps, db.total_host_infeed_enq_duration_ps);
        add(&mut sum.total_host_infeed_enq_start_timestamp_ps_diff, db.total_host_infeed_enq_start_timestamp_ps_diff);
        add(&mut sum.total_time_ps, db.total_time_ps);
        add(&mut sum.total_op_time_ps, db.total_op_time_ps);
        add(&mut sum.idle_time_ps, db.idle_time_ps);
        add(&mut sum.busy_time_ps, db.busy_time_ps);
        add(&mut sum.normalized_total_op_time_ps, db.normalized_total_op_time_ps);
        if let Some(precision) = db.precision_stats {
            let sum = sum.precision_stats.get_or_insert_default();
            add(&mut sum.compute_16bit_ps, precision.compute_16bit_ps);
            add(&mut sum.compute_32bit_ps, precision.compute_32bit_ps);
        }
        for row in db.metrics_db {
            self.add_row(row);
        }
    }

    pub fn add_row(&mut self, mut row: OpMetrics) {
        let is_idle = row.is_idle();
        let name = mem::take(&mut row.name);
        let key = RowKey { module: row.hlo_module_id, name, is_idle };
        let rows = &mut self.totals.metrics_db;
        let position = *self.positions.entry(key).or_insert_with(|| {
            rows.push(OpMetrics { hlo_module_id: row.hlo_module_id, ..OpMetrics::default() });
            rows.len() - 1
        });
        merge(&mut rows[position], row);
    }

    /// Adds the total and idle time of one core, whose ops have all been added and lie within `span`.
    pub fn close(&mut self, span: u64) {
        let op_time = mem::take(&mut self.totals.total_op_time_ps);
        self.add(totals(span, op_time));
    }

    pub fn finish_one_core(self) -> OpMetricsDb {
        let mut db = self.finish();
        for row in db.metrics_db.iter_mut().filter(|row| !row.is_idle()) {
            row.num_cores = 1;
        }
        db
    }

    pub fn finish(self) -> OpMetricsDb {
        fn order(row: &OpMetrics) -> impl Ord {
            (row.is_idle(), Reverse(row.self_time_ps), &row.name, row.hlo_module_id)
        }
        let mut db = self.totals;
        for (key, position) in self.positions {
            db.metrics_db[position].name = key.name;
        }
        db.metrics_db.sort_unstable_by(|a, b| order(a).cmp(&order(b)));
        db
    }
}

/// Of two descriptions that should be equal, keeps the one that sorts first, unless it is empty.
pub fn merge_text(kept: &mut String, other: String) {
    if kept.is_empty() || (!other.is_empty() && other < *kept) {
        *kept = other;
    }
}

/// Keeps the first location by file and line. One without a file, which XProf writes for unknown, comes last.
fn merge_source(kept: &mut Option<Box<SourceInfo>>, other: Option<Box<SourceInfo>>) {
    fn order(source: &SourceInfo) -> impl Ord {
        (source.file_name.is_empty(), &source.file_name, source.line_number, &source.stack_frame)
    }
    let Some(other) = other else { return };
    if kept.as_ref().is_none_or(|kept| order(&other) < order(kept)) {
        *kept = Some(other);
    }
}

/// Keeps one of two tables of children, which should be equal. The choice does not depend on which came first.
fn merge_children(kept: &mut Option<OpMetricsDb>, other: Option<OpMetricsDb>) {
    let Some(other) = other else { return };
    if kept.as_ref().is_none_or(|kept| other != *kept && other.encode_to_vec() > kept.encode_to_vec()) {
        *kept = Some(other);
    }
}

/// Sums in the integer while it has room, since a sum of floats depends on their order.
fn merge_flops(sum: &mut u64, float_sum: &mut f64, flops: u64, float: f64) {
    let amount = if flops == 0 { float as u64 } else { flops };
    add(sum, amount);
    *float_sum = if *sum < u64::MAX { *sum as f64 } else { *float_sum + float.max(flops as f64) };
}

fn merge(sum: &mut OpMetrics, row: OpMetrics) {
    if row.occurrences > 0 {
        sum.min_time_ps = if sum.occurrences == 0 { row.min_time_ps } else { sum.min_time_ps.min(row.min_time_ps) };
    }
    sum.occurrences = sum.occurrences.saturating_add(row.occurrences);
    sum.num_cores = sum.num_cores.saturating_add(row.num_cores);
    add(&mut sum.time_ps, row.time_ps);
    add(&mut sum.self_time_ps, row.self_time_ps);
    add(&mut sum.normalized_time_ps, row.normalized_time_ps);
    add(&mut sum.dma_stall_ps, row.dma_stall_ps);
    add(&mut sum.bytes_accessed, row.bytes_accessed);
    merge_flops(&mut sum.flops, &mut sum.flops_v2, row.flops, row.flops_v2);
    merge_flops(&mut sum.model_flops, &mut sum.model_flops_v2, row.model_flops, row.model_flops_v2);
    sum.is_eager |= row.is_eager;
    sum.autotuned |= row.autotuned;
    sum.core_type = sum.core_type.max(row.core_type);
    sum.fingerprint = sum.fingerprint.max(row.fingerprint);
    merge_text(&mut sum.category, row.category);
    merge_text(&mut sum.provenance, row.provenance);
    merge_text(&mut sum.deduplicated_name, row.deduplicated_name);
    merge_text(&mut sum.long_name, row.long_name);
    merge_source(&mut sum.source_info, row.source_info);
    merge_children(&mut sum.children, row.children);
    merge_accesses(&mut sum.memory_accessed_breakdown, row.memory_accessed_breakdown);
}

/// Sums bytes by memory space and direction.
pub fn merge_accesses(sums: &mut Vec<MemoryAccessed>, accesses: Vec<MemoryAccessed>) {
    let key = |access: &MemoryAccessed| (access.memory_space, access.operation_type);
    for access in accesses {
        match sums.binary_search_by_key(&key(&access), key) {
            Ok(position) => add(&mut sums[position].bytes_accessed, access.bytes_accessed),
            Err(position) => sums.insert(position, access),
        }
        sums.truncate(MOST_ACCESS_KINDS);
    }
}
