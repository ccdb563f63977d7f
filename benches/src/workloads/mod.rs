//! The traces that analysis is measured on, and the programs that stacks are sampled in.

#[cfg(target_os = "linux")]
pub mod busy;
pub mod executor;
pub mod flat;
mod service;
mod small_steps;

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use tempfile::TempDir;
use traceme::{HostTracer, Options};

use crate::measure::{argument, in_child};

#[derive(Clone, Copy, ValueEnum)]
pub enum Workload {
    Executor,
    Flat,
    SmallSteps,
    Service,
}

impl Workload {
    /// Returns the number of events. Two of the traces are left ungrouped, so that their readers have that to do too.
    pub fn record(self, steps: usize, path: &Path) -> usize {
        let options = Options::default().group(!matches!(self, Self::Executor | Self::Flat)).memory_limit(2 << 30);
        let tracer = HostTracer::start(options).expect("a capture");
        let events_per_step = match self {
            Self::Executor => {
                executor::run(steps);
                Some(executor::EVENTS_PER_STEP)
            }
            Self::Flat => {
                flat::run(steps);
                Some(flat::EVENTS_PER_STEP)
            }
            Self::SmallSteps => {
                small_steps::run(steps);
                Some(small_steps::EVENTS_PER_STEP)
            }
            Self::Service => {
                service::run(steps);
                // How often its tasks are polled varies.
                None
            }
        };
        let profile = tracer.stop();
        let events = profile.events().len();
        assert_eq!(profile.dropped(), 0, "events dropped");
        assert!(events_per_step.is_none_or(|each| events == steps * each), "{events} events were kept");
        profile.save(path).expect("a saved trace");
        events
    }
}

/// A file in a temporary directory of its own.
pub struct SavedTrace {
    pub path: PathBuf,
    pub steps: usize,
    pub events: usize,
    directory: TempDir,
}

impl SavedTrace {
    /// In a process of its own, as Linux counts this one's peak memory towards that of each that it starts.
    pub fn record(workload: Workload, steps: usize) -> Self {
        let directory = tempfile::tempdir().expect("a temporary directory");
        let path = directory.path().join("host0.xplane.pb");
        let events = in_child("workload", &[&argument(&workload), steps.to_string().as_ref(), path.as_os_str()]);
        Self { path, steps, events, directory }
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }
}
