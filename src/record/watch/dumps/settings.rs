//! Where dumps go, and what they hold.

use std::path::PathBuf;
use std::time::Duration;

use super::directory::{Directory, Reason};
use super::pace;
use crate::record::capture::{Excerpt, Lease};
use crate::record::collect::Keep;
use crate::record::memory::Budget;
use crate::record::recording::Recording;
use crate::trace::files::policy::Policy;
use crate::{Profile, Result};

/// A log directory for snapshots of the running capture, usually a [flight recorder](crate::Options::keep_latest).
///
/// Each snapshot is a run of its own, which XProf and the `traceme` command open, and only its owner can read.
/// Making one adds at most the capture's memory limit and 16 MiB, so it has the latest events that fit in that.
///
/// ```
/// use std::time::Duration;
/// use traceme::{Dumps, HostTracer, Options, Watchdog};
///
/// # let directory = tempfile::tempdir().unwrap();
/// # let logdir = directory.path();
/// let _recorder = HostTracer::start(Options::default().keep_latest(true).memory_limit(64 << 20))?;
/// let dumps = Dumps::new(logdir)?;
/// dumps.on_panic();
/// let _slow_steps = dumps.on_slow_step(Duration::from_millis(250))?;
/// let _watchdog = Watchdog::options(Duration::from_secs(30)).dump_to(&dumps).start()?;
///
/// assert!(dumps.save()?.unwrap().starts_with(logdir)); // or whenever you like
/// # Ok::<(), traceme::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dumps {
    pub(super) directory: Directory,
    pub(super) last: Option<Duration>,
}

impl Dumps {
    /// Keeps this many dumps, at least one, counting those of earlier processes. Beyond that, or if the disk is full,
    /// the oldest of the most common kind is deleted, so that many slow steps do not push out one panic. Other runs are
    /// left alone.
    #[must_use]
    pub fn keep(mut self, most: usize) -> Self {
        self.directory.most_dumps = most.max(1);
        self
    }

    /// Each dump holds only this much time before its cause, and the events that reach into that.
    #[must_use]
    pub fn last(self, time: Duration) -> Self {
        Self { last: Some(time), ..self }
    }

    /// What to keep of a recording, for a cause at its end.
    pub(super) fn excerpt(&self, recording: &Recording, budget: Budget) -> Excerpt {
        Excerpt { period: self.start_before(recording.until.steady_ns)..=u64::MAX, keep: Keep::Latest, budget }
    }

    /// The earliest time to keep in a dump whose cause was at `cause_ns`. Both are on the steady clock.
    pub(super) fn start_before(&self, cause_ns: u64) -> u64 {
        self.last.map_or(0, |last| cause_ns.saturating_sub(last.as_nanos().try_into().unwrap_or(u64::MAX)))
    }

    /// Saves the running capture as it is now. `why` are warnings for the trace.
    pub(crate) fn save_now(&self, reason: Reason, why: Vec<String>) -> Result<Option<PathBuf>> {
        pace::in_turn(|| {
            let Some(mut profile) = take(|recording, budget| self.excerpt(recording, budget)) else { return Ok(None) };
            profile.trace.warnings.extend(why);
            self.directory.add(&profile, reason, Policy::PrivateAndSynced).map(Some)
        })
    }

    /// As `save_now`, but with descriptors of its own, as a trigger may fire when the program has run out of them.
    pub(crate) fn save_apart(&self, reason: Reason, why: Vec<String>) -> Result<Option<PathBuf>> {
        pace::apart(|| self.save_now(reason, why))
    }
}

/// A part of the running capture, or `None` if there is none.
pub fn take(choose: impl FnOnce(&Recording, Budget) -> Excerpt) -> Option<Profile> {
    let lease = Lease::of_watched()?;
    let source = lease.clone();
    let budget = source.budget_of_dump();
    let recording = source.copy(&source.moment()?, budget, None)?;
    drop(lease);
    let excerpt = choose(&recording, budget);
    Some(source.excerpt(recording, excerpt))
}
