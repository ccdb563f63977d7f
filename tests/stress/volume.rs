//! Far more events than the memory limit holds.

use traceme::{HostTracer, Options, Profile, trace_guard};

use crate::child::alone;
use crate::support::assert_grows_less_than;

const MIB: usize = 1 << 20;

/// Buffers are made resident 2 MiB at a time, and have a table of their own.
const SLACK: usize = 8 * MIB;

/// Records `count` events, of which the first two thirds must reach the `limit`.
fn overrun(options: Options, limit: usize, count: u64, record: impl Fn(u64)) -> Profile {
    let tracer = HostTracer::start(options).unwrap();
    let two_thirds = count / 3 * 2;
    assert_grows_less_than(limit + SLACK, || {
        for i in 0..two_thirds {
            record(i);
        }
    });
    assert_grows_less_than(MIB, || {
        for i in two_thirds..count {
            record(i);
        }
    });
    let profile = tracer.stop();
    let kept = profile.events().len() as u64;
    let lost = profile.dropped() + profile.overwritten();
    println!("kept {kept} of {count}");
    assert_eq!(kept + lost, count);
    let counts = profile.warnings().iter().map(|warning| warning.split(' ').next().unwrap().parse::<u64>().unwrap());
    assert_eq!(counts.sum::<u64>(), lost);
    profile
}

fn scopes(options: Options, limit: usize, count: u64) {
    let profile = overrun(options, limit, count, |_| trace_guard!("scope").end());
    assert!(profile.events().len() > limit / 25, "the limit was wasted");
    assert!(profile.events().all(|event| event.name() == "scope" && !event.is_unfinished()));
}

fn distinct_names(limit: usize, count: u64) {
    let name = |i| format!("request {i}");
    for is_ring in [false, true] {
        let options = Options::default().memory_limit(limit).keep_latest(is_ring);
        let profile = overrun(options, limit, count, |i| trace_guard!(name(i)).end());
        // In a profile, a name of its own takes some 600 bytes, out of a peak of three times the limit.
        assert!(profile.events().len() > limit / 300, "the limit was wasted");
        let first_kept = profile.overwritten();
        for (event, i) in profile.events().zip(first_kept..) {
            assert_eq!(event.name(), name(i));
        }
    }
}

#[test]
fn scopes_level_off_at_a_small_limit() {
    alone(|| scopes(Options::default().memory_limit(2 * MIB), 2 * MIB, 900_000));
}

#[test]
fn distinct_names_level_off_at_a_small_limit() {
    alone(|| distinct_names(2 * MIB, 300_000));
}

#[test]
#[ignore = "long"]
fn a_hundred_million_scopes_level_off_at_the_default_limit() {
    alone(|| scopes(Options::default(), 1024 * MIB, 100_000_000));
}

#[test]
#[ignore = "long"]
fn ten_million_distinct_names_level_off_at_the_limit() {
    alone(|| distinct_names(256 * MIB, 10_000_000));
}
