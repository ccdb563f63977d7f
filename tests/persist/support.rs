//! Starting this binary again as the traced program, and reading what that leaves.

use std::io::{BufRead, BufReader, Lines};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, ExitStatus, Stdio};
use std::{env, fs, io, process, thread};

use tempfile::TempDir;
use traceme::stats::Hosts;
use traceme::{Event, Profile};

use crate::runner;

/// Set only in a child.
const ROLE: &str = "TRACEME_TEST_ROLE";
const READY: &str = "is ready";

/// A program, and the empty directory that it runs in.
pub struct Program {
    directory: TempDir,
    test: String,
}

/// It is killed when dropped.
pub struct Running {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Program {
    /// In a child, this runs `main` with its role and exits. So a test calls it first.
    pub fn new(main: impl FnOnce(&str)) -> Self {
        if let Ok(role) = env::var(ROLE) {
            main(&role);
            process::exit(0);
        }
        Self { directory: TempDir::new().unwrap(), test: thread::current().name().unwrap().into() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Returns once the program has called `ready`.
    pub fn start(&self, role: &str, variables: &[(&str, &str)]) -> Running {
        let mut command = runner::this_program();
        command.args([&self.test, "--exact", "--include-ignored", "--nocapture"]).current_dir(&self.directory);
        command.env(ROLE, role).envs(variables.iter().copied());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut running = Running { child, lines };
        running.wait_until_ready();
        running
    }

    /// The one trace that `path` stands for, grouped.
    pub fn load(&self, path: &str) -> Profile {
        let mut profile = Profile::load(self.file(path)).unwrap();
        profile.group();
        profile
    }

    #[track_caller]
    pub fn file(&self, path: &str) -> PathBuf {
        only_file(&self.path(path))
    }

    /// What the `traceme` command prints, on both of its streams.
    #[track_caller]
    pub fn traceme(&self, arguments: &str) -> String {
        let mut command = runner::command(env!("CARGO_BIN_EXE_traceme"));
        let output = command.args(arguments.split(' ')).current_dir(&self.directory).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{arguments}: {printed}");
        printed
    }

    /// In order.
    pub fn names_in(&self, directory: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(directory)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

#[track_caller]
pub fn only_file(path: &Path) -> PathBuf {
    let hosts = Hosts::find([path]).unwrap();
    assert_eq!(hosts.list().len(), 1, "{hosts:?}");
    hosts.list()[0].path.clone()
}

impl Running {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    #[track_caller]
    pub fn wait_until_ready(&mut self) {
        assert!(self.lines.any(|line| line.unwrap().ends_with(READY)), "the program ended");
    }

    /// Lets the program go on from `pause`.
    pub fn resume(&mut self) {
        io::Write::write_all(self.child.stdin.as_mut().unwrap(), b"\n").unwrap();
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: `kill` touches no memory, and the child has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.id() as i32, signal) }, 0);
    }

    pub fn kill(mut self) {
        self.child.kill().unwrap();
        assert_eq!(self.wait().signal(), Some(libc::SIGKILL));
    }

    /// Ends every `pause`.
    pub fn wait(mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }

    #[track_caller]
    pub fn finish(self) {
        let status = self.wait();
        assert!(status.success(), "{status}");
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// For the program: lets `start` return.
pub fn ready() {
    println!("{READY}");
}

/// For the program: is ready, and waits for the test.
pub fn pause() {
    ready();
    io::stdin().read_line(&mut String::new()).unwrap();
}

/// For the program: waits to be killed.
pub fn hang() -> ! {
    ready();
    loop {
        thread::park();
    }
}

/// For the program.
pub fn set_limit(resource: rustix::process::Resource, bytes: u64) {
    let limit = rustix::process::Rlimit { current: Some(bytes), maximum: Some(bytes) };
    rustix::process::setrlimit(resource, limit).unwrap();
}

pub fn number(event: Event, key: &str) -> i64 {
    event.arg(key).and_then(|value| value.as_i64()).unwrap_or_else(|| panic!("no number {key} in {event:?}"))
}

/// The argument `n` of each event with this name.
pub fn numbers(profile: &Profile, name: &str) -> Vec<i64> {
    profile.events().filter(|event| event.name() == name).map(|event| number(event, "n")).collect()
}

/// In order of name.
pub fn open_events(profile: &Profile) -> Vec<&str> {
    let mut names: Vec<_> = profile.events().filter(|event| event.is_unfinished()).map(Event::name).collect();
    names.sort_unstable();
    names
}

#[track_caller]
pub fn assert_warns(profile: &Profile, part: &str) {
    assert!(profile.warnings().iter().any(|warning| warning.contains(part)), "{part:?}: {:?}", profile.warnings());
}
