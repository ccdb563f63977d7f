//! Critical paths through wakes and batches, and long polls.

use traceme::Profile;
use traceme::stats::{Analysis, CriticalPaths, HostAnalysis, OpQuery, OpTable, Segment};

use crate::critical_path::job;
use crate::literal::grouped;

pub const MS: i64 = 1_000_000;

/// A task on a line of its own. With a number, it is a step.
pub fn task(id: usize, name: &str, step: Option<usize>, start: i64, end: i64) -> String {
    let root = step.map(|number| format!(",_r=1,step_num={number}")).unwrap_or_default();
    format!("{name}[{start},{}]{{_a=1,P(100,{id}){root}}} / ", end - start)
}

/// A task that begins in a poll of another, where `begin` puts its marker.
pub fn nested_task(id: usize, name: &str, start: i64, end: i64) -> String {
    format!("{name}[{start},{}]{{_a=1,P(100,{id}),C(2,{id})}} / ", end - start)
}

pub fn begin(id: usize, time: i64) -> String {
    format!("traceme::SpanStart[{time},0]{{P(2,{id})}} ")
}

pub fn poll(id: usize, name: &str, start: i64, end: i64) -> String {
    format!("{name}[{start},{}]{{C(100,{id})}} ", end - start)
}

pub fn wake(id: usize, time: i64) -> String {
    format!("traceme::Wake[{time},0]{{_wakes={id}}} ")
}

/// As `kind name nanoseconds (holders) <relation culprit, its step>`.
fn text(segment: Segment) -> String {
    let mut text = format!("{} {} {}", segment.kind, segment.name, segment.duration.ns());
    for holder in &segment.held_by {
        text += &format!(" ({} {})", holder.name, holder.duration.ns());
    }
    if let Some(culprit) = segment.culprit {
        text += &format!(" <{:?} {}, {}>", culprit.relation, culprit.name, culprit.step.unwrap_or("no step"));
    }
    text
}

pub fn path(profile: &Profile, step: &str) -> Vec<String> {
    let paths = CriticalPaths::of(profile);
    paths.steps().find(|path| path.step().name() == step).unwrap().segments().map(text).collect()
}

fn long_polls(profile: &Profile) -> Vec<String> {
    let findings = Analysis::new(vec![HostAnalysis::of("host", profile)]).findings();
    findings.into_iter().filter(|finding| finding.starts_with("A poll of")).collect()
}

#[test]
fn a_wait_for_a_lock_goes_on_in_its_holder_back_to_the_start_of_the_wait() {
    let profile = grouped(
        &[
            task(1, "refresh", Some(2), 0, 90),
            task(2, "request", Some(7), 20, 100),
            nested_task(3, "lock", 21, 96),
            poll(1, "refresh", 0, 10),
            poll(2, "request", 20, 26) + &begin(3, 21) + &poll(3, "lock", 22, 25),
            wake(1, 70),
            poll(1, "refresh", 72, 90) + "swap[74,6] " + &wake(2, 85),
            poll(2, "request", 92, 100) + &poll(3, "lock", 93, 96),
        ]
        .concat(),
    );
    let expected = [
        "run request 2",
        "run lock 3",
        "wait refresh 45 <WokenBy refresh, refresh 2>",
        "queued refresh 2 <WokenBy refresh, refresh 2>",
        "run refresh 2 <WokenBy refresh, refresh 2>",
        "run swap 6 <WokenBy refresh, refresh 2>",
        "run refresh 5 <WokenBy refresh, refresh 2>",
        "queued lock 7 (refresh 5) <HeldBy refresh, refresh 2>",
        "run request 1",
        "run lock 3",
        "run request 4",
    ];
    assert_eq!(path(&profile, "request 7"), expected);
    let own =
        ["run refresh 10", "wait refresh 60", "queued refresh 2", "run refresh 2", "run swap 6", "run refresh 10"];
    assert_eq!(path(&profile, "refresh 2"), own);

    let table = format!("{:200}", CriticalPaths::of(&profile).steps().last().unwrap());
    assert!(table.contains("lock waits for refresh in refresh 2"), "{table}");
    let marker_steps = profile.events().filter(|event| event.name() == "traceme::Wake").map(|event| event.step());
    assert!(marker_steps.map(|step| step.map(|step| step.name())).eq([None, Some("refresh 2")]));
    assert!(OpTable::of(&profile, &OpQuery::default()).rows().iter().all(|row| !row.name.contains("Wake")));
}

