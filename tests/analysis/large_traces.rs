//! Traces that are read in blocks, and analysed in shares on several threads.

use std::fmt::Write;
use std::sync::LazyLock;

use traceme::stats::op_stats::OpStats;
use traceme::stats::{Analysis, CriticalPaths, HostAnalysis, HostSteps, OpQuery, OpTable, StepTable, Time};
use traceme::xspace::Message;
use traceme::{Profile, with_threads};

use crate::literal::xspace;

const STEPS: usize = 30_000;
/// Each of these steps' job is queued for 500 ns in place of 10.
const SLOW_EVERY: usize = 50;

/// Steps on one line, each of which waits for a job on another.
static FILE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut main = String::new();
    let mut worker = String::new();
    for step in 0..STEPS {
        let at = 1000 * step;
        let queued = if step % SLOW_EVERY == 7 { 500 } else { 10 };
        write!(main, "request[{at},{}]{{_r=1,step_num={step}}} ", 100 + queued).unwrap();
        write!(main, "send[{},10]{{P(0,{step})}} wait[{},{}]{{_wait=1}} ", at + 10, at + 20, 60 + queued).unwrap();
        write!(worker, "job[{},60]{{C(0,{step})}} ", at + 20 + queued).unwrap();
    }
    xspace(&format!("{main} / {worker}")).encode_to_vec()
});

fn grouped() -> Profile {
    let mut profile = Profile::from_bytes(&FILE).unwrap();
    profile.group();
    profile
}

fn ns(count: usize) -> Time {
    Time::from_ps(1000 * count as i64)
}

#[test]
fn every_share_counts_once() {
    let profile = grouped();
    let rows = OpTable::of(&profile, &OpQuery::default()).rows();
    let request = rows.iter().find(|row| row.name == "request").unwrap();
    assert_eq!((request.count, request.self_time), (STEPS as u64, ns(30 * STEPS)));
    assert_eq!((request.p50, request.p99), (Some(ns(110)), Some(ns(600))));

    let analysis = Analysis::new(vec![HostAnalysis::of("host", &profile)]);
    let slow_count = STEPS / SLOW_EVERY;
    let job = analysis.ops().into_iter().find(|op| op.name == "job").unwrap();
    assert_eq!((job.run, job.self_time), (ns(60 * STEPS), ns(60 * STEPS)));
    assert_eq!(job.queued, ns(10 * STEPS + 490 * slow_count));
    let [group] = &analysis.slow_groups()[..] else { panic!("one cause was planted") };
    assert_eq!((group.count, group.excess), (slow_count as u64, ns(490 * slow_count)));
    assert_eq!((&*group.example.step, &*group.example.causes[0].name), ("request 7", "job"));
    for (number, row) in analysis.steps().shared.iter().enumerate() {
        assert_eq!(row.name, format!("request {number}"));
        assert_eq!(row.hosts[0].queue_wait, ns(if number % SLOW_EVERY == 7 { 500 } else { 10 }));
    }
}

#[test]
fn the_number_of_threads_changes_no_result() {
    let results = || {
        let mut saved = Vec::new();
        grouped().write_to(&mut saved).unwrap();
        let profile = Profile::from_bytes(&saved).unwrap();
        let analysis = Analysis::new(vec![HostAnalysis::of("host", &profile)]);
        let last_path = CriticalPaths::of(&profile).steps().last().unwrap().to_string();
        let steps = StepTable::new(vec![HostSteps::of("host", &profile)]).shared;
        let texts = [profile.summary().to_string(), analysis.to_string(), last_path];
        (saved, texts, steps, analysis.slow_steps(), OpStats::of(&profile))
    };
    assert!(with_threads(1, results) == results());
}

#[test]
fn a_field_may_end_anywhere_in_a_block_of_a_file() {
    const BLOCK: usize = 128 << 10;
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("run.xplane.pb");
    for length in (BLOCK - 90..BLOCK + 10).chain([3 * BLOCK]) {
        let mut space = xspace(&format!("first[0,5]{{text={}}} second[10,5]{{n=300}}", "x".repeat(length)));
        space.warnings = vec!["w".repeat(length), "last".into()];
        space.hostnames = vec!["host".into()];
        std::fs::write(&path, space.encode_to_vec()).unwrap();
        assert!(Profile::load(&path).unwrap().to_xspace() == space, "with texts of {length} bytes");
    }
}
