//! What `trace_add!` costs.

use traceme::{Profile, trace_add, trace_me};

use crate::measure::ns_each;
use crate::rounds::{Processes, Rounds};
use crate::scopes::{Driver, Loop, SCOPES, Shape, assert_holds, start};
use crate::table::Table;

pub fn print() {
    Processes::run("sums").print_ratios("a call of `trace_add!`");
}

pub fn rounds() -> Rounds {
    Rounds::after_warm_up(3, |table| {
        measure(table, "1 key", |_| trace_add!(rows = 1));
        measure(table, "3 keys", |index| trace_add!(rows = 1, bytes = index, cost = 0.5));
        table.add("a scope alone", "1 key", crate::record::capture(Shape::Static, 1));
    })
}

/// `add` adds 1 to `rows`.
fn measure(table: &mut Table, column: &str, add: impl Fn(usize) + Copy) {
    table.add("with no capture", column, ns_each(SCOPES, || Loop.run(add)));

    let tracer = start();
    let in_one_scope = ns_each(SCOPES, || {
        trace_me!("scope");
        Loop.run(add);
    });
    assert_adds_up(&tracer.stop(), 1);
    table.add("in a loop", column, in_one_scope);

    let tracer = start();
    let each_in_a_scope = ns_each(SCOPES, || Shape::Static.drive(Loop, add));
    assert_adds_up(&tracer.stop(), SCOPES);
    table.add("a scope and its first call", column, each_in_a_scope);
}

fn assert_adds_up(profile: &Profile, scopes: usize) {
    assert_holds(profile, scopes);
    let rows: i64 = profile.events().filter_map(|scope| scope.arg("rows")?.as_i64()).sum();
    assert_eq!(rows, SCOPES as i64, "additions kept");
}
