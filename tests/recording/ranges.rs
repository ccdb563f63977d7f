//! Events whose times are given afterwards.

use std::time::{Duration, Instant};

use traceme::{HostTracer, Link, Options, threadpool, trace_me, trace_range, trace_step};

use crate::child::alone;
use crate::dumps::{load, recorder, runs, with_dumps};
use crate::support::*;

/// Lets time pass, and gives the moment of each of its first thousand microseconds.
fn past() -> impl Fn(u64) -> Instant + Copy {
    let origin = Instant::now();
    std::thread::sleep(Duration::from_millis(2));
    move |us| origin + Duration::from_micros(us)
}

#[test]
fn ranges_nest_by_time_on_their_track_in_whatever_order_they_come() {
    let profile = isolated(|| {
        let at = past();
        let (bytes, gpu) = (4096, 1);
        trace_range!(track: "gpu 0", at(300)..at(400), format_args!("kernel {}", 2));
        trace_range!(track: format_args!("gpu {gpu}"), at(150)..at(350), "other");
        trace_range!(track: "gpu 0", at(100)..at(300), String::from("copy"), bytes, shape = ?[2, 3]);
        trace_range!(level: 2, track: "gpu 0", at(100)..at(400), "batch", a = 1, b = 2, c = 3, d = 4, e = 5, f = 6);
        trace_range!(track: "gpu 0", level: 3, at(0)..at(500), "too detailed");
    });
    assert_tree(
        &profile,
        "
        gpu 0:
          batch a=1 b=2 c=3 d=4 e=5 f=6
            copy bytes=4096 shape=[2, 3]
            kernel 2
        gpu 1:
          other",
    );
    assert!(only(&profile, "copy").duration().abs_diff(Duration::from_micros(200)) < Duration::from_micros(1));
    assert!(profile.warnings().is_empty(), "{:?}", profile.warnings());
}

#[test]
fn a_batch_of_past_runs_falls_into_the_steps_that_were_open_at_their_times() {
    let profile = isolated(|| {
        let mut runs = Vec::new();
        for epoch in 0..200 {
            trace_step!("epoch", epoch);
            let start = Instant::now();
            {
                trace_me!("inner");
                std::thread::sleep(Duration::from_micros(5));
            }
            runs.push((epoch, start..Instant::now()));
        }
        trace_me!("flush");
        for (epoch, times) in runs.into_iter().rev() {
            trace_range!(times, "operator", epoch);
        }
    });
    assert_eq!(named(&profile, "operator").count(), 200);
    for (epoch, (operator, inner)) in named(&profile, "operator").zip(named(&profile, "inner")).enumerate() {
        assert_eq!(step_name(operator), Some(&*format!("epoch {epoch}")));
        assert_eq!(operator.thread_id(), inner.thread_id());
        assert!(contains(operator, inner) || contains(inner, operator));
    }
}

#[test]
fn ranges_take_steps_and_links() {
    let profile = isolated(|| {
        let (launched, copied) = (Link::new(), Link::new());
        {
            trace_step!("train", 7);
            trace_me!(produces: launched, "launch");
        }
        let at = past();
        trace_range!(consumes: copied, track: "gpu", at(300)..at(400), "kernel");
        trace_range!(track: "dma", consumes: launched, produces: copied, at(100)..at(200), "copy");
        trace_range!(track: "gpu", at(510)..at(520), "part");
        trace_range!(track: "gpu", step: 3, at(500)..at(600), "frame");
        trace_range!(track: "gpu", step: 4, at(550)..at(700), "frame");
    });
    assert_eq!(step_name(only(&profile, "copy")), Some("train 7"));
    assert_eq!(step_name(only(&profile, "kernel")), Some("train 7"));
    assert_eq!(step_name(only(&profile, "part")), Some("frame 3"));
    assert_eq!(profile.steps().map(|step| step.name()).collect::<Vec<_>>(), ["train 7", "frame 3", "frame 4"]);
}

#[test]
fn a_range_that_is_reversed_or_outside_is_counted_and_one_partly_inside_is_cut() {
    let before = past();
    let tracer = HostTracer::start(Options::default().isolated(true)).unwrap();
    let at = past();
    let next_year = at(0) + Duration::from_secs(365 * 24 * 3600);
    trace_range!(track: "t", at(200)..at(100), "reversed", text = %"late");
    trace_range!(track: "t", before(0)..before(100), "early");
    trace_range!(track: "t", next_year..next_year, "late");
    trace_range!(track: "t", step: 1, before(0)..at(100), "first");
    trace_range!(track: "t", step: 2, at(200)..at(300), "whole");
    trace_range!(track: "t", at(400)..next_year, "last");
    let profile = tracer.stop();

    assert!(profile.events().map(|event| event.name()).eq(["first", "whole", "last"]));
    assert_eq!(only(&profile, "first").start_ps(), 0);
    assert!(only(&profile, "last").is_unfinished());
    assert!(only(&profile, "last").duration() < Duration::from_secs(3600));
    assert!(profile.steps().map(|step| step.is_partial()).eq([true, false]));
    assert_eq!(profile.dropped(), 0);
    let expected = [
        "1 range was left out for having an end before the start",
        "2 ranges were left out as outside the capture",
        "1 scope was still open, and cut at the end of the trace",
    ];
    assert_eq!(profile.warnings(), expected);
}

