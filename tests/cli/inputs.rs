//! Paths, bad files, pipes and exit codes.

use std::process::Stdio;

use serde_json::json;

use crate::{Desk, literal};

#[test]
fn f4_a_bad_file_is_named_with_its_cause() {
    let whole = std::fs::read(literal::recorded("tf_host_a")).unwrap();
    let desk = Desk::new();
    for (name, bytes, cause) in [
        ("empty.pb", &b""[..], "empty"),
        ("cut.pb", &whole[..whole.len() / 2], "cut short"),
        ("packed.pb", b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x03\0\0\0\0\0\0\0\0\0", "gzip"),
        ("chrome.pb", br#"{"traceEvents": []}"#, "JSON"),
        ("notes.pb", b"just some words\n", "not an XSpace"),
    ] {
        desk.file(name, bytes).run(&format!("summary {name}")).fails_with(&[name, cause]);
    }
    desk.run("ops absent.pb").fails_with(&["absent.pb"]);
    desk.run("steps .").fails_with(&["no *.xplane.pb file"]);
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
fn n6_files_of_one_name_stay_two_hosts_and_one_file_given_twice_is_one() {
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
