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
//! While the full dump is made, and in the cooldown after it, further panics get brief dumps only, each in the place of
//! the last. Once those have taken their share of the time, a panic waits for nothing, and shares the next that is due.

use std::panic::{self, PanicHookInfo};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use traceme_core::__runtime::anchor;

use super::directory::Reason;
use super::pace::{self, Allowance, LONGEST_DUMP};
use super::panic_saver::{Burst, PanicSaver, report};
use super::settings::Dumps;
use crate::Result;
use crate::base::short_text::shortened;
use crate::host::thread::Descriptors;
use crate::host::{self, Background, Service, Work, Worker};
use crate::record::capture::{Lease, hooks};

const LONGEST_WAIT: Duration = Duration::from_millis(80);
/// How long to wait for further panics, as threads that panic for one cause seldom do so at quite the same moment.
const GATHERING: Duration = Duration::from_millis(5);
/// Brief dumps may take their share of the time, and this much beyond that.
const BRIEF_ALLOWANCE: Duration = Duration::from_millis(400);
const MESSAGES_KEPT: usize = 4;

/// The runtime raises a second panic with one of these when unwinding can go no further, and then aborts. No stable
/// method of a hook's argument says so.
const LAST_WORDS: [&str; 2] = ["panic in a function that cannot unwind", "panic in a destructor during cleanup"];

/// Panics save dumps until this is dropped. The hook then stays, and only calls the one before it.
pub struct Panics {
    _hook: Arc<Hook>,
}

struct Hook {
    dumps: Dumps,
    watcher: Option<Background<Watcher>>,
}

pub fn watch(dumps: Dumps) -> Panics {
    let for_thread = dumps.clone();
    let watcher = hooks::in_background(move |_| Watcher::start(for_thread.clone())).ok();
    let hook = Arc::new(Hook { dumps, watcher });
    let while_watched = Arc::downgrade(&hook);
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if let Some(hook) = while_watched.upgrade().filter(|_| !pace::is_saving()) {
            hook.note(info);
        }
        previous(info);
    }));
    Panics { _hook: hook }
}

impl Hook {
    fn note(&self, info: &PanicHookInfo) {
        let capture = Lease::of_watched();
        match self.watcher.as_ref().and_then(|watcher| watcher.instance()) {
            Some(watcher) => watcher.note(info, capture),
            // This process has no thread to do it.
            None => {
                _ = self.dumps.save_now(Reason::Panic, Some(trigger(info)), vec![message(info)]).transpose().map(report)
            }
        }
    }
}

/// What repeats of a panic have in common.
fn trigger(info: &PanicHookInfo) -> String {
    match info.location() {
        Some(location) => format!("a thread panicked at {}:{}", shortened(location.file()), location.line()),
        None => "a thread panicked".into(),
    }
}

fn message(info: &PanicHookInfo) -> String {
    format!("saved because a thread {}", shortened(&info.to_string().replacen('\n', " ", 1)))
}

/// What the threads that panic share with the one that saves.
struct Queue {
    unsaved: Option<Burst>,
    brief_dumps: Allowance,
}

struct Watcher {
    queue: Arc<Mutex<Queue>>,
    thread: Worker<Server>,
}

impl Watcher {
    fn start(dumps: Dumps) -> Result<Self> {
        let brief_dumps = Allowance::new(dumps.parts_of_time, BRIEF_ALLOWANCE);
        let queue = Arc::new(Mutex::new(Queue { unsaved: None, brief_dumps }));
        let server = Server { queue: Arc::clone(&queue), saver: PanicSaver::new(dumps) };
        let (thread, ()) = Worker::start("traceme-panics", Descriptors::Shared, |_| Ok((server, ())))?;
        Ok(Self { queue, thread })
    }

    /// Queues a panic for a dump, and may wait for that. It runs on the thread that panics.
    fn note(&self, info: &PanicHookInfo, capture: Option<Lease>) {
        let message = message(info);
        let mut queue = host::lock(&self.queue);
        if let Some(capture) = capture {
            let (count, mut messages) = queue.unsaved.take().map_or((0, Vec::new()), |old| (old.count, old.messages));
            messages.truncate(MESSAGES_KEPT - 1);
            messages.push(message);
            queue.unsaved = Some(Burst { capture, at: anchor(), count: count + 1, trigger: trigger(info), messages });
        }
        let may_wait = queue.unsaved.is_some() && queue.brief_dumps.debt().is_none();
        drop(queue);
        if cfg!(panic = "abort") || info.payload_as_str().is_some_and(|text| LAST_WORDS.contains(&text)) {
            self.before_exit();
        } else if may_wait {
            self.thread.remote().ask_within(LONGEST_WAIT, Server::save);
        } else {
            self.thread.remote().wake();
        }
    }
}

impl Service for Watcher {
    fn before_exit(&self) {
        self.thread.remote().ask_within(LONGEST_DUMP, Server::finish);
    }
}

struct Server {
    queue: Arc<Mutex<Queue>>,
    saver: PanicSaver,
}

impl Server {
    fn save(&mut self) {
        if host::lock(&self.queue).unsaved.is_none() {
            return;
        }
        let started = Instant::now();
        std::thread::sleep(GATHERING);
        let burst = host::lock(&self.queue).unsaved.take();
        burst.into_iter().for_each(|burst| self.saver.save(burst));
        host::lock(&self.queue).brief_dumps.spend_since(started);
    }

    /// Gives the last panics a full dump, however recent the one before. Call it when the process is about to end.
    fn finish(&mut self) {
        self.saver.finish_full_dump();
        self.save();
        self.saver.finish_full_dump();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.finish();
    }
}

impl Work for Server {
    fn round(&mut self) -> Duration {
        let debt = host::lock(&self.queue).brief_dumps.debt();
        debt.unwrap_or_else(|| {
            self.save();
            self.saver.sync_when_quiet()
        })
    }
}
