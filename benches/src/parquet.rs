//! The command's export to Parquet, of a small trace and of large ones.

use std::fs;

use serde_json::Value;

use crate::command::Traceme;
use crate::measure::PROCESSES;
use crate::resident::MIB;
use crate::table::Table;
use crate::workloads::executor::STEPS_PER_MILLION;
use crate::workloads::{SavedTrace, Workload};

pub fn print() {
    let traceme = Traceme::build();
    let sizes = [
        ("50,000 events", STEPS_PER_MILLION / 20),
        ("1M events", STEPS_PER_MILLION),
        ("10M events", 10 * STEPS_PER_MILLION),
    ];
    let mut table = Table::default();
    for (row, steps) in sizes {
        let trace = SavedTrace::record(Workload::Executor, steps);
        let output = trace.directory().join("events.parquet");
        for _ in 0..PROCESSES {
            let run = traceme.run("export", &trace.path, &["--json".as_ref(), "-o".as_ref(), output.as_os_str()]);
            let written: Value = serde_json::from_str(&run.stdout).expect("what was written");
            assert_eq!(written["steps"], trace.steps, "the steps exported");
            let [table_bytes, trace_bytes] =
                [&output, &trace.path].map(|file| fs::metadata(file).expect("a file").len());
            fs::remove_file(&output).expect("an exported file");
            table.add(row, "seconds", run.seconds);
            table.add(row, "CPU seconds", run.cpu_seconds);
            table.add(row, "peak MiB", run.peak_bytes / MIB);
            table.add(row, "memory ÷ `ops`", run.peak_bytes / traceme.run("ops", &trace.path, &[]).peak_bytes);
            table.add(row, "size ÷ the trace's", table_bytes as f64 / trace_bytes as f64);
        }
    }
    table.print("`traceme export -o events.parquet`", 2);
}
