//! Noticing that a thread has been put under a seccomp filter, which may kill the process for an `open` or a `clone`.

/// What the calling thread was under at one moment. Reading it opens nothing.
#[derive(Clone, Copy, PartialEq)]
pub struct Sandbox {
    has_filter: bool,
    /// An unprivileged thread must set this before it adds a filter, so it also shows one inside a container's.
    has_no_new_privileges: bool,
}

impl Sandbox {
    #[cfg(target_os = "linux")]
    pub fn now() -> Self {
        use rustix::thread::{SecureComputingMode, no_new_privs, secure_computing_mode};
        let has_filter = secure_computing_mode().is_ok_and(|mode| mode != SecureComputingMode::Disabled);
        Self { has_filter, has_no_new_privileges: has_filter && no_new_privs().unwrap_or(true) }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn now() -> Self {
        Self { has_filter: false, has_no_new_privileges: false }
    }

    /// Neither setting can be undone, so any change is to a stricter one.
    pub fn is_stricter_now(self) -> bool {
        Self::now() != self
    }
}
