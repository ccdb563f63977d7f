//! `critical-path`.

use serde_json::json;

use crate::Desk;

fn steps(kind: &str, length: i64) -> String {
    (0..3)
        .map(|number| format!("{kind}[{0},{length}]{{_r=1,step_num={number}}} work[{0},40] ", 1000 * number))
        .collect()
}

#[test]
fn critical_path_gives_the_documented_fields() {
    let desk = Desk::new();
    desk.trace("t.pb", &steps("train", 100));
    assert_eq!(desk.run("critical-path t.pb --json").column("step"), ["train 0", "train 1", "train 2"]);
    let segment = |name, path: &[&str], start, duration| json!({ "name": name, "path": path, "args": {}, "kind": "run", "evidence": "recorded", "start_ns": start, "duration_ns": duration, "thread": "line 1", "thread_id": 1, "thread_times": null });
    let expected = json!([{
        "step": "train 1", "host": "t.pb", "start_unix_ns": null, "duration_ns": 100, "parallelism": 1.0, "worker_utilisation": null,
        "cpu_ns": null, "cpu_without_scopes_ns": null,
        "segments": [segment("work", &["train", "work"], 0, 40), segment("train", &["train"], 40, 60)],
    }]);
    assert_eq!(desk.run("critical-path t.pb --step 1 --json").json(), expected);
    assert_eq!(desk.run("critical-path t.pb --json --summary").json()["ops"][0]["run_ns"], 180);
    assert_eq!(desk.run("critical-path t.pb --json --summary").json()["situation"], "quiet");
    assert!(desk.run("critical-path t.pb --step 1").out.contains("Critical path of train 1 (100 ns)"));
    desk.run("critical-path t.pb --step 5").fails_with(&["no step \"5\""]);
}

#[test]
fn the_summary_has_the_situation_and_each_cause_s_reason_and_evidence() {
    const MS: i64 = 1_000_000;
    let mut trace = String::new();
    for (number, calls) in (0..).zip([1, 1, 1, 20, 1]) {
        let start = 100 * MS * number;
        trace += &format!("request[{start},{}]{{_r=1,step_num={number}}} ", calls * MS);
        trace.extend((0..calls).map(|call| format!("query[{},{MS}] ", start + call * MS)));
    }
    let desk = Desk::new();
    desk.trace("t.pb", &trace);
    let summary = desk.run("critical-path t.pb --json --summary").json();
    assert_eq!(summary["situation"], "slow_steps");
    assert_eq!(summary["findings"][0], "Slow steps: 1 of 5 took longer than usual.");
    let cause = &summary["slow_groups"][0]["example"]["causes"][0];
    assert_eq!([&cause["name"], &cause["reason"], &cause["evidence"]], ["query", "more_calls", "recorded"]);
    assert_eq!(cause["calls"], json!({ "name": "query", "count": 20, "median_count": 1 }));
}
