//! A part of a walk: a place to go back from, and how far.

use super::piece::Blame;
use super::segment::SegmentKind;

#[derive(Clone, Copy)]
pub struct Leg {
    pub place: Place,
    /// It goes back no further than this.
    pub floor: i64,
    /// For a leg in work outside the step: who waits for whom.
    pub blame: Option<Blame>,
    /// An inferred edge led to all that it has after this time.
    pub inferred_after: i64,
}

#[derive(Clone, Copy)]
pub enum Place {
    Thread(OnThread),
    /// In a task or span. `poll` is one of its polls that is no earlier than its last before now.
    Task {
        task: usize,
        poll: Option<usize>,
    },
    Queue(Queue),
    /// On the thread of a peer that began the step late, before its `root` and before the scope `next`.
    BeforeRoot {
        root: usize,
        next: usize,
    },
    /// Among the earlier holders of whatever this poll was woken for, of whom only the longest are followed.
    Convoy {
        poll: usize,
        waiter: usize,
        turns_left: usize,
    },
}

#[derive(Clone, Copy)]
pub struct OnThread {
    pub scope: usize,
    /// The scope's last child that has not been passed.
    pub child: Option<usize>,
    /// The work that ended a wait, if the leg began there.
    pub awaited: Option<usize>,
    /// A scope that only had the thread, and that nothing on the path waited for. No edge in it is followed.
    pub passing: Option<usize>,
}

/// Work that is ready, and waits for its thread.
#[derive(Clone, Copy)]
pub struct Queue {
    /// The job, batch or task.
    pub work: usize,
    /// Its scope or poll on that thread.
    pub turn: usize,
    /// The earliest event there that has been passed. It is `None` if no work ahead is worth looking for.
    pub before: Option<usize>,
    /// Own work that had the thread when this became ready is passed whole, but no further back than this.
    pub reach: i64,
    pub readiness: Readiness,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Readiness {
    /// It had been submitted or woken.
    Known,
    /// No submission or wake of it is recorded, so it counts as queued only where its thread was busy.
    Likely,
    /// Its timer or I/O came due at some unknown time.
    Overdue,
}

impl Readiness {
    pub fn kind(self, is_held: bool) -> SegmentKind {
        match self {
            Self::Known => SegmentKind::Queued,
            Self::Likely if is_held => SegmentKind::Queued,
            Self::Likely | Self::Overdue => SegmentKind::Wait,
        }
    }
}

impl Leg {
    pub fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }

    pub fn back_to(self, time: i64) -> Self {
        Self { floor: self.floor.max(time), ..self }
    }

    pub fn inferred_back_to(self, time: i64) -> Self {
        Self { inferred_after: self.inferred_after.min(time), ..self }
    }
}
