//! Where dumps go, and what they hold.

use std::path::PathBuf;
use std::time::Duration;

use traceme_core::__runtime::anchor;

use super::directory::{Directory, Reason};
use super::pace;
use crate::record::capture::{Excerpt, Lease, Source};
use crate::record::collect::{self, Keep};
use crate::record::memory::Budget;
use crate::trace::files::policy::Policy;
use crate::trace::files::trigger::Trigger;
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
///
/// Without a flight recorder it takes the oldest capture, and with no capture it saves nothing. A warning in each dump
/// says why it was saved. A normal exit waits for a dump that is under way, and stopping the tracer waits until the
/// dump has copied it.
#[derive(Clone, Debug)]
pub struct Dumps {
    pub(super) directory: Directory,
    pub(super) last: Option<Duration>,
    /// A trigger that keeps firing takes at most one part of the time in this many.
    pub(super) parts_of_time: u32,
}

impl Dumps {
    /// Keeps this many dumps, at least one, counting those of earlier processes. Beyond that, or if the disk is full,
    /// the repeats of a fault are thinned out, and its first dump stays. Many slow steps do not push out one panic, and
    /// other runs are left alone.
    ///
    /// The default is 10. Fewer are kept if they would leave less of the disk free than they take.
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

    /// Limits the dumps by their bytes in place of their number, and gives repeats this share of the time.
    pub(in crate::record::watch) fn for_long_runs(mut self, most_bytes: u64, parts_of_time: u32) -> Self {
        self.directory.most_dumps = usize::MAX;
        self.directory.most_bytes = most_bytes;
        Self { parts_of_time, ..self }
    }

    /// The memory for making one dump. Its file takes a fraction of that, so several fit in the directory's limit.
    pub(super) fn budget(&self, source: &Source) -> Budget {
        source.budget_of_dump().at_most(self.directory.most_bytes.try_into().unwrap_or(usize::MAX))
    }

    /// What to keep of a recording, for a cause at its end.
    pub(super) fn excerpt(&self, end_ns: u64, budget: Budget) -> Excerpt {
        Excerpt { period: self.start_before(end_ns)..=u64::MAX, keep: Keep::Latest, budget }
    }

    /// The earliest time to keep in a dump whose cause was at `cause_ns`. Both are on the steady clock.
    pub(super) fn start_before(&self, cause_ns: u64) -> u64 {
        self.last.map_or(0, |last| cause_ns.saturating_sub(last.as_nanos().try_into().unwrap_or(u64::MAX)))
    }

    /// Saves the running capture as it is now. `trigger` is what its repeats share, and `why` are warnings for the trace.
    pub(crate) fn save_now(
        &self,
        reason: Reason,
        trigger: Option<String>,
        why: Vec<String>,
    ) -> Result<Option<PathBuf>> {
        pace::in_turn(|| {
            let Some(Taken { mut profile, .. }) = self.take(|now_ns, budget| self.excerpt(now_ns, budget)) else {
                return Ok(None);
            };
            profile.trace.warnings.extend(why);
            if let Some(what) = trigger {
                Trigger::at_end_of(&profile.trace, what).add_to(&mut profile.trace);
            }
            self.directory.add(&profile, reason, Policy::PrivateAndSynced).map(Some)
        })
    }

    /// As `save_now`, but with descriptors of its own, as a trigger may fire when the program has run out of them.
    pub(crate) fn save_apart(&self, reason: Reason, trigger: String, why: Vec<String>) -> Result<Option<PathBuf>> {
        pace::apart(|| self.save_now(reason, Some(trigger), why))
    }

    /// The part of the running capture that `choose` makes of the time now and a budget. `None` if none is running.
    pub(super) fn take(&self, choose: impl FnOnce(u64, Budget) -> Excerpt) -> Option<Taken> {
        let lease = Lease::of_watched()?;
        let source = lease.clone();
        let now = anchor();
        let excerpt = choose(now.steady_ns, self.budget(&source));
        let recording = source.copy(&source.moment_at(now)?, excerpt.period.clone(), excerpt.budget, None)?;
        drop(lease);
        let origin_ns = collect::origin_ns(&recording);
        Some(Taken { profile: source.excerpt(recording, excerpt), origin_ns })
    }
}

/// A part of the running capture.
pub struct Taken {
    pub profile: Profile,
    /// The time on the steady clock from which its events' times count.
    pub origin_ns: u64,
}
