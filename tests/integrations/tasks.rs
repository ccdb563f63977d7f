//! `trace_task!`, on no runtime.

use std::future::pending;
use std::thread::sleep;
use std::time::Duration;

use traceme::stats::Time;
use traceme::{Link, Profile, Value, trace_add, trace_me, trace_step, trace_task};

use crate::child::alone;
use crate::polling::{finish, pause, poll};
use crate::row;
use crate::support::{capture, isolated, named, number, on_thread, only, step_name};

#[test]
fn a_task_has_wall_busy_and_self_time() {
    let work = |ms| sleep(Duration::from_millis(ms));
    let profile = isolated(|| {
        let mut task = Box::pin(trace_task!("task").wrap(async move {
            work(1);
            pause().await;
            trace_me!("child");
            work(9);
        }));
        assert!(poll(task.as_mut()).is_pending());
        work(50);
        assert!(poll(task.as_mut()).is_ready());
    });
    let task = row(&profile, "task");
    let child = row(&profile, "child");
    assert_eq!([task.count, task.polls, task.cancelled], [1, 2, 0]);
    assert_eq!(task.busy.ps(), task.self_time.ps() + child.total.ps());
    // A sleep may last longer, but never less; the margin is for the clock's calibration.
    let is_at_least = |time: i128, ms: i128| time > ms * 950_000_000;
    assert!(is_at_least(task.self_time.ps(), 1), "{task:?}");
    assert!(is_at_least(child.total.ps(), 9), "{child:?}");
    assert!(is_at_least(task.total.ps() - task.busy.ps(), 50), "{task:?}");
}

#[test]
fn each_poll_is_on_the_thread_that_ran_it_and_in_the_task_s_step() {
    alone(|| {
        let profile = capture(|| {
            trace_step!("owner", 1);
            let mut task = trace_task!(format!("get {}", "/a"), tries = 1);
            task.arg("tries", 2);
            let mut task = Box::pin(task.wrap(pause()));
            assert!(poll(task.as_mut()).is_pending());
            on_thread("other", move || {
                trace_step!("bystander", 2);
                finish(task);
            });
        });
        let mut bytes = tempfile::NamedTempFile::new().unwrap();
        profile.write_to(&mut bytes).unwrap();
        for profile in [Profile::load(bytes.path()).unwrap(), profile] {
            let mut threads: Vec<_> = named(&profile, "get /a").map(|event| event.thread()).collect();
            threads.sort_unstable();
            assert_eq!(threads, ["other", "spans 1", "test"]);
            assert!(named(&profile, "get /a").all(|event| step_name(event) == Some("owner 1")));
            let task = named(&profile, "get /a").find(|event| event.is_async()).unwrap();
            assert!(task.args().eq([("tries", Value::Int(2))]));
            assert_eq!(row(&profile, "get /a").polls, 2);
        }
    });
}

#[test]
fn a_task_dropped_before_it_completes_is_cancelled_and_so_are_those_it_awaits() {
    let profile = isolated(|| {
        finish(trace_task!("completed").wrap(pause()));
        drop(trace_task!("never polled").wrap(pause()));
        let outer = trace_task!("outer").wrap(async { trace_task!("inner").wrap(pending::<()>()).await });
        assert!(poll(Box::pin(outer).as_mut()).is_pending());
        std::panic::catch_unwind(|| finish(trace_task!("panicked").wrap(async { panic!() }))).unwrap_err();
    });
    let expected = [("completed", 2, 0), ("never polled", 0, 1), ("outer", 1, 1), ("inner", 1, 1), ("panicked", 1, 1)];
    for (name, polls, cancelled) in expected {
        let row = row(&profile, name);
        assert_eq!((row.polls, row.cancelled), (polls, cancelled), "{name}");
    }
    assert!(only(&profile, "never polled").is_cancelled());
    assert!(profile.events().all(|event| !event.is_unfinished()));
}

#[test]
fn a_task_in_flight_at_the_stop_is_unfinished_and_goes_on_in_the_next_capture() {
    alone(|| {
        let mut task = None;
        let profile = capture(|| {
            task = Some(Box::pin(trace_task!("task").wrap(pause())));
        });
        let first = row(&profile, "task");
        assert_eq!([first.unfinished, first.cancelled, first.polls], [1, 0, 0]);

        let profile = capture(|| finish(task.unwrap()));
        let second = row(&profile, "task");
        assert_eq!([second.count, second.unfinished, second.cancelled, second.polls], [1, 0, 0, 2]);
    });
}

#[test]
fn request_steps_interleave_on_one_thread_without_mixing() {
    async fn handle(id: i64) {
        for _ in 0..=id % 5 {
            let query = async {
                pause().await;
                trace_me!("work", id);
            };
            trace_task!("query").wrap(query).await;
        }
    }
    let profile = isolated(|| {
        let mut requests: Vec<_> =
            (0..200).map(|id| Box::pin(trace_task!(step: id, "request").wrap(handle(id)))).collect();
        trace_step!("event loop", 0);
        while !requests.is_empty() {
            requests.retain_mut(|request| poll(request.as_mut()).is_pending());
        }
    });
    assert_eq!(profile.steps().len(), 201);
    for step in profile.steps().take(200) {
        let id = step.number().unwrap();
        assert_eq!(step.name(), format!("request {id}"));
        let work = step.events().filter(|event| event.name() == "work").map(|event| number(event, "id"));
        assert_eq!(work.collect::<Vec<_>>(), vec![id; id as usize % 5 + 1]);
    }
    assert!(profile.steps().last().unwrap().events().map(|event| event.name()).eq(["event loop"]));
}

