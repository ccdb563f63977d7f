//! From an ungrouped file to a timeline, beside XProf's Chrome JSON.

use std::fs;
use std::path::Path;
use std::time::Instant;

use traceme::export::Export;
use traceme::stats::Hosts;

use crate::measure::{in_child, median};
use crate::memory::{MIB, resident, status_bytes};
use crate::table::Table;
use crate::workload::{self, EVENTS_PER_STEP, SCOPES_PER_STEP};
use crate::xprof::XProf;

const STEPS: usize = 1_000_000 / EVENTS_PER_STEP;
const ROUNDS: usize = 3;

pub fn print_beside(xprof: &XProf) {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let (trace, mut table) = (directory.path().join("host.xplane.pb"), Table::default());
    workload::save(&trace, STEPS);
    // It takes so long that one run is steady enough.
    let [their_seconds, their_bytes, scopes] = xprof.run("trace_viewer", &trace);
    assert_eq!(scopes as usize, STEPS * SCOPES_PER_STEP, "the scopes in XProf's JSON");
    let mut add = |row: &str, seconds: f64, bytes: f64| {
        table.add(row, "ms", 1000.0 * seconds);
        table.add(row, "XProf's time ÷ this", their_seconds / seconds);
        table.add(row, "peak MiB", bytes / MIB);
    };
    add("XProf's `trace_viewer`", their_seconds, their_bytes);
    for (row, name) in [("traceme, Chrome JSON", "out.json"), ("traceme, Perfetto", "out.pftrace")].repeat(ROUNDS) {
        let output = directory.path().join(name);
        let paths = [&trace, &output].map(|path| path.to_str().expect("a UTF-8 path"));
        let [seconds, bytes, events] = in_child(&["export", paths[0], paths[1]]);
        assert!(events as usize >= STEPS * EVENTS_PER_STEP, "{events} events were exported");
        if name.ends_with(".json") {
            assert_eq!(scopes_in(&output), STEPS * SCOPES_PER_STEP, "the scopes in our JSON");
        }
        fs::remove_file(output).expect("an exported file");
        add(row, seconds, bytes);
    }
    table.print("1M events", |samples| format!("{:.1}", median(samples)));
}

/// Each record has a line of its own.
fn scopes_in(json: &Path) -> usize {
    let is_scope = |record: &&str| {
        record.contains(r#""ph":"X""#)
            && !record.contains("ThreadpoolListener::")
            && !record.contains(r#""cat":"step""#)
    };
    fs::read_to_string(json).expect("an exported file").lines().filter(is_scope).count()
}

/// The seconds, the bytes by which resident memory rose, and the events written.
pub fn export(trace: &Path, output: &Path) -> [f64; 3] {
    let (before, start) = (resident(), Instant::now());
    let hosts = Hosts::find([trace]).expect("a trace");
    let exported = Export::default().save_hosts(&hosts, output, || ()).expect("an export");
    [start.elapsed().as_secs_f64(), status_bytes("VmHWM:") - before, exported.events as f64]
}
