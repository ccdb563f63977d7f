//! The waker that a task is polled with, as the program and its runtime see it.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::StreamExt;
use futures_util::future::{join, join_all, poll_immediate, select_all};
use futures_util::stream::FuturesUnordered;
use traceme::{EventKind, Options, Profile, trace_me, trace_task};

use crate::child::alone;
use crate::support::{capture, capture_with, isolated, named, on_thread, only};

const WAKE: &str = "traceme::Wake";

/// A runtime's waker.
#[derive(Default)]
struct Counter(AtomicUsize);

impl Wake for Counter {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

fn counted_waker() -> (Arc<Counter>, Waker) {
    let counter = Arc::new(Counter::default());
    (counter.clone(), counter.into())
}

/// Keeps each waker once, and never lets one go.
#[derive(Clone, Default)]
struct WaitList(Arc<Mutex<Vec<Waker>>>);

impl WaitList {
    fn wait(&self) -> impl Future<Output = ()> + Send + use<> {
        let list = self.clone();
        poll_fn(move |context| {
            let mut wakers = list.0.lock().unwrap();
            if !wakers.iter().any(|waker| waker.will_wake(context.waker())) {
                wakers.push(context.waker().clone());
            }
            Poll::Pending
        })
    }

    fn take(&self) -> Vec<Waker> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

fn poll_with<F: Future + ?Sized>(future: Pin<&mut F>, waker: &Waker) {
    assert!(future.poll(&mut Context::from_waker(waker)).is_pending());
}

fn wakes(profile: &Profile) -> usize {
    named(profile, WAKE).count()
}

/// The names of the tasks that the markers are for, in order.
fn woken(profile: &Profile) -> Vec<&str> {
    let task_of = |id| profile.events().find(|event| event.kind() == EventKind::Task && event.arg("_p") == id);
    named(profile, WAKE).map(|wake| task_of(wake.arg("_wakes")).unwrap().name()).collect()
}

#[test]
fn a_wake_names_the_part_of_a_join_that_it_was_for() {
    let (counter, waker) = counted_waker();
    let [left, right, own] = [(); 3].map(|()| WaitList::default());
    let profile = isolated(|| {
        let parts = join(trace_task!("left").wrap(left.wait()), trace_task!("right").wrap(right.wait()));
        let mut task = Box::pin(trace_task!("outer").wrap(join(parts, own.wait())));
        poll_with(task.as_mut(), &waker);
        let [left, right, own] = [&left, &right, &own].map(|list| list.take().remove(0));
        for relay in [&right, &right, &left, &own] {
            relay.wake_by_ref();
        }
        poll_with(task.as_mut(), &waker);
        left.wake();
    });
    assert_eq!(counter.0.load(Relaxed), 5);
    assert_eq!(woken(&profile), ["right", "left", "outer", "left"]);
}

#[test]
fn a_trace_says_that_its_wakes_name_the_innermost_task_unless_its_recording_is_older() {
    let says_so = |profile: &Profile| {
        let space = Profile::from_xspace(&profile.to_xspace()).unwrap().to_xspace();
        let host = &space.planes[0];
        host.stats.iter().any(|stat| host.stat_metadata[&stat.metadata_id].name == "_task_wakers")
    };
    assert!(says_so(&isolated(|| traceme::trace_instant!("event"))));
    assert!(says_so(&Profile::from_bytes(include_bytes!("../released/recording-3.xplane.pb.traceme")).unwrap()));
    assert!(!says_so(&Profile::from_bytes(include_bytes!("../released/recording-2.xplane.pb.traceme")).unwrap()));
}

#[test]
fn a_wake_through_a_set_of_futures_names_the_inner_task_and_leaves_the_outer_armed() {
    let (counter, waker) = counted_waker();
    let [inner, own] = [(); 2].map(|()| WaitList::default());
    let profile = isolated(|| {
        let mut set = FuturesUnordered::from_iter([trace_task!("inner").wrap(inner.wait())]);
        // Another task than the one that polled `inner` waits for the set in the end.
        poll_with(Box::pin(trace_task!("earlier").wrap(set.next())).as_mut(), &waker);
        let mut task = Box::pin(trace_task!("outer").wrap(join(set.next(), own.wait())));
        poll_with(task.as_mut(), &waker);
        counter.0.store(0, Relaxed);
        inner.take().remove(0).wake();
        assert_eq!(counter.0.load(Relaxed), 1);
        own.take().remove(0).wake();
    });
    // The set yields once it has polled all that is in it.
    assert_eq!(woken(&profile), ["earlier", "inner", "outer"]);
}

#[test]
fn the_waker_of_an_ended_nested_task_wakes_the_outermost_and_not_a_later_one() {
    let (counter, waker) = counted_waker();
    let list = WaitList::default();
    let profile = isolated(|| {
        let mut task = Box::pin(trace_task!("outer").wrap(async {
            poll_immediate(trace_task!("cancelled").wrap(list.wait())).await;
            trace_task!("later").wrap(std::future::pending::<()>()).await;
        }));
        poll_with(task.as_mut(), &waker);
        let relay = list.take().remove(0);
        relay.wake_by_ref();
        relay.wake();
    });
    assert_eq!(counter.0.load(Relaxed), 2);
    assert_eq!(woken(&profile), ["outer"]);
}

#[test]
fn a_capture_that_leaves_out_the_inner_task_has_a_wake_of_the_outer() {
    alone(|| {
        let (_, waker) = counted_waker();
        let list = WaitList::default();
        let mut coarse = None;
        let whole = capture(|| {
            coarse = Some(capture_with(Options::default().level(1), || {
                let inner = trace_task!(level: 2, "inner").wrap(list.wait());
                let mut task = Box::pin(trace_task!(level: 1, "outer").wrap(inner));
                poll_with(task.as_mut(), &waker);
                list.take().remove(0).wake();
            }));
        });
        assert_eq!(woken(&whole), ["inner"]);
        assert_eq!(woken(&coarse.unwrap()), ["outer"]);
    });
}

#[test]
fn a_list_of_wakers_does_not_grow_with_a_loop_of_nested_joins() {
    const PARTS: usize = 30;
    alone(|| {
        let (counter, waker) = counted_waker();
        let list = WaitList::default();
        capture(|| {
            let mut task = Box::pin(trace_task!("outer").wrap(poll_fn(|context| {
                let parts = join_all((0..PARTS).map(|_| trace_task!("part").wrap(list.wait())));
                Box::pin(parts).as_mut().poll(context)
            })));
            for _ in 0..100 {
                poll_with(task.as_mut(), &waker);
            }
        });
        assert_eq!(list.take().len(), PARTS);
        assert_eq!(Arc::strong_count(&counter), 2);
    });
}

#[test]
fn each_wake_is_passed_on_once_and_the_first_after_a_poll_is_recorded() {
    let (counter, waker) = counted_waker();
    let list = WaitList::default();
    let profile = isolated(|| {
        let mut task = Box::pin(trace_task!("task").wrap(list.wait()));
        poll_with(task.as_mut(), &waker);
        let relay = list.take().remove(0);
        trace_me!("sender");
        relay.wake_by_ref();
        relay.wake_by_ref();
        relay.wake();
    });
    assert_eq!(counter.0.load(Relaxed), 3);
    assert_eq!(only(&profile, WAKE).kind(), EventKind::Marker);
    assert_eq!(only(&profile, WAKE).parent().unwrap().name(), "sender");
}

#[test]
fn with_no_capture_a_task_is_polled_with_the_runtime_s_own_waker() {
    alone(|| {
        let (_, waker) = counted_waker();
        let list = WaitList::default();
        poll_with(Box::pin(trace_task!("task").wrap(list.wait())).as_mut(), &waker);
        assert!(list.take()[0].will_wake(&waker));
    });
}

#[test]
fn a_list_of_wakers_grows_neither_with_polls_nor_with_a_loop_of_tasks() {
    alone(|| {
        let (counter, waker) = counted_waker();
        let list = WaitList::default();
        capture(|| {
            for _ in 0..100 {
                let mut tasks = [(); 2].map(|()| Box::pin(trace_task!("task").wrap(list.wait())));
                for turn in 0..6 {
                    poll_with(tasks[turn % 2].as_mut(), &waker);
                }
            }
        });
        let wakers = list.take();
        assert_eq!(wakers.len(), 2);
        wakers[0].wake_by_ref();
        assert_eq!(counter.0.load(Relaxed), 1);
    });
}

#[test]
fn a_task_that_moves_to_another_waker_wakes_that() {
    let (old_counter, old_waker) = counted_waker();
    let (new_counter, new_waker) = counted_waker();
    let list = WaitList::default();
    isolated(|| {
        let mut task = Box::pin(trace_task!("task").wrap(list.wait()));
        poll_with(task.as_mut(), &old_waker);
        poll_with(task.as_mut(), &new_waker);
        list.take().pop().unwrap().wake();
    });
    assert_eq!((old_counter.0.load(Relaxed), new_counter.0.load(Relaxed)), (0, 1));
}

#[test]
fn a_pending_task_does_not_keep_its_runtime_s_waker_alive() {
    let (counter, waker) = counted_waker();
    let list = WaitList::default();
    isolated(|| {
        let mut task = Box::pin(trace_task!("task").wrap(list.wait()));
        poll_with(task.as_mut(), &waker);
        drop(waker);
        drop(list.take());
        assert_eq!(Arc::strong_count(&counter), 1);
    });
}

#[test]
fn one_wake_is_one_record_however_tasks_are_nested() {
    let (counter, waker) = counted_waker();
    let list = WaitList::default();
    let profile = isolated(|| {
        let mut future: Pin<Box<dyn Future<Output = ()>>> = Box::pin(list.wait());
        for depth in 0..20 {
            future = Box::pin(trace_task!("task").wrap(future));
            if depth == 10 {
                let mut set = FuturesUnordered::from_iter([future]);
                future = Box::pin(async move { set.next().await.unwrap() });
            }
        }
        poll_with(future.as_mut(), &waker);
        // The set yields once it has polled all that is in it.
        poll_with(future.as_mut(), &waker);
        counter.0.store(0, Relaxed);
        trace_me!("sender");
        list.take().remove(0).wake();
    });
    assert_eq!(counter.0.load(Relaxed), 1);
    let sent = named(&profile, WAKE).filter(|wake| wake.parent().unwrap().name() == "sender");
    assert_eq!(sent.count(), 1);
}

#[test]
fn a_waker_works_after_its_task_and_its_capture_and_in_a_thread_local_s_destructor() {
    struct WakeOnDrop(Waker);

    impl Drop for WakeOnDrop {
        fn drop(&mut self) {
            self.0.wake_by_ref();
        }
    }

    thread_local!(static HELD: RefCell<Option<WakeOnDrop>> = const { RefCell::new(None) });

    let (counter, waker) = counted_waker();
    let list = WaitList::default();
    let profile = isolated(|| {
        let mut task = Box::pin(trace_task!("task").wrap(list.wait()));
        poll_with(task.as_mut(), &waker);
        let relay = list.0.lock().unwrap()[0].clone();
        on_thread("ending", move || HELD.set(Some(WakeOnDrop(relay))));
        poll_with(task.as_mut(), &waker);
        drop(task);
        list.0.lock().unwrap()[0].wake_by_ref();
    });
    list.take().remove(0).wake();
    assert_eq!(counter.0.load(Relaxed), 3);
    assert_eq!(only(&profile, WAKE).thread(), "ending");
}

#[test]
fn a_wake_is_in_the_captures_that_want_its_task_and_is_counted_if_it_is_dropped() {
    const POLLS: usize = 50_000;
    alone(|| {
        let (_, waker) = counted_waker();
        let mut small = None;
        let mut filtered = None;
        let run = || {
            let mut task = Box::pin(trace_task!(level: 2, "task").wrap(poll_fn(|context| {
                context.waker().wake_by_ref();
                Poll::<()>::Pending
            })));
            for _ in 0..POLLS {
                poll_with(task.as_mut(), &waker);
            }
        };
        let whole = capture(|| {
            filtered = Some(capture_with(Options::default().level(1), || {
                small = Some(capture_with(Options::default().memory_limit(1 << 20), run));
            }));
        });
        assert_eq!(wakes(&whole), POLLS);
        assert_eq!(filtered.unwrap().events().len(), 0);
        let small = small.unwrap();
        assert!(small.dropped() > 0);
        assert_eq!(small.events().len() + small.dropped() as usize, 1 + 2 * POLLS);
    });
}

#[test]
fn a_poll_clones_the_runtime_s_waker_only_when_the_future_clones_its_own() {
    let (counter, waker) = counted_waker();
    isolated(|| {
        let mut task = Box::pin(trace_task!("task").wrap(poll_fn(|context| {
            let before = Arc::strong_count(&counter);
            let clone = context.waker().clone();
            assert_eq!((before, Arc::strong_count(&counter)), (2, 3));
            drop(clone);
            Poll::<()>::Pending
        })));
        poll_with(task.as_mut(), &waker);
        assert_eq!(Arc::strong_count(&counter), 2);
    });
}

#[test]
fn a_list_of_wakers_does_not_grow_with_a_loop_of_more_parts_than_a_shelf_holds() {
    const PARTS: usize = 40;
    alone(|| {
        let (_, waker) = counted_waker();
        let list = WaitList::default();
        capture(|| {
            let mut task = Box::pin(trace_task!("outer").wrap(poll_fn(|context| {
                let parts = (0..PARTS).map(|_| Box::pin(trace_task!("part").wrap(list.wait())));
                Pin::new(&mut select_all(parts)).poll(context).map(drop)
            })));
            for _ in 0..100 {
                poll_with(task.as_mut(), &waker);
            }
        });
        // The parts that go without a relay share the outer task's.
        assert_eq!(list.take().len(), PARTS + 1);
    });
}

#[test]
fn two_parts_of_a_join_that_share_a_place_for_one_waker_come_to_rest() {
    let (counter, waker) = counted_waker();
    let place = RefCell::new(None::<Waker>);
    // As async-io does, it wakes the waker that it replaces.
    let read = || {
        poll_fn(|context| {
            let earlier = place.replace(Some(context.waker().clone()));
            if let Some(earlier) = earlier.filter(|earlier| !earlier.will_wake(context.waker())) {
                earlier.wake();
            }
            Poll::<()>::Pending
        })
    };
    isolated(|| {
        let parts = join(trace_task!("first").wrap(read()), trace_task!("second").wrap(read()));
        let mut task = Box::pin(trace_task!("outer").wrap(parts));
        let is_at_rest = (0..1000).any(|_| {
            let wakes = counter.0.load(Relaxed);
            poll_with(task.as_mut(), &waker);
            counter.0.load(Relaxed) == wakes
        });
        assert!(is_at_rest);
    });
}
