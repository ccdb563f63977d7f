//! Dumps of panics.
//!
//! A hook cannot tell whether its panic will be caught, and must neither hold up a thread that goes on nor leave a
//! process that dies without a dump. So a dump comes in two parts:
//!
//! ```text
//! the thread that panics   |-- waits, 80 ms at most --|  unwinds, and is caught or not
//! traceme-panics           |gathers|--- brief dump ---|
//! traceme-dump                                        |-- copies --|-- full dump, in the brief one's place --|
//! ```
//!
//! While the full dump is made, and in the rest after it, further panics get brief dumps only, each in the place of the
//! last. Once those have taken their share of the time, a panic waits for nothing, and shares the next that is due.

use std::cell::Cell;
use std::fs::File;
use std::panic::{self, PanicHookInfo};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use traceme_core::__runtime::{Recording, segments, steady_ns};

use super::directory::Reason;
use super::pace::{self, LONGEST_DUMP, Pace};
use super::settings::Dumps;
use crate::capture::{self, Source};
use crate::files::logdir;
use crate::files::policy::Policy;
use crate::memory::{self, Budget};
use crate::model::shortened;
use crate::render::text::counted;
use crate::{Result, parallel, stderr};

const LONGEST_WAIT: Duration = Duration::from_millis(80);
/// Threads that panic for one cause seldom do so at quite the same moment.
const GATHERING: Duration = Duration::from_millis(5);
/// How long a brief dump looks for open scopes in older chunks.
const LONGEST_SEARCH: Duration = Duration::from_millis(20);
const GAVE_UP: &str = "there was no time to read all older events: some may be uncounted, and old open scopes missing";
/// A brief dump is synced once no panic has come for this long, as nobody should wait for the disk.
const QUIET: Duration = Duration::from_millis(200);
const BRIEF_BYTES: usize = 2 << 20;

/// Brief dumps may take a tenth of the time, and this much beyond that.
const BRIEF_ALLOWANCE: Duration = Duration::from_millis(400);
const BRIEF_SHARE: u32 = 10;
const MESSAGES_KEPT: usize = 4;

/// One for each call of `on_panic`.
static ALL: Mutex<Vec<Arc<Shared>>> = Mutex::new(Vec::new());

thread_local!(static IS_SAVING: Cell<bool> = const { Cell::new(false) });

struct Shared {
    dumps: Dumps,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// Counts of panics: all so far, and those that a brief dump has been tried for.
    arrived: u64,
    served: u64,
    /// Of the first that are not served, and of the last.
    messages: Vec<String>,
    /// Whether someone waits for those.
    is_awaited: bool,
    /// Whether one of them will abort the process.
    is_fatal: bool,
    /// When brief dumps will have been paid for, at their share of the time.
    paid_at: Instant,
    /// The number of the capture of each dump, brief or full, that has begun and still has to read it.
    reading: Vec<u32>,
    /// Full dumps that are not saved yet.
    saving: usize,
    pace: Pace,
}

impl State {
    /// `None` if brief dumps are within their allowance.
    fn debt(&self) -> Option<Duration> {
        self.paid_at.checked_duration_since(Instant::now() + BRIEF_ALLOWANCE * BRIEF_SHARE)
    }

    fn finish_reading(&mut self, source: &Source) {
        if let Some(index) = self.reading.iter().position(|number| *number == source.number()) {
            self.reading.swap_remove(index);
        }
    }
}

/// The panics that share one dump.
struct Burst {
    /// The count of panics with the last of them.
    arrived: u64,
    why: Vec<String>,
    gets_full_dump: bool,
    /// `None` if no capture is running any more.
    source: Option<Source>,
}

pub fn watch(dumps: Dumps) {
    let shared = Shared::new(dumps);
    let server = Arc::clone(&shared);
    let (running, has_started) = mpsc::channel();
    let serve = move || {
        let _ = running.send(());
        server.serve();
    };
    // A thread that finds no memory to set itself up aborts the process, so it does that now and not at some later time.
    let has_thread =
        thread::Builder::new().name("traceme-panics".into()).spawn(serve).is_ok() && has_started.recv().is_ok();
    let process = std::process::id();
    register(&shared);

    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !IS_SAVING.get() && capture::watched().is_some() {
            if has_thread && process == std::process::id() {
                shared.note(info);
            } else {
                shared.save_here(info);
            }
        }
        previous(info);
    }));
}

