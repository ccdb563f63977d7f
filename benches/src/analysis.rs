//! `traceme op-stats` on ungrouped files: beside XProf, on a larger trace, and over many hosts.

use std::fs;
use std::path::Path;

use prost::Message;
use traceme::stats::op_stats::OpStats;

use crate::command::{CommandRun, Traceme};
use crate::measure::PROCESSES;
use crate::resident::MIB;
use crate::table::Table;
use crate::workloads::executor::{SCOPES_PER_STEP, STEPS_PER_MILLION};
use crate::workloads::{SavedTrace, Workload, flat};
use crate::xprof::XProf;

const HOSTS: usize = 1000;
const STEPS_PER_HOST: usize = 50;

pub fn print_beside(xprof: &XProf) {
    let traceme = Traceme::build();
    let executor = SavedTrace::record(Workload::Executor, STEPS_PER_MILLION);
    compare(&traceme, xprof, &executor, SCOPES_PER_STEP).print("1M events of the executor", 1);
    let flat = SavedTrace::record(Workload::Flat, 1_000_000 / flat::EVENTS_PER_STEP);
    compare(&traceme, xprof, &flat, flat::EVENTS_PER_STEP).print("1M events on one thread", 1);
}

fn compare(traceme: &Traceme, xprof: &XProf, trace: &SavedTrace, scopes_per_step: usize) -> Table {
    let mut table = Table::default();
    for _ in 0..PROCESSES {
        let theirs = xprof.run("framework_op_stats", &trace.path);
        assert_eq!(theirs.scopes, trace.steps * scopes_per_step, "the scopes in XProf's table");
        let ours = op_stats(traceme, &trace.path, trace.steps, scopes_per_step);
        add_cost(&mut table, "`traceme op-stats`", ours.seconds, ours.peak_bytes);
        add_cost(&mut table, "XProf's `framework_op_stats`", theirs.seconds, theirs.peak_bytes);
        add_row(&mut table, "XProf ÷ traceme", theirs.seconds / ours.seconds, theirs.peak_bytes / ours.peak_bytes);
    }
    table
}

pub fn print_scaling() {
    let traceme = Traceme::build();
    let large = SavedTrace::record(Workload::Executor, 10 * STEPS_PER_MILLION);
    let small = SavedTrace::record(Workload::Executor, STEPS_PER_HOST);
    for host in 1..HOSTS {
        let link = small.directory().join(format!("host{host}.xplane.pb"));
        fs::hard_link(&small.path, link).expect("a link to the trace");
    }
    let cases = [
        ("10M events", large.path.as_path(), large.steps),
        ("50,000 events", small.path.as_path(), small.steps),
        ("1,000 hosts of 50,000 events", small.directory(), HOSTS * small.steps),
    ];
    let mut table = Table::default();
    for _ in 0..PROCESSES {
        for (row, path, steps) in cases {
            let run = op_stats(&traceme, path, steps, SCOPES_PER_STEP);
            add_cost(&mut table, row, run.seconds, run.peak_bytes);
            table.add(row, "cores in use", run.cpu_seconds / run.seconds);
        }
    }
    table.print("`traceme op-stats`", 1);
}

fn add_cost(table: &mut Table, row: &str, seconds: f64, bytes: f64) {
    add_row(table, row, 1000.0 * seconds, bytes / MIB);
}

fn add_row(table: &mut Table, row: &str, time: f64, memory: f64) {
    table.add(row, "ms", time);
    table.add(row, "peak MiB", memory);
}

/// Its file must have this many steps over all hosts, and all of their scopes.
fn op_stats(traceme: &Traceme, path: &Path, steps: usize, scopes_per_step: usize) -> CommandRun {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let output = directory.path().join("op_stats.pb");
    let run = traceme.run("op-stats", path, &["-o".as_ref(), output.as_os_str()]);

    let stats = OpStats::decode(&fs::read(output).expect("its file")[..]).expect("op statistics");
    let found_steps: usize = stats.steps().iter().map(|step| step.step_info_per_core.len()).sum();
    let ops = &stats.host_op_metrics_db.as_ref().expect("a table of host ops").metrics_db;
    let scopes: usize = ops.iter().filter(|op| op.name != "IDLE").map(|op| op.occurrences as usize).sum();
    assert_eq!(found_steps, steps, "the steps found");
    assert_eq!(scopes, steps * scopes_per_step, "the scopes found");
    run
}
