//! Makes the brief dump of some panics, and then the full one.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use traceme_core::__runtime::Anchor;

use super::directory::Reason;
use super::pace::{self, Pace};
use super::settings::Dumps;
use crate::base::text::counted;
use crate::host::thread::{Descriptors, Thread};
use crate::record::capture::{ALL_TIME, Lease};
use crate::record::memory::Budget;
use crate::record::recording::Moment;
use crate::trace::files::logdir;
use crate::trace::files::policy::Policy;
use crate::trace::files::trigger::Trigger;
use crate::{Profile, Result, host};

const BRIEF_BYTES: usize = 2 << 20;
/// How long a brief dump looks for open scopes in older chunks.
const LONGEST_SEARCH: Duration = Duration::from_millis(20);
const GAVE_UP: &str = "there was no time to read all older events: some may be uncounted, and old open scopes missing";
/// A brief dump is synced once no panic has come for this long, as nobody should wait for the disk.
const QUIET: Duration = Duration::from_millis(200);

/// The panics that share one dump.
pub struct Burst {
    pub capture: Lease,
    /// When the last panic came. The dump is cut there however late it is made, so the panic's scopes are open in it.
    pub at: Anchor,
    pub count: u64,
    /// Where the last one was.
    pub trigger: String,
    /// The messages of the first few panics, and of the last.
    pub messages: Vec<String>,
}

/// A brief dump that no full one is to replace. The next one of the same panic takes its place, and stands for both.
struct StandIn {
    path: PathBuf,
    trigger: String,
    panics: u64,
    /// When it was saved. `None` once it is synced.
    saved_at: Option<Instant>,
}

pub struct PanicSaver {
    dumps: Dumps,
    /// The thread of the last full dump, and the cooldown that it sets as it ends.
    full_dump: Option<(Thread, Arc<OnceLock<Pace>>)>,
    stand_in: Option<StandIn>,
}

pub fn report(saved: Result<PathBuf>) {
    host::report(&match saved {
        Ok(path) => format!("traceme: the trace is in {}\n", path.display()),
        Err(error) => format!("traceme: {error}\n"),
    });
}

impl PanicSaver {
    pub fn new(dumps: Dumps) -> Self {
        Self { dumps, full_dump: None, stand_in: None }
    }

    /// Waits for the full dump that is under way, and forgets its cooldown.
    pub fn finish_full_dump(&mut self) {
        if let Some((thread, _)) = self.full_dump.take() {
            thread.join();
        }
    }

    pub fn save(&mut self, Burst { capture, at, count, trigger, messages: mut why }: Burst) {
        let Some(moment) = capture.moment_at(at) else { return };
        let is_rested =
            |(_, pace): &(_, Arc<OnceLock<Pace>>)| pace.get().is_some_and(|pace| pace.rest_left().is_none());
        let gets_full_dump = self.full_dump.as_ref().is_none_or(is_rested);
        let is_replaceable = |stand_in: &StandIn| stand_in.trigger == trigger && stand_in.path.exists();
        let replaced = self.stand_in.take().filter(|stand_in| !gets_full_dump && is_replaceable(stand_in));
        let panics = count + replaced.as_ref().map_or(0, |stand_in| stand_in.panics);
        if panics > why.len() as u64 {
            why.push(format!("{} had no dump of their own", counted(panics - why.len() as u64, "other panic")));
        }
        let dump = Dump { dumps: self.dumps.clone(), capture, moment, trigger, why };
        let (path, events) = match pace::apart(|| dump.save_brief(replaced.as_ref().map(|old| old.path.as_path()))) {
            Some(Ok(saved)) => saved,
            Some(Err(error)) => return report(Err(error)),
            None => return,
        };
        if replaced.is_none() {
            report(Ok(path.clone()));
        }
        if gets_full_dump {
            self.start_full_dump(dump, path, events);
        } else {
            self.stand_in = Some(StandIn { path, trigger: dump.trigger, panics, saved_at: Some(Instant::now()) });
        }
    }

    /// Starts a thread that replaces the brief dump with a full one. If none can be started, the brief dump stays.
    fn start_full_dump(&mut self, dump: Dump, path: PathBuf, brief_events: usize) {
        let rest = Arc::new(OnceLock::new());
        let rest_for_thread = Arc::clone(&rest);
        let save = move || {
            let mut pace = Pace::new();
            let timed_save = || {
                let started = Instant::now();
                let parts_of_time = dump.dumps.parts_of_time;
                let outcome = dump.save_full(&path, brief_events);
                pace.rest_for(started.elapsed() * parts_of_time);
                outcome
            };
            if let Some(Err(error)) = pace::apart(|| pace::in_turn(timed_save)) {
                report(Err(error));
            }
            rest_for_thread.get_or_init(|| pace);
        };
        self.full_dump = Thread::start("traceme-dump", Descriptors::Shared, save).ok().map(|thread| (thread, rest));
    }

