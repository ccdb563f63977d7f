//! Memory that keeps growing is charged to its op, and other memory to none.

use std::hint::black_box;
use std::path::Path;
use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::thread;
use std::time::{Duration, Instant};

use traceme::{HostTracer, Options, Profile, trace_me, trace_task};

use crate::child;
use crate::support::{allocate, allocations, start};

const MIB: usize = 1 << 20;
const ROUNDS: u32 = 100;
const ROUND: Duration = Duration::from_millis(20);

/// Leaks 1 MiB in blocks far smaller than a sample.
fn leak() {
    for _ in 0..256 {
        black_box(Vec::<u8>::with_capacity(4096).leak());
    }
}

/// They keep to a timetable, so that memory grows evenly even if the thread loses its core for a while.
fn rounds(mut round: impl FnMut(u32)) {
    let started = Instant::now();
    for number in 0..ROUNDS {
        thread::sleep((ROUND * number).saturating_sub(started.elapsed()));
        round(number);
    }
}

/// The standard error is at most 5%, and under 1% where the leak is all that its thread allocates.
#[track_caller]
fn assert_only_leak(profile: &Profile, op: &str) {
    let summary = profile.summary();
    let [memory] = &summary.hosts[0].growing_memory[..] else { panic!("not one leak in\n{summary}") };
    assert_eq!(memory.op, op);
    assert!((80 * MIB..=120 * MIB).contains(&(memory.grown_bytes as usize)), "{memory:?}");
    assert!(summary.to_string().contains(&format!("Memory allocated in \"{op}\" keeps growing")), "{summary}");
}

fn parse_and_remember() {
    {
        trace_me!("parse");
        allocate(3);
    }
    trace_me!("remember");
    leak();
}

fn load_only_file(directory: &Path, extension: &str) -> Profile {
    let mut path = directory.to_owned();
    while path.is_dir() {
        let mut entries = path.read_dir().unwrap().map(|entry| entry.unwrap().path());
        path = entries.find(|entry| entry.is_dir() || entry.extension().is_some_and(|end| end == extension)).unwrap();
    }
    Profile::load(path).unwrap()
}

#[test]
fn a_leak_is_told_from_memory_that_is_freed_or_has_levelled_off() {
    child::alone(|| {
        let (sender, blocks) = mpsc::sync_channel::<Vec<u8>>(0);
        let consumer = thread::spawn(move || blocks.iter().for_each(drop));
        let tracer = start();
        let mut cache = Vec::new();
        rounds(|number| {
            trace_me!("request");
            {
                trace_me!("remember");
                leak();
            }
            {
                trace_me!("grow and free");
                black_box(Vec::<u8>::with_capacity(MIB / 2)).reserve_exact(MIB);
            }
            {
                trace_me!("hand over");
                sender.send(Vec::with_capacity(MIB)).unwrap();
            }
            trace_me!("warm up");
            cache.extend((number < ROUNDS / 5).then(|| Vec::<u8>::with_capacity(2 * MIB)));
        });
        let profile = tracer.stop();
        assert_only_leak(&profile, "remember");
        #[cfg(feature = "export")]
        {
            let report = traceme::export::Report::of(&profile);
            assert!(report.findings().iter().any(|finding| finding.contains("\"remember\" keeps growing")));
            assert!(report.to_html().contains("memory held by"));
        }
        drop(sender);
        consumer.join().unwrap();
    });
}

#[test]
fn a_block_that_keeps_being_grown_counts_once_under_a_run_time_name() {
    child::alone(|| {
        let tracer = start();
        let mut log = Vec::<u8>::new();
        rounds(|number| {
            trace_me!(black_box("append"));
            log.reserve_exact((number as usize + 1) * MIB);
        });
        assert_only_leak(&tracer.stop(), "append");
    });
}

#[test]
fn a_leak_in_a_task_is_the_tasks() {
    child::alone(|| {
        let tracer = start();
        rounds(|_| {
            let task = pin!(trace_task!("session").wrap(async { leak() }));
            assert!(task.poll(&mut Context::from_waker(Waker::noop())).is_ready());
        });
        assert_only_leak(&tracer.stop(), "session");
    });
}

#[cfg(feature = "tracing")]
#[test]
fn a_leak_in_a_span_of_tracing_is_the_spans() {
    use tracing_subscriber::prelude::*;

    child::alone(|| {
        tracing_subscriber::registry().with(traceme::tracing::layer()).init();
        let tracer = start();
        // One that another thread exits must not be taken for the scope that this thread is in.
        let outer = tracing::info_span!("handler");
        rounds(|_| {
            let _in_outer = outer.enter();
            let moved = tracing::info_span!("moved");
            moved.with_subscriber(|(id, dispatch)| {
                dispatch.enter(id);
                thread::scope(|scope| _ = scope.spawn(|| dispatch.exit(id)));
            });
            leak();
        });
        assert_only_leak(&tracer.stop(), "handler");
    });
}

#[test]
fn a_copy_of_a_ring_tells_a_leak_whose_scopes_it_has_overwritten() {
    child::alone(|| {
        let ring = HostTracer::start(Options::default().keep_latest(true).memory_limit(MIB)).unwrap();
        let noise = |scopes| {
            for _ in 0..scopes {
                trace_me!("noise");
            }
        };
        rounds(|_| {
            {
                trace_me!("remember");
                leak();
            }
            noise(1000);
        });
        noise(50_000);
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("dump.xplane.pb");
        ring.snapshot().save(&path).unwrap();
        let profile = Profile::load(&path).unwrap();
        assert!(profile.events().all(|event| event.name() == "noise"));
        assert_only_leak(&profile, "remember");
    });
}

#[test]
fn a_dump_has_counts_and_the_leak() {
    child::observe(
        |directory| {
            let _ring = HostTracer::start(Options::default().keep_latest(true)).unwrap();
            let dumps = traceme::Dumps::new(directory).unwrap();
            rounds(|_| parse_and_remember());
            dumps.save().unwrap();
        },
        |status, _, directory| {
            assert!(status.success());
            let profile = load_only_file(directory, "pb");
            assert_eq!(allocations(&profile, "parse"), Some(300));
            assert_only_leak(&profile, "remember");
        },
    );
}

#[test]
fn a_killed_process_leaves_its_counts_and_its_leak() {
    child::observe(
        |directory| {
            let _tracer = HostTracer::start(Options::default().persist(directory)).unwrap();
            rounds(|_| parse_and_remember());
            // Readings are saved once a second.
            thread::sleep(Duration::from_secs(3));
            // SAFETY: it only sends a signal to this process.
            unsafe { libc::raise(libc::SIGKILL) };
        },
        |status, _, directory| {
            assert_eq!(status.code(), None);
            let profile = load_only_file(directory, "traceme");
            assert_eq!(allocations(&profile, "parse"), Some(300));
            assert_only_leak(&profile, "remember");
        },
    );
}
