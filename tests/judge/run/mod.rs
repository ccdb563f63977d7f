//! Runs a program on the real runtimes.

mod script;
mod tasks;
mod threads;
mod written;

use std::ops::Range;
use std::time::Duration;

use traceme::{HostTracer, Options, Profile};

use self::script::Script;
use crate::clock::{Clock, StallWatch, Stalls, Time};
use crate::program::{Family, Program};

/// What the judge's own clock saw.
pub struct Timings {
    /// Of the steps that ended, by their numbers.
    pub steps: Vec<Option<Range<Duration>>>,
    pub stalls: Stalls,
}

/// Runs the program with no capture.
pub fn untraced(program: &Program, time: Time) -> Timings {
    run(program, time, false).0
}

pub fn traced(program: &Program, time: Time) -> (Timings, Profile) {
    let (timings, profile) = run(program, time, true);
    (timings, profile.unwrap())
}

fn run(program: &Program, time: Time, is_traced: bool) -> (Timings, Option<Profile>) {
    // Tasks and jobs cannot borrow, and a program is a few kilobytes.
    let program = Box::leak(Box::new(program.clone()));
    let observe = |script: &Script, run: &mut dyn FnMut()| observe(script, is_traced, run);
    match program.family {
        Family::Threads => threads::run(program, time, observe),
        _ => tasks::run(program, time, observe),
    }
}

/// Times and traces `run`. Whatever is still running when that returns is unfinished in the trace.
fn observe(script: &Script, is_traced: bool, run: &mut dyn FnMut()) -> (Timings, Option<Profile>) {
    let jumps = script.clock.jumps();
    let options = Options::default().thread_states(jumps.is_none()).group(jumps.is_none());
    let tracer = is_traced.then(|| HostTracer::start(options).unwrap());
    let watch = match script.clock {
        Clock::Real(origin) => Some(StallWatch::start(origin)),
        _ => None,
    };
    run();
    let steps = script.step_times();
    let mut profile = tracer.map(HostTracer::stop);
    let stalls = watch.map(StallWatch::stop).unwrap_or_default();
    if let (Some(profile), Some(jumps)) = (&mut profile, jumps) {
        *profile = jumps.retime(profile);
        profile.group();
    }
    (Timings { steps, stalls }, profile)
}

impl Timings {
    /// Of the steps that ended, the shortest first.
    pub fn lengths(&self) -> Vec<Duration> {
        let mut lengths: Vec<_> = (0..self.steps.len()).filter_map(|step| self.length(step)).collect();
        lengths.sort_unstable();
        lengths
    }

    pub fn length(&self, step: usize) -> Option<Duration> {
        self.steps[step].as_ref().map(|period| period.end - period.start)
    }

    pub fn median(&self) -> Duration {
        let lengths = self.lengths();
        lengths[lengths.len() / 2]
    }

    pub fn longest(&self) -> Duration {
        *self.lengths().last().unwrap()
    }
}
