//! Where samples of running threads come from: perf events if they can be had, and timers if the program allows them.
//!
//! Under a seccomp filter, `perf_event_open` is never called. If a filter comes later, the rings are ended with
//! `munmap` alone. No probe holds a descriptor, and the child of a `fork` inherits none.

use std::io;
use std::path::Path;

use rustix::process::{Resource, getrlimit};

use super::lottery::Limits;
use crate::host::probes::{CpuTimer, PerfRing, SignalHandler};
use crate::host::{Commons, Sandbox};
use crate::record::stacks::setting::Stacks;
use crate::trace::model::samples::Sampling;

/// More probes would give no more samples, as the period grows with their load. Seven rings lock under 1 MiB.
const MOST_PROBES: usize = 7;
/// Rings take at most `RLIMIT_MEMLOCK` divided by this. `mlock` does not count them, but io_uring and RDMA do.
const LOCKED_MEMORY_DIVISOR: u64 = 8;
/// io_uring counts the rings of all the user's processes. Each declares its own on this file.
const LOCKED_MEMORY_COMMONS: &str = "/proc/sys/kernel/perf_event_mlock_kb";
/// A perf event adds 1.5 µs to each switch in a virtual machine, so this many take 0.3% of a thread's CPU time.
const SWITCHES_PER_CPU_SECOND: f64 = 2000.0;

pub enum Source {
    Perf(Commons),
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
        let is_possible = !sandbox.has_filter() && most_rings(lockable_bytes(), 0) > 0 && PerfRing::are_allowed();
        is_possible.then(|| Self::Perf(Commons::of(Path::new(LOCKED_MEMORY_COMMONS))))
    }

    pub fn sampling(&self) -> Sampling {
        match self {
            Self::Perf(_) => Sampling::PerfEvents,
            Self::Timers(_) => Sampling::Signals,
        }
    }

    /// Tells other processes that this one has so many probes, and returns what it can afford now.
    pub fn limits(&self, probes: usize) -> Limits {
        match self {
            Self::Perf(commons) => {
                commons.declare((probes * PerfRing::locked_bytes()) as u64);
                let probes = most_rings(lockable_bytes(), commons.others().bytes);
                Limits { probes, switches_per_cpu_second: SWITCHES_PER_CPU_SECOND }
            }
            Self::Timers(_) => Limits { probes: MOST_PROBES, switches_per_cpu_second: f64::INFINITY },
        }
    }

    /// False once the program has taken the signal for itself.
    pub fn is_usable(&self) -> bool {
        match self {
            Self::Perf(_) => true,
            Self::Timers(handler) => handler.is_installed(),
        }
    }

    pub fn start_probe(&self, thread: u32, period_ns: u64) -> io::Result<Probe> {
        match self {
            Self::Perf(_) => PerfRing::open(thread, period_ns).map(Probe::Ring),
            Self::Timers(_) => CpuTimer::start(thread, period_ns).map(|_timer| Probe::Timer { _timer }),
        }
    }
}

fn lockable_bytes() -> u64 {
    getrlimit(Resource::Memlock).current.unwrap_or(u64::MAX)
}

/// A process may have one ring whatever others hold, so that none goes without running stacks.
fn most_rings(lockable_bytes: u64, held_by_others: u64) -> usize {
    let ring_bytes = PerfRing::locked_bytes() as u64;
    let alone = lockable_bytes / LOCKED_MEMORY_DIVISOR / ring_bytes;
    let beside_others = Commons::room(held_by_others, lockable_bytes.saturating_sub(held_by_others)) / ring_bytes;
    MOST_PROBES.min(alone.min(beside_others.max(1)) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rings_leave_most_of_the_locked_memory_to_the_program_and_its_neighbours() {
        let ring = PerfRing::locked_bytes() as u64;
        assert_eq!(most_rings(64 << 10, 0), 0);
        assert_eq!(most_rings(24 * ring, 0), 3);
        assert_eq!(most_rings(u64::MAX, 1000 * ring), MOST_PROBES);
        assert_eq!([0, 16, 20, 70].map(|others| most_rings(60 * ring, others * ring)), [7, 4, 1, 1]);
    }
}
