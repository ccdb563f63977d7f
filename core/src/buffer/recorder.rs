//! Everything that threads share: the sites, the tables of what is open, and a slot for each capture.
//!
//! Each capture has an arena of its own, and an event is written to every capture that wants its site. So no capture
//! can use up another's memory or push out its history.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use super::arena::{Arena, Limits};
use super::audience::{Audience, Ticket};
use super::filter::{Filter, StoredFilter};
use super::sites::{NewSite, SiteEntry, SiteTable};
use super::table::{Phase, Table};
use super::thread_state::{TABLES, ThreadState};
use super::writer::Room;
use crate::format::{Kind, Losses, append_words, site_word};
use crate::platform::{self, AtomicBool, AtomicU8, AtomicU32, AtomicU64, MOST_CAPTURES, zeroed_struct};

/// The tables of what is open. Each has its own limit, so that a leak of one sort cannot crowd out the others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    /// Spans and tasks. They are listed only while a capture wants them.
    Spans,
    Activities,
    /// Jobs that wait in a pool's queue. They go to no capture.
    Jobs,
}

/// Names one capture, and no later one in its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CaptureId {
    pub slot: usize,
    /// The capture's serial number, which is never 0.
    pub number: u32,
}

/// What one capture holds.
pub struct Held {
    pub chunks: Vec<&'static [AtomicU64]>,
    pub open_spans: Vec<AtomicU64>,
    pub losses: Losses,
}

zeroed_struct! {
    /// The flags that every scope on every thread reads, kept apart from anything that is written often.
    #[repr(align(128))]
    struct Switches {
        /// In the low byte, the highest level that any capture wants of any site. The rest counts updates.
        level: AtomicU32,
        /// The number of the latest capture.
        generation: AtomicU32,
        /// Set for good by the first block of a counting allocator.
        counts_allocations: AtomicBool,
        /// For each slot, the number of the capture that takes records, or 0.
        running: [AtomicU32; MOST_CAPTURES],
    }
}

zeroed_struct! {
    struct Slot {
        is_taken: AtomicBool,
        /// The highest level in its filter while the capture wants new events, and otherwise 0.
        level: AtomicU8,
        filter: StoredFilter,
        arena: Arena,
    }
}

zeroed_struct! {
    pub struct Recorder {
        switches: Switches,
        pub sites: SiteTable,
        /// Counts changes to what captures want, so that whoever works something out from that can tell it is stale.
        changes: AtomicU64,
        slots: [Slot; MOST_CAPTURES],
        tables: [Table; TABLES],
    }
}

impl Recorder {
    #[inline(always)]
    pub fn level(&self) -> u8 {
        self.switches.level.load(Relaxed) as u8
    }

    #[inline(always)]
    pub fn generation(&self) -> u32 {
        self.switches.generation.load(Relaxed)
    }

    #[inline(always)]
    pub fn counts_allocations(&self) -> bool {
        self.switches.counts_allocations.load(Relaxed)
    }

    pub fn begin_counting_allocations(&self) {
        // A store each time would take the cache line from every scope.
        if !self.counts_allocations() {
            self.switches.counts_allocations.store(true, Relaxed);
        }
    }

    #[inline(always)]
    pub fn running(&self, slot: usize) -> u32 {
        // Pairs with `start`: a thread that sees the number sees the arena made ready for it.
        self.switches.running[slot % MOST_CAPTURES].load(Acquire)
    }

    #[inline(always)]
    pub fn arena(&self, slot: usize) -> &Arena {
        &self.slots[slot % MOST_CAPTURES].arena
    }

    #[inline(always)]
    pub fn table(&self, listing: Listing) -> &Table {
        &self.tables[listing as usize]
    }

    /// Makes a ticket for `audience`, which must just have been read from a site.
    #[inline(always)]
    pub fn ticket(&self, audience: Audience) -> Ticket {
        Ticket { audience, generation: self.generation() }
    }

