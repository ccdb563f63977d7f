//! The op table.

use proptest::prelude::*;
use traceme::stats::{OpQuery, OpRow, OpTable, Time};

use crate::literal::grouped;
use crate::seeded;

fn rows(trace: &str, query: OpQuery) -> Vec<OpRow> {
    OpTable::of(&grouped(trace), &query).rows()
}

/// Each row as `name count total self waiting`.
fn table(trace: &str, query: OpQuery) -> Vec<String> {
    let line = |row: OpRow| {
        let name = row.split.map_or(row.name.clone(), |split| format!("{}={split}", row.name));
        format!("{name} {} {} {} {}", row.count, row.total.ns(), row.self_time.ns(), row.waiting.ns())
    };
    rows(trace, query).into_iter().map(line).collect()
}

#[test]
fn self_time_leaves_out_children_and_waiting() {
    let trace = "step[0,100] load[10,30] parse[20,20] join[50,40]{_wait=1} stolen[60,5]";
    let expected = ["step 1 100 30 0", "parse 1 20 20 0", "load 1 30 10 0", "stolen 1 5 5 0", "join 1 40 0 35"];
    assert_eq!(table(trace, OpQuery::default()), expected);
}

#[test]
fn children_that_overlap_each_other_are_subtracted_once() {
    assert_eq!(table("outer[0,10] a[0,7] b[3,7]", OpQuery::default()), ["a 1 7 7 0", "b 1 7 7 0", "outer 1 10 0 0"]);
}

#[test]
fn a_scope_that_outlasts_the_one_it_starts_in_keeps_its_own_children() {
    let expected = ["late 1 20 15 0", "early 1 10 10 0", "child 1 5 5 0"];
    assert_eq!(table("early[0,10] late[5,20] child[15,5]", OpQuery::default()), expected);
}

#[test]
fn a_span_holds_no_time_of_its_thread() {
    assert_eq!(table("outer[0,10] span[2,50]{_a=1}", OpQuery::default()), ["outer 1 10 10 0", "span 1 50 0 0"]);
}

#[test]
fn a_stolen_job_is_not_the_thief_s_self_time() {
    let trace =
        "a[0,100]{_r=1} StartRegion[10,0]{C(15,1)} work[20,50] StopRegion[80,0] / b[0,90]{_r=1} Record[5,0]{P(15,1)}";
    assert_eq!(table(trace, OpQuery::default().step("a 0")), ["a 1 100 30 0"]);
    let expected = ["b 1 90 90 0", "work 1 50 50 0", "ThreadpoolListener::Region 1 70 20 0"];
    assert_eq!(table(trace, OpQuery::default().step("b 1")), expected);
}

#[test]
fn a_task_has_wall_busy_and_self_time_and_polls_on_any_thread() {
    let trace = "task[0,60]{_a=1,P(100,1)} task[70,5]{_a=1,P(100,2),_cancelled=1} \
        / task[0,4]{C(100,1)} child[1,3] / task[54,6]{C(100,1)} child[54,6]";
    let rows = rows(trace, OpQuery::default().name("task"));
    let [task] = &rows[..] else { panic!("{rows:?}") };
    assert_eq!([task.total, task.busy, task.self_time].map(Time::ns), [60 + 5, 10, 1]);
    assert_eq!([task.count, task.polls, task.cancelled], [2, 2, 1]);
}

#[test]
fn percentiles_are_by_nearest_rank_and_leave_out_unfinished_scopes() {
    let finished: String = (1..=200).map(|length| format!("op[{},{length}] ", 1000 * length)).collect();
    let [row] = &rows(&(finished + "op[900000,5000]{_unfinished=1}"), OpQuery::default())[..] else { panic!() };
    assert_eq!((row.count, row.unfinished), (201, 1));
    assert_eq!([row.p50, row.p99].map(|time| time.unwrap().ns()), [100, 198]);
}

const STEPS: &str = "train[0,50]{_r=1,step_num=7} load[0,10]{file=a,P(0,1)} load[10,20]{file=b} \
                     train[50,50]{_r=1,step_num=8} load[50,5]{file=a} / decode[20,3]{C(0,1)}";

