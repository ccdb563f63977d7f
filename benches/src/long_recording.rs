//! Reading the end of a recording that is far larger than its reader's memory.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use traceme::stats::{OpQuery, OpTable};
use traceme::{Period, Profile, trace_me, trace_step};

use crate::measure::{PROCESSES, in_child};
use crate::persist::{recording_in, start_persisted};
use crate::resident;
use crate::scopes::{SCOPES_PER_STEP, Shape};
use crate::table::Table;

const FILE_BYTES: u64 = 10_000_000_000;
const LAST: Duration = Duration::from_secs(5);
/// In the last seconds. At this rate, a run would take a quarter of an hour to fill the file.
const STEPS_A_SECOND: u32 = 200;

#[derive(Serialize, Deserialize)]
pub struct Reading {
    seconds: f64,
    peak_mib: f64,
    events: usize,
}

pub fn print() {
    let directory = TempDir::new().expect("a directory");
    let tracer = start_persisted(directory.path());
    let path = recording_in(directory.path());
    while fs::metadata(&path).expect("the recording").len() < FILE_BYTES {
        Shape::Arguments.record_in_steps();
        // Lets the disk keep up.
        thread::sleep(Duration::from_millis(100));
    }
    record_steadily(LAST + Duration::from_secs(1));
    drop(tracer);

    let mut table = Table::default();
    for _ in 0..PROCESSES {
        let reading: Reading = in_child("last-seconds", &[path.as_os_str()]);
        let expected = (LAST.as_secs() * u64::from(STEPS_A_SECOND)) as usize * SCOPES_PER_STEP;
        assert!(reading.events.abs_diff(expected) < expected / 10, "{} events", reading.events);
        table.add("the last 5 s", "seconds", reading.seconds);
        table.add("the last 5 s", "peak MiB", reading.peak_mib);
        table.add("the last 5 s", "million events", reading.events as f64 / 1e6);
    }
    table.print("of a recording of 10 GB", 2);
}

fn record_steadily(length: Duration) {
    let started = Instant::now();
    for step in 0..length.as_secs() as u32 * STEPS_A_SECOND {
        let due = Duration::from_secs(1) * step / STEPS_A_SECOND;
        thread::sleep(due.saturating_sub(started.elapsed()));
        trace_step!("step", step);
        for index in 1..SCOPES_PER_STEP {
            trace_me!("scope", index, rows = index % 64, op = "MatMul");
        }
    }
}

pub fn read_last_seconds(path: &Path) -> Reading {
    let started = Instant::now();
    let profile = Profile::load_period(path, &Period::default().last(LAST)).expect("a recording");
    assert_eq!(OpTable::of(&profile, &OpQuery::default()).rows().len(), 2, "ops");
    let seconds = started.elapsed().as_secs_f64();
    Reading { seconds, peak_mib: resident::peak() / resident::MIB, events: profile.events().len() }
}
