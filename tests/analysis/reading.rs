//! Reading any XSpace, writing it again, and refusing what is none.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use traceme::xspace::XStatValue::{BytesValue, DoubleValue, Int64Value, RefValue, StrValue, Uint64Value};
use traceme::xspace::{
    Message, XEvent, XEventData, XEventMetadata, XLine, XPlane, XSpace, XStat, XStatMetadata, XStatValue,
};
use traceme::{Error, Profile, Value};

use crate::grouping::outcome;
use crate::literal::{grouped, recorded, xspace};
use crate::recorded_groups::RECORDED;
use crate::sites::{keyed_stat, with_sites};

fn written(profile: &Profile) -> XSpace {
    let mut bytes = Vec::new();
    profile.write_to(&mut bytes).unwrap();
    XSpace::decode(&bytes[..]).unwrap()
}

/// Nothing changes but the order of each line's events.
pub fn assert_round_trips(path: &Path) {
    let mut expected = XSpace::decode(&fs::read(path).unwrap()[..]).unwrap();
    let order = |event: &XEvent| match event.data {
        Some(XEventData::NumOccurrences(_)) => None,
        Some(XEventData::OffsetPs(start)) => Some((start, -event.duration_ps)),
        None => Some((0, -event.duration_ps)),
    };
    for line in expected.planes.iter_mut().flat_map(|plane| &mut plane.lines) {
        line.events.sort_by_key(order);
    }
    assert!(written(&Profile::load(path).unwrap()) == expected, "{} changed", path.display());
}

fn stat(metadata_id: i64, value: XStatValue) -> XStat {
    XStat { metadata_id, value: Some(value) }
}

fn with_every_field() -> XSpace {
    let values = [
        DoubleValue(-0.5),
        Uint64Value(u64::MAX),
        Int64Value(i64::MIN),
        Int64Value(0),
        StrValue("é".into()),
        StrValue(String::new()),
        BytesValue(vec![0, 255]),
        RefValue(1 << 40),
    ];
    let mut stats = Vec::from(values.map(|value| stat(3, value)));
    stats.push(XStat { metadata_id: -2, value: None });
    let event = |metadata_id, data, duration_ps| XEvent { metadata_id, data, duration_ps, stats: stats.clone() };
    let mut events = vec![
        event(7, Some(XEventData::NumOccurrences(12)), 900),
        event(7, Some(XEventData::NumOccurrences(0)), 0),
        event(7, Some(XEventData::OffsetPs(-5)), 50),
        event(i64::MAX, None, 9),
        event(0, Some(XEventData::OffsetPs(0)), 0),
    ];
    events[2].stats.insert(1, stat(9, Int64Value(4)));
    events[3].stats.push(stat(9, Int64Value(-4)));
    events[4].stats.push(stat(9, Uint64Value(4)));
    let line = XLine {
        id: -1,
        name: "n".into(),
        timestamp_ns: 17,
        events,
        duration_ps: 60,
        display_id: 8,
        display_name: "d".into(),
    };
    let event_type = |id: i64| XEventMetadata {
        id,
        name: format!("event {id}"),
        metadata: vec![1, 0, 200],
        display_name: format!("shown {id}"),
        stats: stats.clone(),
        child_id: vec![7, -1, 0],
    };
    let stat_type =
        |(id, name): (i64, &str)| (id, XStatMetadata { id, name: name.into(), description: format!("of {name}") });
    let plane = XPlane {
        id: 5,
        name: "/device:CUSTOM:0".into(),
        lines: vec![line.clone(), XLine::default(), line],
        event_metadata: [0, 7, 8, i64::MAX].map(|id| (id, event_type(id))).into(),
        stat_metadata: [(3, "key"), (-2, "unset"), (1 << 40, "referent"), (4, "unused"), (9, "group_id")]
            .map(stat_type)
            .into(),
        stats,
    };
    let texts = |kind: &str| vec![format!("{kind} 1"), format!("{kind} 2")];
    let planes = vec![plane.clone(), XPlane::default(), plane];
    XSpace { planes, errors: texts("error"), warnings: texts("warning"), hostnames: texts("host") }
}

#[test]
fn every_field_of_the_schema_is_kept() {
    let profile = Profile::from_xspace(&with_every_field()).unwrap();
    assert_eq!(written(&profile), with_every_field());
    assert_eq!(profile.events().len(), 12, "aggregated events have no place in time");
}

#[test]
fn recorded_traces_round_trip() {
    for name in RECORDED {
        assert_round_trips(&recorded(name));
    }
}

