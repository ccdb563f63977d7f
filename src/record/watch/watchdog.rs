//! A thread that reports activities which stay open too long.

use std::hash::BuildHasher;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::fast::FixedState;
use traceme_core::__runtime::{EntryCopy, Listing, steady_ns};

use super::dumps::{Dumps, Pace, Reason};
use super::listed;
use super::pauses::Pauses;
use super::snapshot::{InFlight, snapshot_at, without_digits};
use super::stall::Stall;
use super::stalls::{ActivityKind, Seen, Stalls};
use crate::base::short_text::shortened;
use crate::base::text::counted;
use crate::base::time::Time;
use crate::host::thread::Descriptors;
use crate::host::{Background, Lock, Service, Work, Worker, report};
use crate::record::capture::hooks;
use crate::{Error, Result};

/// Reports when an activity has been open for longer than a deadline. Dropping it stops it.
///
/// It reports once per stall: if one request hangs on a lock and the next ones hang behind it, that is one report. A
/// late activity of another kind gets a new one. Time in which the whole process was stopped does not count. The child
/// of a `fork` has a watchdog of its own from its first activity or event on.
///
/// ```
/// use std::time::Duration;
///
/// let _watchdog = traceme::Watchdog::start(Duration::from_secs(30))?; // reports to standard error
/// # Ok::<(), traceme::Error>(())
/// ```
///
/// Activities whose titles differ only in their digits are of one kind. The report shows the oldest three of each kind.
#[must_use = "dropping a watchdog stops it; write `let _watchdog = ...`"]
pub struct Watchdog {
    _thread: Background<Worker<Watcher>>,
}

type OnStall = Box<dyn FnMut(&Stall) + Send>;

/// A [`Watchdog`] that has not been started.
#[must_use = "call `start`"]
pub struct WatchdogOptions {
    pub(super) deadline: Duration,
    on_stall: Option<OnStall>,
    dumps: Option<Dumps>,
}

impl Watchdog {
    /// Starts one that reports to standard error.
    ///
    /// # Errors
    ///
    /// As for [`WatchdogOptions::start`].
    pub fn start(deadline: Duration) -> Result<Self> {
        Self::options(deadline).start()
    }

    /// Returns options for a watchdog that reports elsewhere, or saves the trace.
    pub fn options(deadline: Duration) -> WatchdogOptions {
        WatchdogOptions { deadline, on_stall: None, dumps: None }
    }
}

impl WatchdogOptions {
    /// Gives reports to this, on the watchdog's thread, instead of to standard error. That thread blocks all
    /// signals, and so does a process that it starts.
    ///
    /// The callback should not take a lock that a stuck thread may hold, such as your logger's. To let a supervisor
    /// restart the service, write the report and call `std::process::abort`.
    pub fn on_stall(self, callback: impl FnMut(&Stall) + Send + 'static) -> Self {
        Self { on_stall: Some(Box::new(callback)), ..self }
    }

    /// Also saves a snapshot of the running capture with each report.
    ///
    /// The report waits for the dump, and gives its path. If the disk may hang, start a second watchdog without this.
    pub fn dump_to(self, dumps: &Dumps) -> Self {
        Self { dumps: Some(dumps.clone()), ..self }
    }

    /// Starts its thread, which looks four times per deadline, and at least once a second.
    ///
    /// # Errors
    ///
    /// If the deadline is zero, or the thread cannot be started.
    pub fn start(self) -> Result<Watchdog> {
        if self.deadline.is_zero() {
            return Err(Error::Invalid("a watchdog's deadline must be more than zero".into()));
        }
        let Self { deadline, on_stall: callback, dumps } = self;
        let interval = (deadline / 4).clamp(Duration::from_millis(1), Duration::from_secs(1));
        let on_stall = Arc::new(Lock::new());
        *on_stall.lock() = callback;
        let start = move |_: Option<&_>| {
            let watcher = Watcher {
                deadline,
                interval,
                on_stall: Arc::clone(&on_stall),
                dumps: dumps.clone(),
                pauses: Pauses::new(interval, deadline),
                stalls: Stalls::new(),
                pace: Pace::new(),
            };
            Ok(Worker::start("traceme-watchdog", Descriptors::Shared, |_| Ok((watcher, ())))?.0)
        };
        Ok(Watchdog { _thread: hooks::in_background(start)? })
    }
}

