//! Names come from the binary that ran, or not at all.

use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use tempfile::TempDir;
use traceme::{HostTracer, Options, trace_me};

use crate::runner;
use crate::storage::hang;
use crate::stored::Samples;

const IS_COPY: &str = "TRACEME_TEST_IS_COPY";

/// Runs `test` in a copy of this binary, which `copy` makes at the path that it is given.
fn in_a_copy(copy: impl FnOnce(&mut Command, &Path, &Path), test: impl FnOnce()) {
    if env::var_os(IS_COPY).is_some() {
        return test();
    }
    let directory = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let path = directory.path().join("copy");
    // Another process writes it, as a fork of this one could hold it open for writing while it is started.
    let mut command = Command::new("env");
    copy(&mut command, &env::current_exe().unwrap(), &path);
    assert!(command.status().unwrap().success());
    let output = runner::command(path).args([thread::current().name().unwrap(), "--exact"]).env(IS_COPY, "1").output();
    let printed = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(printed.contains("1 passed"), "{printed}");
}

#[test]
fn a_stripped_program_has_whole_stacks_of_offsets_and_says_so() {
    let strip = |command: &mut Command, from: &Path, to: &Path| _ = command.arg("strip").arg(from).arg("-o").arg(to);
    in_a_copy(strip, || {
        let tracer = HostTracer::start(Options::default()).unwrap();
        trace_me!("main");
        thread::spawn(hang);
        let samples = Samples::once(&tracer, |samples| samples.samples.iter().any(|sample| sample.still_ns > 0));
        let (id, program) = samples.binaries.iter().find(|(_, binary)| binary.is_program).unwrap();
        assert!(program.is_stripped && !program.build_id.is_empty() && program.path.ends_with("/copy"));
        assert!(samples.frames.values().filter(|frame| frame.binary == *id).all(|frame| frame.function == 0));
        let wait = samples.samples.iter().find(|sample| sample.still_ns > 0).unwrap();
        assert!(!wait.is_cut && samples.stack(wait).count() > 4);
    });
}

#[test]
fn a_program_whose_file_was_replaced_keeps_its_own_names() {
    let copy = |command: &mut Command, from: &Path, to: &Path| _ = command.arg("cp").arg(from).arg(to);
    in_a_copy(copy, || {
        let tracer = HostTracer::start(Options::default()).unwrap();
        trace_me!("main");
        let path = env::current_exe().unwrap();
        fs::remove_file(&path).unwrap();
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_traceme"), &path).unwrap();
        thread::spawn(hang);
        let samples = Samples::once(&tracer, |samples| samples.has("hang"));
        assert!(samples.binaries.values().any(|binary| binary.is_program && !binary.is_stripped));
    });
}
