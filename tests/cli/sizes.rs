//! What is shown of a trace that has more than a screen or a page holds. `tests/shapes` has what that costs.

use crate::Desk;

/// The texts for the numbers below `count`, as one line of a trace.
fn in_a_row(count: usize, event: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(event)).join(" ")
}

#[test]
fn top_prints_a_screenful_of_many_kinds_of_step() {
    let kinds = in_a_row(500, |kind| format!("kind{kind}[{},5]{{_r=1}}", 10 * kind));
    let desk = Desk::new();
    let out = desk.trace("t.pb", &kinds).run("top t.pb --once").out;
    assert!(out.lines().count() < 30, "{out}");
    assert_eq!(out.matches("and 490 more\n").count(), 2, "{out}");
    assert_eq!(desk.run("top t.pb --json").json()["processes"][0]["steps"].as_array().unwrap().len(), 500);
}

#[test]
fn a_table_of_very_many_ops_has_the_costliest_and_says_so() {
    let ops = in_a_row(10_002, |op| format!("op{op}[{},{}]", 20_000 * op, op + 1));
    let desk = Desk::new();
    let ran = desk.trace("t.pb", &ops).run("ops t.pb");
    assert!(ran.out.contains("op2 ") && !ran.out.contains("op1 "));
    assert!(ran.err.contains("These are the first of 10,002 rows"), "{}", ran.err);
    assert_eq!(desk.run("ops t.pb --json").column("name").len(), 10_002);
}

#[test]
fn sums_that_no_screen_has_room_for_are_counted() {
    let sums = in_a_row(40, |key| format!("load[{},5]{{_sums=1,key{key}=1}}", 10 * key));
    let desk = Desk::new();
    let out = desk.trace("t.pb", &sums).run("ops t.pb").out;
    assert!(out.ends_with("and 8 more sums, which `--json` has\n"), "{out}");
    assert_eq!(desk.run("ops t.pb --json").json()[0]["sums"].as_object().unwrap().len(), 40);
}

#[test]
fn paths_in_json_come_host_by_host() {
    let steps = "train[0,50]{_r=1,step_num=7} train[50,50]{_r=1,step_num=8}";
    let desk = Desk::new();
    let ran = desk.trace("a.pb", steps).trace("b.pb", steps).run("critical-path a.pb b.pb --json");
    assert_eq!(ran.column("host"), ["a.pb", "a.pb", "b.pb", "b.pb"]);
    assert!(desk.trace("c.pb", "load[0,5]").run("critical-path c.pb --json").column("host").is_empty());
}

#[test]
fn a_report_draws_fewer_timelines_of_steps_that_each_overlap_the_whole_trace() {
    let steps = in_a_row(400, |step| format!("request[{step},600000]{{_r=1,_a=1,step_num={step}}} /"));
    let work = in_a_row(50_000, |op| format!("update[{},5]", 1000 + 10 * op));
    let ran = Desk::new().trace("t.pb", &format!("{steps} {work}")).run("report t.pb -o r.html --json");
    // Each has 50,400 events in its time, so 159 of them have over 8 million.
    let left_out = ran.json()["left_out"].to_string();
    assert!(left_out.contains("The timelines of 241 other steps"), "{left_out}");
}
