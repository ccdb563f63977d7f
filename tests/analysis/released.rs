//! Traces that released versions wrote. Every later version must open them whole: never change or replace one.

use traceme::stats::{CriticalPaths, FunctionQuery, FunctionTable, OpQuery, OpTable, SegmentKind, ThreadState};
use traceme::{Profile, Value};

fn check_0_1_0(profile: &Profile) {
    let steps: Vec<_> =
        profile.steps().map(|step| (step.name(), step.duration().as_nanos(), step.events().len())).collect();
    assert_eq!(steps, [("train 3", 7_588_453, 17), ("train 4", 8_058_875, 17)]);

    let first = |name| profile.events().find(|event| event.name() == name).unwrap();
    let args = [
        ("int", Value::Int(-1)),
        ("uint", Value::Uint(u64::MAX)),
        ("float", Value::Float(0.5)),
        ("flag", Value::Bool(true)),
        ("text", Value::Str("a\"b")),
        ("bytes", Value::Bytes(b"\x00\xff")),
        ("shown", Value::Str("[1, 2]")),
        ("user.flow", Value::Int(7)),
    ];
    assert_eq!(first("load").args().collect::<Vec<_>>(), args);
    assert_eq!(first("loss").arg("value"), Some(Value::Float(0.25)));
    assert_eq!((first("receive").thread(), first("receive").parent()), ("worker-0", Some(first("send"))));
    assert_eq!(first("ThreadpoolListener::Region").queue_wait().unwrap().as_nanos(), 2_282_586);
    assert!(first("join").is_wait() && first("span").is_async() && first("open").is_unfinished());
    assert_eq!(first("activity").arg("_activity"), Some(Value::Str("Miscellaneous")));
    assert!(profile.warnings()[0].contains("still open") && profile.start_time().is_some());
    assert!(profile.events().all(|event| event.level().is_none() && event.system_thread_id().is_none()));

    let task = &OpTable::of(profile, &OpQuery::default().name("task")).rows()[0];
    assert_eq!((task.count, task.polls, task.cancelled, task.busy.ns()), (2, 2, 2, 781));
    let paths = CriticalPaths::of(profile);
    let longest = paths.steps().next().unwrap().segments().max_by_key(|segment| segment.duration).unwrap();
    assert_eq!((longest.kind, longest.name), (SegmentKind::Run, "receive"));
}

#[test]
fn a_trace_of_0_1_0_opens_whole_and_survives_regrouping_and_saving() {
    let mut profile = Profile::from_bytes(include_bytes!("../released/0.1.0.xplane.pb")).unwrap();
    check_0_1_0(&profile);
    check_0_1_0(&Profile::from_xspace(&profile.regroup(&Default::default()).to_xspace()).unwrap());
}

/// Its process aborted in its third step.
#[test]
fn a_recording_of_version_1_opens_whole() {
    let mut profile = Profile::from_bytes(include_bytes!("../released/recording-1.xplane.pb.traceme")).unwrap();
    profile.group();
    let steps: Vec<_> = profile.steps().map(|step| (step.name(), step.duration().as_nanos())).collect();
    assert_eq!(steps, [("train 3", 281_440), ("train 4", 28_372), ("train 5", 24_957)]);
    assert_eq!((profile.events().len(), profile.hostname()), (37, Some("host")));
    assert_eq!(profile.warnings()[0], "process 28850 did not finish");

    let first = |name| profile.events().find(|event| event.name() == name).unwrap();
    let args = [
        ("int", Value::Int(-1)),
        ("uint", Value::Uint(u64::MAX)),
        ("float", Value::Float(0.5)),
        ("flag", Value::Bool(true)),
        ("text", Value::Str("a\"b")),
        ("bytes", Value::Bytes(b"\x00\xff")),
        ("shown", Value::Str("[1, 2]")),
        ("late", Value::Int(7)),
    ];
    assert_eq!(first("load").args().collect::<Vec<_>>(), args);
    assert_eq!((first("mark 4").file(), first("mark 4").level()), (Some("src/bin/fixture.rs"), Some(2)));
    assert_eq!(first("loss").arg("value"), Some(Value::Float(0.25)));
    assert_eq!((first("receive").thread(), first("receive").step()), ("worker-0", first("send").step()));
    assert!(first("join").is_wait() && first("span").is_async());
    assert_eq!(profile.events().filter(|event| event.name() == "task" && event.is_cancelled()).count(), 2);
    assert!(["upload", "open span", "open"].into_iter().all(|name| first(name).is_unfinished()));
    assert_eq!(first("upload").arg("_activity"), Some(Value::Str("Net")));
}

