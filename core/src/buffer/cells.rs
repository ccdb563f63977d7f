//! Small blocks of words, which chain into runs of any length. Taking and freeing them never waits, on whichever
//! threads that happens.

use std::cell::Cell as LocalCell;
use std::slice;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::stack::IndexStack;
use crate::format::Sink;
use crate::platform::{AtomicU32, AtomicU64, Mapped, zeroed_struct};
use crate::platform::{CELL_WORDS, CELLS_PER_PAGE, MOST_CELL_PAGES, SPARE_CELLS};

pub const MOST_CELLS: usize = MOST_CELL_PAGES * CELLS_PER_PAGE;
pub const CELL_BYTES: usize = 128;

zeroed_struct! {
    /// One node of a chain. A link is a cell's index plus one, or 0 for none.
    #[repr(align(128))]
    pub struct Cell {
        /// The state of the table entry that starts here. It is preserved while the cell has other uses.
        pub state: AtomicU64,
        /// The next cell of the chain.
        next: AtomicU32,
        /// The first cell of the next chain: in use, the entry's next argument; when free, the next batch.
        pub next_chain: AtomicU32,
        pub words: [AtomicU64; CELL_WORDS],
    }
}

/// A cell and its index.
#[derive(Clone, Copy)]
pub struct CellRef {
    pub cell: &'static Cell,
    pub index: u32,
}

impl CellRef {
    #[inline(always)]
    pub fn link(self) -> u32 {
        self.index + 1
    }
}

/// One thread's free cells, as a chain.
pub struct SpareCells {
    first: LocalCell<u32>,
    count: LocalCell<u32>,
}

impl SpareCells {
    pub const fn new() -> Self {
        Self { first: LocalCell::new(0), count: LocalCell::new(0) }
    }
}

zeroed_struct! {
    pub struct Cells {
        pages: [Mapped<[Cell; CELLS_PER_PAGE]>; MOST_CELL_PAGES],
        used: AtomicU32,
        /// Chains of free cells that threads had too many of. The first word of each is its length.
        batches: IndexStack,
    }
}

impl Cells {
    #[inline(always)]
    pub fn get(&self, index: u32) -> Option<CellRef> {
        let page = self.pages.get(index as usize / CELLS_PER_PAGE)?.get()?;
        Some(CellRef { cell: &page[index as usize % CELLS_PER_PAGE], index })
    }

    #[inline(always)]
    pub fn follow(&self, link: &AtomicU32) -> Option<CellRef> {
        self.get(link.load(Acquire).checked_sub(1)?)
    }

    pub fn count(&self) -> usize {
        self.used.load(Relaxed) as usize
    }

    /// Every cell that has ever been taken.
    pub fn all(&self) -> impl Iterator<Item = CellRef> {
        (0..self.used.load(Acquire)).filter_map(|index| self.get(index))
    }

    /// Takes an unlinked cell. If none is free, `most` is called for the limit on the total number of cells.
    #[inline(always)]
    pub fn take(&self, spare: &SpareCells, most: impl FnOnce() -> usize) -> Option<CellRef> {
        let taken = match spare.first.get().checked_sub(1) {
            Some(index) => self.get(index)?,
            None => self.restock(spare, most)?,
        };
        spare.first.set(taken.cell.next.load(Relaxed));
        spare.count.set(spare.count.get() - 1);
        taken.cell.next.store(0, Relaxed);
        taken.cell.next_chain.store(0, Relaxed);
        Some(taken)
    }

    /// Gives a thread that has no spare cells a chain of them, and returns the first.
    #[cold]
    fn restock(&self, spare: &SpareCells, most: impl FnOnce() -> usize) -> Option<CellRef> {
        if let Some(index) = self.batches.pop(|index| Some(&self.get(index)?.cell.next_chain)) {
            let first = self.get(index)?;
            spare.count.set(first.cell.words[0].load(Relaxed) as u32);
            return Some(first);
        }
        let most = most().min(MOST_CELLS) as u32;
        let grow = |used: u32| {
            let has_room = used < most && self.pages[used as usize / CELLS_PER_PAGE].map().is_some();
            has_room.then_some(used + 1)
        };
        let index = self.used.fetch_update(AcqRel, Acquire, grow).ok()?;
        spare.count.set(1);
        self.get(index)
    }

