//! What it costs to turn a capture into a grouped file.

use traceme::Profile;

use crate::measure::{ns_each, twice_in_child};
use crate::scopes::{SCOPES, SCOPES_PER_STEP, Shape, assert_holds, start};
use crate::table::print_against_floor;

pub fn print() {
    print_against_floor("ns per scope", 5, |table| {
        for shape in Shape::ALL {
            // A fresh process, as most stops are in one: the allocator has no warm pages to offer.
            let [first, [stop, save]] = twice_in_child(&["stop", shape.argument()]);
            table.add("stop, group and save", shape.label(), first.iter().sum());
            table.add("the same, straight after another process's", shape.label(), stop + save);
            table.add("of that, stop and group", shape.label(), stop);
            table.add("of that, save", shape.label(), save);
        }
    });
}

/// Nanoseconds per scope to stop and group, and to save.
pub fn stop_and_save(shape: Shape) -> [f64; 2] {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let path = directory.path().join("bench.xplane.pb");
    let (tracer, mut profile) = (start(), None);
    shape.record_in_steps();
    let stop = ns_each(SCOPES, || profile = Some(tracer.stop()));
    let profile = profile.expect("a profile");
    let save = ns_each(SCOPES, || profile.save(&path).expect("a saved trace"));

    let saved = Profile::load(&path).expect("a readable trace");
    assert_holds(&saved, SCOPES);
    assert_eq!(saved.steps().len(), SCOPES / SCOPES_PER_STEP);
    assert!(saved.events().all(|event| event.step().is_some()), "every scope is in a step");
    [stop, save]
}
