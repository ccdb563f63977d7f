//! The watchdog's reports.

use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{fmt, io, thread};

use traceme::activity::Stall;
use traceme::{HostTracer, Options, ThreadPool, Watchdog, trace_guard, trace_me, trace_span, watch};

use crate::child::{alone, observe};

const DEADLINE: Duration = Duration::from_millis(20);

fn watchdog() -> (Watchdog, Receiver<Stall>) {
    let (send, stalls) = mpsc::channel();
    (Watchdog::options(DEADLINE).on_stall(move |stall| _ = send.send(stall.clone())).start().unwrap(), stalls)
}

fn first_stall() -> Stall {
    let (_watchdog, stalls) = watchdog();
    stalls.recv().unwrap()
}

fn queue_jobs(pool: &ThreadPool, count: usize) {
    for _ in 0..count {
        pool.spawn(|| ());
    }
}

/// Returns once both workers are blocked. They go on when the barrier is waited for.
fn block_workers(pool: &ThreadPool) -> Arc<Barrier> {
    let barrier = Arc::new(Barrier::new(3));
    for shard in 0..2 {
        let barrier = Arc::clone(&barrier);
        pool.spawn(move || {
            trace_me!("query", shard);
            trace_guard!("finished").end();
            let _span = trace_span!("span");
            let _activity = watch!("scan", shard);
            trace_me!("lock");
            barrier.wait();
            barrier.wait();
        });
    }
    barrier.wait();
    barrier
}

#[test]
fn blocked_workers_are_reported_once_per_stall_with_no_capture() {
    alone(|| {
        let pool = ThreadPool::new("db", 2).unwrap();
        let blocked = block_workers(&pool);
        queue_jobs(&pool, 12);
        thread::sleep(DEADLINE);
        let (_watchdog, stalls) = watchdog();
        let stall = stalls.recv().unwrap();
        let sorted = |mut texts: Vec<String>| {
            texts.sort();
            texts.join(" ")
        };
        let open = &stall.in_flight.activities;
        assert_eq!(sorted(open.iter().map(|open| open.thread.clone()).collect()), "db-0 db-1");
        assert_eq!(sorted(open.iter().map(|open| open.attribute("shard").unwrap().into()).collect()), "0 1");
        assert!(open.iter().all(|open| open.age >= DEADLINE) && stall.threads.is_none() && stall.dump.is_none());
        assert!(stall.queued_jobs.iter().all(|job| job.pool == "db" && job.queued_by == "test" && job.age >= DEADLINE));
        assert!(stall.queued_jobs.len() == 12 && stall.queued_jobs.is_sorted_by(|a, b| a.age >= b.age));
        let text = stall.to_string();
        for part in ["2 activities have been open", "12 jobs still queued", "in pool db, from test", "and 2 more"] {
            assert!(text.contains(part), "{text}");
        }
        assert!(stalls.recv_timeout(10 * DEADLINE).is_err());

        blocked.wait();
        drop(pool);
        let _next = watch!("next");
        let stall = stalls.recv().unwrap();
        assert!(stall.in_flight.activities.iter().map(|open| &open.title).eq(["next"]) && stall.queued_jobs.is_empty());
    });
}

#[test]
fn during_a_capture_the_report_has_each_thread_s_open_scopes() {
    alone(|| {
        let tracer = HostTracer::start(Options::default().keep_latest(true).memory_limit(1 << 20)).unwrap();
        let pool = ThreadPool::new("db", 2).unwrap();
        let blocked = block_workers(&pool);
        for _ in 0..200_000 {
            trace_guard!("wraps the ring").end();
        }
        let stall = first_stall();
        let mut threads = stall.threads.clone().unwrap();
        threads.sort_by(|a, b| a.thread.cmp(&b.thread));
        assert!(threads.iter().map(|own| &own.thread).eq(["db-0", "db-1"]), "{stall}");
        for own in threads {
            assert!(own.scopes.iter().map(|scope| &scope.name).eq(["query", "lock"]), "{stall}");
            assert!(own.scopes[0].args[0].0 == "shard" && own.scopes[0].age > own.scopes[1].age);
        }
        assert!(stall.to_string().contains("Open scopes on db-1:\n"));
        blocked.wait();
        assert!(tracer.stop().overwritten() > 0);
    });
}

#[test]
fn a_scope_whose_argument_is_set_again_and_again_is_reported_with_its_last_value() {
    alone(|| {
        let _tracer = HostTracer::start(Options::default().keep_latest(true).memory_limit(32 << 20)).unwrap();
        let mut import = trace_guard!("import", file = %"users.csv");
        for row in 0..100_000 {
            import.arg("row", row);
            trace_me!("row");
        }
        trace_me!("stuck");
        let _activity = watch!("wait");
        let stall = first_stall();
        let scopes = &stall.threads.as_ref().unwrap()[0].scopes;
        assert!(scopes.iter().map(|scope| &scope.name).eq(["import", "stuck"]), "{stall}");
        assert!(stall.to_string().contains("import file=users.csv row=99999"), "{stall}");
    });
}

