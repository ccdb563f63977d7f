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
use super::pace::{self, LONGEST_DUMP};
use super::panic_saver::{Burst, PanicSaver, report};
use super::settings::Dumps;
use crate::Result;
use crate::base::short_text::shortened;
use crate::host::thread::Descriptors;
use crate::host::{self, Service, Work, Worker};
use crate::record::capture::{Lease, hooks};

const LONGEST_WAIT: Duration = Duration::from_millis(80);
/// How long to wait for further panics, as threads that panic for one cause seldom do so at quite the same moment.
const GATHERING: Duration = Duration::from_millis(5);
/// Brief dumps may take a tenth of the time, and this much beyond that.
const BRIEF_ALLOWANCE: Duration = Duration::from_millis(400);
const BRIEF_SHARE: u32 = 10;
const MESSAGES_KEPT: usize = 4;

/// The runtime raises a second panic with one of these when unwinding can go no further, and then aborts. No stable
/// method of a hook's argument says so.
const LAST_WORDS: [&str; 2] = ["panic in a function that cannot unwind", "panic in a destructor during cleanup"];

pub fn watch(dumps: Dumps) {
    let for_thread = dumps.clone();
    let watcher = hooks::in_background(move |_| Watcher::start(for_thread.clone())).ok();
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !pace::is_saving() {
            let capture = Lease::of_watched();
            match watcher.as_ref().and_then(|watcher| watcher.instance()) {
                Some(watcher) => watcher.note(info, capture),
                // This process has no thread to do it.
                None => _ = dumps.save_now(Reason::Panic, vec![message(info)]).transpose().map(report),
            }
        }
        previous(info);
    }));
}

fn message(info: &PanicHookInfo) -> String {
    format!("saved because a thread {}", shortened(&info.to_string().replacen('\n', " ", 1)))
}

/// What the threads that panic share with the one that saves.
struct Queue {
    unsaved: Option<Burst>,
    /// When the brief dumps so far will have been paid for, at a tenth of the time.
    paid_at: Instant,
}

impl Queue {
    /// How long until brief dumps are back within their time allowance. `None` if they are within it now.
    fn debt(&self) -> Option<Duration> {
        self.paid_at.checked_duration_since(Instant::now() + BRIEF_ALLOWANCE * BRIEF_SHARE)
    }
}

struct Watcher {
    queue: Arc<Mutex<Queue>>,
    thread: Worker<Server>,
}

impl Watcher {
    fn start(dumps: Dumps) -> Result<Self> {
        let queue = Arc::new(Mutex::new(Queue { unsaved: None, paid_at: Instant::now() }));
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
            queue.unsaved = Some(Burst { capture, at: anchor(), count: count + 1, messages });
        }
        let may_wait = queue.unsaved.is_some() && queue.debt().is_none();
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
        let mut queue = host::lock(&self.queue);
        queue.paid_at = queue.paid_at.max(started) + started.elapsed() * BRIEF_SHARE;
    }

    /// Gives the last panics a full dump, however recent the one before. Call it when the process is about to end.
    fn finish(&mut self) {
        self.saver.finish_full_dump();
        self.save();
        self.saver.finish_full_dump();
    }
}

impl Work for Server {
    fn round(&mut self) -> Duration {
        let debt = host::lock(&self.queue).debt();
        debt.unwrap_or_else(|| {
            self.save();
            self.saver.sync_when_quiet()
        })
    }
}
