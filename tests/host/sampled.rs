//! Programs whose stacks are sampled, and what their traces name.

use std::hint::black_box;
use std::time::Duration;
use std::{fs, thread};

use rustix::time::{ClockId, clock_gettime};
use traceme::stats::{FunctionQuery, FunctionTable};
use traceme::{HostTracer, Options, Profile, Stacks, trace_instant};

use super::unix::{self, Threads};

/// The roles of a program that is sampled in either way.
pub const WAYS: [&str; 2] = ["perf", "timers"];

/// CPU time for some tens of samples.
pub const A_WHILE: Duration = Duration::from_millis(400);

/// Sets the process up for one of the `WAYS`, as an unprivileged user.
pub fn prepare(way: &str) -> Options {
    unix::become_unprivileged();
    if way == "perf" {
        return Options::default();
    }
    // As Docker's filter does.
    unix::filter(&[libc::SYS_perf_event_open], unix::answer(libc::EPERM), Threads::All);
    Options::default().stacks(Stacks::Signals)
}

pub fn start(way: &str) -> Capture {
    Capture::start(prepare(way))
}

/// A capture with an event at each end, as a trace covers only the time of its events.
pub struct Capture(HostTracer);

impl Capture {
    pub fn start(options: Options) -> Self {
        let tracer = HostTracer::start(options).unwrap();
        trace_instant!("start");
        Self(tracer)
    }

    pub fn stop(self) -> Profile {
        trace_instant!("stop");
        self.0.stop()
    }
}

fn own_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap()
}

/// Calls `work` until this thread has used that much more CPU time, however loaded the machine is.
pub fn repeat_for(cpu_time: Duration, mut work: impl FnMut()) {
    let until = own_cpu_time() + cpu_time;
    while own_cpu_time() < until {
        work();
    }
}

#[inline(never)]
pub fn busy_function(cpu_time: Duration) {
    repeat_for(cpu_time, || {
        for number in 0..10_000 {
            black_box(number);
        }
    });
}

/// Works on a new thread that has no scope.
pub fn work_on_a_thread() {
    // A closure, or a call in tail position, would leave no frame of this name in an optimised build.
    #[inline(never)]
    fn work() {
        busy_function(A_WHILE);
        std::hint::black_box(());
    }
    thread::spawn(work).join().unwrap();
}

/// Whether a function with this in its name was sampled while it ran.
pub fn has_run(profile: &Profile, query: FunctionQuery, function: &str) -> bool {
    FunctionTable::of(profile, &query.name(function).all()).rows().iter().any(|row| row.cpu.ns() > 0)
}

pub fn names_busy_function(profile: &Profile) -> bool {
    has_run(profile, FunctionQuery::default(), "busy_function")
}

pub fn tells_of_missing_stacks(profile: &Profile) -> bool {
    FunctionTable::of(profile, &FunctionQuery::default()).missing().next().is_some()
}

pub fn perf_rings() -> usize {
    fs::read_to_string("/proc/self/maps").unwrap().matches("[perf_event]").count()
}

/// 0 also where the kernel does not list them.
pub fn timers() -> usize {
    fs::read_to_string("/proc/self/timers").unwrap_or_default().matches("ID:").count()
}
