//! The scopes that one thread is in. It is kept only where allocations are counted, to say whose a sampled block is.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use crate::format::{Header, Record};
use crate::platform::AtomicU64;

/// Every thread has room for this many, counted or not. A block of a deeper scope is charged to the last of them.
const MOST_LISTED: usize = 64;

#[derive(Clone, Copy)]
struct Listed {
    /// Not a bare slice, so that an empty list is all zeros.
    words: Option<&'static [AtomicU64]>,
    header: Header,
}

impl Listed {
    const NONE: Self = Self { words: None, header: Header(0) };

    #[inline(always)]
    fn begins_at(self, first_word: &AtomicU64) -> bool {
        self.words.is_some_and(|words| std::ptr::eq(words.as_ptr(), first_word))
    }

    /// `None` if another thread has ended the scope, after which its words may be used again.
    fn record_if_open(self) -> Option<Record<'static>> {
        let record = Record { offset: 0, header: self.header, words: self.words? };
        let is_same = record.words.first()?.load(Relaxed) == self.header.0;
        (is_same && record.end().is_none()).then_some(record)
    }
}

pub struct OpenScopes {
    /// The outermost first.
    listed: [Cell<Listed>; MOST_LISTED],
    /// It also counts those that are too deep to be listed.
    depth: Cell<usize>,
}

impl OpenScopes {
    pub const fn new() -> Self {
        Self { listed: [const { Cell::new(Listed::NONE) }; _], depth: Cell::new(0) }
    }

    #[inline(always)]
    pub fn push(&self, words: &'static [AtomicU64], header: Header) {
        if self.depth.get() == MOST_LISTED {
            self.forget_ended();
        }
        let depth = self.depth.get();
        if let Some(place) = self.listed.get(depth) {
            place.set(Listed { words: Some(words), header });
        }
        self.depth.set(depth.wrapping_add(1));
    }

    /// Removes the scope whose record begins with this word. False if another thread began it.
    #[inline(always)]
    pub fn remove(&self, first_word: &AtomicU64) -> bool {
        let last = self.depth.get().wrapping_sub(1);
        if self.listed.get(last).is_some_and(|listed| listed.get().begins_at(first_word)) {
            self.depth.set(last);
            return true;
        }
        self.remove_out_of_turn(first_word)
    }

    #[cold]
    #[inline(never)]
    fn remove_out_of_turn(&self, first_word: &AtomicU64) -> bool {
        if self.in_use().iter().any(|listed| listed.get().begins_at(first_word)) {
            self.retain(|listed| !listed.begins_at(first_word) && listed.record_if_open().is_some());
            return true;
        }
        let is_too_deep = self.depth.get() > MOST_LISTED;
        if is_too_deep {
            self.depth.set(self.depth.get() - 1);
        }
        is_too_deep
    }

    #[cold]
    #[inline(never)]
    fn forget_ended(&self) {
        self.retain(|listed| listed.record_if_open().is_some());
    }

    fn retain(&self, is_kept: impl Fn(Listed) -> bool) {
        let kept = self.in_use().iter().map(Cell::get).filter(|listed| is_kept(*listed));
        let mut depth = 0;
        for (place, listed) in self.listed.iter().zip(kept) {
            place.set(listed);
            depth += 1;
        }
        self.depth.set(depth);
    }

    fn in_use(&self) -> &[Cell<Listed>] {
        &self.listed[..self.depth.get().min(MOST_LISTED)]
    }

    pub fn innermost(&self) -> Option<Record<'static>> {
        self.in_use().iter().rev().find_map(|listed| listed.get().record_if_open())
    }
}
