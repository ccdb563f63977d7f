//! How a capture samples stacks.

/// How a capture samples the stacks of the process's threads, for [`Options::stacks`](crate::Options::stacks).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Stacks {
    /// No stacks are taken.
    Off,
    /// Blocked threads are sampled, and running ones where `perf_event_open` is allowed. No signal is used.
    #[default]
    Safe,
    /// As `Safe`, but where that cannot sample running threads, as in most containers, a CPU-time timer sends them a
    /// signal.
    Signals,
}
