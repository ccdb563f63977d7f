//! The functions that are planted, and the decoys. None has a scope.
//!
//! Each ends in `black_box` of its own number, so that the compiler neither merges two nor turns a call into a jump.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::io::{self, Read, Write};
use std::sync::{Barrier, Condvar, Mutex, RwLock, mpsc};
use std::thread;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use traceme::stats::BlockedOn;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plant {
    Arithmetic,
    /// Its time is in a library.
    Json,
    /// Its time is in the standard library and the allocator.
    Table,
    /// Its time is in a function that a decoy calls too.
    SharedHelper,
    /// A thread without scopes does the work, and the step waits for it.
    OtherThread,
    Sleep,
    Mutex,
    RwLock,
    Channel,
    Condvar,
    Join,
    Pipe,
}

impl Plant {
    pub const WORK: [Self; 5] = [Self::Arithmetic, Self::Json, Self::Table, Self::SharedHelper, Self::OtherThread];
    pub const WAITS: [Self; 7] =
        [Self::Sleep, Self::Mutex, Self::RwLock, Self::Channel, Self::Condvar, Self::Join, Self::Pipe];

    pub fn function(self) -> &'static str {
        match self {
            Self::Arithmetic | Self::OtherThread => "work::multiply",
            Self::Json => "work::parse",
            Self::Table => "work::build_table",
            Self::SharedHelper => "work::call_helper",
            Self::Sleep => "work::nap",
            Self::Mutex => "work::take_mutex",
            Self::RwLock => "work::take_rw_lock",
            Self::Channel => "work::receive",
            Self::Condvar => "work::await_signal",
            Self::Join => "work::join",
            Self::Pipe => "work::read_pipe",
        }
    }

    pub fn blocked_on(self) -> Option<BlockedOn> {
        match self {
            Self::Mutex => Some(BlockedOn::Mutex),
            Self::RwLock => Some(BlockedOn::RwLock),
            Self::Channel => Some(BlockedOn::Channel),
            Self::Condvar => Some(BlockedOn::Condvar),
            Self::Join => Some(BlockedOn::Join),
            _ => None,
        }
    }

    pub fn run(self, time: Duration) {
        match self {
            Self::Arithmetic => multiply(time),
            Self::Json => parse(time),
            Self::Table => build_table(time),
            Self::SharedHelper => call_helper(time),
            Self::OtherThread => thread::spawn(move || multiply(time)).join().unwrap(),
            Self::Sleep => nap(time),
            Self::Mutex => {
                let mutex = Mutex::new(());
                while_held(time, || mutex.lock().unwrap(), || take_mutex(&mutex));
            }
            Self::RwLock => {
                let lock = RwLock::new(());
                while_held(time, || lock.write().unwrap(), || take_rw_lock(&lock));
            }
            Self::Channel => {
                let (sender, receiver) = mpsc::channel();
                after(time, move || sender.send(()).unwrap(), || receive(&receiver));
            }
            Self::Condvar => {
                let signal = (Mutex::new(false), Condvar::new());
                let give = || {
                    *signal.0.lock().unwrap() = true;
                    signal.1.notify_one();
                };
                after(time, give, || await_signal(&signal));
            }
            Self::Join => join(thread::spawn(move || thread::sleep(time))),
            Self::Pipe => {
                let (mut reader, mut writer) = io::pipe().unwrap();
                after(time, move || writer.write_all(&[1]).unwrap(), || read_pipe(&mut reader));
            }
        }
    }
}

/// Another thread calls `release` after this time.
fn after(time: Duration, release: impl FnOnce() + Send, wait: impl FnOnce()) {
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(time);
            release();
        });
        wait();
    });
}

fn while_held<Guard>(time: Duration, hold: impl FnOnce() -> Guard + Send, wait: impl FnOnce()) {
    let is_held = Barrier::new(2);
    thread::scope(|scope| {
        scope.spawn(|| {
            let _guard = hold();
            is_held.wait();
            thread::sleep(time);
        });
        is_held.wait();
        wait();
    });
}

/// Repeats some work for this much of the thread's CPU time, so that it is as much work on a busy machine.
#[inline(always)]
fn repeat(time: Duration, mut work: impl FnMut(u64)) {
    let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let end = used() + time;
    while used() < end {
        for round in 0..200 {
            work(round);
        }
    }
}

#[inline(always)]
fn spin(time: Duration) {
    repeat(time, |round| {
        for factor in 0..200 {
            black_box(round * factor);
        }
    });
}

#[inline(never)]
fn helper(time: Duration) {
    spin(time);
    black_box(0);
}

#[inline(never)]
fn multiply(time: Duration) {
    spin(time);
    black_box(1);
}

#[inline(never)]
fn parse(time: Duration) {
    let text = r#"{"rows": [1, 2.5, "three", {"four": [null, true]}], "name": "a table"}"#;
    repeat(time, |_| drop(black_box(serde_json::from_str::<serde_json::Value>(black_box(text)))));
    black_box(2);
}

#[inline(never)]
fn build_table(time: Duration) {
    let mut table = BTreeMap::new();
    repeat(time, |round| drop(black_box(table.insert(format!("key {round}"), vec![round; 8]))));
    black_box(3);
}

#[inline(never)]
fn call_helper(time: Duration) {
    helper(time);
    black_box(4);
}

#[inline(never)]
fn nap(time: Duration) {
    thread::sleep(time);
    black_box(5);
}

#[inline(never)]
fn take_mutex(mutex: &Mutex<()>) {
    drop(mutex.lock());
    black_box(6);
}

#[inline(never)]
fn take_rw_lock(lock: &RwLock<()>) {
    drop(lock.read());
    black_box(7);
}

#[inline(never)]
fn receive(receiver: &mpsc::Receiver<()>) {
    receiver.recv().unwrap();
    black_box(8);
}

#[inline(never)]
fn await_signal((is_given, condvar): &(Mutex<bool>, Condvar)) {
    drop(condvar.wait_while(is_given.lock().unwrap(), |is_given| !*is_given));
    black_box(9);
}

#[inline(never)]
fn join(thread: thread::JoinHandle<()>) {
    thread.join().unwrap();
    black_box(10);
}

#[inline(never)]
fn read_pipe(reader: &mut io::PipeReader) {
    reader.read_exact(&mut [0]).unwrap();
    black_box(11);
}

#[inline(never)]
pub fn decoy_work(time: Duration) {
    spin(time / 2);
    helper(time / 2);
    black_box(12);
}

#[inline(never)]
pub fn decoy_wait(time: Duration) {
    thread::sleep(time);
    black_box(13);
}

#[inline(never)]
pub fn decoy_thread(time: Duration) {
    spin(time);
    black_box(14);
}
