//! The `traceme` command, run as a user runs it.

mod agreement;
mod call_sites;
mod choosing;
mod engines;
mod explain;
mod explore;
mod export;
mod failures;
mod functions;
mod gate;
#[cfg(target_os = "linux")]
mod help;
mod inputs;
#[allow(dead_code)]
#[path = "../analysis/literal.rs"]
mod literal;
mod parquet;
mod periods;
mod recorder;
mod report;
#[path = "../recording/runner.rs"]
mod runner;
#[allow(dead_code)]
#[path = "../analysis/sampled.rs"]
mod sampled;
#[path = "../analysis/sites.rs"]
mod sites;
mod sizes;
mod tables;
mod top;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use traceme::xspace::Message;

struct Ran {
    code: i32,
    out: String,
    err: String,
}

impl Ran {
    #[track_caller]
    fn json(&self) -> serde_json::Value {
        assert_eq!(self.code, 0, "{}", self.err);
        serde_json::from_str(&self.out).unwrap()
    }

    /// One field of each object in the output.
    #[track_caller]
    fn column(&self, key: &str) -> Vec<serde_json::Value> {
        self.json().as_array().unwrap().iter().map(|row| row[key].clone()).collect()
    }

    #[track_caller]
    fn fails_with(&self, parts: &[&str]) {
        assert_eq!((self.code, self.out.as_str()), (1, ""), "{}", self.err);
        for part in parts {
            assert!(self.err.contains(part), "{part:?} is not in {:?}", self.err);
        }
    }
}

/// An empty directory to run the command in.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
        self
    }

    fn trace(&self, name: &str, text: &str) -> &Self {
        self.file(name, literal::xspace(text).encode_to_vec())
    }

    fn recorded(&self, name: &str) -> &Self {
        self.file(&format!("{name}.xplane.pb"), std::fs::read(literal::recorded(name)).unwrap())
    }

    fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = runner::command(env!("CARGO_BIN_EXE_traceme"));
        command.args(args).current_dir(self.0.path());
        command
    }

    fn run(&self, line: &str) -> Ran {
        let output = self.command(line.split(' ')).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { code: output.status.code().unwrap(), out, err }
    }
}

/// Every command, on `t.pb`.
const VIEWS: &[&str] = &[
    "summary t.pb",
    "ops t.pb",
    "functions t.pb",
    "steps t.pb",
    "group t.pb -o g.pb",
    "op-stats t.pb -o s.pb",
    "export t.pb -o e.json",
    "critical-path t.pb",
    "diff t.pb t.pb",
    "report t.pb -o r.html",
];
