//! Merges the steps that hosts share, and pools their requests.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::cores::{CORES_PER_BLOCK, Jobs};
use crate::stats::op_stats::numbers::{PS_PER_NS, PS_PER_US, add};
use crate::stats::op_stats::proto::{DeviceMemoryTransfer, PerCoreStepInfo, StepDatabaseResult};
use crate::stats::op_stats::table::OpTable;
use crate::trace::model::{StepId, StepSet, StepTiming, TimedStep};

pub struct SharedSteps {
    steps: StepSet<MergedStep>,
    /// Each host's own.
    requests: Vec<StepSet<MergedStep>>,
    /// The step database's other fields, with its steps taken out.
    flags: StepDatabaseResult,
    /// The names of the steps left out.
    unshared: BTreeSet<String>,
    is_one_input: bool,
}

impl SharedSteps {
    pub fn new(
        mut db: StepDatabaseResult,
        unshared: BTreeSet<String>,
        request_kinds: &BTreeSet<String>,
        jobs: &Jobs,
    ) -> Self {
        let mut steps = StepSet::default();
        let mut requests = StepSet::default();
        for name in &unshared {
            steps.add_kind(StepId::parse(name).kind);
        }
        for (position, info) in mem::take(&mut db.step_sequence).into_iter().enumerate() {
            let mut names = info.step_info_per_core.values().map(|core| &core.step_name);
            let name = names.find(|name| !name.is_empty()).cloned().unwrap_or_default();
            let id = StepId::parse(&name);
            let set = if request_kinds.contains(id.kind) { &mut requests } else { &mut steps };
            set.insert(id, timing(&info, jobs), MergedStep { info, ops: None, position });
        }
        Self { steps, requests: vec![requests], flags: db, unshared, is_one_input: true }
    }

    pub fn intersect(&mut self, other: Self) {
        self.is_one_input = false;
        self.flags.use_incomplete_step |= other.flags.use_incomplete_step;
        self.flags.empty_intersect |= other.flags.empty_intersect;
        self.flags.num_steps_dropped = self.flags.num_steps_dropped.max(other.flags.num_steps_dropped);
        self.unshared.extend(other.unshared);
        self.requests.extend(other.requests);
        for left_out in self.steps.intersect(other.steps, MergedStep::merge) {
            self.unshared.extend(left_out.info.step_info_per_core.into_values().map(|core| core.step_name));
        }
    }

    /// The database, and the names of the steps left out.
    pub fn finish(self) -> (StepDatabaseResult, BTreeSet<String>) {
        let mut steps: Vec<_> = self.requests.into_iter().chain([self.steps]).flat_map(StepSet::into_steps).collect();
        if self.is_one_input {
            steps.sort_unstable_by_key(|step| step.value.position);
        } else {
            steps.sort_by_cached_key(|step| step.timing.first_start());
            renumber(&mut steps);
        }
        let had_steps = self.flags.empty_intersect || !self.unshared.is_empty();
        let empty_intersect = steps.is_empty() && had_steps;
        let step_sequence = steps.into_iter().map(|step| step.value.finish()).collect();
        (StepDatabaseResult { step_sequence, empty_intersect, ..self.flags }, self.unshared)
    }
}

/// On each host, a step lasts from its first core's start to its last core's end.
fn timing(step: &PerCoreStepInfo, jobs: &Jobs) -> StepTiming {
    let mut spans = BTreeMap::new();
    for (core, info) in &step.step_info_per_core {
        let block = core / CORES_PER_BLOCK;
        let origin_ns = jobs.get(&block).map_or(0, |job| job.start_time);
        let start = i128::from(origin_ns) * i128::from(PS_PER_NS) + i128::from(info.begin_ps);
        let end = start + i128::from(info.duration_ps);
        let span = spans.entry(block).or_insert(start..end);
        span.start = span.start.min(start);
        span.end = span.end.max(end);
    }
    let by_host = spans.into_values().map(|span| StepTiming::new(span.start, span.end - span.start));
    by_host.reduce(StepTiming::with).unwrap_or_default()
}

/// Gives the steps the program's own numbers if these all fit and differ, and otherwise numbers them from 0.
fn renumber(steps: &mut [TimedStep<MergedStep>]) {
    let own_number = |step: &TimedStep<MergedStep>| u32::try_from(step.number?).ok();
    let distinct: BTreeSet<u32> = steps.iter().filter_map(own_number).collect();
    let keeps_numbers = distinct.len() == steps.len();
    for (position, step) in steps.iter_mut().enumerate() {
        let step_num = own_number(step).filter(|_| keeps_numbers).unwrap_or(position as u32);
        let info = &mut step.value.info;
        info.step_num = step_num;
        for core in info.step_info_per_core.values_mut() {
            core.step_num = step_num;
        }
    }
}

/// One step, over the hosts so far.
struct MergedStep {
    info: PerCoreStepInfo,
    /// The merged op table. It replaces the ops in `info` from the first merge on.
    ops: Option<Box<OpTable>>,
    /// The step's position in the input that it came from.
    position: usize,
}

impl MergedStep {
    fn merge(&mut self, other: Self) {
        let other = other.finish();
        let sum = &mut self.info;
        sum.step_info_per_core.extend(other.step_info_per_core);
        sum.core_id_to_replica_id_map.extend(other.core_id_to_replica_id_map);
        sum.all_reduce_db_per_core.extend(other.all_reduce_db_per_core);
        for ops in [sum.hlo_metrics_db.take(), other.hlo_metrics_db].into_iter().flatten() {
            self.ops.get_or_insert_default().add(ops);
        }
        merge_transfers(&mut sum.device_memory_transfers, &other.device_memory_transfers);
    }

    fn finish(mut self) -> PerCoreStepInfo {
        if let Some(ops) = self.ops {
            self.info.hlo_metrics_db = Some(ops.finish());
        }
        self.info
    }
}

fn merge_transfers(sums: &mut Vec<DeviceMemoryTransfer>, transfers: &[DeviceMemoryTransfer]) {
    if sums.len() < transfers.len() {
        sums.resize(transfers.len(), DeviceMemoryTransfer::default());
    }
    // Whole picoseconds add up exactly, in any order.
    let picoseconds = |transfer: &DeviceMemoryTransfer| (transfer.time_us * PS_PER_US).round();
    for (sum, transfer) in sums.iter_mut().zip(transfers) {
        add(&mut sum.occurrence, transfer.occurrence);
        add(&mut sum.bytes_transferred, transfer.bytes_transferred);
        sum.time_us = (picoseconds(sum) + picoseconds(transfer)) / PS_PER_US;
    }
}
