//! The step table and the summary.

use proptest::prelude::*;
use traceme::stats::{HostSteps, NO_STEPS_HINT, StepRow, StepTable};

use crate::literal::grouped;
use crate::seeded;

fn table(hosts: &[(&str, String)]) -> StepTable {
    StepTable::new(hosts.iter().map(|(name, trace)| HostSteps::of(name, &grouped(trace))).collect())
}

fn names(rows: &[StepRow]) -> Vec<&str> {
    rows.iter().map(|row| row.name.as_str()).collect()
}

/// Steps that start every 100 ns, in a capture that began at `began_ns`.
fn host(numbers: std::ops::RangeInclusive<i64>, length: i64, began_ns: i64) -> String {
    let steps: String = numbers
        .zip(0..)
        .map(|(number, at)| format!("train[{},{length}]{{_r=1,step_num={number}}} ", 100 * at))
        .collect();
    format!("#/host:CPU{{process_id=1}} {steps} #'Task Environment'{{profile_start_time={began_ns}}}")
}

#[test]
fn jobs_queued_together_wait_in_turn_and_one_never_starts() {
    let profile = grouped(
        "step[0,40]{_r=1} Record[0,0]{P(15,1)} Record[0,0]{P(15,2)} Record[0,0]{P(15,3)} Record[0,0]{P(15,4)} / \
         StartRegion[0,0]{C(15,1)} StopRegion[10,0] StartRegion[10,0]{C(15,2)} StopRegion[20,0] \
         StartRegion[20,0]{C(15,3)} StopRegion[30,0]",
    );
    let waits: Vec<_> = profile.events().filter_map(|event| event.queue_wait()).map(|wait| wait.as_nanos()).collect();
    assert_eq!(waits, [0, 10, 20]);
    let table = StepTable::new(vec![HostSteps::of("host", &profile)]);
    let step = &table.shared[0].hosts[0];
    assert_eq!((step.jobs, step.jobs_queued.ns(), step.longest_queue_wait.ns(), step.still_queued), (3, 30, 20, 1));
    assert!(table.to_string().contains("1 job still queued"), "{table}");
}

#[test]
fn hosts_with_skewed_clocks_are_matched_by_step_number() {
    let table = table(&[("a", host(0..=9, 50, 1_000_000_000)), ("b", host(3..=12, 60, 6_000_000_000))]);
    assert_eq!(names(&table.shared), (3..=9).map(|number| format!("train {number}")).collect::<Vec<_>>());
    assert_eq!(names(&table.unshared), ["train 0", "train 1", "train 2", "train 10", "train 11", "train 12"]);
    let first = &table.shared[0];
    assert_eq!((first.slowest_host.as_str(), first.duration.ns()), ("b", 60));
    assert_eq!(first.hosts.iter().map(|step| step.start.ns()).collect::<Vec<_>>(), [300, 5_000_000_000]);
    assert!(table.notes()[0].contains("6 steps (train 0, "), "{:?}", table.notes());
}

#[test]
fn steps_without_numbers_are_matched_by_wall_clock_overlap() {
    let steps = "run[0,90]{_r=1} run[100,90]{_r=1} run[200,90]{_r=1} #'Task Environment'";
    let table = table(&[
        ("a", format!("{steps}{{profile_start_time=1000}}")),
        ("b", format!("{steps}{{profile_start_time=1120}}")),
    ]);
    let ids = |row: &StepRow| row.hosts.iter().map(|step| step.id).collect::<Vec<_>>();
    assert_eq!(table.shared.iter().map(ids).collect::<Vec<_>>(), [[1, 0], [2, 1]]);
    assert_eq!(table.unshared.len(), 2);
}

#[test]
fn a_number_that_comes_round_again_is_a_new_step() {
    let epochs = "train[0,5]{_r=1,step_num=0} train[10,7]{_r=1,step_num=0}".to_string();
    let table = table(&[("a", epochs.clone()), ("b", epochs)]);
    assert_eq!(
        table.shared.iter().map(|row| (row.duration.ns(), row.hosts.len())).collect::<Vec<_>>(),
        [(5, 2), (7, 2)]
    );
}

#[test]
fn a_host_without_steps_erases_none() {
    let table = table(&[("chief", "serve[0,10]".into()), ("worker", host(0..=1, 50, 0))]);
    assert_eq!(names(&table.shared), ["train 0", "train 1"]);
    assert_eq!(table.notes(), ["No steps on chief."]);
}

#[test]
fn a_summary_without_steps_has_ops_and_shows_the_line_to_add() {
    let summary = grouped("load[0,10]").summary();
    assert_eq!(summary.top_ops[0].name, "load");
    assert!(summary.to_string().contains(NO_STEPS_HINT) && NO_STEPS_HINT.contains("trace_step!("));
}

#[test]
fn a_summary_gives_the_median_and_slowest_of_finished_steps() {
    let steps = "a[0,10]{_r=1} a[10,30]{_r=1} a[40,20]{_r=1} a[60,900]{_r=1,_unfinished=1}";
    let [kind] = &grouped(steps).summary().steps[..] else { panic!() };
    assert_eq!((kind.count, kind.p50.ns(), kind.slowest.as_str(), kind.slowest_duration.ns()), (3, 20, "a 1", 30));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_order_of_hosts_changes_nothing(shapes in prop::collection::vec((0..4_i64, 1..100_i64, 0..300_i64, any::<bool>()), 2..5)) {
        let host = |(&(first, length, began, is_numbered), name): (&(i64, i64, i64, bool), &'static str)| {
            let trace = host(first..=first + 4, length, began);
            (name, if is_numbered { trace } else { trace.replace("step_num", "other") })
        };
        let mut hosts: Vec<_> = shapes.iter().zip(["a", "b", "c", "d"]).map(host).collect();
        let forward = table(&hosts);
        hosts.reverse();
        let mut backward = table(&hosts);
        for row in backward.shared.iter_mut().chain(&mut backward.unshared) {
            row.hosts.reverse();
        }
        prop_assert_eq!((forward.shared, forward.unshared), (backward.shared, backward.unshared));
    }
}
