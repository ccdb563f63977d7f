//! The sums that one thread is adding to. Each has a record in the thread's current chunk, which an addition changes in
//! place, so whoever reads the chunk has the total so far.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::recorder::Recorder;
use super::scopes::Scope;
use super::thread_state::ThreadState;
use crate::format::{Amount, Encode, EventId, LateId, SUM_WORDS, SliceSink, SumRecord};
use crate::platform::{AtomicU64, MOST_CAPTURES};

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
struct Name {
    /// The capture's number, the site, the key's place, and the type, as a site in generic code may have several.
    source: u64,
    /// The address and start of the innermost scope, or zeros.
    scope: usize,
    start: u64,
}

impl Name {
    const NONE: Self = Self { source: 0, scope: 0, start: 0 };

    #[inline(always)]
    fn new(addition: Addition, capture: u32, scope: Option<Scope>) -> Self {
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
struct Place {
    words: &'static [AtomicU64; SUM_WORDS],
    /// Once the thread has gone on from this segment, the words are no longer its own.
    segment: u32,
}

struct Running {
    name: Cell<Name>,
    place: Cell<Option<Place>>,
    total: Cell<u64>,
    addends: Cell<u64>,
    scope: Cell<Option<Scope>>,
    id: Cell<LateId>,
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
    fn add(&self, amount: Amount) {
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
    fn find(&self, name: Name) -> Option<&Running> {
        self.in_use().iter().rev().find(|sum| sum.name.get() == name)
    }

    fn begin(&self, name: Name, scope: Option<Scope>, id: LateId) -> &Running {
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

/// Adds to a sum that has a record in the thread's chunk. False if it has none.
#[inline(always)]
pub fn try_add(recorder: &Recorder, thread: &ThreadState, addition: Addition) -> bool {
    let capture = recorder.running(addition.slot);
    let name = Name::new(addition, capture, thread.open_scopes.innermost());
    let Some(sum) = thread.sums.find(name) else { return false };
    let segment = thread.writers[addition.slot % MOST_CAPTURES].segment(capture);
    let Some(place) = sum.place.get().filter(|place| Some(place.segment) == segment) else { return false };
    sum.add(addition.amount);
    let [total, addends] = place.words;
    total.store(sum.total.get(), Relaxed);
    addends.store(sum.addends.get(), Relaxed);
    true
}

/// Adds to a sum, and writes a record of it. If the capture has no room, it counts the loss.
pub fn add(recorder: &Recorder, thread: &ThreadState, addition: Addition, key: &str) {
    let Addition { slot, amount, .. } = addition;
    let capture = recorder.running(slot);
    let scope = thread.open_scopes.innermost();
    let name = Name::new(addition, capture, scope);
    let sum = thread.sums.find(name).unwrap_or_else(|| {
        let event = scope.and_then(|_| owner(recorder, thread, slot));
        let event = event.unwrap_or(EventId::of_no_scope(thread.serial()));
        thread.sums.begin(name, scope, LateId { event, serial: thread.next_late_serial() })
    });
    let total = Amount { bits: amount.added_to(sum.total.get()), ..amount };
    let record = SumRecord { id: sum.id.get(), key, total, addends: sum.addends.get().wrapping_add(1) };
    let room = match recorder.reserve(thread, slot, record.words()) {
        Ok(room) => room,
        Err(capture) => return recorder.arena(slot).loss_counts.count_arg(capture),
    };
    record.encode(&mut SliceSink::new(room.words));
    sum.add(amount);
    let segment = thread.writers[slot % MOST_CAPTURES].segment(capture);
    sum.place.set(room.words.last_chunk().zip(segment).map(|(words, segment)| Place { words, segment }));
    room.publish();
}

/// The innermost scope that the capture in `slot` wants, so that no capture's sums depend on another's level.
fn owner(recorder: &Recorder, thread: &ThreadState, slot: usize) -> Option<EventId> {
    let is_wanted = |site: u32| recorder.sites.entry(site).is_some_and(|site| site.admitted().audience.has(slot));
    let owner = thread.open_scopes.innermost_first().find(|listed| is_wanted(listed.header.number()))?;
    Some(owner.scope.id(thread.serial()))
}
