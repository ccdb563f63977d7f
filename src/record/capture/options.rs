//! The settings of a capture.

use std::path::PathBuf;

use traceme_core::__runtime::Filter;

use super::filter;
use crate::record::memory::Limit;
use crate::record::persist::LONGEST_NAME;
use crate::record::stacks::Stacks;
use crate::trace::model::Program;
use crate::{Error, Result};

/// What messages call the settings: the user is told to change the one that they can.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SettingNames {
    pub name: &'static str,
    pub filter: &'static str,
    pub memory_limit: &'static str,
    pub disk_limit: &'static str,
}

impl SettingNames {
    const IN_CODE: Self = Self {
        name: "Options::name",
        filter: "Options::filter",
        memory_limit: "Options::memory_limit",
        disk_limit: "Options::disk_limit",
    };
    pub const IN_ENVIRONMENT: Self = Self {
        name: "TRACEME_NAME",
        filter: "TRACEME_FILTER",
        memory_limit: "TRACEME_MEMORY_LIMIT",
        disk_limit: "TRACEME_DISK_LIMIT",
    };
}

/// How to capture.
///
/// ```
/// let detailed = traceme::Options::default().level(3).memory_limit(256 << 20);
/// let tracer = traceme::HostTracer::start(detailed)?;
/// assert!(traceme::enabled(3) && !traceme::enabled(4));
/// # Ok::<(), traceme::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Options {
    name: Option<String>,
    has_flight_recorder: bool,
    level: u8,
    filter: String,
    pub(super) memory_limit: Option<usize>,
    pub(super) persist: Option<PathBuf>,
    pub(super) disk_limit: Option<u64>,
    pub(super) isolated: bool,
    pub(super) keep_latest: bool,
    pub(super) group: bool,
    pub(super) thread_states: bool,
    pub(super) stacks: Stacks,
    pub(crate) setting_names: SettingNames,
    /// Whether the profile is known to be exported, which takes more memory than saving it.
    pub(super) is_for_export: bool,
    /// Whether `TRACEME` asked for it, so that each process saves a trace as it ends.
    pub(super) is_whole_run: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            name: None,
            has_flight_recorder: false,
            level: 2,
            filter: String::new(),
            memory_limit: None,
            persist: None,
            disk_limit: None,
            isolated: false,
            keep_latest: false,
            group: true,
            thread_states: true,
            stacks: Stacks::default(),
            setting_names: SettingNames::IN_CODE,
            is_for_export: false,
            is_whole_run: false,
        }
    }
}

impl Options {
    /// What the commands call this process, such as `checkout`. Give replicas the same name: their requests are then
    /// compared with each other. The default is the name that the program was started by.
    ///
    /// [`HostTracer::start`](crate::HostTracer::start) refuses a name that is empty, is longer than 64 bytes, or has a
    /// control character.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Records events of this level and below. The default is 2; 0 records nothing.
    pub fn level(self, level: u8) -> Self {
        Self { level, ..self }
    }

    /// Sets the level of each of these modules, and of all below it: `"app::io=3,hyper=0"`. The longest path that
    /// matches decides. Other modules have the capture's [level](Self::level), which a number by itself replaces.
    /// If a module whose level was raised had no event, the trace has a warning.
    ///
    /// [`HostTracer::start`](crate::HostTracer::start) refuses a filter that it cannot read.
    pub fn filter(self, filter: impl Into<String>) -> Self {
        Self { filter: filter.into(), ..self }
    }

    /// The most bytes that all threads' buffers may hold, run-time names and arguments included. Only what is used is
    /// taken. Stopping, grouping and saving bring the peak to at most three times this, or 40 MiB. Events that do not
    /// fit, then or sooner, are [counted](crate::Profile::dropped).
    ///
    /// The default is 1 GiB, or a sixth of what the process may still use if that is less.
    ///
    /// A busy thread takes 64 KiB at a time, and one of many quiet ones 4 KiB. The limit is rounded down to a multiple
    /// of 64 KiB, and is at least that and at most 32 GiB.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// At the memory limit, overwrites the oldest events instead of dropping new ones: a flight recorder, to be read
    /// with [`snapshot`](crate::HostTracer::snapshot). Off by default.
    pub fn keep_latest(self, keep_latest: bool) -> Self {
        Self { keep_latest, ..self }
    }

