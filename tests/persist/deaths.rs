//! What a process leaves when it dies.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Release;
use std::task::{Context, Waker};
use std::time::Duration;
use std::{future, process, ptr, thread};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rustix::process::Resource;
use traceme::{
    HostTracer, Options, Profile, Value, trace_from_env, trace_me, trace_span, trace_step, trace_task, watch,
};

use crate::support::{Program, assert_warns, hang, number, numbers, open_events, pause, ready, set_limit};

const COMMANDS: [&str; 10] = [
    "summary run.xplane.pb",
    "ops run.xplane.pb",
    "steps run.xplane.pb",
    "critical-path run.xplane.pb",
    "top run.xplane.pb",
    "diff run.xplane.pb run.xplane.pb",
    "op-stats run.xplane.pb -o stats.pb",
    "export run.xplane.pb -o run.json",
    "report run.xplane.pb -o run.html",
    "group run.xplane.pb -o grouped.xplane.pb",
];

fn dies_in_its_fourth_step(how: &str) {
    set_limit(Resource::Core, 0);
    let _trace = trace_from_env().unwrap();
    for n in 0..3 {
        trace_step!("train", n);
        trace_me!("work", n);
    }
    trace_step!("train", 3);
    trace_me!("last", why = how);
    match how {
        "exit" => {
            ready();
            process::exit(3)
        }
        "abort" => {
            ready();
            process::abort()
        }
        "segfault" => {
            ready();
            // SAFETY: none; the fault is the point. The system never maps this address.
            unsafe { ptr::without_provenance_mut::<u8>(8).write_volatile(1) }
        }
        _ => {
            // SAFETY: it only restores the default, as a shell's background job ignores this signal.
            unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
            hang()
        }
    }
}

#[test]
#[cfg_attr(not(linux), ignore = "only Linux keeps a recording's last second")]
fn whatever_signal_ends_a_run_its_path_reads_up_to_the_last_event() {
    let program = Program::new(dies_in_its_fourth_step);
    let signals = [("ctrl-c", libc::SIGINT), ("terminate", libc::SIGTERM), ("kill", libc::SIGKILL)];
    let own_deaths = [("abort", libc::SIGABRT), ("segfault", libc::SIGSEGV)];
    for (how, signal) in signals.into_iter().chain(own_deaths) {
        let running = program.start(how, &[("TRACEME", "run.xplane.pb")]);
        let process = running.id();
        if let Some((_, signal)) = signals.iter().find(|(name, _)| *name == how) {
            running.signal(*signal);
        }
        assert_eq!(running.wait().signal(), Some(signal));
        assert_ends_in_fourth_step(&program, how, process);
    }
}

#[test]
fn a_run_that_calls_exit_reads_up_to_the_last_event() {
    let program = Program::new(dies_in_its_fourth_step);
    let running = program.start("exit", &[("TRACEME", "run.xplane.pb")]);
    let process = running.id();
    assert_eq!(running.wait().code(), Some(3));
    assert_ends_in_fourth_step(&program, "exit", process);
}

fn assert_ends_in_fourth_step(program: &Program, how: &str, process: u32) {
    let profile = program.load("run.xplane.pb");
    assert_eq!(numbers(&profile, "work"), [0, 1, 2]);
    assert_eq!(open_events(&profile), ["last", "train"]);
    let last = profile.events().next_back().unwrap();
    assert_eq!((last.arg("why"), last.step().unwrap().name()), (Some(Value::Str(how)), "train 3"));
    assert_eq!(profile.warnings()[0], format!("process {process} did not finish"));
}

#[test]
#[cfg_attr(not(linux), ignore = "only Linux keeps a recording's last second")]
fn every_command_reads_it_and_says_that_it_did_not_finish() {
    let program = Program::new(dies_in_its_fourth_step);
    program.start("kill", &[("TRACEME", "run.xplane.pb")]).kill();
    for command in COMMANDS {
        let printed = program.traceme(command);
        assert!(printed.contains("did not finish"), "{command}: {printed}");
    }
    let grouped = fs::read(program.path("grouped.xplane.pb")).unwrap();
    let space: traceme::xspace::XSpace = traceme::xspace::Message::decode(&grouped[..]).unwrap();
    assert_eq!(Profile::from_xspace(&space).unwrap().steps().len(), 4);
}

