//! Samples in dumps, recordings and periods, and in captures that run together.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use traceme::{Dumps, HostTracer, Options, Period, Profile, Stacks, trace_me};

use crate::stored::Samples;
use crate::support::{Program, pause, ready};

const OFF: i32 = 1;

#[inline(never)]
pub fn nap(milliseconds: u64) {
    trace_me!("nap");
    thread::sleep(Duration::from_millis(milliseconds));
}

#[inline(never)]
pub fn hang() {
    loop {
        thread::park();
    }
}

#[test]
fn a_killed_process_leaves_named_stacks_of_waits_that_ended_and_that_did_not() {
    let program = Program::new(|_| {
        let tracer = HostTracer::start(Options::default().persist("logs")).unwrap();
        thread::spawn(hang);
        trace_me!("main");
        while !Samples::of(&Profile::load(crate::support::only_file("logs".as_ref())).unwrap()).has("nap") {
            nap(300);
        }
        black_box(&tracer);
        // They are saved once a second.
        thread::sleep(Duration::from_millis(1500));
        pause();
    });
    program.start("", &[]).kill();
    let samples = Samples::of(&program.load("logs"));
    assert!(samples.time_in("nap") > Duration::from_millis(200));
    assert!(samples.time_in("hang") > Duration::from_millis(200));
    assert_eq!(samples.blocked_in("hang").len(), 1);
}

#[test]
fn a_dump_has_the_stacks_of_the_threads_at_a_panic() {
    let program = Program::new(|_| {
        let tracer = HostTracer::start(Options::default().keep_latest(true)).unwrap();
        trace_me!("main");
        Dumps::new("dumps").unwrap().on_panic();
        thread::spawn(hang);
        Samples::once(&tracer, |samples| samples.has("hang"));
        thread::spawn(|| panic!("on purpose")).join().unwrap_err();
        while !traceme::stats::Hosts::find(["dumps"]).is_ok_and(|hosts| !hosts.list().is_empty()) {
            nap(20);
        }
        ready();
    });
    program.start("", &[]).finish();
    assert!(Samples::of(&program.load("dumps")).has("hang"));
}

#[test]
fn a_period_of_a_saved_trace_has_its_part_of_a_wait() {
    let program = Program::new(|_| {
        let tracer = HostTracer::start(Options::default()).unwrap();
        thread::spawn(hang);
        nap(1);
        Samples::once(&tracer, |samples| samples.has("hang"));
        for _ in 0..100 {
            nap(10);
        }
        tracer.stop().save("run.xplane.pb").unwrap();
        ready();
    });
    program.start("", &[]).finish();
    let whole = Samples::of(&program.load("run.xplane.pb")).time_in("hang");
    let period = Period::default().last(Duration::from_millis(300));
    let part = Samples::of(&Profile::load_period(program.path("run.xplane.pb"), &period).unwrap()).time_in("hang");
    assert!(!part.is_zero() && part + Duration::from_millis(300) < whole, "{part:?} of {whole:?}");
}

#[test]
fn each_capture_has_stacks_only_as_its_own_options_say() {
    let program = Program::new(|_| {
        let without = HostTracer::start(Options::default().stacks(Stacks::Off)).unwrap();
        thread::spawn(hang);
        nap(100);
        let with = HostTracer::start(Options::default()).unwrap();
        let isolated = HostTracer::start(Options::default().isolated(true)).unwrap();
        nap(1);
        Samples::once(&with, |samples| samples.has("hang"));
        let own = Samples::once(&isolated, |samples| !samples.samples.is_empty());
        assert!(own.samples.iter().all(|sample| sample.thread == own.samples[0].thread) && !own.has("hang"));
        let none = Samples::of(&without.stop());
        assert_eq!((none.samples.len(), none.frames.len(), none.sampling), (0, 0, OFF));
        ready();
    });
    program.start("", &[]);
}

#[test]
fn our_own_threads_and_waits_for_them_give_no_samples() {
    let program = Program::new(|_| {
        let tracer = HostTracer::start(Options::default().persist("logs")).unwrap();
        let _watchdog = traceme::Watchdog::start(Duration::from_secs(100)).unwrap();
        for _ in 0..20 {
            nap(10);
            tracer.snapshot();
        }
        let samples = Samples::once(&tracer, |samples| samples.has("nap"));
        assert!(!samples.has("Latch<T>::wait"));
        assert!(!samples.functions.values().any(|name| name.ends_with("::serve")));
        ready();
    });
    program.start("", &[]);
}

#[test]
fn the_child_of_a_fork_samples_its_own_threads() {
    let program = Program::new(|_| {
        let tracer = HostTracer::start(Options::default()).unwrap();
        thread::spawn(hang);
        trace_me!("main");
        Samples::once(&tracer, |samples| samples.has("hang"));
        // SAFETY: the other threads are parked or are traceme's, and hold no lock that the child needs.
        let child = unsafe { libc::fork() };
        if child == 0 {
            nap(1);
            thread::spawn(|| nap(3_600_000));
            let is_right = !Samples::once(&tracer, |samples| samples.time_in("nap").as_millis() > 50).has("hang");
            // SAFETY: it only ends the process.
            unsafe { libc::_exit(if is_right { 7 } else { 1 }) };
        }
        let mut status = 0;
        // SAFETY: the pointer is to a live value.
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!(libc::WEXITSTATUS(status), 7);
        ready();
    });
    program.start("", &[]);
}

/// Naps in a stack that is different for each `path`.
#[inline(never)]
fn wander(path: u64, depth: u32) {
    if depth == 0 {
        thread::sleep(Duration::from_millis(2));
    } else if path.is_multiple_of(2) {
        wander(path.rotate_right(1), depth - 1);
        black_box(0);
    } else {
        wander(path.rotate_right(1), depth - 1);
        black_box(1);
    }
}

#[test]
fn ever_new_stacks_keep_within_the_memory_limit_and_keep_their_time() {
    /// What 256 KiB hold, and one more round's.
    const MOST_FRAMES: usize = 2048 + 512;
    let program = Program::new(|_| {
        let tracer = HostTracer::start(Options::default().memory_limit(1 << 20)).unwrap();
        trace_me!("main");
        thread::spawn(|| (0..u64::MAX).for_each(|path| wander(path, 100)));
        // Ids are never used again, so the highest tells how many frames there have been.
        let has_met_many = |samples: &Samples| samples.frames.keys().any(|id| *id as usize > 2 * MOST_FRAMES);
        let samples = Samples::once(&tracer, has_met_many);
        assert!(samples.frames.len() <= MOST_FRAMES, "{}", samples.frames.len());
        assert!(samples.time_in("wander") > Duration::from_millis(100));
        ready();
    });
    program.start("", &[]);
}
