//! Where samples of running threads come from: perf events if they can be had, and timers if the program allows them.

use std::io;

use rustix::process::{Resource, getrlimit};

use super::lottery::Limits;
use crate::host::Sandbox;
use crate::host::probes::{CpuTimer, PerfRing, SignalHandler};
use crate::record::stacks::setting::Stacks;
use crate::trace::model::samples::Sampling;

/// More probes would give no more samples, as the period grows with their load. Seven rings lock under 1 MiB.
const MOST_PROBES: usize = 7;
/// Rings take at most `RLIMIT_MEMLOCK` divided by this. `mlock` does not count them, but io_uring and RDMA do.
const LOCKED_MEMORY_DIVISOR: u64 = 8;
/// A perf event adds 1.5 µs to each switch in a virtual machine, so this many take 0.3% of a thread's time.
const SWITCHES_PER_SECOND_UNDER_PERF: f64 = 2000.0;

pub enum Source {
    Perf { rings: usize },
    Timers(SignalHandler),
}

/// What samples one thread until it is dropped.
pub enum Probe {
    Ring(PerfRing),
    Timer { _timer: CpuTimer },
}

impl Source {
    pub fn find(stacks: Stacks, sandbox: Sandbox) -> Option<Self> {
        match stacks {
            Stacks::Off => None,
            Stacks::Safe => Self::perf(sandbox),
            Stacks::Signals => Self::perf(sandbox).or_else(|| SignalHandler::install().map(Self::Timers)),
        }
    }

    fn perf(sandbox: Sandbox) -> Option<Self> {
        // Nothing tells what a filter does about a call, short of making it.
        if sandbox.has_filter() || !PerfRing::are_allowed() {
            return None;
        }
        let allowed_bytes = getrlimit(Resource::Memlock).current.unwrap_or(u64::MAX) / LOCKED_MEMORY_DIVISOR;
        let rings = MOST_PROBES.min(allowed_bytes as usize / PerfRing::locked_bytes());
        (rings > 0).then_some(Self::Perf { rings })
    }

    pub fn sampling(&self) -> Sampling {
        match self {
            Self::Perf { .. } => Sampling::PerfEvents,
            Self::Timers(_) => Sampling::Signals,
        }
    }

    pub fn limits(&self) -> Limits {
        match self {
            Self::Perf { rings } => Limits { probes: *rings, switches_per_second: SWITCHES_PER_SECOND_UNDER_PERF },
            Self::Timers(_) => Limits { probes: MOST_PROBES, switches_per_second: f64::INFINITY },
        }
    }

    /// False once the program has taken the signal for itself.
    pub fn is_usable(&self) -> bool {
        match self {
            Self::Perf { .. } => true,
            Self::Timers(handler) => handler.is_installed(),
        }
    }

    pub fn start_probe(&self, thread: u32, period_ns: u64) -> io::Result<Probe> {
        match self {
            Self::Perf { .. } => PerfRing::open(thread, period_ns).map(Probe::Ring),
            Self::Timers(_) => CpuTimer::start(thread, period_ns).map(|_timer| Probe::Timer { _timer }),
        }
    }
}
