//! Dumps of slow steps.

use std::time::{Duration, Instant};

use traceme_core::__runtime::slow_steps::{self, SlowSite};
use traceme_core::__runtime::steady_ns;

use super::directory::Reason;
use super::pace::{self, Pace};
use super::settings::{self, Dumps};
use super::thresholds::{Thresholds, WATCH};
use crate::base::text::counted;
use crate::base::time::Time;
use crate::host::thread::Descriptors;
use crate::host::{self, Background, Service, Work, Worker};
use crate::record::capture::{Excerpt, hooks};
use crate::record::collect::{self, Keep};
use crate::trace::files::policy::Policy;
use crate::{Error, Profile, Result, Step};

/// How long the thread sleeps while idle. A slow step wakes it sooner.
const IDLE_PAUSE: Duration = Duration::from_secs(1);
/// A step's times by the steady clock are good to this, and to a hundredth of its length.
const MARGIN: Duration = Duration::from_millis(1);

/// [`SlowSteps`] that have not been started. From [`Dumps::slow_step_options`].
///
/// ```
/// use std::time::Duration;
///
/// # let directory = tempfile::tempdir().unwrap();
/// # let dumps = traceme::Dumps::new(directory.path())?;
/// let _slow_steps = dumps
///     .slow_step_options(Duration::from_millis(100))
///     .threshold_of("upload", Duration::from_secs(5))
///     .only_the_step(true)
///     .start()?;
/// # Ok::<(), traceme::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "call `start`"]
pub struct SlowStepOptions {
    dumps: Dumps,
    thresholds: Thresholds,
    only_the_step: bool,
}

/// Saves a snapshot after each slow step until it is dropped. From [`Dumps::on_slow_step`].
#[must_use = "dropping this stops it; write `let _slow_steps = ...`"]
pub struct SlowSteps {
    // The thread is dropped first, so that no other watcher can start before the last dump is saved.
    _thread: Background<Worker<Watcher>>,
    _watching: Watching,
}

/// A guard that keeps steps being timed against a threshold until it is dropped.
struct Watching;

impl Drop for Watching {
    fn drop(&mut self) {
        slow_steps::unwatch();
    }
}

/// The state of the thread that saves slow steps' dumps.
struct Watcher {
    options: SlowStepOptions,
    pace: Pace,
    /// When it last checked for slow steps, on the steady clock.
    last_look_ns: u64,
}

impl SlowStepOptions {
    pub(super) fn new(dumps: Dumps, threshold: Duration) -> Self {
        Self { dumps, thresholds: Thresholds { default: threshold, by_kind: Vec::new() }, only_the_step: false }
    }

    /// Gives steps of this kind a threshold of their own. The kind of `upload 7` is `upload`.
    pub fn threshold_of(mut self, kind: &str, threshold: Duration) -> Self {
        self.thresholds.by_kind.push((kind.into(), threshold));
        self
    }

    /// Each dump holds only the slow step and what ran beside it. Of several that share a dump, that is the longest.
    pub fn only_the_step(self, only_the_step: bool) -> Self {
        Self { only_the_step, ..self }
    }

    /// Starts its thread.
    ///
    /// # Errors
    ///
    /// If slow steps are being watched already, or the thread cannot be started.
    pub fn start(self) -> Result<SlowSteps> {
        if !slow_steps::watch(self.thresholds.lowest()) {
            return Err(Error::Invalid("slow steps are being watched already; drop the other SlowSteps first".into()));
        }
        let watching = Watching;
        let start = move |_: Option<&_>| {
            let options = self.clone();
            let make = |_: &_| {
                // Discard the steps noted so far: they are a parent's, or were slow by an earlier threshold.
                slow_steps::take();
                WATCH.set(Some((options.thresholds.clone(), std::thread::current())));
                Ok((Watcher { options, pace: Pace::new(), last_look_ns: steady_ns() }, ()))
            };
            Ok(Worker::start("traceme-slow-steps", Descriptors::Shared, make)?.0)
        };
        Ok(SlowSteps { _thread: hooks::in_background(start)?, _watching: watching })
    }

