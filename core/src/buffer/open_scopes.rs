//! The scopes that one thread is in, which say whose a sum or a sampled block is.
//!
//! A scope that ends out of turn, or on another thread, stays in the list until it is in the way. Its record says that
//! it has ended.

use std::cell::Cell;

use super::handle::Scope;
use crate::format::Header;
use crate::platform::MappedStack;

/// Every thread has room for this many. Deeper scopes take a slower path, and memory from the system.
const SHALLOW: usize = 64;

#[derive(Clone, Copy)]
pub struct Listed {
    pub scope: Scope,
    /// As it was when the scope began.
    pub header: Header,
}

impl Listed {
    /// Once it has ended, its words may be used again. A poll is marked for an item while it is open.
    #[inline(always)]
    fn is_open(self) -> bool {
        self.scope.is_open() && self.scope.header().with_item() == self.header.with_item()
    }
}

pub struct OpenScopes {
    /// The outermost first.
    shallow: [Cell<Option<Listed>>; SHALLOW],
    deep: MappedStack<Listed>,
    /// It also counts those for which `deep` had no room.
    depth: Cell<usize>,
    /// The depth at which to look for ended scopes again, so that the search costs little for each scope.
    next_sweep: Cell<usize>,
}

impl OpenScopes {
    pub const fn new() -> Self {
        Self {
            shallow: [const { Cell::new(None) }; _],
            deep: MappedStack::new(),
            depth: Cell::new(0),
            next_sweep: Cell::new(0),
        }
    }

    #[inline(always)]
    pub fn push(&self, scope: Scope, header: Header) {
        let depth = self.depth.get();
        let Some(place) = self.shallow.get(depth) else { return self.push_deep(Listed { scope, header }) };
        place.set(Some(Listed { scope, header }));
        self.depth.set(depth + 1);
    }

    #[cold]
    #[inline(never)]
    fn push_deep(&self, listed: Listed) {
        if self.depth.get() >= self.next_sweep.get() && self.lists_all() {
            self.forget_ended();
            self.next_sweep.set(2 * self.depth.get());
        }
        match self.shallow.get(self.depth.get()) {
            Some(place) => place.set(Some(listed)),
            None if self.lists_all() => self.deep.push(listed),
            None => {}
        }
        self.depth.set(self.depth.get() + 1);
    }

    /// For a scope that is about to end. False if it is known that another thread began it.
    #[inline(always)]
    pub fn remove(&self, scope: Scope) -> bool {
        let last = self.depth.get().wrapping_sub(1);
        if self.shallow.get(last).and_then(Cell::get).is_some_and(|listed| listed.scope.is(scope)) {
            self.depth.set(last);
            return true;
        }
        self.remove_slowly(scope)
    }

    #[cold]
    #[inline(never)]
    fn remove_slowly(&self, scope: Scope) -> bool {
        self.pop_ended();
        if !self.lists_all() || self.last().is_some_and(|listed| listed.scope.is(scope)) {
            self.truncate(self.depth.get() - 1);
            return true;
        }
        // The deep ones are too many to search.
        self.depth.get() > SHALLOW || self.innermost_first().any(|listed| listed.scope.is(scope))
    }

    /// `None` also if it is too deep to be listed.
    pub fn innermost(&self) -> Option<Scope> {
        self.pop_ended();
        Some(self.last()?.scope)
    }

    /// The same, if the last in the list is shallow and still open, as it nearly always is.
    #[inline(always)]
    pub fn innermost_at_hand(&self) -> Option<Scope> {
        let last = self.shallow.get(self.depth.get().wrapping_sub(1))?.get()?;
        last.is_open().then_some(last.scope)
    }

    /// Those that are listed and still open.
    pub fn innermost_first(&self) -> impl Iterator<Item = Listed> {
        let listed = self.depth.get().min(SHALLOW + self.deep.len());
        (0..listed).rev().filter_map(|level| self.get(level)).filter(|listed| listed.is_open())
    }

    /// For a thread that is ending.
    pub fn release(&self) {
        self.deep.release();
    }

    fn lists_all(&self) -> bool {
        self.depth.get() <= SHALLOW + self.deep.len()
    }

    fn get(&self, level: usize) -> Option<Listed> {
        match self.shallow.get(level) {
            Some(place) => place.get(),
            None => self.deep.get(level - SHALLOW),
        }
    }

    fn last(&self) -> Option<Listed> {
        self.get(self.depth.get().checked_sub(1)?)
    }

    fn truncate(&self, depth: usize) {
        self.depth.set(depth);
        self.deep.truncate(depth.saturating_sub(SHALLOW));
    }

    fn pop_ended(&self) {
        while self.last().is_some_and(|listed| !listed.is_open()) {
            self.truncate(self.depth.get() - 1);
        }
    }

    fn forget_ended(&self) {
        let mut kept = 0;
        for level in 0..self.depth.get() {
            let Some(listed) = self.get(level).filter(|listed| listed.is_open()) else { continue };
            match self.shallow.get(kept) {
                Some(place) => place.set(Some(listed)),
                None => self.deep.set(kept - SHALLOW, listed),
            }
            kept += 1;
        }
        self.truncate(kept);
    }
}
