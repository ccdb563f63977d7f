//! What a TPU's plane says of its ops, which is all in their event types.

use foldhash::HashMap;

use super::proto::{MemoryAccessed, OpMetrics, SourceInfo};
use super::table::{self, Tally};
use crate::stats::device::stat_keys::{self as keys, Keys};
use crate::stats::device::tpu;
use crate::trace::model::{Event, Str, Trace, names};

/// The `core_type` of an op on a TensorCore.
const TENSOR_CORE: i32 = 1;

pub struct OpType {
    /// The op's program id. `None` if the type is not an op of a program, and so has no row.
    program: Option<u64>,
    name: Str,
    long_name: Str,
    pub category: Str,
    provenance: Str,
    deduplicated_name: Str,
    source: Str,
    stack: Str,
    /// The flops of one occurrence. The other costs are also per occurrence.
    flops: u64,
    model_flops: u64,
    bytes: u64,
    accesses: Vec<MemoryAccessed>,
}

/// Reads every event type on the TPUs' planes, keyed by the type's index.
pub fn all(trace: &Trace, keys: &Keys) -> HashMap<u32, OpType> {
    let mut types = HashMap::default();
    for (index, ty) in (0..).zip(&trace.types) {
        if trace.planes[ty.plane as usize].is_tpu() {
            types.insert(index, OpType::of(trace, keys, index));
        }
    }
    types
}

impl OpType {
    fn of(trace: &Trace, keys: &Keys, ty: u32) -> Self {
        // An event without stats has only its type's.
        let event = &Event { ty, ..Event::default() };
        let text = |key| keys::text(trace, event, key).unwrap_or(names::EMPTY);
        let id = |key| trace.integer(keys::stat(trace, event, key)?).map(|id| id as u64);
        let has_symbol = id(keys.symbol_id).is_some_and(|symbol| symbol != 0);
        let name = trace.op_of(event);
        let flops = keys::amount(trace, event, keys.flops);
        let model_flops = keys::amount(trace, event, keys.model_flops);
        let mut accesses = Vec::new();
        table::merge_accesses(&mut accesses, super::device_ops::accesses(trace, keys, event));
        Self {
            program: id(keys.program_id).filter(|_| has_symbol),
            name,
            long_name: if name == trace.name_of(event) { names::EMPTY } else { trace.name_of(event) },
            category: text(keys.hlo_category),
            provenance: text(Some(names::TF_OP)),
            deduplicated_name: text(keys.deduplicated_name),
            source: text(Some(names::SITE_SOURCE)),
            stack: text(keys.source_stack),
            flops,
            model_flops: if model_flops > 0 { model_flops } else { flops },
            bytes: keys::amount(trace, event, keys.bytes_accessed),
            accesses,
        }
    }

    pub fn has_row(&self) -> bool {
        self.program.is_some()
    }

    /// Builds the op's row without its long texts, which each step's table would repeat.
    pub fn brief_row(&self, trace: &Trace, tally: Tally) -> OpMetrics {
        let strings = &trace.strings;
        let in_all = |each: u64| each.saturating_mul(tally.count);
        let mut accesses = self.accesses.clone();
        for access in &mut accesses {
            access.bytes_accessed = in_all(access.bytes_accessed);
        }
        OpMetrics {
            provenance: strings[self.provenance].into(),
            deduplicated_name: strings[self.deduplicated_name].into(),
            flops: in_all(self.flops),
            flops_v2: self.flops as f64 * tally.count as f64,
            model_flops: in_all(self.model_flops),
            model_flops_v2: self.model_flops as f64 * tally.count as f64,
            bytes_accessed: in_all(self.bytes),
            memory_accessed_breakdown: accesses,
            core_type: TENSOR_CORE,
            ..tally.row(self.program.unwrap_or(0), &strings[self.name], &strings[self.category])
        }
    }

    pub fn add_long_texts(&self, trace: &Trace, row: &mut OpMetrics) {
        row.long_name = trace.strings[self.long_name].into();
        let (file, line) = tpu::split_source(&trace.strings[self.source]);
        row.source_info = SourceInfo::of(file, line, trace.strings[self.stack].into());
    }
}
