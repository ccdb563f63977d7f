//! The parts of a critical path.

use crate::base::time::Time;
use crate::explain::edges::Evidence;
use crate::stats::states::ThreadTimes;
use crate::stats::steps::arguments::Arguments;

/// What the critical path is doing in a [`Segment`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum SegmentKind {
    /// A thread is in this scope, and in none inside it.
    Run,
    /// This job has been submitted or this task woken, and it has not started.
    Queued,
    /// This scope or task waits, and no recorded work explains that.
    Wait,
}

impl SegmentKind {
    /// In the order of their discriminants.
    pub(crate) const ALL: [Self; 3] = [Self::Run, Self::Queued, Self::Wait];
}

/// A stretch of a critical path. A step's segments tile it exactly, in whole nanoseconds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Segment<'a> {
    /// The innermost scope. For a queued job, its longest outermost one. It is cut at 1,024 bytes.
    pub name: &'a str,
    /// The scopes and tasks that it is a part of, from the outermost to its own.
    pub path: Vec<&'a str>,
    /// The arguments of that scope or task.
    pub args: Arguments,
    /// What it is doing.
    pub kind: SegmentKind,
    /// How it is known to be on the path.
    pub evidence: Evidence,
    /// From the start of the step.
    #[cfg_attr(feature = "serde", serde(rename = "start_ns"))]
    pub start: Time,
    /// Its length.
    #[cfg_attr(feature = "serde", serde(rename = "duration_ns"))]
    pub duration: Time,
    /// The thread that it is on, or that went on to run the job.
    pub thread: &'a str,
    /// That thread's [id](crate::Event::thread_id).
    pub thread_id: i64,
    /// How that thread's time divides in it, where that is known.
    pub thread_times: Option<ThreadTimes>,
    /// Unless it is running: what that thread did instead, the longest first, up to eight names.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Vec::is_empty"))]
    pub held_by: Vec<Holder<'a>>,
    /// The work outside the step that this time is owed to, or the one poll that held the worker.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub culprit: Option<Culprit<'a>>,
}

/// How a [`Culprit`] held a step up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Relation {
    /// It went on to wake the waiter, or to wake one who did, as the holder of an async lock does.
    WokenBy,
    /// It is a poll that had the worker, or the scope that took most of that time in one. In a `Wait` segment, that
    /// worker delivered the wake as soon as the poll was over: a timer or I/O came due at some unknown time during it.
    HeldBy,
    /// It consumed a link of this step, and belongs to another, as a batch does.
    ServedBy,
    /// It is the batch before the one that served this step, or the task or scope that took most of that time in it.
    /// This is found only where batches of that name never overlap.
    QueuedBehind,
}

/// Other work that a [`Segment`]'s time is owed to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Culprit<'a> {
    /// How it held this step up.
    pub relation: Relation,
    /// The task or scope of this step that it held up.
    pub waiter: &'a str,
    /// Its own task or scope.
    pub name: &'a str,
    /// The name of its step, if it is in one.
    pub step: Option<&'a str>,
}

/// Work that kept a thread from the critical path.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Holder<'a> {
    /// The job or outermost scope.
    pub name: &'a str,
    /// For how much of the segment.
    #[cfg_attr(feature = "serde", serde(rename = "duration_ns"))]
    pub duration: Time,
}
