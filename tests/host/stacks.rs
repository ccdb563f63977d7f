//! Sampling stacks leaves the host its signals, its locked memory, its children and its sandbox.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;
use std::{fs, thread};

use rustix::process::Resource;
use traceme::stats::{FunctionQuery, FunctionTable};
use traceme::{Options, Stacks, trace_me};

use super::sampled::*;
use super::support::*;
use super::unix::{self, KILL, Threads};

cases! {
    a_busy_function_in_a_thread_without_scopes_is_named_and_no_probe_is_left: works needs Perf,
    a_process_that_is_not_dumpable_has_running_stacks_unless_a_filter_might_kill: is_not_dumpable needs Perf,
    no_sample_has_the_name_of_a_library_that_took_anothers_place: swaps_libraries needs Perf,
    children_inherit_no_probe_and_can_load_libraries_exec_and_trace: forks_while_sampled needs Perf,
    a_thread_that_holds_the_loaders_lock_can_fork_and_stop_a_capture: holds_the_loaders_lock needs Perf,
    by_default_no_signal_is_sent_or_handled: waits_with_no_signal_blocked needs Perf,
    many_busy_threads_leave_the_program_its_locked_memory: locks_its_allowance needs Perf,
    a_small_allowance_of_locked_memory_is_left_whole: has_a_small_allowance needs Perf,
    threads_that_come_and_go_leave_no_probes: has_brief_threads needs Perf,
    a_filter_that_kills_for_sampling_is_survived_from_the_start: starts_under_a_filter needs Linux,
    a_filter_that_kills_for_sampling_is_survived_when_it_comes_later: adds_a_filter needs Perf,
    a_programs_own_handler_of_the_signal_is_left_alone: handles_the_signal needs Perf,
}

fn in_both_ways(scene: &Scene) {
    for way in WAYS {
        scene.run(way, &[]);
    }
}

fn works(way: &str) {
    let options = prepare(way);
    // The second capture meets what the first has left.
    for _ in 0..2 {
        let tracer = Capture::start(options.clone());
        work_on_a_thread();
        let profile = tracer.stop();
        let rows = FunctionTable::of(&profile, &FunctionQuery::default().name("busy_function")).rows();
        let row = rows.iter().find(|row| row.function.ends_with("busy_function")).expect("a row");
        assert!(row.cpu.ns() > 0 && row.cut_samples < row.samples, "{row:?}");
        assert_eq!((perf_rings(), timers()), (0, 0));
        unix::signal_process(libc::SIGURG);
    }
}

fn a_busy_function_in_a_thread_without_scopes_is_named_and_no_probe_is_left(scene: &Scene) {
    in_both_ways(scene);
}

fn is_not_dumpable(role: &str) {
    let (way, when) = role.split_once(' ').unwrap();
    let options = prepare(way);
    unix::set_dumpable(when == "later");
    if when == "filtered" {
        unix::filter(SAMPLING_CALLS, KILL, Threads::All);
    }
    let tracer = Capture::start(options);
    unix::set_dumpable(false);
    work_on_a_thread();
    let profile = tracer.stop();
    assert_eq!(names_busy_function(&profile), when != "filtered", "{role}");
    assert_eq!(tells_of_missing_stacks(&profile), when != "later", "{role}");
}

fn a_process_that_is_not_dumpable_has_running_stacks_unless_a_filter_might_kill(scene: &Scene) {
    for role in ["perf later", "timers later", "perf first", "timers first", "perf filtered"] {
        scene.run(role, &[]);
    }
}

/// Makes `first.so` and `second.so`, which differ only in their function's name, and so take the same addresses.
fn build_libraries(scene: &Scene) {
    fs::write(scene.path("spin.c"), "void NAME(unsigned long n) { for (volatile unsigned long i = 0; i < n; i++); }")
        .unwrap();
    for name in ["first", "second"] {
        scene
            .script(&format!("cc -shared -fPIC -Wl,--build-id -DNAME=spin_in_{name} spin.c -o {name}.so"), "", &[])
            .finish();
    }
}

/// How many turns of the libraries' loop take this much CPU time.
fn turns_in(cpu_time: Duration) -> u64 {
    const TURNS: u64 = 1_000_000;
    let mut turns = 0;
    repeat_for(cpu_time, || {
        unix::call_in_library(c"./first.so", c"spin_in_first", TURNS);
        turns += TURNS;
    });
    turns
}

fn swaps_libraries(way: &str) {
    let options = prepare(way);
    let long = turns_in(A_WHILE);
    let tracer = Capture::start(options);
    // Stays that are far shorter than the time between samples, about as long, and far longer.
    for (turns, times) in [(long, 1), (long / 2000, 300), (long / 100, 30), (long / 15, 5)] {
        for _ in 0..times {
            {
                trace_me!("first");
                unix::call_in_library(c"./first.so", c"spin_in_first", turns);
            }
            trace_me!("second");
            unix::call_in_library(c"./second.so", c"spin_in_second", turns);
        }
    }
    let profile = tracer.stop();
    let has = |op, function| has_run(&profile, FunctionQuery::default().op(op), function);
    assert!(!has("first", "spin_in_second") && !has("second", "spin_in_first"));
    assert!(has("first", "spin_in_first") && has("second", "spin_in_second"));
}

