//! The collector on recordings with literal ticks.

use std::sync::atomic::AtomicU64;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use traceme_core::__runtime::{Anchor, Header, Kind, Owner};

use super::{Request, collect, narrow};
use crate::record::recording::Recording;
use crate::trace::model::{Event, Trace, names};

const MS: u64 = 1_000_000;

/// One thread's, with a counter that ticks once a nanosecond. Scopes are given as their first and last tick.
fn recording(started: Anchor, until: Anchor, scopes: impl Iterator<Item = (u64, u64)>) -> Recording {
    let lead = Header::new(Kind::Thread, 0).with_words(6).0;
    let mut words = vec![lead, started.ticks, Owner { thread: 1, segment: 0 }.pack(), started.steady_ns, 0, 0];
    for (start, end) in scopes {
        words.extend([Header::new(Kind::Scope, 0).with_words(3).0, start, end]);
    }
    let mut recording = Recording { started, until, nominal_ns_per_tick: 1.0, ..Recording::default() };
    recording.chunks.push_copy(&words.into_iter().map(AtomicU64::new).collect::<Vec<_>>());
    recording
}

fn request(period: std::ops::RangeInclusive<u64>) -> Request<'static> {
    Request {
        period,
        counts_outside_period: true,
        is_isolated: false,
        system_name: &|_| None,
        starting_thread: None,
        dropped_because: "",
        left_out_because: "",
    }
}

#[test]
fn scopes_on_both_sides_of_a_restart_of_the_counter_keep_their_lengths() {
    const UPTIME: u64 = 3_600_000 * MS;
    let ten_scopes = |first: u64| (0..10).map(move |index| (first + 2 * index * MS, first + (2 * index + 1) * MS));
    let started = Anchor { ticks: UPTIME, steady_ns: UPTIME };
    // The counter restarts 30 ms into the capture, which ends 30 ms after that.
    let until = Anchor { ticks: 30 * MS, steady_ns: UPTIME + 60 * MS };
    for is_snapshot in [true, false] {
        let scopes = ten_scopes(UPTIME + MS).chain(ten_scopes(MS));
        let recording = Recording { is_snapshot, ..recording(started, until, scopes) };
        let trace = collect(&recording, &request(0..=u64::MAX), Default::default());

        let in_ms = |ps: i64| ps as f64 / 1e9;
        let times: Vec<(f64, f64)> =
            trace.events.iter().map(|event| (in_ms(event.start), in_ms(event.duration))).collect();
        let starts = (1..20).step_by(2).chain((31..50).step_by(2));
        assert_eq!(times, starts.map(|start| (f64::from(start), 1.0)).collect::<Vec<_>>());
        assert!(trace.warnings[0].contains("clock jumped"), "{:?}", trace.warnings);
    }
}

#[test]
fn a_threads_last_scope_is_kept_if_it_ends_in_the_period() {
    let at = |ms: u64| Anchor { ticks: ms * MS, steady_ns: ms * MS };
    let mut recording = recording(at(1), at(40), [(2 * MS, 3 * MS), (4 * MS, 30 * MS)].into_iter());
    let period = 20 * MS..=u64::MAX;
    narrow(&mut recording, &period);
    assert_eq!(collect(&recording, &request(period), Default::default()).events.len(), 1);
}

/// The trace of one thread that ran these scopes, and recorded these ranges after 50 ms. Times are in nanoseconds.
fn with_ranges(scopes: &[(u64, u64)], ranges: &[(u64, u64)]) -> Trace {
    let at = |ns: u64| Anchor { ticks: ns, steady_ns: ns };
    let mut recording = recording(at(0), at(100 * MS), scopes.iter().copied());
    let lead = Header::new(Kind::Thread, 0).with_words(6).0;
    let mut words = vec![lead, 50 * MS, Owner { thread: 1, segment: 1 }.pack(), 50 * MS, 0, 0];
    for &(start, end) in ranges {
        words.extend([Header::new(Kind::Instant, 0).with_flag(true).with_words(5).0, 50 * MS, 50 * MS, start, end]);
    }
    recording.chunks.push_copy(&words.into_iter().map(AtomicU64::new).collect::<Vec<_>>());
    collect(&recording, &request(0..=u64::MAX), Default::default())
}

/// In nanoseconds, and without markers.
fn times_by_line(trace: &Trace) -> Vec<Vec<(u64, u64)>> {
    let is_work = |event: &&Event| !names::is_marker(trace.types[event.ty as usize].name);
    let in_ns = |event: &Event| (event.start as u64 / 1000, event.end() as u64 / 1000);
    trace
        .lines
        .iter()
        .map(|line| trace.events[line.events.clone()].iter().filter(is_work).map(in_ns).collect())
        .collect()
}

#[test]
fn a_range_that_crosses_a_scope_by_less_than_the_clocks_agree_is_made_to_nest() {
    let scope = (10_000, 20_000);
    let beside_scope = |range| times_by_line(&with_ranges(&[scope], &[range]));
    assert_eq!(beside_scope((9_970, 15_000)), [[scope, (10_000, 15_000)]]);
    assert_eq!(beside_scope((15_000, 20_030)), [[scope, (15_000, 20_000)]]);
    assert_eq!(beside_scope((10_030, 25_000)), [[(10_000, 25_000), scope]]);
    assert_eq!(beside_scope((5_000, 19_970)), [[(5_000, 20_000), scope]]);
    assert_eq!(beside_scope((5_000, 10_030)), [[(5_000, 10_000), scope]]);
    assert_eq!(beside_scope((19_970, 25_000)), [[scope, (20_000, 25_000)]]);
    assert_eq!(beside_scope((8_000, 15_000)), [[scope], [(8_000, 15_000)]]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_ranges_are_all_kept_leave_every_line_a_tree_and_displace_no_scope(
        scopes in prop::collection::vec((1..40_u64, 0..15_u64), 1..12),
        ranges in prop::collection::vec((1..40_u64, 0..15_u64), 0..20),
        unit in prop::sample::select(vec![400, 10_000_u64]),
    ) {
        let in_ns = |all: &[(u64, u64)]| Vec::from_iter(all.iter().map(|(start, length)| (start * unit, (start + length) * unit)));
        let (mut scopes, ranges) = (in_ns(&scopes), in_ns(&ranges));
        scopes.sort_by_key(|&(start, end)| (start, std::cmp::Reverse(end)));
        let trace = with_ranges(&scopes, &ranges);
        let lines = times_by_line(&trace);

        prop_assert_eq!(lines.concat().len(), scopes.len() + ranges.len());
        for scope in &times_by_line(&with_ranges(&scopes, &[]))[0] {
            prop_assert!(lines[0].contains(scope), "{scope:?} left {:?}", lines[0]);
        }
        for range in &ranges {
            let is_near = |kept: &(u64, u64)| kept.0.abs_diff(range.0) + kept.1.abs_diff(range.1) <= 1000;
            prop_assert!(lines.concat().iter().any(is_near), "{range:?} is not in {lines:?}");
        }
        for line in &trace.lines {
            let events = &trace.events[line.events.clone()];
            for (index, earlier) in events.iter().enumerate() {
                for later in &events[index + 1..] {
                    prop_assert!(earlier.start < later.start);
                    prop_assert!(earlier.end() < later.start || later.end() < earlier.end());
                }
            }
        }
    }
}