    /// Keeps the recording in a file in this log directory, which every command reads: while the process runs, while it
    /// is stuck, and after it has died in any way. Only its owner can read it. The directory keeps up to ten runs
    /// whose processes have all ended.
    ///
    /// ```
    /// use traceme::stats::Hosts;
    /// use traceme::{HostTracer, Options, Profile, trace_me};
    ///
    /// # let directory = tempfile::tempdir().unwrap();
    /// # let logs = directory.path();
    /// let _tracer = HostTracer::start(Options::default().persist(logs))?;
    /// trace_me!("stuck");
    ///
    /// // As another process would:
    /// let profile = Profile::load(&Hosts::find([logs])?.list()[0].path)?;
    /// assert!(profile.warnings()[0].contains("is still running"));
    /// # Ok::<(), traceme::Error>(())
    /// ```
    pub fn persist(self, directory: impl Into<PathBuf>) -> Self {
        Self { persist: Some(directory.into()), ..self }
    }

    /// The most bytes that the [persisted](Self::persist) file may take, and at least 1 MiB. With it, a run can be
    /// longer than memory: [`stop`](crate::HostTracer::stop) gives its latest part, and the file has all of it. At the
    /// limit new events are dropped, or with [`keep_latest`](Self::keep_latest) the oldest are overwritten.
    ///
    /// By default the file holds what the memory limit would, and takes at most a tenth of the disk's free space.
    pub fn disk_limit(self, bytes: u64) -> Self {
        Self { disk_limit: Some(bytes), ..self }
    }

    /// Groups events into steps when they are collected. On by default; without it, XProf does its own grouping.
    pub fn group(self, group: bool) -> Self {
        Self { group, ..self }
    }

    /// Reads whether each thread of the process runs, is ready to, or is blocked, so that the statistics can
    /// [split a scope's time](crate::stats::ThreadTimes). On by default, and only Linux tells.
    ///
    /// One thread does it for all captures, with under 1% of a core and no privileges. Turn it off in a program that
    /// must keep to a single thread. An [isolated](Self::isolated) capture leaves out the threads that have no scopes.
    pub fn thread_states(self, thread_states: bool) -> Self {
        Self { thread_states, ..self }
    }

    /// Samples the stacks of the process's threads, so that a finding can name the function that ran or blocked. The
    /// default is [`Stacks::Safe`]. It needs [thread states](Self::thread_states), and the default feature `stacks`.
    pub fn stacks(self, stacks: Stacks) -> Self {
        Self { stacks, ..self }
    }

    /// Gives only the events of the thread that starts the capture, and the work that is linked from them, such as its
    /// pool jobs and tasks. For tests that run in parallel. Off by default.
    ///
    /// Other threads' events are left out when the profile is made, so they count towards the memory limit, and may
    /// count as losses.
    ///
    /// ```
    /// use traceme::{HostTracer, Options, trace_instant};
    ///
    /// let tracer = HostTracer::start(Options::default().isolated(true))?;
    /// std::thread::spawn(|| trace_instant!("another test's")).join().unwrap();
    /// trace_instant!("mine");
    /// assert!(tracer.stop().events().map(|event| event.name()).eq(["mine"]));
    /// # Ok::<(), traceme::Error>(())
    /// ```
    pub fn isolated(self, isolated: bool) -> Self {
        Self { isolated, ..self }
    }

    /// Makes it a persisted ring. Without a memory limit it gets `default_bytes`, or less if memory is short.
    pub(crate) fn ring_in(self, directory: PathBuf, default_bytes: usize) -> Self {
        let bytes = self.memory_limit.unwrap_or_else(|| Limit::default_bytes().min(default_bytes));
        Self { has_flight_recorder: true, ..self.persist(directory).keep_latest(true).memory_limit(bytes) }
    }

    pub(super) fn program(&self) -> Result<Program> {
        let name = match &self.name {
            None => own_name(),
            Some(name) if (1..=LONGEST_NAME).contains(&name.len()) && !name.contains(char::is_control) => name.clone(),
            Some(name) => {
                let problem = format!("must have 1 to {LONGEST_NAME} bytes, and no control character");
                return Err(Error::Setting { name: self.setting_names.name, value: name.clone(), problem });
            }
        };
        Ok(Program { name, has_flight_recorder: self.has_flight_recorder })
    }

    pub(super) fn parsed_filter(&self) -> Result<Filter> {
        let bad = |problem| Error::Setting { name: self.setting_names.filter, value: self.filter.clone(), problem };
        filter::parse(&self.filter, self.level).map_err(bad)
    }
}

/// It comes from the arguments, as those need no system call, which a sandbox might forbid.
fn own_name() -> String {
    let started_by = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let name = started_by.file_name().unwrap_or_default().to_string_lossy();
    let name = name.strip_suffix(std::env::consts::EXE_SUFFIX).unwrap_or(&name);
    name[..name.floor_char_boundary(LONGEST_NAME)].into()
}
