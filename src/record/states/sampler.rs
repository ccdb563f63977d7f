//! The thread that takes the readings, and reads again what memory is free. It lives for as long as some capture wants
//! either. The program's threads ask it for what they need, so they open nothing.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::time::Duration;

use traceme_core::__runtime::{Attention, ask_for_attention, stop_asking_for_attention};
use traceme_core::__runtime::{steady_ns, system_thread_id, unique_id};

use super::log::{Log, Unsaved, log_bytes};
use super::pace::Pace;
use super::proc_files;
use super::reader::{Occasion, Reader};
use crate::host::thread::Descriptors;
use crate::host::{self, CpuClock, ProcessLocal, Published, Remote, Sandbox, Work, Worker, thread_cpu_ns};
use crate::record::memory::Allowance;
use crate::record::stacks::{StackSampler, Stacks};
use crate::trace::model::samples::{Samples, Sampling};
use crate::trace::model::{Readings, Seen};

/// How long a capture's start, and its stop or a snapshot, spend on threads that are not busy.
const SPARE_AT_START_NS: u64 = 500_000;
const SPARE_AT_STOP_NS: u64 = 30_000_000;
/// A thread that ends waits for its last reading at most its lifetime divided by this, and at most
/// `LONGEST_WAIT_AT_END`, as another may be waiting to join it.
const LIFE_DIVISOR: u32 = 20;
const LONGEST_WAIT_AT_END: Duration = Duration::from_millis(50);
/// A thread with a shorter life gets no last reading, as no round is likely to have met it.
const SHORTEST_KNOWN_LIFE: Duration = Duration::from_millis(2);

/// The thread, and how many captures want it.
static CURRENT: ProcessLocal<Mutex<Option<Running>>> = ProcessLocal::new();
static REMOTE: Published<Remote<Sampler>> = Published::new();

struct Running {
    worker: Worker<Sampler>,
    /// How many captures it serves.
    users: usize,
}

struct Sampler {
    /// `None` until a capture wants thread states, and where the system tells nothing.
    reader: Option<Reader>,
    logs: BTreeMap<u64, Log>,
    allowance: Allowance,
    sandbox: Sandbox,
    own_thread: u32,
    pace: Pace,
    next_round_ns: u64,
    /// Whether it has asked the next event to end its sleep.
    is_idle: bool,
}

impl Sampler {
    fn new() -> Self {
        Self {
            reader: None,
            logs: BTreeMap::new(),
            allowance: Allowance::new(),
            sandbox: Sandbox::now(),
            own_thread: system_thread_id() as u32,
            pace: Pace::new(steady_ns()),
            next_round_ns: 0,
            is_idle: false,
        }
    }

    /// Runs `read` and gives the logs its readings. Does nothing under a new seccomp filter, which may kill for `open`.
    fn read<T>(&mut self, read: impl FnOnce(&mut Reader) -> T) -> Option<T> {
        let reader = self.reader.as_mut().filter(|_| !self.sandbox.is_stricter_now())?;
        let result = read(reader);
        reader.is_prompted = false;
        if let Some(stacks) = &mut reader.stacks {
            stacks.end_round(&reader.fresh.changes);
        }
        for log in self.logs.values_mut() {
            log.add(&reader.fresh);
        }
        reader.fresh.changes.clear();
        reader.fresh.resident.clear();
        reader.fresh.names.clear();
        Some(result)
    }

    fn add_log(&mut self, id: u64, settings: LogSettings, asker: u32) {
        let may_open_files = !self.sandbox.is_stricter_now();
        let is_first = self.reader.is_none() && may_open_files && proc_files::are_usable();
        if is_first {
            self.reader = Some(Reader::new(self.own_thread));
        }
        let mut log = Log::new(settings.memory_limit, settings.is_persisted);
        if settings.stacks != Stacks::Off && may_open_files {
            log.sampling = self.add_stacks(id, settings).err().unwrap_or(Sampling::Unknown);
        }
        if is_first {
            self.read(|reader| reader.round(Occasion::Asked, SPARE_AT_START_NS));
            self.plan_next_round(true);
        }
        // It is about to be woken.
        self.read(|reader| reader.read_asker(asker, Seen::Ready));
        if let Some(reader) = &self.reader {
            log.add(&Readings { resident: vec![reader.resident(steady_ns())], ..Readings::default() });
            self.logs.insert(id, log);
        }
    }

    fn add_stacks(&mut self, id: u64, settings: LogSettings) -> Result<(), Sampling> {
        let reader = self.reader.as_mut().ok_or(Sampling::Unsupported)?;
        if reader.stacks.is_none() {
            reader.prepare_stacks(StackSampler::start(settings.stacks)?);
        }
        if let Some(stacks) = &mut reader.stacks {
            stacks.add_log(id, settings.stacks, log_bytes(settings.memory_limit), settings.is_persisted);
        }
        Ok(())
    }