fn no_sample_has_the_name_of_a_library_that_took_anothers_place(scene: &Scene) {
    build_libraries(scene);
    in_both_ways(scene);
}

/// Runs `work` while this many other threads are busy.
fn beside_busy_threads(count: usize, work: impl FnOnce()) {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    let run = || {
        while !IS_DONE.load(Relaxed) {
            busy_function(Duration::from_millis(1));
        }
    };
    let threads: Vec<_> = (0..count).map(|_| thread::spawn(run)).collect();
    work();
    IS_DONE.store(true, Relaxed);
    for thread in threads {
        thread.join().unwrap();
    }
}

fn live_as_a_child(number: usize, options: &Options, descriptors: &[String]) -> ! {
    assert_eq!((perf_rings(), timers()), (0, 0));
    assert_eq!(unix::descriptors(), descriptors);
    match number {
        0 => {
            let tracer = Capture::start(options.clone());
            busy_function(A_WHILE);
            assert!(names_busy_function(&tracer.stop()));
        }
        _ if number.is_multiple_of(2) => unix::call_in_library(c"./first.so", c"spin_in_first", 1),
        _ => panic!("{}", Command::new("true").exec()),
    }
    unix::exit_at_once()
}

fn forks_while_sampled(way: &str) {
    let descriptors = unix::descriptors();
    let options = prepare(way);
    let tracer = Capture::start(options.clone());
    // Its samples make the sampler ask the loader.
    let (_, spin) = unix::load_library(c"./second.so", c"spin_in_second");
    thread::spawn(move || spin(u64::MAX));
    for number in (0..100).rev() {
        busy_function(Duration::from_millis(5));
        let Some(child) = unix::fork() else { live_as_a_child(number, &options, &descriptors) };
        assert!(unix::wait(child).success(), "child {number}");
    }
    let profile = tracer.stop();
    assert!(names_busy_function(&profile) && has_run(&profile, FunctionQuery::default(), "spin_in_second"));
}

fn children_inherit_no_probe_and_can_load_libraries_exec_and_trace(scene: &Scene) {
    build_libraries(scene);
    in_both_ways(scene);
}

fn holds_the_loaders_lock(way: &str) {
    unsafe extern "C" fn under_lock(_: *mut libc::dl_phdr_info, _: usize, tracer: *mut libc::c_void) -> libc::c_int {
        busy_function(A_WHILE);
        let Some(child) = unix::fork() else { unix::exit_at_once() };
        assert!(unix::wait(child).success());
        // SAFETY: this is the pointer that was passed below.
        let tracer = unsafe { &mut *tracer.cast::<Option<Capture>>() };
        assert!(names_busy_function(&tracer.take().unwrap().stop()));
        1
    }
    let mut tracer = Some(start(way));
    let (_, spin) = unix::load_library(c"./second.so", c"spin_in_second");
    thread::spawn(move || spin(u64::MAX));
    busy_function(A_WHILE);
    // SAFETY: the pointer is to a live value of the type that the callback takes.
    unsafe { libc::dl_iterate_phdr(Some(under_lock), (&raw mut tracer).cast()) };
    assert!(tracer.is_none());
}

fn a_thread_that_holds_the_loaders_lock_can_fork_and_stop_a_capture(scene: &Scene) {
    build_libraries(scene);
    scene.run("perf", &[]);
}

fn waits_with_no_signal_blocked(way: &str) {
    let handlers = || (1..32).map(unix::handler_of).collect::<Vec<_>>();
    let before = handlers();
    let tracer = start(way);
    let is_interrupted = unix::is_interrupted_after(|| busy_function(A_WHILE));
    println!("interrupted: {is_interrupted}, handled: {}", handlers() != before);
    assert!(way != "perf" || names_busy_function(&tracer.stop()));
}

fn by_default_no_signal_is_sent_or_handled(scene: &Scene) {
    assert_eq!(scene.run("perf", &[]), "interrupted: false, handled: false\n");
    // This is a stated hazard of `Stacks::Signals`, and shows that the program would notice.
    assert_eq!(scene.run("timers", &[]), "interrupted: true, handled: true\n");
}

fn locks_its_allowance(_: &str) {
    const ALLOWANCE: usize = 4 << 20;
    unix::set_limit(Resource::Memlock, ALLOWANCE as u64);
    let tracer = start("perf");
    beside_busy_threads(24, || {
        assert!(eventually(|| perf_rings() > 0));
        for _ in 0..10 {
            busy_function(Duration::from_millis(5));
            unix::lock_and_unlock(ALLOWANCE);
            // Each takes 132 KiB or more, and together they may have an eighth.
            assert!(perf_rings() <= 3);
        }
    });
    assert!(names_busy_function(&tracer.stop()));
}

