//! How a capture samples stacks.

/// How a capture samples the stacks of the process's threads, for [`Options::stacks`](crate::Options::stacks).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Stacks {
    /// No stacks are taken.
    Off,
    /// Blocked threads are sampled, and running ones where `perf_event_open` is allowed and there is no seccomp
    /// filter. No signal is used.
    #[default]
    Safe,
    /// As `Safe`, but where that cannot sample running threads, as in most containers, a CPU-time timer sends them a
    /// signal.
    ///
    /// This installs a handler for `SIGURG`, which stays after the capture. A shared library that holds the handler is
    /// never unloaded. If the program has a handler of its own, as Go's runtime has, no running stacks are taken.
    ///
    /// A signal can harm some programs. `docs/reference/reliability.md` lists them, under "Stacks by signals".
    Signals,
}
