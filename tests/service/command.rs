//! Runs the `traceme` command on a directory.

use std::path::Path;

use serde_json::Value;

use crate::runner;

pub struct Output {
    pub out: String,
    pub err: String,
    pub has_succeeded: bool,
}

/// `line` is a subcommand and its options, parted by spaces.
pub fn try_run(path: &Path, line: &str) -> Output {
    let output = runner::command(env!("CARGO_BIN_EXE_traceme")).args(line.split(' ')).arg(path).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Output { out, err, has_succeeded: output.status.success() }
}

#[track_caller]
pub fn run(path: &Path, line: &str) -> Output {
    let output = try_run(path, line);
    assert!(output.has_succeeded, "{line}: {}", output.err);
    output
}

#[track_caller]
pub fn json(path: &Path, line: &str) -> Value {
    serde_json::from_str(&run(path, &format!("{line} --json")).out).unwrap()
}

/// One field of each object in a list.
pub fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().map(|row| &row[key]).collect()
}

/// A Unix time in nanoseconds, as `--since` takes it.
pub fn time(unix_ns: u64) -> String {
    humantime::format_rfc3339(std::time::UNIX_EPOCH + std::time::Duration::from_nanos(unix_ns)).to_string()
}
