//! The command charges each cause that `examples/service` plants to its function. A planted delay is a sleep, which can
//! only run over, and is long beside anything that a busy machine adds to one request.

#[path = "../../examples/service/app.rs"]
mod app;
#[path = "../../examples/service/batcher.rs"]
mod batcher;
#[path = "../../examples/service/faults.rs"]
mod faults;
#[path = "../../examples/service/load.rs"]
mod load;
#[path = "../../examples/service/server.rs"]
mod server;

use std::sync::mpsc;
use std::time::Duration;

use serde_json::Value;
use traceme::{HostTracer, Options, Watchdog};
use tracing_subscriber::prelude::*;

use self::faults::{Fault, Faults};
use self::server::Server;
use crate::child::alone;
use crate::runner;

const DELAY: Duration = Duration::from_millis(300);
/// Enough for a fault to strike twice.
const REQUESTS: u64 = 330;

fn start(fault: Fault) -> (HostTracer, Server) {
    tracing_subscriber::registry().with(traceme::tracing::layer()).init();
    let recorder = HostTracer::start(Options::default().keep_latest(true)).unwrap();
    (recorder, Server::start(Faults { planted: vec![fault], delay: DELAY }).unwrap())
}

/// What `critical-path --json --summary` says of a run.
fn summary_of(fault: Fault) -> Value {
    let (recorder, server) = start(fault);
    load::run(server.address, REQUESTS).unwrap();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("service.xplane.pb");
    recorder.snapshot().save(&path).unwrap();

    let mut command = runner::command(env!("CARGO_BIN_EXE_traceme"));
    let output = command.args(["critical-path", "--json", "--summary"]).arg(path).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The function that a group's largest cause is owed to.
fn charged_to(group: &Value) -> &Value {
    let cause = &group["example"]["causes"][0];
    match cause["culprit"]["relation"].as_str() {
        None | Some("served_by") => &cause["name"],
        Some(_) => &cause["culprit"]["name"],
    }
}

/// Every group with a request that lost most of a delay is charged to `function`, and a finding says so of `kind`.
#[track_caller]
fn assert_charged(summary: &Value, kind: &str, function: &str) {
    let findings = &summary["findings"];
    let is_struck = |group: &&Value| group["example"]["excess_ns"].as_f64().unwrap() > 0.8 * DELAY.as_nanos() as f64;
    let struck: Vec<&Value> = summary["slow_groups"].as_array().unwrap().iter().filter(is_struck).collect();
    assert!(struck.iter().any(|group| group["example"]["kind"] == kind), "{findings:#}");
    for group in struck {
        assert_eq!(charged_to(group), function, "{group:#}\n{findings:#}");
    }
    let mut sentences = findings.as_array().unwrap().iter().map(|finding| finding.as_str().unwrap());
    assert!(sentences.any(|text| text.contains(kind) && text.contains(&format!("\"{function}\""))), "{findings:#}");
}

#[test]
fn waiters_for_the_lock_are_charged_to_its_holder() {
    alone(|| assert_charged(&summary_of(Fault::Lock), "GET /users/{id}", "refresh_cache"));
}

#[test]
fn requests_in_a_slow_batch_and_behind_it_are_charged_to_what_it_awaited() {
    alone(|| assert_charged(&summary_of(Fault::Batch), "POST /scores/{id}", "load_weights"));
}

#[test]
fn a_slow_job_on_the_blocking_pool_is_charged_to_its_function() {
    alone(|| assert_charged(&summary_of(Fault::BlockingJob), "GET /thumbnails/{id}", "read_original"));
}

#[test]
fn requests_of_any_route_behind_a_blocked_worker_are_charged_to_the_function_that_blocked() {
    alone(|| {
        let mut summary = summary_of(Fault::BlockedWorker);
        // If the worker then loses its core for long, nothing shows that a timer was overdue, and nobody is blamed.
        summary["slow_groups"].as_array_mut().unwrap().retain(|group| {
            let cause = &group["example"]["causes"][0];
            cause["kind"] != "wait" || cause["culprit"]["relation"] == "held_by"
        });
        assert_charged(&summary, "GET /users/{id}", "write_audit_log");
        assert!(summary["findings"].to_string().contains(r#"mostly in \"write_audit_log\""#), "{summary:#}");
    });
}

#[test]
fn the_watchdog_shows_which_request_holds_the_lock_in_a_deadlock() {
    alone(|| {
        let (_recorder, server) = start(Fault::Deadlock);
        let (send, stalls) = mpsc::channel();
        let watchdog = Watchdog::options(5 * DELAY).on_stall(move |stall| _ = send.send(stall.to_string()));
        let _watchdog = watchdog.start().unwrap();
        let address = server.address;
        let clients = std::thread::spawn(move || load::run(address, u64::MAX).is_err());

        let report = stalls.recv().unwrap();
        assert_eq!(report.matches("in query_user").count(), 1, "{report}");
        assert!(report.contains("GET /users/{id} [Http]") && report.contains("in find_user"), "{report}");
        drop(server);
        assert!(clients.join().unwrap(), "the clients got answers from a deadlocked service");
    });
}