/// It has thread states and wakes. Its process aborted after its second step.
#[test]
fn a_recording_of_version_2_opens_whole() {
    let mut profile = Profile::from_bytes(include_bytes!("../released/recording-2.xplane.pb.traceme")).unwrap();
    profile.group();
    let steps: Vec<_> = profile.steps().map(|step| (step.name(), step.duration().as_nanos())).collect();
    assert_eq!(steps, [("train 0", 113_165_696), ("train 1", 113_605_358)]);
    assert_eq!(profile.events().len(), 17);
    assert!(profile.warnings()[0].starts_with("process 18560 did not finish"));

    let nap = profile.events().find(|event| event.name() == "nap").unwrap();
    assert_eq!(nap.thread_times().unwrap().blocked_as, Some(ThreadState::Sleep));
    let paths = CriticalPaths::of(&profile);
    let woken_by_reply = paths.steps().filter(|path| path.segments().any(|segment| segment.name == "reply"));
    assert_eq!(woken_by_reply.count(), 2);
}

/// Its 40 quiet threads have pieces of divided slots. Its process called `exit` in a scope.
#[test]
fn a_recording_of_version_3_opens_whole() {
    let mut profile = Profile::from_bytes(include_bytes!("../released/recording-3.xplane.pb.traceme")).unwrap();
    profile.group();
    assert_eq!(profile.steps().map(|step| step.events().len()).collect::<Vec<_>>(), [201, 201]);
    let quiet = profile.events().filter(|event| event.name() == "quiet");
    let mut numbers: Vec<_> = quiet.map(|event| event.arg("n").unwrap().as_i64().unwrap()).collect();
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(0..40));
    assert!(profile.events().any(|event| event.name() == "open" && event.is_unfinished()));
}

fn check_0_3_0(profile: &Profile) {
    let steps: Vec<_> =
        profile.steps().map(|step| (step.name(), step.duration().as_nanos(), step.roots().count())).collect();
    assert_eq!(steps, [("epoch 1", 120_356_657, 2), ("request 7", 6_302_587, 1)]);
    assert_eq!(profile.events().len(), 16);

    let rows = OpTable::of(profile, &OpQuery::default()).rows();
    let op = |name| rows.iter().find(|row| row.name == name).unwrap();
    assert_eq!((op("scan").sums["rows"], op("query").sums["rows"]), (21.0, 3.0));
    assert_eq!((op("scan").allocations, op("scan").allocated_bytes), (Some(2), Some(2000)));

    let first = |name| profile.events().find(|event| event.name() == name).unwrap();
    assert_eq!((first("copy").thread(), first("copy").arg("bytes")), ("gpu 0", Some(Value::Int(4096))));
    assert_eq!(first("nap").thread_times().unwrap().blocked_as, Some(ThreadState::Sleep));
    let functions = FunctionTable::of(profile, &FunctionQuery::default()).rows();
    assert!(functions.iter().any(|row| row.function == "fixture::nap"), "{functions:?}");
}

/// Both are of one capture, which has peers, sums, a range, counts of allocations and stacks.
#[test]
fn a_trace_and_a_recording_of_0_3_0_open_whole() {
    let trace = &include_bytes!("../released/0.3.0.xplane.pb")[..];
    let recording = &include_bytes!("../released/0.3.0-recording.xplane.pb.traceme")[..];
    for bytes in [trace, recording] {
        check_0_3_0(Profile::from_bytes(bytes).unwrap().group());
    }
}
