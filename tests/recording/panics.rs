//! Dumps of panics, caught or not.

use std::path::Path;
use std::process::ExitStatus;
use std::sync::{Barrier, Mutex};
use std::{env, panic, process, thread};

use traceme::{Dumps, HostTracer, Options, trace_guard, trace_me, trace_span, trace_step};

use crate::child::observe;
use crate::dumps::{assert_warns, load, recorder, runs};
use crate::support::*;

fn panic_three_scopes_deep(logdir: &Path) {
    let _recorder = recorder();
    Dumps::new(logdir).unwrap().on_panic();
    trace_guard!("warm up").end();
    trace_step!("request", 7);
    trace_me!("plan");
    trace_guard!("parse").end();
    trace_me!("scan", table = "users");
    panic!("no such row");
}

fn assert_has_open_scopes(output: &str, logdir: &Path) {
    let run = &runs(logdir, "_panic_dump")[0];
    let profile = load(run);
    let expected = "
        test:
          warm up
          request step_num=7 (unfinished)
            plan (unfinished)
              parse
              scan table=users (unfinished)";
    assert_tree(&profile, expected);
    assert_eq!(step_name(only(&profile, "scan")), Some("request 7"));
    assert_warns(&profile, "no such row");
    assert!(output.contains(&format!("the trace is in {}", run.display())), "{output}");
}

#[test]
fn a_panic_that_unwinds() {
    observe(panic_three_scopes_deep, |status, output, logdir| {
        assert!(status.code() == Some(101) && output.contains("no such row"), "{status}\n{output}");
        assert_has_open_scopes(output, logdir);
    });
}

/// Cargo builds tests to unwind, so this one meets a frame that cannot. tests/interop has a build that aborts.
#[test]
fn a_panic_that_aborts() {
    extern "C" fn cannot_unwind() {
        panic_three_scopes_deep(&env::current_dir().unwrap());
    }
    let abort = |logdir: &Path| {
        // A core file goes there too.
        env::set_current_dir(logdir).unwrap();
        cannot_unwind();
    };
    observe(abort, |status, output, logdir| {
        assert!(!status.success() && !output.contains("test result"), "{status}\n{output}");
        assert_has_open_scopes(output, &if cfg!(posix) { logdir.canonicalize().unwrap() } else { logdir.into() });
    });
}

#[test]
fn a_panic_that_cannot_unwind_waits_for_its_full_dump() {
    extern "C" fn cannot_unwind() {
        panic!("fatal");
    }
    let abort = |logdir: &Path| {
        env::set_current_dir(logdir).unwrap();
        let _recorder = ring(64);
        Dumps::new(logdir).unwrap().on_panic();
        record_requests(300_000);
        cannot_unwind();
    };
    observe(abort, |_, _, logdir| {
        assert_eq!(named(&load(&runs(logdir, "_panic_dump")[0]), "request").count(), 300_000);
    });
}

#[test]
fn a_previous_hook_that_exits() {
    let exit = |logdir: &Path| {
        panic::set_hook(Box::new(|_| process::exit(42)));
        panic_three_scopes_deep(logdir);
    };
    observe(exit, |status, output, logdir| {
        assert_eq!(status.code(), Some(42), "{output}");
        assert_has_open_scopes(output, logdir);
    });
}

#[test]
fn a_previous_hook_that_aborts() {
    let abort = |logdir: &Path| {
        env::set_current_dir(logdir).unwrap();
        // On a busy machine, the brief dump may take longer than its thread waits.
        let abort_once_saved = |_: &panic::PanicHookInfo| {
            while traceme::stats::Hosts::find(["."]).is_err() {
                thread::yield_now();
            }
            process::abort();
        };
        panic::set_hook(Box::new(abort_once_saved));
        panic_three_scopes_deep(logdir);
    };
    observe(abort, |status, output, logdir| {
        assert!(!status.success() && !output.contains("test result"), "{status}\n{output}");
        assert_has_open_scopes(output, logdir);
    });
}

