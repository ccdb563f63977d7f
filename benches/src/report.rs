//! The size of the HTML report of a large trace.

use std::time::Instant;

use traceme::export::Report;
use traceme::stats::Hosts;

use crate::measure::median;
use crate::table::Table;
use crate::workload::{self, EVENTS_PER_STEP};

pub fn print() {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let trace = directory.path().join("host.xplane.pb");
    workload::save(&trace, 10_000_000_usize.div_ceil(EVENTS_PER_STEP));
    let start = Instant::now();
    let report = Report::of_hosts(&Hosts::find([trace]).expect("a trace"), || ()).expect("a report");
    let (bytes, mut table) = (report.to_html().len(), Table::default());
    table.add("report", "seconds", start.elapsed().as_secs_f64());
    table.add("report", "MB", bytes as f64 / 1e6);
    table.print("10M events", |samples| format!("{:.2}", median(samples)));
    report.left_out().iter().for_each(|sentence| println!("Left out: {sentence}"));
}