#[test]
fn the_path_goes_on_in_a_job_that_the_waker_awaited() {
    let profile = grouped(
        &[
            task(1, "refresh", None, 0, 90),
            task(2, "request", Some(7), 10, 100),
            poll(1, "refresh", 0, 8) + "Record[5,0]{P(15,1)} " + &poll(2, "request", 10, 20),
            poll(1, "refresh", 80, 90) + &wake(2, 89) + &poll(2, "request", 95, 100) + "/ ",
            job(1, "load", 30, 45, "") + &wake(1, 77),
        ]
        .concat(),
    );
    let expected = ["queued load 10", "run load 45", "wait refresh 2", "queued refresh 3", "run refresh 9"];
    assert_eq!(path(&profile, "request 7")[1..6], expected.map(|text| format!("{text} <WokenBy refresh, no step>")));
}

/// One holds a lock from 0 until `release`. The others queue for it, and hold it for 5 ns each.
fn convoy(waiters: usize, release: i64) -> String {
    let mut tasks = String::new();
    let mut thread = poll(0, "refresh", 0, 5) + &poll(0, "refresh", release - 5, release + 1) + &wake(1, release);
    for id in 1..=waiters {
        let arrival = 10 * id as i64;
        let turn = release + 10 * id as i64;
        tasks += task(id, "request", Some(id), arrival, turn + 5).trim_end_matches("/ ");
        thread += &poll(id, "request", arrival, arrival + 5);
        thread += &poll(id, "request", turn, turn + 5);
        thread += &wake(id + 1, turn + 4);
    }
    format!("{} {tasks} / {thread}", task(0, "refresh", Some(0), 0, release + 1))
}

#[test]
fn each_of_a_long_queue_on_one_lock_reaches_the_holder_in_a_bounded_path() {
    const WAITERS: usize = 20_000;
    let profile = grouped(&convoy(WAITERS, 60 * MS));
    let paths = CriticalPaths::of(&profile);
    assert_eq!(paths.steps().len(), 1 + WAITERS);
    assert!(paths.steps().all(|path| path.segments().len() < 100));
    for path in paths.steps().skip(1).step_by(97) {
        let is_holder = |segment: &Segment| segment.culprit.as_ref().is_some_and(|culprit| culprit.name == "refresh");
        let blamed: i128 = path.segments().filter(is_holder).map(|segment| segment.duration.ns()).sum();
        let wait_start = 10 * path.step().number().unwrap() + 5;
        assert_eq!(blamed, i128::from(60 * MS - wait_start), "{:?}", path.step());
    }
}

#[test]
fn a_wake_from_a_driver_blames_no_scope_round_the_runtime() {
    let polls = poll(1, "request", 10, 20) + &wake(1, 70) + &poll(1, "request", 80, 90);
    let profile = grouped(&format!("{} main[0,100] {polls}", task(1, "request", Some(1), 10, 90)));
    assert_eq!(
        path(&profile, "request 1"),
        ["run request 10", "wait request 50", "queued request 10", "run request 10"]
    );
}

#[test]
fn a_wake_from_a_plain_thread_leads_into_its_scope_and_no_further() {
    let polls = poll(1, "request", 10, 20) + &poll(1, "request", 80, 90);
    let profile = grouped(&format!("{} {polls} / read[50,40] {}", task(1, "request", Some(1), 10, 90), wake(1, 70)));
    let expected = ["wait request 30", "run read 20 <WokenBy read, no step>", "queued request 10"];
    assert_eq!(path(&profile, "request 1")[1..4], expected);
}

