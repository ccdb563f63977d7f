//! Whether the library that is at an address now was there when a sample was taken.
//!
//! A running thread's sample is unwound some milliseconds later. By then another library may have taken the addresses,
//! and the first may even be back. Only the loader's count of changes tells.
//!
//! The loader answers under a lock. A thread may hold that while it waits for the sampler, and in the child of a `fork`
//! it may be held for ever. So the question is put by a thread of its own, which the sampler can give up on.

use std::mem;
use std::time::Duration;

use traceme_core::__runtime::steady_ns;

use super::images::Image;
use crate::host::loader::{addresses_in_lasting_libraries, library_changes};
use crate::host::thread::Descriptors;
use crate::host::{Work, Worker};

/// An answer takes microseconds, once the thread has a core. This is long enough to get one on a crowded machine.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

struct Asker;

impl Work for Asker {
    fn round(&mut self) -> Duration {
        Duration::MAX
    }
}

#[derive(Default)]
pub struct Loads {
    asker: Option<Worker<Asker>>,
    has_given_up: bool,
    /// The loader's last answer, and when it first gave it.
    unchanged_since: Option<(u64, u64)>,
}

impl Loads {
    /// Whether `image`, which has just been found loaded, has been so since `at_ns`.
    pub fn has_stayed(&mut self, image: &Image, at_ns: u64) -> bool {
        // Most programs run no other code, and so the loader is never asked.
        let is_lasting = addresses_in_lasting_libraries().iter().any(|address| image.addresses.contains(address));
        if image.binary.is_program || is_lasting {
            return true;
        }
        let Some(changes) = self.ask_loader() else { return false };
        self.unchanged_since.take_if(|(earlier, _)| *earlier != changes);
        let (_, since_ns) = self.unchanged_since.get_or_insert_with(|| (changes, steady_ns()));
        *since_ns <= at_ns
    }

    fn ask_loader(&mut self) -> Option<u64> {
        if self.asker.is_none() && !self.has_given_up {
            let started = Worker::start("traceme-loader", Descriptors::Own, |_| Ok((Asker, ())));
            self.asker = started.ok().map(|(worker, ())| worker);
        }
        let answer =
            self.asker.as_ref().and_then(|asker| asker.remote().ask_within(LONGEST_WAIT, |_| library_changes()));
        if answer.is_none() {
            self.has_given_up = true;
            // Dropping the worker would wait for its thread.
            mem::forget(self.asker.take());
        }
        answer?
    }
}
