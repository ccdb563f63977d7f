//! Combines the `OpStats` of many hosts.
//!
//! Every rule here is a sum, a least, a greatest or an intersection, so neither order nor grouping matters.

mod cores;
mod environment;
mod steps;
mod timing;

use std::collections::BTreeMap;

use self::cores::Jobs;
use self::steps::SharedSteps;
use super::kernels::KernelTable;
use super::table::{OpTable, merge_text};
use super::{
    CoreDetails, Diagnostics, HardwareType, OpStats, PerfEnv, RunEnvironment, TfFunctionDb, functions, performance,
    step_name,
};

/// Combines [`OpStats`], each of one host or already of many. It holds only the result so far.
///
/// Hosts take their ids in the order that they are added. Nothing else depends on that order, nor on whether some
/// of them were combined first.
#[derive(Default)]
pub struct Combiner {
    host_ops: OpTable,
    device_ops: OpTable,
    kernels: KernelTable,
    functions: TfFunctionDb,
    /// Those of the hosts without a device, and of those with one.
    steps: [Option<SharedSteps>; 2],
    environment: RunEnvironment,
    jobs: Jobs,
    peaks: PerfEnv,
    diagnostics: Diagnostics,
    cores: BTreeMap<u32, CoreDetails>,
    programs: BTreeMap<u64, String>,
}

impl Combiner {
    /// Adds the host or hosts of `stats` after those added so far. An empty message is no host.
    pub fn add(&mut self, stats: OpStats) {
        self.add_as_host(self.jobs.last_key_value().map_or(0, |(last, _)| last.saturating_add(1)), stats);
    }

    pub(super) fn add_as_host(&mut self, first_host: u32, mut stats: OpStats) {
        if stats != OpStats::default() {
            let jobs = cores::make_global(&mut stats, first_host);
            self.absorb(stats, jobs);
        }
    }

    /// For two whose hosts have different ids already.
    pub(super) fn join(mut self, other: Self) -> Self {
        if !other.jobs.is_empty() {
            let jobs = other.jobs.clone();
            self.absorb(other.finish(), jobs);
        }
        self
    }

    fn absorb(&mut self, stats: OpStats, jobs: Jobs) {
        let environment = environment::normalise(stats.run_environment.unwrap_or_default());
        let mut diagnostics = stats.diagnostics.unwrap_or_default();
        let unshared = diagnostics.warnings.iter().filter_map(|warning| step_name::in_warning(warning));
        let mut step_db = stats.step_db.unwrap_or_default();
        if step_db.use_incomplete_step && environment.host_count == 1 {
            // Once they are merged into a step, they could not be kept out of the complete steps' sum.
            step_db.step_sequence.iter_mut().for_each(|step| step.hlo_metrics_db = None);
        }
        let steps = SharedSteps::new(step_db, unshared.map(String::from).collect(), &jobs);
        match &mut self.steps[usize::from(environment.hardware_type() > HardwareType::CpuOnly)] {
            Some(shared) => shared.intersect(steps),
            first => *first = Some(steps),
        }
        diagnostics.warnings.retain(|warning| step_name::in_warning(warning).is_none());
        self.diagnostics.info.extend(diagnostics.info);
        self.diagnostics.warnings.extend(diagnostics.warnings);
        self.diagnostics.errors.extend(diagnostics.errors);

        environment::merge(&mut self.environment, environment);
        self.jobs.extend(jobs);
        self.cores.extend(stats.core_id_to_details);
        self.peaks = performance::faster(std::mem::take(&mut self.peaks), stats.perf_env.unwrap_or_default());
        self.host_ops.add(stats.host_op_metrics_db.unwrap_or_default());
        self.device_ops.add(stats.device_op_metrics_db.unwrap_or_default());
        stats.kernel_stats_db.into_iter().flat_map(|db| db.reports).for_each(|report| self.kernels.add(report));
        for (name, function) in stats.tf_function_db.into_iter().flat_map(|db| db.tf_functions) {
            functions::merge(self.functions.tf_functions.entry(name).or_default(), function);
        }
        for (id, name) in stats.program_id_to_name_map {
            merge_text(self.programs.entry(id).or_default(), name);
        }
    }

    /// The combined statistics.
    pub fn finish(self) -> OpStats {
        let [without_device, with_device] = self.steps;
        // Beside hosts that have a device, one without is a coordinator, whose steps are not the job's.
        let Some(steps) = with_device.or(without_device) else { return OpStats::default() };
        let (step_db, unshared) = steps.finish();
        let mut diagnostics = self.diagnostics;
        [&mut diagnostics.info, &mut diagnostics.warnings, &mut diagnostics.errors]
            .iter_mut()
            .for_each(|all| all.sort());
        diagnostics.warnings.extend(unshared.iter().map(|name| step_name::warning(name)));
        let mut host_ops = self.host_ops.finish();
        host_ops.metrics_db.iter_mut().for_each(|row| row.num_cores = 0);
        let host_dependent_job_info = self.jobs.into_values().collect();
        let mut stats = OpStats {
            host_op_metrics_db: Some(host_ops),
            device_op_metrics_db: Some(self.device_ops.finish()),
            hlo_metrics_db_complete_steps_only: None,
            perf_env: Some(self.peaks),
            step_db: Some(step_db),
            run_environment: Some(RunEnvironment { host_dependent_job_info, ..self.environment }),
            kernel_stats_db: Some(self.kernels.finish()),
            tf_function_db: Some(self.functions),
            diagnostics: Some(diagnostics),
            core_id_to_details: self.cores,
            program_id_to_name_map: self.programs,
        };
        stats.sum_step_ops();
        stats
    }
}

/// Combines them all, as a [`Combiner`] does.
impl FromIterator<OpStats> for OpStats {
    fn from_iter<I: IntoIterator<Item = OpStats>>(all: I) -> Self {
        let mut combiner = Combiner::default();
        all.into_iter().for_each(|stats| combiner.add(stats));
        combiner.finish()
    }
}
