//! The capture server and `traceme capture`, over loopback. A test that looks at what is being recorded runs in a
//! process of its own.

mod caller;
mod captures;
#[allow(dead_code)]
#[path = "../recording/child.rs"]
mod child;
#[cfg(feature = "cli")]
mod command;
mod host;
mod limits;
#[path = "../recording/runner.rs"]
mod runner;

use std::sync::mpsc::{self, TryRecvError};
use std::thread;
use std::time::Duration;

use traceme::{Profile, Server, trace_instant};

const PAUSE: Duration = Duration::from_millis(1);

fn server() -> Server {
    traceme::serve("127.0.0.1:0").unwrap()
}

/// `child::alone` ends a test that waits for ever.
async fn until(condition: impl Fn() -> bool) {
    while !condition() {
        tokio::time::sleep(PAUSE).await;
    }
}

fn count(profile: &Profile, name: &str) -> usize {
    profile.events().filter(|event| event.name() == name).count()
}

/// Records `level 1`, `level 2` and `level 3` over and over, until the result is dropped.
fn keep_busy() -> mpsc::Sender<()> {
    let (guard, dropped) = mpsc::channel();
    thread::spawn(move || {
        while dropped.try_recv() == Err(TryRecvError::Empty) {
            trace_instant!(level: 1, "level 1");
            trace_instant!(level: 2, "level 2");
            trace_instant!(level: 3, "level 3");
            thread::sleep(PAUSE);
        }
    });
    guard
}

/// Runs an async test in a process of its own.
fn alone(test: impl AsyncFnOnce() + Send + 'static) {
    child::alone(|| tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(test()));
}
