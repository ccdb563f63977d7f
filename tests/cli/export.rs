//! `export`, and the same from the library. tests/interop/test_export.py reads the Perfetto files.

use std::io;
use std::time::Duration;

use parking_lot::Mutex;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use traceme::export::{Export, Format};
use traceme::xspace::{Message, XEventData};
use traceme::{Error, HostTracer, Options, Profile, trace_counter, trace_me, trace_step};

use crate::sites::with_sites;
use crate::{Desk, literal};

/// A process has one capture at a time.
static CAPTURE: Mutex<()> = Mutex::new(());

/// The records of a Chrome file.
struct Chrome(Vec<Value>);

impl Chrome {
    fn parse(bytes: &[u8]) -> Self {
        Self(serde_json::from_slice::<Value>(bytes).unwrap()["traceEvents"].as_array().unwrap().clone())
    }

    fn of(profile: &Profile) -> Self {
        let mut bytes = Vec::new();
        Export::default().write(profile, Format::Chrome, &mut bytes).unwrap();
        Self::parse(&bytes)
    }

    fn read(desk: &Desk, name: &str) -> Self {
        Self::parse(&std::fs::read(desk.path(name)).unwrap())
    }

    fn phases(&self, phases: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |record| phases.contains(record["ph"].as_str().unwrap()))
    }

    #[track_caller]
    fn named(&self, name: &str) -> &Value {
        self.0.iter().find(|record| record["name"] == name).unwrap()
    }

    fn name_of(&self, what: &str, key: &str, record: &Value) -> &str {
        let label = self.phases("M").find(|label| label["name"] == what && label[key] == record[key]);
        label.unwrap()["args"]["name"].as_str().unwrap()
    }

    /// Each slice and instant as `track: name start-end`, in nanoseconds.
    fn slices(&self) -> Vec<String> {
        let describe = |slice: &Value| {
            let track = self.name_of("thread_name", "tid", slice);
            let (start, end) = times(slice);
            format!("{track}: {} {start}-{end}", slice["name"].as_str().unwrap())
        };
        self.phases("Xi").map(describe).collect()
    }

    /// Each arrow as `track time > track time`.
    fn arrows(&self) -> Vec<String> {
        let end = |end: &Value| format!("{} {}", self.name_of("thread_name", "tid", end), times(end).0);
        let finish = |start: &Value| self.phases("f").find(|finish| finish["id"] == start["id"]).unwrap();
        self.phases("s").map(|start| format!("{} > {}", end(start), end(finish(start)))).collect()
    }
}

fn times(record: &Value) -> (i64, i64) {
    let ns = |key: &str| (record[key].as_f64().unwrap_or(0.0) * 1000.0).round() as i64;
    (ns("ts"), ns("ts") + ns("dur"))
}

#[test]
fn threads_steps_arguments_links_and_devices_are_shown() {
    let chrome = Chrome::of(&literal::grouped(
        "train[0,100]{_r=1,step_num=7} send[10,5]{P(0,1),step=x,rate=0.5} / work[20,90]{C(0,1),_unfinished=1}
         #/device:GPU:0 kernel[30,10]",
    ));
    let on_host = ["Steps: train 7 0-100", "line 1: train 0-100", "line 1: send 10-15", "line 2: work 20-110"];
    assert_eq!(chrome.slices(), [&on_host[..], &["line 1: kernel 30-40"]].concat());
    assert_eq!(chrome.arrows(), ["line 1 10 > line 2 20"]);
    assert_eq!(
        chrome.named("send")["args"],
        json!({ "step": "x", "rate": 0.5, "step_name": "train 7", "group_id": 0 })
    );
    assert_eq!(chrome.named("work")["args"], json!({ "_unfinished": 1, "step_name": "train 7", "group_id": 0 }));
    assert_eq!(chrome.name_of("process_name", "pid", chrome.named("kernel")), "localhost /device:GPU:0");
}

#[test]
fn spans_that_overlap_keep_their_own_times_on_tracks_of_their_own() {
    let chrome = Chrome::of(&literal::grouped("a[0,5]{_a=1} scope[1,1] a[3,4]{_a=1} a[6,2]{_a=1} / b[0,5] b[3,4]"));
    let marked = ["line 1: scope 1-2", "line 1 async: a 0-5", "line 1 async: a 6-8", "line 1 async (2): a 3-7"];
    assert_eq!(chrome.slices(), [&marked[..], &["line 2: b 0-5", "line 2 async: b 3-7"]].concat());
}

