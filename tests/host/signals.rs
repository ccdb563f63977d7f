//! Signals belong to the host.

use rustix::process::Resource;
use traceme::trace_from_env;

use super::support::*;
use super::unix;

cases! {
    no_thread_of_ours_takes_a_signal_that_the_program_waits_for: waits_for_sigterm,
    our_message_to_a_closed_pipe_does_not_kill: has_a_broken_pipe,
    a_save_past_the_limit_on_file_size_fails_and_does_not_kill: has_a_limit_on_file_size,
    a_call_of_ours_that_a_sandbox_traps_reaches_the_programs_handler: handles_trapped_calls,
}

fn waits_for_sigterm(feature: &str) {
    let _guards = start_features(feature);
    println!("took {}", unix::send_and_take(libc::SIGTERM));
}

fn no_thread_of_ours_takes_a_signal_that_the_program_waits_for(scene: &Scene) {
    for feature in FEATURES {
        assert!(scene.run(feature, &[]).contains("took 15"), "{feature}");
    }
}

fn has_a_broken_pipe(descriptor: &str) {
    unix::restore_default(libc::SIGPIPE);
    let _trace = trace_from_env().unwrap();
    record("work", 10);
    unix::break_pipe(descriptor.parse().unwrap());
}

fn our_message_to_a_closed_pipe_does_not_kill(scene: &Scene) {
    scene.run("2", &[("TRACEME", "run.pb")]);
    assert_eq!(count(&scene.load("run.pb"), "work"), 10);
    let printed = scene.run("1", &[("TRACEME", "/dev/stdout")]);
    assert!(printed.contains("Broken pipe"), "{printed}");
}

fn has_a_limit_on_file_size(_: &str) {
    unix::set_limit(Resource::Fsize, 100_000);
    let _trace = trace_from_env().unwrap();
    record("work", 50_000);
}

fn a_save_past_the_limit_on_file_size_fails_and_does_not_kill(scene: &Scene) {
    let printed = scene.run("", &[("TRACEME", "run.pb")]);
    assert!(printed.contains("recording in memory alone") && printed.contains("File too large"), "{printed}");
}

fn handles_trapped_calls(_: &str) {
    unix::handle_by_doing_nothing(libc::SIGSYS);
    unix::filter(&[libc::SYS_close_range], libc::SECCOMP_RET_TRAP, unix::Threads::This);
    let _trace = trace_from_env().unwrap();
    record("work", 10);
}

fn a_call_of_ours_that_a_sandbox_traps_reaches_the_programs_handler(scene: &Scene) {
    scene.run("", &[("TRACEME", "run.pb")]);
    assert_eq!(count(&scene.load("run.pb"), "work"), 10);
}
