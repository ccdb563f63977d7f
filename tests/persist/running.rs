//! Reading a recording while its process lives.

use std::thread;
use std::time::Duration;

use traceme::{HostTracer, Options, Period, Profile, trace_me, trace_span, trace_step, watch};

use crate::support::{Program, assert_warns, numbers, open_events, pause, ready};

#[test]
#[cfg_attr(not(linux), ignore = "only Linux keeps a recording's last second")]
fn a_process_that_is_stuck_or_stopped_shows_what_is_open() {
    let program = Program::new(|_| {
        let _tracer = HostTracer::start(Options::default().persist("logs")).unwrap();
        let _activity = watch!("upload");
        trace_step!("request", 9);
        trace_me!("lock");
        pause();
    });
    let running = program.start("", &[]);
    for signal in [libc::SIGSTOP, libc::SIGCONT] {
        running.signal(signal);
        let profile = program.load("logs");
        assert_eq!(profile.warnings()[0], format!("process {} is still running", running.id()));
        assert_eq!(open_events(&profile), ["lock", "request", "upload"]);
        let top = program.traceme("top logs");
        assert!(
            ["is still running", "request 9 (", "> lock (", "upload"].iter().all(|part| top.contains(part)),
            "{top}"
        );
    }
    running.finish();
    let profile = program.load("logs");
    assert_eq!((profile.events().len(), profile.warnings()), (3, &[][..]));
}

#[test]
#[cfg_attr(not(linux), ignore = "only Linux keeps a recording's last second")]
fn a_scope_that_is_open_in_a_running_process_has_its_sum_so_far() {
    let program = Program::new(|_| {
        let _tracer = HostTracer::start(Options::default().persist("logs")).unwrap();
        trace_me!("scan");
        for _ in 0..20_000 {
            traceme::trace_add!(rows = 2);
            trace_me!("row");
        }
        pause();
    });
    let _running = program.start("", &[]);
    let profile = program.load("logs");
    let scan = profile.events().find(|event| event.name() == "scan").unwrap();
    assert_eq!(scan.arg("rows"), Some(traceme::Value::Int(40_000)));
}

#[test]
fn a_ring_that_changes_as_it_is_read_gives_events_in_order_and_once_each() {
    let program = Program::new(|_| {
        let options = Options::default().persist("logs").keep_latest(true).disk_limit(2 << 20);
        let _tracer = HostTracer::start(options).unwrap();
        for n in 0_i64.. {
            trace_me!("work", n);
            if n == 100_000 {
                ready();
            }
        }
    });
    let _running = program.start("", &[]);
    let mut latest = 0;
    for _ in 0..10 {
        let profile = Profile::load(program.file("logs")).unwrap();
        assert!(!profile.warnings().iter().any(|warning| warning.contains("damaged")), "{:?}", profile.warnings());
        let found = numbers(&profile, "work");
        assert!(found.is_sorted_by(|earlier, later| earlier < later));
        latest = found.last().copied().unwrap_or(0).max(latest);
    }
    assert!(latest >= 100_000);
}

#[test]
fn a_period_has_the_events_that_the_whole_has_there() {
    let logs = tempfile::tempdir().unwrap();
    let program = Program::new(|logs| {
        let _tracer = HostTracer::start(Options::default().persist(logs)).unwrap();
        trace_me!("whole run");
        // Its record comes last, long after the period.
        let _span = trace_span!("whole span");
        for n in 0..30_000 {
            trace_me!("work", n);
            if n % 1000 == 0 {
                thread::sleep(Duration::from_millis(2));
            }
        }
        ready();
    });
    program.start(logs.path().to_str().unwrap(), &[]).finish();
    let file = crate::support::only_file(logs.path());
    let whole = Profile::load(&file).unwrap();
    let start_of = |n: usize| {
        Duration::from_nanos(
            whole.events().filter(|event| event.name() == "work").nth(n).unwrap().start_ps() as u64 / 1000,
        )
    };
    // Both edges lie in a sleep.
    let millisecond = Duration::from_millis(1);
    let period = Period::default().since(start_of(10_001) - millisecond).until(start_of(20_001) - millisecond);
    let part = Profile::load_period(&file, &period).unwrap();
    let within =
        |profile: &Profile| numbers(profile, "work").into_iter().filter(|n| (10_001..20_000).contains(n)).count();
    assert_eq!(within(&part), 9_999);
    assert!(numbers(&part, "work").iter().all(|n| (10_000..=20_000).contains(n)));
    assert_eq!(part.events().filter(|event| event.name().starts_with("whole")).count(), 2);
    assert_eq!(part.warnings(), [""; 0]);
}

#[test]
fn snapshots_and_the_stop_have_what_went_to_the_disk() {
    let program = Program::new(|_| {
        let tracer = HostTracer::start(Options::default().persist("logs")).unwrap();
        let beside = HostTracer::start(Options::default()).unwrap();
        trace_me!("open");
        for n in 0..50_000 {
            trace_me!("work", n);
        }
        thread::sleep(Duration::from_millis(200));
        for profile in [tracer.snapshot(), tracer.stop(), beside.stop()] {
            assert!(numbers(&profile, "work").into_iter().eq(0..50_000));
            assert_eq!(open_events(&profile), ["open"]);
        }
        ready();
    });
    program.start("", &[]).finish();
    let profile = program.load("logs");
    assert!(numbers(&profile, "work").into_iter().eq(0..50_000));
    assert_warns(&profile, "1 scope was still open");
}

#[test]
#[cfg_attr(not(linux), ignore = "only Linux keeps a recording's last second")]
fn a_period_of_a_killed_process_has_the_ranges_that_were_recorded_long_after_it() {
    let program = Program::new(|_| {
        let _tracer = HostTracer::start(Options::default().persist("logs")).unwrap();
        let start = std::time::Instant::now();
        thread::sleep(Duration::from_millis(40));
        for n in 0..10_000 {
            trace_me!("later", n);
        }
        for n in (0..30_000_u64).rev() {
            let at = |ns: u64| start + Duration::from_nanos(1000 * n + ns);
            traceme::trace_range!(at(0)..at(200), "work", n);
        }
        crate::support::hang();
    });
    program.start("", &[]).kill();
    let whole = program.load("logs");
    assert!(numbers(&whole, "work").into_iter().eq(0..30_000));
    let before = |n| Duration::from_nanos(whole.events().nth(n).unwrap().start_ps() as u64 / 1000 - 400);
    let period = Period::default().since(before(10_000)).until(before(20_000));
    let part = Profile::load_period(program.file("logs"), &period).unwrap();
    assert!(numbers(&part, "work").into_iter().eq(10_000..20_000));
    assert_eq!((part.events().len(), part.overwritten()), (10_000, 0));
}
