//! XProf's `OpStats` message: computed from a trace, and combined over hosts.
//!
//! Encode and decode it with [`Message`]. `docs/reference/op-stats.md` says what an op is, and how hosts are combined.
//!
//! ```
//! use traceme::stats::op_stats::{Combiner, OpStats};
//! use traceme::xspace::Message;
//!
//! # let profile = traceme::HostTracer::start(Default::default())?.stop();
//! let bytes = OpStats::of(&profile).encode_to_vec(); // on each host
//!
//! let mut combiner = Combiner::default(); // wherever the bytes are sent
//! combiner.add(OpStats::decode(&bytes[..])?);
//! let all = combiner.finish();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Part | What it holds |
//! |---|---|
//! | Host ops | Occurrences; total, self and least time; category; eager flag; source; idle time; infeed duration and spacing. |
//! | Device ops | The same, with program id, framework op, flops, bytes and memory breakdown; busy and idle time. |
//! | Kernels | Each GPU kernel by launch configuration and op, and whether it uses tensor cores or could. |
//! | tf-functions | Calls and self time by mode, how often each was traced, and the share of time in expensive calls. |
//! | Steps | Each step's span, with every moment given to the highest `TimeType` then active; its device ops, copies and collectives. |
//! | Environment | Hosts, TPU cores, device type and peak rates. A GPU that states no peaks gets those of its architecture. |
//! | Diagnostics | The trace's errors and warnings, and what combining left out. |
//!
//! `step_num` counts one host's steps from 0. Combined steps take the program's numbers, if these all differ and fit 32
//! bits.

mod breakdown;
mod combine;
mod device_ops;
mod device_steps;
mod environment;
mod functions;
mod gpu_model;
mod host_ops;
mod kernels;
mod lines;
mod numbers;
mod performance;
mod planes;
mod proto;
pub(crate) mod step_db;
mod steps;
mod table;
mod tpu_cores;
mod tpu_op_types;
mod tpu_ops;
mod tpu_steps;
mod unknown;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

pub use combine::Combiner;
pub use performance::capped_performance;
pub use proto::*;

use self::steps::LOCAL_CORE;
use self::table::OpTable;
use super::device::stat_keys::Keys;
use super::device::{hlo, tpu};
use super::{Host, Hosts};
use crate::trace::files::atomic_file::AtomicFile;
use crate::trace::group::Purpose;
use crate::xspace::Message;
use crate::{Profile, Result};

const UNKNOWN_COSTS: &str =
    "XLA's ops on GPUs do not state their flops and bytes, so those are unknown, and given as 0";

impl OpStats {
    /// The statistics of one host. A profile that is not [grouped](Profile::group) has no steps.
    pub fn of(profile: &Profile) -> Self {
        Self::of_host(profile, profile.hostname().unwrap_or("localhost"))
    }

    /// The combined statistics of all hosts, computed on all cores. Only the traces being read are held in memory.
    /// `on_host_done` is called once for each host.
    ///
    /// # Errors
    ///
    /// If a file cannot be loaded.
    pub fn of_hosts(hosts: &Hosts, on_host_done: impl Fn() + Sync) -> Result<Self> {
        let of_host = |host: &Host, profile: Profile| {
            let stats = Self::of_host(&profile, profile.hostname().unwrap_or(&host.name));
            on_host_done();
            stats
        };
        // Combining would only index the steps and put them back as they were.
        if hosts.list().len() == 1 {
            let keep = |only: &mut Self, host: &Host, profile| *only = of_host(host, profile);
            return Ok(hosts.fold_for(Purpose::Statistics, keep)?.pop().unwrap_or_default());
        }
        let add =
            |part: &mut Combiner, host: &Host, profile| part.add_as_host(host.index as u32, of_host(host, profile));
        let parts = hosts.fold_for(Purpose::Statistics, add)?;
        Ok(parts.into_iter().reduce(Combiner::join).unwrap_or_default().finish())
    }

    fn of_host(profile: &Profile, hostname: &str) -> Self {
        let trace = &profile.trace;
        let keys = Keys::new(trace);
        let modules = hlo::Modules::of(trace);
        let cores = tpu_cores::all(trace);
        let gpus = device_ops::measure(trace, &keys, &modules);
        let tpus = tpu_ops::measure(trace, &keys, &cores);
        let mut diagnostics = environment::diagnostics(trace);
        diagnostics.info.extend(step_db::request_notes(trace));
        if gpus.lacks_costs {
            diagnostics.info.push(UNKNOWN_COSTS.into());
        }

        let has_tpu_steps = !tpus.steps.is_empty();
        let (step_db, precision) = if has_tpu_steps {
            let (step_db, left_out) = tpu_steps::measure(trace, tpus.steps);
            if left_out > 0 {
                diagnostics.warnings.push(format!("steps left out, as they are not on every TPU core: {left_out}"));
            }
            (step_db, PrecisionStats::default())
        } else {
            steps::measure(profile, &keys, gpus.by_step)
        };

        let mut programs = gpus.programs;
        let tpu_modules = cores.iter().flat_map(|core| tpu::module_names(trace, core.plane));
        programs.extend(tpu_modules.chain(modules.names()).map(|(id, name)| (id, name.into())));

        let on_this_host = CoreDetails { hostname: hostname.into(), ..CoreDetails::default() };
        let mut core_details = BTreeMap::new();
        for core in cores {
            let mut details = core.details.unwrap_or_default();
            if details.hostname.is_empty() {
                details.hostname = hostname.into();
            }
            core_details.insert(core.id, details);
        }
        if core_details.is_empty() || !(has_tpu_steps || step_db.step_sequence.is_empty()) {
            core_details.entry(LOCAL_CORE).or_insert(on_this_host);
        }

        let mut device_ops = OpTable::default();
        device_ops.add(OpMetricsDb { precision_stats: Some(precision), ..gpus.total });
        device_ops.add(tpus.total);
        let mut stats = Self {
            host_op_metrics_db: Some(host_ops::measure(profile)),
            device_op_metrics_db: Some(device_ops.finish()),
            hlo_metrics_db_complete_steps_only: None,
            perf_env: Some(performance::peaks(trace)),
            step_db: Some(step_db),
            run_environment: Some(environment::describe(trace, hostname)),
            kernel_stats_db: Some(kernels::measure(trace, &keys, &modules)),
            tf_function_db: Some(functions::measure(trace, &keys)),
            diagnostics: Some(diagnostics),
            core_id_to_details: core_details,
            program_id_to_name_map: programs,
        };
        stats.sum_step_ops();
        stats
    }

    /// Saves the encoded message.
    ///
    /// # Errors
    ///
    /// If the file cannot be written. An existing one is then left whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        AtomicFile::write(path.as_ref(), |file| file.write_all(&self.encode_to_vec()))
    }
}
