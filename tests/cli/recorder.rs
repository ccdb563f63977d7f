//! Commands on a flight recorder's directory, where one process has left several dumps.

use std::ops::Range;

use crate::Desk;
use crate::parquet::select;

const START_UNIX_NS: i64 = 1_800_000_000_000_000_000;
const MS: i64 = 1_000_000;

/// A request of 5 ms, with a query that ends 2 ms into it. `error_ns` is how far this file's clock is out.
fn request(start_ms: i64, error_ns: i64) -> String {
    let start = start_ms * MS + error_ns;
    format!("get[{start},{}]{{_r=1,step_num={start_ms},user=ann}} query[{},{MS}] ", 5 * MS, start + MS)
}

fn dump(desk: &Desk, process: &str, held_ms: Range<i64>, events: &str) {
    let [since, until] = [held_ms.start, held_ms.end].map(|ms| START_UNIX_NS + ms * MS);
    let environment = format!(
        "profile_start_time={START_UNIX_NS},profile_stop_time={until},held_since_time={since},held_until_time={until},\
         process_name={process},process_id=7,flight_recorder=1"
    );
    let run = format!("2027_01_15_08_00_00_{:09}_{process}_dump", held_ms.end * MS);
    let path = format!("traces/plugins/profile/{run}/localhost.xplane.pb");
    desk.trace(&path, &format!("{events} #'Task Environment'{{{environment}}}"));
}

/// Two dumps of `front` that overlap, a later one, and one of `back`.
fn two_processes() -> Desk {
    let requests = |starts_ms: &[i64]| starts_ms.iter().map(|start| request(*start, 0)).collect::<String>();
    let desk = Desk::new();
    dump(&desk, "front", 0..100, &requests(&[10, 60]));
    dump(&desk, "front", 50..150, &requests(&[60, 120]));
    dump(&desk, "front", 500..600, &requests(&[510]));
    dump(&desk, "back", 0..110, &requests(&[20]));
    desk
}

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

#[test]
fn the_dumps_of_a_process_are_exported_as_one_host_with_each_step_once() {
    let desk = two_processes();
    for output in ["t.json", "t.pftrace", "t.parquet", "tables/"] {
        for choice in ["--where user=ann", "--last 1s"] {
            let said = desk.run(&format!("export traces {choice} -o {output} --json")).json();
            assert_eq!([&said["hosts"], &said["steps"], &said["events"]], [2, 5, 10], "{choice} {output}");
        }
    }
    let steps = sorted(select(&desk, "tables/front.parquet", "name host step_number"));
    assert_eq!(steps[..4], ["get front 10", "get front 120", "get front 510", "get front 60"]);

    let chrome: serde_json::Value = serde_json::from_slice(&std::fs::read(desk.path("t.json")).unwrap()).unwrap();
    let labels = chrome["traceEvents"].as_array().unwrap().iter().filter(|record| record["name"] == "process_name");
    let mut processes = sorted(labels.map(|label| format!("{} {}", label["pid"], label["args"]["name"])).collect());
    processes.dedup();
    assert_eq!(processes.len(), 2, "{processes:?}");
}

#[test]
fn the_op_table_counts_an_event_once_though_two_dumps_have_it() {
    let desk = two_processes();
    for choice in ["--where user=ann", "--last 1s"] {
        let query = desk.run(&format!("ops traces {choice} --name query --json"));
        assert_eq!(query.column("count"), [5], "{choice}");
        assert_eq!(query.column("per_step_ns"), [MS], "{choice}");
    }
}

#[test]
fn an_event_that_ends_where_two_dumps_meet_is_exported_once_though_their_clocks_differ() {
    for error_ns in [-300, 300] {
        let desk = Desk::new();
        // The later dump takes over a millisecond before the earlier one ends.
        dump(&desk, "front", 0..100, &request(94, error_ns));
        dump(&desk, "front", 50..150, &request(94, -error_ns));
        desk.run("export traces --last 1s -o t.parquet --json").json();
        assert_eq!(select(&desk, "t.parquet", "name"), ["get", "query"], "{error_ns}");
    }
}

#[test]
fn a_step_that_outlasts_a_dump_is_one_row_and_keeps_its_children_from_both() {
    let root = |start_ns: i64, length_ms: i64, more: &str| format!("job[{start_ns},{}]{{_r=1{more}}}", length_ms * MS);
    let desk = Desk::new();
    dump(&desk, "front", 0..100, &format!("{} early[{},9]", root(10 * MS, 90, ",_unfinished=1"), 20 * MS));
    dump(&desk, "front", 500..600, &format!("{} late[{},9]", root(10 * MS + 40, 540, ""), 520 * MS));
    assert_eq!(desk.run("export traces --last 1s -o t.parquet --json").json()["steps"], 1);
    let expected = ["job 0 - 540000000", "late 0 0 9", "early 0 0 9"];
    assert_eq!(select(&desk, "t.parquet", "name step_id parent_id duration_ns"), expected);
}

#[test]
fn a_diff_counts_processes_as_hosts_however_many_dumps_each_has() {
    let desk = two_processes();
    let ran = desk.run("diff traces traces --last 1s");
    assert!(ran.err.contains("Before: 1 run of 2 hosts, traces"), "{}", ran.err);

    let fewer_dumps = Desk::new();
    dump(&fewer_dumps, "front", 0..100, &request(10, 0));
    dump(&fewer_dumps, "back", 0..110, &request(20, 0));
    let other = fewer_dumps.path("traces");
    let ran = desk.run(&format!("diff traces {} --last 1s --fail-above 10%", other.display()));
    assert!(ran.err.contains("After: 1 run of 2 hosts"), "{}", ran.err);
    assert!(!ran.out.contains("hosts"), "{}", ran.out);
}
