//! Starting a capture, and ending it.

use std::time::SystemTime;

use crate::buffer::{Admitted, CELL_BYTES, CaptureId, Chunk, Filter, Held, Limits, Reuse, Ticket};
use crate::format::Anchor;
use crate::local::{self, RECORDER};
use crate::platform::AtomicU64;
use crate::system::clock;

/// By slot: how much stays resident after a capture, which spares the next one its page faults. The second slot is
/// where captures go beside a flight recorder.
const RETAINED_BYTES: [usize; 2] = [128 << 20, 64 << 20];

/// One of the places for a capture. Dropping it ends the capture that is in it, and frees its chunks.
pub struct Slot {
    index: usize,
    retains_memory: bool,
}

impl Slot {
    /// `None` if `MOST_CAPTURES` are taken.
    pub fn take() -> Option<Self> {
        Some(Self { index: RECORDER.take_slot()?, retains_memory: true })
    }

    pub fn index(&self) -> usize {
        self.index
    }

    /// Keeps no memory for the next capture.
    pub fn retain_nothing(&mut self) {
        self.retains_memory = false;
    }
}

fn retained_bytes(slot: usize, is_wanted: bool) -> usize {
    RETAINED_BYTES.get(slot).copied().filter(|_| is_wanted).unwrap_or(0)
}

impl Drop for Slot {
    fn drop(&mut self) {
        RECORDER.stop_new_events(self.index);
        RECORDER.stop_records(self.index);
        // Shared blocks have no pages of their own to keep.
        let retained = retained_bytes(self.index, self.retains_memory && !RECORDER.arena(self.index).is_drained());
        local::with_thread(|thread| RECORDER.release(self.index, thread, retained));
    }
}

/// The moment from which a capture's times count.
#[derive(Clone, Copy)]
pub struct Start {
    pub anchor: Anchor,
    pub unix_ns: u64,
}

impl Start {
    pub fn now() -> Self {
        clock::calibrate();
        let anchor = clock::anchor();
        Self { anchor, unix_ns: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64 }
    }
}

/// A way to look into a capture without owning it.
#[derive(Clone, Copy)]
pub struct Window {
    pub(crate) id: CaptureId,
    pub start: Start,
}

impl Window {
    /// Starts a capture in the caller's `Slot`. In the child of a `fork`, it takes the place of the parent's.
    pub fn open(slot: usize, limits: Limits, filter: &Filter, start: Start) -> Self {
        RECORDER.stop_records(slot);
        // Threads have let go of more of the last capture's chunks by now.
        RECORDER.arena(slot).sweep(retained_bytes(slot, limits.reuse != Reuse::Drained));
        Self { id: RECORDER.start(slot, limits, filter), start }
    }

    /// Ends recording. The chunks are read in place, and hold their records until the `Slot` is dropped.
    pub fn stop(self) -> Held {
        RECORDER.stop(self.id)
    }

    /// No other capture has it.
    pub fn number(self) -> u32 {
        self.id.number
    }

    pub fn is_running(self) -> bool {
        RECORDER.running(self.id.slot) == self.id.number
    }

    /// The records of the spans that are open now. `None` if the capture has ended.
    pub fn open_spans(self) -> Option<Vec<AtomicU64>> {
        let open_spans = RECORDER.open_spans(self.id);
        self.is_running().then_some(open_spans)
    }

    /// No more than this were ever open at once.
    pub fn most_open_spans(self) -> usize {
        RECORDER.table_cells()
    }

    /// What the capture's chunks take, and the tables that all captures share.
    pub fn held_bytes(self) -> HeldBytes {
        let chunks = RECORDER.arena(self.id.slot).chunks_of(self.id.number).map(Chunk::bytes).sum();
        HeldBytes { chunks, tables: RECORDER.table_cells() * CELL_BYTES + crate::heap::table_bytes() }
    }
}

pub struct HeldBytes {
    pub chunks: usize,
    pub tables: usize,
}

/// The captures that an event went to.
#[derive(Clone, Copy)]
pub struct Recipients(Ticket);

impl Recipients {
    /// For a site that has just been admitted.
    #[inline]
    pub fn of(site: Admitted) -> Self {
        Self(RECORDER.ticket(site.audience))
    }

    /// Whether any of them is still running.
    #[inline]
    pub fn are_running(self) -> bool {
        !RECORDER.still_running(self.0).is_empty()
    }
}