#[test]
fn a_wake_from_the_same_step_hands_the_path_over_to_the_waker() {
    let profile = grouped(
        &[
            task(1, "request", Some(1), 0, 100),
            nested_task(2, "helper", 5, 200),
            poll(1, "request", 0, 30) + &begin(2, 5) + &poll(1, "request", 90, 100) + "/ ",
            poll(2, "helper", 8, 200) + &wake(1, 80),
        ]
        .concat(),
    );
    let expected = ["run request 5", "wait helper 3", "run helper 72", "queued request 10", "run request 10"];
    assert_eq!(path(&profile, "request 1"), expected);
}

#[test]
fn a_task_that_wakes_itself_is_queued_between_its_polls() {
    let polls = poll(1, "request", 0, 20) + &wake(1, 15) + &poll(1, "request", 50, 60);
    let profile = grouped(&(task(1, "request", Some(1), 0, 60) + &polls));
    assert_eq!(path(&profile, "request 1"), ["run request 20", "queued request 30", "run request 10"]);
}

#[test]
fn a_sibling_s_work_after_the_wake_is_not_the_awaited_task_s_wait() {
    let profile = grouped(
        &[
            task(1, "request", Some(1), 0, 100),
            nested_task(2, "fetch", 1, 98),
            nested_task(3, "hash", 6, 88),
            poll(1, "request", 0, 90) + &begin(2, 1) + &poll(2, "fetch", 2, 5),
            begin(3, 6) + &poll(3, "hash", 7, 88),
            poll(1, "request", 92, 100) + &poll(2, "fetch", 93, 98) + "/ " + &wake(1, 20),
        ]
        .concat(),
    );
    let path = path(&profile, "request 1");
    assert!(path.contains(&"run hash 81".into()) && path.contains(&"queued fetch 2".into()), "{path:?}");
    assert!(path.iter().all(|segment| !segment.starts_with("wait")), "{path:?}");
}

/// `resize` runs inside `upload` from 2 ms for this long. Two requests are woken during it, and one is begun.
fn blocked_worker(length: i64) -> Profile {
    let end = 2 * MS + length;
    grouped(
        &[
            task(1, "request", Some(1), 0, end + 20),
            task(2, "request", Some(2), 10, end + 40),
            task(3, "upload", Some(3), 2 * MS - 2, end + 1),
            nested_task(4, "resize", 2 * MS - 1, end),
            task(5, "request", Some(5), 2 * MS + length / 2, end + 60),
            poll(1, "request", 0, 10) + &poll(2, "request", 10, 20),
            poll(3, "upload", 2 * MS - 2, end + 1) + &begin(4, 2 * MS - 1) + &poll(4, "resize", 2 * MS, end),
            poll(1, "request", end + 10, end + 20) + &poll(2, "request", end + 30, end + 40),
            poll(5, "request", end + 50, end + 60) + "/ ",
            wake(1, 2 * MS + 1) + &wake(2, 2 * MS + length / 2),
        ]
        .concat(),
    )
}

#[test]
fn tasks_behind_a_long_poll_are_queued_and_held_by_it() {
    let profile = blocked_worker(60 * MS);
    let queued = "queued request 60000009 (resize 60000000) <HeldBy resize, upload 3>";
    assert_eq!(path(&profile, "request 1"), ["run request 10", "wait request 1999991", queued, "run request 10"]);
    let first_poll = "queued request 30000050 (resize 30000001) (request 20) <HeldBy resize, upload 3>";
    assert_eq!(path(&profile, "request 5"), [first_poll, "run request 10"]);
    let finding =
        "A poll of \"resize\" in step \"upload 3\" held its worker for 60.0 ms, and delayed 3 tasks by up to 60.0 ms.";
    assert_eq!(long_polls(&profile), [finding]);
}

