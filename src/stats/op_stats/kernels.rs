//! Statistics of GPU kernels, by name, launch configuration and op.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use foldhash::HashMap;

use super::lines::gpu_events;
use super::numbers::{PS_PER_NS, add, unsigned};
use super::proto::{KernelReport, KernelStatsDb};
use super::table::Tally;
use crate::stats::device::hlo::Modules;
use crate::stats::device::stat_keys::{self as keys, Keys};
use crate::trace::model::op_name::OpName;
use crate::trace::model::{Event, Str, Trace, names};

/// Parts of the names of kernels that use tensor cores.
const TENSOR_CORE_KERNELS: &[&str] = &[
    "16816",
    "c1688",
    "conv1x1",
    "conv2d_c1_k1",
    "dgrad_1x1_stride_2x2",
    "direct_group",
    "first_layer_wgrad_kernel",
    "h1688",
    "h884",
    "hmma",
    "i16832",
    "i8816",
    "s884",
    "s1688",
    "xmma_gemm",
    "xmma_implicit_gemm",
    "xmma_sparse_conv",
    "xmma_sparse_gemm",
    "xmma_warp_specialized_implicit_gemm",
];
/// Endings of the names of ops that could use tensor cores.
const ELIGIBLE_ENDINGS: &[&str] = &[
    "Conv2D",
    "Conv2DBackpropFilter",
    "Conv2DBackpropInput",
    "DepthwiseConv2dNative",
    "DepthwiseConv2dNativeBackpropFilter",
    "DepthwiseConv2dNativeBackpropInput",
    "Conv3D",
    "/MatMul",
    "FusedMatMul",
    "/CudnnRNN",
    "XlaDot",
    "XlaDotV2",
];
/// Substrings of the names of other ops that could use tensor cores.
const ELIGIBLE_PARTS: &[&str] =
    &["BatchMatMul", "CudnnRNNV", "CudnnRNNForward", "CudnnRNNBackprop", "conv_general_dilated", "dot_general"];

/// How many dimensions a grid or a block has.
const DIMENSIONS: usize = 3;

/// The key by which reports are merged. Its order also settles ties in the result.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct KernelKey {
    name: String,
    grid_dim: Vec<u32>,
    block_dim: Vec<u32>,
    registers_per_thread: u32,
    static_shmem_bytes: u32,
    dynamic_shmem_bytes: u32,
    is_kernel_using_tensor_core: bool,
    is_op_tensor_core_eligible: bool,
    op_name: String,
}

impl KernelKey {
    fn of(report: &KernelReport) -> Self {
        Self {
            name: report.name.clone(),
            grid_dim: report.grid_dim.clone(),
            block_dim: report.block_dim.clone(),
            registers_per_thread: report.registers_per_thread,
            static_shmem_bytes: report.static_shmem_bytes,
            dynamic_shmem_bytes: report.dynamic_shmem_bytes,
            is_kernel_using_tensor_core: report.is_kernel_using_tensor_core,
            is_op_tensor_core_eligible: report.is_op_tensor_core_eligible,
            op_name: report.op_name.clone(),
        }
    }
}

#[derive(Default)]
pub struct KernelTable(BTreeMap<KernelKey, KernelReport>);

impl KernelTable {
    pub fn add(&mut self, mut report: KernelReport) {
        report.grid_dim.resize(DIMENSIONS, 1);
        report.block_dim.resize(DIMENSIONS, 1);
        match self.0.entry(KernelKey::of(&report)) {
            Entry::Vacant(entry) => {
                entry.insert(report);
            }
            Entry::Occupied(entry) => {
                let sum = entry.into_mut();
                sum.occurrences = sum.occurrences.saturating_add(report.occurrences);
                add(&mut sum.total_duration_ns, report.total_duration_ns);
                sum.min_duration_ns = sum.min_duration_ns.min(report.min_duration_ns);
                sum.max_duration_ns = sum.max_duration_ns.max(report.max_duration_ns);
                sum.occupancy_pct = sum.occupancy_pct.max(report.occupancy_pct);
            }
        }
    }

    /// Sorts the kernels, longest first. All are kept: one that is small on each host may be large on all together.
    pub fn finish(self) -> KernelStatsDb {
        let mut reports: Vec<_> = self.0.into_values().collect();
        reports.sort_by_key(|report| Reverse(report.total_duration_ns));
        KernelStatsDb { reports }
    }
}

/// The texts that describe a launch, as ids. Those that it lacks are empty.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Launch {
    kernel: Str,
    details: Str,
    tf_op: Str,
    hlo_op: Str,
    program: u64,
    equation: Str,
}

