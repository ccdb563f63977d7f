//! `trace_from_env`, in a process with its own environment and directory.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;
use traceme::{Profile, trace_from_env, trace_me, trace_step};

const VARIABLES: [&str; 3] = ["TRACEME", "TRACEME_LEVEL", "TRACEME_MEMORY_LIMIT"];

#[test]
#[ignore = "the program that the other tests run"]
fn program() {
    let _trace = trace_from_env().unwrap_or_else(|error| panic!("refused: {error}"));
    eprintln!("running, recorded: {}", traceme::enabled(1));
    env::set_current_dir(env::temp_dir()).unwrap();
    trace_step!("step", 1);
    trace_me!(level: 3, "detail");
}

/// The program's standard error. `values` are those of the first `VARIABLES`.
fn run(directory: &TempDir, values: &[&str]) -> String {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["whole_run::program", "--exact", "--ignored", "--nocapture"]).current_dir(directory);
    VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
    String::from_utf8(command.envs(VARIABLES.iter().zip(values)).output().unwrap().stderr).unwrap()
}

#[track_caller]
fn reported_path(stderr: &str) -> &Path {
    stderr.lines().find_map(|line| line.strip_prefix("traceme: the trace is in ")).expect(stderr).as_ref()
}

fn names(path: &Path) -> Vec<String> {
    Profile::load(path).unwrap().events().map(|event| event.name().into()).collect()
}

#[test]
fn unset_or_empty_it_does_nothing() {
    let directory = TempDir::new().unwrap();
    for values in [&[][..], &["", "not a level"]] {
        assert_eq!(run(&directory, values), "running, recorded: false\n");
    }
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}

#[test]
fn a_file_is_written_where_the_program_started() {
    let directory = TempDir::new().unwrap();
    run(&directory, &["run.xplane.pb", "3", "8MiB"]);
    assert_eq!(names(&directory.path().join("run.xplane.pb")), ["step", "detail"]);
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[cfg(feature = "export")]
#[test]
fn the_ending_chooses_an_export() {
    let directory = TempDir::new().unwrap();
    let written = |name| fs::read(reported_path(&run(&directory, &[name, "3"]))).unwrap();
    for name in ["run.json", "RUN2.JSON"] {
        let json: serde_json::Value = serde_json::from_slice(&written(name)).unwrap();
        assert!(json["traceEvents"].as_array().unwrap().iter().any(|event| event["name"] == "detail"), "{json}");
    }
    // A Perfetto trace is a run of its field 1.
    let perfetto = written("run.pftrace");
    assert!(perfetto[0] == 0x0a && perfetto.windows(6).any(|bytes| bytes == b"detail"));
}

#[test]
fn a_directory_gets_a_run_in_xprof_s_layout() {
    let directory = TempDir::new().unwrap();
    for logs in ["new/logs", "v1.2/", "v1.2"] {
        let stderr = run(&directory, &[logs]);
        let path = reported_path(&stderr);
        assert!(path.ancestors().any(|above| above.ends_with(Path::new(logs).join("plugins/profile"))), "{stderr}");
        assert_eq!(names(path), ["step"]);
    }
}

#[test]
fn bad_values_and_unwritable_paths_are_reported_before_the_run() {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("file"), "").unwrap();
    let cases: &[(&[&str], &str)] = &[
        (&["1"], "must name where the trace goes"),
        (&["run.txt"], "must end in .pb"),
        (&["logs", "high"], "TRACEME_LEVEL is \"high\""),
        (&["logs", "2", "lots"], "TRACEME_MEMORY_LIMIT is \"lots\""),
        (&["missing/run.pb"], "missing/run.pb"),
        (&["file/logs"], "file/logs"),
        #[cfg(not(feature = "export"))]
        (&["run.json"], "feature `export`"),
    ];
    for (values, message) in cases {
        let stderr = run(&directory, values);
        assert!(stderr.contains("refused: ") && stderr.contains(message) && !stderr.contains("recorded:"), "{stderr}");
    }
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}
