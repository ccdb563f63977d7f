//! One cause of a slow step.

use crate::base::time::Time;
use crate::explain::functions::SlowFunction;
use crate::explain::path::{Evidence, Relation, SegmentKind};
use crate::stats::functions::sampled::MissingStacks;
use crate::stats::steps::arguments::Arguments;
use crate::trace::model::states::ThreadState;

/// In picoseconds. A scheduler or a timer costs any step a few milliseconds now and then.
pub const JITTER: i64 = 4_000_000_000;

/// Something that took more of a slow step's critical path than of the median step's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Cause {
    /// The op, the queued job or the waiting scope. Time ready, throttled or in page faults is summed over the step's
    /// ops, and this is the one that had the most of it.
    pub name: String,
    /// Which of those it is.
    pub kind: SegmentKind,
    /// How much more.
    #[cfg_attr(feature = "serde", serde(rename = "excess_ns"))]
    pub excess: Time,
    /// What sort of slowness it is.
    pub reason: Reason,
    /// How most of its time is known to be on the path.
    pub evidence: Evidence,
    /// Whether it is in the step's root and in no scope inside it, so that the trace does not say what it was for.
    pub is_in_root: bool,
    /// Whether the excess is spread over many ops inside this one.
    pub is_spread: bool,
    /// How often the op, or the one that it waited for, was called, if that was much more often than in the median step.
    pub calls: Option<Calls>,
    /// What the op allocated, if that was far more often than in the median step.
    pub allocations: Option<Allocations>,
    /// For [skew](Reason::Skew): the arguments and sums of the slow job.
    pub args: Arguments,
    /// What its thread was doing, if that is known.
    pub state: Option<ThreadState>,
    /// For a thread that was blocked: what threads without scopes did meanwhile, if any was active.
    pub meanwhile: Option<ThreadState>,
    /// For a cause that is page faults: how many more there were.
    pub page_faults: Option<u64>,
    /// The work that it waited for, was queued behind, or shares with another step.
    pub culprit: Option<Blamed>,
    /// The functions that it has more of than in usual steps, if there are enough samples to tell. In a slow group's
    /// example, the samples are those of all of the group's steps that have this cause.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Vec::is_empty"))]
    pub functions: Vec<SlowFunction>,
    /// What the trace lacks to name them.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub missing_stacks: Option<MissingStacks>,
}

/// What sort of slowness a [`Cause`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Reason {
    /// Its calls or its waits took longer.
    Longer,
    /// It was called more often, and that counts for more than any change in the time of a call.
    MoreCalls,
    /// The op did as much work as usual, and one of its parallel jobs had more of it.
    Skew,
    /// Other work held a worker, or the step's jobs ran on fewer threads.
    FewerWorkers,
}

/// The calls of an op in a slow step and in the median step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Calls {
    /// The op.
    pub name: String,
    /// In the slow step.
    pub count: u64,
    /// In the median step.
    pub median_count: u64,
}

/// The allocations of an op, without those of the scopes inside it, in a slow step and in the median step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Allocations {
    /// How many there were in the slow step.
    pub count: u64,
    /// And in the median step.
    pub median_count: u64,
    /// The bytes that they asked for in the slow step.
    pub bytes: u64,
    /// And in the median step.
    pub median_bytes: u64,
}

/// Other work that a [`Cause`]'s time is owed to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Blamed {
    /// How it held the step up.
    pub relation: Relation,
    /// Its innermost op.
    pub name: String,
    /// The task, job or batch that the op lies in, if that has another name.
    pub within: Option<String>,
    /// The name of its step, if it is in one. Of several, it is the one that held this step up longest.
    pub step: Option<String>,
    /// That step's position among its host's.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) step_position: Option<u32>,
}

impl Cause {
    /// Causes of less than this share of the excess are left out.
    pub(crate) const LEAST_PERCENT: f64 = 5.0;
    /// A sentence has room for this many.
    pub(crate) const MOST_TOLD: usize = 3;

    /// The state, if it is one that befalls a step as a whole.
    pub(crate) fn imposed(&self) -> Option<ThreadState> {
        self.meanwhile.or(self.state).filter(|state| state.is_imposed())
    }

    /// The culprit, unless it is a batch.
    pub(crate) fn waited_for(&self) -> Option<&Blamed> {
        self.culprit.as_ref().filter(|culprit| culprit.relation != Relation::ServedBy)
    }
}
