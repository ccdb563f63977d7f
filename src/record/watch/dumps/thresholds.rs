//! What makes a step slow enough for a dump, as the step's own thread sees it.

use std::thread::Thread;
use std::time::Duration;

use traceme_core::__runtime::{Role, SiteRecord};

use crate::host::Published;

/// The thresholds in force, and the thread that saves the dumps. Only one `SlowSteps` exists at a time.
pub static WATCH: Published<(Thresholds, Thread)> = Published::new();

/// How long a step may take.
#[derive(Clone, Debug)]
pub struct Thresholds {
    pub default: Duration,
    /// Thresholds for particular kinds of step. Of two for one kind, the later wins.
    pub by_kind: Vec<(String, Duration)>,
}

impl Thresholds {
    pub fn of(&self, is_kind: impl Fn(&str) -> bool) -> Duration {
        let own = self.by_kind.iter().rfind(|(kind, _)| is_kind(kind));
        own.map_or(self.default, |(_, threshold)| *threshold)
    }

    pub fn lowest(&self) -> Duration {
        self.by_kind.iter().map(|(_, threshold)| *threshold).fold(self.default, Duration::min)
    }
}

/// Whether a step exceeded its threshold. One with a run-time name always counts here, and is judged from the trace.
pub fn is_slow_step(site: SiteRecord, length: Duration) -> bool {
    let is_kind = |kind: &str| kind.bytes().map(Some).eq((0..site.name.len).map(|index| site.name.byte(index)));
    WATCH.read(|(thresholds, _)| site.has_role(Role::Name) || length > thresholds.of(is_kind)) == Some(true)
}

pub fn wake_slow_step_watcher() {
    WATCH.read(|(_, watcher)| watcher.unpark());
}
