//! The messages of package `tensorflow.profiler`. Fields that the schema reserves are absent.
//!
//! `unknown/schema.rs` lists the numbers of their fields again, and `unknown/decoding.rs` has those of `OpStats`.

#![allow(missing_docs, reason = "the names are the schema's")]

use std::collections::BTreeMap;

use prost::{Enumeration, Message};

/// The statistics of one host, or of many combined.
///
/// Decoding names each field that these structs lack in a warning in `diagnostics`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OpStats {
    pub host_op_metrics_db: Option<OpMetricsDb>,
    pub device_op_metrics_db: Option<OpMetricsDb>,
    pub perf_env: Option<PerfEnv>,
    pub step_db: Option<StepDatabaseResult>,
    pub run_environment: Option<RunEnvironment>,
    pub kernel_stats_db: Option<KernelStatsDb>,
    pub tf_function_db: Option<TfFunctionDb>,
    pub diagnostics: Option<Diagnostics>,
    /// The sum of the device ops of the steps in `step_db`.
    pub hlo_metrics_db_complete_steps_only: Option<OpMetricsDb>,
    pub core_id_to_details: BTreeMap<u32, CoreDetails>,
    pub program_id_to_name_map: BTreeMap<u64, String>,
}

/// A table of ops.
#[derive(Clone, PartialEq, Message)]
pub struct OpMetricsDb {
    #[prost(uint64, tag = "2")]
    pub total_host_infeed_enq_duration_ps: u64,
    #[prost(uint64, tag = "3")]
    pub total_host_infeed_enq_start_timestamp_ps_diff: u64,
    /// The ops in descending order of self time, and then the idle row.
    #[prost(message, repeated, tag = "10")]
    pub metrics_db: Vec<OpMetrics>,
    #[prost(uint64, tag = "11")]
    pub total_time_ps: u64,
    #[prost(uint64, tag = "12")]
    pub total_op_time_ps: u64,
    #[prost(message, optional, tag = "13")]
    pub precision_stats: Option<PrecisionStats>,
    /// The time in which no op ran on any stream of a device.
    #[prost(uint64, tag = "14")]
    pub idle_time_ps: u64,
    #[prost(uint64, tag = "15")]
    pub busy_time_ps: u64,
    #[prost(uint64, tag = "16")]
    pub normalized_total_op_time_ps: u64,
}

/// Kernel time within steps, by the width of the numbers.
#[derive(Clone, PartialEq, Message)]
pub struct PrecisionStats {
    #[prost(uint64, tag = "1")]
    pub compute_16bit_ps: u64,
    #[prost(uint64, tag = "2")]
    pub compute_32bit_ps: u64,
}

/// All occurrences of one op.
#[derive(Clone, PartialEq, Message)]
pub struct OpMetrics {
    #[prost(uint64, tag = "1")]
    pub self_time_ps: u64,
    #[prost(uint64, tag = "2")]
    pub flops: u64,
    #[prost(uint32, tag = "3")]
    pub occurrences: u32,
    #[prost(uint64, tag = "5")]
    pub bytes_accessed: u64,
    #[prost(string, tag = "6")]
    pub name: String,
    #[prost(uint64, tag = "7")]
    pub time_ps: u64,
    #[prost(uint64, tag = "10")]
    pub dma_stall_ps: u64,
    #[prost(string, tag = "11")]
    pub category: String,
    #[prost(string, tag = "12")]
    pub provenance: String,
    #[prost(uint64, tag = "13")]
    pub hlo_module_id: u64,
    #[prost(string, tag = "15")]
    pub deduplicated_name: String,
    #[prost(message, optional, tag = "16")]
    pub children: Option<OpMetricsDb>,
    #[prost(uint64, tag = "17")]
    pub min_time_ps: u64,
    #[prost(bool, tag = "18")]
    pub is_eager: bool,
    #[prost(message, repeated, tag = "19")]
    pub memory_accessed_breakdown: Vec<MemoryAccessed>,
    #[prost(string, tag = "20")]
    pub long_name: String,
    #[prost(uint32, tag = "21")]
    pub num_cores: u32,
    #[prost(bool, tag = "23")]
    pub autotuned: bool,
    #[prost(uint64, tag = "24")]
    pub model_flops: u64,
    #[prost(uint64, tag = "25")]
    pub fingerprint: u64,
    /// Where the op is in the program. If it has several places, this is the first by file and line.
    #[prost(message, optional, boxed, tag = "26")]
    pub source_info: Option<Box<SourceInfo>>,
    #[prost(uint64, tag = "27")]
    pub normalized_time_ps: u64,
    /// On a TPU, 1 for a TensorCore and 2 for a SparseCore.
    #[prost(int32, tag = "28")]
    pub core_type: i32,
    #[prost(double, tag = "29")]
    pub flops_v2: f64,
    #[prost(double, tag = "30")]
    pub model_flops_v2: f64,
}

