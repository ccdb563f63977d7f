//! Counts what one capture had no room for.

use std::sync::atomic::Ordering::Relaxed;

use super::tally::Tally;
use crate::format::Losses;
use crate::platform::{AtomicBool, AtomicU64, LOSS_SHARDS, zeroed_struct};

zeroed_struct! {
    pub struct LossCounts {
        dropped: [Tally; LOSS_SHARDS],
        dropped_args: Tally,
        first_refusal_ns: AtomicU64,
        last_refusal_ns: AtomicU64,
        has_holes: AtomicBool,
        was_starved: AtomicBool,
    }
}

impl LossCounts {
    pub fn reset(&self, capture: u32, has_holes: bool) {
        for tally in self.dropped.iter().chain([&self.dropped_args]) {
            tally.reset(capture);
        }
        self.first_refusal_ns.store(u64::MAX, Relaxed);
        self.last_refusal_ns.store(0, Relaxed);
        self.has_holes.store(has_holes, Relaxed);
        self.was_starved.store(false, Relaxed);
    }

    /// Notes a time in which a thread had no room.
    pub fn note_refusal(&self, since_ns: u64, until_ns: u64) {
        self.first_refusal_ns.fetch_min(since_ns, Relaxed);
        self.last_refusal_ns.fetch_max(until_ns, Relaxed);
    }

    /// Notes that a thread went on recording after a loss, which leaves a hole in the trace.
    pub fn note_hole(&self) {
        self.has_holes.store(true, Relaxed);
    }

    /// Notes that a thread was refused below the capture's limit, because the system was short of memory.
    pub fn note_starvation(&self) {
        self.was_starved.store(true, Relaxed);
    }

    pub fn count_event(&self, capture: u32, thread: u32) {
        self.dropped[thread as usize % LOSS_SHARDS].add_one(capture);
    }

    pub fn count_arg(&self, capture: u32) {
        self.dropped_args.add_one(capture);
    }

    pub fn read(&self) -> Losses {
        let dropped = self.dropped.iter().map(Tally::get).sum();
        let dropped_args = self.dropped_args.get();
        let refused = self.first_refusal_ns.load(Relaxed)..=self.last_refusal_ns.load(Relaxed);
        // A thread that is still in the last capture is refused too, but the tallies know better than to count it.
        let was_refused = !refused.is_empty() && dropped + dropped_args > 0;
        Losses {
            dropped,
            dropped_args,
            refused: was_refused.then_some(refused),
            has_holes: self.has_holes.load(Relaxed),
            was_starved: self.was_starved.load(Relaxed),
            ..Losses::default()
        }
    }
}
