//! Runs a test in a process of its own.

use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};
use std::{env, fs, panic, thread};

use crate::runner;

/// Set only in the child.
const DIRECTORY: &str = "TRACEME_TEST_CHILD";

/// `.ci/long` raises it, as sanitizers are slow.
fn time_out() -> Duration {
    let seconds = match env::var("TRACEME_TEST_SECONDS") {
        Ok(text) => text.parse().unwrap(),
        Err(_) => 180,
    };
    Duration::from_secs(seconds)
}

/// Starts this binary again for the calling test alone, and there runs `test` on a thread named `test`.
pub fn alone(test: impl FnOnce() + Send + 'static) {
    observe(
        |_| test(),
        |status, output, _| assert!(status.success() && output.contains(" 1 passed"), "{status}\n{output}"),
    );
}

/// As `alone`, for a child that may die. Both get the same empty directory, and `check` also all that the child printed.
pub fn observe(test: impl FnOnce(&Path) + Send + 'static, check: impl FnOnce(ExitStatus, &str, &Path)) {
    if let Some(directory) = env::var_os(DIRECTORY) {
        let thread = thread::Builder::new().name("test".into()).spawn(move || test(directory.as_ref())).unwrap();
        if let Err(payload) = thread.join() {
            panic::resume_unwind(payload);
        }
        return;
    }
    let log = tempfile::NamedTempFile::new().unwrap();
    let directory = tempfile::tempdir().unwrap();
    let mut child = runner::this_program()
        .args([thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture", "--color=never"])
        .env(DIRECTORY, directory.path())
        .stdout(log.as_file().try_clone().unwrap())
        .stderr(log.as_file().try_clone().unwrap())
        .spawn()
        .unwrap();
    let started = Instant::now();
    while child.try_wait().unwrap().is_none() && started.elapsed() < time_out() {
        thread::sleep(Duration::from_millis(5));
    }
    child.kill().unwrap();
    let status = child.wait().unwrap();
    let output = fs::read_to_string(log.path()).unwrap();
    assert!(started.elapsed() < time_out(), "timed out\n{output}");
    print!("{output}");
    check(status, &output, directory.path());
}
