//! From an ungrouped file to a timeline, beside XProf's Chrome JSON.
//!
//! Exports are timed from the library. XProf leaves its JSON in memory, and spends most of its time making it in
//! Python.

use std::fs;
use std::path::Path;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use traceme::export::Export;
use traceme::stats::Hosts;

use crate::measure::{PROCESSES, in_child};
use crate::resident::{self, MIB};
use crate::table::Table;
use crate::workloads::executor::{SCOPES_PER_STEP, STEPS_PER_MILLION};
use crate::workloads::{SavedTrace, Workload};
use crate::xprof::XProf;

#[derive(Serialize, Deserialize)]
pub struct ExportRun {
    seconds: f64,
    /// The rise in resident memory.
    peak_bytes: f64,
    events: usize,
}

pub fn print_beside(xprof: &XProf) {
    let trace = SavedTrace::record(Workload::Executor, STEPS_PER_MILLION);
    let scopes = trace.steps * SCOPES_PER_STEP;
    let mut table = Table::default();
    for _ in 0..PROCESSES {
        let theirs = xprof.run("trace_viewer", &trace.path);
        assert_eq!(theirs.scopes, scopes, "the scopes in XProf's JSON");
        let mut add = |row: &str, seconds: f64, bytes: f64| {
            table.add(row, "ms", 1000.0 * seconds);
            table.add(row, "XProf's time ÷ this", theirs.seconds / seconds);
            table.add(row, "peak MiB", bytes / MIB);
        };
        add("XProf's `trace_viewer`", theirs.seconds, theirs.peak_bytes);
        for (row, name) in [("traceme, Chrome JSON", "out.json"), ("traceme, Perfetto", "out.pftrace")] {
            let output = trace.directory().join(name);
            let ours: ExportRun = in_child("export", &[trace.path.as_os_str(), output.as_os_str()]);
            assert!(ours.events >= trace.events, "{} events were exported", ours.events);
            if name.ends_with(".json") {
                assert_eq!(scopes_in(&output), scopes, "the scopes in our JSON");
            }
            fs::remove_file(output).expect("an exported file");
            add(row, ours.seconds, ours.peak_bytes);
        }
    }
    table.print("1M events", 1);
}

/// Each record has a line of its own.
fn scopes_in(json: &Path) -> usize {
    let text = fs::read_to_string(json).expect("an exported file");
    text.lines().filter(|record| is_scope(record)).count()
}

fn is_scope(record: &str) -> bool {
    let is_slice = record.contains(r#""ph":"X""#);
    let is_pool_event = record.contains("ThreadpoolListener::");
    let is_on_step_track = record.contains(r#""cat":"step""#);
    let is_thread_state = record.contains(r#""ready_ns":"#);
    is_slice && !is_pool_event && !is_on_step_track && !is_thread_state
}

pub fn export(trace: &Path, output: &Path) -> ExportRun {
    let before = resident::now();
    let start = Instant::now();
    let hosts = Hosts::find([trace]).expect("a trace");
    let exported = Export::default().save_hosts(&hosts, output, || ()).expect("an export");
    let seconds = start.elapsed().as_secs_f64();
    ExportRun { seconds, peak_bytes: resident::peak() - before, events: exported.events as usize }
}