#[test]
fn a_task_points_to_each_poll_and_steps_that_interleave_lie_side_by_side() {
    let chrome = Chrome::of(&literal::grouped(
        "get[0,50]{_a=1,_r=1,step_num=1,P(100,1)} / get[5,50]{_a=1,_r=1,step_num=2}
         / poll[1,2]{C(100,1)} / poll[40,10]{C(100,1)}",
    ));
    assert_eq!(chrome.slices()[..2], ["Steps: get 1 0-50", "Steps (2): get 2 5-55"]);
    assert_eq!(chrome.arrows(), ["line 1 0 > line 3 1", "line 1 0 > line 4 40"]);
}

#[test]
fn a_site_is_in_the_arguments_of_its_events_and_its_step() {
    let space =
        with_sites("train@src/main.rs:3@1[0,9]{_r=1} / load@src/a.rs:7@1[0,1]{source=s3} load@src/b.rs:0@2[2,1]", "");
    let chrome = Chrome::of(Profile::from_xspace(&space).unwrap().group());
    let loads: Vec<_> =
        chrome.phases("X").filter(|slice| slice["name"] == "load").map(|slice| &slice["args"]).collect();
    assert_eq!(*loads[0], json!({ "_source": "src/a.rs:7", "_module": "app", "source": "s3" }));
    assert_eq!(*loads[1], json!({ "_source": "src/b.rs", "_module": "app", "_level": 2 }));
    assert_eq!(chrome.named("train 0")["args"]["_source"], "src/main.rs:3");
}

#[test]
fn threads_keep_their_system_ids_and_stay_apart_where_those_repeat() {
    let desk = Desk::new();
    desk.file(
        "a.pb",
        with_sites("a[0,5] / b[1,5] / c[2,5] / d[3,5]", "1=1,2=4711,3=4711,4=4294967296").encode_to_vec(),
    );
    desk.file("b.pb", with_sites("e[0,5] / f[1,5] / g[2,5]", "1=4711,2=2,3=900").encode_to_vec());
    desk.run("export a.pb b.pb -o t.json --json").json();
    let chrome = Chrome::read(&desk, "t.json");
    let expected = [
        "line 1: a 0-5",
        "line 2: b 1-6",
        "line 3 (tid 4711): c 2-7",
        "line 4 (tid 4294967296): d 3-8",
        "line 1 (tid 4711): e 0-5",
        "line 2 (tid 2): f 1-6",
        "line 3: g 2-7",
    ];
    assert_eq!(chrome.slices(), expected);
    assert_eq!(["a", "b", "g"].map(|name| &chrome.named(name)["tid"]), [1, 4711, 900]);
    for thread in chrome.phases("X") {
        assert!(chrome.phases("X").all(|other| other["pid"] != thread["tid"]), "{thread} would be a main thread");
    }
}

/// Opens a scope or closes the innermost, after a pause.
#[derive(Clone, Copy, Debug)]
struct Move {
    opens: bool,
    pause_ps: i64,
}

fn any_move() -> impl Strategy<Value = Move> {
    let pause_ps = prop_oneof![Just(1), 1..1500_i64, 1..90_000_i64];
    (any::<bool>(), pause_ps).prop_map(|(opens, pause_ps)| Move { opens, pause_ps })
}

