//! Locking without poison.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// For a mutex that no other process has used. These are the standard library's, as parking_lot's share one table of
/// waiters, which a `fork` may leave locked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    // None of them guards anything that a panic leaves half changed.
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
