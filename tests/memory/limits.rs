//! Processes that have little memory, many threads, or dump core.

use std::sync::Barrier;
use std::{fs, thread};

use rustix::process::{Resource, Rlimit, setrlimit};
use traceme::{HostTracer, Options, trace_guard, trace_instant};

use crate::child::alone;
use crate::{MIB, accounted, kept, status};

/// Leaves the process this much more address space than it has.
pub fn allow_only(bytes: usize) {
    let most = Some((status("VmSize:") + bytes) as u64);
    setrlimit(Resource::As, Rlimit { current: most, maximum: most }).unwrap();
}

fn record_steps(count: usize) {
    for i in 0..count {
        trace_guard!(step: i, "step").end();
    }
}

fn assert_can_allocate(bytes: usize) {
    Vec::<u8>::new().try_reserve_exact(bytes).unwrap();
}

fn overrun(options: Options, advice: &'static str) {
    const STEPS: usize = 2_000_000;
    alone(move || {
        let directory = tempfile::tempdir().unwrap();
        allow_only(200 * MIB);
        let tracer = HostTracer::start(options).unwrap();
        record_steps(STEPS);
        assert_can_allocate(64 * MIB);
        let profile = tracer.stop();
        profile.save(directory.path().join("run.xplane.pb")).unwrap();
        assert_eq!(accounted(&profile), STEPS);
        assert!(kept(&profile) > 100_000, "{profile:?}");
        assert!(profile.warnings()[0].contains(advice), "{profile:?}");
    });
}

#[test]
#[cfg_attr(not(posix), ignore = "only Unix has a limit on address space")]
fn the_default_limit_shrinks_to_what_the_process_may_use() {
    overrun(Options::default(), "MiB for lack of memory");
}

#[test]
#[cfg_attr(not(posix), ignore = "only Unix has a limit on address space")]
fn a_limit_beyond_what_the_process_may_use_is_not_reached() {
    overrun(Options::default().memory_limit(1024 * MIB), "the process had no more memory to spare");
}

#[test]
#[cfg_attr(not(posix), ignore = "only Unix has a limit on address space")]
fn stop_succeeds_though_the_program_has_taken_nearly_all_the_rest() {
    alone(|| {
        let tracer = HostTracer::start(Options::default().memory_limit(64 * MIB)).unwrap();
        record_steps(500_000);
        allow_only(16 * MIB);
        let profile = tracer.stop();
        assert_eq!(accounted(&profile), 500_000);
        assert!(kept(&profile) > 0 && profile.warnings()[0].contains("no more memory to spare"), "{profile:?}");
    });
}

#[test]
#[cfg_attr(not(posix), ignore = "only Unix has a limit on address space")]
fn captures_that_overlap_share_what_the_process_may_use() {
    alone(|| {
        allow_only(120 * MIB);
        let tracers: Vec<_> = (0..8).map(|_| HostTracer::start(Options::default()).unwrap()).collect();
        record_steps(500_000);
        assert_can_allocate(64 * MIB);
        for tracer in tracers {
            assert_eq!(accounted(&tracer.stop()), 500_000);
        }
    });
}

/// In bytes, of the mappings that a core dump leaves out.
fn left_out_of_core_dumps() -> usize {
    let mut total = 0;
    let mut size_kib = 0;
    for line in fs::read_to_string("/proc/self/smaps").unwrap().lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["Size:", kib, _] => size_kib = kib.parse().unwrap(),
            ["VmFlags:", ref flags @ ..] if flags.contains(&"dd") => total += size_kib * 1024,
            _ => {}
        }
    }
    total
}

#[test]
#[cfg_attr(not(linux), ignore = "only Linux takes that advice")]
fn buffers_map_no_more_than_they_use_and_are_not_in_core_dumps() {
    alone(|| {
        // The allocator reserves addresses for the thread that reads them, at a moment of its own.
        let _tracer = HostTracer::start(Options::default().thread_states(false)).unwrap();
        trace_instant!("first");
        let mapped = status("VmSize:");
        let left_out = left_out_of_core_dumps();
        record_steps(16 * MIB / 40);
        assert!(status("VmSize:") - mapped < 19 * MIB);
        assert!(left_out_of_core_dumps() - left_out > 14 * MIB);
    });
}

fn waves(count: usize) {
    const THREADS: usize = 1000;
    alone(move || {
        let tracer = HostTracer::start(Options::default().memory_limit(256 * MIB)).unwrap();
        let all_have_recorded = Barrier::new(THREADS);
        for _ in 0..count {
            thread::scope(|scope| {
                let mut wave = Vec::new();
                for _ in 0..THREADS {
                    wave.push(scope.spawn(|| {
                        trace_instant!("once");
                        all_have_recorded.wait();
                    }));
                }
                for thread in wave {
                    thread.join().unwrap();
                }
            });
        }
        let profile = tracer.stop();
        assert_eq!((kept(&profile), profile.dropped()), (count * THREADS, 0));
    });
}

/// Were no chunk passed on, five waves would fill the limit.
#[test]
fn waves_of_threads_lose_nothing() {
    waves(10);
}

#[test]
#[ignore = "long"]
fn a_hundred_waves_of_threads_lose_nothing() {
    waves(100);
}
