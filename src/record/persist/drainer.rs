//! Saves a capture's full chunks and gives them back, and once a second saves all the rest as it is.

use std::cmp::Reverse;
use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;
use traceme_core::__runtime::{BLOCK_BYTES, ListedChunk, Losses, Window, anchor, records, sites_version, used_sites};

use super::claim::Claim;
use super::disk::{Disk, DiskLosses};
use super::io::{Storage, plain};
use super::layout::{self, Contents, Progress, Status};
use super::live::Live;
use super::readings::ReadingsWriter;
use super::room::Room;
use super::select::{Catalogue, KnownSites, Selection};
use super::stored::Index;
use super::summary::Summary;
use crate::host::{Latch, Sandbox, Work};
use crate::record::recording::{Chunks, Recording};
use crate::record::states::StateView;
use crate::trace::files::policy::Policy;

/// The sleep between rounds, unless woken. A dead process's open scopes are cut at most this long before its death.
const PAUSE: Duration = Duration::from_millis(50);
const FIRST_FULL_ROUND: Duration = Duration::from_millis(100);
const BETWEEN_FULL_ROUNDS: Duration = Duration::from_secs(1);
/// A cut that the quick check misses is found within this many full rounds.
const FULL_ROUNDS_PER_REPAIR: u32 = 30;

/// How many blocks to prepare at the start. Making a block takes longer than saving one, so a burst would outrun it.
const STOCKED_BLOCKS: usize = 64;

/// What the drainer knows and the capture's owner needs.
#[derive(Clone, Copy, Default)]
pub struct DiskReport {
    /// The events lost from the disk, to be added to the capture's own losses.
    pub losses: DiskLosses,
    pub error: i32,
    pub is_at_limit: bool,
}

/// How a process that calls `exit` has all of its events saved.
pub struct Exit {
    pub is_asked_for: AtomicBool,
    pub done: Latch<()>,
}

impl Exit {
    pub fn new() -> Self {
        Self { is_asked_for: AtomicBool::new(false), done: Latch::new() }
    }
}

pub struct Parts {
    pub window: Window,
    pub states: StateView,
    pub claim: Claim,
    pub disk: Disk,
    pub live: Option<Live>,
    pub room: Room,
    pub exit: Arc<Exit>,
}

pub struct Drainer {
    window: Window,
    states: StateView,
    readings: ReadingsWriter,
    pub claim: Claim,
    disk: Disk,
    live: Option<Live>,
    room: Room,
    exit: Arc<Exit>,
    sandbox: Sandbox,
    memory_limit: usize,
    progress: Progress,
    has_private_chunks: bool,
    /// The offset of a scope that was open, by chunk index. The chunk is not scanned again until that scope ends.
    open_scopes: HashMap<u32, usize>,
    saved_sites: Option<usize>,
    next_full_round: Instant,
    full_rounds: u32,
    report: DiskReport,
}

/// How a pass over the chunks went.
#[derive(Default)]
struct Pass {
    has_drained: bool,
    has_failed: bool,
}

impl Work for Drainer {
    fn round(&mut self) -> Duration {
        self.reopen_if_closed();
        if self.exit.is_asked_for.swap(false, Relaxed) {
            self.save_before_exit();
            self.exit.done.open(());
        }
        if self.progress == Progress::Finished {
            return Duration::MAX;
        }
        let is_full_round = Instant::now() >= self.next_full_round;
        let pass = self.save_chunks(is_full_round);
        self.write_status(is_full_round);
        if pass.has_drained || self.exit.is_asked_for.load(Relaxed) { Duration::ZERO } else { PAUSE }
    }
}

impl Drainer {
    pub fn new(Parts { window, states, claim, disk, live, room, exit }: Parts, memory_limit: usize) -> Self {
        let drainer = Self {
            window,
            states,
            readings: ReadingsWriter::default(),
            claim,
            disk,
            has_private_chunks: live.is_none() && cfg!(linux),
            live,
            room,
            exit,
            sandbox: Sandbox::now(),
            memory_limit,
            progress: Progress::Recording,
            open_scopes: HashMap::default(),
            saved_sites: None,
            next_full_round: Instant::now() + FIRST_FULL_ROUND,
            full_rounds: 0,
            report: DiskReport::default(),
        };
        // A process that dies at once must say that it had no shared memory.
        drainer.write_status(drainer.has_private_chunks);
        drainer.stock();
        drainer
    }

    /// Where this thread shares the program's descriptors, the program may close them.
    pub fn reopen_if_closed(&mut self) {
        if self.disk.file().is_ok() || self.sandbox.is_stricter_now() {
            return;
        }
        // Its lock is gone too, so another process would take it for a dead one's.
        self.has_private_chunks |= self.live.is_some();
        self.remove_live_part();
        if self.claim.reopen(self.disk.header()) {
            self.disk.set_file(Rc::clone(&self.claim.file));
            self.report.error = 0;
        }
    }

