//! Thread states, from literal readings. Times are in milliseconds.

use std::collections::BTreeMap;
use std::time::Duration;

use proptest::prelude::*;
use traceme::stats::{
    Analysis, CriticalPaths, Diff, GateVerdict, HostAnalysis, OpQuery, OpTable, ThreadState, ThreadTimes, Time,
};
use traceme::xspace::{Message, XStatValue};
use traceme::{Period, Profile};

use crate::literal::xspace;

const MS: f64 = 1e6;

/// The values that `src/trace/model/readings.proto` gives.
const ON_CPU: i32 = 1;
const READY: i32 = 2;
const LOCK: i32 = 5;
const READ: i32 = 6;
const SLEEP: i32 = 8;

/// The schema as `src/trace/model/readings.proto` gives it, so that a change to the stored form fails here.
#[derive(Clone, Copy, prost::Message)]
struct Change {
    #[prost(uint32, tag = "1")]
    thread: u32,
    #[prost(sint64, tag = "2")]
    start: i64,
    #[prost(uint64, tag = "3")]
    length: u64,
    #[prost(uint64, tag = "4")]
    cpu: u64,
    #[prost(uint64, tag = "5")]
    ready: u64,
    #[prost(uint64, tag = "6")]
    throttled: u64,
    #[prost(uint64, tag = "7")]
    faulting: u64,
    #[prost(uint32, tag = "8")]
    faults: u32,
    #[prost(uint32, tag = "9")]
    turns: u32,
    #[prost(int32, tag = "10")]
    before: i32,
    #[prost(int32, tag = "11")]
    after: i32,
}

#[derive(prost::Message)]
struct Resident {
    #[prost(sint64, tag = "1")]
    at: i64,
    #[prost(uint64, tag = "2")]
    bytes: u64,
}

#[derive(prost::Message)]
struct Readings {
    #[prost(message, repeated, tag = "1")]
    changes: Vec<Change>,
    #[prost(message, repeated, tag = "2")]
    resident: Vec<Resident>,
    #[prost(btree_map = "uint32, string", tag = "3")]
    names: BTreeMap<u32, String>,
}

fn ns(ms: f64) -> u64 {
    (ms * MS).round() as u64
}

/// Of thread 1, which has the first line.
fn change(start: f64, end: f64, before: i32, cpu: f64, turns: u32, after: i32) -> Change {
    let (start, length, cpu) = (ns(start) as i64, ns(end) - ns(start), ns(cpu));
    Change { thread: 1, start, length, cpu, turns, before, after, ..Change::default() }
}

fn running(start: f64, end: f64) -> Change {
    change(start, end, ON_CPU, end - start, 0, ON_CPU)
}

fn blocked(start: f64, end: f64, seen: i32) -> Change {
    change(start, end, seen, 0.0, 0, seen)
}

fn event(name: &str, start: f64, end: f64) -> String {
    format!("{name}[{},{}] ", ns(start), ns(end) - ns(start))
}

fn profile(events: &str, changes: &[Change]) -> Profile {
    profile_with_memory(events, changes, Vec::new())
}

fn profile_with_memory(events: &str, changes: &[Change], resident: Vec<Resident>) -> Profile {
    let mut space = xspace(&format!("#/host:CPU{{_thread_states=0,_thread_ids='1=1'}} {events}"));
    let readings =
        Readings { changes: changes.to_vec(), resident, names: [(2, "gemm".into()), (3, "gemm".into())].into() };
    space.planes[0].stats[0].value = Some(XStatValue::BytesValue(readings.encode_to_vec()));
    let mut profile = Profile::from_xspace(&space).unwrap();
    profile.group();
    profile
}

fn in_ms(time: Time) -> f64 {
    time.ns() as f64 / MS
}

fn split(times: Option<ThreadTimes>) -> Option<[f64; 3]> {
    times.map(|times| [times.cpu, times.ready, times.blocked].map(in_ms))
}

fn split_of(start: f64, end: f64, changes: &[Change]) -> Option<[f64; 3]> {
    split(profile(&event("scope", start, end), changes).events().next().unwrap().thread_times())
}

