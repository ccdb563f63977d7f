//! Values of which each process has its own.
//!
//! The child of a `fork` has a copy of its parent's memory but none of its other threads. A lock may be held for ever
//! there, and a thread's handle leads nowhere. So a child never uses or drops what its parent made: it makes its own.

use std::mem;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, RwLock};

use once_cell::race::OnceBox;

use super::fork;
use super::mutex::lock;

/// A value that each process makes for itself. It is stored as a list, with an item for each fork generation.
pub struct ProcessLocal<T> {
    generation: u32,
    value: OnceLock<T>,
    next: OnceBox<Self>,
}

impl<T> ProcessLocal<T> {
    pub const fn new() -> Self {
        Self::of_generation(0)
    }

    const fn of_generation(generation: u32) -> Self {
        Self { generation, value: OnceLock::new(), next: OnceBox::new() }
    }

    /// This process's value, if it has made one. It neither waits nor allocates.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        let generation = fork::generation();
        let mut item = self;
        while item.generation != generation {
            item = item.next.get()?;
        }
        item.value.get()
    }

    /// Returns this process's value, making it if needed. `make` gets the value of the nearest ancestor that had one.
    #[inline]
    pub fn get_or_make(&self, make: impl FnOnce(Option<&T>) -> T) -> &T {
        self.get().unwrap_or_else(|| self.make(make))
    }

    #[cold]
    fn make(&self, make: impl FnOnce(Option<&T>) -> T) -> &T {
        fork::notice();
        let generation = fork::generation();
        let mut item = self;
        while item.generation != generation {
            item = item.next.get_or_init(|| Box::new(Self::of_generation(generation)));
        }
        item.value.get_or_init(|| make(self.inherited()))
    }

    /// The value of the nearest ancestor that had one.
    pub fn inherited(&self) -> Option<&T> {
        let items = std::iter::successors(Some(self), |item| item.next.get());
        items.filter(|item| item.generation != fork::generation()).filter_map(|item| item.value.get()).last()
    }
}

impl<T> Default for ProcessLocal<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Drop for ProcessLocal<T> {
    fn drop(&mut self) {
        fork::notice();
        if self.generation != fork::generation() {
            mem::forget(self.value.take());
        }
    }
}

/// A mutex whose contents a child takes over. If another thread held it at the fork, the child starts with the default.
#[derive(Default)]
pub struct Lock<T>(ProcessLocal<Mutex<T>>);

impl<T: Default> Lock<T> {
    pub const fn new() -> Self {
        Self(ProcessLocal::new())
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        lock(self.0.get_or_make(|parents| {
            let held = parents.and_then(|parents| parents.try_lock().ok());
            Mutex::new(held.map(|mut held| mem::take(&mut *held)).unwrap_or_default())
        }))
    }
}

/// A value that a background job publishes for the program's threads, which read it while they record an event.
pub struct Published<T>(ProcessLocal<RwLock<Option<T>>>);

impl<T> Published<T> {
    pub const fn new() -> Self {
        Self(ProcessLocal::new())
    }

    /// Replaces the value, after waiting for readers of the old one.
    pub fn set(&self, value: Option<T>) {
        let current = self.0.get_or_make(|_| RwLock::new(None));
        *current.write().unwrap_or_else(PoisonError::into_inner) = value;
    }

    /// Calls `visit` on the value. `None` if there is none, or it is being replaced. It neither waits nor allocates.
    pub fn read<R>(&self, visit: impl FnOnce(&T) -> R) -> Option<R> {
        self.0.get()?.try_read().ok()?.as_ref().map(visit)
    }
}
