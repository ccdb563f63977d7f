//! The thread that learns which steps are slow, and saves their dumps.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use traceme_core::__runtime::slow_steps::{self, StepKind};
use traceme_core::__runtime::{anchor, steady_ns};

use super::backlog::{Backlog, Case, Trouble};
use super::kinds;
use super::pace::{self, Allowance, Pace};
use super::settings::Dumps;
use super::step_dump::{SHORTEST_AFTERMATH, StepDump, Style, end_of_aftermath_ns};
use super::usual::{Timing, Usual};
use crate::host::thread::Descriptors;
use crate::host::{self, Background, Service, Work, Worker};
use crate::record::capture::hooks;
use crate::trace::files::policy::Policy;
use crate::{Error, Result};

/// How long the thread sleeps while idle. A slow step wakes it sooner.
const IDLE_PAUSE: Duration = Duration::from_secs(1);
/// After a quiet spell, repeats may take this long at once. It is enough for a dozen or so.
const REPEATS_ALLOWANCE: Duration = Duration::from_millis(100);
/// An example that has waited this long is given up, as a busy ring holds little more.
const LONGEST_WAIT_NS: u64 = 10 * 1_000_000_000;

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
    /// `None` if it is learnt for each kind.
    threshold: Option<Duration>,
    /// Of two thresholds for one kind, the later wins.
    thresholds_by_kind: Vec<(StepKind, Duration)>,
    style: Style,
}

/// Saves a snapshot after each slow step until it is dropped. From [`Dumps::on_slow_step`].
#[must_use = "dropping this stops it; write `let _slow_steps = ...`"]
pub struct SlowSteps {
    // The thread is dropped first, so that no other watcher can start before the last dump is saved.
    _thread: Background<Worker<Watcher>>,
    _watching: Watching,
}

/// A guard that keeps steps being timed until it is dropped.
struct Watching;

impl Drop for Watching {
    fn drop(&mut self) {
        slow_steps::unwatch();
    }
}

impl SlowStepOptions {
    pub(in crate::record::watch) fn new(dumps: Dumps, threshold: Option<Duration>, style: Style) -> Self {
        Self { dumps, threshold, thresholds_by_kind: Vec::new(), style }
    }

    /// Gives steps of this kind a threshold of their own. The kind of `upload 7` is `upload`.
    pub fn threshold_of(mut self, kind: &str, threshold: Duration) -> Self {
        self.thresholds_by_kind.push((StepKind::named(kind), threshold));
        self
    }

    /// Each dump holds only the slow step and what ran beside it. Of several that share a dump, that is the longest.
    pub fn only_the_step(self, only_the_step: bool) -> Self {
        Self { style: if only_the_step { Style::OnlyTheStep } else { Style::Snapshots }, ..self }
    }

    /// Starts its thread.
    ///
    /// # Errors
    ///
    /// If slow steps are being watched already, or the thread cannot be started.
    pub fn start(self) -> Result<SlowSteps> {
        if !slow_steps::watch() {
            let message = "slow steps are being watched already; drop the other SlowSteps or FlightRecorder first";
            return Err(Error::Invalid(message.into()));
        }
        let watching = Watching;
        let start = move |_: Option<&_>| {
            let options = self.clone();
            Ok(Worker::start("traceme-slow-steps", Descriptors::Shared, |_| Ok((Watcher::new(options), ())))?.0)
        };
        Ok(SlowSteps { _thread: hooks::in_background(start)?, _watching: watching })
    }
}

/// The state of the thread that saves slow steps' dumps.
struct Watcher {
    options: SlowStepOptions,
    /// The places of the kinds that were given a threshold.
    given_places: Vec<usize>,
    /// By each kind's place.
    usual: HashMap<usize, Usual>,
    backlog: Backlog,
    /// How many steps were slow or failed since the last dump.
    noted_steps: u64,
    /// When the thread first saw that there are slow or failed steps to take.
    news_since: Option<Instant>,
    /// The step to save once its aftermath is over. No later one takes its turn, or ever longer steps would get no dump.
    chosen: Option<(Case, Policy)>,
    pace: Pace,
    repeats: Allowance,
    last_error: String,
}

impl Watcher {
    fn new(options: SlowStepOptions) -> Self {
        kinds::begin_watching(options.threshold.unwrap_or(Duration::MAX), &options.thresholds_by_kind);
        Self {
            given_places: options.thresholds_by_kind.iter().map(|(kind, _)| kinds::place_of(*kind)).collect(),
            usual: HashMap::default(),
            backlog: Backlog::default(),
            noted_steps: 0,
            news_since: None,
            chosen: None,
            pace: Pace::new(),
            repeats: Allowance::new(options.dumps.parts_of_time, REPEATS_ALLOWANCE),
            last_error: String::new(),
            options,
        }
    }

    fn takes_examples(&self) -> bool {
        self.options.style == Style::Examples
    }