#[test]
fn sites_and_system_ids_are_read_and_written_back_as_they_were() {
    let space = with_sites("load@src/a.rs:7@1[0,1] / load@C:\\b.rs:0@3[0,1] / bare[0,1]", "1=4711,2=4711");
    let profile = Profile::from_xspace(&space).unwrap();
    let mut events = Vec::new();
    for event in profile.events() {
        let site = (event.module(), event.file(), event.line(), event.level());
        events.push((event.name(), site, event.thread_id(), event.system_thread_id()));
    }
    let expected = [
        ("load", (Some("app"), Some("src/a.rs"), Some(7), Some(1)), 1, Some(4711)),
        ("load", (Some("app"), Some("C:\\b.rs"), None, Some(3)), 2, Some(4711)),
        ("bare", (None, None, None, None), 3, None),
    ];
    assert_eq!(events, expected);
    assert_eq!(written(&profile), space);
}

#[test]
fn stats_that_only_look_like_a_site_or_thread_ids_stay_stats() {
    let mut space = with_sites("op[0,1]", "1=many");
    let plane = &mut space.planes[0];
    let stats =
        vec![keyed_stat(plane, "_level", Int64Value(256)), keyed_stat(plane, "source", StrValue("model.py:3".into()))];
    plane.event_metadata.get_mut(&1).unwrap().stats = stats;
    let profile = Profile::from_xspace(&space).unwrap();
    let event = profile.events().next().unwrap();
    assert_eq!((event.level(), event.file(), event.system_thread_id()), (None, None, None));
    assert_eq!(written(&profile), space);
}

#[test]
fn awkward_text_and_numbers_round_trip() {
    let long = "long ".repeat(100_000);
    for text in ["a#b=c,d#", "\"quoted\" 'too' \\ (", "\0\t\r\n\x1b[31m", " 007 ", "日本語🦀", &long] {
        let mut space = xspace("name[0,10]{_r=1,key=0,nan=0,most=18446744073709551615}");
        let plane = &mut space.planes[0];
        plane.event_metadata.get_mut(&1).unwrap().name = text.into();
        plane.stat_metadata.get_mut(&2).unwrap().name = text.into();
        plane.lines[0].name = text.into();
        plane.lines[0].events[0].stats[1] = stat(2, StrValue(text.into()));
        plane.lines[0].events[0].stats[2] = stat(3, DoubleValue(f64::NAN));
        let mut profile = Profile::from_xspace(&space).unwrap();
        // As bytes, since NaN equals nothing.
        assert!(written(&profile).encode_to_vec() == space.encode_to_vec());

        let profile = Profile::from_xspace(&written(profile.group())).unwrap();
        let event = profile.events().next().unwrap();
        assert_eq!((event.name(), event.thread(), event.arg(text)), (text, text, Some(Value::Str(text))));
        // Only a step's name has a limit.
        assert!(text == long || event.step().unwrap().name() == format!("{text} 0"));
        assert!(event.arg("nan").unwrap().as_f64().unwrap().is_nan());
        assert_eq!(event.arg("most"), Some(Value::Uint(u64::MAX)));
    }
}

#[test]
fn unsorted_lines_and_absolute_timestamps_read_as_clean_ones() {
    const START_NS: i64 = 1_790_000_000_000_000_000;
    let events = "step[0,100]{_r=1} a[10,50]{P(1,1)} b[20,5] step[200,50]{_r=1} / job[30,300]{C(1,1)} c[40,5]";
    for environment in [String::new(), format!("#'Task Environment'{{profile_start_time={START_NS}}}")] {
        let mut space = xspace(&format!("{events} {environment}"));
        for (line, later_ns) in space.planes[0].lines.iter_mut().zip([0, 35]) {
            line.timestamp_ns = START_NS + later_ns;
            line.events.reverse();
            for event in &mut line.events {
                let Some(XEventData::OffsetPs(offset)) = &mut event.data else { unreachable!() };
                *offset -= later_ns * 1000;
            }
        }
        let mut profile = Profile::from_xspace(&space).unwrap();
        assert_eq!(outcome(profile.group()), outcome(&grouped(events)));
        assert_eq!(profile.start_time(), Some(SystemTime::UNIX_EPOCH + Duration::from_nanos(START_NS as u64)));
        assert_eq!(written(&profile).planes[0].lines[1].timestamp_ns, START_NS + 35);
    }
}

#[test]
fn impossible_times_are_reported() {
    let profile = grouped("a[10,-5]");
    assert_eq!(profile.events().next().unwrap().duration_ps(), 0);
    assert!(profile.warnings()[0].contains("negative duration"));
    let error = Profile::from_xspace(&xspace("a[9000000000000000,9000000000000000]")).unwrap_err();
    assert!(error.to_string().contains("53 days"));
}

