//! Says what each call of a leaf does, which is where a plant takes effect, and notes when steps begin and end.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::clock::Clock;
use crate::program::{Change, Leaf, Program};
use crate::random::Random;

const USUAL_ROWS: u64 = 30;
/// What skew leaves to each of the other jobs.
const FEW_ROWS: u64 = 2;

pub struct Script {
    pub program: &'static Program,
    pub clock: Clock,
    latest_step: AtomicUsize,
    /// The steps in which the planted leaf has been called.
    called_in: Mutex<HashSet<usize>>,
    step_times: Mutex<Vec<Option<Range<Duration>>>>,
}

/// For whom a tree is run.
#[derive(Clone, Copy)]
pub struct Turn {
    pub step: usize,
    /// Which of the innermost group's copies it is, and how many there are.
    pub copy: usize,
    pub copies: usize,
}

impl Turn {
    pub fn of(step: usize) -> Self {
        Self { step, copy: 0, copies: 1 }
    }
}

#[derive(Clone, Copy)]
pub struct Cue {
    pub calls: usize,
    /// Of each call. There is none if the call never returns.
    pub length: Option<Duration>,
    pub rows: Option<u64>,
}

impl Script {
    pub fn new(program: &'static Program, clock: Clock) -> Self {
        let step_times = Mutex::new(vec![None; program.steps]);
        Self { program, clock, latest_step: AtomicUsize::new(0), called_in: Mutex::default(), step_times }
    }

    pub fn cue(&self, leaf: &Leaf, turn: Turn) -> Cue {
        // No two calls in a real program take the same time.
        let percent = Random::new(&[leaf.id as u64, turn.step as u64, turn.copy as u64]).number(95..=105);
        let length = leaf.length * percent as u32 / 100;
        let usual = Cue { calls: 1, length: Some(length), rows: leaf.has_rows.then_some(USUAL_ROWS) };
        let plant = &self.program.plant;
        if plant.leaf != Some(leaf.id) || !plant.steps.contains(&turn.step) {
            return usual;
        }
        let is_first = self.called_in.lock().unwrap().insert(turn.step);
        match plant.change {
            Change::EachCallLonger(extra) => Cue { length: Some(length + extra), ..usual },
            Change::FirstCallLonger(extra) if is_first => Cue { length: Some(length + extra), ..usual },
            Change::Calls(calls) => Cue { calls, ..usual },
            Change::Hang(_) => Cue { length: None, ..usual },
            Change::Skew(copy) => {
                let taken = (USUAL_ROWS - FEW_ROWS) * (turn.copies as u64 - 1);
                let rows = if copy == turn.copy { USUAL_ROWS + taken } else { FEW_ROWS };
                Cue { length: Some(length * rows as u32 / USUAL_ROWS as u32), rows: Some(rows), ..usual }
            }
            Change::None | Change::FirstCallLonger(_) | Change::Hog(..) | Change::Flood(_) => usual,
        }
    }

    /// Returns the time, for `end_step`.
    pub fn begin_step(&self, step: usize) -> Duration {
        self.latest_step.store(step, Relaxed);
        self.clock.now()
    }

    pub fn end_step(&self, step: usize, start: Duration) {
        let end = self.clock.now();
        self.step_times.lock().unwrap()[step] = Some(start..end);
    }

    /// Periodic work is planted while the step that began last is a planted one.
    pub fn background_turn(&self) -> Turn {
        Turn::of(self.latest_step.load(Relaxed))
    }

    pub fn step_times(&self) -> Vec<Option<Range<Duration>>> {
        self.step_times.lock().unwrap().clone()
    }
}