/// The state of the watchdog's thread.
struct Watcher {
    deadline: Duration,
    interval: Duration,
    /// The callback for reports. A child that was forked while it ran reports to standard error instead.
    on_stall: Arc<Lock<Option<OnStall>>>,
    dumps: Option<Dumps>,
    pauses: Pauses,
    stalls: Stalls,
    pace: Pace,
}

impl Service for Worker<Watcher> {}

impl Work for Watcher {
    fn round(&mut self) -> Duration {
        self.look();
        self.interval
    }
}

impl Watcher {
    fn look(&mut self) {
        let now_ns = steady_ns();
        let Some(late_if_begun_by) = self.pauses.look(now_ns) else { return };
        let mut open = Vec::new();
        listed::read_own(Listing::Activities, |entry| {
            let is_late = entry.began_ns <= late_if_begun_by;
            let late_kind = is_late.then(|| self.stalls.known_kind(entry.id.0).unwrap_or_else(|| kind_of(entry)));
            let until_late = Duration::from_nanos(entry.began_ns.saturating_sub(late_if_begun_by));
            open.push(Seen { id: entry.id.0, late_kind, is_young: until_late > self.deadline / 2 });
        });
        if let Some(cause) = self.stalls.look(&open, Instant::now()) {
            self.report(cause, late_if_begun_by);
        }
    }

    fn report(&mut self, cause: u64, late_if_begun_by: u64) {
        let now_ns = steady_ns();
        let late_age = Duration::from_nanos(now_ns - late_if_begun_by);
        let in_flight = snapshot_at(now_ns);
        let late = in_flight.activities.iter().take_while(|activity| activity.age >= late_age);
        // It may have ended since it was seen.
        let Some(cause) = late.clone().find(|activity| activity.id == cause.into()).or(late.clone().next()) else {
            return;
        };
        let cause = cause.clone();
        let mut stall = Stall::gather(self.deadline, late.count(), cause.id, in_flight);
        stall.dump = self.dump(&cause);
        match &mut *self.on_stall.lock() {
            // The panic hook has told of a callback that panics; the next stall still gets its report.
            Some(on_stall) => _ = panic::catch_unwind(AssertUnwindSafe(|| on_stall(&stall))),
            None => report(&stall.to_string()),
        }
    }

    fn dump(&mut self, cause: &InFlight) -> Option<Result<PathBuf, String>> {
        let dumps = self.dumps.as_ref()?;
        if self.pace.rest_left().is_some() {
            self.pace.skipped += 1;
            return Some(Err("the last stall's was saved a moment ago".into()));
        }
        let title = shortened(&cause.title);
        let mut why = vec![format!("saved because of a stall; {title} had been open for {}", Time::from(cause.age))];
        if self.pace.skipped > 0 {
            why.push(format!("{} had no dump of their own", counted(self.pace.skipped as usize, "earlier stall")));
        }
        self.pace.skipped = 0;
        let started = Instant::now();
        let outcome = dumps.save_apart(Reason::Stall, format!("\"{}\" stalled", without_digits(&title)), why);
        self.pace.rest_after(started.elapsed());
        outcome.map_err(|error| error.to_string()).transpose()
    }
}

fn kind_of(entry: &EntryCopy) -> ActivityKind {
    let site = listed::record(entry).map_or(0, |record| record.header.number());
    ActivityKind { site, title: FixedState::default().hash_one(InFlight::new(entry, 0).likeness()) }
}

impl std::fmt::Debug for Watchdog {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Watchdog").finish_non_exhaustive()
    }
}

impl std::fmt::Debug for WatchdogOptions {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("WatchdogOptions").field("deadline", &self.deadline).finish_non_exhaustive()
    }
}
