//! The situation of a whole trace, and the steps that count as healthy. Times are in milliseconds.

use traceme::stats::{Analysis, Finding, Situation};

use crate::timeline::{MAIN, Timeline, assert_finds};

/// Steps a second apart, each of which is in `query` for so long.
fn steps(durations: impl IntoIterator<Item = f64>) -> Timeline {
    let mut timeline = Timeline::default();
    for (number, duration) in durations.into_iter().enumerate() {
        let start = 1000.0 * number as f64;
        timeline.step("request", number, start, start + duration);
        timeline.wait("query", start, start + duration);
    }
    timeline
}

fn hundred(duration: impl Fn(usize) -> f64) -> Analysis {
    steps((0..100).map(duration)).analysis()
}

#[test]
fn jitter_is_quiet_and_is_not_worded_as_an_incident() {
    let analysis = hundred(|number| if number % 25 == 3 { 4.5 } else { 2.5 });
    assert_eq!((analysis.situation(), analysis.slow_steps().len()), (Situation::Quiet, 4));
    assert_eq!(analysis.findings()[0], "Quiet: none of the 100 steps is slower than others by more than jitter.");
    assert!(matches!(analysis.typed_findings()[..], [Finding::Quiet { steps: 100, .. }]));
}

#[test]
fn slow_steps_are_stated_first_and_their_cause_next() {
    let analysis = hundred(|number| if number % 25 == 3 { 12.5 } else { 2.5 });
    assert_eq!(analysis.situation(), Situation::SlowSteps);
    let expected = [
        "Slow steps: 4 of 100 took longer than usual, by 40.0 ms in all.",
        "More time waiting in \"query\" slowed 4 \"request\" steps. The worst, \"request 3\", went from 2.50 ms to 12.5 ms.",
    ];
    assert_eq!(analysis.findings()[..2], expected);
}

#[test]
fn a_small_excess_counts_if_it_is_large_for_its_steps_and_repeats() {
    assert_eq!(hundred(|number| if number % 10 == 3 { 1.0 } else { 0.1 }).situation(), Situation::SlowSteps);
    assert_eq!(hundred(|number| if number == 3 { 3.0 } else { 0.1 }).situation(), Situation::Quiet);
}

#[test]
fn an_incident_that_is_most_of_the_trace_is_judged_against_the_steps_round_it() {
    let analysis = hundred(|number| if (10..95).contains(&number) { 30.0 + (number % 7) as f64 } else { 2.5 });
    let [group] = &analysis.slow_groups()[..] else { panic!("{:#?}", analysis.slow_groups()) };
    assert_eq!((group.count, group.example.excess.ns()), (85, 33_500_000));
}

#[test]
fn scattered_quick_steps_are_the_healthy_ones_only_if_they_are_many() {
    assert_eq!(hundred(|number| if number % 5 == 0 { 0.5 } else { 30.0 }).slow_steps(), []);
    assert_eq!(hundred(|number| if number % 5 < 2 { 0.5 } else { 30.0 }).slow_steps().len(), 60);
}

#[test]
fn steps_that_take_turns_or_begin_with_empty_queues_are_quiet() {
    assert_eq!(hundred(|number| if number % 5 < 2 { 9.0 } else { 18.0 }).situation(), Situation::Quiet);
    assert_eq!(steps([[8.0; 3], [16.0; 3], [16.0; 3], [16.0; 3]].concat()).analysis().situation(), Situation::Quiet);
}

#[test]
fn a_lasting_change_from_a_long_stretch_of_quick_steps_need_not_be_large() {
    assert_eq!(hundred(|number| if number < 10 { 9.0 } else { 18.0 }).slow_steps().len(), 90);
}

/// Twenty requests of 2.5 ms, and then `count` that are still in `db_conn` when the trace ends.
fn with_unfinished(count: usize, end: f64) -> Analysis {
    let mut timeline = steps([2.5; 20]);
    for number in 0..count {
        let start = 20_000.0 + number as f64;
        let request = timeline.task("request", start, end, &format!("_r=1,step_num={},_unfinished=1", 20 + number));
        timeline.poll(1, request, "request", start, start + 0.5);
        let db_conn = timeline.inner_task(1, "db_conn", start + 0.1, end, "_unfinished=1");
        timeline.poll(1, db_conn, "db_conn", start + 0.2, start + 0.4);
    }
    timeline.analysis()
}

#[test]
fn steps_that_never_end_are_stuck() {
    let analysis = with_unfinished(100, 20_100.5);
    assert_eq!(analysis.situation(), Situation::Stuck);
    assert_eq!(
        analysis.findings()[0],
        "Stuck: 100 \"request\" steps never got past \"db_conn\". The first, \"request 20\", got there 20.0 s into the \
         trace, and was still there 100 ms later."
    );
}

