//! The captures that a server has under way.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::grpc::{Code, Status};
use super::limits::{DEFAULT_MEMORY_LIMIT, MOST_CAPTURES};
use crate::Options;

pub struct Sessions {
    open: Mutex<Vec<Weak<Session>>>,
    memory_limit: AtomicUsize,
}

/// One of the `MOST_CAPTURES` permits for a capture. It is held from the request until the trace's memory is freed.
pub struct Session {
    id: String,
    is_terminated: watch::Sender<bool>,
}

impl Sessions {
    pub fn new() -> Self {
        Self { open: Mutex::default(), memory_limit: AtomicUsize::new(DEFAULT_MEMORY_LIMIT) }
    }

    pub fn set_memory_limit(&self, bytes: usize) {
        // Relaxed: nothing else is published with it.
        self.memory_limit.store(bytes, Ordering::Relaxed);
    }

    pub fn options(&self, level: Option<u8>) -> Options {
        let mut options = Options::default().memory_limit(self.memory_limit.load(Ordering::Relaxed));
        options.setting_names.memory_limit = "Server::memory_limit";
        match level {
            Some(level) => options.level(level),
            None => options,
        }
    }

    pub fn open(&self, id: String) -> Result<Arc<Session>, Status> {
        let mut open = self.open.lock();
        open.retain(|session| session.strong_count() > 0);
        if open.len() >= MOST_CAPTURES {
            return Err(Status::new(
                Code::ResourceExhausted,
                "the server is busy with other captures; try again later",
            ));
        }
        let session = Arc::new(Session { id, is_terminated: watch::Sender::new(false) });
        open.push(Arc::downgrade(&session));
        Ok(session)
    }

    /// Ends the captures with this id early. An unknown id is not remembered, so callers cannot fill memory with them.
    pub fn terminate(&self, id: &str) {
        for session in self.open.lock().iter().filter_map(Weak::upgrade) {
            if session.id == id {
                session.is_terminated.send_replace(true);
            }
        }
    }
}

impl Session {
    /// Waits for `time`, or until the session is terminated.
    pub async fn wait(&self, time: Duration) {
        let mut is_terminated = self.is_terminated.subscribe();
        let _ = tokio::time::timeout(time, is_terminated.wait_for(|is_terminated| *is_terminated)).await;
    }
}
