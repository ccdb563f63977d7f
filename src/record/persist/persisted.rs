//! A capture's recording file, from the capture's start to its end. The file is the drainer's: the program's threads
//! ask that thread for what they need of it.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use traceme_core::__runtime::{Filter, Limits, Reuse, Start, Window, nominal_ns_per_tick, resident_bytes};

use super::claim::{Claim, Names};
use super::disk::Disk;
use super::drainer::{Drainer, Exit};
use super::layout::{Header, SMALLEST_FILE_BYTES, VERSION};
use super::live::{self, Live};
use super::machine::Machine;
use super::rescue::rescue_abandoned;
use super::room::Room;
use super::runs::{Destination, RunId, Runs};
use super::select::Selection;
use super::sharing::{self, Sharing};
use crate::host::thread::Descriptors;
use crate::host::{self, Worker};
use crate::record::memory;
use crate::record::recording::Recording;
use crate::record::states::StateView;
use crate::trace::files::{free_bytes, largest_file_bytes};
use crate::trace::model::Program;
use crate::{Error, Result};

/// By default, a recording takes at most the disk's free space divided by this.
const DEFAULT_DISK_SHARE: u64 = 10;
/// Under `ulimit -v`, the view of shared memory takes at most the remaining address space divided by this.
const VIEW_DIVISOR: usize = 8;
/// How long `exit` waits for the drainer, as a disk may hang. The last events then stay in shared memory.
const LONGEST_WAIT_AT_EXIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Settings {
    pub destination: Destination,
    /// The parent's run, if this process is the child of a `fork`.
    pub parents_run: Option<RunId>,
    pub program: Program,
    pub slot: usize,
    pub filter: Filter,
    pub memory_limit: usize,
    pub disk_limit: Option<u64>,
    pub wraps: bool,
    /// What the user calls the setting that bounds the recording.
    pub limit_name: &'static str,
    /// Whether the file is removed once the trace is saved, and so is not worth syncing.
    pub is_temporary: bool,
}

pub struct Persisted {
    drainer: Worker<Drainer>,
    window: Window,
    names: Names,
    settings: Settings,
    exit: Arc<Exit>,
}

impl Persisted {
    /// Makes the file, and starts the capture.
    pub fn start(settings: Settings, states: StateView) -> Result<Self> {
        let exit = Arc::new(Exit::new());
        let (for_thread, exit_for_thread) = (settings.clone(), Arc::clone(&exit));
        let make = move |_: &_| {
            let path = for_thread.destination.path().to_owned();
            begin(for_thread, states, exit_for_thread).map_err(|cause| Error::Write { path, cause })
        };
        let (drainer, (window, names)) = Worker::start("traceme-drainer", Descriptors::Own, make)?;
        Ok(Self { drainer, window, names, settings, exit })
    }

    /// Has the drainer do this. `None` if it has failed.
    fn ask<T: Send + 'static>(&self, task: impl FnOnce(&mut Drainer) -> T + Send + 'static) -> Option<T> {
        self.drainer.remote().ask(|drainer| {
            drainer.reopen_if_closed();
            task(drainer)
        })
    }

    pub fn window(&self) -> Window {
        self.window
    }

    pub fn run(&self) -> RunId {
        self.names.run.clone()
    }

    pub fn path(&self) -> &Path {
        &self.names.recording
    }

    /// The path that the recording has claimed for its trace. `None` if it has lost that claim.
    pub fn claimed_trace(&self) -> Option<PathBuf> {
        let has_its_name = self.ask(|drainer| drainer.claim.has_its_name())?;
        has_its_name.then(|| self.names.trace.clone())
    }

    pub fn remove_recording(&self) {
        self.ask(|drainer| drainer.claim.remove());
    }

    pub fn has_disk_limit(&self) -> bool {
        self.settings.disk_limit.is_some()
    }

    /// Why events were dropped, if it was not for the memory limit.
    pub fn dropped_because(&self) -> Option<String> {
        let report = self.ask(|drainer| drainer.report())?;
        if report.losses.destroyed > 0 {
            Some("as the recording's file was cut short".into())
        } else if report.error != 0 {
            Some(format!("as the recording could not be written: {}", io::Error::from_raw_os_error(report.error)))
        } else if report.is_at_limit && self.has_disk_limit() {
            Some(format!("at the disk limit; raise {}", self.settings.limit_name))
        } else {
            None
        }
    }

    /// Saves what the disk lacks of the final recording, and ends draining. The capture must have stopped.
    pub fn finish(&self, recording: Recording) -> Recording {
        sharing::publish(self.settings.slot, None);
        let is_temporary = self.settings.is_temporary;
        let finish = move |drainer: &mut Drainer| {
            drainer.finish(&recording, is_temporary);
            recording
        };
        self.ask(finish).unwrap_or_else(|| Recording::stop(self.window))
    }

    /// Replaces the recording's chunks, which are those in memory, with a selection from both memory and the disk. The
    /// drainer overwrites nothing meanwhile. `None` if the drainer has failed.
    pub fn add_drained_chunks(&self, mut recording: Recording, selection: Selection) -> Option<Recording> {
        self.ask(move |drainer| {
            drainer.add_drained_chunks(&mut recording, &selection);
            recording
        })
    }

    /// Has the drainer save what is only in shared memory. It does not allocate, as a signal handler may call `exit`.
    pub fn save_before_exit(&self) {
        self.exit.is_asked_for.store(true, Relaxed);
        self.drainer.remote().wake();
        self.exit.done.wait(LONGEST_WAIT_AT_EXIT);
    }
}

