//! The ways to ask for dumps.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use traceme_core::__runtime::uncounted;

use super::directory::{Directory, Reason};
use super::settings::Dumps;
use super::slow_steps::{SlowStepOptions, SlowSteps};
use super::step_dump::Style;
use super::{pace, panics};
use crate::Result;
use crate::host::Service;
use crate::record::capture::hooks;

const DUMPS_KEPT: usize = 10;

impl Dumps {
    /// Creates the directory, and keeps 10 dumps in it. From now on, a normal exit waits for a dump that is
    /// under way.
    ///
    /// # Errors
    ///
    /// If files cannot be written there, so that this is not first found out in a crash.
    pub fn new(logdir: impl AsRef<Path>) -> Result<Self> {
        static WAITS_AT_EXIT: AtomicBool = AtomicBool::new(false);
        let directory = Directory::create(logdir.as_ref(), DUMPS_KEPT)?;
        if !WAITS_AT_EXIT.swap(true, Relaxed) {
            // It lasts as long as the process.
            std::mem::forget(hooks::in_background(|_| Ok(WaitAtExit))?);
        }
        Ok(Self { directory, last: None, parts_of_time: pace::REST_FACTOR })
    }

    /// Saves a snapshot now, on this thread, and returns its file, or `None` if no capture is running.
    ///
    /// # Errors
    ///
    /// If it cannot be written.
    pub fn save(&self) -> Result<Option<PathBuf>> {
        uncounted(|| self.save_now(Reason::Manual, None, Vec::new()))
    }

    /// From now on, saves a snapshot when a thread panics, and then calls the hook that was set before. The scopes that
    /// the panic is in are still open in it.
    ///
    /// Another thread does the work. The one that panics waits at most 80 ms, for a dump of the last moments, which a
    /// full one then replaces. It waits for that too if the panic will abort the process. Panics in a burst share a
    /// dump.
    ///
    /// Call it once, after setting a hook of your own. A brief dump has about 35,000 plain scopes, or 1,000 open spans.
    /// If a hook of yours aborts, or a thread-local's destructor panics, there is only that, and none if saving it
    /// takes over 80 ms. In a storm of panics, threads wait for a tenth of the time at most.
    pub fn on_panic(&self) {
        // It lasts as long as the process.
        std::mem::forget(panics::watch(self.clone()));
    }

    /// Saves a snapshot, on a thread of its own, after a step has taken longer than `threshold`. After each it rests
    /// ten times as long as saving took; slow steps that end meanwhile share the next snapshot.
    ///
    /// # Errors
    ///
    /// As for [`SlowStepOptions::start`].
    pub fn on_slow_step(&self, threshold: Duration) -> Result<SlowSteps> {
        self.slow_step_options(threshold).start()
    }

    /// As [`on_slow_step`](Self::on_slow_step), for thresholds that differ by kind of step, or dumps of only the step.
    pub fn slow_step_options(&self, threshold: Duration) -> SlowStepOptions {
        SlowStepOptions::new(self.clone(), Some(threshold), Style::Snapshots)
    }
}

struct WaitAtExit;

impl Service for WaitAtExit {
    fn before_exit(&self) {
        pace::wait_for_turn();
    }
}
