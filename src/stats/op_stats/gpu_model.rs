//! Which GPU a plane is of, and what one of its multiprocessors can do.

use super::planes::{plane_number, plane_value};
use crate::trace::model::{Plane, Trace, Value};

/// What one multiprocessor can do in one cycle.
#[derive(Clone, Copy)]
pub struct PerCycle {
    /// The floating-point operations, in dense 16-bit matrix products.
    pub flops: f64,
    pub sram_bytes: f64,
}

pub struct GpuModel<'a> {
    vendor: &'a str,
    /// The architecture's name, such as `gfx90a`, or empty if it is not known.
    architecture: &'a str,
    /// The compute capability, which is 0.0 if it is not known.
    major: u32,
    minor: u32,
}

impl<'a> GpuModel<'a> {
    pub fn of(trace: &'a Trace, gpu: &Plane) -> Self {
        let text = |name| plane_value(trace, gpu, name).and_then(Value::as_str);
        let version = |name| plane_number(trace, gpu, name).unwrap_or(0.0) as u32;
        Self {
            // Traces from before there was a second vendor name none.
            vendor: text("device_vendor").unwrap_or("Nvidia"),
            // Features may follow, as in `gfx90a:xnack-`.
            architecture: text("gpu_device_name").and_then(|name| name.split(':').next()).unwrap_or_default(),
            major: version("compute_cap_major"),
            minor: version("compute_cap_minor"),
        }
    }

    pub fn per_cycle(&self) -> Option<PerCycle> {
        let (flops, sram_bytes) = match self.vendor {
            "Nvidia" => self.nvidia_rates()?,
            "AMD" => self.amd_rates()?,
            _ => return None,
        };
        Some(PerCycle { flops, sram_bytes })
    }

    /// Flops and SRAM bytes per cycle. A compute capability that is not listed has the rates of the next lower one.
    fn nvidia_rates(&self) -> Option<(f64, f64)> {
        Some(match (self.major, self.minor) {
            (0, _) => return None,
            (1 | 2, _) => (64.0, 64.0),
            (3 | 4, _) => (384.0, 256.0),
            (5 | 6, _) => (256.0, 256.0),
            (7, _) | (8, 6..) => (1024.0, 256.0),
            (8, _) => (2048.0, 256.0),
            (9, _) => (4096.0, 256.0),
            (10.., _) => (8192.0, 256.0),
        })
    }

    /// Flops and SRAM bytes per cycle. AMD's model numbers are in no order of speed, so an unknown one gets none.
    fn amd_rates(&self) -> Option<(f64, f64)> {
        match (self.architecture, self.major, self.minor) {
            ("gfx908" | "gfx90a", ..) => Some((1024.0, 128.0)),
            ("gfx950", ..) | (_, 9, 5) => Some((4096.0, 256.0)),
            ("gfx942", ..) | (_, 9, 4) => Some((2048.0, 128.0)),
            _ => None,
        }
    }

    pub fn name(&self) -> String {
        let Self { vendor, major, minor, .. } = self;
        if *major == 0 { "GPU".into() } else { format!("{vendor} GPU (compute capability {major}.{minor})") }
    }
}
