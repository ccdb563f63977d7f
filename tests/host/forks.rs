//! The child of a `fork` either costs nothing, or has all that its parent had.

use std::os::unix::process::CommandExt;
use std::process::{self, Command};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::{panic, thread};

use traceme::{HostTracer, Options, ThreadPool, Watchdog, trace_from_env, trace_me, trace_step, watch};
use tracing_subscriber::prelude::*;

use super::support::*;
use super::unix;

cases! {
    a_child_that_stalls_is_reported_and_dumped: stalls_in_a_child,
    what_a_parent_had_in_flight_is_no_stall_of_its_child: forks_beside_an_activity,
    a_child_dumps_its_own_slow_steps_and_panics: goes_wrong_in_a_child,
    any_guard_or_pool_can_be_dropped_in_any_child: drops_all_in_a_child,
    a_pool_runs_the_jobs_of_a_child: queues_in_a_child,
    forked_workers_are_one_run_however_they_end: has_four_workers needs Linux,
    a_trace_tells_of_the_files_that_its_workers_wrote_beside_it: has_four_workers,
    a_daemon_is_recorded_up_to_its_death: becomes_a_daemon needs Linux,
    a_child_that_only_calls_exec_starts_and_writes_nothing: runs_another_program,
    a_child_never_writes_into_its_parents_recording: ends_its_parents_scope needs Linux,
    a_child_goes_on_with_a_capture_that_is_in_memory: stops_in_a_child needs Linux,
    no_child_hangs_whatever_other_threads_were_doing: forks_in_a_storm,
}

fn succeed(child: libc::pid_t) {
    let status = unix::wait(child);
    assert!(status.success(), "the child ended with {status}");
}

fn dumps_of(kind: &str) -> Vec<std::path::PathBuf> {
    let runs = entries("dumps/plugins/profile".as_ref());
    runs.into_iter()
        .filter(|run| run.to_str().unwrap().ends_with(kind) && traceme::stats::Hosts::find([run]).is_ok())
        .collect()
}

fn stalls_in_a_child(_: &str) {
    let _guards = start_features("watchdog");
    if let Some(child) = unix::fork() {
        return succeed(child);
    }
    let _stuck = watch!("stuck in the child");
    assert!(eventually(|| !dumps_of("stall_dump").is_empty()));
}

fn a_child_that_stalls_is_reported_and_dumped(scene: &Scene) {
    let printed = scene.run("", &[]);
    assert!(printed.contains("traceme watchdog: 1 activity") && printed.contains("stuck in the child"), "{printed}");
    assert_eq!(count(&scene.load("dumps"), "stuck in the child"), 1);
}

fn forks_beside_an_activity(_: &str) {
    let (send, stalls) = mpsc::channel();
    let parent = process::id();
    let on_stall = move |stall: &traceme::activity::Stall| {
        if process::id() != parent {
            send.send(stall.to_string()).unwrap();
        }
    };
    let _watchdog = Watchdog::options(4 * DEADLINE).on_stall(on_stall).start().unwrap();
    let _parents = watch!("the parent's");
    if let Some(child) = unix::fork() {
        return succeed(child);
    }
    let _own = watch!("the child's");
    println!("{}", stalls.recv().unwrap());
}

fn what_a_parent_had_in_flight_is_no_stall_of_its_child(scene: &Scene) {
    let printed = scene.run("", &[]);
    assert!(printed.contains("the child's") && !printed.contains("the parent's"), "{printed}");
}

fn goes_wrong_in_a_child(_: &str) {
    let _guards = (start_features("slow steps"), start_features("panics"));
    if let Some(child) = unix::fork() {
        return succeed(child);
    }
    {
        trace_step!("slow", 1);
        thread::sleep(2 * DEADLINE);
    }
    assert!(eventually(|| !dumps_of("slow_step_dump").is_empty()));
    trace_me!("doomed");
    panic::catch_unwind(|| panic!("in the child")).unwrap_err();
}

