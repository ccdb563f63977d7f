//! Figures that several commands give, and must give alike.

use crate::Desk;

const MS: i64 = 1_000_000;

/// Steps that start every 20 ms.
fn steps(lengths_ms: &[i64]) -> String {
    let mut trace = String::new();
    for (length, number) in lengths_ms.iter().zip(0..) {
        trace += &format!("train[{},{}]{{_r=1,step_num={number}}} ", 20 * MS * number, length * MS);
    }
    trace
}

/// The median step of `t.pb`, in each command that tells of it.
#[track_caller]
fn assert_median_step(desk: &Desk, median_ms: i64) {
    assert_eq!(desk.run("summary t.pb --json").json()["steps"][0]["p50_ns"], median_ms * MS);
    assert_eq!(desk.run("diff t.pb t.pb --json").json()["steps"][0]["before_ns"], median_ms * MS);
    for command in ["critical-path t.pb --json --summary", "report t.pb -o r.html --json"] {
        let finding = desk.run(command).json()["findings"].to_string();
        assert!(finding.contains(&format!("took {median_ms}.00 ms at the median")), "{command}: {finding}");
    }
    let page = std::fs::read_to_string(desk.path("r.html")).unwrap();
    assert!(page.contains(&format!("\"median\":{},", median_ms * MS)), "the report's chart has another median");
}

#[test]
fn steps_of_1_2_3_and_10_ms_have_one_median() {
    let desk = Desk::new();
    desk.trace("t.pb", &steps(&[1, 2, 3, 10]));
    assert_median_step(&desk, 2);
    assert_eq!(desk.run("ops t.pb --json").column("p50_ns"), [2 * MS]);
    let analysis = desk.run("critical-path t.pb --json --summary").json();
    assert_eq!(analysis["slow_steps"][0]["excess_ns"], 8 * MS);
}

#[test]
fn a_partial_step_is_left_out_of_every_median() {
    let desk = Desk::new();
    desk.trace("t.pb", &steps(&[1, 2, 3, 9]).replace("step_num=0", "step_num=0,_partial=1"));
    let rows = desk.run("steps t.pb --json").column("hosts");
    let partial: Vec<_> = rows.iter().map(|hosts| hosts[0]["partial"].clone()).collect();
    assert_eq!(partial, [true, false, false, false]);
    assert_median_step(&desk, 3);
}

/// Two hosts have one unnumbered step each, from the same moment: of 10 ms on one, and of `other_ms` on the other.
#[track_caller]
fn assert_shared_steps(other_ms: i64, shared: usize) {
    let desk = Desk::new();
    for (host, length_ms) in [("a", 10), ("b", other_ms)] {
        let trace = format!("run[0,{}]{{_r=1}} #'Task Environment'{{profile_start_time=1000}}", length_ms * MS);
        desk.trace(&format!("{host}.xplane.pb"), &trace);
    }
    assert_eq!(desk.run("steps . --json").column("name").len(), shared);
    assert_eq!(desk.run("op-stats . -o stats.pb --json").json()["steps"], shared);
    assert_eq!(desk.run("summary . --json").json()["steps"].as_array().unwrap().len(), shared);
    for command in ["critical-path .", "diff . .", "report . -o r.html"] {
        let ran = desk.run(command);
        assert_eq!(ran.err.contains("not on every host"), shared == 0, "{command}: {}", ran.err);
    }
}

#[test]
fn an_unnumbered_step_is_shared_in_every_command_or_in_none() {
    assert_shared_steps(25, 0);
    assert_shared_steps(15, 1);
}