    fn remove_log(&mut self, id: u64) {
        self.logs.remove(&id);
        if self.logs.is_empty() {
            self.reader = None;
        }
        if let Some(reader) = &mut self.reader {
            reader.stacks.take_if(|stacks| {
                stacks.remove_log(id);
                stacks.is_unused()
            });
        }
        // Signals must end now if only this capture allowed them.
        self.read(|_| ());
    }

    /// Runs `name`, which may open files, unless there are no stacks or there is a new seccomp filter.
    fn name_frames<T>(&mut self, name: impl FnOnce(&mut StackSampler) -> T) -> Option<T> {
        self.reader.as_mut()?.stacks.as_mut().filter(|_| !self.sandbox.is_stricter_now()).map(name)
    }

    fn copy(&mut self, id: u64, time_ns: &RangeInclusive<i64>) -> Option<States> {
        self.name_frames(StackSampler::name_frames);
        let (log, reader) = (self.logs.get(&id)?, self.reader.as_ref()?);
        let mut readings = log.copy(time_ns);
        self.add_quiet_times(&mut readings);
        let copy_stacks = |stacks: &StackSampler| stacks.copy(id, time_ns, |thread| reader.unchanged_until_ns(thread));
        readings.stacks = reader.stacks.as_ref().and_then(copy_stacks).unwrap_or_else(|| Samples::none(log.sampling));
        Some(States { readings, are_cut_short: self.sandbox.is_stricter_now() })
    }

    fn latest_stacks(&mut self, id: u64) -> Option<Readings> {
        // Under a new seccomp filter nothing is read, and what is known is out of date.
        self.read(|reader| reader.round(Occasion::Asked, SPARE_AT_STOP_NS))?;
        self.name_frames(StackSampler::name_frames);
        let reader = self.reader.as_ref()?;
        let mut stacks = reader.stacks.as_ref()?.copy_latest(id, |thread| reader.unchanged_until_ns(thread))?;
        let names = reader.names();
        stacks.samples.retain(|sample| names.contains_key(&sample.thread));
        Some(Readings { stacks, names, ..Readings::default() })
    }

    fn take_unsaved(&mut self, id: u64, is_last: bool) -> Option<Unsaved> {
        if is_last {
            self.name_frames(StackSampler::name_frames);
        }
        // Samples wait for their names, as a slot is written once.
        let may_take_samples = self.name_frames(StackSampler::name_frames_if_affordable) != Some(false);
        let (log, reader) = (self.logs.get_mut(&id)?, self.reader.as_mut()?);
        let mut fresh = std::mem::take(log.unsaved.as_mut()?);
        fresh.heap = log.unsaved_heap.as_mut()?.take(is_last);
        let taken = reader.stacks.as_mut().filter(|_| may_take_samples).and_then(|stacks| stacks.take_unsaved(id));
        fresh.stacks = taken.unwrap_or_else(|| Samples::none(log.sampling));
        let open_waits = |stacks: &StackSampler| stacks.copy_open_waits(id, |thread| reader.unchanged_until_ns(thread));
        let mut quiet =
            Readings { stacks: reader.stacks.as_ref().and_then(open_waits).unwrap_or_default(), ..Readings::default() };
        self.add_quiet_times(&mut quiet);
        Some(Unsaved { fresh, quiet })
    }

    fn plan_next_round(&mut self, is_working: bool) {
        let used_ns = thread_cpu_ns(self.own_thread, CpuClock::Exact).unwrap_or(0);
        let stacks = self.reader.as_ref().and_then(|reader| reader.stacks.as_ref());
        let budgeted_ns = used_ns.saturating_sub(stacks.map_or(0, StackSampler::unbudgeted_ns));
        let now_ns = steady_ns();
        let pause = self.pace.next_pause(now_ns, budgeted_ns, is_working);
        self.next_round_ns = now_ns + pause.length.as_nanos() as u64;
        self.is_idle = pause.ends_on_event;
        if self.is_idle {
            ask_for_attention(Attention::Idle);
        }
    }

    fn add_quiet_times(&self, readings: &mut Readings) {
        for (change, name) in self.reader.iter().flat_map(Reader::quiet_times) {
            readings.changes.push(change);
            readings.names.insert(change.thread, name.into());
        }
    }
}

impl Work for Sampler {
    fn round(&mut self) -> Duration {
        self.allowance.renew_if_due(|| !self.sandbox.is_stricter_now());
        if self.reader.is_none() {
            return Duration::MAX;
        }
        let was_woken = self.is_idle && !stop_asking_for_attention(Attention::Idle);
        if was_woken || steady_ns() >= self.next_round_ns {
            let spare_ns = self.pace.spare_ns();
            let round = |reader: &mut Reader| {
                reader.begin_stacks();
                reader.is_prompted = was_woken;
                reader.round(Occasion::Scheduled, spare_ns)
            };
            let is_working = self.read(round) == Some(true);
            if let Some(stacks) = self.reader.as_mut().and_then(|reader| reader.stacks.as_mut()) {
                stacks.move_probes();
            }
            self.plan_next_round(is_working || was_woken);
        } else if self.is_idle {
            ask_for_attention(Attention::Idle);
        }
        Duration::from_nanos(self.next_round_ns.saturating_sub(steady_ns()))
    }
}

