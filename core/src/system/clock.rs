//! The processor's counter, for events, and the system's steady clock, to tell what its ticks mean.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

#[cfg(can_record)]
use quanta::Clock as Counter;

use super::instants;
use crate::format::{Anchor, OPEN};

/// Until this is set, and where it never is, a tick is a nanosecond of the steady clock.
static COUNTER: OnceLock<Counter> = OnceLock::new();

/// Unlike a `Once`, this can be finished by the child of a `fork`, which has lost the thread that was calibrating.
static CALIBRATION: AtomicU8 = AtomicU8::new(NOT_BEGUN);
const NOT_BEGUN: u8 = 0;
const UNDER_WAY: u8 = 1;
const OVER: u8 = 2;

/// Reads of the counter that are further apart than this had an interruption between them.
const UNINTERRUPTED_TICKS: u64 = 1000;

/// Its unit may change with `calibrate`, which comes before any capture.
#[inline(always)]
pub fn ticks() -> u64 {
    COUNTER.get().map_or_else(ticks_without_counter, Counter::raw) & !OPEN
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

/// As `calibrate` measured it.
pub fn nominal_ns_per_tick() -> f64 {
    const TICKS: u64 = 1 << 40;
    COUNTER.get().map_or(1.0, |counter| counter.delta_as_nanos(0, TICKS) as f64 / TICKS as f64)
}

/// The first call chooses the counter and measures its rate, which takes quanta up to 200 ms.
pub fn calibrate() {
    if CALIBRATION.compare_exchange(NOT_BEGUN, UNDER_WAY, Relaxed, Relaxed).is_ok() {
        instants::find_origin(steady_ns);
        if cores_agree() && steady_clock_moves() {
            COUNTER.get_or_init(Counter::new);
        }
        CALIBRATION.store(OVER, Release);
    }
    while CALIBRATION.load(Acquire) != OVER {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// In the child of a `fork`.
pub fn stop_waiting_for_calibration() {
    let _ = CALIBRATION.compare_exchange(UNDER_WAY, OVER, Relaxed, Relaxed);
}

/// Linux tests whether all cores' counters agree, and keeps its own time by them only if they do.
fn cores_agree() -> bool {
    let read = |file| std::fs::read_to_string(format!("/sys/devices/system/clocksource/clocksource0/{file}"));
    if !cfg!(linux) {
        return true;
    }
    match read("current_clocksource").unwrap_or_default().trim() {
        "tsc" | "arch_sys_counter" | "hyperv_clocksource_tsc_page" => true,
        // These correct each core's counter apart. The kernel lists the counter too only if it needs no correction.
        "kvm-clock" | "xen" => {
            read("available_clocksource").is_ok_and(|all| all.split_whitespace().any(|one| one == "tsc"))
        }
        _ => false,
    }
}

/// A simulator's may stand still, and quanta would then measure for ever.
fn steady_clock_moves() -> bool {
    /// At 20 ns each, these outlast the 10 ms of the coarsest real clock.
    const MOST_READS: u32 = 1_000_000;
    let first = steady_ns();
    (0..MOST_READS).any(|_| steady_ns() != first)
}

/// Nanoseconds from some moment in the past.
#[cfg(posix)]
pub fn steady_ns() -> u64 {
    // The clock that an `Instant` reads, as ranges are given in those.
    #[cfg(target_vendor = "apple")]
    const CLOCK: libc::clockid_t = libc::CLOCK_UPTIME_RAW;
    #[cfg(not(target_vendor = "apple"))]
    const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;
    // SAFETY: a `timespec` is plain integers.
    let mut time: libc::timespec = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is to a live value.
    unsafe { libc::clock_gettime(CLOCK, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Nanoseconds from some moment in the past.
#[cfg(not(posix))]
pub fn steady_ns() -> u64 {
    static FIRST_READ: std::sync::OnceLock<std::time::Instant> = std::sync::OnceLock::new();
    1 + FIRST_READ.get_or_init(std::time::Instant::now).elapsed().as_nanos() as u64
}

/// Stands in for quanta's clock, which would bring a browser's bindings into a WebAssembly build.
#[cfg(not(can_record))]
struct Counter;

#[cfg(not(can_record))]
impl Counter {
    fn new() -> Self {
        Self
    }

    fn raw(&self) -> u64 {
        steady_ns()
    }

    fn delta_as_nanos(&self, start: u64, end: u64) -> u64 {
        end - start
    }
}
