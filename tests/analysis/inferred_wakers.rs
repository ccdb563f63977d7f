//! Waits whose end the trace does not explain: work with no link, tickers, and futures that only `tracing` instruments.

use traceme::stats::{Analysis, HostAnalysis, Situation};

use crate::evidence::{TASK_WAKERS, instrumented, longest};
use crate::literal::grouped;
use crate::wakes::{MS, begin, nested_task, poll, task, wake};

const END: i64 = 30 * MS;

fn longest_in(parts: &[String]) -> String {
    longest(&grouped(&format!("{TASK_WAKERS}{}", parts.concat())), "request 1")
}

fn scope(name: &str, start: i64, end: i64) -> String {
    format!("{name}[{start},{}] ", end - start)
}

/// A step whose last poll begins at `END`.
fn request() -> String {
    task(1, "request", Some(1), 0, END + 100)
}

fn first_poll() -> String {
    poll(1, "request", 0, 100)
}

fn last_poll() -> String {
    poll(1, "request", END, END + 100)
}

/// The entry in which `tracing` drops the step's future.
fn last_poll_and_drop() -> String {
    poll(1, "request", END, END + 80) + &poll(1, "request", END + 90, END + 100)
}

/// The step is woken from outside, and polled, every 4 ms.
fn ticks() -> String {
    (1..8).map(|tick| wake(1, 4 * MS * tick - 10) + &poll(1, "request", 4 * MS * tick, 4 * MS * tick + 100)).collect()
}

#[test]
fn a_blocking_job_with_no_link_is_followed() {
    let job = format!("/ {}", scope("compress", 200, END - 50));
    let native = [request(), first_poll(), last_poll(), job.clone(), wake(1, END - 40)];
    assert_eq!(longest_in(&native), "run compress 30 <compress> Inferred");
    let tracing = [instrumented(request()), first_poll(), last_poll_and_drop(), job];
    assert_eq!(longest_in(&tracing), "run compress 30 <compress> Inferred");
}

#[test]
fn a_job_that_was_running_before_the_step_began_is_not_taken_for_its_own() {
    let tasks = task(1, "request", Some(1), MS, END + 100);
    let job = format!("/ {}", scope("compress", 0, END - 50));
    let trace = [tasks, poll(1, "request", MS, MS + 100), last_poll(), job, wake(1, END - 40)];
    assert!(!longest_in(&trace).starts_with("run compress"));
}

#[test]
fn the_calls_of_an_untraced_block_are_followed_one_to_another() {
    let fetched = END - MS;
    let trace = [
        request() + &task(2, "fetch", None, 200, fetched),
        first_poll() + &poll(2, "fetch", 200, 300),
        wake(2, fetched - 200) + &poll(2, "fetch", fetched - 100, fetched),
        scope("parse", fetched + 10, END - 50) + &wake(1, END - 40) + &last_poll(),
    ];
    assert_eq!(longest_in(&trace), "wait fetch 29 <fetch> Inferred");
}

#[test]
fn a_call_outside_any_task_holds_up_a_timer() {
    let trace = [request(), first_poll(), scope("hash", 200, END - 50), wake(1, END - 40), last_poll()];
    assert_eq!(longest_in(&trace), "wait request 30 <hash> Inferred");
}

#[test]
fn a_waker_is_followed_back_through_the_ticks_of_the_task_that_it_woke() {
    let trace = [
        request() + &task(2, "actor", None, 200, END - 50),
        first_poll() + &poll(2, "actor", 200, 300) + &ticks(),
        wake(2, END - 200) + &poll(2, "actor", END - 100, END - 50) + &wake(1, END - 70) + &last_poll(),
    ];
    assert_eq!(longest_in(&trace), "wait actor 30 <actor> Recorded");
}

#[test]
fn a_step_that_only_ticks_is_stuck() {
    let mut tasks = String::new();
    let mut thread = String::new();
    for number in 2..6 {
        let start = number as i64 * MS;
        tasks += &task(number, "request", Some(number), start, start + MS / 2);
        thread += &poll(number, "request", start, start + MS / 2);
    }
    tasks += &task(1, "request", Some(6), 10 * MS, 100 * MS).replace("{_a=1", "{_unfinished=1,_a=1");
    thread += &poll(1, "request", 10 * MS, 10 * MS + 100);
    for time in (12..100).step_by(2).map(|time| time * MS) {
        thread += &(wake(1, time - 10) + &poll(1, "request", time, time + 100));
    }
    let profile = grouped(&format!("{TASK_WAKERS}{tasks}{thread}"));
    assert_eq!(Analysis::new(vec![HostAnalysis::of("host", &profile)]).situation(), Situation::Stuck);
}

