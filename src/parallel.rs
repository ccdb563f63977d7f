//! Spreads analysis over the cores, on threads that last only as long as the call.

use std::cell::Cell;
use std::num::NonZero;
use std::{panic, thread};

use parking_lot::Mutex;

thread_local!(static IS_WORKER: Cell<bool> = const { Cell::new(false) });

/// Fewer events than this are done before a thread would have started.
const EVENTS_PER_THREAD: usize = 16_384;

/// How many threads to give a job of this many events.
pub fn threads_for(events: usize) -> usize {
    match events / EVENTS_PER_THREAD {
        most @ 2.. if !IS_WORKER.get() => thread::available_parallelism().map_or(1, NonZero::get).min(most),
        _ => 1,
    }
}

/// Gives each item to `work` along with its thread's state, and returns the states.
pub fn fold<T, S: Send>(
    threads: usize,
    items: impl Iterator<Item = T> + Send,
    new_state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) + Sync,
) -> Vec<S> {
    let items = Mutex::new(items);
    let run = || {
        let _mark = WorkerMark(IS_WORKER.replace(IS_WORKER.get() || threads > 1));
        let mut state = new_state();
        let next = || items.lock().next();
        while let Some(item) = next() {
            work(&mut state, item);
        }
        state
    };
    thread::scope(|scope| {
        // If no thread can be had, the caller does it all.
        let helpers: Vec<_> =
            (1..threads).filter_map(|_| thread::Builder::new().spawn_scoped(scope, run).ok()).collect();
        let own = run();
        let join =
            |helper: thread::ScopedJoinHandle<S>| helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
        [own].into_iter().chain(helpers.into_iter().map(join)).collect()
    })
}

/// `work` on each item, with the results in the items' order.
pub fn map<T, S: Send, R: Send>(
    threads: usize,
    items: impl Iterator<Item = T> + Send,
    new_state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> R + Sync,
) -> Vec<R> {
    let step = |(state, results): &mut (S, Vec<_>), (index, item)| results.push((index, work(state, item)));
    let states = fold(threads, items.enumerate(), || (new_state(), Vec::new()), step);
    let mut results: Vec<_> = states.into_iter().flat_map(|(_, results)| results).collect();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Keeps work that is already spread from being spread again.
struct WorkerMark(bool);

impl Drop for WorkerMark {
    fn drop(&mut self) {
        IS_WORKER.set(self.0);
    }
}
