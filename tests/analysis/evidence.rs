//! Paths that follow what was recorded, and what is inferred where nothing could be.

use traceme::Profile;
use traceme::stats::{CriticalPaths, Evidence, Segment};

use crate::literal::grouped;
use crate::wakes::{MS, begin, nested_task, poll, task, wake};

/// Marks a trace as one in which each wake names the innermost task.
pub const TASK_WAKERS: &str = "#/host:CPU{_task_wakers=1} ";

/// The segment of the step's path that is longest, as `kind name milliseconds <culprit> evidence`.
pub fn longest(profile: &Profile, step: &str) -> String {
    let paths = CriticalPaths::of(profile);
    let path = paths.steps().find(|path| path.step().name() == step).unwrap();
    let Segment { kind, name, duration, culprit, evidence, .. } =
        path.segments().max_by_key(|segment| segment.duration).unwrap();
    let culprit = culprit.map(|culprit| format!(" <{}>", culprit.name)).unwrap_or_default();
    let milliseconds = (duration.ns() as f64 / MS as f64).round();
    format!("{kind} {name} {milliseconds}{culprit} {evidence:?}")
}

pub fn instrumented(task: String) -> String {
    task.replace("{_a=1", "{_instrumented=1,_a=1")
}

fn cancelled(task: String) -> String {
    task.replace("{_a=1", "{_cancelled=1,_a=1")
}

/// `fetch` and `query` both complete in a poll at 40 ms, after one wake.
fn join(mark: &str, last_woken: usize) -> Profile {
    let turn = |time: i64| {
        poll(1, "request", time, time + 90)
            + &poll(2, "fetch", time + 10, time + 20)
            + &poll(3, "query", time + 40, time + 50)
    };
    let end = 40 * MS;
    let tasks = task(1, "request", Some(1), 0, end + 90) + &nested_task(2, "fetch", 5, end + 20);
    let tasks = tasks + &nested_task(3, "query", 30, end + 60);
    let first = turn(0) + &begin(2, 5) + &begin(3, 30);
    grouped(&format!("{mark}{tasks} {first} {} {}", wake(last_woken, end - 10), turn(end)))
}

#[test]
fn in_a_join_the_path_waits_in_the_part_that_was_woken() {
    assert_eq!(longest(&join(TASK_WAKERS, 2), "request 1"), "wait fetch 40 Recorded");
    assert_eq!(longest(&join(TASK_WAKERS, 3), "request 1"), "wait query 40 Recorded");
}

#[test]
fn a_trace_whose_wakes_name_only_the_outermost_task_is_explained_as_inferred() {
    assert_eq!(longest(&join("", 1), "request 1"), "wait query 40 Inferred");
}

/// Each request polls `rival`, and is woken after `wait` by a timer of its own. Those with `is_won` complete the rival.
/// A timeout polls it once more before dropping it, and a `select!` need not.
fn races(requests: &[(i64, bool)], is_timeout: bool) -> Profile {
    let mut tasks = String::new();
    let mut thread = String::new();
    for (number, (wait, is_won)) in requests.iter().copied().enumerate() {
        let (root, rival) = (2 * number + 1, 2 * number + 2);
        let start = number as i64 * 100 * MS;
        let end = start + wait;
        tasks += &task(root, "request", Some(number), start, end + 50);
        let inner = nested_task(rival, "rival", start + 5, end + 20);
        tasks += &if is_won { inner } else { cancelled(inner) };
        thread += &(poll(root, "request", start, start + 50) + &begin(rival, start + 5));
        thread += &poll(rival, "rival", start + 10, start + 20);
        thread += &wake(if is_won { rival } else { root }, end - 10);
        thread += &poll(root, "request", end, end + 50);
        if is_won || is_timeout {
            thread += &poll(rival, "rival", end + 10, end + 20);
        }
    }
    grouped(&format!("{TASK_WAKERS}{tasks} {thread}"))
}

