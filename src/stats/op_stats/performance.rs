//! A device's peak rates, and costs capped by them.

use super::gpu_model::GpuModel;
use super::planes::plane_number;
use super::proto::{OpMetrics, PerfEnv};
use crate::trace::model::{Plane, Trace};

const GIGA: f64 = 1e9;
/// Converts giga to tera. A rate in tera-units per second is also the rate in units per picosecond.
const GIGA_PER_TERA: f64 = 1000.0;
/// A GPU states its clock rate in kilohertz.
const KILO_PER_TERA: f64 = 1e9;
const KILO_PER_GIGA: f64 = 1e6;
/// A TPU's other memories, in the order that `PerfEnv` lists their bandwidths.
const TPU_MEMORIES: [&str; 4] = ["cmem_rd", "cmem_wr", "vmem_rd", "vmem_wr"];
/// How many bandwidths XProf's pages index for a TPU. A plane states all but the last two.
const TPU_BANDWIDTHS: usize = 9;

/// An estimated `amount` of work, but no more than `rate_per_ps` allows in `time_ps`. With no time it is not capped.
///
/// ```
/// use traceme::stats::op_stats::capped_performance;
///
/// assert_eq!(capped_performance(1000.0, 10, 2.5), 25);
/// ```
pub fn capped_performance(amount: f64, time_ps: u64, rate_per_ps: f64) -> u64 {
    let capped = if time_ps == 0 || amount.is_nan() { amount } else { amount.min(time_ps as f64 * rate_per_ps) };
    // The cast makes 0 of what is negative or not a number.
    capped as u64
}

impl OpMetrics {
    /// The op's flops, but no more than the device could do in its self time. An unknown peak caps nothing.
    pub fn capped_flops(&self, device: &PerfEnv) -> u64 {
        self.capped(self.flops, device.peak_tera_flops_per_second)
    }

    /// The op's bytes, but no more than the device could move in its self time. An unknown peak caps nothing.
    pub fn capped_bytes(&self, device: &PerfEnv) -> u64 {
        self.capped(self.bytes_accessed, device.hbm_bandwidth() / GIGA_PER_TERA)
    }

    fn capped(&self, amount: u64, rate_per_ps: f64) -> u64 {
        if rate_per_ps > 0.0 { capped_performance(amount as f64, self.self_time_ps, rate_per_ps) } else { amount }
    }
}

impl PerfEnv {
    fn hbm_bandwidth(&self) -> f64 {
        self.peak_bws_giga_bytes_per_second.first().copied().unwrap_or(self.peak_hbm_bw_giga_bytes_per_second)
    }
}

/// Picks the faster device, and keeps its description whole, so that the ridge point fits the peaks.
pub(super) fn faster(first: PerfEnv, second: PerfEnv) -> PerfEnv {
    // The bits of positive floats sort as the floats do.
    let rank = |device: &PerfEnv| {
        let main = [device.peak_tera_flops_per_second, device.hbm_bandwidth(), device.ridge_point];
        let rates = main.iter().chain(&device.peak_bws_giga_bytes_per_second);
        rates.map(|rate| rate.max(0.0).to_bits()).collect::<Vec<_>>()
    };
    std::cmp::max_by_key(first, second, rank)
}

pub(super) fn peaks(trace: &Trace) -> PerfEnv {
    let devices = trace.planes.iter().filter(|plane| plane.is_gpu() || plane.is_tensor_core());
    devices.map(|device| peaks_of(trace, device)).fold(PerfEnv::default(), faster)
}

fn peaks_of(trace: &Trace, device: &Plane) -> PerfEnv {
    let number = |name: &str| plane_number(trace, device, name).filter(|number| number.is_finite() && *number > 0.0);
    let bandwidth = |memory: &str| number(&format!("peak_{memory}_bw_gigabytes_per_second"));
    let per_cycle = GpuModel::of(trace, device).per_cycle();
    let kilocycles = number("core_count").zip(number("clock_rate")).map(|(cores, rate)| cores * rate);
    let estimates = per_cycle.zip(kilocycles);
    let estimated_peak = estimates.map(|(each, kilocycles)| each.flops * kilocycles / KILO_PER_TERA);
    let estimated_sram = estimates.map(|(each, kilocycles)| each.sram_bytes * kilocycles / KILO_PER_GIGA);

    let peak = number("peak_teraflops_per_second").or(estimated_peak).unwrap_or(0.0);
    let hbm = bandwidth("hbm").or_else(|| Some(number("memory_bandwidth")? / GIGA));
    let mut rates = vec![hbm, bandwidth("sram_rd").or(estimated_sram), bandwidth("sram_wr").or(estimated_sram)];
    if device.is_tpu() {
        rates.extend(TPU_MEMORIES.map(bandwidth));
        rates.resize(TPU_BANDWIDTHS, None);
    }
    PerfEnv {
        peak_tera_flops_per_second: peak,
        ridge_point: hbm.map_or(0.0, |hbm| GIGA_PER_TERA * peak / hbm),
        peak_bws_giga_bytes_per_second: rates.into_iter().map(|rate| rate.unwrap_or(0.0)).collect(),
        ..PerfEnv::default()
    }
}
