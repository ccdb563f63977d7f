//! What the buffer code runs on here: loom's atomics, a clock that counts its reads, and tiny sizes.

use std::cell::{Cell, RefCell};

pub use loom::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};
pub use loom::thread::yield_now;

use crate::format::Anchor;

pub const MOST_CAPTURES: usize = 2;
/// A head, a `Thread` record, and two scopes with one value each.
pub const BLOCK_WORDS: usize = 16;
pub const PARTS: usize = 2;
pub const BLOCKS_PER_SLAB: usize = 4;
pub const MOST_SLABS: usize = 1;
/// A span with one value takes two cells.
pub const CELL_WORDS: usize = 7;
pub const CELLS_PER_PAGE: usize = 6;
pub const MOST_CELL_PAGES: usize = 1;
pub const SPARE_CELLS: u32 = 2;
pub const SITE_TABLE_WORDS: usize = 48;
pub const FILTER_WORDS: usize = 2;
pub const LONG_SCOPE_SLOTS: usize = 1;
pub const THREAD_SLOTS: usize = 2;
pub const LOSS_SHARDS: usize = 2;
pub const HEAP_BUCKETS: usize = 2;
pub const HEAP_OPS: usize = 2;
pub const HEAP_NAME_WORDS: usize = 1;

// Loom runs all of a model's threads on one of the system's.
thread_local!(static CLOCK: Cell<u64> = const { Cell::new(0) });

pub fn ticks() -> u64 {
    CLOCK.set(CLOCK.get() + 1);
    CLOCK.get()
}

pub fn steady_ns() -> u64 {
    ticks()
}

pub fn anchor() -> Anchor {
    let now = ticks();
    Anchor { ticks: now, steady_ns: now }
}

pub fn may_populate(_bytes: usize) -> bool {
    true
}

pub fn share_block<T>(_slot: usize, _index: u32, _block: &T) -> bool {
    false
}

pub fn unshare<T>(_blocks: &[T], _frees_file: bool) -> bool {
    true
}

// The model's memory is all there from the start, and no other process reads it.
pub fn populate<T>(_blocks: &[T]) {}
pub fn discard<T>(_blocks: &[T]) {}
pub fn count_as_resident<T>(_blocks: &[T]) {}
pub fn count_as_released<T>(_blocks: &[T]) {}
pub fn share_site(_slot: usize, _id: u32, _entry: &[AtomicU64]) {}
pub fn wake_drainer(_slot: usize) {}

pub trait Zeroed: 'static {
    fn zeroed() -> Self;
}

macro_rules! zeroed_by_default {
    ($($atomic:ty),+) => {$(
        impl Zeroed for $atomic {
            fn zeroed() -> Self {
                Self::default()
            }
        }
    )+};
}

zeroed_by_default!(AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize);

impl<T: Zeroed, const N: usize> Zeroed for [T; N] {
    fn zeroed() -> Self {
        std::array::from_fn(|_| T::zeroed())
    }
}

macro_rules! zeroed_struct {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $ty:ty,)+
    }) => {
        $visibility struct $name {
            $($field_visibility $field: $ty,)+
        }

        impl $crate::platform::Zeroed for $name {
            fn zeroed() -> Self {
                Self { $($field: $crate::platform::Zeroed::zeroed(),)+ }
            }
        }
    };
}
pub(crate) use zeroed_struct;

pub struct MappedStack<T>(RefCell<Vec<T>>);

impl<T: Copy> MappedStack<T> {
    pub const fn new() -> Self {
        Self(RefCell::new(Vec::new()))
    }

    pub fn len(&self) -> usize {
        self.0.borrow().len()
    }

    pub fn push(&self, item: T) {
        self.0.borrow_mut().push(item);
    }

    pub fn get(&self, index: usize) -> Option<T> {
        self.0.borrow().get(index).copied()
    }

    pub fn set(&self, index: usize, item: T) {
        self.0.borrow_mut()[index] = item;
    }

    pub fn truncate(&self, len: usize) {
        self.0.borrow_mut().truncate(len);
    }

    pub fn release(&self) {
        self.truncate(0);
    }
}

/// Mapped from the start.
pub struct Mapped<T: 'static>(&'static T);

impl<T: Zeroed> Zeroed for Mapped<T> {
    fn zeroed() -> Self {
        Self(Box::leak(Box::new(T::zeroed())))
    }
}

impl<T> Mapped<T> {
    pub fn get(&self) -> Option<&'static T> {
        Some(self.0)
    }

    pub fn map(&self) -> Option<&'static T> {
        Some(self.0)
    }
}
