//! Starting and stopping.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};
use std::{mem, thread};

use traceme::stats::{OpQuery, OpTable, Time};
use traceme::{HostTracer, Options, trace_guard, trace_instant, trace_me, trace_step};

use crate::child::alone;
use crate::support::*;

#[test]
fn open_scopes_are_cut_and_marked() {
    on_thread("test", || {
        let tracer = HostTracer::start(Options::default().isolated(true)).unwrap();
        trace_step!("step", 0);
        trace_guard!("op").end();
        trace_me!("op");
        let profile = tracer.stop();
        let expected = "
            test:
              step step_num=0 (unfinished)
                op
                op (unfinished)";
        assert_tree(&profile, expected);
        assert!(profile.warnings()[0].starts_with("2 scopes were still open"));
        let rows = OpTable::of(&profile, &OpQuery::default()).rows();
        let [step, op] = ["step", "op"].map(|name| rows.iter().find(|row| row.name == name).unwrap());
        assert_eq!((step.unfinished, step.p50, step.p99), (1, None, None));
        let finished = Some(Time::from_ps(named(&profile, "op").next().unwrap().duration_ps()));
        assert_eq!((op.count, op.unfinished, op.p50, op.p99), (2, 1, finished, finished));
    });
}

#[test]
fn a_leaked_guard_hides_nothing() {
    let profile = isolated(|| {
        for step in 0..2 {
            trace_step!("step", step);
            if step == 0 {
                mem::forget(trace_guard!("leaked"));
            }
            trace_me!("op");
        }
    });
    let leaked = only(&profile, "leaked");
    assert!(leaked.is_unfinished() && step_name(leaked) == Some("step 0"));
    assert!(named(&profile, "op").map(step_name).eq([Some("step 0"), Some("step 1")]));
    assert_eq!(profile.events().filter(|event| event.is_unfinished()).count(), 1);
}

#[test]
fn a_guard_from_one_capture_does_not_touch_the_next() {
    alone(|| {
        let mut old = None;
        capture(|| old = Some(trace_guard!("old")));
        let tracer = HostTracer::start(Options::default().memory_limit(CHUNK)).unwrap();
        trace_me!("new");
        old.take().unwrap().arg("late", 1);
        assert_eq!(tree(&tracer.stop()), "test:\n  new (unfinished)\n");
    });
}

#[test]
fn ten_thousand_captures_share_no_event_and_no_growing_memory() {
    static IS_OVER: AtomicBool = AtomicBool::new(false);

    alone(|| {
        for worker in 0..2 {
            thread::spawn(move || {
                for i in (0_i64..).take_while(|_| !IS_OVER.load(Relaxed)) {
                    trace_me!("work", worker, i);
                    if i % 4 == 0 {
                        thread::sleep(Duration::from_micros(20));
                    }
                }
            });
        }
        let mut latest = HashMap::new();
        let mut cycle = |cycle: i64| {
            let profile = capture(|| {
                trace_instant!("own", cycle);
                if cycle % 10 == 0 {
                    thread::sleep(Duration::from_micros(100));
                }
            });
            assert_eq!((number(only(&profile, "own"), "cycle"), profile.dropped()), (cycle, 0));
            for event in named(&profile, "work") {
                assert!(latest.insert(number(event, "worker"), number(event, "i")) < Some(number(event, "i")));
            }
        };
        for round in 0..1000 {
            cycle(round);
        }
        assert_grows_less_than(16 << 20, || {
            for round in 1000..10_000 {
                cycle(round);
            }
        });
        IS_OVER.store(true, Relaxed);
        assert_eq!(latest.len(), 2);
    });
}

#[test]
fn times_agree_with_the_systems_clocks() {
    let (before, outside, mut inside) = (SystemTime::now(), Instant::now(), Duration::ZERO);
    let profile = isolated(|| {
        trace_me!("sleep");
        let started = Instant::now();
        thread::sleep(Duration::from_millis(50));
        inside = started.elapsed();
    });
    let bounds = inside.mul_f64(0.99)..outside.elapsed().mul_f64(1.01);
    assert!(bounds.contains(&only(&profile, "sleep").duration()));
    assert!((before..SystemTime::now()).contains(&profile.start_time().unwrap()));
}

#[test]
fn dropping_a_tracer_stops_it_and_discards_its_events() {
    alone(|| {
        let tracer = HostTracer::start(Options::default()).unwrap();
        trace_instant!("discarded");
        drop(tracer);
        assert!(!traceme::enabled(1));
        assert_eq!(tree(&capture(|| trace_instant!("kept"))), "test:\n  kept\n");
    });
}