    /// Learns from the samples that ended up to this time.
    fn learn(&mut self, place: usize, samples: &mut Vec<Timing>, until_ns: u64) {
        let usual = self.usual.entry(place).or_default();
        for sample in samples.extract_if(.., |sample| sample.end_ns <= until_ns) {
            usual.add(sample);
        }
        let is_learnt = self.options.threshold.is_none() && !self.given_places.contains(&place);
        if let Some(threshold) = usual.threshold().filter(|_| is_learnt) {
            kinds::at(place).set_threshold(threshold);
        }
    }

    /// Takes what steps' threads have noted.
    fn take_notes(&mut self) {
        self.news_since = None;
        kinds::clear_news();
        let now = anchor();
        for place in kinds::places_in_use() {
            let kind = kinds::at(place);
            let mut samples = kind.take_samples(now);
            let failed = kind.take_failed(now).filter(|_| self.takes_examples());
            for (is_failure, noted) in [(false, kind.take_slow(now)), (true, failed)] {
                let Some((step, count)) = noted else { continue };
                // The steps to compare it with are those before it.
                self.learn(place, &mut samples, step.start_ns());
                let compared_since_ns = self.usual[&place].compared_since_ns();
                self.backlog.add(Case { trouble: Trouble { place, is_failure }, step, compared_since_ns });
                self.noted_steps += count;
            }
            if !samples.is_empty() {
                self.learn(place, &mut samples, u64::MAX);
            }
        }
    }

    /// The step to save next, and how to write its dump. A repeat is not worth waiting for the disk.
    fn next_case(&self, may_repeat: bool) -> Option<(Case, Policy)> {
        if !self.takes_examples() {
            return Some((self.backlog.longest()?, Policy::PrivateAndSynced));
        }
        match self.backlog.next_onset() {
            Some(onset) => Some((onset, Policy::PrivateAndSynced)),
            None => Some((self.backlog.next_repeat().filter(|_| may_repeat)?, Policy::Private)),
        }
    }

    fn save(&mut self, case: Case, policy: Policy) {
        let others = self.noted_steps.saturating_sub(1);
        let dump = StepDump { dumps: &self.options.dumps, style: self.options.style, case, others, policy };
        let outcome = pace::apart(|| pace::in_turn(|| dump.save()));
        match outcome {
            _ if !self.takes_examples() => self.backlog = Backlog::default(),
            Ok(false) => return self.backlog.forget(case),
            // One that could not be written has had its turn too, or a full disk would be tried without a rest.
            _ => self.backlog.note_saved(&dump.period()),
        }
        self.noted_steps = 0;
        let error = outcome.err().map(|error| format!("traceme: {error}\n")).unwrap_or_default();
        if !error.is_empty() && error != self.last_error {
            host::report(&error);
        }
        self.last_error = error;
    }

    /// Returns how long to wait before the next round.
    fn save_when_due(&mut self, case: Case, policy: Policy) -> Duration {
        let left = Duration::from_nanos(end_of_aftermath_ns(case.step).saturating_sub(steady_ns()));
        if self.takes_examples() && !left.is_zero() {
            return left;
        }
        self.chosen = None;
        // The dump will have these too.
        self.take_notes();
        let started = Instant::now();
        self.save(case, policy);
        self.pace.rest_after(started.elapsed());
        if policy == Policy::Private {
            self.repeats.spend_since(started);
        }
        Duration::ZERO
    }

    /// How much longer to let slow and failed steps gather before they are taken.
    fn gathering_left(&mut self) -> Option<Duration> {
        if !self.takes_examples() || !kinds::has_news() {
            return None;
        }
        SHORTEST_AFTERMATH.checked_sub(self.news_since.get_or_insert_with(Instant::now).elapsed())
    }
}

impl Service for Worker<Watcher> {}

impl Work for Watcher {
    fn round(&mut self) -> Duration {
        if let Some((case, policy)) = self.chosen {
            return self.save_when_due(case, policy);
        }
        if let Some(left) = self.gathering_left() {
            return left;
        }
        self.take_notes();
        if self.takes_examples() {
            self.backlog.forget_before(steady_ns().saturating_sub(LONGEST_WAIT_NS));
        }
        if let Some(rest) = self.pace.rest_left() {
            return rest.min(IDLE_PAUSE);
        }
        self.chosen = self.next_case(self.repeats.debt().is_none());
        if self.chosen.is_some() {
            return Duration::ZERO;
        }
        let debt = self.repeats.debt().filter(|_| !self.backlog.is_empty());
        debt.unwrap_or(IDLE_PAUSE).min(IDLE_PAUSE)
    }
}

/// Steps that ended during the last cooldown get their dump now.
impl Drop for Watcher {
    fn drop(&mut self) {
        kinds::end_watching();
        self.take_notes();
        if let Some((case, _)) = self.next_case(true) {
            self.save(case, Policy::PrivateAndSynced);
        }
    }
}

impl std::fmt::Debug for SlowSteps {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("SlowSteps").finish_non_exhaustive()
    }
}
