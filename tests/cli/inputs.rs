//! Paths, bad files, pipes and exit codes.

use std::io::Write;
use std::process::Stdio;

use flate2::write::GzEncoder;
use serde_json::json;
use traceme::xspace::Message;

use crate::{Desk, literal};

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A trace of one op, with a plane too large to be searched before the one that has its start.
fn started_at(unix_seconds: u64, op: &str) -> Vec<u8> {
    let events = format!("{op}[0,1] ").repeat(10_000);
    literal::xspace(&format!("{events} #'Task Environment'{{profile_start_time={unix_seconds}000000000}}"))
        .encode_to_vec()
}

#[test]
fn a_bad_file_is_named_with_its_cause() {
    let whole = std::fs::read(literal::recorded("tf_host_a")).unwrap();
    let desk = Desk::new();
    for (name, bytes, cause) in [
        ("empty.pb", &b""[..], "empty"),
        ("cut.pb", &whole[..whole.len() / 2], "cut short"),
        ("packed.pb", b"\x1f\x8b\x08\0\0\0\0\0\0\x03", "gzip data is damaged or cut short"),
        ("chrome.json.gz", &gzipped(br#"{"traceEvents": []}"#), "JSON"),
        ("chrome.pb", br#"{"traceEvents": []}"#, "JSON"),
        ("notes.pb", b"just some words\n", "not an XSpace"),
    ] {
        desk.file(name, bytes).run(&format!("summary {name}")).fails_with(&[name, cause]);
    }
    desk.run("ops absent.pb").fails_with(&["absent.pb"]);
    desk.run("steps .").fails_with(&["no *.xplane.pb file"]);
}

#[test]
fn an_archive_or_an_export_is_refused_as_what_it_is() {
    let desk = Desk::new();
    desk.trace("t.pb", "train[0,9]{_r=1}");
    let trace = std::fs::read(desk.path("t.pb")).unwrap();
    let mut tar_header = vec![0; 512];
    tar_header[..4].copy_from_slice(b"t.pb");
    tar_header[257..262].copy_from_slice(b"ustar");
    let tar = [tar_header, trace].concat();
    desk.file("a", b"PK\x03\x04\x14\0\0\0\x08\0").file("b", &tar).file("c", gzipped(&tar));
    desk.file("d", b"\xfd7zXZ\0\0\x04\xe6\xd6\xb4\x46");
    desk.run("export t.pb -o e.pftrace --json").json();
    desk.run("export t.pb -o f.parquet --json").json();
    for (name, cause) in [
        ("a", "a zip archive"),
        ("b", "a tar archive"),
        ("c", "a tar archive"),
        ("d", "compressed with xz"),
        ("e.pftrace", "a Perfetto trace"),
        ("f.parquet", "a Parquet table"),
    ] {
        let ran = desk.run(&format!("ops {name}"));
        ran.fails_with(&[name, cause]);
        assert!(!ran.err.contains("damaged"), "{}", ran.err);
    }
}

#[test]
fn a_trace_whose_ending_is_in_capitals_is_found_in_a_directory() {
    let trace = literal::xspace("train[0,9]{_r=1,step_num=0}").encode_to_vec();
    let desk = Desk::new();
    desk.file("logs/run/HOST.XPLANE.PB", &trace).file("logs/run/OTHER.XPLANE.PB.GZ", gzipped(&trace));
    for path in ["logs", "logs/run"] {
        let hosts = &desk.run(&format!("summary {path} --json")).json()["hosts"];
        assert_eq!([&hosts[0]["host"], &hosts[1]["host"]], ["HOST", "OTHER"]);
    }
}

#[test]
fn wrong_usage_has_its_own_exit_code() {
    assert_eq!(Desk::new().run("ops").code, 2);
}

#[test]
fn a_log_directory_stands_for_its_newest_run() {
    let desk = Desk::new();
    desk.trace("logs/plugins/profile/2026_01_02_00_00_00/a.xplane.pb", "new[0,1]");
    desk.trace("logs/plugins/profile/2026_01_02_00_00_00/b.xplane.pb", "new[0,1]");
    desk.trace("logs/plugins/profile/2026_01_01_00_00_00/a.xplane.pb", "old[0,1]");
    let ran = desk.run("ops logs --json");
    assert_eq!((ran.column("name"), ran.column("count")), (vec![json!("new")], vec![json!(2)]));
    assert!(ran.err.contains("2026_01_02_00_00_00"), "{}", ran.err);
}

#[test]
fn runs_are_found_at_any_depth_and_the_newest_goes_by_the_time_in_its_trace() {
    const NOON_UTC: u64 = 1_767_268_800;
    let in_local_time = "logs/fit/1/train/plugins/profile/2026_01_01_21_00_00";
    let packed = "logs/fit/2/train/plugins/profile/2026_01_01_04_20_00";
    let desk = Desk::new();
    desk.file("logs/plugins/profile/2026_01_01_12_10_00/a.xplane.pb", started_at(NOON_UTC + 600, "ours"));
    desk.file(&format!("{in_local_time}/a.xplane.pb"), started_at(NOON_UTC, "tokyo"));
    #[cfg(posix)]
    std::os::unix::fs::symlink(desk.path("logs"), desk.path("logs/fit/circle")).unwrap();

    let ran = desk.run("ops logs --json");
    assert_eq!(ran.column("name"), ["ours"]);
    let older: Vec<_> = ran.err.lines().filter(|line| line.contains("An older run")).collect();
    assert!(older.len() == 1 && older[0].ends_with("21_00_00"), "{}", ran.err);
    assert_eq!(desk.run("ops logs/fit --json").column("name"), ["tokyo"]);

    desk.file(&format!("{packed}/a.xplane.pb.gz"), gzipped(&started_at(NOON_UTC + 1200, "seattle")));
    assert_eq!(desk.run("ops logs --json").column("name"), ["seattle"]);
}

#[test]
fn a_gzipped_trace_reads_as_the_plain_one_and_is_no_second_host() {
    let whole = std::fs::read(literal::recorded("tf_host_a")).unwrap();
    let desk = Desk::new();
    desk.file("plain/a.xplane.pb", &whole).file("packed/a.xplane.pb.gz", gzipped(&whole));
    desk.file("both/a.xplane.pb", &whole).file("both/a.xplane.pb.gz", gzipped(&whole));
    let plain = desk.run("steps plain --json").json();
    assert_eq!(plain[0]["hosts"].as_array().unwrap().len(), 1);
    assert_eq!(desk.run("steps packed --json").json(), plain);
    assert_eq!(desk.run("steps both --json").json(), plain);
    let events = |bytes: &[u8]| traceme::Profile::from_bytes(bytes).unwrap().events().len();
    assert_eq!(events(&gzipped(&whole)), events(&whole));
}

#[test]
fn files_of_one_name_stay_two_hosts_and_one_file_given_twice_is_one() {
    let desk = Desk::new();
    desk.trace("x/h.xplane.pb", "train[0,1]{_r=1,step_num=0}").trace("y/h.xplane.pb", "train[0,2]{_r=1,step_num=0}");
    let steps = desk.run("steps x y x/h.xplane.pb --json").json();
    assert_eq!(steps[0]["hosts"].as_array().unwrap().len(), 2);
    assert_eq!(steps[0]["slowest_host"], std::path::Path::new("y").join("h.xplane.pb").to_str().unwrap());
}

#[test]
fn a_closed_pipe_is_no_error() {
    let desk = Desk::new();
    desk.trace("t.pb", &(0..5000).map(|index| format!("op{index}[{index},1] ")).collect::<String>());
    for form in [&["ops", "t.pb"][..], &["ops", "t.pb", "--json"]] {
        let mut child = desk.command(form).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
    }
}