    /// The ticket's captures that still take records.
    #[inline]
    pub fn still_running(&self, ticket: Ticket) -> Audience {
        let mut running = Audience::NOBODY;
        for slot in ticket.audience.slots() {
            if ticket.names(slot, self.running(slot)) {
                running = running.with(Audience::only(slot));
            }
        }
        running
    }

    /// Reserves room in the thread's chunk for the capture in `slot`, or in a new chunk. If there is none, the error is
    /// the number of the capture that refused, or 0 if none is running.
    #[inline(always)]
    pub(super) fn reserve(&self, thread: &ThreadState, slot: usize, words: usize) -> Result<Room, u32> {
        let capture = self.running(slot);
        let writer = &thread.writers[slot % MOST_CAPTURES];
        if let Some(room) = writer.reserve(capture, words) {
            return Ok(room);
        }
        if capture == 0 {
            return Err(0);
        }
        writer.roll_over(self.arena(slot), capture, words, &thread.identity).ok_or(capture)
    }

    /// Takes back what a thread holds, as it is ending.
    pub fn retire(&self, thread: &ThreadState) {
        for (writer, slot) in thread.writers.iter().zip(&self.slots) {
            writer.retire(&slot.arena);
        }
        for (spare, table) in thread.spare_cells.iter().zip(&self.tables) {
            table.cells.share(spare);
        }
        thread.open_scopes.release();
    }

    /// Writes a retired thread's final system name to each capture that it recorded in.
    pub fn close_segments(&self, thread: &ThreadState, system_name: &str) {
        let identity = thread.identity.closing(system_name);
        for (slot, writer) in thread.writers.iter().enumerate() {
            let capture = self.running(slot);
            if writer.is_in(capture) {
                writer.roll_over(self.arena(slot), capture, 0, &identity);
                writer.retire(self.arena(slot));
            }
        }
    }

    /// Adds a site and sets its audience. If the table is full, returns `None` and counts the event as dropped.
    pub fn add_site(&self, site: &NewSite) -> Option<SiteEntry> {
        let Some(entry) = self.sites.add(site) else {
            self.count_dropped_everywhere(site.level);
            return None;
        };
        self.until_settled(|| {
            let mut audience = Audience::NOBODY;
            for slot in 0..MOST_CAPTURES {
                if self.wants(slot, entry) {
                    self.share_site(slot, entry);
                    audience = audience.with(Audience::only(slot));
                }
            }
            entry.word(site_word::AUDIENCE).swap(audience.0, SeqCst);
        });
        Some(entry)
    }

    /// Copies a site to a drained capture's shared memory. It must precede the site's records, as the process may die.
    fn share_site(&self, slot: usize, site: SiteEntry) {
        if self.arena(slot).is_drained() {
            platform::share_site(slot, site.id(), self.sites.words_of(site));
        }
    }

    /// Detaches from the parent's captures. Call it in a forked child, on its one thread. Drained captures take no
    /// records until they are started again. It does not allocate.
    pub fn part_from_parent(&self, thread: &ThreadState) {
        for (index, (writer, slot)) in thread.writers.iter().zip(&self.slots).enumerate() {
            slot.arena.part_from_parent();
            writer.forget_chunk_if_abandoned();
            // Its next segment has its new id.
            writer.retire(&slot.arena);
            if slot.arena.is_drained() {
                self.stop_records(index);
            }
        }
    }

    fn count_dropped_everywhere(&self, level: u8) {
        for (index, slot) in self.slots.iter().enumerate() {
            if slot.level.load(Relaxed) >= level {
                slot.arena.loss_counts.count_event(self.running(index), 0);
            }
        }
    }

    fn wants(&self, slot: usize, site: SiteEntry) -> bool {
        let slot = &self.slots[slot];
        // An activity's level is for the watcher. A capture takes all that are watched.
        let level = if site.header().kind() == Kind::Activity { 1 } else { site.level() };
        slot.level.load(SeqCst) >= level && slot.filter.level_of(self.sites.read(site.id()).module) >= level
    }

    /// Runs `update` again for as long as captures start or stop during it.
    fn until_settled(&self, update: impl Fn()) {
        loop {
            let changes = self.changes.load(SeqCst);
            update();
            if self.changes.load(SeqCst) == changes {
                return;
            }
        }
    }