#[test]
fn a_range_across_the_edge_of_a_scope_becomes_a_span_and_leaves_the_scope_in_place() {
    let profile = isolated(|| {
        let before = past();
        let inside = {
            trace_step!("epoch", 1);
            past()
        };
        let after = past();
        trace_range!(before(500)..inside(500), "into");
        trace_range!(inside(600)..after(500), "out of");
        trace_range!(inside(100)..inside(700), "within");
    });
    assert_eq!(only(&profile, "within").thread_id(), only(&profile, "epoch").thread_id());
    assert_eq!(only(&profile, "into").thread(), "spans 1");
    assert_eq!(only(&profile, "out of").thread(), "spans 1");
    assert_eq!(step_name(only(&profile, "into")), None);
    assert_eq!(step_name(only(&profile, "out of")), Some("epoch 1"));
    assert_eq!(step_name(only(&profile, "within")), Some("epoch 1"));
}

#[test]
fn threads_share_a_track_and_every_capture_has_it() {
    alone(|| {
        let tracers = [(); 3].map(|()| HostTracer::start(Options::default()).unwrap());
        let at = past();
        on_thread("first", move || trace_range!(track: "disk", at(200)..at(300), "read"));
        on_thread("second", move || trace_range!(track: "disk", at(100)..at(400), "request"));
        for tracer in tracers {
            assert_eq!(tree(&tracer.snapshot()), "disk:\n  request\n    read\n");
            assert_eq!(tree(&tracer.stop()), "disk:\n  request\n    read\n");
        }
    });
}

#[test]
fn an_isolated_capture_has_the_ranges_that_lie_in_its_jobs() {
    let profile = isolated(|| {
        trace_step!("query", 1);
        let ticket = threadpool::record();
        on_thread("worker", move || {
            let before = past();
            let region = ticket.start_region();
            trace_range!(before(400)..before(500), "another's");
            let inside = past();
            drop(region);
            trace_range!(inside(400)..inside(500), "ours");
        });
    });
    assert_eq!(step_name(only(&profile, "ours")), Some("query 1"));
    assert_eq!(named(&profile, "another's").count(), 0);
}

#[test]
fn a_ring_keeps_the_ranges_that_were_recorded_last_and_counts_the_others() {
    const RANGES: u64 = 100_000;
    alone(|| {
        let ring = recorder();
        let at = past();
        for n in 0..RANGES {
            // The later it is recorded, the earlier it ran.
            let end = at(1000) - Duration::from_nanos(5 * n);
            trace_range!(end - Duration::from_nanos(3)..end, "work", n);
        }
        let profile = ring.stop();
        assert!(profile.overwritten() > 0 && profile.dropped() == 0);
        let numbers = profile.events().map(|event| number(event, "n") as u64);
        assert!(numbers.eq((profile.overwritten()..RANGES).rev()));
    });
}

#[test]
fn a_slow_range_that_is_a_step_is_dumped_with_the_ranges_that_came_long_after_it() {
    with_dumps(|dumps, logdir| {
        let _recorder = recorder();
        let slow_steps = dumps.slow_step_options(Duration::from_millis(10)).only_the_step(true).start().unwrap();
        let start = Instant::now();
        let at = |ms| start + Duration::from_millis(ms);
        std::thread::sleep(Duration::from_millis(60));
        for _ in 0..10_000 {
            trace_me!("later");
        }
        trace_range!(track: "gpu", at(10)..at(15), "kernel");
        trace_range!(track: "gpu", step: 1, at(1)..at(2), "frame");
        trace_range!(track: "gpu", step: 2, at(8)..at(30), format_args!("frame"));
        drop(slow_steps);
        let profile = load(&runs(logdir, "_slow_step_dump")[0]);
        assert_eq!(tree(&profile), "gpu:\n  frame step_num=2\n    kernel\n");
    });
}

#[test]
fn a_dump_of_the_last_moments_has_a_range_that_was_recorded_before_its_time() {
    with_dumps(|dumps, _| {
        let _recorder = recorder();
        let now = Instant::now();
        trace_range!(now..now + Duration::from_secs(3600), "booked");
        for _ in 0..10_000 {
            trace_me!("old");
        }
        std::thread::sleep(Duration::from_millis(200));
        let path = dumps.last(Duration::from_millis(100)).save().unwrap().unwrap();
        assert_eq!(tree(&traceme::Profile::load(path).unwrap()), "test:\n  booked (unfinished)\n");
    });
}

#[cfg(feature = "analysis")]
#[test]
fn a_range_is_on_the_critical_path_of_the_step_that_it_falls_into() {
    let profile = isolated(|| {
        let at = {
            trace_step!("epoch", 1);
            past()
        };
        trace_range!(at(100)..at(900), "operator");
    });
    let paths = traceme::stats::CriticalPaths::of(&profile);
    let names: Vec<_> = paths.steps().next().unwrap().segments().map(|segment| segment.name).collect();
    assert_eq!(names, ["epoch", "operator", "epoch"]);
}