/// A place in a program's source.
#[derive(Clone, PartialEq, Message)]
pub struct SourceInfo {
    #[prost(string, tag = "1")]
    pub file_name: String,
    /// The line, or -1 if it is not known.
    #[prost(int32, tag = "2")]
    pub line_number: i32,
    #[prost(string, tag = "3")]
    pub stack_frame: String,
}

/// The bytes that an op read from one memory, or wrote to it.
#[derive(Clone, PartialEq, Message)]
pub struct MemoryAccessed {
    #[prost(enumeration = "OperationType", tag = "1")]
    pub operation_type: i32,
    /// The memory's id, where 1 is HBM.
    #[prost(uint64, tag = "2")]
    pub memory_space: u64,
    #[prost(uint64, tag = "3")]
    pub bytes_accessed: u64,
}

/// The direction of a memory access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enumeration)]
#[repr(i32)]
pub enum OperationType {
    Unknown = 0,
    Read = 1,
    Write = 2,
}

/// The steps.
#[derive(Clone, PartialEq, Message)]
pub struct StepDatabaseResult {
    #[prost(message, repeated, tag = "1")]
    pub step_sequence: Vec<PerCoreStepInfo>,
    /// Whether some host saw no step end.
    #[prost(bool, tag = "2")]
    pub use_incomplete_step: bool,
    /// How many steps [`OpStats::keep_first_steps`] cut off.
    #[prost(uint32, tag = "3")]
    pub num_steps_dropped: u32,
    /// Whether there were steps, but none that every host has.
    #[prost(bool, tag = "4")]
    pub empty_intersect: bool,
}

/// One step, on every core.
#[derive(Clone, PartialEq, Message)]
pub struct PerCoreStepInfo {
    #[prost(uint32, tag = "1")]
    pub step_num: u32,
    /// The step on each core, by core id. Values are boxed, since even a map of one entry takes room for eleven.
    #[prost(btree_map = "uint32, message", tag = "2")]
    pub step_info_per_core: BTreeMap<u32, Box<StepInfoResult>>,
    #[prost(message, optional, tag = "3")]
    pub hlo_metrics_db: Option<OpMetricsDb>,
    #[prost(btree_map = "uint32, uint32", tag = "5")]
    pub core_id_to_replica_id_map: BTreeMap<u32, u32>,
    #[prost(btree_map = "uint32, message", tag = "6")]
    pub all_reduce_db_per_core: BTreeMap<u32, AllReduceDbResult>,
    /// The step's copies, in this order: host to device, device to host, device to device.
    #[prost(message, repeated, tag = "7")]
    pub device_memory_transfers: Vec<DeviceMemoryTransfer>,
}

/// One step on one core.
#[derive(Clone, PartialEq, Message)]
pub struct StepInfoResult {
    #[prost(uint32, tag = "1")]
    pub step_num: u32,
    #[prost(uint64, tag = "2")]
    pub duration_ps: u64,
    /// The step's start, counted from the start of its own host's trace.
    #[prost(uint64, tag = "3")]
    pub begin_ps: u64,
    /// See [`breakdown`](Self::breakdown).
    #[prost(message, optional, tag = "4")]
    pub step_breakdown: Option<Any>,
    /// The step's name, such as `train 3`, or `request #3` for a step that the program gave no number.
    #[prost(string, tag = "5")]
    pub step_name: String,
}

/// A `google.protobuf.Any`.
#[derive(Clone, PartialEq, Message)]
pub struct Any {
    #[prost(string, tag = "1")]
    pub type_url: String,
    #[prost(bytes = "vec", tag = "2")]
    pub value: Vec<u8>,
}

/// Where a step's time went.
#[derive(Clone, PartialEq, Message)]
pub struct GenericStepBreakdown {
    /// The time spent on each [`TimeType`].
    #[prost(btree_map = "int32, uint64", tag = "1")]
    pub type_ps: BTreeMap<i32, u64>,
    /// On a TPU: self time by the ops' category, and `IDLE`.
    #[prost(btree_map = "string, uint64", tag = "2")]
    pub category_ps: BTreeMap<String, u64>,
}

