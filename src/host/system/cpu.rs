//! CPU time of this process and of its threads. Linux only: elsewhere, the clocks give `None`.

pub use os::{process_cpu_ns, thread_cpu_ns};

/// A kind of per-thread CPU clock. Each discriminant is the low bits of Linux's id for that clock.
#[derive(Clone, Copy)]
pub enum CpuClock {
    /// User and system time, counted in whole ticks of the scheduler.
    Ticks = 0,
    /// User time alone, in whole ticks.
    UserTicks = 1,
    /// User and system time, to the nanosecond.
    Exact = 2,
}

/// Makes the id as `pthread_getcpuclockid` does, which needs a handle that others' threads do not give.
#[cfg(linux)]
pub fn thread_clock_id(thread: u32, clock: CpuClock) -> libc::clockid_t {
    const PER_THREAD: libc::clockid_t = 4;
    !(thread as libc::clockid_t) << 3 | PER_THREAD | clock as libc::clockid_t
}

#[cfg(linux)]
pub fn read_clock(clock: libc::clockid_t) -> Option<u64> {
    // SAFETY: a `timespec` is plain integers.
    let mut time: libc::timespec = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is to a live value. An id that names no clock is an error.
    let status = unsafe { libc::clock_gettime(clock, &mut time) };
    (status == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

#[cfg(linux)]
mod os {
    use super::{CpuClock, read_clock, thread_clock_id};

    /// The CPU time of all the process's threads, including those that have ended.
    pub fn process_cpu_ns() -> Option<u64> {
        read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
    }

    /// The CPU time of the thread with this system id. `None` once it has ended.
    pub fn thread_cpu_ns(thread: u32, clock: CpuClock) -> Option<u64> {
        read_clock(thread_clock_id(thread, clock))
    }
}

#[cfg(not(linux))]
mod os {
    pub fn process_cpu_ns() -> Option<u64> {
        None
    }

    pub fn thread_cpu_ns(_thread: u32, _clock: super::CpuClock) -> Option<u64> {
        None
    }
}
