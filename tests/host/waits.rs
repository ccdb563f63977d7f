//! Waits that are rare get their own state or "blocked", and never another's.

use std::process::Command;
use std::time::Duration;
use std::{process, thread};

use traceme::{HostTracer, Options, trace_me};

use super::support::*;
use super::unix;

cases! {
    newer_and_restarted_system_calls_have_their_states: waits_in_rare_ways needs Linux,
}

const WAIT: Duration = Duration::from_millis(600);

fn waits_in_rare_ways(_: &str) {
    let tracer = HostTracer::start(Options::default()).unwrap();
    let wait = |name: &str, wait: fn(Duration) -> bool| {
        trace_me!(name);
        if !wait(WAIT) {
            println!("{name} is not in this kernel");
        }
    };
    wait("epoll_pwait2", unix::wait_in_epoll_pwait2);
    wait("futex_waitv", unix::wait_in_futex_waitv);
    // A sleep that is stopped goes on in `restart_syscall`.
    let script = format!("sleep 0.1; kill -STOP {0}; kill -CONT {0}", process::id());
    let mut stopper = Command::new("sh").args(["-c", &script]).spawn().unwrap();
    wait("restarted", |time| {
        thread::sleep(time);
        true
    });
    stopper.wait().unwrap();
    for event in tracer.stop().events() {
        println!("{} {:?}", event.name(), event.thread_times().and_then(|times| times.blocked_as));
    }
}

fn newer_and_restarted_system_calls_have_their_states(scene: &Scene) {
    let printed = scene.run("", &[]);
    for (name, states) in
        [("epoll_pwait2", &["Poll"][..]), ("futex_waitv", &["Lock"]), ("restarted", &["Sleep", "Blocked"])]
    {
        let is_right = states.iter().any(|state| printed.contains(&format!("{name} Some({state})")));
        assert!(is_right || printed.contains(&format!("{name} is not in")), "{printed}");
    }
}