/// What a moment of a step was spent on. If several apply at once, the highest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enumeration)]
#[repr(i32)]
pub enum TimeType {
    Unknown = 0,
    HostCompute = 10,
    HostToHost = 70,
    HostToDevice = 80,
    HostPrepare = 90,
    DeviceCollectives = 100,
    HostWaitInput = 110,
    DeviceToDevice = 120,
    DeviceToHost = 130,
    DeviceCompute32 = 140,
    DeviceCompute16 = 150,
}

/// One core's collectives in one step.
#[derive(Clone, PartialEq, Message)]
pub struct AllReduceDbResult {
    #[prost(message, repeated, tag = "1")]
    pub all_reduce_info: Vec<AllReduceInfo>,
}

/// One collective.
#[derive(Clone, PartialEq, Message)]
pub struct AllReduceInfo {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(uint64, tag = "3")]
    pub all_reduce_id: u64,
    #[prost(uint64, tag = "4")]
    pub start_time_ps: u64,
    #[prost(uint64, tag = "5")]
    pub end_time_ps: u64,
    #[prost(uint64, tag = "6")]
    pub byte_size: u64,
}

/// A step's copies in one direction.
#[derive(Clone, PartialEq, Message)]
pub struct DeviceMemoryTransfer {
    #[prost(uint64, tag = "1")]
    pub occurrence: u64,
    #[prost(double, tag = "2")]
    pub time_us: f64,
    #[prost(uint64, tag = "3")]
    pub bytes_transferred: u64,
}

/// What the program ran on.
#[derive(Clone, PartialEq, Message)]
pub struct RunEnvironment {
    #[prost(int32, tag = "1")]
    pub host_count: i32,
    #[prost(int32, tag = "2")]
    pub task_count: i32,
    #[prost(btree_map = "string, bool", tag = "3")]
    pub hostnames: BTreeMap<String, bool>,
    #[prost(string, tag = "4")]
    pub device_type: String,
    #[prost(int32, tag = "5")]
    pub device_core_count: i32,
    #[prost(message, optional, tag = "7")]
    pub host_independent_job_info: Option<HostIndependentJobInfo>,
    /// The hosts' captures. Core `n` belongs to entry `n / 1000`.
    #[prost(message, repeated, tag = "8")]
    pub host_dependent_job_info: Vec<HostDependentJobInfo>,
    #[prost(int32, tag = "9")]
    pub replica_count: i32,
    #[prost(int32, tag = "10")]
    pub num_cores_per_replica: i32,
    #[prost(uint32, tag = "12")]
    pub host_trace_level: u32,
    #[prost(bool, tag = "14")]
    pub is_training: bool,
    #[prost(enumeration = "HardwareType", tag = "16")]
    pub hardware_type: i32,
}

/// The kind of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enumeration)]
#[repr(i32)]
pub enum HardwareType {
    Unknown = 0,
    CpuOnly = 1,
    Gpu = 2,
    Tpu = 3,
}

/// What all hosts have in common.
#[derive(Clone, PartialEq, Message)]
pub struct HostIndependentJobInfo {
    #[prost(int64, tag = "1")]
    pub change_list: i64,
    #[prost(int64, tag = "2")]
    pub build_time: i64,
    #[prost(string, tag = "3")]
    pub build_target: String,
    #[prost(uint32, tag = "4")]
    pub profile_duration_ms: u32,
}

/// One host's capture.
#[derive(Clone, PartialEq, Message)]
pub struct HostDependentJobInfo {
    #[prost(string, tag = "1")]
    pub host_id: String,
    #[prost(string, tag = "2")]
    pub command_line: String,
    /// The capture's start, as Unix time in nanoseconds, or 0 if unknown.
    #[prost(int64, tag = "3")]
    pub start_time: i64,
    #[prost(string, tag = "4")]
    pub bns_address: String,
    #[prost(uint64, tag = "5")]
    pub profile_time_ns: u64,
}

/// One device's peak rates, which are 0 where unknown.
#[derive(Clone, PartialEq, Message)]
pub struct PerfEnv {
    #[prost(double, tag = "1")]
    pub peak_tera_flops_per_second: f64,
    /// The HBM bandwidth in old files. Newer ones have it in `peak_bws_giga_bytes_per_second`.
    #[prost(double, tag = "2")]
    pub peak_hbm_bw_giga_bytes_per_second: f64,
    #[prost(double, tag = "3")]
    pub ridge_point: f64,
    /// The bandwidths of HBM, SRAM read and SRAM write; for a TPU, then CMEM and VMEM, each read and write.
    #[prost(double, repeated, tag = "5")]
    pub peak_bws_giga_bytes_per_second: Vec<f64>,
}

