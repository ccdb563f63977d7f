//! What sort of slowness a cause is, and whose. Times are in milliseconds.

use traceme::stats::{Analysis, Cause, CriticalPaths, Reason, Relation};

use crate::timeline::{MAIN, Timeline, assert_finds};

/// Twenty steps a second apart, of which two are odd. `fill` adds one's events, and returns its end.
fn twenty(kind: &str, fill: impl Fn(&mut Timeline, f64, bool) -> f64) -> Timeline {
    let mut timeline = Timeline::default();
    for number in 0..20 {
        let start = 1000.0 * (number + 1) as f64;
        let end = fill(&mut timeline, start, number == 7 || number == 13);
        timeline.step(kind, number, start, end);
    }
    timeline
}

fn first_cause(analysis: &Analysis) -> Cause {
    analysis.slow_groups()[0].example.causes[0].clone()
}

/// Four jobs of 15 ms on two workers, or in odd steps on one.
fn on_one_worker(is_other_traced: bool) -> Analysis {
    let timeline = twenty("query", |timeline, start, is_odd| {
        let workers = if is_odd { 1 } else { 2 };
        for job in 0..4 {
            let begun = start + 1.0 + 15.0 * (job / workers) as f64;
            timeline.job(start + 0.5, 1 + job % workers, "aggregate", (begun, begun + 14.99), "");
        }
        if is_odd && is_other_traced {
            timeline.job(start - 20.0, 2, "etl", (start - 10.0, start + 100.0), "");
        }
        let end = start + 1.0 + 60.0 / workers as f64;
        timeline.wait("join", start + 0.9, end);
        end
    });
    timeline.analysis()
}

#[test]
fn equal_jobs_on_fewer_workers_are_owed_to_what_had_the_other() {
    let analysis = on_one_worker(true);
    let cause = first_cause(&analysis);
    let culprit = cause.culprit.unwrap();
    assert_eq!((cause.reason, culprit.relation, &*culprit.name), (Reason::FewerWorkers, Relation::HeldBy, "etl"));
    assert_finds(
        &analysis,
        "A worker held by \"etl\" (inferred) slowed 2 \"query\" steps. The worst, \"query 7\", went from 31.0 ms to 61.0 ms \
         (\"aggregate\" waited).",
    );
}

#[test]
fn a_worker_that_untraced_work_had_is_missed_and_nobody_is_blamed() {
    let cause = first_cause(&on_one_worker(false));
    assert_eq!((cause.reason, &*cause.name, cause.culprit), (Reason::FewerWorkers, "aggregate", None));
}

/// Four tasks of two polls of 10 ms each share two workers. In odd steps, another step's task has one of those.
#[test]
fn tasks_that_last_longer_for_want_of_a_worker_are_not_split_unevenly() {
    let mut timeline = Timeline::default();
    for number in 0..20 {
        let start = 1000.0 * (number + 1) as f64;
        let workers = if number == 7 { 1 } else { 2 };
        let turn_start = |turn: usize| start + 1.0 + 10.0 * (turn / workers) as f64;
        let end = turn_start(7) + 10.0;
        let query = timeline.task("query", start, end + 0.2, &format!("_r=1,step_num={number}"));
        timeline.poll(MAIN, query, "query", start, start + 0.9);
        for part in 0..4 {
            let turns = [part, part + 4];
            let made = start + 0.1 * (part + 1) as f64;
            let task = timeline.inner_task(MAIN, "filter", made, turn_start(turns[1]) + 9.99, "");
            for turn in turns {
                timeline.poll(1 + turn % workers, task, "filter", turn_start(turn), turn_start(turn) + 9.99);
            }
            timeline.wake(1 + part % workers, task, turn_start(part) + 9.9);
        }
        timeline.wake(1 + 7 % workers, query, end - 0.02);
        timeline.poll(MAIN, query, "query", end + 0.1, end + 0.2);
        if workers == 1 {
            let report = timeline.task("report", start - 10.0, start + 100.0, "_r=1,step_num=0");
            timeline.poll(2, report, "report", start - 10.0, start + 100.0);
        }
    }
    let causes = timeline.analysis().slow_groups()[0].example.causes.clone();
    let [cause] = &causes[..] else { panic!("{causes:#?}") };
    assert_eq!(cause.reason, Reason::FewerWorkers);
    assert_eq!(cause.culprit.as_ref().unwrap().step.as_deref(), Some("report 0"));
}

/// Two jobs, with a millisecond for each row.
fn with_rows(odd_rows: [u32; 2]) -> Analysis {
    let timeline = twenty("query", |timeline, start, is_odd| {
        let rows = if is_odd { odd_rows } else { [30, 30] };
        for (worker, rows) in (1..).zip(rows) {
            let times = (start + 1.0, start + 1.0 + f64::from(rows));
            timeline.job(start + 0.5, worker, "aggregate", times, &format!("rows={rows}"));
        }
        let end = start + 1.0 + f64::from(rows[1]);
        timeline.wait("join", start + 0.9, end);
        end
    });
    timeline.analysis()
}