/// Wakes the sampler's thread, if there is one. It neither waits nor allocates.
pub fn wake_sampler() {
    REMOTE.read(Remote::wake);
}

/// Takes a last reading of a thread that is about to end, as its counters go with it.
pub fn read_ending_thread(id: u32, life: Duration) {
    if life >= SHORTEST_KNOWN_LIFE
        && let Some(sampler) = REMOTE.read(Remote::clone)
    {
        let read = move |sampler: &mut Sampler| sampler.read(|reader| reader.read_asker(id, Seen::OnCpu));
        sampler.ask_within(LONGEST_WAIT_AT_END.min(life / LIFE_DIVISOR), read);
    }
}

#[derive(Clone, Copy)]
pub struct LogSettings {
    pub memory_limit: usize,
    pub is_persisted: bool,
    pub stacks: Stacks,
}

/// Keeps the thread running, and one capture's readings, until it is dropped.
pub struct StateRecorder(StateView);

impl StateRecorder {
    /// Starts or joins the sampler. With no `settings` it keeps no readings. `None` if no thread can be started.
    pub fn start(settings: Option<LogSettings>) -> Option<Self> {
        let log = unique_id();
        let asker = system_thread_id() as u32;
        let add_log = move |sampler: &mut Sampler| settings.map(|settings| sampler.add_log(log, settings, asker));
        let mut current = host::lock(CURRENT.get_or_make(|_| Mutex::default()));
        if let Some(Running { worker, users }) = &mut *current {
            *users += 1;
            worker.remote().ask(add_log);
        } else {
            let make = move |remote: &Remote<Sampler>| {
                let mut sampler = Sampler::new();
                add_log(&mut sampler);
                REMOTE.set(Some(remote.clone()));
                Ok((sampler, ()))
            };
            let (worker, ()) = Worker::start("traceme-states", Descriptors::Own, make).ok()?;
            *current = Some(Running { worker, users: 1 });
        }
        let sampler = current.as_ref().map(|running| running.worker.remote().clone());
        Some(Self(StateView { sampler, log }))
    }

    pub fn view(&self) -> StateView {
        self.0.clone()
    }
}

impl Drop for StateRecorder {
    fn drop(&mut self) {
        let mut current = host::lock(CURRENT.get_or_make(|_| Mutex::default()));
        match &mut *current {
            Some(Running { worker, users }) if *users > 1 => {
                *users -= 1;
                let log = self.0.log;
                worker.remote().ask(move |sampler| sampler.remove_log(log));
            }
            _ => {
                REMOTE.set(None);
                *current = None;
            }
        }
    }
}

/// A handle to a capture's readings that does not own them. The default has no readings.
#[derive(Clone, Default)]
pub struct StateView {
    sampler: Option<Remote<Sampler>>,
    log: u64,
}

/// A capture's readings of some time.
#[derive(Default)]
pub struct States {
    pub readings: Readings,
    /// Whether they stop where the process entered a sandbox.
    pub are_cut_short: bool,
}

impl StateView {
    /// Takes a round of readings now, and waits for it.
    pub fn refresh(&self) {
        let Some(sampler) = &self.sampler else { return };
        let asker = system_thread_id() as u32;
        let read_all = move |reader: &mut Reader| {
            reader.read_asker(asker, Seen::OnCpu);
            reader.round(Occasion::Asked, SPARE_AT_STOP_NS);
        };
        sampler.ask(move |sampler| sampler.read(read_all));
    }

    /// Copies the readings that cover `time_ns`, on the steady clock.
    pub fn copy(&self, time_ns: RangeInclusive<i64>) -> States {
        let log = self.log;
        let copy = move |sampler: &mut Sampler| sampler.copy(log, &time_ns);
        self.sampler.as_ref().and_then(|sampler| sampler.ask(copy)?).unwrap_or_default()
    }

    /// Where each thread is now, as one sample, and the threads' names. Empty if the sampler does not answer in time.
    pub fn latest_stacks(&self, longest: Duration) -> Readings {
        let log = self.log;
        let read = move |sampler: &mut Sampler| sampler.latest_stacks(log);
        self.sampler.as_ref().and_then(|sampler| sampler.ask_within(longest, read)?).unwrap_or_default()
    }

    /// Takes what a persisted capture has not saved. Unless it `is_last`, some samples may be left for the next time.
    pub fn take_unsaved(&self, is_last: bool) -> Option<Unsaved> {
        let log = self.log;
        self.sampler.as_ref()?.ask(move |sampler| sampler.take_unsaved(log, is_last))?
    }
}
