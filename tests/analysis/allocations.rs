//! Counts of allocations in tables, diffs and causes.

use traceme::Profile;
use traceme::stats::{Analysis, Diff, HostAnalysis, OpColumn, OpQuery, OpTable};

use crate::literal::grouped;

const COUNTED: &str = "#/host:CPU{_counts_allocations=1} ";
const MS: u64 = 1_000_000;

fn counts(allocations: u64) -> String {
    format!("_allocations={allocations},_allocated_bytes={}", allocations * 32)
}

/// A step for each pair of the milliseconds and allocations of its "parse". The root makes 5 more itself.
fn steps(plane: &str, parses: &[(u64, u64)]) -> Profile {
    let mut text = plane.to_string();
    for (number, (ms, allocations)) in (0..).zip(parses) {
        let start = number * 1000 * MS;
        text += &format!("request[{start},{}]{{_r=1,step_num={number},{}}} ", (ms + 2) * MS, counts(allocations + 5));
        text += &format!("parse[{},{}]{{{}}} ", start + MS, ms * MS, counts(*allocations));
        text += &format!("idle[{},10] ", start + (ms + 1) * MS + 10);
    }
    grouped(&text)
}

fn analysis(profile: &Profile) -> Analysis {
    Analysis::new(vec![HostAnalysis::of("host", profile)])
}

fn with_slow_step(allocations: u64) -> Analysis {
    let mut parses = [(10, 1000); 20];
    parses[7] = (60, allocations);
    analysis(&steps(COUNTED, &parses))
}

#[test]
fn an_op_has_the_counts_of_its_total_in_a_list_and_in_a_tree() {
    let profile = steps(COUNTED, &[(10, 100), (10, 200)]);
    for query in [OpQuery::default(), OpQuery::default().tree()] {
        let rows = OpTable::of(&profile, &query).rows_by(OpColumn::Allocations);
        let counts = Vec::from_iter(rows.iter().map(|row| (&*row.name, row.allocations, row.allocated_bytes)));
        assert_eq!(
            counts,
            [("request", Some(310), Some(9920)), ("parse", Some(300), Some(9600)), ("idle", Some(0), Some(0))]
        );
    }
    let table = OpTable::of(&profile, &OpQuery::default().per("allocations"));
    assert_eq!(table.rows()[0].per_second, Some(15_000.0));
    assert!(table.to_string().contains("300   9.38 KiB"), "{table}");
}

#[test]
fn a_trace_without_the_allocator_has_no_counts() {
    let profile = grouped("request[0,10]{_r=1} parse[1,5]");
    let table = OpTable::of(&profile, &OpQuery::default());
    assert!(table.rows().iter().all(|row| row.allocations.is_none() && row.allocated_bytes.is_none()));
    let analysis = analysis(&profile);
    let shown = format!("{table}{}{}", analysis.steps(), Diff::new(&analysis, &analysis));
    assert!(!shown.contains("alloc"), "{shown}");
}

#[test]
fn a_diff_has_each_steps_allocations_and_each_ops_own() {
    let [before, after] = [100, 400].map(|allocations| analysis(&steps(COUNTED, &[(10, allocations); 5])));
    let diff = Diff::new(&before, &after);
    let sides = |change: &traceme::stats::Change| {
        [change.allocated_before, change.allocated_after].map(|side| side.unwrap().allocations)
    };
    let of_op = |name| sides(diff.ops.iter().find(|op| op.name == name).unwrap());
    assert_eq!([sides(&diff.steps[0]), of_op("parse"), of_op("request")], [[105.0, 405.0], [100.0, 400.0], [5.0, 5.0]]);
    assert!(diff.to_string().contains("100 to 400  3.12 KiB to 12.5 KiB"), "{diff}");
}

#[test]
fn a_slow_step_that_allocated_far_more_says_so() {
    let analysis = with_slow_step(1_000_000);
    let allocations = analysis.slow_steps()[0].causes[0].allocations.clone().unwrap();
    assert_eq!((allocations.count, allocations.median_count, allocations.bytes), (1_000_000, 1000, 32_000_000));
    let findings = analysis.findings().join("\n");
    assert!(findings.contains("\"parse\" (1,000,000 allocations against 1,000) slowed"), "{findings}");
}

#[test]
fn allocations_too_few_to_take_the_time_are_no_cause() {
    for allocations in [1000, 5000] {
        assert_eq!(with_slow_step(allocations).slow_steps()[0].causes[0].allocations, None);
    }
}