    /// Syncs the latest brief dump once panics have paused. Returns how soon to call it again.
    pub fn sync_when_quiet(&mut self) -> Duration {
        let Some(StandIn { path, saved_at, .. }) = &mut self.stand_in else { return Duration::MAX };
        if saved_at.take_if(|saved_at| saved_at.elapsed() >= QUIET).is_some() {
            pace::apart(|| {
                let _ = File::open(&path).map(|file| Policy::PrivateAndSynced.sync_file(&file));
                logdir::sync_ancestors(path, Policy::PrivateAndSynced);
            });
        }
        saved_at.map_or(Duration::MAX, |_| QUIET)
    }
}

struct Dump {
    dumps: Dumps,
    capture: Lease,
    moment: Moment,
    trigger: String,
    why: Vec<String>,
}

impl Dump {
    /// Saves the brief dump, over `replaced` if that is given. Returns its file, and how many events it has.
    fn save_brief(&self, replaced: Option<&Path>) -> Option<Result<(PathBuf, usize)>> {
        let budget = Budget::of(BRIEF_BYTES);
        let deadline = Instant::now() + LONGEST_SEARCH;
        let recording = self.capture.copy(&self.moment, ALL_TIME, budget, Some(deadline))?;
        let has_given_up = recording.losses.left_out > 0 && Instant::now() > deadline;
        let excerpt = self.dumps.excerpt(recording.until.steady_ns, budget);
        let mut profile: Profile = self.capture.excerpt(recording, excerpt);
        profile.trace.warnings.extend_from_slice(&self.why);
        Trigger::at_end_of(&profile.trace, self.trigger.clone()).add_to(&mut profile.trace);
        if has_given_up {
            profile.trace.warnings.push(GAVE_UP.into());
        }
        let saved = match replaced {
            Some(path) => profile.save_as(path, Policy::Private).map(|()| path.to_owned()),
            None => self.dumps.directory.add(&profile, Reason::Panic, Policy::Private),
        };
        Some(saved.map(|path| (path, profile.events().len())))
    }

    fn save_full(self, path: &Path, brief_events: usize) -> Option<Result<()>> {
        let Self { dumps, capture, moment, trigger, why } = self;
        let source = capture.clone();
        let budget = dumps.budget(&source);
        let recording = source.copy(&moment, ALL_TIME, budget, None)?;
        drop((moment, capture));
        let excerpt = dumps.excerpt(recording.until.steady_ns, budget);
        let mut profile = source.excerpt(recording, excerpt);
        profile.trace.warnings.extend(why);
        Trigger::at_end_of(&profile.trace, trigger).add_to(&mut profile.trace);
        // A ring on the disk may have gone round since then.
        (profile.events().len() >= brief_events).then(|| dumps.directory.replace(path, &profile, Reason::Panic))
    }
}

#[cfg(all(test, not(feature = "off")))]
mod tests {
    use std::sync::Mutex;
    use std::thread;

    use traceme_core::__runtime::anchor;

    use super::*;
    use crate::{HostTracer, Options, trace_guard, trace_span};

    /// Dumps are of the oldest flight recorder, so only one test may have one.
    static RECORDER: Mutex<()> = Mutex::new(());

    fn burst() -> Burst {
        Burst {
            capture: Lease::of_watched().unwrap(),
            at: anchor(),
            count: 0,
            trigger: String::new(),
            messages: Vec::new(),
        }
    }

    #[test]
    fn a_panics_dump_holds_up_the_end_of_its_own_capture_and_of_no_other() {
        let _only_recorder = RECORDER.lock();
        let logdir = tempfile::tempdir().unwrap();
        let recorder = HostTracer::start(Options::default().keep_latest(true).memory_limit(1 << 20)).unwrap();
        let other = HostTracer::start(Options::default()).unwrap();
        let mut saver = PanicSaver::new(Dumps::new(logdir.path()).unwrap());
        let ending = pace::in_turn(|| {
            saver.save(burst());
            let ending = thread::spawn(move || drop(recorder));
            drop(other);
            thread::sleep(Duration::from_millis(50));
            assert!(!ending.is_finished());
            ending
        });
        ending.join().unwrap();
        saver.finish_full_dump();
    }

    fn record(name: &str, count: usize) {
        for _ in 0..count {
            trace_span!(name).end();
        }
    }

    #[test]
    fn a_late_dump_has_what_led_up_to_the_panic_with_its_scopes_open() {
        let _only_recorder = RECORDER.lock();
        let logdir = tempfile::tempdir().unwrap();
        let _recorder = HostTracer::start(Options::default().keep_latest(true).memory_limit(16 << 20)).unwrap();
        let mut saver = PanicSaver::new(Dumps::new(logdir.path()).unwrap());
        record("before", 20_000);
        let doomed = trace_guard!("doomed");
        let burst = burst();
        thread::sleep(Duration::from_millis(1));
        drop(doomed);
        // The full dump waits, as behind another trigger's, while the program goes on.
        pace::in_turn(|| {
            saver.save(burst);
            record("after", 100_000);
        });
        saver.finish_full_dump();
        let run = &logdir::runs(logdir.path()).unwrap()[0];
        let profile = Profile::load(&logdir::trace_files(run).unwrap()[0]).unwrap();
        assert_eq!(profile.events().filter(|event| event.name() == "before").count(), 20_000);
        assert!(profile.events().any(|event| event.name() == "doomed" && event.is_unfinished()));
        assert_eq!(profile.overwritten(), 0);
    }
}
