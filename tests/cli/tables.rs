//! `summary`, `ops`, `steps`, `group` and `op-stats`.

use serde_json::json;
use traceme::stats::op_stats::OpStats;
use traceme::xspace::Message;

use crate::{Desk, literal};

const STEPS: &str = "train[0,50]{_r=1,step_num=7} load[0,10]{file=a} load[10,20]{file=b} train[50,50]{_r=1,step_num=8}";

#[test]
fn ops_gives_the_documented_fields() {
    let ops =
        Desk::new().trace("t.pb", STEPS).run("ops t.pb --json --step 7 --name load --split-by file --top 1").json();
    let expected = json!([{
        "name": "load", "split": "b", "module": null, "file": null, "line": null,
        "on_device": false, "count": 1, "total_ns": 20, "self_ns": 20, "waiting_ns": 0,
        "p50_ns": 20, "p99_ns": 20, "unfinished": 0, "busy_ns": 0, "polls": 0, "items": 0, "cancelled": 0,
        "cpu_ns": null, "ready_ns": null, "blocked_ns": null, "page_faults": null,
        "self_percent": 66.66666666666667, "per_step_ns": 20,
    }]);
    assert_eq!(ops, expected);
}

#[test]
fn a_step_that_is_not_there_is_an_error_that_says_which_are() {
    Desk::new().trace("t.pb", STEPS).run("ops t.pb --step 9").fails_with(&["no step \"9\"", "train 7", "train 8"]);
}

#[test]
fn two_tensorflow_hosts_share_steps_2_to_5() {
    let desk = Desk::new();
    let ran = desk.recorded("tf_host_a").recorded("tf_host_b").run("steps . --json");
    assert_eq!(ran.column("name"), ["train 2", "train 3", "train 4", "train 5"]);
    assert!(ran.err.contains("train 0, train 1, train 6, train 7"), "{}", ran.err);
    assert_eq!(desk.run("steps . --json --all").column("name").len(), 8);
}

#[test]
fn without_steps_ops_work_and_steps_shows_the_line_to_add() {
    let desk = Desk::new();
    assert_eq!(desk.trace("t.pb", "load[0,10]").run("ops t.pb --json").column("self_ns"), [10]);
    let ran = desk.run("steps t.pb");
    assert!(ran.code == 0 && ran.err.contains("trace_step!("), "{}", ran.err);
}

#[test]
fn every_view_states_a_loss() {
    let mut space = literal::xspace(STEPS);
    space.warnings.push("12 events were dropped".into());
    let desk = Desk::new();
    desk.file("t.pb", space.encode_to_vec());
    for view in crate::VIEWS {
        let ran = desk.run(view);
        assert!(ran.code == 0 && (ran.out + &ran.err).contains("12 events were dropped"), "{view}: {}", ran.err);
    }
}

#[test]
fn group_keeps_groups_unless_asked_and_takes_roots_and_links() {
    let desk = Desk::new();
    desk.trace("t.pb", "run[0,10]{step_id=1} run[10,10]{step_id=2} / node[12,3]{step_id=2}");
    let facts = desk.run("group t.pb -o g.pb --root run --link run node step_id --json").json();
    assert_eq!(facts, json!({ "output": "g.pb", "steps": 2, "events": 3, "grouped_events": 3 }));
    assert_eq!(desk.run("ops g.pb --step 1 --json").column("name"), ["run", "node"]);
    assert_eq!(desk.run("group g.pb -o g.pb --json").json()["steps"], 2);
    assert_eq!(desk.run("group g.pb -o g.pb --regroup --json").json()["steps"], 0);
    desk.run("group t.pb -o g.pb --root walk").fails_with(&["no event is named \"walk\""]);
}

#[test]
fn an_output_never_replaces_a_trace() {
    Desk::new().trace("t.pb", STEPS).run("op-stats t.pb -o t.pb").fails_with(&["would replace the trace"]);
}

#[test]
fn op_stats_combines_hosts_and_framework_ops_are_its_rows() {
    let desk = Desk::new();
    let facts = desk.recorded("tf_host_a").recorded("tf_host_b").run("op-stats . -o stats.pb --json").json();
    assert_eq!([&facts["hosts"], &facts["steps"]], [2, 4]);
    let stats = OpStats::decode(&std::fs::read(desk.path("stats.pb")).unwrap()[..]).unwrap();
    let add = stats.host_op_metrics_db.unwrap().metrics_db.into_iter().find(|op| op.name == "Add").unwrap();
    let rows = desk.run("ops . --framework --json").json();
    let row = rows.as_array().unwrap().iter().find(|row| row["name"] == "Add").unwrap();
    assert_eq!(
        [&row["category"], &row["count"], &row["self_ns"]],
        [&json!("AddV2"), &json!(12), &json!(add.self_time_ps / 1000)]
    );
}

#[test]
fn ops_shows_a_task_s_wall_busy_and_self_time_with_polls_and_cancellations() {
    let desk = Desk::new();
    desk.trace("t.pb", "get[0,60]{_a=1,P(100,1),_cancelled=1} / get[0,4]{C(100,1)} get[53,7]{C(100,1)} parse[54,5]");
    let row = &desk.run("ops t.pb --json").json()[0];
    let keys = ["count", "total_ns", "busy_ns", "self_ns", "polls", "cancelled"];
    assert_eq!(keys.map(|key| row[key].as_i64().unwrap()), [1, 60, 11, 6, 2, 1]);
    let out = desk.run("ops t.pb").out;
    let words = out.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains("op count total busy self share p50 p99 polls cancelled"), "{out}");
    assert!(words.contains("get 1 60 ns 11 ns 6 ns 54.5% 60 ns 60 ns 2 1"), "{out}");
}

/// What a shell makes of `-o *.xplane.pb`, when the output's name was forgotten.
#[test]
fn an_output_never_replaces_a_trace_that_is_no_input() {
    let desk = Desk::new();
    desk.trace("a.xplane.pb", STEPS).trace("b.xplane.pb", STEPS).trace("odd.json", STEPS);
    let before = std::fs::read(desk.path("a.xplane.pb")).unwrap();
    for line in ["report -o a.xplane.pb", "op-stats -o a.xplane.pb", "report -o odd.json", "export -o odd.json"] {
        desk.run(&format!("{line} b.xplane.pb")).fails_with(&["would replace the trace"]);
    }
    assert_eq!(["a.xplane.pb", "odd.json"].map(|name| std::fs::read(desk.path(name)).unwrap() == before), [true; 2]);
    for line in ["report -o page.html", "op-stats -o stats.pb"] {
        for _again in 0..2 {
            assert_eq!(desk.run(&format!("{line} b.xplane.pb")).code, 0, "{line}");
        }
    }
}
