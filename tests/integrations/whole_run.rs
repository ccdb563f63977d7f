//! `trace_from_env`, in a process with its own environment and directory.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;
use traceme::{Profile, trace_from_env, trace_me, trace_step};

use crate::runner;

const VARIABLES: [&str; 6] =
    ["TRACEME", "TRACEME_LEVEL", "TRACEME_MEMORY_LIMIT", "TRACEME_FILTER", "TRACEME_DISK_LIMIT", "TRACEME_KEEP_LATEST"];

#[test]
#[ignore = "the program that the other tests run"]
fn program() {
    let _trace = trace_from_env().unwrap_or_else(|error| panic!("refused: {error}"));
    eprintln!("running, recorded: {}", traceme::enabled(1));
    env::set_current_dir(env::temp_dir()).unwrap();
    trace_step!("step", 1);
    trace_me!(level: 3, "detail");
    for _ in 0..10_000 {
        trace_me!(level: 4, "flood");
    }
}

/// The program's standard error. `values` are those of the first `VARIABLES`.
fn run(directory: &TempDir, values: &[&str]) -> String {
    String::from_utf8(command(directory, &[], values).output().unwrap().stderr).unwrap()
}

/// `wrapper` is a command that runs its further arguments.
fn command(directory: &TempDir, wrapper: &[&str], values: &[&str]) -> Command {
    let mut words: Vec<OsString> = wrapper.iter().map(OsString::from).collect();
    words.extend(runner::words(env::current_exe().unwrap()));
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command.args(["whole_run::program", "--exact", "--ignored", "--nocapture"]).current_dir(directory);
    for name in VARIABLES {
        command.env_remove(name);
    }
    command.envs(VARIABLES.iter().zip(values));
    command
}

#[track_caller]
fn reported_path(stderr: &str) -> &Path {
    stderr.lines().find_map(|line| line.strip_prefix("traceme: the trace is in ")).expect(stderr).as_ref()
}

fn names(path: &Path) -> Vec<String> {
    Profile::load(path).unwrap().events().map(|event| event.name().into()).collect()
}