#[test]
fn a_task_that_is_woken_while_it_runs_waits_for_its_own_work() {
    let trace = [
        request() + &nested_task(2, "ping", 5, END + 20),
        poll(1, "request", 0, END - 50) + &begin(2, 5) + &poll(2, "ping", 10, 20) + &scope("hash", 30, END - 60),
        format!("/ {}", wake(2, 3 * MS)) + &last_poll() + &poll(2, "ping", END + 10, END + 20),
    ];
    assert_eq!(longest_in(&trace), "run hash 30 Recorded");
}

#[test]
fn what_a_task_spawns_waits_for_the_rest_of_its_turn() {
    let busy = END - 2 * MS;
    let trace = [
        request() + &nested_task(2, "call", 5, END + 20) + &task(3, "answer", None, busy + 100, END - 50),
        poll(1, "request", 0, busy) + &begin(2, 5) + &poll(2, "call", 10, 20) + &scope("hash", 30, busy - 10),
        poll(3, "answer", busy + 100, busy + 200) + &wake(3, END - 200) + &poll(3, "answer", END - 100, END - 50),
        wake(2, END - 40) + &last_poll() + &poll(2, "call", END + 10, END + 20),
    ];
    assert_eq!(longest_in(&trace), "run hash 28 Inferred");
}

#[test]
fn under_tracing_alone_a_waker_may_end_just_after_the_poll_that_it_caused() {
    let trace = [
        instrumented(request() + &task(2, "refresh", None, 200, END + 300)),
        first_poll() + &last_poll_and_drop(),
        format!("/ {}", poll(2, "refresh", 200, END + 200)) + &poll(2, "refresh", END + 250, END + 300),
    ];
    assert_eq!(longest_in(&trace), "run refresh 30 <refresh> Inferred");
}

#[test]
fn under_tracing_alone_a_future_that_is_polled_twice_in_a_turn_is_still_waited_for() {
    let tick = END - MS;
    let trace = [
        instrumented(request() + &nested_task(2, "fetch", 5, END + 40)),
        first_poll() + &begin(2, 5) + &poll(2, "fetch", 10, 20),
        poll(1, "request", tick, tick + 100) + &poll(2, "fetch", tick + 10, tick + 20),
        poll(2, "fetch", tick + 30, tick + 40) + &last_poll_and_drop(),
        poll(2, "fetch", END + 10, END + 20) + &poll(2, "fetch", END + 30, END + 40),
    ];
    assert_eq!(longest_in(&trace), "wait fetch 29 Inferred");
}

#[test]
fn under_tracing_alone_a_job_in_the_steps_span_beats_a_signal_that_is_polled_first() {
    let trace = [
        instrumented(request() + &nested_task(2, "shutdown", 5, END + 40)),
        first_poll() + &begin(2, 5) + &poll(2, "shutdown", 10, 20) + &last_poll_and_drop(),
        poll(2, "shutdown", END + 10, END + 20) + &poll(2, "shutdown", END + 30, END + 40),
        format!("/ {}", poll(1, "request", 200, END - 50)) + &scope("write", 300, END - 60),
    ];
    assert!(longest_in(&trace).starts_with("run write 30 "));
}

#[test]
fn under_tracing_alone_a_result_that_lay_in_a_buffer_was_not_waited_for() {
    let turn = END - 1000;
    let trace = [
        instrumented(request() + &nested_task(2, "buffered", 5, END + 40) + &nested_task(3, "body", 30, turn + 40)),
        first_poll() + &begin(2, 5) + &poll(2, "buffered", 10, 20) + &begin(3, 30) + &poll(3, "body", 40, 50),
        poll(1, "request", turn, turn + 100) + &poll(3, "body", turn + 10, turn + 20),
        poll(3, "body", turn + 30, turn + 40) + &last_poll_and_drop(),
        poll(2, "buffered", END + 10, END + 20) + &poll(2, "buffered", END + 30, END + 40),
    ];
    assert_eq!(longest_in(&trace), "wait body 30 Inferred");
}