fn register(shared: &Arc<Shared>) {
    ALL.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::clone(shared));
    let _ = capture::BEFORE_END.set(wait_until_read);
}

/// None in the child of a `fork`, which has lost their threads.
fn registered() -> Vec<Arc<Shared>> {
    if pace::is_forked() {
        return Vec::new();
    }
    ALL.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// Before a capture ends. Dumps of other captures do not hold it up.
fn wait_until_read(source: &Source) {
    let is_read = |state: &State| !state.reading.contains(&source.number());
    for shared in registered() {
        // Panics whose dump has not begun will get the watched capture.
        if capture::watched().is_some_and(|watched| watched.number() == source.number()) {
            shared.wait_until_served(shared.lock(), LONGEST_DUMP, is_read);
        } else {
            drop(shared.changed.wait_timeout_while(shared.lock(), LONGEST_DUMP, |state| !is_read(state)));
        }
    }
}

/// Before the process ends.
pub fn finish_all() {
    for shared in registered() {
        shared.wait_until_served(shared.lock(), LONGEST_DUMP, |state| state.saving == 0);
    }
}

fn message(info: &PanicHookInfo) -> String {
    format!("saved because a thread {}", shortened(&info.to_string().replacen('\n', " ", 1)))
}

fn will_abort(info: &PanicHookInfo) -> bool {
    // `can_unwind` is not stable, and shows only here.
    cfg!(panic = "abort") || format!("{info:?}").contains("can_unwind: false")
}

fn report_failure<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| stderr::report(&format!("traceme: {error}\n"))).ok()
}

fn sync(path: &Path) {
    // It may have been replaced or removed since.
    if let Ok(file) = File::open(path) {
        let _ = Policy::PrivateAndSynced.sync_file(&file);
        logdir::sync_ancestors(path, Policy::PrivateAndSynced);
    }
}

/// Such chunks add nothing to a dump of an earlier moment, but as the newest they would use up its budget.
fn remove_chunks_begun_after(recording: &mut Recording, time_ns: u64) {
    let mut is_kept = Vec::new();
    for chunk in recording.chunks.iter() {
        is_kept.push(segments(chunk).any(|segment| segment.lead.steady_ns() <= time_ns));
    }
    recording.chunks.retain(&is_kept);
}

fn report_path(path: &Path) {
    stderr::report(&format!("traceme: the trace is in {}\n", path.display()));
}

