//! All of the set-up for production, in one guard.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::dumps::panics::{self, Panics};
use super::dumps::{Dumps, SlowStepOptions, SlowSteps, Style};
use super::stall::Stall;
use super::watchdog::{Watchdog, WatchdogOptions};
use crate::{Error, HostTracer, Options, Result};

/// This holds about 40 s of a busy service, which is long enough to save what went wrong.
const RING_BYTES: usize = 64 << 20;
const DUMPS_BYTES: u64 = 256 << 20;
/// With less, one dump would not hold a step and the usual ones beside it.
const FEWEST_DUMPS_BYTES: u64 = 4 << 20;
/// Few clients wait longer for a response.
const DEADLINE: Duration = Duration::from_secs(30);
/// The repeats of a fault take at most half a percent of a core.
const PARTS_OF_TIME: u32 = 200;

/// Records a program for as long as it runs, and keeps what went wrong. Dropping it stops all of that.
///
/// ```
/// # let directory = tempfile::tempdir().unwrap();
/// # let directory = directory.path();
/// let _recorder = traceme::FlightRecorder::start(directory)?;
/// # Ok::<(), traceme::Error>(())
/// ```
///
/// It starts a [ring](Options::keep_latest) of 64 MiB that is [persisted](Options::persist) in the directory, and a
/// [`Watchdog`] with a deadline of 30 s. It saves [dumps](Dumps) there on panics, stalls, slow steps and failed steps,
/// and keeps 256 MiB of them. What is slow is learnt for each kind of step. A step has failed once it is given the
/// argument `error` with the value `true`.
///
/// Give the directory to any `traceme` command. Several processes may share it.
#[must_use = "dropping this stops recording; write `let _recorder = ...`"]
pub struct FlightRecorder {
    // The triggers are dropped first, so that their last dumps have a capture.
    _watchdog: Watchdog,
    _slow_steps: SlowSteps,
    _panics: Panics,
    dumps: Dumps,
    tracer: HostTracer,
}

/// A [`FlightRecorder`] that has not been started.
///
/// ```
/// use std::time::Duration;
/// use traceme::{FlightRecorder, Options};
///
/// # let directory = tempfile::tempdir().unwrap();
/// # let directory = directory.path();
/// let _recorder = FlightRecorder::options(directory)
///     .capture(Options::default().memory_limit(256 << 20))
///     .keep_bytes(1 << 30)
///     .threshold_of("POST /upload", Duration::from_secs(20))
///     .deadline(Duration::from_secs(120))
///     .start()?;
/// # Ok::<(), traceme::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "call `start`"]
pub struct FlightRecorderOptions {
    directory: PathBuf,
    capture: Options,
    dumps_bytes: u64,
    threshold: Option<Duration>,
    thresholds_by_kind: Vec<(String, Duration)>,
    watchdog: WatchdogOptions,
}

impl FlightRecorder {
    /// Starts one that keeps its files in `directory`, which it creates. Call it after setting a panic hook of your own.
    ///
    /// # Errors
    ///
    /// As for [`FlightRecorderOptions::start`].
    pub fn start(directory: impl AsRef<Path>) -> Result<Self> {
        Self::options(directory).start()
    }

    /// Returns options for one with other settings.
    pub fn options(directory: impl AsRef<Path>) -> FlightRecorderOptions {
        FlightRecorderOptions {
            directory: directory.as_ref().into(),
            capture: Options::default(),
            dumps_bytes: DUMPS_BYTES,
            threshold: None,
            thresholds_by_kind: Vec::new(),
            watchdog: Watchdog::options(DEADLINE),
        }
    }

    /// Its dumps, to [save](Dumps::save) one by hand.
    pub fn dumps(&self) -> &Dumps {
        &self.dumps
    }

    /// Its capture, to take a [snapshot](HostTracer::snapshot).
    pub fn tracer(&self) -> &HostTracer {
        &self.tracer
    }
}

impl FlightRecorderOptions {
    /// Records with these options, such as a name, a filter or a larger memory limit. Whatever they say, the capture is
    /// a ring that is persisted in the recorder's directory.
    pub fn capture(self, capture: Options) -> Self {
        Self { capture, ..self }
    }

    /// The most bytes that the directory's dumps may take together, those of other processes included. The default is
    /// 256 MiB, and the least is 4 MiB.
    pub fn keep_bytes(self, bytes: u64) -> Self {
        Self { dumps_bytes: bytes, ..self }
    }

    /// Takes any step that is longer than this for slow, instead of learning what is usual.
    pub fn threshold(self, threshold: Duration) -> Self {
        Self { threshold: Some(threshold), ..self }
    }

    /// The same, for steps of one kind. The kind of `upload 7` is `upload`.
    pub fn threshold_of(mut self, kind: &str, threshold: Duration) -> Self {
        self.thresholds_by_kind.push((kind.into(), threshold));
        self
    }

    /// How long an activity, such as a request, may be open before the watchdog reports it. The default is 30 s.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.watchdog.deadline = deadline;
        self
    }

    /// Gives the watchdog's reports to this instead of to standard error, as [`WatchdogOptions::on_stall`] does.
    pub fn on_stall(self, callback: impl FnMut(&Stall) + Send + 'static) -> Self {
        Self { watchdog: self.watchdog.on_stall(callback), ..self }
    }

    /// Starts recording.
    ///
    /// # Errors
    ///
    /// If files cannot be written in the directory, if a setting is not valid, or if another flight recorder or
    /// [`SlowSteps`] is running in this process.
    pub fn start(self) -> Result<FlightRecorder> {
        if self.dumps_bytes < FEWEST_DUMPS_BYTES {
            let bytes = self.dumps_bytes;
            return Err(Error::Invalid(format!("keep_bytes is {bytes}, and must be at least 4 MiB, which is 4 << 20")));
        }
        let dumps = Dumps::new(&self.directory)?.for_long_runs(self.dumps_bytes, PARTS_OF_TIME);
        let mut slow_steps = SlowStepOptions::new(dumps.clone(), self.threshold, Style::Examples);
        for (kind, threshold) in &self.thresholds_by_kind {
            slow_steps = slow_steps.threshold_of(kind, *threshold);
        }
        let slow_steps = slow_steps.start()?;
        let watchdog = self.watchdog.dump_to(&dumps).start()?;
        // The capture comes last, so that a failure leaves no empty recording.
        let tracer = HostTracer::start(self.capture.ring_in(self.directory, RING_BYTES))?;
        Ok(FlightRecorder {
            _watchdog: watchdog,
            _slow_steps: slow_steps,
            _panics: panics::watch(dumps.clone()),
            dumps,
            tracer,
        })
    }
}

impl fmt::Debug for FlightRecorder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("FlightRecorder").field("tracer", &self.tracer).finish_non_exhaustive()
    }
}
