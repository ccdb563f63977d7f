//! Runs the `traceme` command, and measures its whole process.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use tempfile::NamedTempFile;
use wait4::Wait4;

pub struct Traceme(PathBuf);

pub struct CommandRun {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// Resident.
    pub peak_bytes: f64,
    pub stdout: String,
}

impl Traceme {
    /// With Cargo's default release profile, as `cargo install` builds it.
    pub fn build() -> Self {
        let benches = Path::new(env!("CARGO_MANIFEST_DIR"));
        let target = benches.join("target/command");
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(benches.join(".."));
        cargo.args(["build", "--quiet", "--release", "--features", "cli", "--target-dir"]).arg(&target);
        assert!(cargo.status().expect("Cargo").success(), "the command could not be built");
        Self(target.join("release/traceme"))
    }

    pub fn run(&self, subcommand: &str, trace: &Path, options: &[&OsStr]) -> CommandRun {
        let stdout = NamedTempFile::new().expect("a temporary file");
        let mut command = Command::new(&self.0);
        command.arg(subcommand).arg(trace).args(options);
        command.stdout(File::create(&stdout).expect("a file for its output")).stderr(Stdio::null());
        let start = Instant::now();
        let ended = command.spawn().expect("the command").wait4().expect("its end");
        let seconds = start.elapsed().as_secs_f64();
        assert!(ended.status.success(), "{command:?} failed: {}", ended.status);
        CommandRun {
            seconds,
            cpu_seconds: (ended.rusage.utime + ended.rusage.stime).as_secs_f64(),
            peak_bytes: ended.rusage.maxrss as f64,
            stdout: fs::read_to_string(&stdout).expect("its output"),
        }
    }
}