#[test]
fn steps_that_were_under_way_when_the_trace_ended_are_not_stuck() {
    assert_eq!(with_unfinished(3, 20_004.0).situation(), Situation::Quiet);
}

/// Requests take turns at a semaphore with a permit for each of two workers, and then `render` for 10 ms.
fn rendering(arrival: impl Fn(usize) -> f64) -> Analysis {
    let mut timeline = Timeline::default();
    let mut free_from = [0.0_f64; 2];
    for number in 0..200 {
        let start = arrival(number);
        let (worker, free_from) = (1 + number % 2, &mut free_from[number % 2]);
        let begun = start.max(*free_from);
        let request = timeline.task("request", start, begun + 10.0, &format!("_r=1,step_num={number}"));
        if begun > start {
            timeline.poll(MAIN, request, "request", start, start + 0.001);
            timeline.wake(worker, request, begun - 0.005);
        }
        timeline.poll(worker, request, "request", begun, begun + 10.0);
        timeline.scope(worker, "render", begun + 0.01, begun + 9.99, "");
        *free_from = begun + 10.0;
    }
    timeline.analysis()
}

#[test]
fn requests_that_come_faster_than_the_workers_compute_are_an_overload() {
    let analysis = rendering(|number| 20.0 * number.min(50) as f64 + 2.5 * number.saturating_sub(50) as f64);
    assert_eq!(analysis.situation(), Situation::Overloaded);
    let Finding::Overloaded(overload) = &analysis.typed_findings()[0] else { panic!("{:#?}", analysis.findings()) };
    assert_eq!((overload.saturated_workers, overload.op.as_deref()), (2, Some("render")));
    assert!((1000..1050).contains(&(overload.since.ns() / 1_000_000)), "{overload:?}");
    assert!(analysis.findings()[0].starts_with("Overloaded: 2 workers are saturated, mostly by \"render\". From 1.0"));
}

#[test]
fn a_backlog_behind_one_long_call_is_no_overload() {
    let mut timeline = Timeline::default();
    let mut free_from = 0.0_f64;
    for number in 0..100 {
        let start = 5.0 * f64::from(number);
        let begun = start.max(free_from);
        free_from = begun + if number == 30 { 150.0 } else { 1.0 };
        let request = timeline.task("request", start, free_from, &format!("_r=1,step_num={number}"));
        timeline.poll(1, request, "request", begun, free_from);
    }
    assert_eq!(timeline.analysis().situation(), Situation::SlowSteps);
}

#[test]
fn one_batch_or_a_fixed_number_of_clients_is_no_overload() {
    assert_ne!(rendering(|number| 0.01 * number as f64).situation(), Situation::Overloaded);
    let ten_clients = |number: usize| 5.0 * number.saturating_sub(10) as f64 + 0.01 * number.min(10) as f64;
    assert_ne!(rendering(ten_clients).situation(), Situation::Overloaded);
}

#[test]
fn the_workers_are_busy_with_all_steps_and_not_with_one() {
    let mut timeline = Timeline::default();
    for number in 0..100 {
        let request = timeline.task("request", 0.0, 100.0, &format!("_r=1,step_num={number}"));
        timeline.poll(MAIN, request, "request", f64::from(number), f64::from(number) + 0.9);
    }
    assert_finds(&timeline.analysis(), "The one worker was 90% busy.");
}

/// Twelve steps of JAX whose work takes 13 ms each, all in one job that the first step submits unless they block.
fn jitted(blocks: bool) -> Analysis {
    let mut timeline = Timeline::default();
    let mut start = 0.0;
    for number in 0..12 {
        let length = if blocks || number >= 8 { 13.5 } else { 0.5 };
        timeline.step("train", number, start, start + length);
        timeline.scope(MAIN, "PjitFunction(update)", start + 0.1, start + length - 0.1, "");
        if blocks || number == 0 {
            timeline.job(start + 0.2, 1, "dot", (start + 0.3, start + if blocks { 13.3 } else { 156.0 }), "");
        }
        start += length;
    }
    timeline.analysis()
}

#[test]
fn steps_that_only_dispatch_are_the_first_finding_with_what_to_change() {
    let analysis = jitted(false);
    assert_eq!(
        analysis.findings()[0],
        "The \"train\" steps only dispatch their work, so the trace cannot say which were slow: one ends after 500 µs, \
         and with its work takes about 13.0 ms. Call `jax.block_until_ready` on the result inside each step."
    );
    assert_eq!((analysis.situation(), analysis.typed_findings().len()), (Situation::Quiet, 1));
    assert!(matches!(jitted(true).typed_findings()[..], [Finding::Quiet { .. }]));
}
