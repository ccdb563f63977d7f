//! From ungrouped files to op statistics: beside XProf, on a larger trace, and over many hosts.

use std::fs;
use std::num::NonZero;
use std::path::Path;
use std::time::Instant;

use cpu_time::ProcessTime;
use traceme::stats::Hosts;
use traceme::stats::op_stats::OpStats;

use crate::measure::{in_child, median};
use crate::memory::{MIB, resident, status_bytes};
use crate::table::Table;
use crate::workload::{self, EVENTS_PER_STEP, SCOPES_PER_STEP};
use crate::xprof::XProf;

const STEPS_PER_MILLION: usize = 1_000_000 / EVENTS_PER_STEP;
const HOSTS: usize = 1000;
const STEPS_PER_HOST: usize = 50;

pub fn print_beside(xprof: &XProf) {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let (trace, mut table) = (directory.path().join("host.xplane.pb"), Table::default());
    workload::save(&trace, STEPS_PER_MILLION);
    for _ in 0..5 {
        let [their_seconds, their_bytes, scopes] = xprof.run("framework_op_stats", &trace);
        assert_eq!(scopes as usize, STEPS_PER_MILLION * SCOPES_PER_STEP, "the scopes in XProf's table");
        let [seconds, bytes, _] = measure(&trace, 1, STEPS_PER_MILLION);
        add(&mut table, "traceme", seconds, bytes);
        add(&mut table, "XProf's `framework_op_stats`", their_seconds, their_bytes);
        add_ratio(&mut table, "XProf ÷ traceme", their_seconds / seconds, their_bytes / bytes);
    }
    print(&table, "1M events");
}

pub fn print_scaling() {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let traces = [1, 10].map(|millions| (directory.path().join(format!("{millions}.xplane.pb")), millions));
    traces.iter().for_each(|(trace, millions)| workload::save(trace, millions * STEPS_PER_MILLION));
    let mut table = Table::default();
    for _ in 0..5 {
        let [small, large] = traces.each_ref().map(|(trace, millions)| {
            // As in `twice_in_child`: else only the small trace would get memory that was just in use.
            measure(trace, 1, millions * STEPS_PER_MILLION);
            let [seconds, bytes, _] = measure(trace, 1, millions * STEPS_PER_MILLION);
            add(&mut table, &format!("{millions}M events"), seconds, bytes);
            (seconds, bytes)
        });
        add_ratio(&mut table, "10M ÷ 1M", large.0 / small.0, large.1 / small.1);
    }
    print(&table, "trace size");
}

pub fn print_hosts() {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let trace = |host: usize| directory.path().join(format!("host{host}.xplane.pb"));
    workload::save(&trace(0), STEPS_PER_HOST);
    (1..HOSTS).for_each(|host| fs::hard_link(trace(0), trace(host)).expect("a link to the trace"));
    let mut table = Table::default();
    for _ in 0..3 {
        for (row, path, hosts) in [("1 host", &*trace(0), 1), ("1,000 hosts", directory.path(), HOSTS)] {
            let [seconds, bytes, cpu_seconds] = measure(path, hosts, STEPS_PER_HOST);
            add(&mut table, row, seconds, bytes);
            table.add(row, "cores in use", cpu_seconds / seconds);
        }
    }
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    print(&table, &format!("{} events a host, {cores} cores", STEPS_PER_HOST * EVENTS_PER_STEP));
}

fn add(table: &mut Table, row: &str, seconds: f64, bytes: f64) {
    add_ratio(table, row, 1000.0 * seconds, bytes / MIB);
}

fn add_ratio(table: &mut Table, row: &str, time: f64, memory: f64) {
    table.add(row, "ms", time);
    table.add(row, "peak MiB", memory);
}

fn print(table: &Table, title: &str) {
    table.print(title, |samples| format!("{:.1}", median(samples)));
}

/// The seconds, bytes and processor seconds of a fresh process, which must have found every step and scope.
fn measure(path: &Path, hosts: usize, steps: usize) -> [f64; 3] {
    let [seconds, bytes, cpu_seconds, found @ ..] = in_child::<5>(&["op-stats", path.to_str().expect("a UTF-8 path")]);
    assert_eq!(found.map(|count| count as usize), [hosts * steps, hosts * steps * SCOPES_PER_STEP]);
    [seconds, bytes, cpu_seconds]
}

/// What `measure` returns, and then the steps and the scopes of all hosts.
pub fn op_stats(path: &Path) -> [f64; 5] {
    let (before, start, cpu_start) = (resident(), Instant::now(), ProcessTime::now());
    let stats = OpStats::of_hosts(&Hosts::find([path]).expect("traces"), || ()).expect("readable traces");
    let (seconds, cpu_seconds) = (start.elapsed().as_secs_f64(), cpu_start.elapsed().as_secs_f64());
    let steps: usize = stats.steps().iter().map(|step| step.step_info_per_core.len()).sum();
    let ops = stats.host_op_metrics_db.iter().flat_map(|db| &db.metrics_db).filter(|op| op.name != "IDLE");
    let scopes = ops.map(|op| op.occurrences as f64).sum();
    [seconds, status_bytes("VmHWM:") - before, cpu_seconds, steps as f64, scopes]
}
