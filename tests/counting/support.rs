//! What the tests share.

use std::hint::black_box;
use std::task::Poll;

use traceme::stats::{OpQuery, OpTable};
use traceme::{HostTracer, Options, Profile};

pub fn start() -> HostTracer {
    HostTracer::start(Options::default()).unwrap()
}

/// Allocates and frees `count` blocks of 100 bytes.
pub fn allocate(count: usize) {
    for _ in 0..count {
        drop(black_box(Vec::<u8>::with_capacity(100)));
    }
}

/// The allocations of an op whose blocks all came from `allocate`.
#[track_caller]
pub fn allocations(profile: &Profile, op: &str) -> Option<u64> {
    let rows = OpTable::of(profile, &OpQuery::default()).rows();
    let row = rows.iter().find(|row| row.name == op).unwrap();
    assert_eq!(row.allocated_bytes, row.allocations.map(|count| count * 100), "{op}");
    row.allocations
}

/// It is pending once, and keeps no waker.
pub fn pause() -> impl Future<Output = ()> {
    let mut has_paused = false;
    std::future::poll_fn(
        move |_| if std::mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending },
    )
}