/// Creates the recording's files and starts the capture. It runs on the drainer's thread.
fn begin(settings: Settings, states: StateView, exit: Arc<Exit>) -> io::Result<(Drainer, (Window, Names))> {
    if largest_file_bytes() < SMALLEST_FILE_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let machine = Machine::own();
    let runs = Runs::at(&settings.destination, &machine);
    rescue_abandoned(&runs);
    let join = runs.to_join(settings.parents_run.as_ref());
    runs.prune(join.as_ref());

    let start = Start::now();
    let mut header = Header {
        version: VERSION,
        // Hash the process id and the time, as a child has its parent's random keys.
        id: RandomState::new().hash_one((host::process_id(), start.unix_ns)),
        process_id: host::process_id(),
        started: start.anchor,
        started_unix_ns: start.unix_ns,
        run_unix_ns: start.unix_ns,
        nominal_ns_per_tick: nominal_ns_per_tick(),
        machine,
        program: settings.program,
        limit_name: settings.limit_name.into(),
    };
    let claim = Claim::new(&settings.destination, join, settings.parents_run.is_some(), &mut header)?;
    let names = claim.names.clone();
    // Without shared memory, a process that dies loses its last second, and its file says so.
    let (live, view) = Live::create(&header, &names.recording, shared_block_bytes(settings.memory_limit)).ok().unzip();
    let most_bytes = settings.disk_limit.unwrap_or_else(|| default_disk_limit(settings.memory_limit, &names.recording));
    let most_bytes = most_bytes.max(SMALLEST_FILE_BYTES).min(largest_file_bytes());
    let mut disk = Disk::new(Rc::clone(&claim.file), header, most_bytes, settings.wraps);
    let mut room = Room::new(settings.destination.directory(), settings.disk_limit.is_some());
    room.renew(&mut disk);

    sharing::publish(
        settings.slot,
        Some(Sharing { drainer: std::thread::current(), view, usage: Arc::clone(&room.usage) }),
    );
    let limits = Limits { bytes: settings.memory_limit, reuse: Reuse::Drained };
    let window = Window::open(settings.slot, limits, &settings.filter, start);
    let parts = super::drainer::Parts { window, states, claim, disk, live, room, exit };
    Ok((Drainer::new(parts, settings.memory_limit), (window, names)))
}

/// How far into shared memory the capture's blocks can reach.
fn shared_block_bytes(memory_limit: usize) -> u64 {
    let by_addresses = memory::address_space_left().map_or(usize::MAX, |left| left / VIEW_DIVISOR);
    let own = (memory_limit.min(by_addresses) as u64).min(live::size_of_shared_memory());
    // Blocks that earlier captures still hold are stepped over, and those are resident.
    own + resident_bytes() as u64 + traceme_core::__runtime::BLOCK_BYTES as u64
}

fn default_disk_limit(memory_limit: usize, path: &Path) -> u64 {
    // With room for the index and the tables, it holds what the memory limit would.
    let like_memory = (memory_limit as u64).saturating_add(memory_limit as u64 / 8 + SMALLEST_FILE_BYTES / 2);
    like_memory.min(free_bytes(path) / DEFAULT_DISK_SHARE)
}
