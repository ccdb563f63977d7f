//! Locking without poison.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex`, ignoring poison. It must not be inherited from another process. We use the standard library's
/// mutexes, as parking_lot's share one table of waiters, which a `fork` may leave locked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    // None of them guards anything that a panic leaves half changed.
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
