//! Combines run environments.

use prost::Message;

use crate::stats::op_stats::environment::hardware_of;
use crate::stats::op_stats::proto::RunEnvironment;

/// The device types that name no accelerator, from the least specific to the most.
const NO_DEVICE: [&str; 3] = ["", "Device", "CPU"];

/// The number of hosts. XProf counts hosts of one name as one host but as several tasks, so this takes the larger.
pub fn host_count(environment: &RunEnvironment) -> i32 {
    environment.host_count.max(environment.task_count).max(1)
}

pub fn normalise(mut environment: RunEnvironment) -> RunEnvironment {
    environment.host_count = host_count(&environment);
    environment.task_count = environment.task_count.max(1);
    environment.set_hardware_type(environment.hardware_type().max(hardware_of(&environment.device_type)));
    if NO_DEVICE.contains(&environment.device_type.as_str()) {
        environment.device_core_count = 0;
        environment.replica_count = 0;
        environment.num_cores_per_replica = 0;
    }
    environment
}

/// A sort key for device types: the more specific type ranks higher.
fn device_rank(device_type: &str) -> impl Ord {
    let telling = NO_DEVICE.iter().position(|none| *none == device_type).unwrap_or(NO_DEVICE.len());
    (telling, hardware_of(device_type), device_type)
}

pub fn merge(sum: &mut RunEnvironment, other: RunEnvironment) {
    sum.host_count = sum.host_count.saturating_add(other.host_count);
    sum.task_count = sum.task_count.saturating_add(other.task_count);
    sum.hostnames.extend(other.hostnames.into_keys().map(|name| (name, true)));
    if device_rank(&other.device_type) > device_rank(&sum.device_type) {
        sum.device_type = other.device_type;
    }
    sum.device_core_count = sum.device_core_count.saturating_add(other.device_core_count.max(0));
    sum.replica_count = sum.replica_count.max(other.replica_count);
    sum.num_cores_per_replica = sum.num_cores_per_replica.max(other.num_cores_per_replica);
    sum.host_trace_level = sum.host_trace_level.max(other.host_trace_level);
    sum.is_training |= other.is_training;
    sum.hardware_type = sum.hardware_type.max(other.hardware_type);
    // Keep the longest capture's info. The bytes only break ties, so that the order of hosts does not matter.
    let jobs = [sum.host_independent_job_info.take(), other.host_independent_job_info].into_iter().flatten();
    sum.host_independent_job_info = jobs.max_by_key(|job| (job.profile_duration_ms, job.encode_to_vec()));
}
