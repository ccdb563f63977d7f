//! Spans, tasks and activities that stay open for long, or for ever.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use traceme::{EventKind, HostTracer, Options, trace_guard, trace_me, trace_span, trace_task, watch};

use crate::child::alone;
use crate::support::*;

const MIB: usize = 1 << 20;

fn ring(bytes: usize) -> HostTracer {
    HostTracer::start(Options::default().keep_latest(true).memory_limit(bytes)).unwrap()
}

/// Each takes 32 bytes.
fn spin(count: usize) {
    for i in 0..count {
        trace_guard!("spin", i).end();
    }
}

/// Pending at its first poll.
async fn pause() {
    let mut polls = 0;
    poll_fn(|_| {
        polls += 1;
        if polls == 1 { Poll::Pending } else { Poll::Ready(()) }
    })
    .await;
}

fn poll_all(tasks: &mut [Pin<Box<impl Future>>]) {
    for task in tasks {
        let _ = task.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    }
}

#[test]
fn a_hundred_thousand_open_spans_tasks_and_activities_leave_the_ring_to_the_latest_events() {
    alone(|| {
        let tracer = ring(MIB);
        let mut open = Vec::new();
        for i in 0..34_000 {
            open.push((trace_span!("span", i), trace_task!("task", i), watch!("activity", i)));
            spin(20);
        }
        spin(100_000);
        let profile = tracer.stop();

        assert_eq!(profile.dropped(), 0);
        let latest: Vec<i64> = named(&profile, "spin").map(|event| number(event, "i")).collect();
        assert!(latest.len() > MIB / 32 * 3 / 4, "only {} scopes were kept", latest.len());
        let first_kept = 100_000 - latest.len() as i64;
        assert!(latest.into_iter().eq(first_kept..100_000));
        for name in ["span", "task", "activity"] {
            let mut numbers: Vec<i64> = named(&profile, name).map(|event| number(event, "i")).collect();
            numbers.sort_unstable();
            assert!(numbers.into_iter().eq(0..34_000), "{name}");
            assert!(named(&profile, name).all(|event| event.is_unfinished()));
        }
    });
}

#[test]
fn tasks_that_outlast_the_ring_stay_steps_with_their_polls_and_children() {
    alone(|| {
        let tracer = ring(MIB);
        let request = |id: u64| {
            let query = async move {
                pause().await;
                trace_me!("reply", id);
            };
            Box::pin(trace_task!(step: id, "request").wrap(async move { trace_task!("query").wrap(query).await }))
        };
        let mut tasks: Vec<_> = (0..1000).map(request).collect();
        poll_all(&mut tasks);
        spin(200_000);
        poll_all(&mut tasks);
        let profile = tracer.stop();

        assert!(profile.overwritten() > 0);
        assert_eq!(profile.steps().len(), 1000);
        for step in profile.steps() {
            assert!(step.is_partial() && !step.root().is_unfinished(), "{step:?}");
            let count = |name, kind| step.events().filter(|event| event.name() == name && event.kind() == kind).count();
            assert_eq!(count("request", EventKind::Poll), 1);
            assert_eq!(count("query", EventKind::Poll), 1);
            assert_eq!(count("query", EventKind::Task), 1);
            assert_eq!(count("reply", EventKind::Scope), 1);
        }
        for reply in named(&profile, "reply") {
            assert_eq!(step_name(reply).unwrap(), format!("request {}", number(reply, "id")));
        }
    });
}

#[test]
fn a_snapshot_has_every_span_though_they_end_while_it_is_taken() {
    alone(|| {
        let tracer = HostTracer::start(Options::default()).unwrap();
        let spans: Vec<_> = (0..100_000).map(|_| trace_span!("span")).collect();
        let ending = std::thread::spawn(move || {
            for span in spans.into_iter().rev() {
                span.end();
            }
        });
        assert_eq!(named(&tracer.snapshot(), "span").count(), 100_000);
        ending.join().unwrap();
    });
}

#[test]
fn a_scope_that_outlasts_the_ring_keeps_the_last_value_of_each_argument() {
    alone(|| {
        let tracer = ring(MIB);
        let mut scope = trace_guard!("serve", state = "starting");
        spin(10_000);
        for requests in 0..500 {
            scope.arg("requests", requests);
        }
        scope.arg("state", "ready");
        spin(300_000);
        assert!(tree(&tracer.snapshot()).starts_with("test:\n  serve state=ready requests=499 (unfinished)\n"));
    });
}

#[test]
fn captures_that_leak_spans_and_activities_leave_memory_level() {
    alone(|| {
        let leaky_capture = || {
            let tracer = HostTracer::start(Options::default().memory_limit(16 * MIB)).unwrap();
            for _ in 0..250 {
                std::mem::forget(watch!("leaked"));
                std::mem::forget(trace_span!("leaked"));
                trace_me!("padding", bytes = [0_u8; 60_000]);
            }
            drop(tracer);
        };
        leaky_capture();
        assert_grows_less_than(4 * MIB, || {
            for _ in 0..30 {
                leaky_capture();
            }
        });
    });
}
