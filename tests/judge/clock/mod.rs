//! The clocks that a program can run by.
//!
//! In virtual time, work takes no real time: the clock jumps instead, and leaves a mark in the trace. The recorded trace
//! is then [retimed](retime), so that its lengths are the virtual ones however loaded the machine was.

mod lockstep;
mod paused;
mod retime;
mod stalls;

use std::time::{Duration, Instant};

pub use lockstep::Lockstep;
pub use paused::Paused;
pub use retime::Jumps;
pub use stalls::{StallWatch, Stalls};

use crate::program::Work;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Time {
    /// The `tracing` layer still breaks ties by real time, so now and then its verdicts differ between runs.
    Virtual,
    /// Virtual time, with rules that tell the `tracing` layer which spans are futures. Every run is the same.
    Ruled,
    Real,
}

pub enum Clock {
    Real(Instant),
    /// Virtual time for Tokio.
    Paused(Paused),
    /// Virtual time for threads.
    Lockstep(Lockstep),
}

impl Clock {
    /// Since the start of the run.
    pub fn now(&self) -> Duration {
        match self {
            Self::Real(start) => start.elapsed(),
            Self::Paused(clock) => clock.now(),
            Self::Lockstep(clock) => clock.now(),
        }
    }

    /// Keeps this thread for so long.
    pub fn hold_thread(&self, work: Work, length: Duration) {
        match self {
            Self::Real(_) if work == Work::Compute => spin(length),
            Self::Real(_) => std::thread::sleep(length),
            Self::Paused(clock) => clock.compute(length),
            Self::Lockstep(clock) => clock.sleep(length),
        }
    }

    pub fn jumps(&self) -> Option<&Jumps> {
        match self {
            Self::Real(_) => None,
            Self::Paused(clock) => Some(&clock.jumps),
            Self::Lockstep(clock) => Some(&clock.jumps),
        }
    }
}

fn spin(length: Duration) {
    let start = Instant::now();
    while start.elapsed() < length {
        std::hint::spin_loop();
    }
}
