//! `traceme::rayon`, on real pools.

use std::panic::catch_unwind;
use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use traceme::rayon::{ParallelIteratorExt, install, join, scope, spawn};
use traceme::{Event, Profile, trace_me, trace_step};

use crate::child::alone;
use crate::row;
use crate::support::{capture, contains, isolated, named, only, step_name};

fn pool(threads: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

fn work<T>(value: T) -> T {
    trace_me!("work");
    value
}

fn ancestors(event: Event<'_>) -> Vec<&str> {
    std::iter::successors(event.parent(), |event| event.parent()).map(Event::name).collect()
}

#[track_caller]
fn assert_work_in_step(profile: &Profile, count: usize) {
    assert_eq!(named(profile, "work").map(step_name).collect::<Vec<_>>(), vec![Some("step 1"); count]);
}

/// Runs `body` in a step, first on a thread outside any pool and then on a worker.
fn outside_and_inside(works: usize, body: impl Fn() + Sync) {
    let step = || {
        trace_step!("step", 1);
        body();
    };
    assert_work_in_step(&capture(step), works);
    assert_work_in_step(&capture(|| pool(3).install(step)), works);
}

#[test]
fn a_job_stolen_inside_another_step_s_join_stays_in_its_own() {
    alone(|| {
        let pool = pool(2);
        let both_halves = Barrier::new(2);
        let b_is_queued = Barrier::new(2);
        let stolen = Barrier::new(2);
        let profile = capture(|| {
            thread::scope(|threads| {
                threads.spawn(|| {
                    b_is_queued.wait();
                    trace_step!("b", 2);
                    install(&pool, || {
                        trace_me!("b's job");
                        stolen.wait();
                    });
                });
                // One worker is held in the second half until B's job has run, which only the one in the join can do.
                pool.install(|| {
                    trace_step!("a", 1);
                    let second_half = || {
                        both_halves.wait();
                        b_is_queued.wait();
                        stolen.wait();
                    };
                    join(|| both_halves.wait(), second_half);
                });
            });
        });
        let [a, wait, job] = ["a", "rayon::join", "b's job"].map(|name| only(&profile, name));
        assert!(job.thread_id() == a.thread_id() && contains(wait, job), "the job was not stolen");
        assert_eq!(step_name(job), Some("b 2"));
        assert_eq!(ancestors(job), ["ThreadpoolListener::Region", "ThreadpoolListener::Record", "rayon::install", "b"]);
        let a_ps = i128::from(a.duration_ps());
        let wait_ps = i128::from(wait.duration_ps());
        let region_ps = i128::from(job.parent().unwrap().duration_ps());
        assert_eq!(row(&profile, "a").self_time.ps(), a_ps - wait_ps);
        let join = row(&profile, "rayon::join");
        assert_eq!(join.self_time.ps(), 0);
        assert_eq!(join.waiting.ps(), wait_ps - region_ps);
    });
}

#[test]
fn recursive_joins_keep_the_step() {
    fn leaves(depth: u32) -> u32 {
        if depth == 0 {
            return work(1);
        }
        let (left, right) = join(|| leaves(depth - 1), || leaves(depth - 1));
        left + right
    }
    alone(|| {
        assert_eq!(leaves(3), 8);
        outside_and_inside(256, || assert_eq!(leaves(8), 256));
    });
}

#[test]
fn scopes_keep_the_step_in_nested_jobs_that_borrow() {
    alone(|| {
        outside_and_inside(21, || {
            let mut slots = [0; 10];
            let result = scope(|scope| {
                for slot in &mut slots {
                    scope.spawn(move |scope| scope.spawn(move |_| *slot = work(work(1))));
                }
                work("done")
            });
            assert_eq!(result, "done");
            assert_eq!(slots, [1; 10]);
        });
    });
}

#[test]
fn spawn_and_install_keep_the_step() {
    alone(|| {
        outside_and_inside(2, || {
            let (send, receive) = mpsc::channel();
            spawn(move || send.send(work(1)).unwrap());
            assert_eq!(receive.recv(), Ok(1));
            assert_eq!(install(&pool(1), || work(1)), 1);
        });
    });
}

#[test]
fn a_panic_reaches_the_caller_and_later_work_is_in_the_step() {
    alone(|| {
        outside_and_inside(4, || {
            catch_unwind(|| join(|| panic!(), || work(()))).unwrap_err();
            catch_unwind(|| join(|| work(()), || panic!())).unwrap_err();
            catch_unwind(|| scope(|scope| scope.spawn(|_| panic!()))).unwrap_err();
            catch_unwind(|| (0..9).into_par_iter().in_current_step().for_each(|_| panic!())).unwrap_err();
            join(|| work(()), || work(()));
        });
    });
}

#[test]
fn the_second_half_is_queued_while_the_first_runs_which_is_not_waiting() {
    alone(|| {
        let profile = capture(|| {
            pool(1).install(|| {
                trace_step!("step", 1);
                join(|| thread::sleep(Duration::from_millis(21)), || work(()));
            });
        });
        let queued = only(&profile, "work").parent().unwrap().queue_wait().unwrap();
        assert!(queued >= Duration::from_millis(20), "{queued:?}");
        assert!(row(&profile, "step").self_time.ns() >= 20_000_000);
    });
}

#[test]
fn a_caller_outside_the_pool_waits_throughout() {
    let nap = || thread::sleep(Duration::from_millis(11));
    let profile = isolated(|| {
        join(nap, || ());
        scope(|_| nap());
        [(); 2].par_iter().with_max_len(1).in_current_step().for_each(|()| nap());
    });
    for name in ["rayon::join", "rayon::scope", "rayon::par_iter"] {
        let row = row(&profile, name);
        assert_eq!(row.waiting, row.total, "{row:?}");
        assert!(row.waiting.ns() >= 10_000_000, "{row:?}");
    }
}

#[test]
fn parallel_iterators_keep_the_step_and_their_results() {
    alone(|| {
        let all: Vec<u32> = (0..500).collect();
        let numbers = || all.par_iter().copied();
        let sum = all.iter().sum::<u32>();
        outside_and_inside(500, || assert_eq!(numbers().in_current_step().map(work).collect::<Vec<_>>(), all));
        outside_and_inside(500, || assert_eq!(numbers().map(work).in_current_step().sum::<u32>(), sum));
        outside_and_inside(500, || assert_eq!((0..500).par_bridge().in_current_step().map(work).sum::<u32>(), sum));
        outside_and_inside(250, || {
            assert_eq!(numbers().filter(|n| n % 2 == 0).in_current_step().map(work).collect::<Vec<_>>().len(), 250);
        });
        outside_and_inside(1000, || {
            assert_eq!(numbers().flat_map(|n| [n, n]).in_current_step().map(work).sum::<u32>(), 2 * sum);
        });
        outside_and_inside(500, || {
            let pairs = numbers().in_current_step().zip(numbers().in_current_step().rev());
            assert!(pairs.enumerate().map(work).all(|(index, (a, b))| index == a as usize && a + b == 499));
        });
    });
}
