//! Steps that failed, and steps that never finished.

use crate::Desk;

const MS: i64 = 1_000_000;

/// Ten requests of 5 ms, from the trace's start.
fn healthy() -> String {
    (0..10).map(|number| format!("req[{},{}]{{_r=1,step_num={number}}} ", number * 10 * MS, 5 * MS)).collect()
}

#[test]
fn failures_are_a_finding_with_what_they_logged_and_quick_ones_are_not_taken_for_usual() {
    let mut trace = healthy();
    for number in 10..40 {
        let start = number * 10 * MS;
        trace += &format!("req[{start},1000]{{_r=1,step_num={number},status=502,error=true}} ");
        trace += &format!("event[{},0]{{level=ERROR,error='no route'}} ", start + 10);
    }
    let desk = Desk::new();
    desk.trace("t.pb", &trace);
    let summary = desk.run("critical-path t.pb --json --summary").json();
    let failed = r#"30 "req" steps failed with the status 502. The first, "req 10", logged ERROR "no route"."#;
    assert_eq!((summary["findings"][0].as_str(), summary["situation"].as_str()), (Some(failed), Some("quiet")));
    assert!(
        desk.run("critical-path t.pb --where status=502")
            .out
            .starts_with(r#"Step "req 10" failed with the status 502."#)
    );
    let kind = &desk.run("summary t.pb --json").json()["steps"][0];
    assert_eq!([&kind["count"], &kind["failed"], &kind["p50_ns"]], [40, 30, 5 * MS]);
}

#[test]
fn stuck_steps_name_what_began_just_before_and_never_ended() {
    let open = |name: &str, start_ms: i64, stats: &str| {
        format!("{name}[{},{}]{{_unfinished=1{stats}}} ", start_ms * MS, (9000 - start_ms) * MS)
    };
    let waiter = |number: i64| {
        open("req", 5000 + number, &format!(",_r=1,step_num={number}")) + &open("read", 5001 + number, ",_wait=1")
    };
    let findings = |others: &str| {
        let trace = format!("{} / {} / {} / {} / {others}", healthy(), waiter(10), waiter(11), open("serve", 0, ""));
        Desk::new().trace("t.pb", &trace).run("critical-path t.pb --json --summary").json()["findings"][0].to_string()
    };
    let with_holder = findings(&open("reload", 5005, ""));
    assert!(with_holder.contains(r#"\"reload\" began just before that and never ended"#), "{with_holder}");
    let without = findings("done[5005000000,10]");
    assert!(without.contains("Stuck: 2") && !without.contains("never ended"), "{without}");
}

#[test]
fn a_period_in_the_middle_of_a_long_wait_names_the_task_that_waits() {
    let (start, end) = (100 * MS, 900 * MS);
    let trace = format!(
        "{} req[{start},10]{{C(100,1)}} query[{},4]{{C(100,2)}} req[{},10]{{C(100,1)}} query[{},4]{{C(100,2)}} \
         / req[{start},{}]{{_r=1,_a=1,step_num=10,P(100,1)}} / query[{},{}]{{_a=1,P(100,2)}}",
        healthy(),
        start + 2,
        end - 10,
        end - 8,
        end - start,
        start + 1,
        end - start - 5,
    );
    let summary =
        Desk::new().trace("t.pb", &trace).run("critical-path t.pb --json --summary --since 50ms --until 500ms").json();
    assert!(summary["findings"][1].as_str().unwrap().starts_with(r#"Step "req 10" took 800 ms"#), "{summary:#}");
    let summary =
        Desk::new().trace("t.pb", &trace).run("critical-path t.pb --json --summary --since 400ms --until 500ms").json();
    assert_eq!((&summary["ops"][0]["name"], &summary["ops"][0]["wait_ns"]), (&"query".into(), &(100 * MS).into()));
}
