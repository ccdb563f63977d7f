//! A table of things that are open. It holds no chunk, so they may stay open for hours, by the hundred thousand.
//!
//! An entry is a chain of cells: a few fields, its event's record, and its thread's name. Each of its late values is a
//! chain of its own, in a list from the entry's first cell: a count of words, and then that value's records.
//!
//! ```text
//! free ─publish─► open ◄─release─► claimed ─free─► free
//!                                   ▲   │
//!                                 held back
//! ```
//!
//! Only the thread that has claimed an entry changes it. A reader copies it and then checks that the state word is
//! unchanged, so it holds nobody up.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::audience::{Audience, Ticket};
use super::cells::{CellRef, Cells, ChainReader, MOST_CELLS, SpareCells};
use crate::format::{END, FIXED_WORDS, Header, START, text_words};
use crate::platform::{AtomicU64, CELL_WORDS, fence, yield_now, zeroed_struct};

/// The words of an entry's first cell.
pub mod field {
    /// This word and the next hold a `Ticket` for the captures that will get the entry's record.
    pub const AUDIENCE: usize = 0;
    pub const GENERATION: usize = 1;
    /// The entry's start on the steady clock, or 0 if that clock was not read.
    pub const BEGAN_NS: usize = 2;
    pub const RECORD: usize = 3;
}

const _: () = assert!(field::RECORD + FIXED_WORDS < CELL_WORDS);

/// The most late values in one entry. There is a limit because replacing one searches them all.
pub const MOST_LATE_VALUES: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Free,
    Open,
    Claimed,
    /// It has ended, but a capture had no room for its record, and will read it from here.
    HeldBack,
}

/// An entry's state word. From the low bit: a 2-bit phase, a 20-bit edit count, and how many entries began in the cell.
#[derive(Clone, Copy, PartialEq, Eq)]
struct State(u64);

impl State {
    const PHASE_MASK: u64 = 3;
    const EDIT: u64 = 4;
    const USES_SHIFT: u32 = 22;
    const EDITS_MASK: u64 = (1 << Self::USES_SHIFT) - Self::EDIT;

    #[inline(always)]
    fn phase(self) -> Phase {
        [Phase::Free, Phase::Open, Phase::Claimed, Phase::HeldBack][(self.0 & Self::PHASE_MASK) as usize]
    }

    #[inline(always)]
    fn with_phase(self, phase: Phase) -> Self {
        Self(self.0 & !Self::PHASE_MASK | phase as u64)
    }

    #[inline(always)]
    fn uses(self) -> u64 {
        self.0 >> Self::USES_SHIFT
    }

    #[inline(always)]
    fn next_use(self) -> Self {
        Self(self.0.wrapping_add(1 << Self::USES_SHIFT))
    }

    fn edited(self) -> Self {
        Self(self.0 & !Self::EDITS_MASK | self.0.wrapping_add(Self::EDIT) & Self::EDITS_MASK)
    }
}

/// Names one entry, and no later one in its cell. 0 names none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EntryId(pub u64);

impl EntryId {
    const INDEX_BITS: u32 = 22;
    /// Set in every id, so that a small number given by mistake ends nothing.
    const MARK: u64 = 1 << 63;

    #[inline(always)]
    fn new(index: u32, state: State) -> Self {
        const { assert!(MOST_CELLS <= 1 << Self::INDEX_BITS) };
        Self(Self::MARK | state.uses() << Self::INDEX_BITS | u64::from(index))
    }

    #[inline(always)]
    fn index(self) -> u32 {
        (self.0 % (1 << Self::INDEX_BITS)) as u32
    }

    #[inline(always)]
    pub fn is_none(self) -> bool {
        self.0 == 0
    }
}

/// An entry that only the caller may change: one that it is making, or has claimed.
#[derive(Clone, Copy)]
pub struct Entry(pub CellRef);

