//! The scopes that every section records.

use std::hint::black_box;

use clap::ValueEnum;
use traceme::{HostTracer, Options, Profile, trace_me, trace_step};

/// For each thread, in each round.
pub const SCOPES: usize = 1_000_000;
pub const SCOPES_PER_STEP: usize = 1000;

#[derive(Clone, Copy, ValueEnum)]
pub enum Shape {
    Static,
    Arguments,
    Named,
}

impl Shape {
    pub const ALL: [Self; 3] = [Self::Static, Self::Arguments, Self::Named];

    pub fn label(self) -> &'static str {
        match self {
            Self::Static => "static name",
            Self::Arguments => "3 arguments",
            Self::Named => "run-time name",
        }
    }

    /// Has `driver` run scopes of this shape, each with `body` inside.
    #[inline(always)]
    pub fn drive(self, driver: impl Driver, body: impl Fn(usize)) {
        let texts = texts();
        match self {
            Self::Static => driver.run(|index| {
                trace_me!("scope");
                body(index);
            }),
            Self::Arguments => driver.run(|index| {
                trace_me!("scope", index, rows = index % 64, op = texts[index % texts.len()]);
                body(index);
            }),
            Self::Named => driver.run(|index| {
                trace_me!(texts[index % texts.len()]);
                body(index);
            }),
        }
    }

    /// Records `SCOPES` empty scopes.
    pub fn record(self) {
        self.drive(Loop, |_| ());
    }

    /// As `record`, with the first of every `SCOPES_PER_STEP` a step that holds the others.
    pub fn record_in_steps(self) {
        self.drive(Steps, |_| ());
    }
}

/// Strings whose contents and lengths the compiler cannot see.
pub fn texts() -> [&'static str; 4] {
    black_box(["MatMul", "dense_1/BiasAdd", "Relu", "conv2d/Conv2D"])
}

/// Decides what happens between scopes. A trait, so that each loop is compiled with its scope inline.
pub trait Driver {
    fn run(self, scope: impl Fn(usize));
}

pub struct Loop;

impl Driver for Loop {
    #[inline(never)]
    fn run(self, scope: impl Fn(usize)) {
        for index in 0..SCOPES {
            scope(index);
        }
    }
}

struct Steps;

impl Driver for Steps {
    #[inline(never)]
    fn run(self, scope: impl Fn(usize)) {
        for step in 0..SCOPES / SCOPES_PER_STEP {
            trace_step!("step", step);
            for index in 1..SCOPES_PER_STEP {
                scope(step * SCOPES_PER_STEP + index);
            }
        }
    }
}

pub fn start() -> HostTracer {
    HostTracer::start(Options::default()).expect("a capture")
}

/// A figure counts only if every event arrived.
pub fn assert_holds(profile: &Profile, events: usize) {
    assert_eq!(profile.dropped(), 0, "events dropped");
    assert_eq!(profile.events().len(), events, "events kept");
}

pub fn start_ring(bytes: usize) -> HostTracer {
    HostTracer::start(Options::default().keep_latest(true).memory_limit(bytes)).expect("a capture")
}

pub fn assert_wrapped(ring: HostTracer, events: usize) {
    let profile = ring.stop();
    assert!(profile.overwritten() > 0 && profile.dropped() == 0, "the ring wrapped, and dropped nothing");
    assert_eq!(profile.events().len() + profile.overwritten() as usize, events, "events kept or overwritten");
}