#[test]
fn the_same_work_split_unevenly_is_skew_and_shows_the_slow_job_s_arguments() {
    let analysis = with_rows([2, 58]);
    assert_eq!(first_cause(&analysis).reason, Reason::Skew);
    assert_finds(
        &analysis,
        "An uneven split of \"aggregate\" among parallel jobs (inferred) slowed 2 \"query\" steps. The worst, \"query 7\", went \
         from 31.0 ms to 59.0 ms (the slow job has rows=58).",
    );
}

/// As `with_rows`, but each job adds its rows to a sum, and has a scope inside it. `stats` gives both of theirs.
fn with_sums(odd_rows: [u32; 2], stats: fn(String, String) -> [String; 2]) -> Analysis {
    let timeline = twenty("query", |timeline, start, is_odd| {
        let rows = if is_odd { odd_rows } else { [30, 30] };
        for (worker, rows) in (1..).zip(rows) {
            let end = start + 1.0 + f64::from(rows);
            let [outer, inner] = stats(format!("partition={worker}"), format!("_sums=1,rows={rows}"));
            timeline.job(start + 0.5, worker, "partition", (start + 1.0, end), &outer);
            timeline.scope(worker, "aggregate", start + 1.01, end - 0.01, &inner);
        }
        let end = start + 1.0 + f64::from(rows[1]);
        timeline.wait("join", start + 0.9, end);
        end
    });
    timeline.analysis()
}

#[test]
fn skew_shows_the_slow_job_s_sums_beside_its_arguments_whichever_scope_has_them() {
    let layouts: [fn(String, String) -> [String; 2]; 3] = [
        |argument, sum| [argument, sum],
        |argument, sum| [sum, argument],
        |argument, sum| [String::new(), format!("{argument},{sum}")],
    ];
    for stats in layouts {
        let cause = first_cause(&with_sums([2, 58], stats));
        let args = Vec::from_iter(cause.args.iter().map(|(key, value)| format!("{key}={value}")));
        assert_eq!((cause.reason, args.join(" ")), (Reason::Skew, "partition=2 rows=58".into()));
    }
}

#[test]
fn the_sums_of_a_step_s_jobs_are_its_size() {
    let analysis = with_sums([60, 60], |argument, sum| [argument, sum]);
    let input = analysis.slow_groups()[0].example.larger_input.clone().unwrap();
    assert_eq!([input.key, input.value, input.median_value], ["rows", "120", "60"]);
}

#[test]
fn one_job_with_more_work_and_none_with_less_is_no_skew() {
    assert_eq!(first_cause(&with_rows([30, 58])).reason, Reason::Longer);
}

/// Two calls of 1 ms, or in odd steps so many of this length.
fn with_calls(count: u32, length: f64) -> Timeline {
    twenty("request", |timeline, start, is_odd| {
        let (count, length) = if is_odd { (count, length) } else { (2, 1.0) };
        for call in 0..count {
            let begun = start + 1.0 + length * f64::from(call);
            timeline.wait("load_item", begun, begun + length - 0.001);
        }
        start + 1.0 + length * f64::from(count)
    })
}

#[test]
fn more_calls_that_are_as_quick_as_ever_are_counted() {
    let analysis = with_calls(40, 1.0).analysis();
    assert_eq!(first_cause(&analysis).reason, Reason::MoreCalls);
    assert_finds(
        &analysis,
        "More calls of \"load_item\" slowed 2 \"request\" steps. The worst, \"request 7\", went from 3.00 ms to 41.0 ms \
         (40 calls against 2).",
    );
}

#[test]
fn a_few_more_calls_that_are_far_slower_are_longer() {
    let cause = first_cause(&with_calls(3, 20.0).analysis());
    assert_eq!((cause.reason, cause.calls.unwrap().count), (Reason::Longer, 3));
}

#[test]
fn a_printed_path_folds_its_repeats() {
    let profile = with_calls(40, 1.0).profile();
    let table = CriticalPaths::of(&profile).steps().nth(7).unwrap().to_string();
    let rows: Vec<_> =
        table.lines().skip(2).map(|row| row.split_whitespace().skip(2).take(6).collect::<Vec<_>>()).collect();
    assert_eq!(
        rows,
        [["1.04", "ms", "2.5%", "41", "run", "request"], ["40.0", "ms", "97.5%", "40", "wait", "load_item"]]
    );
}

