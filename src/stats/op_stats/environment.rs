//! What one host ran on, and what its statistics lack.

use std::collections::BTreeSet;

use super::gpu_model::GpuModel;
use super::lines::gpus;
use super::numbers::unsigned;
use super::planes::plane_value;
use super::proto::{Diagnostics, HardwareType, HostDependentJobInfo, HostIndependentJobInfo, RunEnvironment};
use crate::stats::PartRead;
use crate::stats::summary::note::Note;
use crate::trace::model::{Trace, Value, names};

const NS_PER_MS: u64 = 1_000_000;

pub fn hardware_of(device_type: &str) -> HardwareType {
    match device_type {
        _ if device_type.contains("GPU") => HardwareType::Gpu,
        _ if device_type.contains("TPU") => HardwareType::Tpu,
        "CPU" => HardwareType::CpuOnly,
        _ => HardwareType::Unknown,
    }
}

fn device_types(trace: &Trace) -> Vec<String> {
    let tpu_type = |tpu| {
        let stated = plane_value(trace, tpu, "device_type_string").and_then(Value::as_str);
        stated.filter(|name| name.contains("TPU")).unwrap_or("TPU").into()
    };
    let tpus = trace.planes.iter().filter(|plane| plane.is_tensor_core()).map(tpu_type);
    gpus(trace).map(|gpu| GpuModel::of(trace, gpu).name()).chain(tpus).collect()
}

pub fn describe(trace: &Trace, hostname: &str) -> RunEnvironment {
    let devices = device_types(trace);
    let device_type = devices.iter().max().map_or("CPU", String::as_str);
    let time = |key| trace.planes.iter().find_map(|plane| trace.integer(plane.stat(key)?));
    let window = time(names::PROFILE_START).zip(time(names::PROFILE_STOP));
    let profile_time_ns = match PartRead::of(trace) {
        Some(part) => part.length().ns() as u64,
        None => window.map_or(0, |(start, stop)| unsigned(stop.saturating_sub(start))),
    };
    let profile_duration_ms = (profile_time_ns / NS_PER_MS).try_into().unwrap_or(u32::MAX);
    RunEnvironment {
        host_count: 1,
        task_count: 1,
        hostnames: [(hostname.into(), true)].into(),
        device_type: device_type.into(),
        device_core_count: devices.len().try_into().unwrap_or(i32::MAX),
        hardware_type: hardware_of(device_type).into(),
        host_independent_job_info: Some(HostIndependentJobInfo { profile_duration_ms, ..Default::default() }),
        host_dependent_job_info: vec![HostDependentJobInfo {
            host_id: hostname.into(),
            start_time: trace.origin_ns.unwrap_or(0),
            profile_time_ns,
            ..HostDependentJobInfo::default()
        }],
        ..RunEnvironment::default()
    }
}

pub fn diagnostics(trace: &Trace) -> Diagnostics {
    let distinct = |all: &[String]| all.iter().cloned().collect::<BTreeSet<_>>();
    Diagnostics {
        info: Vec::from_iter(PartRead::of(trace).map(|part| Note::Period { parts: vec![part] }.to_string())),
        warnings: Vec::from_iter(distinct(&trace.warnings)),
        errors: Vec::from_iter(distinct(&trace.errors)),
    }
}
