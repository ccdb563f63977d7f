//! With every kind of event, the peak from start to save is at most three times the limit.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use traceme::{
    HostTracer, Link, Options, threadpool, trace_counter, trace_guard, trace_instant, trace_me, trace_range,
    trace_span, trace_step, trace_task, watch,
};

use crate::child::alone;
use crate::{MIB, accounted, kept, peak_of};

/// `.ci/long` raises it.
fn limit() -> usize {
    std::env::var("TRACEME_TEST_MIB").map_or(14, |mib| mib.parse().unwrap()) * MIB
}

/// A round records `events` that take at least `bytes`, and is given its number.
fn check_with(options: Options, limit: usize, events: usize, bytes: usize, round: fn(usize)) {
    alone(move || {
        let directory = tempfile::tempdir().unwrap();
        let rounds = limit / bytes * 9 / 8;
        let (profile, peak) = peak_of(|| {
            let tracer = HostTracer::start(options.memory_limit(limit)).unwrap();
            for i in 0..rounds {
                round(i);
            }
            let profile = tracer.stop();
            profile.save(directory.path().join("run.xplane.pb")).unwrap();
            profile
        });
        assert!(peak <= 3 * limit, "{peak} bytes under a limit of {limit}");
        assert_eq!(accounted(&profile), rounds * events);
        assert!(kept(&profile) > rounds * events / 12, "only {} events were kept", kept(&profile));
    });
}

fn check(events: usize, bytes: usize, round: fn(usize)) {
    check_with(Options::default(), limit(), events, bytes, round);
}

fn run(future: impl Future) {
    let mut future = pin!(future);
    while future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {}
}

async fn pause() {
    let mut polls = 0;
    poll_fn(|_| {
        polls += 1;
        if polls == 1 { Poll::Pending } else { Poll::Ready(()) }
    })
    .await;
}

fn request(id: usize) {
    run(trace_task!(step: id, "request").wrap(async { trace_task!("query").wrap(pause()).await }));
}

#[test]
fn scopes() {
    check(1, 24, |_| trace_guard!("scope").end());
}

#[test]
fn arguments() {
    check(1, 56, |i| trace_guard!("scope", i, j = 2, text = "same").end());
}

/// A moment of the capture in which it is first called.
fn at(ns: usize) -> Instant {
    static FIRST: LazyLock<Instant> = LazyLock::new(Instant::now);
    *FIRST + Duration::from_nanos(ns as u64)
}

#[test]
fn ranges() {
    check(1, 40, |i| trace_range!(at(i)..at(i + 1), "range"));
}

#[test]
fn ranges_that_all_overlap() {
    check(1, 80, |i| trace_range!(at(i)..at(i + 1_000_000), "range", i, a = 1, b = 2, c = 3, d = 4));
}

#[test]
fn ranges_on_distinct_tracks() {
    check(1, 64, |i| trace_range!(track: format!("track {i}"), at(i)..at(i + 1), "range"));
}

#[test]
fn late_arguments() {
    check(1, 72, |i| _ = trace_guard!("scope").arg("i", i));
}

#[test]
fn distinct_names() {
    check(1, 40, |i| trace_guard!(format!("name {i}")).end());
}

#[test]
fn formatted_names() {
    check(1, 64, |i| trace_guard!(format_args!("name {i}")).end());
}

#[test]
fn long_texts() {
    check(1, 2000, |i| trace_instant!("instant", text = format!("{i:2000}")));
}

#[test]
fn bytes() {
    check(1, 40, |i| trace_instant!("instant", bytes = i.to_le_bytes()));
}

#[test]
fn counters() {
    check(1, 32, |i| trace_counter!("counter", i));
}

#[test]
fn steps() {
    check(1, 40, |i| trace_guard!(step: i, "step").end());
}

#[test]
fn unnumbered_steps_in_scopes() {
    check(2, 56, |_| {
        trace_me!("outer");
        trace_step!("step");
    });
}

#[test]
fn links() {
    check(2, 64, |_| {
        let link = Link::new();
        trace_instant!(produces: link, "send");
        trace_instant!(consumes: link, "receive");
    });
}

#[test]
fn lists_of_links() {
    check(101, 4800, |_| {
        let links = [(); 100].map(|()| Link::new());
        for link in links {
            trace_instant!(produces: link, "send");
        }
        trace_me!(consumes: links, "batch");
    });
}

