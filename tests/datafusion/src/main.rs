//! Traces DataFusion, unmodified. It checks the tree against the plan, and the first finding for planted causes.
//!
//! The runs are in real time, so the machine should be otherwise idle. A first argument sets their number, and a
//! second chooses one plant. `TRACEME_TEST_KEEP` names a directory for the traces.

// The methods that only pass a call on have a line each, so that the recipe fits on a screen.
#[rustfmt::skip]
mod glue;
mod plants;
mod query;
mod tables;

use std::process::ExitCode;

use traceme::stats::{OpQuery, OpTable};
use traceme::{HostTracer, Options, trace_task};

use self::plants::Plant;
use self::query::{Operator, Query};
use self::tables::Tables;

const RUNS: usize = 20;
const RIGHT_PERCENT: usize = 95;

#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    let runs = std::env::args().nth(1).map_or(RUNS, |runs| runs.parse().expect("a number of runs"));
    datafusion::common::runtime::set_join_set_tracer(&glue::Spawns).unwrap();
    check_tree().await;

    let mut has_passed = true;
    let chosen = std::env::args().nth(2);
    let plants =
        Plant::ALL.into_iter().filter(|plant| chosen.as_ref().is_none_or(|name| *name == format!("{plant:?}")));
    let plants: Vec<_> = plants.collect();
    assert!(!plants.is_empty(), "choose a plant from {:?}", Plant::ALL);
    for plant in plants {
        let mut right = Vec::new();
        for number in 0..runs {
            match plants::run(plant, number).await {
                Ok(finding) => right.push(finding),
                Err(finding) => println!("  wrong in run {number}: {finding}"),
            }
        }
        println!("{plant:?}: {} of {runs} right. {}", right.len(), right.first().map_or("", String::as_str));
        has_passed &= 100 * right.len() >= RIGHT_PERCENT * runs;
    }
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

async fn check_tree() {
    let query = Query::plan(&Tables::USUAL).await;
    let tracer = HostTracer::start(Options::default()).unwrap();
    trace_task!(step: 0, "query").wrap(query.run()).await;
    let table = OpTable::of(&tracer.stop(), &OpQuery::default().tree().split_by("node"));
    println!("{table:160}");

    let mut traced = Vec::new();
    for row in table.rows().into_iter().filter(|row| row.name.ends_with("Exec")) {
        let path = row.path.into_iter().filter(|name| name.ends_with("Exec")).collect();
        let rows = row.sums.get("rows").map(|rows| *rows as usize);
        traced.push(Operator { path, node: row.split.unwrap().parse().unwrap(), rows });
    }
    traced.sort_by_key(|operator| operator.node);
    let planned = query.operators();
    // A streaming table keeps no count of its own.
    for (traced, _) in traced.iter_mut().zip(&planned).filter(|(_, planned)| planned.rows.is_none()) {
        assert_eq!(traced.path.last().unwrap(), "StreamingTableExec");
        traced.rows = None;
    }
    assert_eq!(traced, planned);
}
