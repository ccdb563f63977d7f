//! The calling thread's mask of signals.

#[cfg(samples_stacks)]
pub use os::all_but_faults;
pub use os::{with_all_blocked, without_write_signals};

#[cfg(posix)]
mod os {
    use std::{mem, ptr};

    /// The signals that a write raises if its pipe has no reader, or its file is at `ulimit -f`. By default each kills.
    const OF_WRITES: [libc::c_int; 2] = [libc::SIGPIPE, libc::SIGXFSZ];

    /// The signals of a fault or a trapped call. If blocked, they would kill without running the program's handler.
    const OF_FAULTS: [libc::c_int; 6] =
        [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS];

    fn set_of(signals: &[libc::c_int]) -> libc::sigset_t {
        // SAFETY: a `sigset_t` is plain integers, and the pointers are to that live value.
        unsafe {
            let mut set = mem::zeroed();
            libc::sigemptyset(&mut set);
            for signal in signals {
                libc::sigaddset(&mut set, *signal);
            }
            set
        }
    }

    /// A guard that blocks signals, and restores the previous mask when it is dropped.
    struct Blocked {
        before: libc::sigset_t,
    }

    impl Blocked {
        fn new(signals: &libc::sigset_t) -> Self {
            let mut before = set_of(&[]);
            // SAFETY: the pointers are to live values.
            unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, signals, &mut before) };
            Self { before }
        }
    }

    impl Drop for Blocked {
        fn drop(&mut self) {
            // SAFETY: the pointer is to a live value, and the old mask may be left out.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.before, ptr::null_mut()) };
        }
    }

    pub fn all_but_faults() -> libc::sigset_t {
        let mut all = set_of(&[]);
        // SAFETY: the pointer is to a live value.
        unsafe {
            libc::sigfillset(&mut all);
            for signal in OF_FAULTS {
                libc::sigdelset(&mut all, signal);
            }
        }
        all
    }

    /// Runs `spawn` with all signals blocked except `OF_FAULTS`. A thread that it starts inherits the mask.
    pub fn with_all_blocked<T>(spawn: impl FnOnce() -> T) -> T {
        let _blocked = Blocked::new(&all_but_faults());
        spawn()
    }

    fn is_pending(signal: libc::c_int) -> bool {
        let mut pending = set_of(&[]);
        // SAFETY: the pointers are to a live value.
        unsafe { libc::sigpending(&mut pending) == 0 && libc::sigismember(&pending, signal) == 1 }
    }

    /// Runs `write` so that a write that would raise `SIGPIPE` or `SIGXFSZ` only returns an error.
    pub fn without_write_signals<T, E>(write: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let _blocked = Blocked::new(&set_of(&OF_WRITES));
        let were_pending = OF_WRITES.map(is_pending);
        let result = write();
        for (signal, was_pending) in OF_WRITES.into_iter().zip(were_pending) {
            if result.is_err() && !was_pending && is_pending(signal) {
                let mut taken = 0;
                // SAFETY: the pointers are to live values. The signal is pending, so the call does not wait.
                unsafe { libc::sigwait(&set_of(&[signal]), &mut taken) };
            }
        }
        result
    }
}

#[cfg(not(posix))]
mod os {
    pub fn with_all_blocked<T>(spawn: impl FnOnce() -> T) -> T {
        spawn()
    }

    pub fn without_write_signals<T, E>(write: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        write()
    }
}
