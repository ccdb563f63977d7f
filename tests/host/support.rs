//! Cases, their programs, and reading what those leave.

use std::any::Any;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use libtest_mimic::{Arguments, Trial};
use tempfile::{NamedTempFile, TempDir};
use traceme::stats::Hosts;
use traceme::{Dumps, HostTracer, Options, Profile, Watchdog, trace_me};

use crate::runner;

/// Set only in a program.
const CASE: &str = "TRACEME_TEST_CASE";
const ROLE: &str = "TRACEME_TEST_ROLE";
const TIME_OUT: Duration = Duration::from_secs(180);

#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    /// What only Linux has, such as a thread's own descriptors, thread states or a recording's last second.
    Linux,
    /// That, and user and mount namespaces.
    Namespaces,
    /// A memory cgroup of its own, which only `.ci/long` asks for.
    Cgroup,
    /// The right to sample by perf events, which containers seldom give.
    Perf,
}

#[derive(Clone, Copy)]
pub struct Case {
    pub name: &'static str,
    pub check: fn(&Scene),
    /// It is given its role.
    pub program: fn(&str),
    pub needs: Needs,
}

/// Lists each check with its program.
macro_rules! cases {
    ($($check:ident: $program:ident $(needs $needs:ident)?,)+) => {
        pub const CASES: &[super::support::Case] = &[$(super::support::Case {
            name: stringify!($check),
            check: $check,
            program: $program,
            needs: [$(super::support::Needs::$needs,)? super::support::Needs::Nothing][0],
        }),+];
    };
}
pub(crate) use cases;

pub fn run(cases: &[Case]) -> ExitCode {
    if let Ok(name) = env::var(CASE) {
        let case = cases.iter().find(|case| case.name == name).unwrap();
        (case.program)(&env::var(ROLE).unwrap());
        return ExitCode::SUCCESS;
    }
    let mount = Command::new("unshare").args(["-rmu", "mount", "-t", "tmpfs", "none", "/dev/shm"]).output();
    let has_namespaces = mount.is_ok_and(|output| output.status.success());
    let trial = |case: &Case| {
        let Case { name, check, needs, .. } = *case;
        let run = move || {
            check(&Scene { case: name, directory: TempDir::new().unwrap() });
            Ok(())
        };
        let can_run = match needs {
            Needs::Nothing => true,
            Needs::Linux => cfg!(linux),
            Needs::Namespaces => cfg!(linux) && has_namespaces,
            Needs::Cgroup => false,
            Needs::Perf => allows_perf_events(),
        };
        Trial::test(name, run).with_ignored_flag(!can_run)
    };
    libtest_mimic::run(&Arguments::from_args(), cases.iter().map(trial).collect()).exit_code()
}

fn allows_perf_events() -> bool {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let is_open_to_users =
        read("/proc/sys/kernel/perf_event_paranoid").trim().parse().is_ok_and(|level: i32| level <= 2);
    let lockable = rustix::process::getrlimit(rustix::process::Resource::Memlock).current;
    let has_stacks = cfg!(samples_stacks);
    has_stacks
        && is_open_to_users
        && read("/proc/self/status").contains("Seccomp:\t0")
        && lockable.is_none_or(|bytes| bytes >= 8 << 20)
}

/// An empty directory, in which a case's programs run.
pub struct Scene {
    case: &'static str,
    directory: TempDir,
}

/// It is killed when dropped, with all that it has started.
pub struct Running {
    child: Child,
    printed: NamedTempFile,
}

pub struct Ended {
    pub status: ExitStatus,
    /// On both streams.
    pub printed: String,
}

impl Scene {
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// A shell script, in which `"$@"` is the program.
    pub fn script(&self, script: &str, role: &str, variables: &[(&str, &str)]) -> Running {
        self.start_under(&["sh", "-ec", script, "sh"], role, variables)
    }

    /// The same, with mounts and a host name of its own, and a `/dev/shm` of this size.
    pub fn script_on_own_machine(
        &self,
        shared_memory: &str,
        script: &str,
        role: &str,
        variables: &[(&str, &str)],
    ) -> Running {
        let script = format!("mount -t tmpfs -o size={shared_memory} none /dev/shm\n{script}");
        self.start_under(&["unshare", "-rmu", "sh", "-ec", &script, "sh"], role, variables)
    }

    pub fn start(&self, role: &str, variables: &[(&str, &str)]) -> Running {
        self.start_under(&["env"], role, variables)
    }

