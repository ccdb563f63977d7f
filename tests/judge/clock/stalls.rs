//! Notices, without traceme, when the machine keeps this process from running.

use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const NAP: Duration = Duration::from_millis(1);
/// An idle machine ends a nap within about 0.1 ms of its time.
const LEAST_STALL: Duration = Duration::from_micros(500);

/// A thread that naps, and notes when it wakes late.
pub struct StallWatch {
    stop: Sender<()>,
    thread: JoinHandle<Stalls>,
}

#[derive(Default)]
pub struct Stalls(Vec<Range<Duration>>);

impl StallWatch {
    pub fn start(origin: Instant) -> Self {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let mut stalls = Vec::new();
            let mut due = origin.elapsed() + NAP;
            while stopped.recv_timeout(NAP) == Err(RecvTimeoutError::Timeout) {
                let now = origin.elapsed();
                if now > due + LEAST_STALL {
                    stalls.push(due..now);
                }
                due = now + NAP;
            }
            Stalls(stalls)
        });
        Self { stop, thread }
    }

    pub fn stop(self) -> Stalls {
        drop(self.stop);
        self.thread.join().unwrap()
    }
}

impl Stalls {
    pub fn during(&self, period: &Range<Duration>) -> Duration {
        self.0.iter().map(|stall| stall.end.min(period.end).saturating_sub(stall.start.max(period.start))).sum()
    }
}