    /// Takes the lowest free slot, whose memory is the likeliest to be resident. `None` if all are taken.
    pub fn take_slot(&self) -> Option<usize> {
        self.slots.iter().position(|slot| !slot.is_taken.swap(true, Acquire))
    }

    fn next_number(&self) -> u32 {
        loop {
            let number = self.switches.generation.fetch_add(1, AcqRel).wrapping_add(1);
            if number != 0 {
                return number;
            }
        }
    }

    /// Starts a capture in `slot`. The caller must have taken the slot, and its arena must have been swept.
    pub fn start(&self, slot: usize, limits: Limits, filter: &Filter) -> CaptureId {
        let id = CaptureId { slot, number: self.next_number() };
        let slot = &self.slots[id.slot];
        slot.arena.open(id.slot, id.number, limits);
        slot.filter.store(filter);
        self.switches.running[id.slot].store(id.number, Release);
        slot.level.store(filter.highest_level(), SeqCst);
        self.changes.fetch_add(1, SeqCst);
        for site in self.sites.entries() {
            if self.wants(id.slot, site) {
                self.share_site(id.slot, site);
                site.word(site_word::AUDIENCE).fetch_or(Audience::only(id.slot).0, SeqCst);
            }
        }
        self.update_level();
        id
    }

    /// Ends recording. The chunks are read in place, and hold their records until the capture is released.
    pub fn stop(&self, id: CaptureId) -> Held {
        self.stop_new_events(id.slot);
        // A span that ends meanwhile is found in its table, or has reached a chunk by the time that it is not.
        let open_spans = self.open_spans(id);
        self.stop_records(id.slot);
        let arena = self.arena(id.slot);
        let chunks = arena.freeze(id.number);
        Held { chunks, open_spans, losses: arena.losses() }
    }

    /// No new event goes to the capture after this, but spans that end still do.
    pub fn stop_new_events(&self, slot: usize) {
        if self.slots[slot].level.swap(0, SeqCst) == 0 {
            return;
        }
        self.changes.fetch_add(1, SeqCst);
        self.update_level();
        for site in self.sites.entries() {
            site.word(site_word::AUDIENCE).fetch_and(!Audience::only(slot).0, SeqCst);
        }
    }

    /// Recomputes the global level. The counter makes a stale update fail, as it could switch a running capture off.
    fn update_level(&self) {
        let _ = self.switches.level.fetch_update(SeqCst, SeqCst, |word| {
            let highest = self.slots.iter().map(|slot| slot.level.load(SeqCst)).max().unwrap_or(0);
            let next_count = (word | u32::from(u8::MAX)).wrapping_add(1);
            Some(next_count | u32::from(highest))
        });
    }

    pub fn stop_records(&self, slot: usize) {
        self.switches.running[slot].store(0, Release);
    }

    /// The records of the capture's spans and activities that are in no chunk of it yet.
    pub fn open_spans(&self, id: CaptureId) -> Vec<AtomicU64> {
        let mut words = Vec::new();
        for listing in [Listing::Spans, Listing::Activities] {
            self.table(listing)
                .read(|ticket, _| ticket.names(id.slot, id.number), |entry| append_words(&entry.records, &mut words));
        }
        words
    }

    /// How many cells the tables have ever had in use at once, or more.
    pub fn table_cells(&self) -> usize {
        self.tables.iter().map(|table| table.cells.count()).sum()
    }

    /// Frees all that only the slot's stopped capture needed, and then the slot.
    pub fn release(&self, slot: usize, thread: &ThreadState, retained_bytes: usize) {
        self.arena(slot).sweep(retained_bytes);
        for listing in [Listing::Spans, Listing::Activities] {
            let spare = &thread.spare_cells[listing as usize];
            self.table(listing).reclaim(spare, |ticket, phase| {
                let is_watched = listing == Listing::Activities && phase == Phase::Open;
                !is_watched && self.still_running(ticket).is_empty()
            });
        }
        self.slots[slot].is_taken.store(false, Release);
    }
}
