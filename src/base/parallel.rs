//! Spreads analysis over the cores, on threads that last only as long as the call.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::num::NonZero;
use std::ops::Range;
use std::thread;

use parking_lot::Mutex;

use crate::host;
use crate::record::memory;

thread_local! {
    /// The most threads that a job started on this thread may use, if set. It is 1 inside parallel work.
    static LIMIT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The fewest events that are worth a thread: fewer are processed before it would have started.
const EVENTS_PER_THREAD: usize = 16_384;
/// The address space needed per helper under `ulimit -v`: four times the 128 MiB that glibc reserves for its heap.
const ADDRESSES_FOR_A_HELPER: usize = 512 << 20;

/// Runs `work`, in which stopping, grouping, loading, saving and statistics use at most this many threads at once.
///
/// The caller is one of them, so with 1, or 0, no thread is started. Without this, they use every core for a large
/// trace. The results are the same either way. Inside another such call, the lower number holds.
///
/// ```
/// let tracer = traceme::HostTracer::start(Default::default())?;
/// let summary = traceme::with_threads(1, || tracer.stop().summary());
/// # assert_eq!(summary.hosts[0].dropped, 0);
/// # Ok::<(), traceme::Error>(())
/// ```
pub fn with_threads<T>(threads: usize, work: impl FnOnce() -> T) -> T {
    let _limit = Limit::lower_to(threads);
    work()
}

/// How many threads to give a job of this many events.
pub fn threads_for(events: usize) -> usize {
    let worthwhile = events / EVENTS_PER_THREAD;
    let most = LIMIT.get().unwrap_or(usize::MAX).min(worthwhile);
    if most < 2 {
        return 1;
    }
    let most_helpers = memory::address_space_left().map_or(most, |left| left / ADDRESSES_FOR_A_HELPER);
    thread::available_parallelism().map_or(1, NonZero::get).min(most).min(most_helpers + 1)
}

/// Cuts a range into consecutive ones of at most `length`.
pub fn blocks(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> + Send {
    range.clone().step_by(length).map(move |start| start..range.end.min(start + length))
}

/// Gives each item to `work`.
pub fn each<T>(threads: usize, items: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
    fold(threads, items, || (), |(), item| work(item));
}

/// Runs two jobs on this many events side by side, so that each can use the cores while the other has a serial phase.
/// Both may start threads of their own, so under a limit they run one after the other.
#[cfg(feature = "export")]
pub fn both<A, B: Send>(events: usize, first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    if LIMIT.get().is_some() || threads_for(events) == 1 {
        return (first(), second());
    }
    host::thread::join(first, second)
}

/// Gives each item to `work` along with its thread's state, and returns the states.
pub fn fold<T, S: Send>(
    threads: usize,
    items: impl Iterator<Item = T> + Send,
    new_state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) + Sync,
) -> Vec<S> {
    let items = Mutex::new(items);
    // A closure, so that the lock is released before the work starts.
    let next_item = || items.lock().next();
    let run = || {
        let _limit = (threads > 1).then(|| Limit::lower_to(1));
        let mut state = new_state();
        while let Some(item) = next_item() {
            work(&mut state, item);
        }
        state
    };
    let (own, mut states) = host::thread::with_helpers(threads.saturating_sub(1), run, run);
    states.insert(0, own);
    states
}

/// Runs `work` on each item, and returns the results in the items' order.
pub fn map<T, S: Send, R: Send>(
    threads: usize,
    items: impl Iterator<Item = T> + Send,
    new_state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> R + Sync,
) -> Vec<R> {
    let new_share = || Share { state: new_state(), results: Vec::new() };
    let shares = fold(threads, items.enumerate(), new_share, |share, (position, item)| {
        let result = work(&mut share.state, item);
        share.results.push((position, result));
    });
    let mut results: Vec<_> = shares.into_iter().flat_map(|share| share.results).collect();
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Runs `work` on each item, and hands the results to `take` in the items' order. Unlike [`map`], it holds a result only
/// until those before it are ready.
pub fn stream<T, R: Send>(
    threads: usize,
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> R + Sync,
    mut take: impl FnMut(R) + Send,
) {
    let mut waiting = BTreeMap::new();
    let mut taken = 0;
    let hand_in = Mutex::new(|position: usize, result: R| {
        waiting.insert(position, result);
        while let Some(next) = waiting.remove(&taken) {
            take(next);
            taken += 1;
        }
    });
    each(threads, items.enumerate(), |(position, item)| {
        let result = work(item);
        hand_in.lock()(position, result);
    });
}

/// Maps `work` over blocks of a trace's events, keeping order. Unlike a partition, a block may end inside a scope.
pub fn map_blocks<R: Send>(events: usize, work: impl Fn(Range<usize>) -> R + Sync) -> Vec<R> {
    const EVENTS_PER_BLOCK: usize = 32_768;
    map(threads_for(events), blocks(0..events, EVENTS_PER_BLOCK), || (), |(), block| work(block))
}

/// One thread's part of a [`map`].
struct Share<S, R> {
    state: S,
    /// Each result, with its item's position in the input.
    results: Vec<(usize, R)>,
}

/// A guard that lowers the current thread's `LIMIT` until it is dropped.
struct Limit {
    previous: Option<usize>,
}

impl Limit {
    fn lower_to(threads: usize) -> Self {
        let previous = LIMIT.get();
        LIMIT.set(Some(threads.clamp(1, previous.unwrap_or(usize::MAX))));
        Self { previous }
    }
}

impl Drop for Limit {
    fn drop(&mut self) {
        LIMIT.set(self.previous);
    }
}

#[cfg(test)]
mod tests {
    use std::panic;

    use super::*;

    fn threads_used() -> usize {
        fold(threads_for(usize::MAX), 0..100, || thread::current().id(), |_, _| {}).len()
    }

    #[test]
    fn a_stated_number_of_threads_holds_until_its_call_ends() {
        let unlimited = threads_used();
        assert_eq!([0, 1, usize::MAX].map(|threads| with_threads(threads, threads_used)), [1, 1, unlimited]);
        assert_eq!(with_threads(1, || with_threads(5, threads_used)), 1);
        assert!(panic::catch_unwind(|| with_threads(1, || panic!("planted"))).is_err());
        assert_eq!(threads_used(), unlimited);
    }

    #[cfg(feature = "export")]
    #[test]
    fn two_jobs_under_a_limit_start_no_thread() {
        let here = thread::current().id();
        let threads = || both(usize::MAX, || thread::current().id(), || thread::current().id());
        assert_eq!(with_threads(2, threads), (here, here));
        assert_eq!(threads().1 != here, threads_used() > 1);
    }

    #[test]
    fn work_that_is_spread_is_not_spread_again() {
        assert_eq!(map(3, 0..4, || (), |(), _| threads_used()), [1; 4]);
    }
}