fn many_busy_threads_leave_the_program_its_locked_memory(scene: &Scene) {
    scene.run("", &[]);
}

fn has_a_small_allowance(role: &str) {
    unix::set_limit(Resource::Memlock, 64 << 10);
    let stacks = if role == "signals" { Stacks::Signals } else { Stacks::Safe };
    let tracer = Capture::start(prepare("perf").stacks(stacks));
    busy_function(A_WHILE);
    println!("{} rings, named: {}", perf_rings(), names_busy_function(&tracer.stop()));
}

fn a_small_allowance_of_locked_memory_is_left_whole(scene: &Scene) {
    assert_eq!(scene.run("safe", &[]), "0 rings, named: false\n");
    assert_eq!(scene.run("signals", &[]), "0 rings, named: true\n");
}

fn has_brief_threads(way: &str) {
    let tracer = start(way);
    for _ in 0..1000 {
        thread::Builder::new().stack_size(64 << 10).spawn(hang).unwrap();
    }
    for _ in 0..100 {
        thread::spawn(|| busy_function(Duration::from_millis(4))).join().unwrap();
        assert!(perf_rings() + timers() <= 7);
    }
    busy_function(A_WHILE);
    assert!(names_busy_function(&tracer.stop()));
    assert_eq!((perf_rings(), timers()), (0, 0));
}

fn threads_that_come_and_go_leave_no_probes(scene: &Scene) {
    in_both_ways(scene);
}

/// What sampling might call, and a program seldom does.
const SAMPLING_CALLS: &[libc::c_long] = &[
    libc::SYS_perf_event_open,
    libc::SYS_process_vm_readv,
    libc::SYS_ptrace,
    libc::SYS_ioctl,
    libc::SYS_timer_create,
    libc::SYS_timer_settime,
    libc::SYS_timer_delete,
];

fn starts_under_a_filter(role: &str) {
    let (calls, stacks) = match role {
        "signals" => (&[libc::SYS_perf_event_open][..], Stacks::Signals),
        _ => (SAMPLING_CALLS, Stacks::Safe),
    };
    unix::filter(calls, KILL, Threads::All);
    let tracer = Capture::start(Options::default().stacks(stacks));
    work_on_a_thread();
    let profile = tracer.stop();
    let is_told = tells_of_missing_stacks(&profile);
    println!("named: {}, told of missing stacks: {is_told}", names_busy_function(&profile));
}

fn a_filter_that_kills_for_sampling_is_survived_from_the_start(scene: &Scene) {
    assert_eq!(scene.run("safe", &[]), "named: false, told of missing stacks: true\n");
    assert_eq!(scene.run("signals", &[]), "named: true, told of missing stacks: false\n");
}

fn adds_a_filter(role: &str) {
    let (way, threads) = role.split_once(' ').unwrap();
    if way == "timers" {
        // A second filter could not be noticed, so this is the other thing that rules out perf events.
        unix::set_limit(Resource::Memlock, 0);
    }
    let tracer = Capture::start(prepare("perf").stacks(Stacks::Signals));
    busy_function(A_WHILE);
    // Until the sampler has nothing to do, as no check can see a filter that comes just after it. By then it has
    // also named the frames, which it does within 1.4 s and cannot do under the filter.
    thread::sleep(Duration::from_secs(2));
    unix::filter(SAMPLING_CALLS, KILL, if threads == "all" { Threads::All } else { Threads::This });
    busy_function(A_WHILE / 2);
    work_on_a_thread();
    assert!(names_busy_function(&tracer.stop()), "{role}");
    assert_eq!(perf_rings(), 0);
    busy_function(A_WHILE / 4);
}

fn a_filter_that_kills_for_sampling_is_survived_when_it_comes_later(scene: &Scene) {
    for role in ["perf all", "perf one", "timers all", "timers one"] {
        scene.run(role, &[]);
    }
}

fn handles_the_signal(when: &str) {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    extern "C" fn count(_: libc::c_int) {
        TAKEN.fetch_add(1, Relaxed);
    }
    let own = count as *const () as libc::sighandler_t;
    // SAFETY: the handler only adds to an atomic.
    let install = || unsafe { libc::signal(libc::SIGURG, own) };
    if when == "first" {
        install();
    }
    let tracer = start("timers");
    busy_function(A_WHILE / 2);
    if when == "later" {
        install();
        assert!(eventually(|| timers() == 0));
        TAKEN.store(0, Relaxed);
    }
    busy_function(A_WHILE / 2);
    drop(tracer);
    assert_eq!((TAKEN.load(Relaxed), unix::handler_of(libc::SIGURG)), (0, own));
}

fn a_programs_own_handler_of_the_signal_is_left_alone(scene: &Scene) {
    scene.run("first", &[]);
    scene.run("later", &[]);
}
