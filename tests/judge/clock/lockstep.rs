//! Virtual time for threads, on Linux. The clock jumps to the next sleeper's time once all other threads are blocked.
//!
//! Lengths do not depend on the machine's load. But threads still race within an instant, as for a job to steal, so two
//! runs of a program may differ.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use super::Jumps;

/// Long enough for a few threads to run until they block.
const SETTLING: Duration = Duration::from_micros(50);

#[derive(Default)]
pub struct Lockstep {
    pub jumps: Jumps,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    now: Duration,
    /// When each is due, and the sender whose drop wakes it.
    sleepers: Vec<(Duration, Sender<()>)>,
    has_ended: bool,
}

impl Lockstep {
    pub fn now(&self) -> Duration {
        self.state.lock().unwrap().now
    }

    pub fn sleep(&self, length: Duration) {
        let (wake, woken) = mpsc::channel();
        let mut state = self.state.lock().unwrap();
        if state.has_ended {
            return;
        }
        let due = state.now + length;
        state.sleepers.push((due, wake));
        drop(state);
        _ = woken.recv();
    }

    /// Wakes one sleeper at a time, until the program is done.
    pub fn drive(&self, is_done: impl Fn() -> bool) {
        loop {
            wait_until_others_block();
            if is_done() {
                return;
            }
            let mut state = self.state.lock().unwrap();
            let next = (0..state.sleepers.len()).min_by_key(|sleeper| state.sleepers[*sleeper].0);
            let (due, wake) = state.sleepers.remove(next.expect("the program has deadlocked"));
            state.now = due;
            drop(state);
            self.jumps.mark(due);
            drop(wake);
        }
    }

    /// From now on nobody sleeps.
    pub fn end(&self) {
        let mut state = self.state.lock().unwrap();
        state.has_ended = true;
        state.sleepers.clear();
    }
}

/// Threads are read one by one. If two readings are the same, none ran between them, so all were blocked at once.
fn wait_until_others_block() {
    loop {
        std::thread::sleep(SETTLING);
        let first = switches_if_blocked();
        if first.is_some() && first == switches_if_blocked() {
            return;
        }
    }
}

/// How often each other thread has left a CPU, if all of them are blocked.
fn switches_if_blocked() -> Option<BTreeMap<std::ffi::OsString, String>> {
    let own = fs::read_link("/proc/thread-self").expect("virtual time for threads needs Linux");
    let mut switches = BTreeMap::new();
    for thread in fs::read_dir("/proc/self/task").unwrap() {
        let thread = thread.ok()?;
        if own.ends_with(thread.file_name()) {
            continue;
        }
        let status = fs::read_to_string(thread.path().join("status")).ok()?;
        if !status.lines().find(|line| line.starts_with("State:"))?.contains("(sleeping)") {
            return None;
        }
        let counts = status.lines().rev().filter(|line| line.contains("ctxt_switches")).take(2);
        switches.insert(thread.file_name(), counts.collect());
    }
    Some(switches)
}