#[test]
fn a_call_that_timed_out_is_waited_for_and_a_signal_that_never_comes_is_not() {
    let timeouts = races(&[(2 * MS, true), (2 * MS, true), (30 * MS, false)], true);
    assert_eq!(longest(&timeouts, "request 2"), "wait rival 30 Inferred");
    let outage = races(&[(30 * MS, false); 3], true);
    assert_eq!(longest(&outage, "request 2"), "wait rival 30 Inferred");
    let shutdown = races(&[(2 * MS, false), (2 * MS, false), (30 * MS, false)], false);
    assert_eq!(longest(&shutdown, "request 2"), "wait request 30 Recorded");
}

/// Instrumented futures that run one at a time on one thread. Each poll takes a microsecond.
#[derive(Default)]
struct Futures {
    tasks: String,
    thread: String,
    count: usize,
}

impl Futures {
    /// An outermost future with polls at these times, in microseconds. In each but the last it awaits the call of that
    /// name, which completes in the next.
    fn add(&mut self, name: &str, step: Option<usize>, polls: &[(i64, &str)]) -> &mut Self {
        self.count += 1;
        let outer = self.count;
        let times: Vec<i64> = polls.iter().map(|(time, _)| 1000 * time).collect();
        let end = times[times.len() - 1] + 900;
        self.tasks += &instrumented(task(outer, name, step, times[0], end + 20));
        for time in &times {
            self.thread += &poll(outer, name, *time, time + 900);
        }
        self.thread += &poll(outer, name, end + 10, end + 20);
        for ((_, call), pair) in polls.iter().zip(times.windows(2)) {
            self.count += 1;
            let id = self.count;
            self.tasks += &instrumented(nested_task(id, call, pair[0] + 500, pair[1] + 300));
            self.thread += &(begin(id, pair[0] + 500) + &poll(id, call, pair[0] + 600, pair[0] + 700));
            self.thread +=
                &(poll(id, call, pair[1] + 100, pair[1] + 200) + &poll(id, call, pair[1] + 250, pair[1] + 300));
        }
        self
    }

    fn profile(&self) -> Profile {
        grouped(&format!("{TASK_WAKERS}{} {}", self.tasks, self.thread))
    }
}

#[test]
fn under_tracing_alone_a_background_task_that_holds_a_lock_is_named() {
    let mut futures = Futures::default();
    futures.add("refresh", None, &[(0, "reload"), (30_000, "pause"), (90_000, "")]);
    futures.add("request", Some(1), &[(1000, "lock"), (30_005, "")]);
    assert_eq!(longest(&futures.profile(), "request 1"), "wait reload 29 <refresh> Inferred");
}

#[test]
fn under_tracing_alone_a_slow_reader_is_named_and_not_the_writer_behind_it() {
    let mut futures = Futures::default();
    futures.add("reader", None, &[(0, "scan"), (30_000, "")]);
    futures.add("writer", None, &[(500, "write_lock"), (30_005, "update"), (31_000, "")]);
    futures.add("request", Some(1), &[(1000, "read_lock"), (31_005, "")]);
    assert_eq!(longest(&futures.profile(), "request 1"), "wait scan 29 <reader> Inferred");
}

#[test]
fn under_tracing_alone_a_full_channel_leads_to_where_its_consumer_is_stuck() {
    let mut futures = Futures::default();
    futures.add("consumer", None, &[(0, "flush"), (30_000, "flush"), (31_000, "")]);
    futures.add("request", Some(1), &[(1000, "send"), (30_005, "")]);
    assert_eq!(longest(&futures.profile(), "request 1"), "wait flush 29 <consumer> Inferred");
}

#[test]
fn under_tracing_alone_a_ticker_that_ran_just_before_a_timer_is_not_its_cause() {
    let mut futures = Futures::default();
    let ticks: Vec<_> = (0..40).map(|tick| (1000 * tick, "tick")).collect();
    futures.add("ticker", None, &ticks);
    futures.add("request", Some(1), &[(1500, "query"), (31_005, "")]);
    assert_eq!(longest(&futures.profile(), "request 1"), "wait query 30 Inferred");
}

