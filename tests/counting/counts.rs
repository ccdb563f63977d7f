//! Exact counts, in every kind of event and of capture.

use std::pin::pin;
use std::task::{Context, Waker};
use std::{fmt, thread};

use traceme::stats::{HostSteps, StepTable};
use traceme::{HostTracer, Options, Profile, threadpool, trace_guard, trace_me, trace_step, trace_task, trace_wait};

use crate::child;
use crate::support::{allocate, allocations, pause, start};

fn nested() {
    trace_me!("outer", rows = 7);
    allocate(1);
    {
        trace_me!(level: 3, "detail");
        allocate(20);
    }
    {
        trace_wait!("quiet");
    }
    allocate(300);
}

fn step_allocations(profile: &Profile) -> Vec<Option<u64>> {
    let table = StepTable::new(vec![HostSteps::of("host", profile)]);
    table.shared.iter().map(|row| row.hosts[0].allocations).collect()
}

/// Polls it to its end, each time on a new thread.
fn poll_on_threads(future: impl Future + Send) {
    let mut future = pin!(future);
    let mut poll = || future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();
    while !thread::scope(|scope| scope.spawn(&mut poll).join().unwrap()) {}
}

#[test]
fn a_scope_has_all_that_was_allocated_in_it_in_each_capture() {
    child::alone(|| {
        let coarse = start();
        let fine = HostTracer::start(Options::default().level(3)).unwrap();
        let ring = HostTracer::start(Options::default().keep_latest(true)).unwrap();
        nested();
        let fine = fine.stop();
        assert_eq!([allocations(&fine, "detail"), allocations(&fine, "quiet")], [Some(20), Some(0)]);
        for profile in [ring.snapshot(), coarse.stop(), fine] {
            assert_eq!(allocations(&profile, "outer"), Some(321));
            assert_eq!(profile.events().next().unwrap().args().count(), 1);
        }
    });
}

#[test]
fn counts_hold_in_a_ring_that_has_wrapped_and_in_a_saved_file() {
    child::alone(|| {
        let ring = HostTracer::start(Options::default().keep_latest(true).memory_limit(1 << 20)).unwrap();
        for _ in 0..100_000 {
            trace_me!("op");
            allocate(2);
        }
        let profile = ring.stop();
        assert!(profile.overwritten() > 0);
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("ring.xplane.pb");
        profile.save(&path).unwrap();
        assert_eq!(allocations(&Profile::load(&path).unwrap(), "op"), Some(2 * profile.events().len() as u64));
    });
}

#[test]
fn counts_hold_at_any_depth_and_in_any_order_of_ending() {
    fn recurse(depth: usize) {
        trace_me!("level");
        if depth > 1 { recurse(depth - 1) } else { allocate(1) }
    }

    child::alone(|| {
        let tracer = start();
        recurse(200);
        let first = trace_guard!("first");
        allocate(1);
        let second = trace_guard!("second");
        allocate(20);
        drop(first);
        allocate(300);
        drop(second);
        let _open = trace_guard!("open");
        allocate(1);
        let profile = tracer.stop();
        let counts = ["level", "first", "second", "open"].map(|op| allocations(&profile, op));
        assert_eq!(counts, [Some(200), Some(21), Some(320), None]);
    });
}

#[test]
fn a_task_has_its_polls_and_a_step_its_jobs_on_any_thread() {
    child::alone(|| {
        let tracer = start();
        let (task, job) = {
            trace_step!("request", 1);
            allocate(1);
            let task = trace_task!("fetch").wrap(async {
                allocate(20);
                let inner = async {
                    pause().await;
                    allocate(300);
                };
                trace_task!("inner").wrap(inner).await;
            });
            (task, threadpool::record())
        };
        poll_on_threads(task);
        {
            trace_step!("request", 2);
            job.run(|| allocate(4000));
        }
        let profile = tracer.stop();
        let counts = ["fetch", "inner", "ThreadpoolListener::Region"].map(|op| allocations(&profile, op));
        assert_eq!(counts, [Some(320), Some(300), Some(4000)]);
        assert_eq!(step_allocations(&profile), [Some(4321), Some(0)]);
    });
}

#[test]
fn what_tracing_itself_allocates_does_not_count() {
    struct Costly;

    impl fmt::Display for Costly {
        fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str(&"text".repeat(3))
        }
    }

    child::alone(|| {
        let tracer = start();
        let options = Options::default();
        {
            trace_me!("outer");
            trace_guard!("formats", value = %Costly).arg("later", format_args!("{Costly}"));
            traceme::annotation::set_enabled(true);
            traceme::annotate!("label");
            let other = HostTracer::start(options).unwrap();
            drop(other.snapshot());
            drop(other.stop());
        }
        assert_eq!(allocations(&tracer.stop(), "outer"), Some(0));
    });
}

#[cfg(feature = "tracing")]
#[test]
fn spans_of_tracing_have_counts_without_the_layers_own() {
    use tracing::{Instrument, info, info_span};
    use tracing_subscriber::prelude::*;

    child::alone(|| {
        tracing_subscriber::registry().with(traceme::tracing::layer()).init();
        // The registry allocates for a thread's first span, and that is not traceme's doing.
        info_span!("warm").in_scope(|| info_span!("up").in_scope(|| ()));
        let tracer = start();
        info_span!("call").in_scope(|| {
            allocate(1);
            info!(text = "of an event");
            info_span!("inner", text = "of a span").in_scope(|| allocate(20));
        });
        let future = async {
            allocate(300);
            pause().await;
            allocate(4000);
        };
        poll_on_threads(future.instrument(info_span!("future")));
        let profile = tracer.stop();
        assert_eq!(["call", "inner", "future"].map(|op| allocations(&profile, op)), [Some(21), Some(20), Some(4300)]);
    });
}
