//! Processes that share an output, at once or one after another.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;
use std::{fs, thread};

use traceme::stats::Hosts;
use traceme::{Error, HostTracer, Options, Profile, trace_from_env, trace_me, trace_step};

use crate::support::{Program, numbers, pause};

fn records_its_role(role: &str) {
    let _trace = trace_from_env().unwrap();
    trace_me!("process", n = role.parse::<i64>().unwrap());
    pause();
}

#[test]
fn a_child_that_inherits_the_output_leaves_the_path_to_its_parent() {
    let program = Program::new(records_its_role);
    for child_ends_first in [true, false] {
        let parent = program.start("1", &[("TRACEME", "run.xplane.pb")]);
        let child = program.start("2", &[("TRACEME", "run.xplane.pb")]);
        let childs_file = format!("run.{}.xplane.pb", child.id());
        for process in if child_ends_first { [child, parent] } else { [parent, child] } {
            process.finish();
        }
        assert_eq!(program.names_in("."), [&childs_file, "run.xplane.pb"]);
        assert_eq!(numbers(&program.load("run.xplane.pb"), "process"), [1]);
        assert_eq!(numbers(&program.load(&childs_file), "process"), [2]);
        fs::remove_file(program.path(&childs_file)).unwrap();
    }
}

#[test]
fn processes_that_overlap_are_one_run_and_show_their_straggler() {
    let program = Program::new(|milliseconds| {
        let _trace = trace_from_env().unwrap();
        pause();
        for step in 0..7 {
            trace_step!("train", step);
            thread::sleep(Duration::from_millis(milliseconds.parse().unwrap()));
        }
    });
    let mut processes = ["10", "10", "50", "10"].map(|role| program.start(role, &[("TRACEME", "logs")]));
    let slow = processes[2].id();
    for process in &mut processes {
        process.resume();
    }
    for process in processes {
        process.finish();
    }
    assert_eq!(program.names_in("logs/plugins/profile").len(), 1);
    assert_eq!(Hosts::find([program.path("logs")]).unwrap().list().len(), 4);
    let summary = program.traceme("summary logs");
    let row: Vec<_> = summary.lines().find(|line| line.starts_with("train")).unwrap().split_whitespace().collect();
    assert!(row[1] == "7" && row[2].parse::<f64>().unwrap() >= 50.0 && row[3] == "ms", "{summary}");
    let summary = program.traceme("critical-path logs");
    assert!(summary.lines().any(|line| line.contains("straggler") && line.contains(&slow.to_string())), "{summary}");

    program.start("1", &[("TRACEME", "logs")]).finish();
    assert_eq!(program.names_in("logs/plugins/profile").len(), 2);
    assert_eq!(Hosts::find([program.path("logs")]).unwrap().list().len(), 1);
}

/// The role of each process that left one of these files, in order.
fn roles(files: impl Iterator<Item = std::path::PathBuf>) -> Vec<i64> {
    let mut roles: Vec<_> = files.flat_map(|file| numbers(&Profile::load(file).unwrap(), "process")).collect();
    roles.sort_unstable();
    roles
}

#[test]
#[cfg_attr(not(linux), ignore = "only Linux keeps a recording's last second")]
fn restarts_keep_the_newest_ten_that_dead_processes_left() {
    let program = Program::new(records_its_role);
    for output in ["run.xplane.pb", "logs"] {
        for role in 0..13 {
            program.start(&role.to_string(), &[("TRACEME", output)]).kill();
            assert_eq!(numbers(&program.load(output), "process"), [role]);
        }
        program.start("13", &[("TRACEME", output)]).finish();
        assert_eq!(numbers(&program.load(output), "process"), [13]);
    }
    let beside = program.names_in(".").into_iter().filter(|name| name != "logs");
    assert_eq!(roles(beside.map(|name| program.path(&name))), Vec::from_iter(3..=13));
    let runs = program.names_in("logs/plugins/profile").into_iter();
    assert!(roles(runs.map(|run| program.file(&format!("logs/plugins/profile/{run}")))).into_iter().eq(3..=13));
}

#[test]
#[cfg_attr(not(linux), ignore = "only Linux keeps a recording's last second")]
fn a_dead_process_s_recording_comes_before_an_older_trace() {
    let program = Program::new(records_its_role);
    program.start("1", &[("TRACEME", "run.pb")]).finish();
    // Past the grain of files' times.
    thread::sleep(Duration::from_millis(20));
    program.start("2", &[("TRACEME", "run.pb")]).kill();
    assert_eq!(numbers(&program.load("run.pb"), "process"), [2]);
}

#[test]
#[cfg_attr(not(linux), ignore = "only Linux keeps a recording's last second")]
fn only_its_owner_can_read_a_recording() {
    let program = Program::new(records_its_role);
    let _running = program.start("1", &[("TRACEME", "logs")]);
    let file = program.file("logs");
    let id = u64::from_le_bytes(fs::read(&file).unwrap()[16..24].try_into().unwrap());
    let paths = [file.parent().unwrap().into(), file, format!("/dev/shm/traceme-{id:016x}").into()];
    assert_eq!(paths.map(|path| fs::metadata(path).unwrap().permissions().mode() & 0o777), [0o700, 0o600, 0o400]);
}

#[test]
fn a_directory_that_cannot_be_made_is_an_error_at_the_start() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = HostTracer::start(Options::default().persist(file.path().join("logs"))).unwrap_err();
    assert!(matches!(&error, Error::Write { path, .. } if path.ends_with("logs")), "{error}");
}