    fn start_under(&self, wrapper: &[&str], role: &str, variables: &[(&str, &str)]) -> Running {
        let printed = NamedTempFile::new().unwrap();
        let appending = || File::options().append(true).open(&printed).unwrap();
        let mut command = Command::new(wrapper[0]);
        command
            .args(&wrapper[1..])
            .args(runner::words(env::current_exe().unwrap()))
            .current_dir(&self.directory)
            .process_group(0);
        command.env_remove("TRACEME").env("RUST_BACKTRACE", "0").env("COMMAND", env!("CARGO_BIN_EXE_traceme"));
        command.env("RUNNER", runner::runner().join(" ".as_ref()));
        command.env(CASE, self.case).env(ROLE, role).envs(variables.iter().copied());
        Running {
            child: command.stdin(Stdio::null()).stdout(appending()).stderr(appending()).spawn().unwrap(),
            printed,
        }
    }

    /// Returns what it printed.
    #[track_caller]
    pub fn run(&self, role: &str, variables: &[(&str, &str)]) -> String {
        self.start(role, variables).finish()
    }

    /// Each process's trace.
    pub fn load(&self, path: &str) -> Vec<Profile> {
        load(&self.path(path))
    }

    /// The runs of a log directory, the oldest first.
    pub fn runs(&self, logdir: &str) -> Vec<PathBuf> {
        entries(&self.path(logdir).join("plugins/profile"))
    }

    /// What the `traceme` command prints, on both of its streams.
    #[track_caller]
    pub fn traceme(&self, arguments: &str) -> String {
        self.script(&format!("$RUNNER \"$COMMAND\" {arguments}"), "", &[]).finish()
    }
}

impl Running {
    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.printed).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn wait_until_printed(&self, text: &str, times: usize) {
        let is_printed = eventually(|| self.printed().matches(text).count() >= times);
        assert!(is_printed, "no {text:?} in:\n{}", self.printed());
    }

    #[track_caller]
    pub fn wait(&mut self) -> Ended {
        assert!(eventually(|| self.child.try_wait().unwrap().is_some()), "timed out:\n{}", self.printed());
        Ended { status: self.child.wait().unwrap(), printed: self.printed() }
    }

    /// Returns what it printed.
    #[track_caller]
    pub fn finish(mut self) -> String {
        let Ended { status, printed } = self.wait();
        assert!(status.success(), "{status}\n{printed}");
        printed
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // SAFETY: `kill` touches no memory. The group is the one that was made for this child.
        unsafe { libc::kill(-(self.child.id() as i32), libc::SIGKILL) };
        let _ = self.child.wait();
    }
}

/// False if it does not come true before the time-out.
pub fn eventually(mut is_true: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !is_true() {
        if started.elapsed() > TIME_OUT {
            return false;
        }
        thread::sleep(Duration::from_millis(2));
    }
    true
}

/// In order.
pub fn entries(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

pub fn load(path: &Path) -> Vec<Profile> {
    Hosts::find([path]).unwrap().list().iter().map(|host| Profile::load(&host.path).unwrap()).collect()
}

pub fn count(profiles: &[Profile], name: &str) -> usize {
    profiles.iter().flat_map(Profile::events).filter(|event| event.name() == name).count()
}

pub fn warnings(profiles: &[Profile]) -> String {
    profiles.iter().flat_map(Profile::warnings).cloned().collect::<Vec<_>>().join("\n")
}

pub fn record(name: &str, count: usize) {
    for n in 0..count {
        trace_me!(name, n);
    }
}

pub fn hang() -> ! {
    loop {
        thread::park();
    }
}

/// Everything of traceme's that goes on in the background.
pub const FEATURES: [&str; 7] = ["states", "persist", "whole run", "watchdog", "slow steps", "panics", "server"];

pub const DEADLINE: Duration = Duration::from_millis(50);

/// Starts one of the `FEATURES`, or with "all" each of them. Any other name starts nothing.
pub fn start_features(which: &str) -> Vec<Box<dyn Any>> {
    let ring = || Options::default().keep_latest(true).memory_limit(4 << 20);
    let dumps = || Dumps::new("dumps").unwrap();
    let recorder = || HostTracer::start(ring()).unwrap();
    let start = |feature: &str| -> Box<dyn Any> {
        match feature {
            "states" => Box::new(recorder()),
            "persist" => Box::new(HostTracer::start(ring().persist("persisted")).unwrap()),
            "whole run" => {
                // SAFETY: no other thread reads the environment: traceme's do not.
                unsafe { env::set_var("TRACEME", "logs") };
                Box::new(traceme::trace_from_env().unwrap())
            }
            "watchdog" => Box::new((Watchdog::options(DEADLINE).dump_to(&dumps()).start().unwrap(), recorder())),
            "slow steps" => Box::new((dumps().on_slow_step(DEADLINE).unwrap(), recorder())),
            "panics" => Box::new((dumps().on_panic(), recorder())),
            _ => Box::new(traceme::serve("127.0.0.1:0").unwrap()),
        }
    };
    FEATURES.into_iter().filter(|feature| which == "all" || which == *feature).map(start).collect()
}
