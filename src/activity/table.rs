//! A table of things in flight. Adding and removing one never waits, on whichever threads they happen.
//!
//! Each slot has a state word that says whether it is live, and a lock of its own for its contents. The thread that
//! fills a slot only ever tries that lock, and takes another slot if a reader has it.

use std::cell::RefCell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::thread::LocalKey;
use std::time::Duration;

use crossbeam_queue::SegQueue;
use crossbeam_utils::CachePadded;
use once_cell::race::OnceBox;
use parking_lot::Mutex;

use crate::record::emit::Open;

const PAGE: usize = 256;
const INDEX_BITS: u32 = 20;
/// How many free slots a thread keeps for itself.
const KEPT: usize = 32;

#[derive(Default)]
struct Slot<T> {
    /// Counts starts and ends, so it is odd while live.
    state: AtomicU64,
    contents: Mutex<T>,
    /// Its span in the running capture. Only the thread that starts it and the one that ends it take this lock.
    span: Mutex<Option<Open>>,
    has_span: AtomicBool,
}

type Page<T> = [CachePadded<Slot<T>>; PAGE];

/// One thread's free slots, which go back to the table when the thread ends.
pub struct Spare {
    indices: RefCell<([u32; KEPT], usize)>,
    shared: &'static SegQueue<u32>,
}

impl Spare {
    pub const fn new(shared: &'static SegQueue<u32>) -> Self {
        Self { indices: RefCell::new(([0; KEPT], 0)), shared }
    }

    #[inline]
    fn pop(&self) -> Option<u32> {
        let (indices, len) = &mut *self.indices.try_borrow_mut().ok()?;
        *len = len.checked_sub(1)?;
        indices.get(*len).copied()
    }

    #[inline]
    fn push(&self, index: u32) -> Option<()> {
        let (indices, len) = &mut *self.indices.try_borrow_mut().ok()?;
        *indices.get_mut(*len)? = index;
        *len += 1;
        Some(())
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        std::iter::from_fn(|| self.pop()).for_each(|index| self.shared.push(index));
    }
}

/// Holds up to `PAGES` x 256 entries.
pub struct Table<T, const PAGES: usize> {
    pages: [OnceBox<Page<T>>; PAGES],
    used: AtomicUsize,
    free: &'static SegQueue<u32>,
    spare: &'static LocalKey<Spare>,
    /// How many entries found the table full.
    pub refused: AtomicU32,
}

/// Declares a static table, with the lists of free slots that it needs.
macro_rules! table {
    ($name:ident: Table<$contents:ty, $pages:literal>) => {
        static $name: $crate::activity::table::Table<$contents, $pages> = {
            use $crate::activity::table::{Spare, Table};
            static FREE: crossbeam_queue::SegQueue<u32> = crossbeam_queue::SegQueue::new();
    thread_local!(static SPARE: Spare = const { Spare::new(&FREE) });
            Table::new(&FREE, &SPARE)
        };
    };
}
pub(super) use table;

/// Frees a slot if filling it panics.
struct Taken<'a, T: Default, const PAGES: usize>(&'a Table<T, PAGES>, u32);

impl<T: Default, const PAGES: usize> Drop for Taken<'_, T, PAGES> {
    fn drop(&mut self) {
        self.0.give_back(self.1);
    }
}

impl<T: Default, const PAGES: usize> Table<T, PAGES> {
    pub const fn new(free: &'static SegQueue<u32>, spare: &'static LocalKey<Spare>) -> Self {
        assert!(PAGES * PAGE <= 1 << INDEX_BITS);
        let pages = [const { OnceBox::new() }; PAGES];
        Self { pages, used: AtomicUsize::new(0), free, spare, refused: AtomicU32::new(0) }
    }

    #[inline]
    fn slot(&self, index: u32) -> Option<&Slot<T>> {
        Some(&self.pages.get(index as usize / PAGE)?.get()?[index as usize % PAGE])
    }

    #[inline]
    fn take(&self) -> Option<u32> {
        self.spare.try_with(Spare::pop).ok().flatten().or_else(|| self.free.pop()).or_else(|| self.grow())
    }

    #[cold]
    fn grow(&self) -> Option<u32> {
        let index = self.used.fetch_update(Relaxed, Relaxed, |used| (used < PAGES * PAGE).then_some(used + 1)).ok()?;
        // Built on the heap, as the calling thread's stack may be small.
        let new_page = || std::iter::repeat_with(CachePadded::default).take(PAGE).collect::<Box<[_]>>().try_into().ok();
        self.pages[index / PAGE].get_or_try_init(|| new_page().ok_or(())).ok()?;
        Some(index as u32)
    }

    #[inline]
    fn give_back(&self, index: u32) {
        if self.spare.try_with(|spare| spare.push(index)).ok().flatten().is_none() {
            self.free.push(index);
        }
    }

    /// Returns the entry's id, or 0 if the table is full. `fill` gets the contents that the slot had last.
    #[inline]
    pub fn add(&self, span: Option<Open>, fill: impl FnOnce(&mut T)) -> u64 {
        // Kept until the end, or the loop would be handed them again and spin for as long as their readers pause.
        let mut being_read = Vec::new();
        loop {
            let Some((index, slot)) = self.take().and_then(|index| Some((index, self.slot(index)?))) else {
                let _ = self.refused.fetch_update(Relaxed, Relaxed, |refused| refused.checked_add(1));
                return 0;
            };
            let taken = Taken(self, index);
            let Some(mut contents) = slot.contents.try_lock() else {
                being_read.push(taken);
                continue;
            };
            fill(&mut contents);
            drop(contents);
            std::mem::forget(taken);
            slot.has_span.store(span.is_some(), Relaxed);
            if span.is_some() {
                *slot.span.lock() = span;
            }
            let state = slot.state.load(Relaxed) + 1;
            slot.state.store(state, Release);
            return state << INDEX_BITS | u64::from(index);
        }
    }

    /// Does nothing unless `id` is live. Of threads that race to end one, exactly one does.
    #[inline]
    pub fn remove(&self, id: u64) {
        let index = (id % (1 << INDEX_BITS)) as u32;
        let end = |state: u64| (state % 2 == 1 && state << INDEX_BITS | u64::from(index) == id).then_some(state + 1);
        if let Some(slot) = self.slot(index).filter(|slot| slot.state.fetch_update(AcqRel, Relaxed, end).is_ok()) {
            if slot.has_span.load(Relaxed) {
                *slot.span.lock() = None;
            }
            self.give_back(index);
        }
    }

    /// What `read` makes of each live entry and its id.
    pub fn list<R>(&self, read: impl Fn(u64, &T) -> R) -> Vec<R> {
        let entry = |index: u32| {
            let slot = self.slot(index)?;
            let state = Some(slot.state.load(Acquire)).filter(|state| state % 2 == 1)?;
            // Only another reader holds a live slot. One that has ended since may be held by a stuck thread.
            let is_unchanged = || slot.state.load(Acquire) == state;
            let mut tries = (0..1000).take_while(|_| is_unchanged());
            let contents = tries.find_map(|_| slot.contents.try_lock_for(Duration::from_millis(1)))?;
            is_unchanged().then(|| read(state << INDEX_BITS | u64::from(index), &contents))
        };
        (0..self.used.load(Relaxed) as u32).filter_map(entry).collect()
    }
}
