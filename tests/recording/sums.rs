//! `trace_add!` on scopes.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use traceme::{HostTracer, Options, Profile, Value, threadpool, trace_add, trace_guard, trace_me, trace_step};

use crate::child::alone;
use crate::support::*;

/// Fills about this many chunks.
fn spin(chunks: usize) {
    for _ in 0..chunks * CHUNK / 24 {
        trace_me!("spin");
    }
}

#[test]
fn each_scope_has_what_was_added_while_it_was_innermost() {
    on_thread("test", || {
        let profile = isolated(|| {
            trace_me!("scan", file = "a.csv", rows = "unknown");
            for bytes in &[3_usize, 4] {
                trace_add!(rows = 1, bytes, "hit rate" = 0.25,);
                trace_me!("decode");
                trace_add!(rows = -10);
            }
            trace_add!(rows = 5_u8, bytes = 0.5, flow = 1);
        });
        assert_tree(
            &profile,
            "
            test:
              scan file=a.csv rows=7 bytes=7.5 hit rate=0.5 user.flow=1
                decode rows=-10
                decode rows=-10",
        );
        assert!(profile.warnings().is_empty(), "{:?}", profile.warnings());
    });
}

#[test]
fn nothing_is_evaluated_unless_a_capture_wants_it() {
    fn never() -> u64 {
        panic!("evaluated")
    }

    alone(|| {
        trace_add!(rows = never());
        let profile = capture(|| {
            trace_me!("scan");
            trace_add!(level: 3, rows = never());
        });
        assert_eq!(only(&profile, "scan").arg("rows"), None);
    });
}

#[test]
fn a_loop_takes_no_room() {
    alone(|| {
        let profile = capture_with(Options::default().memory_limit(8 * CHUNK), || {
            trace_me!("scan");
            for _ in 0..200_000 {
                trace_add!(rows = 1, bytes = 2);
                trace_add!(rows = 1);
            }
        });
        let scan = only(&profile, "scan");
        assert_eq!([number(scan, "rows"), number(scan, "bytes")], [400_000; 2]);
        assert!(profile.warnings().is_empty(), "{:?}", profile.warnings());
    });
}

#[test]
fn each_level_of_a_deep_recursion_has_its_own_sum() {
    fn descend(depth: i64) {
        trace_me!("level", depth);
        trace_add!(sum = depth);
        if depth < 500 {
            descend(depth + 1);
        }
        trace_add!(sum = depth);
    }

    let profile = isolated(|| descend(1));
    let sums = named(&profile, "level").map(|level| (number(level, "depth"), number(level, "sum")));
    assert!(sums.eq((1..=500).map(|depth| (depth, 2 * depth))));
}

#[test]
fn guards_that_end_in_any_order_get_the_sums_of_a_plain_list() {
    let config = Config { cases: 20, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let actions = prop::collection::vec((0..10, any::<prop::sample::Index>()), 0..1500);
    let check = |actions: Vec<(i32, prop::sample::Index)>| {
        let mut expected = BTreeMap::new();
        let profile = isolated(|| {
            let mut open = Vec::new();
            for (id, (action, choice)) in (0_i64..).zip(actions) {
                match (action, open.last()) {
                    (0..4, _) | (_, None) => open.push((id, trace_guard!("scope", id))),
                    (4, _) => drop(open.pop()),
                    (5, _) => drop(open.remove(choice.index(open.len()))),
                    (_, Some((innermost, _))) => {
                        trace_add!(sum = id);
                        *expected.entry(*innermost).or_default() += id;
                    }
                }
            }
        });
        let sums =
            named(&profile, "scope").filter_map(|scope| Some((number(scope, "id"), scope.arg("sum")?.as_i64()?)));
        assert_eq!(BTreeMap::from_iter(sums), expected);
        Ok(())
    };
    TestRunner::new(config).run(&actions, check).unwrap();
}

#[test]
fn a_total_stops_at_the_end_of_its_range() {
    let profile = isolated(|| {
        trace_me!("scan");
        for _ in 0..3 {
            trace_add!(large = u64::MAX, small = i64::MIN);
        }
    });
    let scan = only(&profile, "scan");
    assert_eq!([scan.arg("large"), scan.arg("small")], [Some(Value::Uint(u64::MAX)), Some(Value::Int(i64::MIN))]);
}

#[test]
fn an_open_scope_has_its_sum_so_far_in_a_snapshot_and_at_the_stop() {
    let tracer = HostTracer::start(Options::default().isolated(true)).unwrap();
    trace_me!("scan");
    for rows in 1..=3 {
        trace_add!(rows = 1);
        assert_eq!(number(only(&tracer.snapshot(), "scan"), "rows"), rows);
        spin(1);
    }
    assert_eq!(number(only(&tracer.stop(), "scan"), "rows"), 3);
}

#[test]
fn a_scope_that_outlasts_a_ring_keeps_all_of_its_sums() {
    alone(|| {
        let profile = capture_with(Options::default().keep_latest(true).memory_limit(8 * CHUNK), || {
            trace_me!("serve");
            spin(2);
            trace_add!(rows = 1000);
            for _ in 0..40 {
                trace_add!(rows = 1);
                spin(1);
            }
        });
        assert!(profile.overwritten() > 0);
        assert_eq!(number(only(&profile, "serve"), "rows"), 1040);
    });
}

#[test]
fn each_capture_adds_to_the_innermost_scope_that_it_has() {
    alone(|| {
        let coarse = HostTracer::start(Options::default().level(1)).unwrap();
        let fine = capture(|| {
            trace_me!("scan");
            for _ in 0..3 {
                trace_me!(level: 2, "batch");
                trace_add!(rows = 2);
            }
        });
        assert_eq!(only(&fine, "scan").arg("rows"), None);
        assert!(named(&fine, "batch").map(|batch| number(batch, "rows")).eq([2; 3]));
        assert_eq!(number(only(&coarse.stop(), "scan"), "rows"), 6);
    });
}

#[test]
fn additions_outside_any_recorded_scope_are_counted_in_a_warning() {
    let add_thrice = || (0..3).for_each(|_| trace_add!(rows = 10));
    let expected = ["3 additions were left out of the sum \"rows\", as no recorded scope or task was open"];
    assert_eq!(isolated(add_thrice).warnings(), expected);

    let earlier = HostTracer::start(Options::default().isolated(true)).unwrap();
    trace_me!("began earlier");
    assert_eq!(isolated(add_thrice).warnings(), expected);
    assert_eq!(number(only(&earlier.stop(), "began earlier"), "rows"), 30);
}

#[test]
fn an_addition_for_which_a_full_capture_has_no_room_is_counted() {
    alone(|| {
        let profile = capture_with(Options::default().memory_limit(8 * CHUNK), || {
            trace_me!("scan");
            spin(10);
            trace_add!(rows = 1);
        });
        assert!(profile.warnings().iter().any(|warning| warning.starts_with("1 argument was dropped")));
    });
}

#[test]
fn a_pool_job_has_its_sums_and_a_file_keeps_them() {
    let profile = isolated(|| {
        trace_step!("query", 1);
        let job = threadpool::record();
        on_thread("worker", move || job.run(|| trace_add!(rows = 7)));
    });
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("run.xplane.pb");
    profile.save(&path).unwrap();
    let profile = Profile::load(&path).unwrap();
    let job = only(&profile, "ThreadpoolListener::Region");
    assert_eq!([number(job, "_sums"), number(job, "rows")], [1, 7]);
    assert_eq!(only(&profile, "query").arg("rows"), None);
}