fn a_child_dumps_its_own_slow_steps_and_panics(scene: &Scene) {
    scene.run("", &[]);
    let [slow_step, panic] = &scene.runs("dumps")[..] else { panic!("{:?}", scene.runs("dumps")) };
    assert_eq!([count(&load(slow_step), "slow"), count(&load(panic), "doomed")], [1, 1]);
}

fn drops_all_in_a_child(role: &str) {
    let _guards = start_features("all");
    let _pool = ThreadPool::new("worker", 2).unwrap();
    // Until the threads are asleep, as a bare clone may otherwise find the allocator locked.
    thread::sleep(DEADLINE / 2);
    match if role == "bare clone" { unix::bare_clone() } else { unix::fork() } {
        Some(child) => succeed(child),
        None if role == "traces" => record("child", 1),
        None => {}
    }
}

fn any_guard_or_pool_can_be_dropped_in_any_child(scene: &Scene) {
    for (role, traces) in [("idle", 1), ("traces", 2), ("bare clone", 1)] {
        scene.run(role, &[]);
        assert_eq!(scene.load("logs").len(), traces, "{role}");
    }
}

fn queues_in_a_child(_: &str) {
    let pool = ThreadPool::new("worker", 2).unwrap();
    let (send, names) = mpsc::channel();
    // Until its threads have started: the standard library holds a lock meanwhile.
    let started = std::sync::Arc::new(std::sync::Barrier::new(3));
    for started in [started.clone(), started.clone()] {
        pool.spawn(move || _ = started.wait());
    }
    started.wait();
    if let Some(child) = unix::fork() {
        return succeed(child);
    }
    pool.spawn(move || send.send(thread::current().name().unwrap().to_owned()).unwrap());
    println!("ran on {}", names.recv().unwrap());
}

fn a_pool_runs_the_jobs_of_a_child(scene: &Scene) {
    assert!(scene.run("", &[]).contains("ran on worker-"));
}

fn has_four_workers(ending: &str) {
    let _trace = trace_from_env().unwrap();
    record("parent", 1);
    let mut workers = Vec::new();
    for _ in 0..4 {
        let Some(worker) = unix::fork() else {
            record("work", 1000);
            match ending {
                "return" => return,
                "exit" => process::exit(0),
                _ => unix::exit_at_once(),
            }
        };
        workers.push(worker);
    }
    workers.into_iter().for_each(succeed);
}

fn forked_workers_are_one_run_however_they_end(scene: &Scene) {
    for (ending, persists) in [("return", "1"), ("exit", "1"), ("_exit", "1"), ("exit", "0")] {
        let logs = format!("{ending}{persists}");
        scene.run(ending, &[("TRACEME", &logs), ("TRACEME_PERSIST", persists)]);
        assert_eq!(scene.runs(&logs).len(), 1, "{logs}");
        let traces = scene.load(&logs);
        assert_eq!((traces.len(), count(&traces, "work"), count(&traces, "parent")), (5, 4000, 1), "{logs}");
    }
}

fn a_trace_tells_of_the_files_that_its_workers_wrote_beside_it(scene: &Scene) {
    scene.run("exit", &[("TRACEME", "run.xplane.pb")]);
    let printed = scene.traceme("ops run.xplane.pb");
    assert!(printed.contains("other processes of this run wrote 4 more files"), "{printed}");
    assert!(!scene.traceme("ops run.*").contains("other processes"));
    assert_eq!(count(&scene.load("."), "work"), 4000);
}

fn becomes_a_daemon(_: &str) {
    let _trace = trace_from_env().unwrap();
    record("parent", 1);
    let parent = rustix::process::getpid();
    if unix::fork().is_some() {
        unix::exit_at_once();
    }
    assert!(eventually(|| rustix::process::getppid() != Some(parent)));
    unix::close_all_above_standard_error();
    std::env::set_current_dir("/").unwrap();
    record("daemon", 5000);
    trace_me!("last");
    println!("ready");
    hang()
}

fn a_daemon_is_recorded_up_to_its_death(scene: &Scene) {
    let daemon = scene.start("", &[("TRACEME", "logs")]);
    daemon.wait_until_printed("ready", 1);
    let states = warnings(&scene.load("logs"));
    assert_eq!([states.matches("did not finish").count(), states.matches("still running").count()], [1, 1], "{states}");
    drop(daemon);
    assert!(eventually(|| !warnings(&scene.load("logs")).contains("still running")));
    let traces = scene.load("logs");
    assert_eq!(["parent", "daemon", "last"].map(|name| count(&traces, name)), [1, 5000, 1]);
}

