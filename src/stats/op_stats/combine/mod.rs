//! Combines the `OpStats` of many hosts.
//!
//! Every rule here is a sum, a least, a greatest or an intersection, so neither order nor grouping matters.

mod cores;
mod environment;
mod steps;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use prost::DecodeError;

use self::cores::Jobs;
use self::steps::SharedSteps;
use super::kernels::KernelTable;
use super::proto::{CoreDetails, Diagnostics, HardwareType, OpStats, PerfEnv, RunEnvironment, TfFunctionDb};
use super::table::{OpTable, merge_text};
use super::unknown::{self, KeptFields};
use super::{functions, performance, step_db};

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
    /// The steps shared by the hosts that have a device, and by those that do not. `None` until there is such a host.
    steps_with_device: Option<SharedSteps>,
    steps_without_device: Option<SharedSteps>,
    environment: RunEnvironment,
    jobs: Jobs,
    peaks: PerfEnv,
    diagnostics: Diagnostics,
    cores: BTreeMap<u32, CoreDetails>,
    programs: BTreeMap<u64, String>,
    unknown_fields: KeptFields,
    /// The input as it came, while there is only one and it came encoded.
    only_input: Option<Vec<u8>>,
}

impl Combiner {
    /// Adds the host or hosts of `stats` after those added so far. An empty message is no host.
    pub fn add(&mut self, stats: OpStats) {
        self.add_as_host(self.next_host(), stats);
    }

    /// The same for an encoded `OpStats`. Fields that the structs lack can then reach
    /// [`finish_encoded`](Self::finish_encoded).
    ///
    /// # Errors
    ///
    /// If the bytes are no `OpStats`. Nothing is added then.
    pub fn add_encoded(&mut self, bytes: &[u8]) -> Result<(), DecodeError> {
        let mut stats = unknown::decode_known(bytes)?;
        let unknown_fields = KeptFields::take(bytes, &mut stats);
        let is_first = self.jobs.is_empty();
        self.add_hosts(self.next_host(), stats, unknown_fields);
        if is_first {
            self.only_input = Some(bytes.into());
        }
        Ok(())
    }

    fn next_host(&self) -> u32 {
        self.jobs.last_key_value().map_or(0, |(last, _)| last.saturating_add(1))
    }

    pub(super) fn add_as_host(&mut self, first_host: u32, stats: OpStats) {
        self.add_hosts(first_host, stats, KeptFields::default());
    }

    fn add_hosts(&mut self, first_host: u32, mut stats: OpStats, unknown_fields: KeptFields) {
        if stats != OpStats::default() {
            let (jobs, new_core_ids) = cores::make_global(&mut stats, first_host);
            self.unknown_fields.add(unknown_fields, first_host, &new_core_ids);
            self.only_input = None;
            self.absorb(stats, jobs);
        }
    }

    /// Merges two combiners, whose hosts must already have different ids.
    pub(super) fn join(mut self, other: Self) -> Self {
        if !other.jobs.is_empty() {
            let jobs = other.jobs.clone();
            self.absorb(other.finish(), jobs);
        }
        self
    }

    fn absorb(&mut self, stats: OpStats, jobs: Jobs) {
        let environment = environment::normalise(stats.run_environment.unwrap_or_default());
        let diagnostics = stats.diagnostics.unwrap_or_default();
        let request_kinds =
            diagnostics.info.iter().filter_map(|note| step_db::request_kind(note)).map(String::from).collect();
        let unshared = self.absorb_diagnostics(diagnostics);
        let mut steps = stats.step_db.unwrap_or_default();
        if steps.use_incomplete_step && environment.host_count == 1 {
            // Once they are merged into a step, they could not be kept out of the complete steps' sum.
            for step in &mut steps.step_sequence {
                step.hlo_metrics_db = None;
            }
        }
        self.absorb_steps(SharedSteps::new(steps, unshared, &request_kinds, &jobs), environment.hardware_type());

        environment::merge(&mut self.environment, environment);
        self.jobs.extend(jobs);
        self.cores.extend(stats.core_id_to_details);
        self.peaks = performance::faster(mem::take(&mut self.peaks), stats.perf_env.unwrap_or_default());
        self.host_ops.add(stats.host_op_metrics_db.unwrap_or_default());
        self.device_ops.add(stats.device_op_metrics_db.unwrap_or_default());
        for report in stats.kernel_stats_db.unwrap_or_default().reports {
            self.kernels.add(report);
        }
        for (name, function) in stats.tf_function_db.unwrap_or_default().tf_functions {
            functions::merge(self.functions.tf_functions.entry(name).or_default(), function);
        }
        for (id, name) in stats.program_id_to_name_map {
            merge_text(self.programs.entry(id).or_default(), name);
        }
    }

    /// Keeps the messages, except warnings about unshared steps. Returns the names of those steps.
    fn absorb_diagnostics(&mut self, diagnostics: Diagnostics) -> BTreeSet<String> {
        self.diagnostics.info.extend(diagnostics.info);
        self.diagnostics.errors.extend(diagnostics.errors);
        let mut unshared = BTreeSet::new();
        for warning in diagnostics.warnings {
            if let Some(name) = step_db::unshared_step(&warning) {
                unshared.insert(name.into());
            } else {
                self.diagnostics.warnings.push(warning);
            }
        }
        unshared
    }

    fn absorb_steps(&mut self, steps: SharedSteps, hardware: HardwareType) {
        let has_device = hardware > HardwareType::CpuOnly;
        let so_far = if has_device { &mut self.steps_with_device } else { &mut self.steps_without_device };
        match so_far {
            Some(shared) => shared.intersect(steps),
            None => *so_far = Some(steps),
        }
    }

    /// The combined statistics. Their diagnostics name each field of the inputs that the structs lack.
    pub fn finish(mut self) -> OpStats {
        self.diagnostics.warnings.extend(self.unknown_fields.warnings());
        self.finish_known()
    }

    /// The combined statistics, encoded. A single encoded input is returned as it came. Of several, fields that the
    /// structs lack are kept in what is taken whole from one host, and the diagnostics name the others.
    pub fn finish_encoded(mut self) -> Vec<u8> {
        if let Some(input) = self.only_input.take() {
            return input;
        }
        let unknown_fields = mem::take(&mut self.unknown_fields);
        unknown_fields.restore(&self.finish_known())
    }

    fn finish_known(self) -> OpStats {
        // Beside hosts that have a device, one without is a coordinator, whose steps are not the job's.
        let Some(steps) = self.steps_with_device.or(self.steps_without_device) else { return OpStats::default() };
        let (step_db, unshared) = steps.finish();
        let mut diagnostics = self.diagnostics;
        diagnostics.info.sort();
        diagnostics.warnings.sort();
        diagnostics.warnings.dedup_by(|next, last| next == last && unknown::is_warning(next));
        diagnostics.errors.sort();
        diagnostics.warnings.extend(unshared.iter().map(|name| step_db::unshared_warning(name)));
        let mut host_ops = self.host_ops.finish();
        // As in XProf, only a device's ops count their cores.
        for row in &mut host_ops.metrics_db {
            row.num_cores = 0;
        }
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
        for stats in all {
            combiner.add(stats);
        }
        combiner.finish()
    }
}