    pub fn report(&self) -> DiskReport {
        DiskReport { losses: self.disk.losses, ..self.report }
    }

    fn save_chunks(&mut self, is_full_round: bool) -> Pass {
        if is_full_round {
            self.next_full_round = Instant::now() + BETWEEN_FULL_ROUNDS;
            self.full_rounds += 1;
            self.room.renew(&mut self.disk);
        }
        let is_repair_due = is_full_round && self.full_rounds.is_multiple_of(FULL_ROUNDS_PER_REPAIR);
        if is_repair_due || self.disk.seems_cut() {
            self.repair();
        }
        let mut chunks: Vec<_> = self.window.chunks().collect();
        self.has_private_chunks |= chunks.iter().any(|chunk| !chunk.is_shared());
        self.room.renew_if_grown(&mut self.disk);
        chunks.retain(|chunk| is_full_round || self.is_worth_draining(chunk));
        // Save the oldest first, so that a file that fills or wraps has no holes.
        chunks.sort_by_cached_key(|chunk| records(chunk.words).next().map(|lead| lead.steady_ns()));
        let mut pass = Pass::default();
        for chunk in chunks {
            match self.save(chunk, is_full_round) {
                Ok(is_drained) => pass.has_drained |= is_drained,
                Err(error) => {
                    self.note_failure(&error);
                    pass.has_failed = true;
                    // Those that are on the disk already may still be brought up to date.
                    if !is_full_round {
                        break;
                    }
                }
            }
        }
        if is_full_round && let Some(moment) = Recording::without_chunks(self.window, anchor()) {
            pass.has_failed |= self.save_open_spans(&moment).is_err();
            self.save_readings(false);
        }
        pass
    }

    /// Prepares empty chunks, using at most half of the memory and shared memory that the capture may have now.
    fn stock(&self) {
        let usage = &self.room.usage;
        let allowance = usage.most_bytes.load(Relaxed).saturating_sub(usage.bytes.load(Relaxed));
        let bytes = self.memory_limit.min(allowance.try_into().unwrap_or(usize::MAX));
        self.window.stock_chunks(STOCKED_BLOCKS.min(bytes / BLOCK_BYTES / 2));
    }

    fn write_status(&self, is_for_disk_too: bool) {
        let status = Status { at: anchor(), ..self.status(self.window.losses()) };
        if let Some(live) = &self.live {
            live.write_status(&status);
        }
        if is_for_disk_too {
            let _ = self.disk.write_status(&status);
            // Other machines go by this time. On a network file system a write alone may not change it for long.
            let _ = self.disk.file().and_then(|file| file.set_modified(SystemTime::now()));
        }
    }

    /// Saves everything at `exit`. Recording goes on, as other threads and later handlers may still stop the capture.
    fn save_before_exit(&mut self) {
        if self.progress != Progress::Recording || self.save_chunks(true).has_failed {
            return;
        }
        self.save_readings(true);
        self.progress = Progress::Recovered;
        self.write_status(true);
        self.remove_live_part();
    }

    fn remove_live_part(&mut self) {
        if let Some(live) = self.live.take() {
            live.remove();
        }
    }

    /// Saves what the disk lacks, and marks the file as finished. The capture must have stopped.
    pub fn finish(&mut self, recording: &Recording, is_temporary: bool) {
        self.repair();
        // If this fails, a reader uses the last list, and the spans that it sees begin.
        let _ = self.save_open_spans(recording);
        let summarise = |chunk| Some((Summary::of(chunk, recording.nominal_ns_per_tick)?, chunk));
        let mut chunks: Vec<_> = recording.chunks.iter().filter_map(summarise).collect();
        // Write the most wanted chunks first, as not all may fit.
        if self.disk.wraps() {
            chunks.sort_by_key(|(summary, _)| Reverse(summary.times.latest_ns));
        } else {
            chunks.sort_by_key(|(summary, _)| summary.times.begun_ns);
        }
        let mut losses = recording.losses.clone();
        for (summary, chunk) in chunks {
            if let Err(error) = self.write(&summary, &plain(chunk)) {
                self.note_failure(&error);
                self.count_as_unsaved(&summary, &mut losses);
            }
        }
        self.save_readings(true);
        self.progress = Progress::Finished;
        let _ = self.disk.write_status(&Status { at: recording.until, ..self.status(losses) });
        if !is_temporary && let Ok(file) = self.disk.file() {
            // A failure leaves the file as it was, for any process to read.
            let _ = Policy::PrivateAndSynced.sync_file(file);
            let _ = Policy::PrivateAndSynced.sync_name(&self.claim.names.recording);
            let _ = file.unlock();
        }
        self.remove_live_part();
    }

