//! When a span is recorded, and on which thread.

use std::sync::Barrier;

use traceme::tracing::layer;
use traceme::{HostTracer, Options, Value, trace_instant, trace_me};
use tracing::{Level, debug_span, error_span, info, info_span, trace_span, warn_span};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

use crate::support::{
    assert_grows_less_than, assert_tree, capture, capture_with, contains, named, on_thread, on_threads, only,
};
use crate::{child, enter_on, with_layer};

#[test]
fn a_span_is_timed_from_each_enter_to_its_exit() {
    with_layer(layer(), || {
        let profile = capture(|| {
            let span = info_span!("span");
            let _never_entered = info_span!("never entered");
            trace_instant!("created");
            span.in_scope(|| {
                trace_me!("native");
                span.in_scope(|| ());
            });
            trace_instant!("between");
            span.in_scope(|| ());
            trace_instant!("not yet closed");
        });
        assert_tree(
            &profile,
            "
            test:
              created
              span
                native
                  span
              between
              span
              not yet closed",
        );
    });
}

#[test]
fn an_event_is_an_instant() {
    with_layer(layer(), || {
        info!(name: "too early", "no capture yet");
        let profile = capture(|| info_span!("span").in_scope(|| info!(name: "miss", rows = 3, "cache {}", "miss")));
        assert_tree(
            &profile,
            "\ntest:\n  span\n    miss message=cache miss rows=3 level=INFO target=tracing_layer::spans",
        );
        assert_eq!(only(&profile, "miss").duration_ps(), 0);
    });
}

fn every_level() -> Vec<String> {
    let profile = capture(|| {
        for span in [trace_span!("t"), debug_span!("d"), info_span!("i"), warn_span!("w"), error_span!("e")] {
            span.in_scope(|| ());
        }
        tracing::event!(name: "event", Level::TRACE, {});
    });
    profile.events().map(|event| event.name().into()).collect()
}

#[test]
fn spans_of_every_level_are_recorded_by_default() {
    with_layer(layer(), || assert_eq!(every_level(), ["t", "d", "i", "w", "e"]));
}

#[test]
fn a_filter_applies_as_to_any_layer() {
    child::alone(|| {
        tracing_subscriber::registry().with(layer().with_filter(LevelFilter::INFO)).init();
        assert_eq!(every_level(), ["i", "w", "e"]);
    });
}

#[test]
fn a_span_made_before_a_capture_is_recorded_in_each_with_its_fields() {
    with_layer(layer(), || {
        let span = info_span!("linear", rows = 4, device = "cpu");
        span.in_scope(|| ());
        for _ in 0..2 {
            assert_tree(&capture(|| span.in_scope(|| ())), "\ntest:\n  linear rows=4 device=cpu");
        }
    });
}

#[test]
fn a_span_entered_at_stop_is_cut_and_leaves_the_next_capture_alone() {
    with_layer(layer().step("outer"), || {
        let tracer = HostTracer::start(Options::default()).unwrap();
        let outer = info_span!("outer").entered();
        let child = info_span!("child");
        assert!(only(&tracer.stop(), "outer").is_unfinished());
        let profile = capture(|| {
            child.in_scope(|| drop(outer));
        });
        assert_tree(&profile, "\ntest:\n  child");
        assert_eq!(profile.steps().len(), 0);
        assert_eq!(only(&profile, "child").arg("_c"), None);
    });
}

#[test]
fn one_span_is_entered_on_several_threads_at_once() {
    const THREADS: usize = 4;

    with_layer(layer(), || {
        let span = info_span!("shared");
        let all_inside = Barrier::new(THREADS);
        let work = || {
            for _ in 0..100 {
                trace_me!("around");
                let _entered = span.enter();
                all_inside.wait();
                trace_instant!("inside");
            }
        };
        let profile = capture(|| on_threads(THREADS, work));
        assert_eq!(named(&profile, "shared").count(), 100 * THREADS);
        for inside in named(&profile, "inside") {
            let shared = inside.parent().unwrap();
            assert_eq!((shared.name(), shared.parent().unwrap().name()), ("shared", "around"));
        }
    });
}