#[test]
fn a_task_from_before_the_capture_is_recorded_in_no_step() {
    alone(|| {
        let old = trace_task!(step: 1, "old").wrap(async {
            pause().await;
            trace_me!("work");
        });
        let mut old = Box::pin(old);
        let dropped = trace_task!("dropped").wrap(pause());
        assert!(poll(old.as_mut()).is_pending());
        let profile = capture(|| {
            trace_step!("bystander", 2);
            finish(old);
            drop(dropped);
        });
        let old = row(&profile, "old");
        assert_eq!([old.count, old.polls, old.cancelled], [1, 1, 0]);
        assert_eq!(row(&profile, "dropped").cancelled, 1);
        assert!(profile.steps().map(|step| step.name()).eq(["bystander 2"]));
        assert_eq!(step_name(only(&profile, "work")), None);
    });
}

#[test]
fn a_task_takes_a_link_and_a_level() {
    let profile = isolated(|| {
        let link = Link::new();
        {
            trace_step!(produces: link, "sender", 1);
        }
        finish(trace_task!(consumes: link, "receiver").wrap(pause()));
        finish(trace_task!(level: 3, "detail").wrap(pause()));
    });
    assert!(profile.events().all(|event| step_name(event) == Some("sender 1")));
    assert_eq!(named(&profile, "traceme::Wake").count(), 2);
    assert_eq!(profile.events().len(), 6);
    assert!(row(&profile, "receiver").busy > Time::ZERO);
}

#[cfg(feature = "stream")]
#[test]
fn the_polls_that_yield_an_item_say_so_in_each_capture_and_in_a_file() {
    use futures_util::{StreamExt, stream};
    use std::task::Poll;
    use traceme::{EventKind, Profile};

    use crate::support::capture;

    crate::child::alone(|| {
        let mut results = [Poll::Ready(Some(1)), Poll::Pending, Poll::Ready(Some(2)), Poll::Ready(None)].into_iter();
        let rows = stream::poll_fn(move |context| {
            context.waker().wake_by_ref();
            results.next().unwrap()
        });
        let mut inner = None;
        let outer = capture(|| inner = Some(capture(|| assert_eq!(finish(trace_task!("rows").wrap(rows).count()), 2))));
        let stored = Profile::from_xspace(&outer.to_xspace()).unwrap();
        for profile in [outer, inner.unwrap(), stored] {
            let polls = profile.events().filter(|event| event.kind() == EventKind::Poll);
            let items: Vec<_> = polls.map(|poll| poll.arg("_item").is_some()).collect();
            assert_eq!(items, [true, false, true, false]);
        }
    });
}

#[cfg(feature = "stream")]
#[test]
fn a_stream_completes_when_it_ends() {
    use futures_util::{Stream, StreamExt, stream};
    let profile = isolated(|| {
        let rows = trace_task!("rows").wrap(stream::iter(0..3));
        assert_eq!(rows.size_hint(), (3, Some(3)));
        assert_eq!(finish(rows.collect::<Vec<_>>()), [0, 1, 2]);
        assert_eq!(finish(trace_task!("abandoned").wrap(stream::iter(0..3)).next()), Some(0));
    });
    let rows = row(&profile, "rows");
    assert_eq!([rows.count, rows.polls, rows.cancelled], [1, 4, 0]);
    let abandoned = row(&profile, "abandoned");
    assert_eq!([abandoned.count, abandoned.polls, abandoned.cancelled], [1, 1, 1]);
}

#[test]
#[cfg(feature = "stream")]
fn a_plan_that_is_built_from_its_leaves_is_a_tree_of_who_polls_whom() {
    use futures_util::{StreamExt, stream};

    let profile = isolated(|| {
        trace_step!("query", 0);
        let scan = trace_task!("scan").wrap(stream::iter(0..10));
        let filter = trace_task!("filter").wrap(scan.filter(|row| std::future::ready(row % 2 == 0)));
        assert_eq!(finish(trace_task!("aggregate").wrap(filter.count())), 5);
    });
    let rows = traceme::stats::OpTable::of(&profile, &traceme::stats::OpQuery::default().tree()).rows();
    assert_eq!(rows.last().unwrap().path, ["query", "aggregate", "filter", "scan"]);
    assert_eq!(rows.len(), 4);
}

#[test]
fn a_task_has_the_sums_of_all_its_polls_on_any_thread() {
    let profile = isolated(|| {
        let mut task = Box::pin(trace_task!("scan").wrap(async {
            trace_add!(rows = 1);
            pause().await;
            trace_task!("inner").wrap(async { trace_add!(rows = 100) }).await;
            trace_add!(rows = 2);
        }));
        assert!(poll(task.as_mut()).is_pending());
        on_thread("other", move || finish(task));
    });
    let sums = Vec::from_iter(named(&profile, "scan").filter_map(|event| Some((event.kind(), event.arg("rows")?))));
    assert_eq!(sums, [(traceme::EventKind::Task, Value::Int(3))]);
    assert_eq!(row(&profile, "inner").sums["rows"], 100.0);
}

#[cfg(feature = "stream")]
#[test]
fn a_stream_that_is_dropped_early_or_still_open_has_its_sums_and_items() {
    use futures_util::{StreamExt, stream};
    let batches = || stream::iter(1..9).inspect(|rows| trace_add!(rows));
    let mut open = None;
    let profile = isolated(|| {
        finish(trace_task!("dropped").wrap(batches()).take(3).count());
        finish(open.insert(trace_task!("open").wrap(batches())).take(3).count());
    });
    for name in ["dropped", "open"] {
        let row = row(&profile, name);
        assert_eq!((row.sums["rows"], row.items), (6.0, 3), "{name}");
    }
}
