//! Makes profiles of one capture.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use traceme_core::__runtime::{Anchor, HeldBytes, IS_OFF, Slot, Window, anchor, steady_ns, system_thread_id};

use super::filter;
use super::options::Options;
use crate::record::collect::{Cost, Keep, Request};
use crate::record::memory::{Budget, Limit};
use crate::record::persist::{Persisted, Selection};
use crate::record::recording::{Moment, Recording};
use crate::record::stacks::Stacks;
use crate::record::states::{StateView, States};
use crate::record::{collect, memory, states};
use crate::trace::model::Readings;
use crate::{Profile, host};

pub const ALL_TIME: RangeInclusive<u64> = 0..=u64::MAX;

#[derive(Clone)]
pub struct Source(Arc<Capture>);

struct Capture {
    persisted: Option<Persisted>,
    window: Window,
    states: StateView,
    limit: Limit,
    options: Options,
    /// The serial number of the thread whose work alone is wanted.
    isolated_to: Option<u32>,
    /// The system's id for the thread that started it.
    starting_thread: u64,
    sandbox: host::Sandbox,
    /// Whether the stop left events out of its profile to bound memory.
    has_more_than_profile: AtomicBool,
}

/// What a dump is to hold.
pub struct Excerpt {
    /// The period to keep, on the steady clock.
    pub period: RangeInclusive<u64>,
    pub keep: Keep,
    pub budget: Budget,
}

/// A recording that has been cut down, and what to say of that.
struct Prepared {
    recording: Recording,
    period: RangeInclusive<u64>,
    cost: Cost,
    left_out_because: String,
}

impl Source {
    pub fn new(
        window: Window,
        limit: Limit,
        options: &Options,
        isolated_to: Option<u32>,
        persisted: Option<Persisted>,
        states: StateView,
    ) -> Self {
        Self(Arc::new(Capture {
            persisted,
            window,
            states,
            limit,
            options: options.clone(),
            isolated_to,
            starting_thread: system_thread_id(),
            sandbox: host::Sandbox::now(),
            has_more_than_profile: AtomicBool::new(false),
        }))
    }

    pub fn window(&self) -> Window {
        self.0.window
    }

    /// The capture's serial number, which no other capture has.
    pub fn number(&self) -> u32 {
        self.0.window.number()
    }

    pub fn is_running(&self) -> bool {
        self.0.window.is_running()
    }

    pub fn age(&self) -> Duration {
        Duration::from_nanos(steady_ns() - self.0.window.start.anchor.steady_ns)
    }

