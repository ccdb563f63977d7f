//! The processor's counter, for events, and the system's steady clock, to tell what its ticks mean.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::format::{Anchor, OPEN};

/// Until this is set, a tick is a nanosecond of the steady clock.
static USES_COUNTER: AtomicBool = AtomicBool::new(false);
/// The bits of an `f64`; 0 until it is measured.
static NS_PER_TICK: AtomicU64 = AtomicU64::new(0);

/// Two anchors this far apart give the rate to about a thousandth.
const MEASURING_NS: u64 = 100_000;
/// Enough for that time even if each took only a nanosecond.
const MOST_MEASURING_READS: u32 = 100_000;
/// Reads of the counter that are further apart than this had an interruption between them.
const UNINTERRUPTED_TICKS: u64 = 1000;

/// Its unit may change with the first call of `nominal_ns_per_tick`, which comes before any capture.
#[inline(always)]
pub fn ticks() -> u64 {
    let ticks = if USES_COUNTER.load(Relaxed) { counter::read() } else { ticks_without_counter() };
    ticks & !OPEN
}

#[cold]
#[inline(never)]
fn ticks_without_counter() -> u64 {
    steady_ns()
}

/// Now, by both clocks.
pub fn anchor() -> Anchor {
    let mut best = Anchor::default();
    let mut best_gap = u64::MAX;
    for _ in 0..4 {
        let before = ticks();
        let steady_ns = steady_ns();
        let after = ticks();
        let gap = after.abs_diff(before);
        if gap < best_gap {
            best = Anchor { ticks: before.midpoint(after), steady_ns };
            best_gap = gap;
        }
        if gap < UNINTERRUPTED_TICKS {
            break;
        }
    }
    best
}

/// The first call chooses the counter and measures it. Threads that race here each do, and either result will do.
pub fn nominal_ns_per_tick() -> f64 {
    let known = NS_PER_TICK.load(Acquire);
    if known != 0 {
        return f64::from_bits(known);
    }
    USES_COUNTER.store(counter::is_steady(), Relaxed);
    // The first reads are slow, for their page faults.
    anchor();
    let rate = measure_ns_per_tick().unwrap_or_else(|| {
        USES_COUNTER.store(false, Relaxed);
        1.0
    });
    NS_PER_TICK.store(rate.to_bits(), Release);
    rate
}

/// `None` if the steady clock stands still, as a simulator's may.
fn measure_ns_per_tick() -> Option<f64> {
    let mut first = anchor();
    for _ in 0..MOST_MEASURING_READS {
        let last = anchor();
        let elapsed_ns = last.steady_ns - first.steady_ns;
        if last.ticks < first.ticks {
            first = last;
        } else if elapsed_ns >= MEASURING_NS {
            return Some(elapsed_ns as f64 / (last.ticks - first.ticks).max(1) as f64);
        }
    }
    None
}

/// Nanoseconds from some moment in the past.
#[cfg(unix)]
pub fn steady_ns() -> u64 {
    // SAFETY: a `timespec` is plain integers.
    let mut time: libc::timespec = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is to a live value.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Nanoseconds from some moment in the past.
#[cfg(not(unix))]
pub fn steady_ns() -> u64 {
    static FIRST_READ: std::sync::OnceLock<std::time::Instant> = std::sync::OnceLock::new();
    1 + FIRST_READ.get_or_init(std::time::Instant::now).elapsed().as_nanos() as u64
}

#[cfg(target_arch = "x86_64")]
mod counter {
    use std::arch::x86_64::{__cpuid, _rdtsc};

    const HIGHEST_EXTENDED_LEAF: u32 = 0x8000_0000;
    const POWER_MANAGEMENT_LEAF: u32 = 0x8000_0007;
    const INVARIANT_TSC: u32 = 1 << 8;

    /// Whether it runs at one rate whatever the processor's speed and sleep state.
    #[allow(unused_unsafe, reason = "`__cpuid` is safe in later versions of Rust than the oldest supported")]
    pub fn is_steady() -> bool {
        // SAFETY: every x86-64 processor has `cpuid`, and the second leaf is asked for only if it exists.
        unsafe {
            __cpuid(HIGHEST_EXTENDED_LEAF).eax >= POWER_MANAGEMENT_LEAF
                && __cpuid(POWER_MANAGEMENT_LEAF).edx & INVARIANT_TSC != 0
        }
    }

    #[inline(always)]
    pub fn read() -> u64 {
        // SAFETY: every x86-64 processor has `rdtsc`, which touches no memory.
        unsafe { _rdtsc() }
    }
}

#[cfg(all(target_arch = "aarch64", any(target_os = "linux", target_os = "macos")))]
mod counter {
    /// The architecture fixes its rate.
    pub fn is_steady() -> bool {
        true
    }

    #[inline(always)]
    pub fn read() -> u64 {
        let ticks: u64;
        // SAFETY: both systems let programs read the virtual counter, which touches no memory.
        unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack, preserves_flags)) };
        ticks
    }
}

#[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", any(target_os = "linux", target_os = "macos")))))]
mod counter {
    pub fn is_steady() -> bool {
        false
    }

    pub fn read() -> u64 {
        super::steady_ns()
    }
}
