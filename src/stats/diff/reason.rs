//! Why a gate did not pass.

use super::change::Change;
use crate::base::time::Time;

/// The runs before, or those after.
#[derive(Clone, Copy, Debug)]
pub enum Side {
    Before,
    After,
}

/// One reason why a gate did not pass. It displays as a sentence, with what would settle the question.
pub enum Reason<'a> {
    /// The change's whole interval is over the limit.
    TooSlow(&'a Change),
    /// The limit is inside the change's interval, or the change has no interval.
    Noise(&'a Change, Advice),
    /// With one run a side, steps of this kind grew, and so did their time ready to run.
    WaitedForCpu { kind: &'a str },
    /// Only this side has these kinds of step.
    OneSided { side: Side, kinds: Vec<&'a str> },
    /// Some of the side's runs have these kinds, and some do not.
    NotInEveryRun { side: Side, kinds: Vec<&'a str> },
    /// The side's traces are not whole.
    Lost { side: Side, dropped: u64, overwritten: u64, partial_steps: usize },
    /// A step in the runs after was cut at the end of its trace, when it had outlasted all others of its kind.
    Unfinished { step: &'a str, duration: Time },
    /// The runs have from `fewest` to `most` hosts.
    HostCounts { fewest: usize, most: usize },
}

/// What would narrow an interval enough.
#[derive(Clone, Copy, Debug)]
pub enum Advice {
    /// Take several runs, as a side has only one or two.
    SeveralRuns,
    /// Take about this many runs a side.
    Runs(usize),
    /// Reduce the noise, as no reasonable number of runs would do.
    LessNoise,
}