#[test]
fn a_node_that_starts_on_an_idle_thread_follows_the_op_that_had_just_ended() {
    // The first worker either stops after its op, or goes on to another.
    for first in [
        "EP[1000,62020]{C(2,1)} MaxPoolGrad[1000,62000]",
        "EP[1000,70000]{C(2,1)} MaxPoolGrad[1000,62000] Mul[63020,7000]",
    ] {
        let profile = grouped(&format!(
            "FunctionRun[0,500]{{_r=1,P(2,1)}} / {first} / EP[63050,24950]{{C(2,1)}} Conv2D[63050,24950]"
        ));
        let paths = CriticalPaths::of(&profile);
        let long = paths.steps().next().unwrap().segments().filter(|segment| segment.duration.ns() > 1000);
        let long: Vec<_> = long.map(|segment| (segment.name, segment.duration.ns(), segment.evidence)).collect();
        assert_eq!(long, [("MaxPoolGrad", 62_000, Evidence::Inferred), ("Conv2D", 24_950, Evidence::Inferred)]);
    }
}

#[test]
fn a_timer_that_wakes_spawned_consumers_is_waited_for_in_the_task_that_set_it() {
    let end = 30 * MS;
    let spawned = |id: usize, start: i64, end: i64| {
        format!("consumer[{start},{}]{{_a=1,P(100,{id}),C(15,{id})}} / ", end - start)
    };
    let trace = [
        TASK_WAKERS.into(),
        task(1, "query", Some(1), 0, end + 500),
        nested_task(2, "scan", 30, end + 60),
        spawned(3, 200, end + 250),
        spawned(4, 300, end + 350),
        poll(1, "query", 0, 100)
            + "Record[10,0]{P(15,3)} Record[20,0]{P(15,4)} "
            + &begin(2, 30)
            + &poll(2, "scan", 40, 50),
        poll(3, "consumer", 200, 250) + &poll(4, "consumer", 300, 350) + &wake(2, end - 10),
        poll(1, "query", end, end + 100)
            + &poll(2, "scan", end + 10, end + 60)
            + &wake(3, end + 20)
            + &wake(4, end + 30),
        poll(3, "consumer", end + 200, end + 250) + &wake(1, end + 260) + &poll(4, "consumer", end + 300, end + 350),
        poll(1, "query", end + 400, end + 500),
    ];
    assert_eq!(longest(&grouped(&trace.concat()), "query 1"), "wait scan 30 Recorded");
}

#[test]
fn under_tracing_alone_a_select_waits_in_the_branch_that_won_in_whichever_order_they_are_polled() {
    let end = 30 * MS;
    let query = poll(2, "query", end + 30, end + 40) + &poll(2, "query", end + 45, end + 50);
    for before_it in [String::new(), poll(3, "shutdown", end + 10, end + 20)] {
        let trace = [
            TASK_WAKERS.into(),
            instrumented(task(1, "request", Some(1), 0, end + 120)),
            instrumented(nested_task(2, "query", 5, end + 50) + &nested_task(3, "shutdown", 30, end + 70)),
            poll(1, "request", 0, 100) + &begin(2, 5) + &poll(2, "query", 10, 20),
            begin(3, 30) + &poll(3, "shutdown", 40, 50),
            poll(1, "request", end, end + 100) + &before_it + &query + &poll(3, "shutdown", end + 60, end + 70),
            poll(1, "request", end + 110, end + 120),
        ];
        assert_eq!(longest(&grouped(&trace.concat()), "request 1"), "wait query 30 Inferred");
    }
}

#[test]
fn a_deferred_wake_after_a_yield_is_held_by_the_polls_that_had_the_worker() {
    let mut trace = TASK_WAKERS.to_string()
        + &task(1, "request", Some(1), 0, 31 * MS)
        + &cancelled(task(2, "crunch", None, 200, 40 * MS));
    trace += &poll(1, "request", 0, 100);
    for turn in 0..10 {
        let start = 200 + turn * (3 * MS + 10);
        trace += &(poll(2, "crunch", start, start + 3 * MS) + &wake(2, start + 3 * MS - 5));
    }
    trace += &(wake(1, 30 * MS + 400) + &poll(1, "request", 30 * MS + 500, 31 * MS));
    assert_eq!(longest(&grouped(&trace), "request 1"), "wait request 30 <crunch> Inferred");
}