    /// Replaces the recording's chunks, which are those in memory, with a selection from both memory and the disk.
    pub fn add_drained_chunks(&self, recording: &mut Recording, selection: &Selection) {
        let in_memory: Chunks = std::mem::take(&mut recording.chunks);
        self.disk.losses.add_to(&mut recording.losses);
        let nothing: &[u8] = &[];
        let file: &dyn Storage = match self.disk.file() {
            Ok(file) => file,
            Err(_) => {
                recording.losses.dropped += self.disk.drained_events();
                &nothing
            }
        };
        let index = Index::read(file).unwrap_or_default();
        let mut catalogue = Catalogue::new(&in_memory, file, &index, recording.nominal_ns_per_tick);
        catalogue.forget_those_begun_after(recording.until.steady_ns);
        catalogue.select(recording, selection, &KnownSites::of(used_sites()));
    }

    fn count_as_unsaved(&self, summary: &Summary, losses: &mut Losses) {
        let events = u64::from(summary.events.saturating_sub(self.disk.events_of(Contents::Chunk(summary.owner))));
        if self.disk.wraps() {
            losses.overwritten += events;
            losses.horizon = losses.horizon.max(Some(summary.times.written_ns));
        } else {
            losses.dropped += events;
            losses.add_refusal(summary.times.begun_ns..=u64::MAX);
        }
    }

    fn repair(&mut self) {
        self.saved_sites = None;
        if let Err(error) = self.disk.repair() {
            self.note_failure(&error);
        }
    }

    fn is_worth_draining(&self, chunk: &ListedChunk) -> bool {
        let is_still_open = |offset: &usize| {
            let scope = records(chunk.words.get(*offset..).unwrap_or_default()).next();
            scope.is_some_and(|scope| scope.end().is_none())
        };
        chunk.is_full() && !self.open_scopes.get(&chunk.index()).is_some_and(is_still_open)
    }

    /// Writes a chunk to the disk. Returns whether it was also given back for reuse, being full with no open scope.
    fn save(&mut self, chunk: ListedChunk, even_if_open: bool) -> io::Result<bool> {
        // Summarised first: a scope that has ended by then is sure to have its end in the copy.
        let Some(summary) = Summary::of(chunk.words, self.disk.header().nominal_ns_per_tick) else { return Ok(false) };
        match summary.open_scope {
            Some(offset) => self.open_scopes.insert(chunk.index(), offset),
            None => self.open_scopes.remove(&chunk.index()),
        };
        if summary.open_scope.is_some() && !even_if_open {
            return Ok(false);
        }
        self.write(&summary, &plain(chunk.words))?;
        let is_drained = summary.open_scope.is_none() && chunk.is_full() && chunk.give_back();
        if is_drained {
            self.disk.note_drained(Contents::Chunk(summary.owner));
        }
        Ok(is_drained)
    }

    fn write(&mut self, summary: &Summary, words: &[u64]) -> io::Result<()> {
        self.room.renew_if_grown(&mut self.disk);
        self.save_sites()?;
        self.disk.write(Contents::Chunk(summary.owner), words, summary.times, summary.events)
    }

    /// Writes the site table if it has changed. Call it before writing any record that may refer to it.
    fn save_sites(&mut self) -> io::Result<()> {
        let version = sites_version();
        if self.saved_sites != Some(version) {
            self.disk.write_sites(&plain(used_sites()))?;
            self.saved_sites = Some(version);
        }
        Ok(())
    }

    fn save_open_spans(&mut self, moment: &Recording) -> io::Result<()> {
        self.save_sites()?;
        self.disk.write_open_spans(&plain(&moment.open_spans), moment.until.steady_ns)
    }

    fn save_readings(&mut self, is_last: bool) {
        if let Some(unsaved) = self.states.take_unsaved(is_last) {
            // If this fails, a reader says that the threads' states are unknown.
            let _ = self.readings.save(&mut self.disk, &unsaved);
        }
    }

    fn note_failure(&mut self, error: &io::Error) {
        if let Some(code) = error.raw_os_error() {
            self.report.error = code;
            if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) {
                self.disk.stop_growing();
            }
        } else if !self.disk.wraps() {
            // What is on the disk counts towards the memory limit from now on, or the capture would hold both.
            self.report.is_at_limit = true;
            let on_disk = self.disk.length().try_into().unwrap_or(usize::MAX);
            self.window.lower_limit(self.memory_limit.saturating_sub(on_disk));
        }
    }

    /// Builds the file's status, adding the disk's losses to the capture's `losses`.
    fn status(&self, mut losses: Losses) -> Status {
        self.disk.losses.add_to(&mut losses);
        let lacks_sites = self.live.is_some() && self.room.usage.lacks_sites.load(Relaxed);
        Status {
            progress: self.progress,
            losses,
            slots: layout::slots_in(self.disk.length()),
            disk_error: self.report.error,
            has_private_chunks: self.progress == Progress::Recording && (self.has_private_chunks || lacks_sites),
            ..Status::default()
        }
    }
}