/// What the statistics lack, in sentences.
#[derive(Clone, PartialEq, Message)]
pub struct Diagnostics {
    #[prost(string, repeated, tag = "1")]
    pub info: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub warnings: Vec<String>,
    #[prost(string, repeated, tag = "3")]
    pub errors: Vec<String>,
}

/// The GPU kernels.
#[derive(Clone, PartialEq, Message)]
pub struct KernelStatsDb {
    /// The kernels, in descending order of total duration.
    #[prost(message, repeated, tag = "1")]
    pub reports: Vec<KernelReport>,
}

/// All launches of one kernel with one configuration, for one op.
#[derive(Clone, PartialEq, Message)]
pub struct KernelReport {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(uint32, tag = "2")]
    pub registers_per_thread: u32,
    #[prost(uint32, tag = "3")]
    pub static_shmem_bytes: u32,
    #[prost(uint32, tag = "4")]
    pub dynamic_shmem_bytes: u32,
    #[prost(uint32, repeated, tag = "5")]
    pub block_dim: Vec<u32>,
    #[prost(uint32, repeated, tag = "6")]
    pub grid_dim: Vec<u32>,
    #[prost(uint64, tag = "7")]
    pub total_duration_ns: u64,
    #[prost(uint64, tag = "8")]
    pub min_duration_ns: u64,
    #[prost(uint64, tag = "9")]
    pub max_duration_ns: u64,
    #[prost(bool, tag = "10")]
    pub is_kernel_using_tensor_core: bool,
    #[prost(bool, tag = "11")]
    pub is_op_tensor_core_eligible: bool,
    #[prost(string, tag = "12")]
    pub op_name: String,
    #[prost(uint32, tag = "13")]
    pub occurrences: u32,
    #[prost(float, tag = "14")]
    pub occupancy_pct: f32,
}

/// The `tf.function`s, by name.
#[derive(Clone, PartialEq, Message)]
pub struct TfFunctionDb {
    #[prost(btree_map = "string, message", tag = "1")]
    pub tf_functions: BTreeMap<String, TfFunction>,
}

/// All calls of one `tf.function`.
#[derive(Clone, PartialEq, Message)]
pub struct TfFunction {
    /// The calls in each [`ExecutionMode`].
    #[prost(btree_map = "int32, message", tag = "1")]
    pub metrics: BTreeMap<i32, TfFunctionMetrics>,
    #[prost(int64, tag = "2")]
    pub total_tracing_count: i64,
    #[prost(enumeration = "Compiler", tag = "3")]
    pub compiler: i32,
    /// The percentage of self time in calls that traced or ran eagerly.
    #[prost(double, tag = "4")]
    pub expensive_call_percent: f64,
}

/// The calls in one mode.
#[derive(Clone, PartialEq, Message)]
pub struct TfFunctionMetrics {
    #[prost(uint64, tag = "1")]
    pub count: u64,
    #[prost(uint64, tag = "2")]
    pub self_time_ps: u64,
}

/// How a `tf.function` was run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enumeration)]
#[repr(i32)]
pub enum ExecutionMode {
    Invalid = 0,
    Eager = 1,
    Traced = 2,
    NotTraced = 3,
    Concrete = 4,
}

/// What compiled a `tf.function`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enumeration)]
#[repr(i32)]
pub enum Compiler {
    Invalid = 0,
    Other = 1,
    Mixed = 2,
    Xla = 3,
    Mlir = 4,
}

/// Where a core is.
#[derive(Clone, PartialEq, Message)]
pub struct CoreDetails {
    #[prost(string, tag = "1")]
    pub hostname: String,
    #[prost(uint32, tag = "2")]
    pub device_ordinal: u32,
    #[prost(uint32, tag = "3")]
    pub core_num: u32,
    #[prost(uint32, tag = "4")]
    pub local_chip_id: u32,
    #[prost(uint32, tag = "5")]
    pub global_chip_id: u32,
    #[prost(uint32, tag = "6")]
    pub global_core_id: u32,
    #[prost(bool, tag = "7")]
    pub is_sparse_core: bool,
}