impl Shared {
    fn new(dumps: Dumps) -> Arc<Self> {
        let state = State {
            arrived: 0,
            served: 0,
            messages: Vec::new(),
            is_awaited: false,
            is_fatal: false,
            paid_at: Instant::now(),
            reading: Vec::new(),
            saving: 0,
            pace: Pace::new(),
        };
        Arc::new(Self { dumps, state: Mutex::new(state), changed: Condvar::new() })
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// On the thread that panics.
    fn note(&self, info: &PanicHookInfo) {
        let message = message(info);
        let is_fatal = will_abort(info);
        let mut state = self.lock();
        state.arrived += 1;
        state.messages.truncate(MESSAGES_KEPT - 1);
        state.messages.push(message);
        if is_fatal {
            state.is_fatal = true;
            self.wait_until_served(state, LONGEST_DUMP, |state| state.saving == 0);
        } else if state.debt().is_none() {
            self.wait_until_served(state, LONGEST_WAIT, |_| true);
        } else {
            self.changed.notify_all();
        }
    }

    fn wait_until_served(&self, mut state: MutexGuard<State>, longest: Duration, is_done: impl Fn(&State) -> bool) {
        let arrived = state.arrived;
        if state.served < arrived {
            state.is_awaited = true;
            self.changed.notify_all();
        }
        drop(self.changed.wait_timeout_while(state, longest, |state| state.served < arrived || !is_done(state)));
    }

    /// For a process that has no thread to do it, such as the child of a `fork`.
    fn save_here(&self, info: &PanicHookInfo) {
        IS_SAVING.set(true);
        if let Some(Some(path)) = report_failure(self.dumps.save_now(Reason::Panic, vec![message(info)])) {
            report_path(&path);
        }
        IS_SAVING.set(false);
    }

    fn serve(self: Arc<Self>) {
        IS_SAVING.set(true);
        // The file of the latest brief dump that no full one is to replace.
        let mut reusable = None;
        loop {
            self.wait_for_panics();
            let started = Instant::now();
            thread::sleep(GATHERING);
            let mut burst = self.take_burst();
            if burst.gets_full_dump {
                reusable = None;
            }
            let path = parallel::with_threads(1, || self.save(&burst, &mut reusable));
            let mut state = self.lock();
            // Taken, as it would keep a persisted capture's file open.
            if let Some(source) = burst.source.take() {
                state.finish_reading(&source);
            }
            state.served = burst.arrived;
            state.paid_at = state.paid_at.max(started) + started.elapsed() * BRIEF_SHARE;
            self.changed.notify_all();
            let is_quiet = self.changed.wait_timeout_while(state, QUIET, |state| state.served == state.arrived);
            if is_quiet.is_ok_and(|(_, wait)| wait.timed_out())
                && let Some(path) = &path
            {
                sync(path);
            }
        }
    }

    fn wait_for_panics(&self) {
        let mut state = self.lock();
        loop {
            if state.served == state.arrived {
                state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
            } else if let Some(debt) = state.debt().filter(|_| !state.is_awaited) {
                state = self.changed.wait_timeout(state, debt).unwrap_or_else(PoisonError::into_inner).0;
            } else {
                return;
            }
        }
    }

    fn take_burst(&self) -> Burst {
        let mut state = self.lock();
        let is_rested = state.saving == 0 && state.pace.rest_left().is_none();
        let gets_full_dump = is_rested || state.is_fatal;
        let mut why = std::mem::take(&mut state.messages);
        // A brief dump takes the place of the last, and so stands for that one's panics too.
        let replaced = if gets_full_dump { 0 } else { state.pace.skipped };
        let panics = state.arrived - state.served + replaced;
        state.pace.skipped = if gets_full_dump { 0 } else { panics };
        let unnamed = panics - why.len() as u64;
        if unnamed > 0 {
            why.push(format!("{} had no dump of their own", counted(unnamed as usize, "other panic")));
        }
        state.is_awaited = false;
        state.is_fatal = false;
        let source = capture::watched();
        state.reading.extend(source.as_ref().map(Source::number));
        Burst { arrived: state.arrived, why, gets_full_dump, source }
    }

    fn save(self: &Arc<Self>, burst: &Burst, reusable: &mut Option<PathBuf>) -> Option<PathBuf> {
        let source = burst.source.clone()?;
        let laps = source.laps();
        let moment = source.moment()?;
        let taken_ns = steady_ns();
        let mut recording = moment.same_moment();
        let budget = Budget::of(BRIEF_BYTES);
        let deadline = Instant::now() + LONGEST_SEARCH;
        source.fill(&mut recording, budget, Some(deadline)).then_some(())?;
        let has_given_up = recording.losses.left_out > 0 && Instant::now() > deadline;
        remove_chunks_begun_after(&mut recording, taken_ns);
        let excerpt = self.dumps.excerpt(&recording, budget);
        let mut profile = source.excerpt(recording, excerpt);
        profile.trace.warnings.extend(burst.why.iter().cloned());
        if has_given_up {
            profile.trace.warnings.push(GAVE_UP.into());
        }

        let directory = &self.dumps.directory;
        let path = match reusable.take().filter(|path| path.exists()) {
            Some(path) => report_failure(profile.save_as(&path, Policy::Private)).map(|()| path)?,
            None => report_failure(directory.add(&profile, Reason::Panic, Policy::Private))
                .inspect(|path| report_path(path))?,
        };
        if burst.gets_full_dump {
            let why = burst.why.clone();
            self.start_full_dump(FullDump { source, moment, taken_ns, laps, path: path.clone(), why });
        } else {
            *reusable = Some(path.clone());
        }
        Some(path)
    }

    /// If no thread can be had, the brief dump stays.
    fn start_full_dump(self: &Arc<Self>, dump: FullDump) {
        const STACK_BYTES: usize = 2 << 20;
        if memory::available(STACK_BYTES) < STACK_BYTES {
            return;
        }
        let shared = Arc::clone(self);
        let number = dump.source.number();
        // Held until the dump is noted, which the thread undoes.
        let mut state = self.lock();
        if thread::Builder::new().name("traceme-dump".into()).spawn(move || shared.save_full(dump)).is_ok() {
            state.reading.push(number);
            state.saving += 1;
        }
    }

    fn save_full(&self, FullDump { source, moment: mut recording, taken_ns, laps, path, why }: FullDump) {
        IS_SAVING.set(true);
        let work = pace::in_turn(|| {
            let started = Instant::now();
            let budget = source.budget_of_dump();
            let was_running = source.fill(&mut recording, budget, None);
            self.lock().finish_reading(&source);
            self.changed.notify_all();
            // A ring that has gone round since then has less of the panic than the brief dump does.
            if was_running && source.laps() - laps < 0.9 {
                remove_chunks_begun_after(&mut recording, taken_ns);
                let excerpt = self.dumps.excerpt(&recording, budget);
                let mut profile = source.excerpt(recording, excerpt);
                profile.trace.warnings.extend(why);
                report_failure(self.dumps.directory.replace(&path, &profile, Reason::Panic));
            }
            started.elapsed()
        });
        let mut state = self.lock();
        state.saving -= 1;
        state.pace.rest_after(work);
        self.changed.notify_all();
    }
}

struct FullDump {
    source: Source,
    /// The capture at the panic, without its chunks.
    moment: Recording,
    /// By the steady clock, when its open spans had been copied. One that ended before that is only in a chunk.
    taken_ns: u64,
    /// How many times its ring had gone round by then.
    laps: f64,
    /// The brief dump's file.
    path: PathBuf,
    why: Vec<String>,
}

#[cfg(all(test, not(feature = "off")))]
mod tests {
    use super::*;
    use crate::{HostTracer, Options, Profile, trace_span};

