//! The listener and the pool.

use std::sync::mpsc;

use traceme::stats::{OpQuery, OpTable, Time};
use traceme::{ThreadPool, threadpool, trace_guard, trace_instant, trace_me, trace_step};

use crate::child::alone;
use crate::support::*;

const RECORD: &str = "ThreadpoolListener::Record";
const START: &str = "ThreadpoolListener::StartRegion";
const STOP: &str = "ThreadpoolListener::StopRegion";
const REGION: &str = "ThreadpoolListener::Region";

#[test]
fn a_job_yields_three_markers_and_a_region_round_its_scope() {
    on_thread("test", || {
        let profile = isolated(|| ThreadPool::new("worker", 1).unwrap().spawn(|| trace_guard!("hello").end()));
        let [record, start, stop, region, hello] = [RECORD, START, STOP, REGION, "hello"].map(|n| only(&profile, n));
        assert_eq!(record.arg("_p").unwrap(), start.arg("_c").unwrap());
        assert_eq!([record, start, stop, hello].map(|e| e.thread()), ["test", "worker-0", "worker-0", "worker-0"]);
        assert!(start.start_ps() < hello.start_ps() && hello.end_ps() < stop.start_ps());
        assert!(contains(region, hello));
    });
}

#[test]
fn jobs_belong_to_the_step_that_queued_them() {
    let profile = isolated(|| {
        let pool = ThreadPool::new("worker", 4).unwrap();
        for step in 0..200 {
            trace_step!("train", step);
            for _ in 0..10 {
                pool.spawn(move || trace_instant!("job", step));
            }
        }
    });
    assert_eq!(named(&profile, "job").count(), 2000);
    for job in named(&profile, "job") {
        assert_eq!(job.step().unwrap().number(), Some(number(job, "step")));
    }
}

#[test]
fn a_stolen_job_belongs_to_its_own_step_or_to_none() {
    alone(|| {
        let from_before = threadpool::record();
        let profile = capture(|| {
            let from_b = {
                trace_step!("B", 0);
                threadpool::record()
            };
            trace_step!("A", 1);
            trace_me!("join");
            for (ticket, name) in [(from_b, "stolen"), (from_before, "stray")] {
                let _region = ticket.start_region();
                trace_me!(name);
            }
            trace_me!("own");
        });
        let steps = ["stolen", "stray", "own"].map(|name| step_name(only(&profile, name)));
        assert_eq!(steps, [Some("B 0"), None, Some("A 1")]);
        let ancestors = std::iter::successors(Some(only(&profile, "stolen")), |event| event.parent());
        let ancestors: Vec<_> = ancestors.map(|event| event.name()).collect();
        assert!(ancestors.ends_with(&[RECORD, "B"]), "{ancestors:?}");
        assert!(!ancestors.contains(&"join"), "{ancestors:?}");
        let rows = OpTable::of(&profile, &OpQuery::default().step("A 1")).rows();
        assert!(rows.iter().all(|row| row.name != "stolen" && row.name != "stray"), "{rows:?}");
        let regions_ps: i64 = named(&profile, REGION).map(|region| region.duration_ps()).sum();
        let own_ps = only(&profile, "own").duration_ps();
        let join_ps = only(&profile, "join").duration_ps();
        let join = rows.iter().find(|row| row.name == "join").unwrap();
        assert_eq!(join.self_time, Time::from_ps(join_ps - regions_ps - own_ps));
    });
}

#[test]
fn a_panicking_job_closes_its_scopes_and_spares_its_worker() {
    let profile = isolated(|| {
        let pool = ThreadPool::new("worker", 1).unwrap();
        let (done, is_done) = mpsc::channel();
        pool.spawn(|| {
            trace_me!("doomed");
            panic!("in a job");
        });
        pool.spawn(move || done.send(()).unwrap());
        is_done.recv().unwrap();
        assert_eq!(pool.panicked_jobs(), 1);
    });
    let regions: Vec<_> = named(&profile, REGION).collect();
    assert!(contains(regions[0], only(&profile, "doomed")));
    assert!(regions[0].end_ps() < regions[1].start_ps());
    assert_eq!(profile.warnings(), [""; 0]);
}

#[test]
fn a_pool_that_cannot_work_is_an_error() {
    assert!(ThreadPool::new("worker", 0).unwrap_err().to_string().contains("at least one thread"));
    assert!(ThreadPool::new("a\0b", 1).unwrap_err().to_string().contains("without NUL"));
}