    /// A sort key: dumps and the watchdog use the capture with the lowest rank.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.0.isolated_to.is_some(), !self.0.options.keep_latest)
    }

    pub fn budget_of_dump(&self) -> Budget {
        self.0.limit.budget_of_dump()
    }

    pub fn persisted(&self) -> Option<&Persisted> {
        self.0.persisted.as_ref()
    }

    fn keep(&self) -> Keep {
        let may_outgrow_memory = self.persisted().is_some_and(Persisted::has_disk_limit);
        if self.0.options.keep_latest || may_outgrow_memory { Keep::Latest } else { Keep::Earliest }
    }

    /// What the capture holds, with as much as its samples and their frames may take.
    fn held_bytes(&self) -> HeldBytes {
        let mut held = self.0.window.held_bytes();
        if self.0.options.thread_states && self.0.options.stacks != Stacks::Off {
            held.tables += 2 * states::log_bytes(self.0.limit.bytes);
        }
        held
    }

    fn budget_of_stop(&self, held: &HeldBytes) -> Budget {
        let budget = self.0.limit.budget(held, true);
        if self.0.options.is_for_export { budget.with_room_to_export() } else { budget }
    }

    fn stop_recording(&self) -> Recording {
        let recording = Recording::stop(self.0.window);
        self.0.states.refresh();
        recording
    }

    /// Ends the capture without making a profile.
    pub fn discard(&self, _slot: Slot) {
        if let Some(persisted) = self.persisted() {
            persisted.finish(self.stop_recording());
        }
    }

    fn stop_persisted(&self, slot: Slot, persisted: &Persisted) -> Profile {
        let recording = persisted.finish(self.stop_recording());
        // The chunks are copied, and freed before the profile is made.
        let budget = self.budget_of_stop(&HeldBytes { chunks: 0, ..self.held_bytes() });
        let Some(recording) = persisted.add_drained_chunks(recording, selection(ALL_TIME, self.keep(), budget)) else {
            self.0.has_more_than_profile.store(true, Relaxed);
            return Profile::empty(&format!("a thread of traceme's failed; read {}", persisted.path().display()));
        };
        drop(slot);
        let prepared = self.prepare(recording, Excerpt { period: ALL_TIME, keep: self.keep(), budget });
        let has_more = prepared.recording.losses.left_out > 0 && persisted.has_disk_limit();
        self.0.has_more_than_profile.store(has_more, Relaxed);
        self.finish(self.collect(prepared))
    }

    /// Whether the run was longer than its profile, and the rest is in the file. It is set by the stop.
    pub fn has_more_on_disk(&self) -> bool {
        self.0.has_more_than_profile.load(Relaxed)
    }

    pub fn stop(&self, slot: Slot) -> Profile {
        let mut profile = match self.persisted() {
            Some(persisted) => self.stop_persisted(slot, persisted),
            None => self.stop_in_memory(slot),
        };
        if let Ok(filter) = self.0.options.parsed_filter() {
            profile.trace.warnings.extend(filter::unmatched_warning(&filter, self.0.options.setting_names.filter));
        }
        profile
    }

    fn stop_in_memory(&self, mut slot: Slot) -> Profile {
        let recording = self.stop_recording();
        let held = self.held_bytes();
        let budget = self.budget_of_stop(&held);
        let prepared = self.prepare(recording, Excerpt { period: ALL_TIME, keep: self.keep(), budget });
        let has_room_to_spare = prepared.cost.finishing + held.chunks <= budget.cost.finishing;
        if !has_room_to_spare || self.0.options.is_for_export || prepared.recording.losses.was_starved {
            slot.retain_nothing();
        }
        let profile = self.collect(prepared);
        drop(slot);
        self.finish(profile)
    }

    /// Makes a profile of what the capture holds now. `None` if the capture has ended.
    pub fn snapshot(&self) -> Option<Profile> {
        let budget = self.0.limit.budget(&self.held_bytes(), false);
        let recording = self.copy_keeping(&self.moment()?, ALL_TIME, self.keep(), budget, None)?;
        self.0.states.refresh();
        Some(self.excerpt(recording, Excerpt { period: ALL_TIME, keep: self.keep(), budget }))
    }

    /// An ungrouped profile that has at least the open scopes. It waits for no other thread.
    pub fn open_scopes(&self) -> Option<Profile> {
        let recording = Recording { open_spans: Default::default(), ..self.moment()?.copy(0, None)? };
        let prepared = Prepared { recording, period: ALL_TIME, cost: Cost::default(), left_out_because: String::new() };
        Some(self.collect_with(prepared, States::default(), ""))
    }

    /// Where each thread is now, as one sample. It waits at most `longest` for the thread that takes them.
    pub fn latest_stacks(&self, longest: Duration) -> Readings {
        self.0.states.latest_stacks(longest)
    }

    /// The capture as it is now, to be copied with `copy`. `None` if it has ended.
    pub fn moment(&self) -> Option<Moment> {
        self.moment_at(anchor())
    }

    /// As `moment`, but as of `until`, which must have only just passed.
    pub fn moment_at(&self, until: Anchor) -> Option<Moment> {
        Moment::take(self.0.window, until)
    }

    /// Copies as many of the latest events as the budget allows, and reads only `period` from a file. `None` if the
    /// capture has ended.
    pub fn copy(
        &self,
        moment: &Moment,
        period: RangeInclusive<u64>,
        budget: Budget,
        deadline: Option<Instant>,
    ) -> Option<Recording> {
        self.copy_keeping(moment, period, Keep::Latest, budget, deadline)
    }

    fn copy_keeping(
        &self,
        moment: &Moment,
        period: RangeInclusive<u64>,
        keep: Keep,
        budget: Budget,
        deadline: Option<Instant>,
    ) -> Option<Recording> {
        if let Some(persisted) = self.persisted() {
            // Copy all that is in memory, as a chunk that is partly on the disk must come from here.
            return persisted.add_drained_chunks(moment.copy(usize::MAX, None)?, selection(period, keep, budget));
        }
        let wanted = self.0.window.held_bytes().chunks.min(budget.cost.collecting);
        moment.copy(budget.cost.collecting.min(memory::available(wanted)), deadline)
    }

    pub fn excerpt(&self, recording: Recording, excerpt: Excerpt) -> Profile {
        let prepared = self.prepare(recording, excerpt);
        self.finish(self.collect(prepared))
    }

    fn prepare(&self, mut recording: Recording, Excerpt { period, keep, budget }: Excerpt) -> Prepared {
        let mut was_starved = false;
        if let Some(thread) = self.0.isolated_to {
            // Cutting first is the last resort, as other threads' events then use up the budget.
            if !budget.has_room_for(collect::isolation_bytes(&recording), &recording) {
                collect::narrow(&mut recording, &period);
                was_starved = budget.fit(&mut recording, keep).was_starved;
            }
            collect::isolate(&mut recording, thread);
        }
        collect::narrow(&mut recording, &period);
        let fitted = budget.fit(&mut recording, keep);
        was_starved |= fitted.was_starved;
        recording.losses.was_starved |= was_starved;
        let left_out_because = match self.persisted() {
            _ if was_starved => "as the process had no more memory for them".into(),
            Some(persisted) if persisted.has_disk_limit() => {
                format!("to bound memory; they are in {}", persisted.path().display())
            }
            _ => "to bound the memory that making the trace takes".into(),
        };
        Prepared { recording, period, cost: fitted.cost, left_out_because }
    }

    fn collect(&self, prepared: Prepared) -> Profile {
        let until_ns = prepared.recording.until.steady_ns.min(*prepared.period.end());
        let states = self.0.states.copy(*prepared.period.start() as i64..=until_ns as i64);
        let dropped_because = self.dropped_because(&prepared.recording);
        self.collect_with(prepared, states, &dropped_because)
    }

    fn collect_with(&self, prepared: Prepared, states: States, dropped_because: &str) -> Profile {
        let Prepared { mut recording, period, left_out_because, .. } = prepared;
        recording.hostname = gethostname::gethostname().to_string_lossy().into_owned();
        recording.process_id = host::process_id();
        recording.program = self.0.options.program().unwrap_or_default();
        let may_open_files = !self.0.sandbox.is_stricter_now();
        let request = Request {
            period,
            counts_outside_period: true,
            is_isolated: self.0.isolated_to.is_some(),
            system_name: &|thread| may_open_files.then(|| states::thread_name(thread))?,
            starting_thread: Some(self.0.starting_thread),
            dropped_because,
            left_out_because: &left_out_because,
        };
        let mut trace = collect::collect(&recording, &request, states.readings);
        if states.are_cut_short {
            let warning = "thread states end where the process entered a seccomp sandbox; start the capture after that";
            trace.warnings.push(warning.into());
        }
        #[cfg(feature = "tracing")]
        trace.warnings.extend(crate::tracing::captures::warnings(recording.started.steady_ns, self.0.isolated_to));
        if IS_OFF {
            trace.warnings.push("nothing was recorded: traceme was built with its `off` feature".into());
        }
        Profile::new(trace)
    }

    fn dropped_because(&self, recording: &Recording) -> String {
        let has_dropped = recording.losses.dropped > 0;
        if let Some(reason) = self.persisted().filter(|_| has_dropped).and_then(Persisted::dropped_because) {
            return reason;
        }
        let name = self.0.options.setting_names.memory_limit;
        let advice = if self.0.limit.has_shrunk {
            format!(
                "it is {} MiB for lack of memory, so give the process more, or raise {name}",
                self.0.limit.bytes >> 20
            )
        } else if recording.losses.was_starved {
            "the process had no more memory to spare".into()
        } else {
            format!("raise {name}")
        };
        format!("at the memory limit; {advice}")
    }

    fn finish(&self, mut profile: Profile) -> Profile {
        if self.0.options.group {
            profile.group();
        }
        profile
    }
}

fn selection(period: RangeInclusive<u64>, keep: Keep, budget: Budget) -> Selection {
    let most_bytes = budget.most_copied_bytes();
    Selection { period, keep, most_bytes: most_bytes.min(memory::available(most_bytes) / 2) }
}
