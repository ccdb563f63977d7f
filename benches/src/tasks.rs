//! What the wrappers for futures and for rayon cost.

use std::cell::Cell;
use std::future::poll_fn;
use std::hint::black_box;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use rayon::ThreadPoolBuilder;
use traceme::{trace_me, trace_task};

use crate::measure::ns_each;
use crate::rounds::{Processes, Rounds};
use crate::scopes::{SCOPES, assert_holds, start};

const DEPTH: u32 = 17;
const JOINS: usize = (1 << DEPTH) - 1;
const TASKS: usize = SCOPES / 4;
const WAKES: usize = SCOPES / 2;

pub fn print() {
    Processes::run("tasks").print_ratios("each");
}

pub fn rounds() -> Rounds {
    // One worker, so that nothing is stolen and a join is at its cheapest.
    let pool = ThreadPoolBuilder::new().num_threads(1).build().expect("a rayon pool");
    let joins = |tree: fn(u32) -> usize| {
        let run_tree = || {
            let leaves = black_box(tree)(black_box(DEPTH));
            assert_eq!(leaves, JOINS + 1);
        };
        pool.install(|| ns_each(JOINS, run_tree))
    };
    let wrapped_polls = || polls(trace_task!("task").wrap(countdown()));
    Rounds::after_warm_up(7, |table| {
        table.add("poll", "bare", polls(countdown()));
        table.add("poll", "wrapped, no capture", wrapped_polls());
        table.add("poll", "recorded", captured(SCOPES + 1, wrapped_polls));
        table.add("wake and poll", "bare", wakes(false));
        table.add("wake and poll", "wrapped, no capture", wakes(true));
        // The task, and a poll and a marker for each wake.
        let recorded = captured(1 + 2 * WAKES, || wakes(true));
        table.add("wake and poll", "recorded", recorded);
        table.add("scope", "recorded", captured(SCOPES, scopes));
        table.add("`#[trace] async fn`, polled once", "wrapped, no capture", tasks());
        table.add("`#[trace] async fn`, polled once", "recorded", captured(2 * TASKS, tasks));
        table.add("`join`", "bare", joins(bare_tree));
        table.add("`join`", "wrapped, no capture", joins(wrapped_tree));
        // The wait, three markers and the region.
        table.add("`join`", "recorded", captured(5 * JOINS, || joins(wrapped_tree)));
    })
}

fn captured(events: usize, measure: impl FnOnce() -> f64) -> f64 {
    let tracer = start();
    let ns = measure();
    assert_holds(&tracer.stop(), events);
    ns
}

fn countdown() -> impl Future<Output = ()> {
    let mut left = SCOPES;
    poll_fn(move |_| {
        left -= 1;
        if left == 0 { Poll::Ready(()) } else { Poll::Pending }
    })
}

/// Like a runtime's waker, it counts its references.
struct Scheduler;

impl Wake for Scheduler {
    fn wake(self: Arc<Self>) {
        black_box(self);
    }
}

/// Leaves its waker for another to use up, as a channel's receiver does.
struct Receiver<'a>(&'a Cell<Option<Waker>>);

impl Future for Receiver<'_> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        self.0.set(Some(context.waker().clone()));
        Poll::Pending
    }
}

fn wakes(is_wrapped: bool) -> f64 {
    let slot = Cell::new(None);
    let mut future: Pin<Box<dyn Future<Output = ()>>> = match is_wrapped {
        true => Box::pin(trace_task!("task").wrap(Receiver(&slot))),
        false => Box::pin(Receiver(&slot)),
    };
    let waker = Waker::from(Arc::new(Scheduler));
    let mut context = Context::from_waker(&waker);
    ns_each(WAKES, || {
        for _ in 0..WAKES {
            assert!(black_box(future.as_mut()).poll(&mut context).is_pending());
            slot.take().expect("the receiver left its waker").wake();
        }
    })
}

fn scopes() -> f64 {
    ns_each(SCOPES, || {
        for _ in 0..SCOPES {
            trace_me!("scope");
        }
    })
}

#[traceme::trace]
async fn ready() {}

fn tasks() -> f64 {
    ns_each(TASKS, || {
        for _ in 0..TASKS {
            assert_eq!(count_polls(ready()), 1);
        }
    })
}

fn polls(future: impl Future<Output = ()>) -> f64 {
    ns_each(SCOPES, || assert_eq!(count_polls(future), SCOPES))
}

/// Polls through a pointer, as a runtime does.
fn count_polls(future: impl Future<Output = ()>) -> usize {
    let mut future: Pin<&mut dyn Future<Output = ()>> = pin!(future);
    let mut context = Context::from_waker(Waker::noop());
    let mut count = 1;
    while black_box(future.as_mut()).poll(&mut context).is_pending() {
        count += 1;
    }
    count
}

/// Defines a function that counts the leaves of a tree of joins, and does nothing else.
macro_rules! tree {
    ($name:ident, $join:path) => {
        fn $name(depth: u32) -> usize {
            if depth == 0 {
                return 1;
            }
            let (left, right) = $join(|| $name(depth - 1), || $name(depth - 1));
            left + right
        }
    };
}

tree!(bare_tree, rayon::join);
tree!(wrapped_tree, traceme::rayon::join);
