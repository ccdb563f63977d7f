//! The answers to "what let this event go on?". Events are known by their indices in the trace.

/// How traceme knows that something is on a critical path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum Evidence {
    /// Nesting, links, wakes and the ends of polls lead to it.
    #[default]
    Recorded,
    /// The trace does not say what ended a wait, and the order of events points to this.
    Inferred,
}

/// Why a scope or poll began when it did.
pub enum Edge {
    /// The scope round it got to it.
    Enclosed(usize),
    /// It was waiting in a queue.
    Submitted(Submission),
    /// Its task had been waiting.
    Resumed(Resumption),
    /// Untraced code went on to it from this scope or poll, as far as their order shows.
    Follows(usize),
    /// The trace does not say. Until then, this task was pending.
    Pending(usize),
    /// Nothing in the trace comes before it.
    Unknown,
}

pub struct Submission {
    /// The job, batch or task.
    pub work: usize,
    pub time: i64,
    /// The marker or scope that it is linked from.
    pub submitter: Option<usize>,
    /// False for a task that had only been made, and that may not have been spawned until later.
    pub is_queued: bool,
}

/// ```text
/// waiter   |=====|..............|~~~~~~~~~|=======|
///             wait_start      ready     the poll
/// ```
pub struct Resumption {
    /// The task that was waiting.
    pub task: usize,
    /// A poll of that task, which is no earlier than the one that the wait began with.
    pub since: usize,
    pub wait_start: i64,
    /// How far back its waker is followed. That is before `wait_start` if polls since may have been spurious.
    pub reach: i64,
    /// Since when it had needed only its thread.
    pub ready: i64,
    /// The wake's marker, or the outermost poll if the trace has no marker.
    pub delivery: usize,
    /// `None` for a timer, I/O or code that is not traced.
    pub waker: Option<Waker>,
    /// How it is known that this task was the one to wait.
    pub evidence: Evidence,
}

/// The work that ended a wait.
#[derive(Clone, Copy)]
pub struct Waker {
    pub time: i64,
    /// The path goes on from this marker, or from the end of this scope, poll or task.
    pub event: usize,
    /// The task or scope to name for it. It is `None` for work that the waiter had asked for.
    pub holder: Option<usize>,
    /// For a task with no link: the earliest that the waiter may have spawned it.
    pub spawned: Option<i64>,
    pub evidence: Evidence,
}