#[test]
fn a_short_poll_is_no_finding() {
    assert_eq!(long_polls(&blocked_worker(4 * MS)), [""; 0]);
}

#[test]
fn a_timer_that_its_worker_delivers_straight_after_a_long_poll_is_held_by_that() {
    let with_wake_at = |time: i64| {
        let tasks = task(1, "request", Some(1), 0, time + 20) + &task(2, "resize", None, MS, 61 * MS);
        let polls = poll(1, "request", 0, 10) + &poll(2, "resize", MS, 61 * MS);
        grouped(&(tasks + &polls + &wake(1, time) + &poll(1, "request", time + 10, time + 20)))
    };
    let held = with_wake_at(61 * MS + 500);
    let expected = ["wait request 999990", "wait request 60000500 (resize 60000000) <HeldBy resize, no step>"];
    assert_eq!(path(&held, "request 1")[1..3], expected);
    assert!(long_polls(&held)[0].contains("delayed 1 task"), "{:?}", long_polls(&held));

    let on_time = with_wake_at(80 * MS);
    assert_eq!(path(&on_time, "request 1")[1], "wait request 79999990");
    assert_eq!(long_polls(&on_time), [""; 0]);
}

const REQUESTS: &str = "request[0,100]{_r=1,step_num=1} send[5,0]{P(0,1)} reply[10,85]{_wait=1} / \
                        request[20,80]{_r=1,step_num=2} send[25,0]{P(0,2)} reply[30,65]{_wait=1}";

#[test]
fn a_batch_is_on_the_path_of_each_request_and_counted_once() {
    let profile = grouped(&format!("{REQUESTS} / batch[40,50]{{C(0,1),_more_c=2}} matmul[50,30]"));
    let first = ["queued batch 35", "run batch 10", "run matmul 30", "run batch 10", "wait reply 5"];
    assert_eq!(path(&profile, "request 1")[1..6], first);
    let served = ["queued batch 15", "run batch 10", "run matmul 30", "run batch 10"];
    assert_eq!(path(&profile, "request 2")[1..5], served.map(|text| format!("{text} <ServedBy batch, request 1>")));

    let ops = Analysis::new(vec![HostAnalysis::of("host", &profile)]).ops();
    let matmul = ops.iter().find(|op| op.name == "matmul").unwrap();
    assert_eq!((matmul.run.ns(), matmul.self_time.ns()), (60, 30));
}

#[test]
fn a_batch_is_in_the_step_of_its_first_link_that_has_a_producer() {
    for (links, step) in [("C(0,2),_more_c=1", "request 2"), ("C(0,9),_more_c='8,2'", "request 2")] {
        let profile = grouped(&format!("{REQUESTS} / batch[40,50]{{{links}}}"));
        let batch = profile.events().find(|event| event.name() == "batch").unwrap();
        assert_eq!(batch.step().unwrap().name(), step, "{links}");
    }
}

#[test]
fn a_task_that_completes_keeps_its_wake_though_it_is_polled_again_to_be_dropped() {
    let profile = grouped(
        &[
            task(1, "request", Some(1), 0, 100),
            nested_task(2, "query", 2, 86),
            nested_task(3, "render", 88, 96),
            poll(1, "request", 0, 10),
            begin(2, 2),
            poll(2, "query", 3, 8),
            wake(1, 20),
            poll(1, "request", 80, 100),
            poll(2, "query", 81, 83),
            poll(2, "query", 84, 86),
            begin(3, 88),
            poll(3, "render", 89, 92),
            poll(3, "render", 93, 96),
        ]
        .concat(),
    );
    let path = path(&profile, "request 1");
    assert!(path.iter().any(|segment| segment.starts_with("queued query 60")), "{path:#?}");
}

