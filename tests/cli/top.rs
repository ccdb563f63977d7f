//! `top`.

use serde_json::json;

use crate::Desk;

/// 1,000 ns long. Step 4 is stuck in a wait, beside an open task and activity.
const STUCK: &str = "train[0,100]{_r=1,step_num=0} train[450,100]{_r=1,step_num=1} train[600,20]{_r=1,step_num=2} \
                     train[700,40]{_r=1,step_num=3} train[800,200]{_r=1,step_num=4,_unfinished=1} done[810,10] \
                     lock[850,150]{_wait=1,_unfinished=1} \
                     / upload[300,700]{_a=1,_activity=net,_unfinished=1} \
                     / serve[100,900]{_a=1,P(100,1),_unfinished=1} / over[900,10]{_a=1}";

#[test]
fn json_has_rates_open_scopes_and_the_oldest_open_events() {
    let top = Desk::new().trace("t.pb", STUCK).run("top t.pb --last 500ns --json").json();
    let process = &top["processes"][0];
    assert_eq!(process["period"], json!({ "since_ns": 500, "until_ns": 1000, "trace_ns": 1000 }));
    // Step 1 ended in the period, so it counts; but it is partial.
    assert_eq!(
        process["steps"],
        json!([{
            "kind": "train", "count": 3, "per_second": 6e6, "p50_ns": 20, "p99_ns": 40, "errors": 0, "cancelled": 0,
            "in_flight": 1, "oldest_ns": 200, "bodies_in_flight": 0, "body_p50_ns": null, "body_p99_ns": null,
        }])
    );
    let scopes = json!([
        { "name": "train 4", "kind": "scope", "step": "train 4", "age_ns": 200 },
        { "name": "lock", "kind": "wait", "step": "train 4", "age_ns": 150 },
    ]);
    assert_eq!(process["threads"], json!([{ "name": "line 1", "system_id": null, "scopes": scopes }]));
    let open = json!([
        { "name": "serve", "kind": "task", "step": null, "age_ns": 900 },
        { "name": "upload", "kind": "activity", "step": null, "age_ns": 700 },
    ]);
    assert_eq!(process["oldest_open"], open);
    assert_eq!((&process["top_ops"][0]["name"], &process["top_ops"][0]["self_ns"]), (&json!("train"), &json!(150)));
}

#[test]
fn without_a_terminal_it_prints_once() {
    let ran = Desk::new().trace("t.pb", STUCK).run("top t.pb");
    assert!(ran.out.contains("line 1  train 4 (200 ns) > lock (waiting 150 ns)\n"), "{}", ran.out);
    assert!(ran.code == 0 && !ran.out.contains('\x1b'));
}

#[test]
fn a_rate_is_of_the_time_that_a_flight_recorder_still_holds() {
    let ring = "#/host:CPU{overwritten_events=80} s[800,50]{_r=1} s[850,50]{_r=1} s[900,50]{_r=1} s[950,50]{_r=1} \
                / quiet[0,10] #'Task Environment'{profile_start_time=0,held_since_time=800}";
    let top = Desk::new().trace("t.pb", ring).run("top t.pb --json").json();
    assert_eq!(top["processes"][0]["steps"][0]["per_second"].as_f64().unwrap().round(), 2e7);
    assert_eq!(top["processes"][0]["overwritten"], 80);
}

#[test]
fn a_file_that_cannot_be_read_does_not_hide_the_others() {
    let desk = Desk::new();
    let ran = desk.trace("a.pb", STUCK).file("b.pb", "no trace").run("top a.pb b.pb");
    assert!(ran.out.contains("train 4") && ran.out.contains("error: cannot read b.pb"), "{}", ran.out);
    desk.run("top b.pb").fails_with(&["cannot read b.pb"]);
    desk.run("top absent").fails_with(&["cannot read absent"]);
}

#[test]
fn an_idle_process_is_no_error() {
    let idle = "a[0,10] #'Task Environment'{profile_start_time=1000,profile_stop_time=9000}";
    let ran = Desk::new().trace("t.pb", idle).run("top t.pb --last 1us");
    assert!(ran.code == 0 && ran.out.contains("0 events in the last 1.00 µs of 8.00 µs"), "{}{}", ran.out, ran.err);
}
