//! The sums that one thread is adding to, with their totals so far.

use std::cell::Cell;

use super::handle::Scope;
use crate::format::{Amount, EventId, LateId, SUM_WORDS};
use crate::platform::AtomicU64;

/// An addition searches them, and every thread has room for them. One that is forgotten only costs another record.
const MOST_RUNNING: usize = 32;

/// One key of one use of `trace_add!`, in one capture.
#[derive(Clone, Copy)]
pub struct Addition {
    pub site: u32,
    /// The key's place among the site's.
    pub index: u8,
    pub slot: usize,
    pub amount: Amount,
}

/// Tells one running sum from another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Name {
    /// The capture's number, the site, the key's place, and the type, as a site in generic code may have several.
    source: u64,
    /// The address and start of the innermost scope, or zeros.
    scope: usize,
    start: u64,
}

impl Name {
    const NONE: Self = Self { source: 0, scope: 0, start: 0 };

    #[inline(always)]
    pub fn new(addition: Addition, capture: u32, scope: Option<Scope>) -> Self {
        let Addition { site, index, amount, .. } = addition;
        Self {
            source: u64::from(capture) << 32 | u64::from(site) << 11 | u64::from(index) << 3 | amount.tag as u64,
            scope: scope.map_or(0, |scope| std::ptr::from_ref(scope.first_word()).addr()),
            start: scope.map_or(0, Scope::start),
        }
    }
}

/// Where a sum was last written.
#[derive(Clone, Copy)]
pub struct Place {
    pub words: &'static [AtomicU64; SUM_WORDS],
    /// Once the thread has gone on from this segment, the words are no longer its own.
    pub segment: u32,
}

pub struct Running {
    name: Cell<Name>,
    pub place: Cell<Option<Place>>,
    pub total: Cell<u64>,
    pub addends: Cell<u64>,
    scope: Cell<Option<Scope>>,
    pub id: Cell<LateId>,
}

impl Running {
    const fn new() -> Self {
        Self {
            name: Cell::new(Name::NONE),
            place: Cell::new(None),
            total: Cell::new(0),
            addends: Cell::new(0),
            scope: Cell::new(None),
            id: Cell::new(LateId { event: EventId { start: 0, thread: 0, sequence: 0 }, serial: 0 }),
        }
    }

    fn has_ended(&self) -> bool {
        self.scope.get().is_some_and(|scope| !scope.is_open_since(self.name.get().start))
    }

    #[inline(always)]
    pub fn add(&self, amount: Amount) {
        self.total.set(amount.added_to(self.total.get()));
        self.addends.set(self.addends.get().wrapping_add(1));
    }
}

/// A stack, with the sums of the innermost scopes on top.
pub struct RunningSums {
    all: [Running; MOST_RUNNING],
    len: Cell<usize>,
}

impl RunningSums {
    pub const fn new() -> Self {
        Self { all: [const { Running::new() }; _], len: Cell::new(0) }
    }

    #[inline(always)]
    fn in_use(&self) -> &[Running] {
        self.all.get(..self.len.get()).unwrap_or_default()
    }

    #[inline(always)]
    pub fn find(&self, name: Name) -> Option<&Running> {
        self.in_use().iter().rev().find(|sum| sum.name.get() == name)
    }

    pub fn begin(&self, name: Name, scope: Option<Scope>, id: LateId) -> &Running {
        let live = self.in_use().iter().rposition(|sum| !sum.has_ended()).map_or(0, |last| last + 1);
        // When there is no room, all are forgotten.
        let position = live % MOST_RUNNING;
        self.len.set(position + 1);
        let sum = &self.all[position];
        sum.name.set(name);
        sum.place.set(None);
        sum.total.set(0);
        sum.addends.set(0);
        sum.scope.set(scope);
        sum.id.set(id);
        sum
    }
}
