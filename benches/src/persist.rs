//! The slowest scopes of a long run, when its recording is kept in a file.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use tempfile::TempDir;
use traceme::stats::Hosts;
use traceme::{HostTracer, Options};

use crate::latency::Quantiles;
use crate::measure::{PROCESSES, in_child};
use crate::scopes::{SCOPES, Shape, start_ring};
use crate::table::Table;

pub const TMPFS: &str = "/dev/shm";
/// Of `SCOPES` each, in one capture.
const LONG_ROUNDS: usize = 20;

pub fn print() {
    let mut table = Table::default();
    for _ in 0..PROCESSES {
        table.add_medians(&in_child("stalls", &[]), 1.0);
    }
    table.print("ns for one scope, in the worst of 20 rounds", 0);
}

pub fn start_persisted(directory: &Path) -> HostTracer {
    HostTracer::start(Options::default().persist(directory).disk_limit(16 << 30)).expect("a persisted capture")
}

pub fn recording_in(directory: &Path) -> PathBuf {
    Hosts::find([directory]).expect("a recording").list()[0].path.clone()
}

pub fn stalls() -> Table {
    let mut table = Table::default();
    let ring = start_ring(64 << 20);
    long_run().add_to(&mut table, "in a ring in memory");
    assert_none_dropped(ring);

    let directory = TempDir::new_in(TMPFS).expect("a directory");
    let tracer = start_persisted(directory.path());
    long_run().add_to(&mut table, "persisted in tmpfs");
    assert_none_dropped(tracer);

    let directory = TempDir::new().expect("a directory");
    let tracer = start_persisted(directory.path());
    while_writing_back(&recording_in(directory.path()), long_run).add_to(&mut table, "persisted on disk");
    assert_none_dropped(tracer);
    table
}

fn long_run() -> Quantiles {
    (0..LONG_ROUNDS).map(|_| Quantiles::of_scopes(Shape::Arguments)).reduce(Quantiles::max).expect("a round")
}

fn assert_none_dropped(tracer: HostTracer) {
    let profile = tracer.stop();
    assert_eq!(profile.dropped(), 0, "events dropped");
    assert_eq!(profile.events().len() + profile.overwritten() as usize, LONG_ROUNDS * SCOPES, "events counted");
}

/// Has the kernel write the file back all the while, which it would otherwise put off for half a minute.
fn while_writing_back<T>(path: &Path, work: impl FnOnce() -> T) -> T {
    let file = File::open(path).expect("the recording");
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                file.sync_data().expect("a disk that works");
                thread::sleep(Duration::from_millis(10));
            }
        });
        let result = work();
        is_done.store(true, Relaxed);
        result
    })
}