    /// Saves a dump if a step was slow since the last check. False if no step had been noted.
    fn save_if_slow(&self, since_ns: u64) -> bool {
        let sites = slow_steps::take();
        let is_judged = |site: &SlowSite| !site.has_run_time_name || self.thresholds.by_kind.is_empty();
        let judged_count: u64 = sites.iter().filter(|site| is_judged(site)).map(|site| site.count).sum();
        let Some(slowest) = sites.iter().max_by_key(|site| (is_judged(site), site.longest)) else { return false };
        // One that ended just before the last look may have been noted just after it.
        let since_ns =
            sites.iter().map(|site| site.end_ns.saturating_sub(MARGIN.as_nanos() as u64)).fold(since_ns, u64::min);
        let save = || {
            let cause =
                if judged_count > 0 { Some(Trigger::of_site(slowest, judged_count)) } else { self.judge(since_ns) };
            cause.map_or(Ok(()), |cause| self.save(&cause))
        };
        if let Err(error) = pace::apart(|| pace::in_turn(save)) {
            host::report(&format!("traceme: {error}\n"));
        }
        true
    }

    fn save(&self, cause: &Trigger) -> Result<()> {
        let margin_ns = (MARGIN + cause.length / 100).as_nanos() as u64;
        let start_ns = cause.end_ns.saturating_sub(cause.length.as_nanos() as u64 + margin_ns);
        let end_ns = cause.end_ns + margin_ns;
        let period = match self.only_the_step {
            true => start_ns..=end_ns,
            false => self.dumps.start_before(cause.end_ns)..=u64::MAX,
        };
        let excerpt = |_: &_, budget| Excerpt { period, keep: Keep::LeadingUpTo(end_ns), budget };
        let Some(mut profile) = settings::take(excerpt) else { return Ok(()) };
        let mut why = format!("saved because a step took {}", Time::from(cause.length));
        if cause.count > 1 {
            why += &format!("; {} had no dump of their own", counted(cause.count as usize - 1, "other slow step"));
        }
        profile.trace.warnings.push(why);
        self.dumps.directory.add(&profile, Reason::SlowStep, Policy::PrivateAndSynced).map(drop)
    }

    /// Finds the slowest step over its kind's threshold, if any. It makes a trace, as only that has run-time names.
    fn judge(&self, since_ns: u64) -> Option<Trigger> {
        let mut origin_ns = 0;
        let mut profile: Profile = settings::take(|recording, budget| {
            origin_ns = collect::origin_ns(recording);
            Excerpt { period: since_ns..=u64::MAX, keep: Keep::Latest, budget }
        })?;
        let is_slow = |step: &Step| {
            !step.root().is_unfinished() && step.duration() > self.thresholds.of(|kind| kind == step.kind())
        };
        let slow: Vec<Step> = profile.group().steps().filter(is_slow).collect();
        let slowest = slow.iter().max_by_key(|step| step.duration())?;
        let end_ns = origin_ns + slowest.root().end_ps() as u64 / 1000;
        Some(Trigger { length: slowest.duration(), end_ns, count: slow.len() as u64 })
    }
}

/// The longest of the slow steps that share a dump.
struct Trigger {
    length: Duration,
    /// When the step ended, on the steady clock.
    end_ns: u64,
    count: u64,
}

impl Trigger {
    fn of_site(site: &SlowSite, count: u64) -> Self {
        Self { length: site.longest, end_ns: site.end_ns, count }
    }
}

impl Watcher {
    fn look(&mut self) -> bool {
        let since_ns = std::mem::replace(&mut self.last_look_ns, steady_ns());
        self.options.save_if_slow(since_ns)
    }
}

impl Service for Worker<Watcher> {}

impl Work for Watcher {
    fn round(&mut self) -> Duration {
        let started = Instant::now();
        if self.pace.rest_left().is_none() && self.look() {
            self.pace.rest_after(started.elapsed());
        }
        self.pace.rest_left().unwrap_or(IDLE_PAUSE)
    }
}

/// Steps that ended during the last cooldown get their dump now.
impl Drop for Watcher {
    fn drop(&mut self) {
        WATCH.set(None);
        self.look();
    }
}

impl std::fmt::Debug for SlowSteps {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("SlowSteps").finish_non_exhaustive()
    }
}