    #[inline(always)]
    pub fn free_chain(&self, first: CellRef, spare: &SpareCells) {
        let mut next = Some(first);
        while let Some(freed) = next {
            next = self.follow(&freed.cell.next);
            if spare.count.get() == SPARE_CELLS {
                self.share(spare);
            }
            freed.cell.next.store(spare.first.get(), Relaxed);
            spare.first.set(freed.link());
            spare.count.set(spare.count.get() + 1);
        }
    }

    /// Moves a thread's spare cells to the shared stack, where any thread can take them.
    #[cold]
    pub fn share(&self, spare: &SpareCells) {
        let Some(first) = spare.first.take().checked_sub(1).and_then(|index| self.get(index)) else { return };
        first.cell.words[0].store(spare.count.take().into(), Relaxed);
        self.batches.push(first.index, &first.cell.next_chain);
    }
}

/// Writes a chain, taking cells as it needs them.
pub struct ChainSink<'a, Most> {
    cells: &'a Cells,
    spare: &'a SpareCells,
    most: Most,
    last: CellRef,
    room: slice::Iter<'static, AtomicU64>,
    /// Set once a word has found no cell. That word and all after it are lost.
    pub is_full: bool,
}

impl<'a, Most: Fn() -> usize> ChainSink<'a, Most> {
    /// Starts at word `offset` of the chain's first cell.
    #[inline(always)]
    pub fn new(cells: &'a Cells, spare: &'a SpareCells, most: Most, first: CellRef, offset: usize) -> Self {
        Self { cells, spare, most, last: first, room: first.cell.words[offset..].iter(), is_full: false }
    }

    #[inline]
    fn push_to_new_cell(&mut self, word: u64) {
        let taken = if self.is_full { None } else { self.cells.take(self.spare, &self.most) };
        let Some(taken) = taken else {
            self.is_full = true;
            return;
        };
        self.last.cell.next.store(taken.link(), Relaxed);
        self.last = taken;
        taken.cell.words[0].store(word, Relaxed);
        self.room = taken.cell.words[1..].iter();
    }
}

impl<Most: Fn() -> usize> Sink for ChainSink<'_, Most> {
    #[inline(always)]
    fn push(&mut self, word: u64) {
        match self.room.next() {
            Some(place) => place.store(word, Relaxed),
            None => self.push_to_new_cell(word),
        }
    }
}

/// Reads a chain. Past its end it gives zeros.
#[derive(Clone)]
pub struct ChainReader<'a> {
    cells: &'a Cells,
    current: CellRef,
    offset: usize,
}

impl<'a> ChainReader<'a> {
    #[inline(always)]
    pub fn new(cells: &'a Cells, first: CellRef, offset: usize) -> Self {
        Self { cells, current: first, offset }
    }

    #[inline(always)]
    pub fn copy_to(&mut self, destination: &[AtomicU64]) {
        let Some(in_this_cell) = self.current.cell.words.get(self.offset..self.offset + destination.len()) else {
            for to in destination {
                to.store(self.word(), Relaxed);
            }
            return;
        };
        for (to, from) in destination.iter().zip(in_this_cell) {
            to.store(from.load(Relaxed), Relaxed);
        }
        self.offset += destination.len();
    }

    #[inline(always)]
    pub fn word(&mut self) -> u64 {
        if self.offset == CELL_WORDS {
            let Some(next) = self.cells.follow(&self.current.cell.next) else { return 0 };
            self.current = next;
            self.offset = 0;
        }
        self.offset += 1;
        self.current.cell.words[self.offset - 1].load(Relaxed)
    }
}
