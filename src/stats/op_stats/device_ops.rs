//! Op metrics of the GPUs, in all and for each step.

use std::collections::BTreeMap;

use foldhash::HashMap;
use prost::Message;

use super::lines::{gpus, recorded_lines};
use super::numbers::{Extent, add, unsigned};
use super::proto::{MemoryAccessed, OpMetrics, OpMetricsDb, SourceInfo};
use super::table::{self, OpTable, Tally};
use crate::stats::device::hlo::{self, Instruction, Modules};
use crate::stats::device::stat_keys::{self as keys, Keys};
use crate::trace::model::op_name::OpName;
use crate::trace::model::{Event, Interval, Plane, Str, Trace, Value, names};

#[derive(Default)]
pub struct DeviceOps {
    pub total: OpMetricsDb,
    /// Each step's ops, by group index.
    pub by_step: HashMap<usize, OpTable>,
    pub programs: BTreeMap<u64, String>,
    /// Whether some op of XLA's states no costs.
    pub lacks_costs: bool,
}

/// All that names and describes an op, as ids.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct DeviceOp {
    kernel: Str,
    hlo_op: Option<Str>,
    tf_op: Option<Str>,
    category: Option<Str>,
    deduplicated_name: Option<Str>,
    program: u64,
    program_name: Option<Str>,
}

/// The events of one op in one step, or in none.
#[derive(Default)]
struct OpCosts {
    tally: Tally,
    flops: u128,
    model_flops: u128,
    bytes: u64,
    accesses: Vec<MemoryAccessed>,
}

/// The value of a `memory_access_breakdown` stat.
#[derive(Message)]
struct Accesses {
    #[prost(message, repeated, tag = "1")]
    all: Vec<MemoryAccessed>,
}

pub fn accesses(trace: &Trace, keys: &Keys, event: &Event) -> Vec<MemoryAccessed> {
    match keys::stat(trace, event, keys.memory_access_breakdown).and_then(|stat| trace.value(stat)) {
        Some(Value::Bytes(bytes)) => Accesses::decode(bytes).unwrap_or_default().all,
        _ => Vec::new(),
    }
}

impl DeviceOp {
    fn of(trace: &Trace, keys: &Keys, event: &Event) -> Option<Self> {
        let text = |key| keys::text(trace, event, key);
        let hlo_op = text(keys.hlo_op);
        let tf_op = text(Some(names::TF_OP));
        if hlo_op.is_none() && tf_op.is_none() {
            return None;
        }
        let program = hlo_op.and_then(|_| trace.integer(keys::stat(trace, event, keys.program_id)?));
        Some(Self {
            kernel: trace.name_of(event),
            hlo_op,
            tf_op,
            category: text(keys.hlo_category),
            deduplicated_name: text(keys.deduplicated_name),
            program: program.unwrap_or(0) as u64,
            program_name: program.and_then(|_| text(keys.hlo_module)),
        })
    }

    fn row(&self, trace: &Trace, sums: OpCosts, instruction: Option<&Instruction>) -> OpMetrics {
        let text = |text: Option<Str>| &trace.strings[text.unwrap_or(names::EMPTY)];
        let (name, category) = if self.hlo_op.is_some() {
            (hlo::instruction_name(text(self.hlo_op)).into(), text(self.category))
        } else {
            let op = OpName::parse(text(self.tf_op));
            (format!("{}/{}", op.name, &trace.strings[self.kernel]), op.category)
        };
        let category = instruction.map_or(category, |found| &found.category);
        let category = if category.is_empty() { "unknown" } else { category };
        OpMetrics {
            provenance: instruction.map_or(text(self.tf_op), |found| &found.provenance).into(),
            deduplicated_name: instruction.map_or(text(self.deduplicated_name), |found| found.deduplicated_name).into(),
            flops: sums.flops.try_into().unwrap_or(u64::MAX),
            flops_v2: sums.flops as f64,
            model_flops: sums.model_flops.try_into().unwrap_or(u64::MAX),
            model_flops_v2: sums.model_flops as f64,
            bytes_accessed: sums.bytes,
            memory_accessed_breakdown: sums.accesses,
            ..sums.tally.row(self.program, &name, category)
        }
    }
}

