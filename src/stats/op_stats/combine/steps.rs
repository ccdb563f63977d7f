//! Finds the steps that all hosts share, and merges them.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::cores::Jobs;
use super::timing::Timing;
use crate::stats::op_stats::table::OpTable;
use crate::stats::op_stats::{DeviceMemoryTransfer, PerCoreStepInfo, StepDatabaseResult, add, step_name};

struct Step {
    info: PerCoreStepInfo,
    ops: Option<Box<OpTable>>,
    timing: Timing,
    /// In the input that it came from.
    position: usize,
}

pub struct SharedSteps {
    /// By kind and number, and then in order of their start.
    steps: BTreeMap<(String, Option<i64>), Vec<Step>>,
    /// The database, but for its steps.
    flags: StepDatabaseResult,
    unshared: Unshared,
    is_one_input: bool,
}

/// The names of the steps left out.
struct Unshared(BTreeSet<String>);

impl Unshared {
    fn add(&mut self, steps: impl IntoIterator<Item = Step>) {
        let cores = steps.into_iter().flat_map(|step| step.info.step_info_per_core.into_values());
        self.0.extend(cores.map(|core| core.step_name));
    }
}

impl SharedSteps {
    pub fn new(mut db: StepDatabaseResult, unshared: BTreeSet<String>, jobs: &Jobs) -> Self {
        let mut steps = BTreeMap::<_, Vec<_>>::new();
        for (position, info) in mem::take(&mut db.step_sequence).into_iter().enumerate() {
            let name = info.step_info_per_core.values().map(|core| &core.step_name).find(|name| !name.is_empty());
            let (kind, number) = step_name::parse(name.map_or("", String::as_str));
            let same = steps.entry((kind.into(), number)).or_insert_with(|| Vec::with_capacity(1));
            same.push(Step { timing: Timing::of(&info, jobs), info, ops: None, position });
        }
        steps.values_mut().for_each(|same| same.sort_by_key(|step| step.timing.first_start));
        Self { steps, flags: db, unshared: Unshared(unshared), is_one_input: true }
    }

    pub fn intersect(&mut self, mut other: Self) {
        self.is_one_input = false;
        self.flags.use_incomplete_step |= other.flags.use_incomplete_step;
        self.flags.empty_intersect |= other.flags.empty_intersect;
        self.flags.num_steps_dropped = self.flags.num_steps_dropped.max(other.flags.num_steps_dropped);
        self.unshared.0.extend(other.unshared.0);
        self.steps.retain(|key, ours| {
            let theirs = other.steps.remove(key).unwrap_or_default();
            match key {
                (_, Some(_)) => match_in_order(ours, theirs, &mut self.unshared),
                (_, None) => *ours = match_by_time(mem::take(ours), theirs, &mut self.unshared),
            }
            !ours.is_empty()
        });
        self.unshared.add(other.steps.into_values().flatten());
    }

    /// The database, and the names of the steps left out.
    pub fn finish(self) -> (StepDatabaseResult, BTreeSet<String>) {
        let numbered = |((_, number), same): ((String, _), Vec<Step>)| same.into_iter().map(move |step| (number, step));
        let mut steps: Vec<_> = self.steps.into_iter().flat_map(numbered).collect();
        if self.is_one_input {
            steps.sort_by_key(|(_, step)| step.position);
        } else {
            steps.sort_by_key(|(_, step)| step.timing.first_start);
            renumber(&mut steps);
        }
        let empty_intersect = steps.is_empty() && (self.flags.empty_intersect || !self.unshared.0.is_empty());
        let step_sequence = steps.into_iter().map(|(_, step)| step.finish()).collect();
        (StepDatabaseResult { step_sequence, empty_intersect, ..self.flags }, self.unshared.0)
    }
}

/// A number that comes again, as in each epoch, is matched first with first and second with second.
fn match_in_order(ours: &mut Vec<Step>, mut theirs: Vec<Step>, unshared: &mut Unshared) {
    let shared = ours.len().min(theirs.len());
    unshared.add(ours.drain(shared..).chain(theirs.drain(shared..)));
    ours.iter_mut().zip(theirs).for_each(|(step, other)| step.merge(other));
}

fn match_by_time(ours: Vec<Step>, theirs: Vec<Step>, unshared: &mut Unshared) -> Vec<Step> {
    let [mut ours, mut theirs] = [ours, theirs].map(|steps| without_overlaps(steps, unshared).into_iter().peekable());
    let mut shared = Vec::new();
    while let (Some(a), Some(b)) = (ours.peek().map(|step| step.timing), theirs.peek().map(|step| step.timing)) {
        if !a.with(b).is_one_step() {
            unshared.add(if a.first_end <= b.first_end { ours.next() } else { theirs.next() });
        } else if let (Some(mut step), Some(other)) = (ours.next(), theirs.next()) {
            step.merge(other);
            shared.push(step);
        }
    }
    unshared.add(ours.chain(theirs));
    shared
}

/// Time cannot tell apart steps that ran at once on one host.
fn without_overlaps(steps: Vec<Step>, unshared: &mut Unshared) -> Vec<Step> {
    let (mut steps, mut alone, mut busy_until) = (steps.into_iter().peekable(), Vec::new(), i128::MIN);
    while let Some(step) = steps.next() {
        let Timing { last_start: start, first_end: end, .. } = step.timing;
        if start < busy_until || steps.peek().is_some_and(|next| next.timing.last_start < end) {
            unshared.add([step]);
        } else {
            alone.push(step);
        }
        busy_until = busy_until.max(end);
    }
    alone
}

/// Steps take the program's numbers if these all fit and differ, and else count from 0.
fn renumber(steps: &mut [(Option<i64>, Step)]) {
    let own = |number: Option<i64>| u32::try_from(number?).ok();
    let are_usable = steps.iter().filter_map(|(number, _)| own(*number)).collect::<BTreeSet<_>>().len() == steps.len();
    for ((number, step), position) in steps.iter_mut().zip(0..) {
        let step_num = own(*number).filter(|_| are_usable).unwrap_or(position);
        step.info.step_num = step_num;
        step.info.step_info_per_core.values_mut().for_each(|core| core.step_num = step_num);
    }
}

impl Step {
    fn merge(&mut self, other: Self) {
        self.timing = self.timing.with(other.timing);
        let (sum, other) = (&mut self.info, other.finish());
        sum.step_info_per_core.extend(other.step_info_per_core);
        sum.core_id_to_replica_id_map.extend(other.core_id_to_replica_id_map);
        sum.all_reduce_db_per_core.extend(other.all_reduce_db_per_core);
        for ops in sum.hlo_metrics_db.take().into_iter().chain(other.hlo_metrics_db) {
            self.ops.get_or_insert_default().add(ops);
        }
        let transfers = &mut sum.device_memory_transfers;
        transfers.resize(transfers.len().max(other.device_memory_transfers.len()), DeviceMemoryTransfer::default());
        for (sum, transfer) in transfers.iter_mut().zip(other.device_memory_transfers) {
            add(&mut sum.occurrence, transfer.occurrence);
            add(&mut sum.bytes_transferred, transfer.bytes_transferred);
            // Whole picoseconds add up exactly, in any order.
            sum.time_us = ((sum.time_us * 1e6).round() + (transfer.time_us * 1e6).round()) / 1e6;
        }
    }

    fn finish(self) -> PerCoreStepInfo {
        let hlo_metrics_db = self.ops.map(|ops| ops.finish()).or(self.info.hlo_metrics_db);
        PerCoreStepInfo { hlo_metrics_db, ..self.info }
    }
}