#[test]
fn a_file_that_is_no_trace_gets_an_error_with_its_name_and_the_cause() {
    let directory = tempfile::tempdir().unwrap();
    let whole = fs::read(recorded("tf_session")).unwrap();
    let path = directory.path().join("bad.xplane.pb");
    let cases: [(&[u8], &str); 11] = [
        (b"", "empty"),
        (&whole[..whole.len() / 2], "cut short"),
        (b"\x1f\x8b\x08\0\0\0\0\0\0\x03", "gzip"),
        (br#"{"traceEvents": []}"#, "JSON"),
        (b"\n[{\"ph\": \"X\"}]", "JSON"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"Dear reader, this is no trace.", "not an XSpace"),
        (&[0; 100], "not an XSpace"),
        // A Perfetto packet, a pprof sample type, and a message with a name and a field that XSpace lacks.
        (b"\x0a\x08\x40\x01\x50\x01\x5a\x02\x48\x01", "Perfetto"),
        (b"\x0a\x04\x08\x01\x10\x02", "not an XSpace"),
        (b"\x12\x04name\x28\x01", "not an XSpace"),
    ];
    for (bytes, cause) in cases {
        fs::write(&path, bytes).unwrap();
        let error = Profile::load(&path).unwrap_err().to_string();
        assert!(error.contains("bad.xplane.pb") && error.contains(cause), "{error}");
        let in_memory = Profile::from_bytes(bytes).unwrap_err();
        assert!(matches!(in_memory, Error::Decode { .. }) && in_memory.to_string().contains(cause), "{in_memory}");
    }
    for path in [directory.path(), &directory.path().join("absent")] {
        assert!(Profile::load(path).unwrap_err().to_string().contains(path.to_str().unwrap()));
    }
}

#[test]
fn fields_of_a_newer_schema_are_passed_over() {
    let bytes = [xspace("a[0,1]").encode_to_vec(), b"\x28\x01".into()].concat();
    assert_eq!(written(&Profile::from_bytes(&bytes).unwrap()), xspace("a[0,1]"));
}

#[test]
fn no_cut_loses_a_plane_silently() {
    let mut space = xspace("#/host:CPU{process_id=1} a[0,9] #/device:GPU:0{process_id=1} k[0,9] #'Task Environment'");
    space.hostnames.push("host".into());
    let bytes = space.encode_to_vec();
    let cut: Vec<_> = (0..=bytes.len()).filter_map(|length| Profile::from_bytes(&bytes[..length]).ok()).collect();
    let warnings = |profile: &Profile| profile.warnings().iter().filter(|text| text.contains("cut short")).count();
    let planes = |profile: &Profile| written(profile).planes.len();
    assert_eq!(cut.iter().map(planes).collect::<Vec<_>>(), [1, 2, 3, 3]);
    assert_eq!(cut.iter().map(warnings).collect::<Vec<_>>(), [1, 1, 0, 0]);
    assert_eq!(warnings(&Profile::from_xspace(&written(&cut[0])).unwrap()), 1);
}

#[test]
fn a_damaged_byte_gives_an_error_or_a_trace_that_can_be_written() {
    let whole = fs::read(recorded("tf_session")).unwrap();
    let mut refused = 0;
    for index in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[index] ^= 1 << (index % 8);
        match Profile::from_bytes(&bytes) {
            Ok(mut profile) => {
                let again = Profile::from_xspace(&written(profile.group())).unwrap();
                assert_eq!(again.events().len(), profile.events().len());
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 0);
}

/// Long lines are decoded in pieces, on several threads.
#[test]
fn long_lines_keep_their_stats_groups_and_aggregates() {
    let event = |n: i64| {
        let data = if n % 5000 == 7 { XEventData::NumOccurrences(n) } else { XEventData::OffsetPs(10 * n) };
        let step = 100 - n / 3000;
        let group = if n % 11 == 0 { StrValue(step.to_string()) } else { Int64Value(step) };
        let stats = vec![stat(1, StrValue(format!("text {n}"))), stat(1, BytesValue(vec![n as u8])), stat(2, group)];
        XEvent { metadata_id: 1, data: Some(data), duration_ps: 5, stats }
    };
    let line = |id, events: std::ops::Range<i64>| XLine { id, events: events.map(event).collect(), ..XLine::default() };
    let key = |id, name: &str| (id, XStatMetadata { id, name: name.into(), ..XStatMetadata::default() });
    let mut plane = XPlane {
        name: "/host:CPU".into(),
        lines: vec![line(1, 0..8192), line(2, 0..0), line(3, 8192..40_000)],
        event_metadata: [(1, XEventMetadata { id: 1, name: "op".into(), ..XEventMetadata::default() })].into(),
        stat_metadata: [key(1, "note"), key(2, "group_id")].into(),
        ..XPlane::default()
    };
    let profile = Profile::from_xspace(&XSpace { planes: vec![plane.clone()], ..XSpace::default() }).unwrap();

    let steps = (0..40_000).filter(|n| n % 5000 != 7).map(|n| (100 - n / 3000).to_string());
    assert!(profile.events().map(|event| event.step().unwrap().name().to_owned()).eq(steps));
    let has_offset = |event: &XEvent| matches!(event.data, Some(XEventData::OffsetPs(_)));
    for line in &mut plane.lines {
        line.events.sort_by_key(has_offset);
    }
    assert!(written(&profile).planes[0].lines == plane.lines);
}