#[test]
fn a_readings_ends_place_the_one_time_that_a_thread_woke_or_blocked() {
    let changes = [change(0.0, 50.0, SLEEP, 10.0, 1, ON_CPU), change(50.0, 100.0, ON_CPU, 10.0, 0, LOCK)];
    assert_eq!(split_of(40.0, 60.0, &changes), Some([20.0, 0.0, 0.0]));
    assert_eq!(split_of(55.0, 75.0, &changes), Some([5.0, 0.0, 15.0]));
}

#[test]
fn of_two_peers_whose_ops_end_together_the_one_that_was_blocked_waited() {
    let root = "epoch@app.rs:1@1[0,51000000]{_r=1,step_num=1}";
    for (receive_end, produce_end) in [(50.0, 50.1), (50.1, 50.0)] {
        let peers = [event("receive", 0.1, receive_end), event("produce", 0.1, produce_end)];
        for [first, second] in [[0, 1], [1, 0]] {
            let text = format!("#/host:CPU{{_thread_states=0}} {root} {} / {root} {}", peers[first], peers[second]);
            let mut space = crate::sites::with_sites(&text, &format!("1={},2={}", first + 1, second + 1));
            let changes = vec![blocked(0.0, 51.0, LOCK), Change { thread: 2, ..running(0.0, 51.0) }];
            let readings = Readings { changes, ..Readings::default() };
            space.planes[0].stats[0].value = Some(XStatValue::BytesValue(readings.encode_to_vec()));
            let mut profile = Profile::from_xspace(&space).unwrap();
            let longest = crate::evidence::longest(profile.group(), "epoch 1");
            assert!(longest.starts_with("run produce 50"), "{longest}");
        }
    }
}

#[test]
fn what_the_readings_leave_open_is_unknown() {
    let many_turns = [change(0.0, 100.0, SLEEP, 50.0, 9, ON_CPU)];
    assert_eq!(split_of(0.0, 100.0, &many_turns), Some([50.0, 0.0, 50.0]));
    assert_eq!(split_of(40.0, 60.0, &many_turns), None);
    assert_eq!(split_of(90.0, 110.0, &[running(0.0, 100.0)]), None, "half of it was not read");
    assert_eq!(split_of(1.0, 1.5, &[running(0.0, 100.0)]), None, "too short");
    assert_eq!(split_of(0.0, 100.0, &[]), None);
}

#[test]
fn a_wait_for_the_cpu_that_is_reported_late_goes_back_to_when_it_was() {
    let waiting = change(0.0, 10.0, ON_CPU, 2.0, 0, READY);
    let reported = Change { ready: ns(12.0), ..change(10.0, 20.0, READY, 6.0, 1, ON_CPU) };
    assert_eq!(split_of(0.0, 10.0, &[waiting, reported]), Some([2.0, 8.0, 0.0]));
}

#[test]
fn short_scopes_are_known_together_where_each_alone_is_not() {
    let events: String = (0..100).map(|n| event("tiny", f64::from(n) / 10.0, f64::from(n) / 10.0 + 0.09)).collect();
    let profile = profile(&events, &[change(0.0, 10.0, READY, 9.0, 5, READY)]);
    assert!(profile.events().all(|event| event.thread_times().is_none()));
    assert_eq!(OpTable::of(&profile, &OpQuery::default()).rows()[0].cpu.map(in_ms), Some(8.1));
}

#[test]
fn the_peak_of_resident_memory_is_that_of_the_period() {
    let memory = [(0.0, 900), (20.0, 300), (50.0, 200), (80.0, 700)];
    let resident = memory.map(|(at, bytes)| Resident { at: ns(at) as i64, bytes });
    let whole = profile_with_memory(&event("main", 0.0, 100.0), &[running(0.0, 100.0)], resident.into());
    assert_eq!(whole.summary().hosts[0].peak_resident_bytes, Some(900));

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("run.xplane.pb");
    whole.save(&path).unwrap();
    let period = Period::default().since(Duration::from_millis(40)).until(Duration::from_millis(60));
    let part = Profile::load_period(&path, &period).unwrap();
    assert_eq!(part.summary().hosts[0].peak_resident_bytes, Some(300));
}

