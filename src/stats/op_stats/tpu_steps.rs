//! The step database of a host whose TPUs mark steps.

use std::collections::{BTreeMap, BTreeSet};

use super::numbers::{add, unsigned};
use super::proto::{GenericStepBreakdown, OpMetricsDb, PerCoreStepInfo, StepDatabaseResult, StepInfoResult};
use super::table::{IDLE, OpTable};
use super::tpu_ops::CoreStep;
use super::{breakdown, steps};
use crate::trace::model::Trace;

const INFEED: &str = "infeed";

/// Builds the database from each core's steps. Also returns how many steps it left out, as they are not on every core.
pub fn measure(trace: &Trace, mut cores: BTreeMap<u32, BTreeMap<usize, CoreStep>>) -> (StepDatabaseResult, usize) {
    let mut by_step = BTreeMap::<usize, BTreeMap<u32, CoreStep>>::new();
    let core_count = cores.len();
    while let Some((core, steps)) = cores.pop_first() {
        for (group, step) in steps {
            by_step.entry(group).or_default().insert(core, step);
        }
    }
    let all_steps = by_step.len();
    by_step.retain(|_, cores| cores.len() == core_count);
    let left_out = all_steps - by_step.len();

    let input_times = steps::host_input_times(trace);
    let mut db = StepDatabaseResult::default();
    for (group, cores) in by_step {
        db.step_sequence.push(describe(trace, group, cores, input_times[group]));
    }
    (db, left_out)
}

fn describe(trace: &Trace, index: usize, cores: BTreeMap<u32, CoreStep>, input_time: u64) -> PerCoreStepInfo {
    let longest =
        cores.values().map(|core| core.marker).max_by_key(|marker| (marker.length(), marker.interval().start));
    let (begin_ps, duration_ps) = longest.map_or((0, 0), |marker| (unsigned(marker.interval().start), marker.length()));
    let mut breakdowns = BTreeMap::new();
    let mut all_ops = OpTable::default();
    for (id, core) in cores {
        breakdowns.insert(id, by_category(&core.ops, duration_ps));
        let mut ops = OpTable::default();
        ops.add(core.ops);
        ops.close(duration_ps);
        all_ops.add(ops.finish());
    }
    explain_idle_time(&mut breakdowns, input_time);

    let group = &trace.groups[index];
    let step_num = index as u32;
    // The name is all that tells the combiner which step this is.
    let step_name = trace.step_id(group).parsable_name(&trace.strings[group.name]);
    let mut step = PerCoreStepInfo { step_num, hlo_metrics_db: Some(all_ops.finish()), ..PerCoreStepInfo::default() };
    for (id, category_ps) in breakdowns {
        let step_breakdown = Some(breakdown::packed(&GenericStepBreakdown { category_ps, ..Default::default() }));
        let info = StepInfoResult { step_num, step_name: step_name.clone(), begin_ps, duration_ps, step_breakdown };
        step.step_info_per_core.insert(id, Box::new(info));
    }
    step
}

type ByCategory = BTreeMap<String, u64>;

fn by_category(ops: &OpMetricsDb, duration: u64) -> ByCategory {
    let mut times = ByCategory::from([(IDLE.into(), duration.saturating_sub(ops.total_op_time_ps))]);
    for row in &ops.metrics_db {
        add(times.entry(row.category.clone()).or_default(), row.self_time_ps);
    }
    times
}

/// Relabels idle time as infeed, up to the host's input time. Without infeed ops, a wait for input looks idle.
fn explain_idle_time(cores: &mut BTreeMap<u32, ByCategory>, input_time: u64) {
    let categories: BTreeSet<&str> = cores.values().flat_map(|times| times.keys()).map(String::as_str).collect();
    if input_time == 0 || categories.contains(INFEED) {
        return;
    }
    let all_idle: u128 = cores.values().map(|times| u128::from(times[IDLE])).sum();
    let explained = all_idle.min(input_time.into());
    for times in cores.values_mut() {
        let idle = times[IDLE];
        let Some(moved) = (u128::from(idle) * explained).checked_div(all_idle) else { return };
        times.insert(IDLE.into(), idle - moved as u64);
        times.insert(INFEED.into(), moved as u64);
    }
}