#[test]
#[cfg_attr(not(linux), ignore = "only Linux keeps a recording's last second")]
fn spans_tasks_and_activities_are_open_or_ended_as_they_were() {
    let program = Program::new(|_| {
        let _tracer = HostTracer::start(Options::default().persist("logs")).unwrap();
        let _early = watch!("early activity", n = 1);
        let ends_late = trace_span!("ends late", n = 2);
        // Until the drainer has listed both as open.
        thread::sleep(Duration::from_millis(300));
        drop(ends_late);
        drop(trace_span!("brief", n = 3));
        let _late = trace_span!("late span", n = 4);
        let mut task = Box::pin(trace_task!("task", n = 5).wrap(future::pending::<()>()));
        assert!(task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        hang()
    });
    program.start("", &[]).kill();
    let profile = program.load("logs");
    assert_eq!(open_events(&profile), ["early activity", "late span", "task"]);
    let names = ["early activity", "ends late", "brief", "late span"];
    assert_eq!(names.map(|name| numbers(&profile, name)), [[1], [2], [3], [4]]);
}

#[test]
#[cfg_attr(not(linux), ignore = "only Linux keeps a recording's last second")]
fn a_later_start_moves_all_of_it_into_the_file_which_can_then_travel() {
    let program = Program::new(|role| {
        let _tracer = HostTracer::start(Options::default().persist(role)).unwrap();
        trace_me!("open", n = 7);
        pause();
    });
    program.start("logs", &[]).kill();
    // Another test's start may be the one that does it.
    let later = program.start("other", &[]);
    let file = program.file("logs");
    let header = fs::read(&file).unwrap();
    let id = u64::from_le_bytes(header[16..24].try_into().unwrap());
    later.finish();
    if let Ok(in_memory) = File::open(format!("/dev/shm/traceme-{id:016x}")) {
        in_memory.lock().unwrap();
    }
    assert!(!fs::exists(format!("/dev/shm/traceme-{id:016x}")).unwrap());

    let copy = Profile::from_bytes(&fs::read(file).unwrap()).unwrap();
    assert_eq!((numbers(&copy, "open"), open_events(&copy)), (vec![7], vec!["open"]));
    assert!(copy.warnings()[0].ends_with("did not finish"), "{:?}", copy.warnings());
}

const WORKERS: usize = 3;
const WORDS: [&str; 3] = ["", "short", "a text that takes up several words of its record"];

/// How many events each worker has recorded, in a file that outlives the process.
fn acknowledgements() -> &'static [AtomicU64; WORKERS] {
    let file = File::options().read(true).write(true).create(true).truncate(true).open("acknowledged").unwrap();
    let size = WORKERS * size_of::<u64>();
    file.set_len(size as u64).unwrap();
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the view is new, aligned, as long as the array and never unmapped, and zeros are valid atomics.
    unsafe {
        let view = libc::mmap(ptr::null_mut(), size, access, libc::MAP_SHARED, file.as_raw_fd(), 0);
        assert_ne!(view, libc::MAP_FAILED);
        &*view.cast()
    }
}

fn is_busy_until_killed(_role: &str) {
    let acknowledged = acknowledgements();
    let _tracer = HostTracer::start(Options::default().persist("logs").disk_limit(4 << 30)).unwrap();
    for (worker, count) in acknowledged.iter().enumerate() {
        thread::spawn(move || {
            trace_me!("worker");
            for n in 0_u64.. {
                let text = WORDS[n as usize % WORDS.len()];
                if n % 5 == 0 {
                    drop(trace_span!("work", worker, n, text));
                } else {
                    trace_me!("work", worker, n, text);
                }
                count.store(n + 1, Release);
            }
        });
    }
    hang()
}

#[test]
#[cfg_attr(not(linux), ignore = "only Linux keeps a recording's last second")]
fn two_hundred_kills_each_leave_every_acknowledged_event_undamaged() {
    let program = Program::new(is_busy_until_killed);
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut total = 0;
    for kill in 0..200 {
        let running = program.start("", &[]);
        // A few go on past the first time that the drainer saves everything.
        let longest_us = if kill % 25 == 0 { 200_000 } else { 8_000 };
        thread::sleep(Duration::from_micros(random.next_u64() % longest_us));
        running.kill();

        let profile = Profile::load(program.file("logs")).unwrap();
        assert_warns(&profile, "did not finish");
        assert_eq!((profile.dropped(), profile.overwritten()), (0, 0), "{:?}", profile.warnings());
        let mut found: [Vec<i64>; WORKERS] = Default::default();
        for event in profile.events().filter(|event| !["worker", "traceme::SpanStart"].contains(&event.name())) {
            let n = number(event, "n");
            assert_eq!((event.name(), event.arg("text")), ("work", Some(Value::Str(WORDS[n as usize % WORDS.len()]))));
            assert!(event.start_ps() >= 0 && event.duration() < Duration::from_secs(60), "{event:?}");
            found[number(event, "worker") as usize].push(n);
        }
        let counts = fs::read(program.path("acknowledged")).unwrap();
        for (mut found, count) in found.into_iter().zip(counts.as_chunks().0) {
            let acknowledged = u64::from_ne_bytes(*count) as usize;
            found.sort_unstable();
            assert!((acknowledged..=acknowledged + 1).contains(&found.len()), "{} of {acknowledged}", found.len());
            assert!(found.iter().copied().eq(0..found.len() as i64), "kill {kill}");
            total += acknowledged;
        }
        fs::remove_dir_all(program.path("logs")).unwrap();
    }
    assert!(total > 100_000, "the program was not busy: {total}");
}
