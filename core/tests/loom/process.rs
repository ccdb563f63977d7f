//! A process in small: a recorder, threads that write through the real paths, and checks of what they leave.

use std::sync::Arc;

use loom::thread::{self, JoinHandle};

use crate::args::ArgValue;
use crate::buffer::scopes::{self, Scope};
use crate::buffer::spans::Spans;
use crate::buffer::{
    BLOCK_BYTES, CaptureId, Chunk, EntryId, Filter, Limits, Listing, NewSite, Recorder, Request, Reuse, SiteEntry,
    Size, ThreadState,
};
use crate::format::{Key, Kind, Naming, SiteText, Stored, records};
use crate::platform::{self, AtomicU64, Zeroed};

pub fn model(preemptions: usize, scenario: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.max_branches = 20_000;
    // A recorder is too large for the stack of loom's first thread.
    builder.check(move || thread::Builder::new().stack_size(1 << 16).spawn(scenario).unwrap().join().unwrap());
}

#[derive(Clone)]
pub struct Process {
    pub recorder: Arc<Recorder>,
}

impl Process {
    pub fn new() -> Self {
        Self { recorder: Arc::new(Recorder::zeroed()) }
    }

    /// Its events have one value.
    pub fn site(&self, kind: Kind) -> SiteEntry {
        let text = SiteText { name: "", module: "", file: "", function: "", keys: &[Key::Arg("")] };
        self.recorder.add_site(&NewSite { kind, naming: Naming::Chosen, level: 1, line: 0, text, sibling: 0 }).unwrap()
    }

    pub fn start(&self, chunks: usize) -> CaptureId {
        self.start_with(Limits { bytes: chunks * BLOCK_BYTES, reuse: Reuse::Never })
    }

    pub fn start_ring(&self, chunks: usize) -> CaptureId {
        self.start_with(Limits { bytes: chunks * BLOCK_BYTES, reuse: Reuse::Ring })
    }

    pub fn start_drained(&self, chunks: usize) -> CaptureId {
        self.start_with(Limits { bytes: chunks * BLOCK_BYTES, reuse: Reuse::Drained })
    }

    fn start_with(&self, limits: Limits) -> CaptureId {
        let slot = self.recorder.take_slot().unwrap();
        self.recorder.start(slot, limits, &Filter { level: 1, modules: Vec::new() })
    }

    /// A chunk for the caller to write words into by hand.
    pub fn take(&self, capture: CaptureId, size: Size) -> Option<Chunk> {
        let request = Request { capture: capture.number, size, words: 0, now: platform::anchor() };
        let arena = self.recorder.arena(capture.slot);
        arena.inherit(request).or_else(|| arena.take(request))
    }

    pub fn copy(&self, capture: CaptureId) -> Vec<Vec<AtomicU64>> {
        let mut chunks = Vec::new();
        for chunk in self.recorder.arena(capture.slot).chunks_of(capture.number).filter(|chunk| chunk.used() > 0) {
            let mut copy = Vec::new();
            chunk.copy(capture.number, &mut copy);
            chunks.push(copy);
        }
        chunks
    }

    pub fn release(&self, capture: CaptureId) {
        let thread = self.thread(9);
        self.recorder.release(capture.slot, &thread.state, 0);
        thread.retire();
    }

    pub fn thread(&self, serial: u32) -> Thread {
        let state = ThreadState::new();
        state.set_ids(serial, 0);
        Thread { recorder: Arc::clone(&self.recorder), state }
    }
}

pub struct Thread {
    recorder: Arc<Recorder>,
    state: ThreadState,
}

impl Thread {
    pub fn begin(&self, site: SiteEntry, id: u64) -> Option<Scope> {
        let site = site.admitted();
        let values = [ArgValue::Uint(id)];
        scopes::try_begin(&self.recorder, &self.state, site, &&values[..], None)
            .or_else(|| scopes::begin(&self.recorder, &self.state, site, &values))
    }

    pub fn end(&self, scope: Scope) {
        scopes::end(&self.recorder, scope, platform::ticks());
    }

    pub fn scopes(&self, site: SiteEntry, ids: impl IntoIterator<Item = u64>) {
        for id in ids {
            if let Some(scope) = self.begin(site, id) {
                self.end(scope);
            }
        }
    }

    pub fn table(&self, listing: Listing) -> Spans<'_> {
        Spans { recorder: &self.recorder, thread: &self.state, listing }
    }

    pub fn begin_in(&self, listing: Listing, site: SiteEntry, id: u64) -> EntryId {
        self.table(listing).begin(site.admitted(), &(ArgValue::Uint(id), ()))
    }

    pub fn retire(&self) {
        self.recorder.retire(&self.state);
    }

    pub fn spawn<T: Send + 'static>(self, work: impl FnOnce(&Self) -> T + Send + 'static) -> JoinHandle<T> {
        thread::Builder::new().stack_size(1 << 16).spawn(move || work(&self)).unwrap()
    }
}

/// The value of each event among these records, having checked that each is whole.
pub fn ids_in(words: &[AtomicU64]) -> Vec<u64> {
    let mut ids = Vec::new();
    let mut words_read = 0;
    for record in records(words) {
        words_read += record.words.len();
        if record.kind().is_event() {
            let Stored::Uint(id @ 1..) = record.values(1).read() else { panic!("an event without its value") };
            assert!(record.end().is_none_or(|end| end >= record.start()), "another event's end");
            ids.push(id);
        }
    }
    assert_eq!(words_read, words.len(), "published words that are not records");
    ids
}

/// As `ids_in`, ascending.
pub fn ids(chunks: &[impl AsRef<[AtomicU64]>]) -> Vec<u64> {
    let mut ids = Vec::new();
    for chunk in chunks.iter().map(AsRef::as_ref) {
        assert!(records(chunk).next().is_none_or(|lead| lead.kind() == Kind::Thread), "a chunk says whose it is");
        ids.extend(ids_in(chunk));
    }
    ids.sort_unstable();
    ids
}