impl Entry {
    #[inline(always)]
    pub fn field(self, index: usize) -> &'static AtomicU64 {
        &self.0.cell.words[index]
    }

    #[inline(always)]
    pub fn ticket(self) -> Ticket {
        let audience = Audience(self.field(field::AUDIENCE).load(Relaxed));
        Ticket { audience, generation: self.field(field::GENERATION).load(Relaxed) as u32 }
    }

    #[inline(always)]
    pub fn set_start(self, ticks: u64) {
        self.field(field::RECORD + START).store(ticks, Relaxed);
    }

    #[inline(always)]
    pub fn set_end(self, ticks: u64) {
        self.field(field::RECORD + END).store(ticks, Relaxed);
    }

    #[inline(always)]
    fn state(self) -> State {
        State(self.0.cell.state.load(Relaxed))
    }

    #[inline(always)]
    fn set_state(self, state: State) {
        // Pairs with the load in `Table::copy`: a reader that sees the state sees the words.
        self.0.cell.state.store(state.0, Release);
    }

    /// Lets readers see a new entry.
    #[inline(always)]
    pub fn publish(self) -> EntryId {
        let state = self.state().next_use().with_phase(Phase::Open);
        self.set_state(state);
        EntryId::new(self.0.index, state)
    }

    /// Gives up a claim.
    pub fn release(self, phase: Phase) {
        self.set_state(self.state().with_phase(phase));
    }

    /// Counts an edit. Call it before freeing a part of the entry, so that a reader of that part starts again.
    pub fn note_edit(self) {
        self.set_state(self.state().edited());
        fence(Release);
    }
}

/// What an entry held at one moment.
#[derive(Default)]
pub struct EntryCopy {
    pub id: EntryId,
    pub ticket: Ticket,
    pub began_ns: u64,
    /// Its event's record, and then those of its late values.
    pub records: Vec<AtomicU64>,
    /// The thread's name, as text packed into words.
    pub thread_name: Vec<AtomicU64>,
}

zeroed_struct! {
    pub struct Table {
        pub cells: Cells,
        /// How many entries were refused because the table was full.
        pub refused: AtomicU64,
    }
}

impl Table {
    /// Whether the entry has neither ended nor been reclaimed.
    pub fn has(&self, id: EntryId) -> bool {
        self.cells.get(id.index()).is_some_and(|first| {
            let state = Entry(first).state();
            state.phase() != Phase::Free && EntryId::new(first.index, state) == id
        })
    }

    /// The tick on which the entry began. It means nothing unless the entry is still there.
    #[inline(always)]
    pub fn start_of(&self, id: EntryId) -> Option<u64> {
        let first = self.cells.get(id.index()).filter(|_| !id.is_none())?;
        Some(Entry(first).field(field::RECORD + START).load(Relaxed))
    }

    /// The site of the entry's event. It means nothing unless the entry is still there.
    #[inline(always)]
    pub fn site_of(&self, id: EntryId) -> Option<u32> {
        if !self.has(id) {
            return None;
        }
        let first = self.cells.get(id.index())?;
        Some(Header(Entry(first).field(field::RECORD).load(Relaxed)).number())
    }

    /// Gives `visit` the start of the event's record, and that of each late value's first, without allocating. If another
    /// thread changes the entry meanwhile, the words may be garbage.
    pub fn peek_at_records(&self, id: EntryId, mut visit: impl FnMut(&[AtomicU64])) {
        /// Enough for a few values, one of them the longest text that a record holds.
        const MOST_WORDS: usize = 96;
        let Some(first) = self.cells.get(id.index()) else { return };
        let buffer: [AtomicU64; MOST_WORDS] = std::array::from_fn(|_| AtomicU64::new(0));
        let mut peek = |mut reader: ChainReader| {
            let words = &buffer[..Header(reader.clone().word()).words().min(MOST_WORDS)];
            reader.copy_to(words);
            visit(words);
        };
        peek(ChainReader::new(&self.cells, first, field::RECORD));
        let mut chain = first;
        for _ in 0..MOST_LATE_VALUES {
            let Some(next) = self.cells.follow(&chain.cell.next_chain) else { break };
            chain = next;
            peek(ChainReader::new(&self.cells, chain, 1));
        }
    }

    /// Claims an open entry for the caller to change, or returns `None`. Of threads that race, exactly one gets it.
    #[inline(always)]
    pub fn claim(&self, id: EntryId) -> Option<Entry> {
        let first = self.cells.get(id.index())?;
        let claim = |word: u64| {
            let state = State(word);
            let is_open = state.phase() == Phase::Open && EntryId::new(first.index, state) == id;
            is_open.then_some(state.with_phase(Phase::Claimed).0)
        };
        first.cell.state.fetch_update(AcqRel, Relaxed, claim).ok()?;
        Some(Entry(first))
    }