fn runs_another_program(role: &str) {
    let _guards = start_features(role);
    trace_me!("parent");
    let Some(child) = unix::fork() else {
        println!("the child has {} thread", unix::thread_count());
        panic!("{}", Command::new("ls").arg("/proc/self/fd").exec());
    };
    succeed(child);
}

fn a_child_that_only_calls_exec_starts_and_writes_nothing(scene: &Scene) {
    let [untraced, traced] = ["nothing", "all"].map(|role| scene.run(role, &[]));
    assert!(traced.starts_with(&format!("{untraced}traceme:")), "{untraced}{traced}");
    assert_eq!([scene.load("logs").len(), scene.load("persisted").len()], [1, 1]);
}

fn ends_its_parents_scope(_: &str) {
    let _tracer = HostTracer::start(Options::default().persist("logs")).unwrap();
    let open = traceme::trace_guard!("open in the parent");
    let Some(child) = unix::fork() else {
        record("child", 20_000);
        drop(open);
        record("child", 20_000);
        unix::exit_at_once();
    };
    succeed(child);
    record("parent", 1);
    unix::die()
}

fn a_child_never_writes_into_its_parents_recording(scene: &Scene) {
    scene.start("", &[]).wait();
    let mut traces = scene.load("logs");
    traces.sort_by_key(|trace| trace.events().len());
    let [parent, child] = &traces[..] else { panic!("{traces:?}") };
    let events: Vec<_> = parent.events().map(|event| (event.name(), event.is_unfinished())).collect();
    assert_eq!(events, [("open in the parent", true), ("parent", false)]);
    let numbers = child.events().map(|event| event.arg("n").unwrap().as_i64().unwrap());
    assert!(numbers.eq((0..20_000).chain(0..20_000)));
}

fn stops_in_a_child(_: &str) {
    let tracer = HostTracer::start(Options::default()).unwrap();
    record("before", 3);
    if let Some(child) = unix::fork() {
        return succeed(child);
    }
    {
        trace_me!("after");
        thread::sleep(6 * DEADLINE);
    }
    let profile = tracer.stop();
    let has_states = profile.events().last().unwrap().thread_times().is_some();
    println!("{} events, states: {has_states}", profile.events().len());
}

fn a_child_goes_on_with_a_capture_that_is_in_memory(scene: &Scene) {
    assert_eq!(scene.run("", &[]), "4 events, states: true\n");
}

fn forks_in_a_storm(_: &str) {
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    tracing_subscriber::registry().with(traceme::tracing::layer()).init();
    let ring = HostTracer::start(Options::default().keep_latest(true).memory_limit(1 << 20)).unwrap();
    let _persisted =
        HostTracer::start(Options::default().keep_latest(true).memory_limit(2 << 20).persist("logs")).unwrap();
    let _watchdog = Watchdog::start(std::time::Duration::from_secs(60)).unwrap();
    let busy: [&(dyn Fn() + Sync); 3] =
        [&|| record("busy", 1000), &|| thread::spawn(|| record("brief", 1)).join().unwrap(), &|| drop(ring.snapshot())];
    thread::scope(|scope| {
        for work in busy {
            scope.spawn(move || {
                while !IS_OVER.load(Relaxed) {
                    work();
                }
            });
        }
        for _ in 0..100 {
            let Some(child) = unix::fork() else {
                record("child", 100);
                assert_eq!(count(&[ring.snapshot()], "child"), 100);
                drop(HostTracer::start(Options::default()).unwrap().stop());
                process::exit(0);
            };
            succeed(child);
        }
        IS_OVER.store(true, Relaxed);
    });
}

fn no_child_hangs_whatever_other_threads_were_doing(scene: &Scene) {
    scene.run("", &[]);
    assert_eq!(count(&scene.load("logs"), "child"), 100 * 100);
}
