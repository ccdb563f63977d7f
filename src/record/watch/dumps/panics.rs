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

use std::fs::File;
use std::panic::{self, PanicHookInfo};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use traceme_core::__runtime::Moment;

use super::directory::Reason;
use super::pace::{self, LONGEST_DUMP, Pace};
use super::settings::Dumps;
use crate::base::short_text::shortened;
use crate::base::text::counted;
use crate::host::thread::{Descriptors, Thread};
use crate::host::{self, ProcessLocal, Service};
use crate::record::capture;
use crate::record::capture::{Source, hooks};
use crate::record::memory::Budget;
use crate::trace::files::logdir;
use crate::trace::files::policy::Policy;
use crate::{Error, Profile, Result};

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
static ALL: ProcessLocal<Mutex<Vec<Arc<Shared>>>> = ProcessLocal::new();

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
    let for_thread = dumps.clone();
    let thread = hooks::in_background(move |_| Shared::start(for_thread.clone())).ok();
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !pace::is_saving() && capture::watched().is_some() {
            match thread.as_ref().and_then(|thread| thread.instance()) {
                Some(shared) => shared.note(info),
                None => save_here(&dumps, info),
            }
        }
        previous(info);
    }));
}

/// For a process that has no thread to do it.
fn save_here(dumps: &Dumps, info: &PanicHookInfo) {
    if let Some(Some(path)) = report_failure(dumps.save_now(Reason::Panic, vec![message(info)])) {
        report_path(&path);
    }
}

fn registered() -> MutexGuard<'static, Vec<Arc<Shared>>> {
    host::lock(ALL.get_or_make(|_| Mutex::default()))
}

fn register(shared: &Arc<Shared>) {
    registered().push(Arc::clone(shared));
    let _ = capture::BEFORE_END.set(wait_until_read);
}

/// Before a capture ends. Dumps of other captures do not hold it up.
fn wait_until_read(source: &Source) {
    let is_read = |state: &State| !state.reading.contains(&source.number());
    let all = registered().clone();
    for shared in all {
        // Panics whose dump has not begun will get the watched capture.
        if capture::watched().is_some_and(|watched| watched.number() == source.number()) {
            shared.wait_until_served(shared.lock(), LONGEST_DUMP, is_read);
        } else {
            drop(shared.changed.wait_timeout_while(shared.lock(), LONGEST_DUMP, |state| !is_read(state)));
        }
    }
}

impl Service for Arc<Shared> {
    fn before_exit(&self) {
        self.wait_until_served(self.lock(), LONGEST_DUMP, |state| state.saving == 0);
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
    outcome.inspect_err(|error| host::report(&format!("traceme: {error}\n"))).ok()
}

fn sync(path: &Path) {
    // It may have been replaced or removed since.
    if let Ok(file) = File::open(path) {
        let _ = Policy::PrivateAndSynced.sync_file(&file);
        logdir::sync_ancestors(path, Policy::PrivateAndSynced);
    }
}

fn report_path(path: &Path) {
    host::report(&format!("traceme: the trace is in {}\n", path.display()));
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

    /// Its thread lasts as long as the process.
    fn start(dumps: Dumps) -> Result<Arc<Self>> {
        const THREAD_NAME: &str = "traceme-panics";
        let shared = Self::new(dumps);
        let server = Arc::clone(&shared);
        Thread::start(THREAD_NAME, Descriptors::Shared, move || server.serve())
            .map_err(|cause| Error::Spawn { name: THREAD_NAME.into(), cause })?;
        register(&shared);
        Ok(shared)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        host::lock(&self.state)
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

    fn serve(self: Arc<Self>) {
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
            let path = self.save(&burst, &mut reusable);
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
                pace::apart(|| sync(path));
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
        let moment = source.moment()?;
        let replaced = reusable.take().filter(|path| path.exists());
        let save_brief = || {
            let profile = self.brief_profile(&source, &moment, &burst.why)?;
            let saved = match &replaced {
                Some(path) => profile.save_as(path, Policy::Private).map(|()| path.clone()),
                None => self.dumps.directory.add(&profile, Reason::Panic, Policy::Private),
            };
            Some(saved.map(|path| (path, profile.events().len())))
        };
        let (path, brief_events) = report_failure(pace::apart(save_brief)?)?;
        if replaced.is_none() {
            report_path(&path);
        }
        if burst.gets_full_dump {
            self.start_full_dump(FullDump { source, moment, brief_events, path: path.clone(), why: burst.why.clone() });
        } else {
            *reusable = Some(path.clone());
        }
        Some(path)
    }

    fn brief_profile(&self, source: &Source, moment: &Moment, why: &[String]) -> Option<Profile> {
        let budget = Budget::of(BRIEF_BYTES);
        let deadline = Instant::now() + LONGEST_SEARCH;
        let recording = source.copy(moment, budget, Some(deadline))?;
        let has_given_up = recording.losses.left_out > 0 && Instant::now() > deadline;
        let excerpt = self.dumps.excerpt(&recording, budget);
        let mut profile = source.excerpt(recording, excerpt);
        profile.trace.warnings.extend_from_slice(why);
        if has_given_up {
            profile.trace.warnings.push(GAVE_UP.into());
        }
        Some(profile)
    }

    /// If no thread can be had, the brief dump stays.
    fn start_full_dump(self: &Arc<Self>, dump: FullDump) {
        let shared = Arc::clone(self);
        let number = dump.source.number();
        // Held until the dump is noted, which the thread undoes.
        let mut state = self.lock();
        if Thread::start("traceme-dump", Descriptors::Shared, move || shared.save_full(dump)).is_ok() {
            state.reading.push(number);
            state.saving += 1;
        }
    }

    fn save_full(&self, FullDump { source, moment, brief_events, path, why }: FullDump) {
        let mut work = Duration::ZERO;
        let save = || {
            let started = Instant::now();
            let budget = source.budget_of_dump();
            let recording = source.copy(&moment, budget, None);
            drop(moment);
            self.lock().finish_reading(&source);
            self.changed.notify_all();
            let recording = recording?;
            let excerpt = self.dumps.excerpt(&recording, budget);
            let mut profile = source.excerpt(recording, excerpt);
            profile.trace.warnings.extend(why);
            // A ring on the disk may have gone round since then.
            let is_fuller = profile.events().len() >= brief_events;
            let outcome = is_fuller.then(|| self.dumps.directory.replace(&path, &profile, Reason::Panic));
            work = started.elapsed();
            outcome
        };
        pace::apart(|| pace::in_turn(save)).and_then(report_failure);
        let mut state = self.lock();
        state.saving -= 1;
        state.pace.rest_after(work);
        self.changed.notify_all();
    }
}

struct FullDump {
    source: Source,
    /// That of the panic.
    moment: Moment,
    brief_events: usize,
    /// The brief dump's file.
    path: PathBuf,
    why: Vec<String>,
}

#[cfg(all(test, not(feature = "off")))]
mod tests {
    use super::*;
    use crate::{HostTracer, Options, trace_span};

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
        shared.before_exit();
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