#[test]
fn a_span_is_exited_on_another_thread() {
    with_layer(layer(), || {
        let span = info_span!("moved");
        let profile = capture(|| {
            span.with_subscriber(|(id, subscriber)| subscriber.enter(id));
            let moved = span.clone();
            on_thread("other", move || {
                trace_instant!("before");
                moved.with_subscriber(|(id, subscriber)| subscriber.exit(id));
                trace_instant!("after");
            });
            info_span!("next").in_scope(|| ());
        });
        let moved = only(&profile, "moved");
        assert_eq!(moved.thread(), "test");
        assert!(!moved.is_unfinished());
        assert!(contains(moved, only(&profile, "before")));
        assert!(moved.end_ps() < only(&profile, "after").start_ps());
        assert_eq!(only(&profile, "next").parent(), None);
    });
}

#[test]
fn spans_exited_out_of_order_keep_their_own_times() {
    with_layer(layer(), || {
        let profile = capture(|| {
            let first = info_span!("first").entered();
            let second = info_span!("second").entered();
            drop(first);
            drop(second);
        });
        let first = only(&profile, "first");
        let second = only(&profile, "second");
        assert!(second.start_ps() < first.end_ps() && first.end_ps() < second.end_ps());
    });
}

#[test]
fn at_the_memory_limit_every_entry_is_kept_or_counted() {
    with_layer(layer(), || {
        let work = || {
            for _ in 0..100_000 {
                info_span!("span").in_scope(|| ());
            }
        };
        let profile = capture_with(Options::default().memory_limit(1 << 20), work);
        assert!(profile.dropped() > 0);
        assert_eq!(profile.events().len() as u64 + profile.dropped(), 100_000);
    });
}

#[test]
fn memory_does_not_grow_with_the_number_of_spans() {
    with_layer(layer().global_step("frame").async_step("request"), || {
        let lasting = info_span!("lasting", text = "");
        let work = |frames: u64| {
            for index in 0..frames {
                let _frame = info_span!("frame", index).entered();
                let first = info_span!("first", text = "some text").entered();
                let second = lasting.enter();
                lasting.record("text", "some text that is recorded again and again");
                drop(first);
                drop(second);
                info_span!("request").in_scope(|| info!("an event"));
            }
        };
        work(1000);
        assert_grows_less_than(1 << 20, || work(100_000));
        // Samples of stacks and their unwind tables grow too, up to limits of their own.
        let ring = Options::default().memory_limit(1 << 20).keep_latest(true).thread_states(false);
        let profile = capture_with(ring, || {
            work(10_000);
            assert_grows_less_than(1 << 20, || work(100_000));
            enter_on("last", &info_span!("last", done = true));
        });
        assert_eq!(only(&profile, "last").arg("done"), Some(Value::Bool(true)));
    });
}

#[test]
fn many_spans_are_alive_at_once() {
    with_layer(layer(), || {
        let spans: Vec<_> = (0..5000).map(|index| info_span!("span", index)).collect();
        let profile = capture(|| {
            for span in spans {
                span.in_scope(|| ());
            }
        });
        assert_eq!(profile.events().len(), 5000);
        for (index, event) in profile.events().enumerate() {
            assert_eq!(event.arg("index"), Some(Value::Int(index as i64)));
        }
    });
}

#[cfg(posix)]
#[test]
#[allow(unsafe_code)]
fn the_child_of_a_fork_beside_a_busy_thread_never_hangs() {
    with_layer(layer().global_step("frame"), || {
        let _tracer = traceme::HostTracer::start(traceme::Options::default().keep_latest(true).memory_limit(1 << 20));
        let shared = tracing::info_span!("frame");
        let work = move || shared.in_scope(|| tracing::info_span!("inner").in_scope(|| ()));
        work();
        let others_work = work.clone();
        std::thread::spawn(move || {
            loop {
                others_work();
            }
        });
        for _ in 0..60 {
            let mut status = -1;
            // SAFETY: the child only traces, with an allocator that is safe to use after `fork`, and leaves by `_exit`.
            unsafe {
                let child = libc::fork();
                if child == 0 {
                    libc::alarm(30);
                    work();
                    libc::_exit(0);
                }
                assert_eq!(libc::waitpid(child, &mut status, 0), child);
            }
            assert_eq!(status, 0);
        }
    });
}
