//! The states that a thread's time is split into.

use crate::trace::model::readings::Seen;

/// What a thread was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum ThreadState {
    /// On a CPU, other than for page faults.
    OnCpu,
    /// On a CPU, in the kernel, getting pages of memory.
    PageFaults,
    /// Ready to run, while something else had the CPU.
    Ready,
    /// Ready to run, while the process's cgroup was over its CPU limit.
    Throttled,
    /// Blocked on a mutex, condition variable, channel or join: to the kernel they are one thing.
    Lock,
    /// Blocked in a read from a file, pipe or socket.
    Read,
    /// Blocked in a write or sync.
    Write,
    /// Blocked in a sleep.
    Sleep,
    /// Blocked in `poll` or its like, `accept` or `connect`.
    Poll,
    /// Blocked on a page that has to come from the disk.
    Paging,
    /// Blocked in some other way, or too briefly to see in which.
    Blocked,
}

impl ThreadState {
    /// In the order of their discriminants.
    pub(crate) const ALL: [Self; 11] = [
        Self::OnCpu,
        Self::PageFaults,
        Self::Ready,
        Self::Throttled,
        Self::Lock,
        Self::Read,
        Self::Write,
        Self::Sleep,
        Self::Poll,
        Self::Paging,
        Self::Blocked,
    ];

    pub(crate) fn is_blocked(self) -> bool {
        self >= Self::Lock
    }

    /// Whether it befalls whichever op happens to be running, so that it counts for a step as a whole.
    pub(crate) fn is_imposed(self) -> bool {
        matches!(self, Self::PageFaults | Self::Ready | Self::Throttled)
    }

    /// `None` unless it was seen blocked.
    pub(super) fn blocked_as(seen: Seen) -> Option<Self> {
        match seen {
            Seen::Unknown | Seen::OnCpu | Seen::Ready | Seen::Unborn => None,
            Seen::Blocked => Some(Self::Blocked),
            Seen::Lock => Some(Self::Lock),
            Seen::Read => Some(Self::Read),
            Seen::Write => Some(Self::Write),
            Seen::Sleep => Some(Self::Sleep),
            Seen::Poll => Some(Self::Poll),
            Seen::Paging => Some(Self::Paging),
        }
    }
}
