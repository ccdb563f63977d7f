//! Noticing that a thread has been put under a seccomp filter, which may kill the process for an `open` or a `clone`.

/// The calling thread's seccomp state at one moment. Reading it opens no file.
#[derive(Clone, Copy, PartialEq)]
pub struct Sandbox {
    has_filter: bool,
    /// Unprivileged threads must set this before adding a filter, so it reveals one added on top of a container's.
    has_no_new_privileges: bool,
}

impl Sandbox {
    #[cfg(linux)]
    pub fn now() -> Self {
        use rustix::thread::{SecureComputingMode, no_new_privs, secure_computing_mode};
        let has_filter = secure_computing_mode().is_ok_and(|mode| mode != SecureComputingMode::Disabled);
        Self { has_filter, has_no_new_privileges: has_filter && no_new_privs().unwrap_or(true) }
    }

    #[cfg(not(linux))]
    pub fn now() -> Self {
        Self { has_filter: false, has_no_new_privileges: false }
    }

    #[cfg(samples_stacks)]
    pub fn has_filter(self) -> bool {
        self.has_filter
    }

    /// Whether the calling thread's sandbox has tightened since. Neither setting can be undone, so any change counts.
    pub fn is_stricter_now(self) -> bool {
        Self::now() != self
    }
}
