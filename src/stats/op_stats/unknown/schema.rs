//! Which fields the messages in `proto.rs` have. prost skips all others without a word.

use self::Nesting::{ByHost, Map, Plain};

/// One type of message.
pub struct Schema {
    /// As in XProf's schema.
    pub name: &'static str,
    /// The numbers of the fields that we know, other than those in `nested`.
    plain: &'static [u32],
    nested: &'static [(u32, Nesting, &'static Schema)],
    /// XProf's names for fields that we lack, as of its version 2.24.
    lacking: &'static [(u32, &'static str)],
    /// What it is, if combining takes it whole from one host. Its unknown fields then stay true.
    pub whole: Option<Whole>,
}

/// How a field holds messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nesting {
    /// One, or a list.
    Plain,
    /// A list with one for each host.
    ByHost,
    /// The values of a map, whose keys are core ids wherever that matters.
    Map,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Whole {
    Peaks,
    Job,
    Host,
    Core,
    StepOnCore,
    Collective,
}

impl Schema {
    const fn new(name: &'static str, plain: &'static [u32]) -> Self {
        Self { name, plain, nested: &[], lacking: &[], whole: None }
    }

    pub fn nested(&self, number: u32) -> Option<(Nesting, &'static Self)> {
        self.nested.iter().find(|field| field.0 == number).map(|field| (field.1, field.2))
    }

    pub fn knows(&self, number: u32) -> bool {
        self.plain.contains(&number) || self.nested(number).is_some()
    }

    /// As in `RunEnvironment.13 (system_topology)`.
    pub fn field_name(&self, number: u32) -> String {
        match self.lacking.iter().find(|field| field.0 == number) {
            Some((_, name)) => format!("{}.{number} ({name})", self.name),
            None => format!("{}.{number}", self.name),
        }
    }
}

pub static OP_STATS: Schema = Schema {
    nested: &[
        (1, Plain, &OPS),
        (2, Plain, &OPS),
        (3, Plain, &PEAKS),
        (4, Plain, &STEPS),
        (5, Plain, &ENVIRONMENT),
        (6, Plain, &KERNELS),
        (8, Plain, &FUNCTIONS),
        (9, Plain, &Schema::new("Diagnostics", &[1, 2, 3])),
        (10, Plain, &OPS),
        (11, Map, &CORE),
    ],
    lacking: &[
        (13, "performance_counter_result"),
        (14, "source_stats"),
        (15, "disaggregated_serving_latency"),
        (16, "flat_device_op_metrics_db"),
        (17, "flat_hlo_metrics_db_complete_steps_only"),
    ],
    ..Schema::new("OpStats", &[12])
};

static OPS: Schema = Schema {
    nested: &[(10, Plain, &OP), (13, Plain, &Schema::new("PrecisionStats", &[1, 2]))],
    lacking: &[(17, "busy_time_high_confidence_ps"), (18, "idle_time_high_confidence_ps")],
    ..Schema::new("OpMetricsDb", &[2, 3, 11, 12, 14, 15, 16])
};

static OP: Schema = Schema {
    nested: &[
        (16, Plain, &OPS),
        (19, Plain, &Schema::new("MemoryAccessed", &[1, 2, 3])),
        (26, Plain, &Schema::new("SourceInfo", &[1, 2, 3])),
    ],
    lacking: &[
        (14, "layout"),
        (22, "computation_primitive_size"),
        (31, "vdd_energy_j"),
        (32, "stable_op_id"),
        (33, "estimated_flops"),
        (34, "estimated_bytes_accessed"),
    ],
    ..Schema::new("OpMetrics", &[1, 2, 3, 5, 6, 7, 10, 11, 12, 13, 15, 17, 18, 20, 21, 23, 24, 25, 27, 28, 29, 30])
};

static PEAKS: Schema = Schema {
    lacking: &[
        (4, "peak_bw_giga_bytes_per_second"),
        (6, "has_cmem"),
        (7, "has_merged_vmem"),
        (8, "has_megacore"),
        (9, "peak_sc_tera_flops_per_second"),
        (10, "num_sparse_core_tiles"),
    ],
    whole: Some(Whole::Peaks),
    ..Schema::new("PerfEnv", &[1, 2, 3, 5])
};

static STEPS: Schema = Schema { nested: &[(1, Plain, &STEP)], ..Schema::new("StepDatabaseResult", &[2, 3, 4]) };

static STEP: Schema = Schema {
    nested: &[
        (2, Map, &STEP_ON_CORE),
        (3, Plain, &OPS),
        (6, Map, &COLLECTIVES),
        (7, Plain, &Schema::new("DeviceMemoryTransfer", &[1, 2, 3])),
    ],
    lacking: &[(8, "flat_hlo_metrics_db")],
    ..Schema::new("PerCoreStepInfo", &[1, 5])
};

static STEP_ON_CORE: Schema = Schema {
    nested: &[(4, Plain, &Schema::new("Any", &[1, 2]))],
    lacking: &[(6, "collectives")],
    whole: Some(Whole::StepOnCore),
    ..Schema::new("StepInfoResult", &[1, 2, 3, 5])
};

static COLLECTIVES: Schema = Schema { nested: &[(1, Plain, &COLLECTIVE)], ..Schema::new("AllReduceDbResult", &[]) };

static COLLECTIVE: Schema =
    Schema { whole: Some(Whole::Collective), ..Schema::new("AllReduceInfo", &[1, 2, 3, 4, 5, 6]) };

static ENVIRONMENT: Schema = Schema {
    nested: &[(7, Plain, &JOB), (8, ByHost, &HOST)],
    lacking: &[(13, "system_topology"), (15, "power_metrics")],
    ..Schema::new("RunEnvironment", &[1, 2, 3, 4, 5, 9, 10, 12, 14, 16])
};

static JOB: Schema = Schema {
    lacking: &[(5, "workspace_id"), (6, "snapshot")],
    whole: Some(Whole::Job),
    ..Schema::new("HostIndependentJobInfoResult", &[1, 2, 3, 4])
};

static HOST: Schema =
    Schema { whole: Some(Whole::Host), ..Schema::new("HostDependentJobInfoResult", &[1, 2, 3, 4, 5]) };

static CORE: Schema = Schema { whole: Some(Whole::Core), ..Schema::new("CoreDetails", &[1, 2, 3, 4, 5, 6, 7]) };

static KERNELS: Schema = Schema { nested: &[(1, Plain, &KERNEL)], ..Schema::new("KernelStatsDb", &[]) };

static KERNEL: Schema = Schema::new("KernelReport", &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]);

static FUNCTIONS: Schema = Schema { nested: &[(1, Map, &FUNCTION)], ..Schema::new("TfFunctionDb", &[]) };

static FUNCTION: Schema =
    Schema { nested: &[(1, Map, &Schema::new("TfFunctionMetrics", &[1, 2]))], ..Schema::new("TfFunction", &[2, 3, 4]) };
