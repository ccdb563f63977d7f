//! Waiting for another thread, also where thread-locals are gone: as a thread or the process ends.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::aside::Aside;
use super::mutex::lock;

/// Carries one value from one thread to another.
pub struct Latch<T> {
    value: Mutex<Option<T>>,
    opened: Condvar,
}

impl<T> Latch<T> {
    pub const fn new() -> Self {
        Self { value: Mutex::new(None), opened: Condvar::new() }
    }

    pub fn open(&self, value: T) {
        *lock(&self.value) = Some(value);
        self.opened.notify_all();
    }

    /// Waits for the value and takes it. `None` on a timeout.
    pub fn wait(&self, longest: Duration) -> Option<T> {
        let _aside = Aside::begin();
        let waited = self.opened.wait_timeout_while(lock(&self.value), longest, |value| value.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.take()
    }
}