#[test]
fn a_held_worker_is_charged_to_the_scope_that_took_most_of_the_poll() {
    let tasks = task(1, "request", Some(1), 0, 62 * MS) + &task(2, "upload", None, MS, 61 * MS);
    let polls = poll(1, "request", 0, 10) + &wake(1, 20) + &poll(2, "upload", MS, 61 * MS);
    let scope = format!("compress[{},{}] ", 2 * MS, 58 * MS);
    let profile = grouped(&(tasks + &polls + &scope + &poll(1, "request", 61 * MS + 10, 62 * MS)));
    let path = path(&profile, "request 1");
    assert!(path.iter().any(|segment| segment.ends_with("<HeldBy compress, no step>")), "{path:#?}");
    assert!(long_polls(&profile)[0].contains("60.0 ms, mostly in \"compress\", and delayed 1 task"));
}

#[test]
fn an_instrumented_future_with_no_wakes_is_held_by_a_long_poll_that_it_comes_straight_after() {
    let wait_with_poll_at = |time: i64| {
        let future = format!("request[0,{}]{{_a=1,P(100,1),_r=1,step_num=1,_instrumented=1}} / ", time + 10);
        let polls = poll(1, "request", 0, 10) + &poll(2, "resize", MS, 61 * MS) + &poll(1, "request", time, time + 10);
        path(&grouped(&(future + &task(2, "resize", None, MS, 61 * MS) + &polls)), "request 1")
    };
    assert_eq!(wait_with_poll_at(61 * MS + 500)[2], "wait request 60000500 (resize 60000000) <HeldBy resize, no step>");
    assert_eq!(wait_with_poll_at(80 * MS)[1], "wait request 79999990");
}

#[test]
fn a_batch_is_queued_behind_the_one_before_only_if_batches_never_overlap() {
    let queued = |batches: &str, step: &str| {
        let path = path(&grouped(&format!("{REQUESTS} / {batches}")), step);
        path.into_iter().find(|segment| segment.starts_with("queued batch") && segment.contains("load")).unwrap()
    };
    let serial = "batch[1,68] load[2,65] batch[70,20]{C(0,1),_more_c=2}";
    assert_eq!(queued(serial, "request 1"), "queued batch 62 (batch 62) <QueuedBehind load, no step>");
    assert_eq!(queued(serial, "request 2"), "queued batch 42 (batch 42) <QueuedBehind load, no step>");
    assert_eq!(
        queued(&format!("{serial} / batch[60,20]"), "request 1"),
        "queued batch 65 (load 64) <HeldBy load, no step>"
    );
}

#[test]
fn a_request_waits_inside_a_middleware_s_task_that_goes_on_with_the_response_s_body() {
    let profile = grouped(
        &[
            task(1, "request", Some(1), 0, 100),
            nested_task(2, "middleware", 2, 130),
            nested_task(3, "query", 4, 90),
            poll(1, "request", 0, 10),
            begin(2, 2),
            poll(2, "middleware", 3, 9),
            begin(3, 4),
            poll(3, "query", 5, 8),
            poll(1, "request", 80, 100),
            poll(2, "middleware", 81, 95),
            poll(3, "query", 82, 90),
            poll(2, "middleware", 120, 130),
        ]
        .concat(),
    );
    let path = path(&profile, "request 1");
    assert!(path.contains(&"wait query 72".into()), "{path:#?}");
}

#[test]
fn a_timer_is_held_by_a_long_poll_though_a_shorter_one_comes_between() {
    let tasks = task(1, "request", Some(1), 0, 70 * MS)
        + &task(2, "resize", None, MS, 61 * MS)
        + &task(3, "parse", None, 61 * MS + 10, 69 * MS);
    let polls = poll(1, "request", 0, 10) + &poll(2, "resize", MS, 61 * MS) + &poll(3, "parse", 61 * MS + 10, 69 * MS);
    let profile = grouped(&(tasks + &polls + &wake(1, 69 * MS + 10) + &poll(1, "request", 69 * MS + 20, 70 * MS)));
    assert_eq!(path(&profile, "request 1")[2], "wait request 68000010 (resize 60000000) <HeldBy resize, no step>");
}
