//! The collector on recordings with literal ticks.

use std::sync::atomic::AtomicU64;

use traceme_core::__runtime::{Anchor, Header, Kind, Owner};

use super::{Request, collect, narrow};
use crate::record::recording::Recording;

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
