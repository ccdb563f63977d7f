//! A plan whose streams poll each other, with nodes of one type on several partitions.

use crate::Desk;

const MS: i64 = 1_000_000;

/// Each query filters two partitions in turn. The second takes `slow_ms` in query 3.
fn queries(slow_ms: i64) -> String {
    let mut trace = String::new();
    for query in 0..6 {
        let (start, second) = (query * 100 * MS, if query == 3 { slow_ms } else { 10 } * MS);
        trace += &format!("query[{start},{}]{{_r=1,step_num={query}}} ", 10 * MS + second);
        trace += &format!("node[{start},{}]{{partition=0}} filter[{start},{}] ", 10 * MS, 10 * MS - 1);
        trace += &format!("node[{0},{second}]{{partition=1}} filter[{0},{1}] ", start + 10 * MS, second - 1);
    }
    trace + " / vacuum[0,5]{_r=1,step_num=0}"
}

#[test]
fn a_finding_names_the_partition_and_a_kind_keeps_other_steps_out() {
    let desk = Desk::new();
    desk.trace("t.pb", &queries(60));
    let summary = desk.run("critical-path t.pb --json --summary --split-by partition").json();
    assert_eq!(summary["slow_steps"][0]["causes"][0]["name"], "filter [partition=1]");

    let ops = &desk.run("critical-path t.pb --json --summary --kind vacuum").json()["ops"];
    assert_eq!((ops.as_array().unwrap().len(), &ops[0]["name"]), (1, &"vacuum".into()));
    desk.run("critical-path t.pb --kind nothing").fails_with(&[r#"no step or event is named "nothing""#]);
    assert!(desk.run("critical-path t.pb --split-by shard").err.contains(r#"no event has an argument "shard""#));
}

#[test]
fn nodes_of_one_name_keep_their_own_children_and_their_time_on_the_path() {
    let join = "query[0,100]{_r=1} input[0,60]{node=1} scan[10,20]{node=0} input[60,30]{node=3} scan[65,22]{node=2}";
    let tree = Desk::new().trace("t.pb", join).run("ops t.pb --tree --split-by node --json");
    assert_eq!(tree.column("split")[1..], ["1", "0", "3", "2"]);
    assert_eq!(tree.column("on_path_ns"), [10, 40, 20, 8, 22]);
    assert_eq!(tree.column("outer_splits")[4], serde_json::json!([null, "3"]));
}

#[test]
fn the_recipes_for_engines_are_the_code_that_is_checked() {
    let page = include_str!("../../docs/engines.md");
    for glue in [include_str!("../datafusion/src/glue.rs"), include_str!("../timely/src/glue.rs")] {
        assert!(page.contains(glue), "the page lacks:\n{glue}");
    }
}