/// The scopes that these moves make, each named for its number, and each one's parent.
fn tree(moves: &[Move]) -> (Profile, Vec<Option<usize>>) {
    let closing_moves = vec![Move { opens: false, pause_ps: 1 }; moves.len()];
    let mut time = 0;
    let mut open = Vec::new();
    let mut scopes = Vec::new();
    let mut parents = Vec::new();
    for next in moves.iter().chain(&closing_moves) {
        time += next.pause_ps;
        if next.opens {
            parents.push(open.last().copied());
            open.push(scopes.len());
            scopes.push(time..time);
        } else if let Some(scope) = open.pop() {
            scopes[scope].end = time;
        }
    }
    let text: String = (0..scopes.len()).map(|name| format!("{name}[0,0] ")).collect();
    let mut space = literal::xspace(&text);
    let events = space.planes[0].lines.iter_mut().flat_map(|line| &mut line.events);
    for (event, scope) in events.zip(scopes) {
        event.data = Some(XEventData::OffsetPs(scope.start));
        event.duration_ps = scope.end - scope.start;
    }
    (Profile::from_xspace(&space).unwrap(), parents)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn rounding_keeps_the_nesting_of_scopes_that_tied(moves in prop::collection::vec(any_move(), 0..60)) {
        let (profile, parents) = tree(&moves);
        let drawn: Vec<_> = Chrome::of(&profile).phases("X").map(times).collect();
        prop_assert_eq!(drawn.len(), parents.len());
        for ((scope, &(start, end)), event) in drawn.iter().enumerate().zip(profile.events()) {
            let holds = |other: &usize| drawn[*other].0 < start && end < drawn[*other].1;
            prop_assert_eq!((0..scope).rfind(holds), parents[scope]);
            prop_assert!((0..scope).all(|earlier| holds(&earlier) || drawn[earlier].1 < start));
            prop_assert!((start - event.start_ps() / 1000).abs() <= moves.len() as i64);
        }
    }
}

#[test]
fn awkward_recorded_values_come_back_from_a_saved_trace() {
    let name = "a\"b\\#k=v,#\n\0\u{1b}</script>\u{2028}é🦀";
    let long = "x\"".repeat(20_000);
    let _turn = CAPTURE.lock();
    let tracer = HostTracer::start(Options::default()).unwrap();
    {
        trace_me!(
            name,
            text = name,
            long = long.as_str(),
            nan = f64::NAN,
            most = u64::MAX,
            least = i64::MIN,
            yes = true
        );
        trace_counter!("depth", 3);
        trace_counter!("depth", f64::NEG_INFINITY);
    }
    let desk = Desk::new();
    tracer.stop().save(desk.path("t.pb")).unwrap();
    assert_eq!(desk.run("export t.pb -o t.json --json").json()["events"], 3);
    let chrome = Chrome::read(&desk, "t.json");
    let expected =
        json!({ "text": name, "long": long, "nan": "NaN", "most": u64::MAX, "least": i64::MIN, "yes": true });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(chrome.named(name)["args"][key], *value);
    }
    let recorded = |phase| chrome.phases(phase).filter(|record| record["name"] != "resident memory (bytes)");
    let values = |phase| recorded(phase).map(|record| record["args"]["value"].clone()).collect::<Vec<_>>();
    assert_eq!((values("C"), values("i")), (vec![json!(3)], vec![json!("-Infinity")]));
}

#[test]
fn hosts_that_look_alike_stay_two_and_are_placed_by_their_clocks() {
    let desk = Desk::new();
    for (name, start_ns) in [("x/h.pb", 1_800_000_005_000_000_001_u64), ("y/h.pb", 1_800_000_000_000_000_000)] {
        let events = "send[10,5]{P(0,1)} / work[20,5]{C(0,1)}";
        let text = format!("#/host:CPU{{process_id=9}} {events} #'Task Environment'{{profile_start_time={start_ns}}}");
        desk.trace(name, &text);
    }
    let ran = desk.trace("z.pb", "adrift[7,1]").run("export x/h.pb y/h.pb z.pb -o all.json");
    assert!(ran.err.contains("z.pb: the trace has no wall-clock time"), "{}", ran.err);
    let chrome = Chrome::read(&desk, "all.json");
    assert_eq!(chrome.arrows(), ["line 1 5000000011 > line 2 5000000021", "line 1 10 > line 2 20"]);
    let hosts: Vec<_> = chrome.phases("s").map(|send| chrome.name_of("process_name", "pid", send)).collect();
    assert_eq!(hosts, ["x/h.pb /host:CPU", "y/h.pb /host:CPU"]);

    desk.run("export x/h.pb y/h.pb -o late.json --since 5s --until 5s15ns");
    assert_eq!(Chrome::read(&desk, "late.json").slices(), ["line 1: send 5000000011-5000000016"]);
}

