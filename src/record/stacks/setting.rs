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
    /// This installs a handler for `SIGURG`, unless the program has one, and it stays after the capture. It can harm
    /// some programs, which `docs/reference/reliability.md` describes in full:
    ///
    /// - The signal takes about 3 KiB of stack. A thread that C started crashes if it has less left, and so may a
    ///   handler of the program's that is running on a small alternate stack.
    /// - A thread that blocks the signal and then unblocks it in `ppoll` gets `EINTR`, and a `sigwait` for all signals
    ///   receives it. On a kernel without `CONFIG_POSIX_CPU_TIMERS_TASK_WORK`, any wait may get `EINTR`.
    /// - A seccomp filter that is there at the start must not kill for the calls of POSIX timers, or for
    ///   `process_vm_readv`.
    Signals,
}
