//! Sums and items in the op table.

use traceme::stats::{OpQuery, OpRow, OpTable};

use crate::literal::grouped;

const TRACE: &str = "scan[0,1000]{limit=5,_sums=2,rows=30,cost=0.5,part=1} wait[10,10] \
                     decode[100,500]{_sums=1,rows=4} scan[2000,1000]{_sums=1,rows=10,part=1}";

fn table(query: OpQuery) -> OpTable {
    OpTable::of(&grouped(TRACE), &query)
}

fn sums(table: &OpTable) -> Vec<String> {
    table.rows().iter().map(|row| format!("{} {:?}", row.name, row.sums)).collect()
}

#[test]
fn a_row_has_its_own_sums_and_no_plain_argument() {
    let expected = [r#"scan {"cost": 0.5, "rows": 40.0}"#, r#"decode {"rows": 4.0}"#, "wait {}"];
    assert_eq!(sums(&table(OpQuery::default())), expected);
    assert_eq!(sums(&table(OpQuery::default().tree())), expected);
}

#[test]
fn sums_add_up_over_hosts_and_each_key_is_a_column() {
    let mut both = table(OpQuery::default());
    both.merge(table(OpQuery::default()));
    let text = both.to_string();
    let lines: Vec<Vec<&str>> = text.lines().map(|line| line.split("  ").map(str::trim).collect()).collect();
    let cells = |line: usize| Vec::from_iter(lines[line].iter().copied().filter(|cell| !cell.is_empty()));
    assert_eq!((&cells(0)[5..7], &cells(1)[5..7]), (&["cost", "rows"][..], &["1", "80"][..]), "{text}");
}

#[test]
fn the_rate_of_a_sum_is_not_inherited() {
    let rates = Vec::from_iter(table(OpQuery::default().per("rows")).rows().iter().map(|row| row.per_second));
    assert_eq!(rates, [Some(2e7), Some(8e6), None]);
}

#[test]
fn a_bad_count_or_number_spoils_no_other() {
    let trace = "a[0,1]{_sums=9,rows=1,name=x} a[2,1]{_sums=-1,rows=5} a[4,1]{_sums=1,rows=NaN}";
    assert_eq!(sums(&OpTable::of(&grouped(trace), &OpQuery::default())), [r#"a {"rows": 1.0}"#]);
}

#[test]
fn a_stream_s_items_are_its_polls_that_yielded_one() {
    let trace = "rows[0,50]{_a=1,P(100,1)} / rows[0,5]{C(100,1),_item=1} rows[10,5]{C(100,1)} \
                 rows[20,5]{C(100,1),_item=1}";
    let [OpRow { polls, items, .. }] = OpTable::of(&grouped(trace), &OpQuery::default()).rows()[..] else { panic!() };
    assert_eq!((polls, items), (3, 2));
}