    /// Dumps are of the oldest flight recorder, so only one test may have one.
    static RECORDER: Mutex<()> = Mutex::new(());

    fn burst() -> Burst {
        Burst { arrived: 1, why: Vec::new(), gets_full_dump: true, source: capture::watched() }
    }

    #[test]
    fn a_panics_dump_holds_up_the_end_of_its_own_capture_and_of_no_other() {
        let _only_recorder = RECORDER.lock();
        let logdir = tempfile::tempdir().unwrap();
        let recorder = HostTracer::start(Options::default().keep_latest(true).memory_limit(1 << 20)).unwrap();
        let other = HostTracer::start(Options::default()).unwrap();
        let shared = Shared::new(Dumps::new(logdir.path()).unwrap());
        register(&shared);
        let ending = pace::in_turn(|| {
            shared.save(&burst(), &mut None).unwrap();
            let ending = thread::spawn(move || drop(recorder));
            let started = Instant::now();
            drop(other);
            assert!(started.elapsed() < LONGEST_DUMP / 2);
            thread::sleep(Duration::from_millis(50));
            assert!(!ending.is_finished());
            ending
        });
        ending.join().unwrap();
        finish_all();
    }

    fn record(name: &str, count: usize) {
        for _ in 0..count {
            trace_span!(name).end();
        }
    }

    #[test]
    fn s7_what_is_recorded_after_a_panic_does_not_crowd_out_what_led_up_to_it() {
        let _only_recorder = RECORDER.lock();
        let logdir = tempfile::tempdir().unwrap();
        let _recorder = HostTracer::start(Options::default().keep_latest(true).memory_limit(16 << 20)).unwrap();
        let shared = Shared::new(Dumps::new(logdir.path()).unwrap());
        record("before", 20_000);
        // The full dump waits, as behind another trigger's, while the program goes on.
        let path = pace::in_turn(|| {
            let path = shared.save(&burst(), &mut None);
            record("after", 100_000);
            path.unwrap()
        });
        shared.wait_until_served(shared.lock(), LONGEST_DUMP, |state| state.saving == 0);
        let profile = Profile::load(path).unwrap();
        assert_eq!(profile.events().filter(|event| event.name() == "before").count(), 20_000);
        assert_eq!(profile.overwritten(), 0);
    }
}
