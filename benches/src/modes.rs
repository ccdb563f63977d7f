//! What a scope costs in each kind of capture: in a process's first, and in later ones.

use std::env;
use std::path::Path;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use traceme::{HostTracer, Options};

use crate::measure::{PROCESSES, argument, in_child, ns_each};
use crate::persist::{TMPFS, start_persisted};
use crate::rounds::{Processes, Rounds};
use crate::scopes::{SCOPES, Shape, assert_holds, assert_wrapped, start, start_ring};
use crate::table::Table;

pub const RING_BYTES: usize = 16 << 20;
const LATER_CAPTURES: usize = 3;

#[derive(Clone, Copy, ValueEnum)]
pub enum Mode {
    Plain,
    Filtered,
    Ring,
    TwoCaptures,
    RingAndCapture,
    InTmpfs,
    OnDisk,
}

#[derive(Serialize, Deserialize)]
pub struct Captures {
    first: Rounds,
    later: Rounds,
}

pub fn print() {
    let mut first = Processes::default();
    let mut later = Processes::default();
    for _ in 0..PROCESSES {
        for mode in Mode::value_variants() {
            for shape in Shape::ALL {
                let captures: Captures = in_child("mode", &[&argument(mode), &argument(&shape)]);
                first.add(captures.first);
                later.add(captures.later);
            }
        }
    }
    later.print_ratios("a scope in a later capture");
    first.print_ratios("a scope in the first capture");
}

pub fn captures(mode: Mode, shape: Shape) -> Captures {
    let round = |table: &mut Table| table.add(mode.label(), shape.label(), mode.capture(shape));
    let first = Rounds::of(1, round);
    let later = Rounds::of(LATER_CAPTURES, round);
    Captures { first, later }
}

impl Mode {
    fn label(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Filtered => "with a filter",
            Self::Ring => "in a ring",
            Self::TwoCaptures => "in two captures",
            Self::RingAndCapture => "in a ring and a capture",
            Self::InTmpfs => "persisted in tmpfs",
            Self::OnDisk => "persisted on disk",
        }
    }

    /// Nanoseconds per scope.
    fn capture(self, shape: Shape) -> f64 {
        match self {
            Self::Plain => captured(start(), shape),
            Self::Filtered => captured(start_filtered("traceme_benches::scopes=3,hyper=0,tokio=1"), shape),
            Self::Ring => in_ring(|| ns_each(SCOPES, || shape.record())),
            Self::TwoCaptures => {
                let outer = start();
                let ns = captured(start(), shape);
                assert_holds(&outer.stop(), SCOPES);
                ns
            }
            Self::RingAndCapture => in_ring(|| captured(start(), shape)),
            Self::InTmpfs => persisted(Path::new(TMPFS), shape),
            Self::OnDisk => persisted(&env::temp_dir(), shape),
        }
    }
}

pub fn start_filtered(filter: &str) -> HostTracer {
    HostTracer::start(Options::default().filter(filter)).expect("a valid filter")
}

fn captured(tracer: HostTracer, shape: Shape) -> f64 {
    let ns = ns_each(SCOPES, || shape.record());
    assert_holds(&tracer.stop(), SCOPES);
    ns
}

/// The worse of two rounds: one that fills the ring, and one that goes wholly where older scopes were.
fn in_ring(time: impl Fn() -> f64) -> f64 {
    let ring = start_ring(RING_BYTES);
    let filling = time();
    let wrapping = time();
    assert_wrapped(ring, 2 * SCOPES);
    filling.max(wrapping)
}

fn persisted(place: &Path, shape: Shape) -> f64 {
    let directory = TempDir::new_in(place).expect("a directory");
    captured(start_persisted(directory.path()), shape)
}