#[derive(Default)]
struct LaunchTimes {
    tally: Tally,
    longest: u64,
}

pub fn measure(trace: &Trace, keys: &Keys, modules: &Modules) -> KernelStatsDb {
    let mut launches = HashMap::<Launch, LaunchTimes>::default();
    for event in gpu_events(trace) {
        let Some(launch) = Launch::of(trace, keys, event) else { continue };
        let time = unsigned(event.duration);
        let times = launches.entry(launch).or_default();
        times.tally.count(time, 0, false);
        times.longest = times.longest.max(time);
    }
    let mut table = KernelTable::default();
    for (launch, times) in launches {
        // The table counts in picoseconds until the end, so that rounding happens once.
        table.add(KernelReport {
            occurrences: times.tally.count.try_into().unwrap_or(u32::MAX),
            total_duration_ns: times.tally.time,
            min_duration_ns: times.tally.least,
            max_duration_ns: times.longest,
            ..launch.describe(trace, modules)
        });
    }
    for report in table.0.values_mut() {
        for time in [&mut report.total_duration_ns, &mut report.min_duration_ns, &mut report.max_duration_ns] {
            *time = time.saturating_add(PS_PER_NS / 2) / PS_PER_NS;
        }
    }
    table.finish()
}

impl Launch {
    /// Reads an event's launch. `None` if the event is not a kernel.
    fn of(trace: &Trace, keys: &Keys, event: &Event) -> Option<Self> {
        if event.duration == 0 || keys::stat(trace, event, keys.kernel_details).is_none() {
            return None;
        }
        let text = |key| keys::text(trace, event, key).unwrap_or(names::EMPTY);
        Some(Self {
            kernel: trace.name_of(event),
            details: text(keys.kernel_details),
            tf_op: text(Some(names::TF_OP)),
            hlo_op: text(keys.hlo_op),
            program: keys::stat(trace, event, keys.program_id).and_then(|id| trace.integer(id)).unwrap_or(0) as u64,
            equation: text(keys.equation),
        })
    }

    /// Builds the launch's report, without its times.
    fn describe(self, trace: &Trace, modules: &Modules) -> KernelReport {
        let strings = &trace.strings;
        let name = &strings[self.kernel];
        let details = &strings[self.details];
        let instruction = modules.instruction(self.program, &strings[self.hlo_op]);
        let tf_op = instruction.as_ref().map_or(&strings[self.tf_op], |found| &found.provenance);
        let has_tf_op = !tf_op.is_empty();
        let op_name = if has_tf_op { OpName::parse(tf_op).name } else { &strings[self.hlo_op] };
        let uses_tensor_cores = TENSOR_CORE_KERNELS.iter().any(|part| name.contains(part));
        let could_use_them = uses_tensor_cores || is_eligible(op_name) || is_product(&strings[self.equation]);
        let occupancy = keys::number_in::<f32>(details, "occ_pct").filter(|percent| percent.is_finite());
        KernelReport {
            name: name.into(),
            op_name: op_name.into(),
            registers_per_thread: keys::number_in(details, "regs").unwrap_or(0),
            static_shmem_bytes: keys::number_in(details, "static_shared").unwrap_or(0),
            dynamic_shmem_bytes: keys::number_in(details, "dynamic_shared").unwrap_or(0),
            block_dim: dimensions(details, "block"),
            grid_dim: dimensions(details, "grid"),
            occupancy_pct: occupancy.unwrap_or(0.0),
            is_kernel_using_tensor_core: uses_tensor_cores,
            is_op_tensor_core_eligible: has_tf_op && could_use_them,
            ..KernelReport::default()
        }
    }
}

/// Parses the sizes in a token such as `grid:4,2,1`. Empty if there is none.
fn dimensions(details: &str, name: &str) -> Vec<u32> {
    let parse = |value: &str| value.split(',').map(|size| size.parse().ok()).collect::<Option<Vec<u32>>>();
    keys::tokens(details, name).filter_map(parse).find(|sizes| sizes.len() == DIMENSIONS).unwrap_or_default()
}

fn is_eligible(op_name: &str) -> bool {
    ELIGIBLE_ENDINGS.iter().any(|ending| op_name.ends_with(ending))
        || ELIGIBLE_PARTS.iter().any(|part| op_name.contains(part))
}

/// Whether an einsum equation has two inputs and one output, as `ij,jk->ik` does.
fn is_product(equation: &str) -> bool {
    let Some((inputs, output)) = equation.split_once("->") else { return false };
    inputs.split(',').count() == 2 && !output.contains("->")
}