/// Five steps, 100 ms apart, of `load` and then `matmul`, 10 ms each. The last has its own lengths and readings.
fn steps(load: f64, matmul: f64, last: &[Change]) -> Profile {
    let mut events = String::new();
    let mut changes = last.to_vec();
    for number in 0..5 {
        let start = 100.0 * f64::from(number);
        let (load, matmul) = if number == 4 { (load, matmul) } else { (10.0, 10.0) };
        events += &format!("forward[{},{}]{{_r=1,step_num={number}}} ", ns(start), ns(load + matmul));
        events += &(event("load", start, start + load) + &event("matmul", start + load, start + load + matmul));
        changes.extend((number < 4).then(|| running(start, start + 20.0)));
    }
    profile(&events, &changes)
}

fn findings(profile: &Profile) -> Vec<String> {
    Analysis::new(vec![HostAnalysis::of("host", profile)]).findings()
}

#[track_caller]
fn assert_cause(profile: &Profile, cause: &str) {
    let expected = format!("More time {cause} slowed step \"forward 4\" from 20.0 ms to 50.0 ms.");
    assert!(findings(profile).contains(&expected), "{:#?}", findings(profile));
}

fn sharing_its_core() -> Change {
    Change { ready: ns(30.0), ..change(400.0, 450.0, ON_CPU, 20.0, 9, ON_CPU) }
}

#[test]
fn a_shared_core_is_the_cause_and_the_op_that_it_befell_is_not() {
    assert_cause(&steps(10.0, 40.0, &[sharing_its_core()]), "ready but not running");
}

#[test]
fn a_cgroups_limit_is_told_apart_from_a_shared_core() {
    let profile = steps(10.0, 40.0, &[Change { throttled: ns(45.0), ..sharing_its_core() }]);
    assert_cause(&profile, "throttled by a cgroup's CPU limit");
    assert_eq!(
        profile.summary().notes,
        ["a cgroup's CPU limit throttled the process: its threads waited 30.0 ms in all"]
    );
}

#[test]
fn a_blocked_thread_says_on_what() {
    let waiting = |seen| {
        steps(40.0, 10.0, &[change(400.0, 420.0, ON_CPU, 5.0, 0, seen), change(420.0, 450.0, seen, 15.0, 1, ON_CPU)])
    };
    assert_cause(&waiting(LOCK), "blocked on a lock or channel in \"load\"");
    let profile = waiting(READ);
    assert_cause(&profile, "blocked in a read in \"load\"");

    let paths = CriticalPaths::of(&profile);
    let load = paths.steps().last().unwrap().segments().next().unwrap().thread_times;
    assert_eq!((split(load), load.unwrap().blocked_as), (Some([10.0, 0.0, 30.0]), Some(ThreadState::Read)));
    let analysis = Analysis::new(vec![HostAnalysis::of("host", &profile)]);
    assert_eq!(split(analysis.steps().shared[4].hosts[0].thread_times.as_deref().copied()), Some([20.0, 0.0, 30.0]));
}

#[test]
fn page_faults_are_the_cause() {
    let touching = Change { faulting: ns(30.0), faults: 25_000, ..running(400.0, 440.0) };
    let profile = steps(40.0, 10.0, &[touching, running(440.0, 450.0)]);
    assert_cause(&profile, "in page faults (25,000 more of them, most in \"load\")");
}

#[test]
fn running_needs_evidence() {
    assert_cause(&steps(10.0, 40.0, &[running(400.0, 450.0)]), "running \"matmul\"");
    assert_cause(&steps(10.0, 40.0, &[]), "in \"matmul\"");
}

