//! The commands that explain a trace, beside `ops`, on each workload.

use std::fs;

use serde_json::Value;

use crate::command::{CommandRun, Traceme};
use crate::measure::PROCESSES;
use crate::resident::MIB;
use crate::table::Table;
use crate::workloads::{SavedTrace, Workload, executor};

pub fn print() {
    let traceme = Traceme::build();
    let workloads = [
        ("small steps", Workload::SmallSteps, 1_000_000),
        ("service", Workload::Service, 100_000),
        ("executor", Workload::Executor, 10 * executor::STEPS_PER_MILLION),
    ];
    for (label, workload, steps) in workloads {
        let trace = SavedTrace::record(workload, steps);
        assert_reads_all(&traceme, &trace);
        let megabytes = fs::metadata(&trace.path).expect("the trace").len() / 1_000_000;
        let title = format!("{label}: {:.1}M events, {megabytes} MB", trace.events as f64 / 1e6);
        measure(&traceme, &trace).print(&title, 2);
    }
}

fn assert_reads_all(traceme: &Traceme, trace: &SavedTrace) {
    let summary = traceme.run("summary", &trace.path, &["--json".as_ref()]).stdout;
    let summary: Value = serde_json::from_str(&summary).expect("a summary");
    assert_eq!(summary["steps"][0]["count"], trace.steps, "the steps found");
    // Grouping adds a region for each pool job.
    let events = summary["hosts"][0]["events"].as_u64().expect("a count of events");
    assert!(events >= trace.events as u64, "{events} events were read");
}

fn measure(traceme: &Traceme, trace: &SavedTrace) -> Table {
    let page = trace.directory().join("report.html");
    let mut table = Table::default();
    for _ in 0..PROCESSES {
        let ops = traceme.run("ops", &trace.path, &[]);
        add_cost(&mut table, "`ops`", &ops);
        for subcommand in ["summary", "steps", "critical-path", "report"] {
            let options = if subcommand == "report" { vec!["-o".as_ref(), page.as_os_str()] } else { Vec::new() };
            let run = traceme.run(subcommand, &trace.path, &options);
            let row = format!("`{subcommand}`");
            add_cost(&mut table, &row, &run);
            table.add(&row, "time ÷ `ops`", run.seconds / ops.seconds);
            table.add(&row, "memory ÷ `ops`", run.peak_bytes / ops.peak_bytes);
        }
    }
    table
}

fn add_cost(table: &mut Table, row: &str, run: &CommandRun) {
    table.add(row, "seconds", run.seconds);
    table.add(row, "peak MiB", run.peak_bytes / MIB);
}
