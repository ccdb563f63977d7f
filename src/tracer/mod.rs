//! Starting and stopping a capture.

mod collect;
mod decode;
mod late;
mod options;
mod polls;
mod segments;
mod sites;
mod timebase;
mod timeline;

use std::fmt;
use std::time::Duration;

pub use options::Options;
use parking_lot::{Mutex, MutexGuard};

use crate::record::capture::{self, Capture, Held};
use crate::record::clock::Anchor;
use crate::{Error, Profile, Result};

/// A running capture. A process has one at a time. Dropping it stops recording and discards the events.
#[must_use = "dropping a tracer stops the capture"]
pub struct HostTracer {
    capture: Capture,
    source: Source,
}

/// What it takes to make a profile of a capture.
#[derive(Clone, Copy)]
struct Source {
    number: u32,
    started: Anchor,
    options: Options,
}

/// The latest capture, for those who report on it without holding its tracer.
static LATEST: Mutex<Option<Source>> = Mutex::new(None);

/// The lock is only ever held for a copy. The wait is bounded for the child of a `fork`, which has lost its holder.
fn latest() -> Option<MutexGuard<'static, Option<Source>>> {
    LATEST.try_lock_for(Duration::from_secs(1))
}

/// A snapshot of the running capture.
pub(crate) fn snapshot() -> Option<Profile> {
    let source = latest().and_then(|latest| *latest)?;
    source.snapshot()
}

/// An ungrouped profile that has at least the running capture's open scopes.
pub(crate) fn open_scopes() -> Option<Profile> {
    let source = latest().and_then(|latest| *latest)?;
    capture::open_scopes(source.number).map(|held| source.collect(held))
}

impl Source {
    fn collect(self, held: Held) -> Profile {
        Profile::new(collect::collect(&held, self.started))
    }

    fn finish(self, mut profile: Profile) -> Profile {
        if self.options.group {
            profile.group();
        }
        profile
    }

    fn snapshot(self) -> Option<Profile> {
        capture::snapshot(self.number).map(|held| self.finish(self.collect(held)))
    }
}

impl HostTracer {
    /// Starts recording on all threads.
    ///
    /// # Errors
    ///
    /// [`Error::AlreadyRunning`] if there is another capture, which goes on unharmed.
    pub fn start(options: Options) -> Result<Self> {
        let capture = Capture::new(options.memory_limit, options.keep_latest).ok_or(Error::AlreadyRunning)?;
        let source = Source { number: capture.number(), started: Anchor::now(), options };
        latest().into_iter().for_each(|mut latest| *latest = Some(source));
        capture.start(options.level);
        Ok(Self { capture, source })
    }

    /// A profile of what is held now. Recording goes on, and no thread is held up.
    ///
    /// Scopes that are open are in it, cut at this moment and marked [unfinished](crate::Event::is_unfinished).
    pub fn snapshot(&self) -> Profile {
        self.source.snapshot().expect("a capture runs for as long as its tracer exists")
    }

    /// Stops recording and collects the events of all threads, whether busy, parked or ended.
    ///
    /// Scopes that are still open are kept, cut at the stop and marked [unfinished](crate::Event::is_unfinished).
    pub fn stop(self) -> Profile {
        self.source.finish(self.capture.stop(|held| self.source.collect(held)))
    }
}

impl fmt::Debug for HostTracer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("HostTracer").field("options", &self.source.options).finish_non_exhaustive()
    }
}