#[test]
fn jobs_beyond_the_list_are_counted() {
    alone(|| {
        let pool = ThreadPool::new("db", 2).unwrap();
        let blocked = block_workers(&pool);
        queue_jobs(&pool, 20_000);
        let stall = first_stall();
        assert!(stall.more_queued_jobs > 0 && stall.queued_jobs.len() + stall.more_queued_jobs == 20_000);
        blocked.wait();
        drop(pool);
        let _next = watch!("next");
        assert_eq!(first_stall().more_queued_jobs, 0);
    });
}

#[test]
fn it_reports_though_a_stuck_thread_holds_standard_error_and_is_inside_an_attribute() {
    let stuck = |directory: &std::path::Path| {
        let barrier = Arc::new(Barrier::new(2));
        let is_stuck = Arc::clone(&barrier);
        thread::spawn(move || {
            let _held = (io::stderr().lock(), watch!("log", line = 7));
            let for_ever = fmt::from_fn(|_| {
                is_stuck.wait();
                loop {
                    thread::park();
                }
            });
            watch!("never starts", value = %for_ever).end();
        });
        barrier.wait();
        // A watchdog reports after it has saved, and dropping it waits for that.
        let _tracer = HostTracer::start(Options::default()).unwrap();
        let watchdog = Watchdog::options(DEADLINE).dump_to(&traceme::Dumps::new(directory).unwrap()).start().unwrap();
        while directory.join("plugins/profile").read_dir().unwrap().count() == 0 {
            thread::sleep(DEADLINE);
        }
        drop(watchdog);
    };
    observe(stuck, |status, output, _| {
        assert!(status.success() && output.contains("log [Miscellaneous] from thread "), "{status}\n{output}");
        assert_eq!(output.matches("traceme watchdog: 1 activity has been open").count(), 1, "{output}");
    });
}

#[test]
fn a_callback_that_panics_still_gets_the_next_stall() {
    alone(|| {
        let (send, titles) = mpsc::channel();
        let on_stall = move |stall: &Stall| {
            send.send(stall.in_flight.activities[0].title.clone()).unwrap();
            panic!("in the callback");
        };
        let watchdog = Watchdog::options(DEADLINE).on_stall(on_stall).start().unwrap();
        for title in ["first", "second"] {
            let _open = watch!(title);
            assert_eq!(titles.recv().unwrap(), title);
        }
        drop(watchdog);
        assert_eq!(titles.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    });
}

#[test]
fn nothing_is_reported_before_the_deadline_and_zero_is_no_deadline() {
    alone(|| {
        let _open = watch!("young");
        let (send, stalls) = mpsc::channel();
        let _watchdog = Watchdog::options(Duration::MAX).on_stall(move |_| _ = send.send(())).start().unwrap();
        assert_eq!(stalls.recv_timeout(5 * DEADLINE), Err(mpsc::RecvTimeoutError::Timeout));
        assert!(Watchdog::start(Duration::ZERO).unwrap_err().to_string().contains("more than zero"));
    });
}

#[cfg(unix)]
#[test]
fn a_process_that_was_stopped_is_not_reported() {
    alone(|| {
        let (send, stalls) = mpsc::channel();
        let on_stall = move |stall: &Stall| _ = send.send(stall.to_string());
        let _watchdog = Watchdog::options(Duration::from_millis(600)).on_stall(on_stall).start().unwrap();
        thread::sleep(Duration::from_millis(50));
        let request = watch!("request");
        let stop_and_continue = format!("kill -STOP {0}; sleep 1.2; kill -CONT {0}", std::process::id());
        assert!(std::process::Command::new("sh").args(["-c", &stop_and_continue]).status().unwrap().success());
        assert_eq!(stalls.recv_timeout(Duration::from_millis(100)), Err(mpsc::RecvTimeoutError::Timeout));
        // It is still a stall once it has run for that long.
        assert!(stalls.recv().unwrap().contains("request"));
        drop(request);
    });
}

#[test]
fn a_stall_behind_a_steady_leak_is_reported() {
    alone(|| {
        let (_watchdog, stalls) = watchdog();
        thread::spawn(|| {
            for id in 0.. {
                std::mem::forget(watch!(format_args!("leaked {id}")));
                thread::sleep(DEADLINE / 10);
            }
        });
        stalls.recv().unwrap();
        let _stuck = watch!("stuck");
        let has_it_late =
            |stall: &Stall| stall.in_flight.activities.iter().any(|open| open.title == "stuck" && open.age >= DEADLINE);
        let stall = stalls.iter().find(has_it_late).unwrap();
        assert!(stall.to_string().contains("stuck [Miscellaneous]"), "{stall}");
    });
}

#[test]
fn like_activities_are_counted_together() {
    alone(|| {
        let long_text = "x".repeat(100_000);
        let _first = watch!("first", long_text);
        let _many: Vec<_> = (0..100_000).map(|id| watch!(format_args!("request {id}"))).collect();
        let _last = watch!("last");
        thread::sleep(DEADLINE);
        let report = first_stall().to_string();
        assert!(report.len() < 1000 && report.contains("100002 activities have"), "{report}");
        assert!(report.contains("and 99997 more like it\n") && report.contains("last [Misc"), "{report}");
    });
}