#[test]
fn a_printed_path_fits_a_screen() {
    let mut timeline = Timeline::default();
    timeline.step("train", 0, 0.0, 100.0);
    for op in 0..100 {
        timeline.scope(MAIN, &format!("op{op}"), f64::from(op), f64::from(op + 1), "");
    }
    let table = CriticalPaths::of(&timeline.profile()).steps().next().unwrap().to_string();
    assert_eq!((table.lines().count(), table.lines().last()), (21, Some("and 82 shorter segments, 82.0 ms in all")));
}

#[test]
fn a_retry_shows_its_calls_and_its_warnings() {
    let timeline = twenty("request", |timeline, start, is_odd| {
        let failures = if is_odd { 2 } else { 0 };
        for attempt in 0..=failures {
            let begun = start + 1.0 + 50.0 * f64::from(attempt);
            timeline.wait("fetch", begun + 0.1, begun + 1.0);
            let level = if attempt < failures { "WARN" } else { "INFO" };
            timeline.scope(MAIN, "event", begun + 1.5, begun + 1.5, &format!("level={level},message='{level} again'"));
        }
        let end = start + 3.0 + 50.0 * f64::from(failures);
        timeline.wait("get_price", start + 1.0, end);
        end
    });
    assert_finds(
        &timeline.analysis(),
        "More time waiting in \"get_price\" slowed 2 \"request\" steps. The worst, \"request 7\", went from 3.00 ms to \
         103 ms. It made 3 calls of \"fetch\" against 1, and logged WARN \"WARN again\" 2 times.",
    );
}

#[test]
fn an_excess_over_hundreds_of_small_scopes_goes_to_the_innermost_that_holds_most() {
    let timeline = twenty("train", |timeline, start, is_odd| {
        let extra = if is_odd { 405.0 } else { 0.0 };
        timeline.scope(MAIN, "update", start + 1.0, start + 12.0 + extra, "");
        if is_odd {
            timeline.scope(MAIN, "cache_miss", start + 2.0, start + 365.0, "");
            for pass in 0..360 {
                let begun = start + 3.0 + f64::from(pass);
                timeline.scope(MAIN, &format!("pass{}", pass % 12), begun, begun + 0.99, "");
            }
        }
        start + 13.0 + extra
    });
    let cause = first_cause(&timeline.analysis());
    assert_eq!((&*cause.name, cause.is_spread, cause.excess.ns()), ("cache_miss", true, 363_000_000));
}

#[test]
fn an_op_that_only_came_onto_the_path_is_no_cause() {
    let timeline = twenty("query", |timeline, start, is_odd| {
        let loaded = start + if is_odd { 22.0 } else { 3.0 };
        timeline.job(start + 0.5, 1, "branch", (start + 1.0, loaded + 25.0), "");
        timeline.scope(1, "load", start + 1.1, loaded, "");
        timeline.scope(1, "sort", loaded, loaded + 24.9, "");
        timeline.job(start + 0.5, 2, "scan", (start + 1.0, start + 32.0), "");
        let end = (loaded + 25.0).max(start + 32.0);
        timeline.wait("join", start + 0.9, end);
        end
    });
    let causes = &timeline.analysis().slow_groups()[0].example.causes;
    assert_eq!(causes.iter().map(|cause| &*cause.name).collect::<Vec<_>>(), ["load"]);
}

/// A step that holds a lock from `taken` until its end, in `op`. It wakes the `next` holder.
fn holder(
    timeline: &mut Timeline,
    number: usize,
    (start, taken, end): (f64, f64, f64),
    op: &str,
    next: Option<usize>,
) -> usize {
    let thread = 1 + number % 20;
    let task = timeline.task("request", start, end, &format!("_r=1,step_num={number}"));
    if taken > start {
        timeline.poll(thread, task, "request", start, start + 0.01);
    }
    timeline.poll(thread, task, "request", taken, end);
    timeline.scope(thread, op, taken + 0.01, end - 0.02, "");
    if let Some(next) = next {
        timeline.wake(thread, next, end - 0.01);
    }
    task
}

#[test]
fn steps_that_waited_for_a_slow_op_do_not_outrank_the_step_that_it_was_in() {
    let mut timeline = Timeline::default();
    for number in 0..20 {
        let start = 10.0 * number as f64;
        holder(&mut timeline, number, (start, start, start + 2.0), "update", None);
    }
    let mut next = None;
    for place in (1..6).rev() {
        let taken = 1030.0 + 2.0 * place as f64;
        next = Some(holder(&mut timeline, 20 + place, (1000.0 + place as f64, taken, taken + 2.0), "update", next));
    }
    holder(&mut timeline, 20, (1000.0, 1000.0, 1032.0), "flush", next);

    let analysis = timeline.analysis();
    let groups = analysis.slow_groups();
    assert_eq!((&*groups[0].example.step, &*groups[0].example.causes[0].name), ("request 20", "flush"));
    let culprit = groups[1].example.causes[0].culprit.as_ref().unwrap();
    assert_eq!((groups[1].count, &*culprit.name, culprit.within.as_deref()), (5, "flush", Some("request")));
    assert!(groups[1].excess > groups[0].excess);
    assert_finds(
        &analysis,
        "More time in \"flush\" slowed step \"request 20\" from 2.00 ms to 32.0 ms. It also spent 1.97 ms less elsewhere. \
         The same cause held up another 5 \"request\" steps.",
    );
}