#[test]
fn unset_empty_or_off_it_does_nothing() {
    let directory = TempDir::new().unwrap();
    for values in [&[][..], &["", "not a level"], &["0"], &["off"], &["False"]] {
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

#[test]
fn the_filter_comes_from_the_environment_too() {
    let directory = TempDir::new().unwrap();
    assert_eq!(
        names(reported_path(&run(&directory, &["run.pb", "0", "", "integrations::whole_run=3"]))),
        ["step", "detail"]
    );
}

#[test]
fn a_filter_that_matches_no_module_is_named() {
    let directory = TempDir::new().unwrap();
    let stderr = run(&directory, &["run.pb", "", "", "integration=3"]);
    assert!(
        stderr.contains("names the module integration, which had no event; events came from integrations"),
        "{stderr}"
    );
    assert!(!run(&directory, &["run.pb", "", "", "integrations=3"]).contains("had no event"));
}

#[test]
fn messages_name_the_variables_and_not_the_options() {
    let directory = TempDir::new().unwrap();
    let stderr = run(&directory, &["logs", "", "", "app=loud"]);
    assert!(stderr.contains("refused: TRACEME_FILTER is \"app=loud\", but \"loud\" is not a level"), "{stderr}");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
    let stderr = run(&directory, &["run.pb", "4", "64KiB"]);
    assert!(stderr.contains("dropped at the memory limit; raise TRACEME_MEMORY_LIMIT\n"), "{stderr}");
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
        (&["logs", "2", "512"], "a size with its unit"),
        (&["~/logs"], "only a shell expands `~`"),
        (&["gs://bucket/logs"], "not a URL"),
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

#[cfg(target_os = "linux")]
mod outputs {
    use std::io::{BufRead, BufReader};
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::process::Stdio;
    use std::thread;

    use super::*;

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().permissions().mode() & 0o777
    }

    fn make_fifo(path: &Path) {
        assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
    }

    /// Runs a script, in which `"$@"` is the program, with mounts of its own.
    fn run_with_mounts(directory: &TempDir, script: &str, output: &str) -> String {
        let result = command(directory, &["unshare", "-rm", "sh", "-ec", script, "sh"], &[output]).output().unwrap();
        let stderr = String::from_utf8(result.stderr).unwrap();
        assert!(result.status.success(), "{stderr}");
        stderr
    }

    #[test]
    #[cfg_attr(not(posix), ignore = "Windows has no modes")]
    fn only_the_owner_can_read_what_is_written() {
        let directory = TempDir::new().unwrap();
        fs::write(directory.path().join("old.pb"), "").unwrap();
        let exports: &[&str] = if cfg!(feature = "export") { &["run.json", "run.pftrace"] } else { &[] };
        for name in ["new.pb", "old.pb"].iter().chain(exports) {
            assert_eq!(mode(reported_path(&run(&directory, &[name]))), 0o600, "{name}");
        }
        let stderr = run(&directory, &["logs"]);
        assert_eq!(mode(reported_path(&stderr)), 0o600);
        assert_eq!(mode(reported_path(&stderr).parent().unwrap()), 0o700);
    }

    #[test]
    fn a_fifo_with_no_reader_yet_does_not_hold_up_the_start() {
        let directory = TempDir::new().unwrap();
        let fifo = directory.path().join("pipe");
        make_fifo(&fifo);
        let mut command = command(&directory, &["timeout", "60"], &["pipe"]);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "running, recorded: true");
        assert_eq!(names(&fifo), ["step"]);
        assert!(child.wait().unwrap().success());
    }

    #[test]
    fn a_waiting_reader_of_a_fifo_gets_the_trace_once() {
        let directory = TempDir::new().unwrap();
        let fifo = directory.path().join("run.pb");
        make_fifo(&fifo);
        let reader = thread::spawn(move || names(&fifo));
        assert!(command(&directory, &["timeout", "60"], &["run.pb"]).output().unwrap().status.success());
        assert_eq!(reader.join().unwrap(), ["step"]);
    }

    #[test]
    fn a_device_and_a_dangling_link_are_written_through() {
        let directory = TempDir::new().unwrap();
        assert_eq!(reported_path(&run(&directory, &["/dev/null"])), "/dev/null");
        symlink("real.pb", directory.path().join("link.pb")).unwrap();
        run(&directory, &["link.pb"]);
        assert_eq!(names(&directory.path().join("real.pb")), ["step"]);
    }

    #[test]
    #[cfg_attr(not(posix), ignore = "Windows has no /dev/stdout")]
    fn standard_output_keeps_what_it_held_and_its_mode() {
        let directory = TempDir::new().unwrap();
        let log = directory.path().join("log");
        symlink("/dev/stdout", directory.path().join("link.pb")).unwrap();
        for output in ["/dev/stdout", "link.pb"] {
            fs::write(&log, "earlier\n").unwrap();
            let old_mode = mode(&log);
            let appending = fs::File::options().append(true).open(&log).unwrap();
            assert!(command(&directory, &[], &[output]).stdout(appending).output().unwrap().status.success());
            let text = String::from_utf8_lossy(&fs::read(&log).unwrap()).into_owned();
            assert!(text.starts_with("earlier\n"), "{text}");
            assert!(text.contains("/host:CPU") && text.contains("1 passed"), "{text}");
            assert_eq!(mode(&log), old_mode);
        }
    }

    #[test]
    #[ignore = "needs mount namespaces"]
    fn with_mounts_a_bind_mounted_file_is_written_even_in_a_read_only_directory() {
        for options in ["rw", "ro"] {
            let directory = TempDir::new().unwrap();
            let real = directory.path().join("real");
            fs::write(&real, vec![1; 1 << 20]).unwrap();
            let script = format!(
                r#"mkdir out; mount -t tmpfs none out; touch out/run.pb; mount -o remount,bind,{options} out
                mount --bind real out/run.pb; "$@"; test "$(ls -A out)" = run.pb"#
            );
            let stderr = run_with_mounts(&directory, &script, "out/run.pb");
            assert!(reported_path(&stderr).ends_with("out/run.pb"));
            assert_eq!(names(&real), ["step"]);
            assert_eq!(mode(&real), 0o600);
        }
    }

    #[test]
    #[ignore = "needs mount namespaces"]
    fn with_mounts_a_writable_file_in_a_closed_directory_is_written_in_place() {
        let directory = TempDir::new().unwrap();
        // The inner namespace takes away root's right to write anywhere.
        let script = r#"mkdir out; seq 100000 > out/run.pb; chmod 555 out; unshare -U "$@"; chmod 755 out"#;
        let stderr = run_with_mounts(&directory, script, "out/run.pb");
        assert_eq!(names(reported_path(&stderr)), ["step"]);
    }

    #[test]
    #[ignore = "needs mount namespaces"]
    fn with_mounts_a_full_disk_leaves_no_file_and_no_run() {
        let directory = TempDir::new().unwrap();
        let script = r#"mkdir logs; mount -t tmpfs -o size=4k none logs; echo full > logs/filler
            "$@"; test -z "$(ls -A logs/plugins/profile)""#;
        let stderr = run_with_mounts(&directory, script, "logs");
        assert!(stderr.contains("xplane.pb: No space left on device"), "{stderr}");
    }
}
