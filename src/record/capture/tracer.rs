//! A running capture.

use std::fmt;

use traceme_core::__runtime::{Filter, IS_OFF, Limits, Reuse, Slot, Start, Window, thread_serial, uncounted};

use super::options::Options;
use super::source::Source;
use super::{hooks, running};
use crate::host::{self, Background, Service};
use crate::record::memory::Limit;
use crate::record::persist::{Destination, Persisted};
use crate::record::states::{LogSettings, StateRecorder, StateView};
use crate::record::{memory, persist};
use crate::trace::model::Program;
use crate::{Error, Profile, Result};

/// With less address space, no sampler starts: glibc reserves 64 MiB for its thread, which the program may need.
const LEAST_ADDRESS_SPACE_FOR_SAMPLER: usize = 512 << 20;

const NOT_RESUMED: &str = "nothing was recorded, as the capture could not go on in this process";

/// A running capture. Dropping it stops recording and discards the events, unless they are persisted.
///
/// Captures may overlap. Each has its own window, level, filter and memory, and none disturbs another.
#[must_use = "dropping a tracer stops the capture"]
pub struct HostTracer {
    capture: Background<Capture>,
    /// The capture's slot, until it is stopped or dropped.
    slot: Option<Slot>,
    options: Options,
}

/// All that it takes to start a capture, now and in each child of a `fork`.
struct Plan {
    options: Options,
    program: Program,
    filter: Filter,
    limit: Limit,
    slot: usize,
    destination: Option<Destination>,
    isolated_to: Option<u32>,
    has_sampler: bool,
}

/// A capture in one process.
struct Capture {
    source: Source,
    _states: Option<StateRecorder>,
}

impl HostTracer {
    /// Starts recording on all threads.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] for a bad [filter](Options::filter) or [name](Options::name), and [`Error::AlreadyRunning`] if 64 captures are.
    /// [`Error::Write`] if the recording cannot be [persisted](Options::persist).
    pub fn start(options: Options) -> Result<Self> {
        uncounted(|| {
            let Some(logdir) = &options.persist else { return Self::start_with(options, None) };
            let absolute = std::path::absolute(logdir).map_err(|cause| Error::Write { path: logdir.clone(), cause })?;
            Self::start_with(options, Some(Destination::LogDirectory(absolute)))
        })
    }

    /// Starts a capture. With a `destination`, the recording is kept in a file there.
    pub(super) fn start_with(options: Options, destination: Option<Destination>) -> Result<Self> {
        let filter = options.parsed_filter()?;
        let program = options.program()?;
        let slot = Slot::take().ok_or(Error::AlreadyRunning)?;
        let destination = destination.filter(|_| !IS_OFF);
        let has_addresses = memory::address_space_left().is_none_or(|left| left >= LEAST_ADDRESS_SPACE_FOR_SAMPLER);
        let wants_sampler = (options.thread_states || destination.is_some()) && !IS_OFF;
        let plan = Plan {
            options: options.clone(),
            program,
            filter,
            limit: Limit::choose(options.memory_limit),
            slot: slot.index(),
            destination,
            isolated_to: options.isolated.then(thread_serial),
            has_sampler: wants_sampler && has_addresses && cfg!(linux),
        };
        let capture = hooks::in_background(move |parents| plan.start(parents))?;
        #[cfg(feature = "tracing")]
        crate::tracing::captures::refresh_interest();
        Ok(Self { capture, slot: Some(slot), options })
    }

    /// A profile of what is held now. Recording goes on, and no thread is held up.
    ///
    /// Scopes that are open are in it, cut at this moment and marked [unfinished](crate::Event::is_unfinished).
    pub fn snapshot(&self) -> Profile {
        uncounted(|| self.source().and_then(Source::snapshot).unwrap_or_else(|| Profile::empty(NOT_RESUMED)))
    }

    /// Stops recording and collects the events of all threads, whether busy, parked or ended.
    ///
    /// Scopes that are still open are kept, cut at the stop and marked [unfinished](crate::Event::is_unfinished).
    pub fn stop(self) -> Profile {
        uncounted(|| {
            // It is dropped in here, which allocates too.
            let mut tracer = self;
            tracer.source();
            tracer.end().map_or_else(|| Profile::empty(NOT_RESUMED), |(source, slot)| source.stop(slot))
        })
    }

    fn source(&self) -> Option<&Source> {
        self.capture.resumed_instance().map(|capture| &capture.source)
    }

    /// This process's capture, without resuming it. `None` in the child of a `fork` that has recorded nothing.
    pub(super) fn source_if_used(&self) -> Option<&Source> {
        self.capture.instance().map(|capture| &capture.source)
    }

    fn end(&mut self) -> Option<(&Source, Slot)> {
        self.capture.unlist();
        let slot = self.slot.take()?;
        let source = self.source_if_used()?;
        running::remove(source);
        Some((source, slot))
    }
}

impl Plan {
    fn start(&self, parents: Option<&Capture>) -> Result<Capture> {
        let log = LogSettings {
            memory_limit: self.limit.bytes,
            is_persisted: self.destination.is_some(),
            stacks: self.options.stacks,
        };
        let states =
            if self.has_sampler { StateRecorder::start(self.options.thread_states.then_some(log)) } else { None };
        let view = states.as_ref().map(StateRecorder::view).unwrap_or_default();
        let parents = parents.map(|capture| &capture.source);
        let persisted = match self.destination.clone().map(|destination| self.persist(destination, parents, &view)) {
            Some(Err(error)) if parents.is_some() => {
                let process = host::process_id();
                host::report(&format!("traceme: forked process {process} records in memory alone: {error}\n"));
                None
            }
            outcome => outcome.transpose()?,
        };
        let window = match (&persisted, parents) {
            (Some(persisted), _) => persisted.window(),
            // Its parent's events are its own too, unless they are read together as one run.
            (None, Some(parents)) if self.destination.is_none() && !self.options.is_whole_run => parents.window(),
            (None, _) => {
                let reuse = if self.options.keep_latest { Reuse::Ring } else { Reuse::Never };
                Window::open(self.slot, Limits { bytes: self.limit.bytes, reuse }, &self.filter, Start::now())
            }
        };
        let source = Source::new(window, self.limit, &self.options, self.isolated_to, persisted, view);
        running::add(source.clone());
        Ok(Capture { source, _states: states })
    }

    fn persist(&self, destination: Destination, parents: Option<&Source>, states: &StateView) -> Result<Persisted> {
        let names = self.options.setting_names;
        let settings = persist::Settings {
            destination,
            parents_run: parents.and_then(Source::persisted).map(Persisted::run),
            program: self.program.clone(),
            slot: self.slot,
            filter: self.filter.clone(),
            memory_limit: self.limit.bytes,
            disk_limit: self.options.disk_limit,
            wraps: self.options.keep_latest,
            limit_name: if self.options.disk_limit.is_some() { names.disk_limit } else { names.memory_limit },
            is_temporary: self.options.is_whole_run,
        };
        Persisted::start(settings, states.clone())
    }
}

impl Service for Capture {
    fn before_exit(&self) {
        if let Some(persisted) = self.source.persisted() {
            persisted.save_before_exit();
        }
    }
}

impl Drop for HostTracer {
    fn drop(&mut self) {
        uncounted(|| {
            if let Some((source, slot)) = self.end() {
                source.discard(slot);
            }
            #[cfg(feature = "tracing")]
            crate::tracing::captures::refresh_interest();
        });
    }
}

impl fmt::Debug for HostTracer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("HostTracer").field("options", &self.options).finish_non_exhaustive()
    }
}
