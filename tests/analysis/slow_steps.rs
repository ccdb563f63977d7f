//! Slow steps and stragglers.

use traceme::stats::{Analysis, HostAnalysis, SegmentKind};

use crate::literal::grouped;

/// Steps that load for the first time given, and then wait for a job that is queued for the second and runs for 50.
pub fn run(hosts: &[&[(i64, i64)]]) -> Analysis {
    let mut analyses = Vec::new();
    for (steps, name) in hosts.iter().zip(["a", "b", "c"]) {
        let mut main = String::new();
        let mut worker = String::new();
        for (&(load, queued), number) in steps.iter().zip(0..) {
            let start = 10_000 * number;
            let loaded = start + load;
            let begun = loaded + queued;
            let rest = queued + 50;
            main += &format!("train[{start},{}]{{_r=1,step_num={number}}} load[{start},{load}] ", load + rest);
            main += &format!("join[{loaded},{rest}]{{_wait=1}} Record[{loaded},0]{{P(15,{number})}} ");
            worker +=
                &format!("StartRegion[{begun},0]{{C(15,{number})}} compute[{begun},50] StopRegion[{},0] ", begun + 50);
        }
        analyses.push(HostAnalysis::of(name, &grouped(&format!("{main} / {worker}"))));
    }
    Analysis::new(analyses)
}

#[test]
fn an_outlier_s_excess_goes_to_the_ops_and_queues_that_grew() {
    let analysis = run(&[&[(100, 0), (102, 0), (400, 100), (98, 0), (101, 0)]]);
    let [slow] = &analysis.slow_steps()[..] else { panic!("{:?}", analysis.slow_steps()) };
    assert_eq!((slow.step.as_str(), slow.median_step.as_str(), slow.excess.ns()), ("train 2", "train 4", 399));
    let causes: Vec<_> = slow.causes.iter().map(|cause| (cause.kind, cause.name.as_str(), cause.excess.ns())).collect();
    assert_eq!(causes, [(SegmentKind::Run, "load", 299), (SegmentKind::Queued, "compute", 100)]);
    assert_eq!(slow.causes[1].to_string(), "100 ns more in the queue for \"compute\" (inferred)");
}

#[test]
fn steps_within_the_spread_are_not_slow() {
    assert_eq!(run(&[&[(100, 0), (150, 0), (200, 0), (250, 0), (300, 0)]]).slow_steps(), []);
    assert_eq!(run(&[&[(100, 0), (100, 0), (100, 0), (105, 0)]]).slow_steps(), []);
}

#[test]
fn half_of_the_steps_are_no_outliers() {
    assert_eq!(run(&[&[(100, 0), (500, 0), (100, 0), (500, 0)]]).slow_steps(), []);
}

#[test]
fn the_host_that_is_usually_slowest_is_the_straggler() {
    let (usual, slow) = ([(100, 0); 4], [(130, 0), (140, 0), (90, 0), (150, 0)]);
    let straggler = run(&[&usual, &slow, &usual]).straggler().unwrap();
    assert_eq!((straggler.host.as_str(), straggler.slowest_in, straggler.steps, straggler.lag.ns()), ("b", 3, 4, 40));
    assert_eq!(run(&[&usual, &[(101, 0); 4]]).straggler(), None);
}