#[test]
fn a_storm_of_panics_leaves_few_dumps_counts_the_rest_and_spares_the_last_its_own() {
    const CAUGHT: usize = 2000;
    let storm = |logdir: &Path| {
        let _recorder = recorder();
        panic::set_hook(Box::new(|_| ()));
        Dumps::new(logdir).unwrap().keep(CAUGHT).on_panic();
        for _ in 0..CAUGHT {
            panic::catch_unwind(|| panic!("caught")).unwrap_err();
        }
        trace_me!("last");
        panic!("fatal");
    };
    observe(storm, |status, output, logdir| {
        assert_eq!(status.code(), Some(101), "{output}");
        let profiles: Vec<_> = runs(logdir, "_panic_dump").iter().map(|run| load(run)).collect();
        assert!(profiles.len() < 100, "{} dumps", profiles.len());
        assert_warns(profiles.last().unwrap(), "fatal");
        only(profiles.last().unwrap(), "last");
        let mut panics = 0;
        for warning in profiles.iter().flat_map(|profile| profile.warnings()) {
            if warning.starts_with("saved because") {
                panics += 1;
            } else if let Some((count, _)) = warning.split_once(" other panic") {
                panics += count.replace(',', "").parse::<usize>().unwrap();
            }
        }
        assert_eq!(panics, CAUGHT + 1);
    });
}

#[test]
fn threads_that_panic_together_leave_one_whole_dump() {
    let together = |logdir: &Path| {
        let _recorder = recorder();
        Dumps::new(logdir).unwrap().keep(1).on_panic();
        let barrier = Barrier::new(4);
        let doomed = || {
            trace_me!("doomed");
            barrier.wait();
            panic!("together");
        };
        thread::scope(|scope| {
            for thread in [(); 4].map(|()| scope.spawn(doomed)) {
                thread.join().unwrap_err();
            }
        });
    };
    observe(together, |status, output, logdir| {
        assert!(status.success(), "{output}");
        let [run] = &runs(logdir, "")[..] else { panic!("{:?}", runs(logdir, "")) };
        assert_eq!(named(&load(run), "doomed").count(), 4);
    });
}

/// Panics, and aborts the process when only the brief dump has been saved.
fn leave_a_brief_dump(logdir: &Path, recorder: HostTracer) {
    env::set_current_dir(logdir).unwrap();
    let recorder = Mutex::new(Some(recorder));
    // The end of the capture waits for the brief dump, but not for the full one to be saved.
    panic::set_hook(Box::new(move |_| {
        drop(recorder.lock().unwrap().take());
        process::abort();
    }));
    Dumps::new(logdir).unwrap().on_panic();
    panic!("fatal");
}

fn ring(mib: usize) -> HostTracer {
    HostTracer::start(Options::default().keep_latest(true).memory_limit(mib << 20)).unwrap()
}

fn record_requests(count: usize) {
    for _ in 0..count {
        trace_guard!("request").end();
    }
}

fn assert_has_old_open_scope(_: ExitStatus, _: &str, logdir: &Path) {
    assert!(only(&load(&runs(logdir, "_panic_dump")[0]), "serve").is_unfinished());
}

#[test]
fn a_brief_dump_has_the_scope_that_its_thread_began_with() {
    let abort = |logdir: &Path| {
        let recorder = ring(64);
        trace_me!("serve");
        record_requests(2_000_000);
        leave_a_brief_dump(logdir, recorder);
    };
    observe(abort, assert_has_old_open_scope);
}

#[test]
fn a_brief_dump_has_an_open_scope_that_the_ring_has_passed() {
    let abort = |logdir: &Path| {
        let recorder = ring(32);
        record_requests(10_000);
        trace_me!("serve");
        record_requests(2_000_000);
        leave_a_brief_dump(logdir, recorder);
    };
    observe(abort, assert_has_old_open_scope);
}

#[test]
fn open_spans_beyond_a_brief_dump_are_left_out_and_not_blamed_on_the_limit() {
    const SPANS: usize = 20_000;
    let abort = |logdir: &Path| {
        let recorder = ring(64);
        let _spans: Vec<_> = (0..SPANS).map(|_| trace_span!("connection")).collect();
        leave_a_brief_dump(logdir, recorder);
    };
    observe(abort, |_, _, logdir| {
        let profile = load(&runs(logdir, "_panic_dump")[0]);
        assert_eq!(profile.dropped(), 0, "{:?}", profile.warnings());
        assert_warns(&profile, &format!("{} events were left out", profile.overwritten()));
    });
}

#[cfg(posix)]
#[test]
fn no_disk_for_a_dump_is_no_abort() {
    let test = |logdir: &Path| {
        let _recorder = recorder();
        Dumps::new(logdir).unwrap().on_panic();
        std::fs::remove_dir_all(logdir.join("plugins")).unwrap();
        std::fs::write(logdir.join("plugins"), "in the way").unwrap();
        panic::catch_unwind(|| panic!("caught")).unwrap_err();
    };
    observe(test, |status, output, _| {
        assert!(status.success() && output.contains("traceme: cannot write"), "{output}")
    });
}
