//! Runs a test in a process of its own.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, panic, thread};

const IS_CHILD: &str = "TRACEME_TEST_CHILD";
const TIME_OUT: Duration = Duration::from_secs(180);

/// Starts this binary again for the calling test alone, and there runs `test` on a thread named `test`.
pub fn alone(test: impl FnOnce() + Send + 'static) {
    if env::var_os(IS_CHILD).is_some() {
        let thread = thread::Builder::new().name("test".into()).spawn(test).unwrap();
        return thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
    }
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut child = Command::new(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--nocapture", "--color=never"])
        .env(IS_CHILD, "1")
        .stdout(log.as_file().try_clone().unwrap())
        .stderr(log.as_file().try_clone().unwrap())
        .spawn()
        .unwrap();
    let started = Instant::now();
    while child.try_wait().unwrap().is_none() && started.elapsed() < TIME_OUT {
        thread::sleep(Duration::from_millis(5));
    }
    child.kill().unwrap();
    let (status, output) = (child.wait().unwrap(), fs::read_to_string(log.path()).unwrap());
    assert!(status.success() && output.contains(" 1 passed"), "{status} after {:?}\n{output}", started.elapsed());
}