/// Requests that wait for tasks which are in no step. Each is on a thread of its own, and runs `scan` for so long.
fn with_spawned(usual: &[&[f64]], odd: &[&[f64]]) -> Cause {
    let mut timeline = Timeline::default();
    for number in 0..20 {
        let start = 1000.0 * f64::from(number);
        let tasks = if number == 7 { odd } else { usual };
        let last_end = start + 1.0 + tasks[tasks.len() - 1].iter().sum::<f64>();
        let request = timeline.task("request", start, last_end + 0.2, &format!("_r=1,step_num={number}"));
        timeline.poll(MAIN, request, "request", start, start + 0.1);
        for (thread, calls) in (1..).zip(tasks) {
            let mut at = start + 1.0;
            for length in *calls {
                timeline.scope(thread, "scan", at, at + length - 0.01, &format!("rows={length}"));
                at += length;
            }
            let spawned = timeline.task("spawned", start + 0.9, at + 0.05, "");
            timeline.poll(thread, spawned, "spawned", start + 0.9, at + 0.05);
            timeline.wake(thread, request, at);
            timeline.poll(MAIN, request, "request", at + 0.1, at + 0.2);
        }
    }
    first_cause(&timeline.analysis())
}

#[test]
fn the_calls_of_a_task_in_no_step_are_counted_on_the_path() {
    let more = with_spawned(&[&[1.0; 2]], &[&[1.0; 40]]);
    assert_eq!((more.reason, more.calls.unwrap().count, &*more.culprit.unwrap().name), (Reason::MoreCalls, 40, "scan"));
    assert_eq!(with_spawned(&[&[29.0], &[31.0]], &[&[2.0], &[58.0]]).reason, Reason::Skew);
    assert_eq!(with_spawned(&[&[29.0], &[31.0]], &[&[29.0], &[58.0]]).reason, Reason::Longer);
}

/// One poll of `aggregate`, which drains eight items of `filter`, and a request that is ready at this time.
fn draining(ready: f64) -> Vec<String> {
    let mut timeline = Timeline::default();
    let aggregate = timeline.task("aggregate", 1.0, 99.0, "");
    timeline.poll(1, aggregate, "aggregate", 1.0, 99.0);
    let filter = timeline.inner_task(1, "filter", 1.5, 98.0, "");
    for item in 0..8 {
        let start = 2.0 + 12.0 * f64::from(item);
        timeline.poll(1, filter, "filter", start, start + 11.99);
    }
    let request = timeline.task("request", 0.0, 201.0, "_r=1");
    let resumed = ready.max(99.0) + 0.01;
    timeline.poll(1, request, "request", 0.0, 0.1);
    timeline.wake(MAIN, request, ready);
    timeline.poll(1, request, "request", resumed, 201.0);
    timeline.analysis().findings().into_iter().filter(|finding| finding.starts_with("A poll of")).collect()
}

#[test]
fn a_long_poll_names_its_innermost_op_and_is_a_finding_only_where_it_delayed_something() {
    let [finding] = &draining(1.0)[..] else { panic!("{:?}", draining(1.0)) };
    assert!(
        finding.starts_with("A poll of \"aggregate\" held its worker for 98.0 ms, mostly in \"filter\""),
        "{finding}"
    );
    assert_eq!(draining(200.0), [""; 0]);
}

#[test]
fn where_every_step_is_slow_the_op_that_had_the_worker_leads_the_ranking() {
    let mut timeline = Timeline::default();
    let mut at = 0.0;
    for number in 0..4 {
        let request = timeline.task("request", 0.0, at + 10.0, &format!("_r=1,step_num={number}"));
        timeline.poll(1, request, "request", at, at + 10.0);
        timeline.scope(1, "render", at + 0.5, at + 9.5, "");
        at += 10.0;
    }
    let ops = timeline.analysis().ops();
    assert_eq!([&ops[0].name, &ops[1].name], ["render", "request"]);
    assert!(ops[1].on_path() > ops[0].on_path() && ops[0].holding == ops[1].behind, "{ops:#?}");
    assert_eq!((ops[0].owed() + ops[1].owed()).ns(), 100_000_000);
}
