//! Sandboxes belong to the host.

use std::time::Duration;
use std::{process, thread};

use traceme::{HostTracer, Options, trace_from_env};

use super::support::*;
use super::unix::{self, KILL, OPENS, Threads};

cases! {
    a_thread_that_may_open_nothing_records_idles_and_ends: sandboxes_a_thread,
    a_process_that_sandboxes_all_its_threads_lives_and_is_told_of_its_states: sandboxes_all needs Linux,
    a_child_that_has_sandboxed_itself_starts_no_thread_and_says_so: sandboxes_a_child needs Linux,
    without_persisting_or_states_no_thread_is_started: needs_one_thread needs Namespaces,
    a_kernel_that_cannot_populate_pages_still_keeps_a_crash: dies_on_an_old_kernel needs Linux,
    blocks_that_cannot_be_mapped_to_shared_memory_keep_their_events: cannot_remap,
}

fn sandboxes_a_thread(_: &str) {
    let _guards = start_features("all");
    let sandboxed = || {
        unix::filter(OPENS, KILL, Threads::This);
        // Enough for new memory and new shared memory.
        record("sandboxed", 200_000);
        thread::sleep(Duration::from_millis(1500));
    };
    thread::spawn(sandboxed).join().unwrap();
}

fn a_thread_that_may_open_nothing_records_idles_and_ends(scene: &Scene) {
    scene.run("", &[]);
    assert_eq!(count(&scene.load("logs"), "sandboxed"), 200_000);
}

fn sandboxes_all(role: &str) {
    let tracer = HostTracer::start(Options::default().persist("logs")).unwrap();
    // Until the sampler is between rounds.
    thread::sleep(6 * DEADLINE);
    unix::filter(OPENS, if role == "stops" { unix::answer(libc::EPERM) } else { KILL }, Threads::All);
    thread::spawn(|| record("sandboxed", 200_000)).join().unwrap();
    thread::sleep(Duration::from_millis(1200));
    if role != "stops" {
        process::exit(0);
    }
    let traces = [tracer.stop()];
    println!("{} events; {}", count(&traces, "sandboxed"), warnings(&traces));
}

fn a_process_that_sandboxes_all_its_threads_lives_and_is_told_of_its_states(scene: &Scene) {
    scene.run("exits", &[]);
    assert_eq!(count(&scene.load("logs"), "sandboxed"), 200_000);
    // A stop reads how much memory is free.
    let printed = scene.run("stops", &[]);
    assert!(printed.contains("200000 events; thread states end where the process entered a seccomp"), "{printed}");
}

fn sandboxes_a_child(_: &str) {
    let _guards = start_features("all");
    let Some(child) = unix::fork() else {
        unix::filter(&[OPENS, &[libc::SYS_clone, libc::SYS_clone3]].concat(), KILL, Threads::This);
        record("sandboxed", 200_000);
        process::exit(0);
    };
    assert!(unix::wait(child).success());
}

fn a_child_that_has_sandboxed_itself_starts_no_thread_and_says_so(scene: &Scene) {
    let printed = scene.run("", &[]);
    for part in ["records in memory alone", "entered a sandbox", "the trace is not saved"] {
        assert!(printed.contains(part), "{printed}");
    }
}

fn needs_one_thread(_: &str) {
    let _trace = trace_from_env().unwrap();
    record("work", 200_000);
    unix::enter_user_namespace().unwrap();
    // Saving must not start one either.
    unix::filter(&[libc::SYS_clone, libc::SYS_clone3], KILL, Threads::This);
    assert!(entries(".".as_ref()).is_empty());
}

fn without_persisting_or_states_no_thread_is_started(scene: &Scene) {
    scene.run("", &[("TRACEME", "run.pb"), ("TRACEME_PERSIST", "0"), ("TRACEME_THREAD_STATES", "0")]);
    assert_eq!(count(&scene.load("run.pb"), "work"), 200_000);
}

fn dies_on_an_old_kernel(_: &str) {
    unix::refuse_advice(libc::MADV_POPULATE_WRITE);
    let _trace = trace_from_env().unwrap();
    record("work", 5000);
    unix::die()
}

fn a_kernel_that_cannot_populate_pages_still_keeps_a_crash(scene: &Scene) {
    scene.start("", &[("TRACEME", "run.pb")]).wait();
    assert_eq!(count(&scene.load("run.pb"), "work"), 5000);
}

fn cannot_remap(_: &str) {
    let tracer = HostTracer::start(Options::default().persist("logs")).unwrap();
    unix::filter(&[libc::SYS_mremap], unix::answer(libc::ENOMEM), Threads::All);
    record("work", 200_000);
    println!("{}", count(&[tracer.stop()], "work"));
}

fn blocks_that_cannot_be_mapped_to_shared_memory_keep_their_events(scene: &Scene) {
    assert_eq!(scene.run("", &[]), "200000\n");
    assert_eq!(count(&scene.load("logs"), "work"), 200_000);
}