    #[inline(always)]
    pub fn free(&self, entry: Entry, spare: &SpareCells) {
        entry.release(Phase::Free);
        // Pairs with the fence in `copy`: one who sees a word written after this sees the new state too.
        fence(Release);
        let mut next = Some(entry.0);
        while let Some(chain) = next {
            next = self.cells.follow(&chain.cell.next_chain);
            self.cells.free_chain(chain, spare);
        }
    }

    /// Frees the entries, open or held back, that `is_unwanted`. Their owners find them gone.
    pub fn reclaim(&self, spare: &SpareCells, is_unwanted: impl Fn(Ticket, Phase) -> bool) {
        for first in self.cells.all() {
            let state = State(first.cell.state.load(Acquire));
            let is_unclaimed = matches!(state.phase(), Phase::Open | Phase::HeldBack);
            if !is_unclaimed || !is_unwanted(Entry(first).ticket(), state.phase()) {
                continue;
            }
            let claimed = state.with_phase(Phase::Claimed);
            if first.cell.state.compare_exchange(state.0, claimed.0, AcqRel, Relaxed).is_ok() {
                self.free(Entry(first), spare);
            }
        }
    }

    /// Gives `visit` a copy of each entry whose ticket and phase are `wanted`.
    pub fn read(&self, wanted: impl Fn(Ticket, Phase) -> bool, mut visit: impl FnMut(&EntryCopy)) {
        /// After this many failed copies, an entry whose arguments keep changing is copied without them.
        const TRIES_WITH_LATE_VALUES: usize = 64;
        let mut copy = EntryCopy::default();
        for first in self.cells.all() {
            let seen = State(first.cell.state.load(Acquire));
            let mut state = seen;
            let mut tries = 0;
            while state.phase() != Phase::Free && state.uses() == seen.uses() {
                if !wanted(Entry(first).ticket(), state.phase()) {
                    break;
                }
                if self.copy(first, state, tries < TRIES_WITH_LATE_VALUES, &mut copy).is_some() {
                    visit(&copy);
                    break;
                }
                tries += 1;
                yield_now();
                state = State(first.cell.state.load(Acquire));
            }
        }
    }

    /// Copies an entry, or returns `None` if it changed meanwhile. Until that is known, any word may be garbage, so
    /// each length is checked before it is used.
    fn copy(&self, first: CellRef, before: State, has_late_values: bool, copy: &mut EntryCopy) -> Option<()> {
        let check = || {
            fence(Acquire);
            let now = State(first.cell.state.load(Relaxed));
            let is_same_entry = now.phase() != Phase::Free && now.uses() == before.uses();
            let is_unedited = now.with_phase(before.phase()) == before;
            (is_same_entry && (is_unedited || !has_late_values)).then_some(())
        };
        let append = |reader: &mut ChainReader, count: usize, words: &mut Vec<AtomicU64>| {
            check()?;
            words.extend((0..count).map(|_| AtomicU64::new(reader.word())));
            Some(())
        };
        let entry = Entry(first);
        copy.id = EntryId::new(first.index, before);
        copy.ticket = entry.ticket();
        copy.began_ns = entry.field(field::BEGAN_NS).load(Relaxed);
        copy.records.clear();
        copy.thread_name.clear();

        let mut reader = ChainReader::new(&self.cells, first, field::RECORD);
        let record_words = Header(reader.clone().word()).words();
        append(&mut reader, record_words, &mut copy.records)?;
        let name_bytes = reader.clone().word() as u32;
        append(&mut reader, text_words(name_bytes as usize), &mut copy.thread_name)?;

        let mut next = self.cells.follow(&first.cell.next_chain).filter(|_| has_late_values);
        while let Some(chain) = next {
            let mut reader = ChainReader::new(&self.cells, chain, 0);
            let words = reader.word() as usize;
            append(&mut reader, words, &mut copy.records)?;
            next = self.cells.follow(&chain.cell.next_chain);
        }
        check()
    }
}