#[test]
fn a_steps_cpu_time_counts_threads_without_scopes_and_names_them() {
    let events = format!("forward[0,{}]{{_r=1}} {}", ns(46.0), event("matmul", 26.0, 46.0));
    let pool = [2, 3].map(|thread| Change { thread, ..running(26.0, 46.0) });
    let findings = findings(&profile(&events, &[running(0.0, 26.0), blocked(26.0, 46.0, LOCK), pool[0], pool[1]]));
    assert_eq!(findings[1], "1 \"forward\" step took 46.0 ms, with 66.0 ms of CPU time (1.4 cores).");
    assert_eq!(
        findings[2],
        "Of the 66.0 ms of CPU time in a typical step, \"forward 0\", 40.0 ms was used meanwhile by threads without scopes: 2 named \"gemm\"."
    );
    assert!(!findings[3].contains("lock"), "{findings:#?}");
}

#[test]
fn a_pool_that_shares_its_cores_is_not_taken_for_a_lock() {
    let pool = Change { thread: 2, ready: ns(30.0), ..change(410.0, 450.0, ON_CPU, 10.0, 9, ON_CPU) };
    let profile = steps(10.0, 40.0, &[running(400.0, 410.0), blocked(410.0, 450.0, LOCK), pool]);
    assert_cause(&profile, "blocked while threads without scopes were ready but not running");
}

proptest! {
    #![proptest_config(crate::seeded())]

    /// A thread runs and sleeps in turn, for these many tenths of a millisecond, and is read at a steady period.
    #[test]
    fn a_split_that_is_given_is_within_10_percent_of_the_truth(
        phases in prop::collection::vec(1..300_usize, 2..40),
        period in 10..200_usize,
        scope in (0.0..1.0, 0.0..1.0),
    ) {
        let is_running: Vec<bool> = phases.iter().enumerate().flat_map(|(n, length)| vec![n % 2 == 0; *length]).collect();
        let cpu = |start: usize, end: usize| is_running[start..end].iter().filter(|runs| **runs).count() as f64 / 10.0;
        let seen = |at: usize| if is_running[at] { ON_CPU } else { SLEEP };
        let mut changes = Vec::new();
        for end in (period..is_running.len()).step_by(period) {
            let start = end - period;
            let turns = is_running[start..=end].windows(2).filter(|pair| **pair == [false, true]).count() as u32;
            changes.push(change(start as f64 / 10.0, end as f64 / 10.0, seen(start), cpu(start, end), turns, seen(end)));
        }
        let read = (changes.len() * period) as f64;
        let (start, end) = ((f64::min(scope.0, scope.1) * read) as usize, (f64::max(scope.0, scope.1) * read) as usize);
        let length = (end - start) as f64 / 10.0;
        match split_of(start as f64 / 10.0, end as f64 / 10.0, &changes) {
            Some([estimate, ..]) => prop_assert!((estimate - cpu(start, end)).abs() <= 0.1 * length + 1e-3),
            None => prop_assert!(end - start <= 10 * period, "a scope of over ten periods is always known"),
        }
    }
}

#[test]
fn a_lone_run_that_waited_for_a_cpu_does_not_fail_the_gate() {
    let run = |cpu: f64, ready: f64| {
        let mut events = String::new();
        let mut changes = Vec::new();
        for number in 0..10 {
            let start = f64::from(number) * (cpu + ready);
            events += &format!("train[{},{}]{{_r=1,step_num={number}}} ", ns(start), ns(cpu + ready));
            let turns = u32::from(ready > 0.0);
            changes.push(Change { ready: ns(ready), ..change(start, start + cpu + ready, ON_CPU, cpu, turns, ON_CPU) });
        }
        [Analysis::new(vec![HostAnalysis::of("host", &profile(&events, &changes))])]
    };
    let gate = |before: [Analysis; 1], after: [Analysis; 1]| Diff::of_runs(&before, &after, Some(5.0)).gate.unwrap();
    let busier = gate(run(10.0, 0.0), run(10.0, 10.0));
    assert_eq!(busier.verdict, GateVerdict::Undecided);
    assert!(busier.reasons[0].contains("wait for a CPU"), "{busier}");
    assert_eq!(gate(run(10.0, 2.0), run(20.0, 4.0)).verdict, GateVerdict::Failed);
}
