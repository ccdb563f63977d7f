//! The one thing that is wrong with a program.

use std::time::Duration;

use super::Op;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum PlantKind {
    /// One leaf takes longer in a few steps.
    Longer,
    /// The same, from some step on, and in most.
    LongerMost,
    /// The same, in all steps.
    LongerAll,
    /// One op is called many times over in a few steps.
    MoreCalls,
    /// In a few steps, one of several equal jobs gets nearly all the rows.
    Skew,
    /// In a few steps, other work holds one of two workers.
    FewerWorkers,
    /// From some step on, one leaf never returns.
    Stuck,
    /// From some step on, steps arrive faster than the workers can run them.
    Overloaded,
    Nothing,
}

#[derive(Clone, Debug)]
pub struct Plant {
    pub kind: PlantKind,
    pub change: Change,
    /// The id of the leaf that it changes.
    pub leaf: Option<usize>,
    pub steps: Vec<usize>,
    /// About how much longer it should make a step.
    pub excess: Duration,
}

/// What happens in a planted step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    None,
    EachCallLonger(Duration),
    FirstCallLonger(Duration),
    Calls(usize),
    /// This copy gets the rows.
    Skew(usize),
    /// This op takes a worker just before the step begins.
    Hog(Op, Duration),
    /// The capture goes on for this long after the last step has begun.
    Hang(Duration),
    /// The capture ends once so many steps have, which may leave a backlog.
    Flood(usize),
}

impl Plant {
    pub fn nothing() -> Self {
        Self { kind: PlantKind::Nothing, change: Change::None, leaf: None, steps: Vec::new(), excess: Duration::ZERO }
    }

    /// The hog that comes before this step, and for how long it holds its worker.
    pub fn hog(&self, step: usize) -> Option<(Op, Duration)> {
        match self.change {
            Change::Hog(op, length) if self.steps.contains(&step) => Some((op, length)),
            _ => None,
        }
    }
}
