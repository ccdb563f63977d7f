//! Critical paths beside op statistics, and on a larger trace.

use std::path::Path;
use std::time::Instant;

use traceme::stats::{Analysis, HostAnalysis, Hosts, PathOp, Time};

use crate::measure::{in_child, median, twice_in_child};
use crate::table::Table;
use crate::workload::{self, EVENTS_PER_STEP};

pub fn print() {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let traces = [1, 10].map(|millions| {
        (directory.path().join(format!("{millions}.xplane.pb")), millions * 1_000_000 / EVENTS_PER_STEP)
    });
    traces.iter().for_each(|(trace, steps)| workload::save(trace, *steps));
    let mut table = Table::default();
    for _ in 0..3 {
        let [small, large] = traces.each_ref().map(|(trace, steps)| {
            let path = trace.to_str().expect("a UTF-8 path");
            let [_, [seconds, found]] = twice_in_child(&["paths", path]);
            assert_eq!(found as usize, *steps, "the steps that have a path");
            [seconds, in_child::<5>(&["op-stats", path])[0]]
        });
        for (row, [paths, op_stats]) in [("1M events", small), ("10M events", large)] {
            table.add(row, "critical paths", 1000.0 * paths);
            table.add(row, "op statistics", 1000.0 * op_stats);
            table.add(row, "ratio", paths / op_stats);
        }
        table.add("10M ÷ 1M", "critical paths", large[0] / small[0]);
        table.add("10M ÷ 1M", "op statistics", large[1] / small[1]);
    }
    table.print("ms from the file", |samples| format!("{:.2}", median(samples)));
}

/// The seconds to do what `traceme critical-path` does, and the number of steps.
pub fn explain(path: &Path) -> [f64; 2] {
    let start = Instant::now();
    let hosts = Hosts::find([path]).and_then(|hosts| hosts.map(|host, profile| HostAnalysis::of(&host.name, &profile)));
    let analysis = Analysis::new(hosts.expect("a readable trace"));
    std::hint::black_box(analysis.to_string());
    let seconds = start.elapsed().as_secs_f64();
    let steps = &analysis.steps().shared;
    let on_paths: Time = analysis.ops().iter().map(PathOp::on_path).sum();
    assert_eq!(on_paths.ns(), steps.iter().map(|step| step.duration.ns()).sum(), "the paths tile the steps");
    [seconds, steps.len() as f64]
}