#[test]
fn a_query_narrows_by_step_thread_and_name() {
    assert_eq!(table(STEPS, OpQuery::default().step(8)), ["train 1 50 45 0", "load 1 5 5 0"]);
    assert_eq!(table(STEPS, OpQuery::default().step("7..8")), table(STEPS, OpQuery::default()));
    assert_eq!(table(STEPS, OpQuery::default().thread("line 2")), ["decode 1 3 3 0"]);
    assert_eq!(table(STEPS, OpQuery::default().name("rai")), ["train 2 100 65 0"]);
}

#[test]
fn a_query_splits_by_an_argument() {
    assert_eq!(
        table(STEPS, OpQuery::default().name("load").split_by("file")),
        ["load=b 1 20 20 0", "load=a 2 15 15 0"]
    );
}

#[test]
fn hosts_add_up_in_any_order() {
    let [a, b] =
        ["op[0,10] op[10,20]", "op[0,40] other[50,1]"].map(|host| OpTable::of(&grouped(host), &OpQuery::default()));
    let mut forward = a.clone();
    let mut backward = b.clone();
    forward.merge(b);
    backward.merge(a);
    assert_eq!(forward.rows(), backward.rows());
    let op = &forward.rows()[0];
    assert_eq!((op.count, op.total.ns(), op.p50.unwrap().ns(), op.p99.unwrap().ns()), (3, 70, 20, 40));
}

#[test]
fn names_cannot_steer_the_terminal_and_tables_fit_their_width() {
    let trace = format!("'\u{1b}[2J\u{7}evil'[0,10] {}[10,10]", "long".repeat(100));
    let shown = format!("{:60}", OpTable::of(&grouped(&trace), &OpQuery::default()));
    assert!(!shown.contains(['\u{1b}', '\u{7}']) && shown.contains("evil"), "{shown}");
    assert!(shown.lines().all(|line| line.chars().count() <= 60), "{shown}");
}

struct Scope {
    name: &'static str,
    start: i64,
    end: i64,
}

impl Scope {
    fn text(&self) -> String {
        let stats = if self.name == "wait" { "{_wait=1}" } else { "" };
        format!("{}[{},{}]{stats} ", self.name, self.start, self.end - self.start)
    }
}

/// A tree of scopes under one root, with many ties and empty scopes. Each move opens or closes a scope after a pause.
pub fn tied_tree() -> impl Strategy<Value = (String, i64)> {
    prop::collection::vec((any::<bool>(), 0..3_i64, 0..4_usize), 0..60).prop_map(|moves| {
        let mut scopes = vec![Scope { name: "root", start: 0, end: 0 }];
        let mut open = vec![0];
        let mut now = 0;
        for (opens, pause, kind) in moves {
            now += pause;
            if opens {
                open.push(scopes.len());
                scopes.push(Scope { name: ["a", "b", "c", "wait"][kind], start: now, end: now });
            } else if open.len() > 1 {
                let innermost = open.pop().unwrap();
                scopes[innermost].end = now;
            }
        }
        for scope in open {
            scopes[scope].end = now;
        }
        (scopes.iter().map(Scope::text).collect(), now)
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn self_and_waiting_time_sum_exactly_to_the_root((trace, length) in tied_tree()) {
        let rows = rows(&trace, OpQuery::default());
        prop_assert!(rows.iter().all(|row| row.self_time >= Time::ZERO && row.waiting >= Time::ZERO));
        prop_assert_eq!(rows.iter().map(|row| row.self_time + row.waiting).sum::<Time>(), Time::from_ps(length * 1000));
        prop_assert_eq!(rows.iter().map(|row| row.count).sum::<u64>(), trace.matches('[').count() as u64);
    }
}

#[test]
fn equal_step_names_in_a_file_are_one_value() {
    let profile = grouped("outer[0,100]{group_id=0,step_name=a} inner[10,20]{group_id=0,step_name=a}");
    let rows = OpTable::of(&profile, &OpQuery::default().split_by("step_name").roll_up()).rows();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| (row.count, row.total.ns()))), [(1, 100)]);
}