#[test]
fn long_lists_of_one_link() {
    check(2, 16_000, |i| {
        let links = (0..1000).map(|_| Link::from_id(u64::MAX - i as u64));
        trace_instant!(produces: Link::from_id(u64::MAX - i as u64), "send");
        trace_me!(consumes: links, "batch");
    });
}

#[test]
fn wakes() {
    check(3, 104, |_| {
        run(trace_task!("task").wrap(poll_fn(|context| {
            context.waker().wake_by_ref();
            Poll::Ready(())
        })));
    });
}

#[test]
fn jobs() {
    check(2, 64, |_| threadpool::record().run(|| ()));
}

#[test]
fn spans_in_steps() {
    check(5, 200, |i| {
        trace_step!("step", i);
        drop([trace_span!("a"), trace_span!("b"), trace_span!("c"), trace_span!("d")]);
    });
}

#[test]
fn spans_that_overlap() {
    check(10_000, 400_000, |_| drop((0..10_000).map(|_| trace_span!("span")).collect::<Vec<_>>()));
}

/// Below this limit, the open spans that are always kept may take more.
#[test]
fn spans_that_never_end() {
    check_with(Options::default(), limit().max(40 * MIB), 1, 128, |_| std::mem::forget(trace_span!("span")));
}

#[test]
fn activities() {
    check(1, 48, |i| watch!("activity", i).end());
}

#[test]
fn tasks_that_are_steps() {
    check(6, 240, request);
}

#[test]
fn tasks_in_a_ring() {
    check_with(Options::default().keep_latest(true), limit(), 6, 240, request);
}

#[test]
fn isolated_scopes() {
    check_with(Options::default().isolated(true), limit(), 1, 24, |_| trace_guard!("scope").end());
}

#[test]
fn isolated_links() {
    check_with(Options::default().isolated(true), limit(), 1, 32, |_| trace_instant!(produces: Link::new(), "send"));
}

#[test]
fn isolated_guards_that_never_end() {
    check_with(Options::default().isolated(true), limit(), 1, 24, |_| std::mem::forget(trace_guard!("scope")));
}

#[test]
fn an_isolated_capture_loses_nothing_to_the_cost_of_other_threads_events() {
    alone(|| {
        let (profile, peak) = peak_of(|| {
            let tracer = HostTracer::start(Options::default().isolated(true).memory_limit(limit())).unwrap();
            trace_instant!("first");
            let others_work = || {
                for _ in 0..limit() / 48 {
                    trace_span!("other").end();
                }
            };
            thread::spawn(others_work).join().unwrap();
            trace_instant!("last");
            tracer.stop()
        });
        assert!(peak <= 3 * limit(), "{peak}");
        assert_eq!((kept(&profile), profile.dropped()), (2, 0));
    });
}

#[test]
fn guards_out_of_order() {
    check(2, 48, |_| drop((trace_guard!("first"), trace_guard!("second"))));
}

#[test]
fn guards_that_never_end() {
    check(1, 24, |_| std::mem::forget(trace_guard!("scope")));
}

#[test]
fn short_lived_threads() {
    check(500, 12_000, |_| {
        let work = || {
            for _ in 0..500 {
                trace_instant!("instant");
            }
        };
        thread::spawn(work).join().unwrap();
    });
}

#[test]
fn a_step_that_loses_events_to_the_peak_is_marked_and_the_others_are_whole() {
    alone(|| {
        for is_ring in [false, true] {
            let tracer = HostTracer::start(Options::default().memory_limit(8 * MIB).keep_latest(is_ring)).unwrap();
            let whole_run = trace_span!("whole run");
            for step in 0..150 {
                trace_step!("step", step);
                for _ in 0..1000 {
                    trace_span!("span").end();
                }
            }
            whole_run.end();
            let profile = tracer.stop();
            assert!(
                profile.dropped() + profile.overwritten() > 0,
                "all of it fits in the buffers, but not in the peak"
            );
            assert_eq!(accounted(&profile), 1 + 150 * 1001);
            assert!(profile.events().any(|event| event.name() == "whole run" && !event.is_unfinished()));
            for step in profile.steps().filter(|step| !step.is_partial()) {
                assert_eq!(step.events().filter(|event| event.name() == "span").count(), 1000, "{step:?}");
            }
            let kept_end = if is_ring { "step 149" } else { "step 0" };
            assert!(profile.steps().any(|step| step.name() == kept_end));
        }
    });
}
