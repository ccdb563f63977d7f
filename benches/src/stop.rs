//! What it costs to turn a capture into a grouped file.

use std::time::Instant;

use traceme::Profile;

use crate::measure::{PROCESSES, argument, in_child, ns_each, ns_each_since};
use crate::rounds::{Processes, Rounds};
use crate::scopes::{SCOPES, SCOPES_PER_STEP, Shape, assert_holds, start};
use crate::table::Table;

pub fn print() {
    let mut processes = Processes::default();
    for _ in 0..PROCESSES {
        for shape in Shape::ALL {
            processes.add(in_child("stop", &[&argument(&shape)]));
        }
    }
    processes.print_ratios("for each scope");
}

/// Only one, as most stops are a process's first: the allocator has no warm pages to offer.
pub fn first_round(shape: Shape) -> Rounds {
    Rounds::of(1, |table| stop_and_save(shape, table))
}

fn stop_and_save(shape: Shape, table: &mut Table) {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let path = directory.path().join("bench.xplane.pb");
    let tracer = start();
    shape.record_in_steps();
    let stopping = Instant::now();
    let profile = tracer.stop();
    let stop_and_group = ns_each_since(stopping, SCOPES);
    let save = ns_each(SCOPES, || profile.save(&path).expect("a saved trace"));

    let saved = Profile::load(&path).expect("a readable trace");
    assert_holds(&saved, SCOPES);
    assert_eq!(saved.steps().len(), SCOPES / SCOPES_PER_STEP);
    assert!(saved.events().all(|event| event.step().is_some()), "every scope is in a step");
    table.add("stop, group and save", shape.label(), stop_and_group + save);
    table.add("of that, stop and group", shape.label(), stop_and_group);
    table.add("of that, save", shape.label(), save);
}
