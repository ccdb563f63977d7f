//! Thread states as Linux gives them. A busy machine may keep a thread from the CPU for any time, so these rely only on
//! the threads' own clocks and on what cannot happen. `tests/analysis` has the arithmetic.

use std::hint::black_box;
use std::io::{self, Read, Write};
use std::sync::{Barrier, Mutex};
use std::time::Duration;
use std::{fs, thread};

use rustix::time::{ClockId, clock_gettime};
use traceme::stats::{Analysis, HostAnalysis, ThreadState, ThreadTimes, Time};
use traceme::{HostTracer, Options, Profile, trace_me, trace_step};

use crate::child::alone;
use crate::support::{capture, capture_with, on_thread, only};

const LONG: Duration = Duration::from_millis(300);

fn use_cpu(time: Duration) {
    let own_clock = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let start = own_clock();
    while own_clock() - start < time {}
}

#[track_caller]
fn times(profile: &Profile, name: &str) -> ThreadTimes {
    only(profile, name).thread_times().unwrap()
}

#[track_caller]
fn assert_cpu(profile: &Profile, name: &str, cpu: Duration) {
    let error = times(profile, name).cpu - cpu.into();
    assert!(error.percent_of(only(profile, name).duration().into()).abs() < 15.0, "{:?}", times(profile, name));
}

#[test]
fn running_sleeping_locks_reads_and_page_faults_are_told_apart() {
    alone(|| {
        let lock = Mutex::new(());
        let is_held = Barrier::new(2);
        let (mut reader, mut writer) = io::pipe().unwrap();
        let tracer = HostTracer::start(Options::default()).unwrap();
        let scoped = |name, work: &mut dyn FnMut()| between_readings(&tracer, name, work);
        let wait_and_read = || {
            for _ in 0..10 {
                thread::sleep(LONG / 10);
                tracer.snapshot();
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| {
                let held = lock.lock();
                is_held.wait();
                wait_and_read();
                drop(held);
                is_held.wait();
                wait_and_read();
                writer.write_all(&[1]).unwrap();
                is_held.wait();
                wait_and_read();
            });
            is_held.wait();
            scoped("lock", &mut || drop(lock.lock()));
            is_held.wait();
            scoped("read", &mut || reader.read_exact(&mut [0]).unwrap());
            is_held.wait();
            scoped("sleep", &mut || thread::sleep(2 * LONG));
        });
        scoped("compute", &mut || use_cpu(LONG));
        scoped("touch", &mut || {
            let touched = black_box(vec![1_u8; 300 << 20]);
            tracer.snapshot();
            drop(touched);
        });
        let profile = tracer.stop();
        for (name, state) in [("lock", ThreadState::Lock), ("read", ThreadState::Read), ("sleep", ThreadState::Sleep)] {
            assert_eq!(times(&profile, name).blocked_as, Some(state));
            assert_cpu(&profile, name, Duration::ZERO);
        }
        assert_cpu(&profile, "compute", LONG);
        // With huge pages there is one for each 2 MiB.
        assert!(times(&profile, "touch").page_faults > 100);
        assert!(profile.summary().hosts[0].peak_resident_bytes.unwrap() > 200 << 20);
        assert_eq!(profile.events().len(), 5, "readings are no events");
    });
}

/// A snapshot takes a reading. With one at each end, the scope's figures are known however late other readings come.
fn between_readings(tracer: &HostTracer, name: &str, work: impl FnOnce()) {
    tracer.snapshot();
    scoped(name, work);
    tracer.snapshot();
}

fn scoped(name: &str, work: impl FnOnce()) {
    trace_me!(name);
    work();
}

#[test]
fn threads_that_outnumber_the_cores_are_ready() {
    alone(|| {
        let count = 3 * thread::available_parallelism().unwrap().get();
        let profile = capture(|| crate::support::on_threads(count, || scoped("compute", || use_cpu(LONG / 3))));
        let row = &profile.summary().top_ops[0];
        assert!(row.ready.unwrap() > row.cpu.unwrap() && row.blocked.unwrap() < row.cpu.unwrap(), "{row:?}");
    });
}

#[test]
fn a_thread_that_begins_and_ends_with_its_scope_is_known_and_so_is_a_snapshot() {
    alone(|| {
        let tracer = HostTracer::start(Options::default()).unwrap();
        on_thread("brief", || scoped("compute", || use_cpu(LONG)));
        assert_cpu(&tracer.snapshot(), "compute", LONG);
    });
}

#[test]
fn a_librarys_own_thread_counts_and_is_named_unless_the_capture_is_isolated() {
    alone(|| {
        for is_isolated in [false, true] {
            let profile = capture_with(Options::default().isolated(is_isolated), || {
                trace_step!("forward", 1);
                on_thread("gemm", || use_cpu(LONG));
            });
            let analysis = Analysis::new(vec![HostAnalysis::of("host", &profile)]);
            let cpu = analysis.load(&analysis.steps().shared[0].hosts[0]).cpu.unwrap();
            assert_eq!(cpu > Time::from(LONG / 2), !is_isolated, "{cpu}");
            assert_eq!(analysis.findings()[2].ends_with("threads without scopes: \"gemm\"."), !is_isolated);
        }
    });
}

#[test]
fn work_outside_steps_is_told_with_what_to_add() {
    alone(|| {
        let profile = capture(|| {
            scoped("set-up", || thread::sleep(LONG / 3));
            trace_step!("frame", 1);
            on_thread("plain", || scoped("shade", || thread::sleep(LONG / 3)));
        });
        let [note] = &profile.summary().notes[..] else { panic!("{:?}", profile.summary().notes) };
        assert!(
            note.starts_with("1 scope with ") && note.contains("\"shade\"") && note.contains("traceme::rayon"),
            "{note}"
        );
        let analysis = Analysis::new(vec![HostAnalysis::of("host", &profile)]);
        assert!(analysis.notes().contains(note));
        assert!(analysis.findings().iter().any(|finding| finding.starts_with("Scopes outside steps worked for")));
    });
}

fn count(directory: &str) -> usize {
    fs::read_dir(directory).unwrap().count()
}

#[test]
fn captures_share_one_thread_which_takes_no_signals_and_leaves_nothing_behind() {
    alone(|| {
        let (threads, descriptors) = (count("/proc/self/task"), count("/proc/self/fd"));
        let without = HostTracer::start(Options::default().thread_states(false)).unwrap();
        assert_eq!(count("/proc/self/task"), threads);
        let tracers = [(); 3].map(|()| HostTracer::start(Options::default()).unwrap());
        assert_eq!(count("/proc/self/task"), threads + 1);
        between_readings(&tracers[0], "sleep", || thread::sleep(LONG));

        let statuses = fs::read_dir("/proc/self/task").unwrap().map(|task| task.unwrap().path().join("status"));
        let own =
            statuses.map(|path| fs::read_to_string(path).unwrap()).find(|status| status.contains("traceme-states"));
        let mask = own.unwrap().lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigBlk:\t")?, 16).ok());
        assert!(
            [libc::SIGINT, libc::SIGTERM, libc::SIGCHLD].iter().all(|signal| mask.unwrap() >> (signal - 1) & 1 == 1)
        );

        assert_eq!(only(&without.stop(), "sleep").thread_times(), None);
        for tracer in tracers {
            assert_cpu(&tracer.stop(), "sleep", Duration::ZERO);
        }
        assert_eq!(count("/proc/self/fd"), descriptors);
    });
}