impl OpCosts {
    fn count(&mut self, trace: &Trace, keys: &Keys, event: &Event) {
        let amount = |key| keys::amount(trace, event, key);
        self.tally.count(unsigned(event.duration), unsigned(event.duration), keys::is_eager(trace, event));
        let flops = amount(keys.flops);
        self.flops += u128::from(flops);
        let model_flops = amount(keys.model_flops);
        self.model_flops += u128::from(if model_flops > 0 { model_flops } else { flops });
        add(&mut self.bytes, amount(keys.bytes_accessed));
        table::merge_accesses(&mut self.accesses, accesses(trace, keys, event));
    }
}

pub fn measure(trace: &Trace, keys: &Keys, modules: &Modules) -> DeviceOps {
    let mut ops = DeviceOps::default();
    let mut total = OpTable::default();
    for gpu in gpus(trace) {
        total.add(measure_gpu(trace, keys, gpu, modules, &mut ops));
    }
    ops.total = total.finish();
    for row in &mut ops.total.metrics_db {
        if let Some(found) = modules.instruction(row.hlo_module_id, &row.name) {
            row.source_info = SourceInfo::of(found.file, found.line, modules.stack(row.hlo_module_id, found));
        }
    }
    ops
}

/// Builds one GPU's op table, and adds its steps and programs to `ops`.
fn measure_gpu(trace: &Trace, keys: &Keys, gpu: &Plane, modules: &Modules, ops: &mut DeviceOps) -> OpMetricsDb {
    let mut by_step_and_op = HashMap::<(Option<usize>, DeviceOp), OpCosts>::default();
    let mut extent = Extent::EMPTY;
    let mut op_intervals = Vec::new();
    for event in recorded_lines(trace, gpu).flatten() {
        extent.include(event);
        if let Some(op) = DeviceOp::of(trace, keys, event) {
            by_step_and_op.entry((event.group_index(), op)).or_default().count(trace, keys, event);
            op_intervals.push(event.interval());
        }
    }

    let mut table = OpTable::default();
    table.add(totals(extent, op_intervals));
    let mut step_tables = HashMap::<usize, OpTable>::default();
    for ((step, op), costs) in by_step_and_op {
        if let Some(name) = op.program_name {
            table::merge_text(ops.programs.entry(op.program).or_default(), trace.strings[name].into());
        }
        ops.lacks_costs |= op.hlo_op.is_some() && costs.flops == 0 && costs.bytes == 0;
        let instruction = op.hlo_op.and_then(|name| modules.instruction(op.program, &trace.strings[name]));
        let row = op.row(trace, costs, instruction);
        if let Some(step) = step {
            let step_table = step_tables.entry(step).or_default();
            step_table.add(OpMetricsDb { total_op_time_ps: row.self_time_ps, ..OpMetricsDb::default() });
            step_table.add_row(row.clone());
        }
        table.add_row(row);
    }
    for (step, step_table) in step_tables {
        ops.by_step.entry(step).or_default().add(step_table.finish_one_core());
    }
    table.finish_one_core()
}

/// A GPU's total, busy and idle time. It is busy while any of its streams runs an op.
fn totals(extent: Extent, mut op_intervals: Vec<Interval>) -> OpMetricsDb {
    let mut op_time = 0;
    for interval in &op_intervals {
        add(&mut op_time, interval.end.abs_diff(interval.start));
    }
    op_intervals.sort_unstable_by_key(|interval| interval.start);
    let busy_time_ps = extent.interval().covered_by(op_intervals);
    let idle_time_ps = extent.length() - busy_time_ps;
    OpMetricsDb { busy_time_ps, idle_time_ps, ..table::totals(extent.length(), op_time) }
}