#[test]
fn narrowing_says_what_it_left_out_and_why() {
    let mut space = literal::xspace(
        "s[0,90]{_r=1,step_num=0} s[100,90]{_r=1,step_num=1} long[100,20] brief[130,1]{P(0,1)} late[170,20] loose[200,9]
         / job[140,30]{C(0,1)} / depth[50,0]{value=1} depth[150,0]{value=2}",
    );
    space.planes[0].lines[2].name = "_counters_".into();
    let desk = Desk::new();
    let ran = desk
        .file("t.pb", space.encode_to_vec())
        .run("export t.pb -o t.json --step 1 --until 160ns --min-duration 2ns --json");
    let left_out = json!({ "outside_steps": 3, "outside_time": 1, "too_short": 1 });
    assert_eq!(ran.json(), json!({ "output": "t.json", "hosts": 1, "steps": 1, "events": 4, "left_out": left_out }));
    let note = "Events left out: 3 outside the chosen steps, 1 outside the time range, 1 under the minimum duration";
    assert!(ran.err.contains(note), "{}", ran.err);

    let chrome = Chrome::read(&desk, "t.json");
    assert_eq!(chrome.named("process_labels")["args"]["labels"], note);
    assert_eq!(
        chrome.slices(),
        ["Steps: s 1 100-190", "line 1: s 100-190", "line 1: long 100-120", "line 2: job 140-170"]
    );
    assert_eq!((chrome.named("depth")["args"]["value"].as_i64(), chrome.phases("sf").count()), (Some(2), 0));
}

#[test]
#[ignore = "slow without --release"]
fn three_million_events_are_all_counted_and_one_step_of_them_is_exported() {
    let _turn = CAPTURE.lock();
    let tracer = HostTracer::start(Options::default()).unwrap();
    for step in 0..3000 {
        trace_step!("train", step);
        for _ in 1..1000 {
            trace_me!("op");
        }
    }
    let desk = Desk::new();
    tracer.stop().save(desk.path("t.pb")).unwrap();
    assert_eq!(desk.run("ops t.pb --json").column("count").iter().filter_map(Value::as_u64).sum::<u64>(), 3_000_000);
    assert_eq!(desk.run("export t.pb -o t.json --step 2999 --json").json()["left_out"]["outside_steps"], 2_999_000);
    assert_eq!(Chrome::read(&desk, "t.json").phases("X").filter(|slice| slice["name"] == "op").count(), 999);
}

#[test]
fn every_event_of_other_tracers_files_is_drawn() {
    for name in ["jax_steps", "tf_function_while", "tf_host_a", "tf_session"] {
        let mut profile = Profile::load(literal::recorded(name)).unwrap();
        let chrome = Chrome::of(profile.group());
        assert_eq!(chrome.phases("XiC").count(), profile.events().len() + profile.steps().len(), "{name}");
    }
}

#[test]
fn a_bad_request_names_its_cause_and_leaves_the_old_file() {
    let desk = Desk::new();
    desk.trace("t.pb", "train[0,9]{_r=1,step_num=4}").file("cut.pb", b"\x0a\x7f").file("old.json", "old");
    desk.run("export absent.pb -o t.txt").fails_with(&["t.txt", ".json", ".pftrace"]);
    desk.run("export t.pb -o old.json --step 5").fails_with(&["no step \"5\"", "train 4"]);
    desk.run("export t.pb -o old.json --since 2s --until 1s").fails_with(&["ends at 1s", "2s"]);
    desk.run("export t.pb cut.pb -o old.json").fails_with(&["cut.pb", "cut short"]);
    desk.run("export t.pb -o absent/t.json").fails_with(&["cannot write absent/t.json"]);
    assert_eq!(desk.run("export t.pb -o old.json --min-duration 5").code, 2);
    assert_eq!(std::fs::read(desk.path("old.json")).unwrap(), b"old");
    assert_eq!(std::fs::read_dir(desk.path("")).unwrap().count(), 3);

    let full = Export::default().write(&literal::grouped("a[0,1]"), Format::Perfetto, &mut [0; 8][..]);
    assert_eq!(full.unwrap_err().kind(), io::ErrorKind::WriteZero);
}

#[test]
fn each_bad_request_has_its_own_error() {
    let profile = literal::grouped("train[0,9]{_r=1,step_num=4}");
    let desk = Desk::new();
    let path = desk.path("t.json");
    assert!(matches!(profile.export(desk.path("t.txt")), Err(Error::UnknownFormat { .. })));
    assert!(matches!(Export::default().step(5).save(&profile, &path), Err(Error::NoSuchStep { .. })));
    let backwards = Export::default().since(Duration::from_secs(2)).until(Duration::from_secs(1));
    assert!(matches!(backwards.save(&profile, &path), Err(Error::BackwardsRange { .. })));
}
