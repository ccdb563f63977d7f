//! The watchdog shows where async work waits.

use std::future::pending;
use std::pin::Pin;
use std::sync::mpsc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use futures_util::future::{join, join_all};
use tokio::sync::Mutex;
use tower_service::Service;
use traceme::activity::Stall;
use traceme::{HostTracer, Options, Watchdog, trace, trace_me, trace_task, watch};
use tracing::instrument;
use tracing_subscriber::prelude::*;

use crate::child::alone;
use crate::support::CHUNK;
use crate::{poll_once, request};

const DEADLINE: Duration = Duration::from_millis(20);

static ACCOUNTS: Mutex<()> = Mutex::const_new(());
static LEDGER: Mutex<()> = Mutex::const_new(());

fn flight_recorder() -> HostTracer {
    tracing_subscriber::registry().with(traceme::tracing::layer()).init();
    HostTracer::start(Options::default().keep_latest(true).memory_limit(16 * CHUNK)).unwrap()
}

fn wrap_ring(recorder: &HostTracer) {
    for _ in 0..200_000 {
        trace_me!("filler");
    }
    let profile = recorder.snapshot();
    assert!(profile.events().filter(|event| event.name() == "filler").count() < 100_000);
}

/// All that is open now is late in it.
fn stall() -> Stall {
    std::thread::sleep(DEADLINE);
    let (send, stalls) = mpsc::channel();
    let _watchdog = Watchdog::options(DEADLINE).on_stall(move |stall| _ = send.send(stall.clone())).start().unwrap();
    stalls.recv().unwrap()
}

/// The report's activities and tasks, without their ages.
fn lines(stall: &Stall) -> Vec<String> {
    const AGE_WIDTH: usize = 11;
    stall.to_string().lines().skip(2).map(|line| line.chars().skip(AGE_WIDTH).collect()).collect()
}

/// Each takes its first lock, and then each asks for the other's.
fn deadlock(mut first: impl Future + Unpin, mut second: impl Future + Unpin) -> impl Sized {
    for _ in 0..2 {
        assert!(poll_once(&mut first).is_pending());
        assert!(poll_once(&mut second).is_pending());
    }
    (first, second)
}

#[test]
fn deadlocked_requests_show_their_instrumented_futures_also_after_a_wrap() {
    #[instrument(skip(mutex))]
    async fn lock(name: &str, mutex: &Mutex<()>) {
        drop(mutex.lock().await);
    }

    #[instrument(fields(amount))]
    async fn transfer() {
        let _accounts = ACCOUNTS.lock().await;
        tokio::task::yield_now().await;
        tracing::Span::current().record("amount", 10);
        lock("ledger", &LEDGER).await;
    }

    #[instrument]
    async fn audit() {
        let _ledger = LEDGER.lock().await;
        tokio::task::yield_now().await;
        lock("accounts", &ACCOUNTS).await;
    }

    alone(|| {
        let recorder = flight_recorder();
        let routes = Router::new().route("/transfer", get(transfer)).route("/audit", get(audit));
        let mut app = routes.layer(traceme::tower::layer());
        let _stuck = deadlock(app.call(request("GET", "/transfer")), app.call(request("GET", "/audit")));
        let expected = [
            "GET /transfer [Http] from test: request=0",
            "  in transfer amount=10",
            "    in lock name=ledger",
            "GET /audit [Http] from test: request=1",
            "  in audit",
            "    in lock name=accounts",
        ];
        assert_eq!(lines(&stall()), expected);
        wrap_ring(&recorder);
        let stall = stall();
        assert_eq!(lines(&stall), expected);

        let tasks = stall.tasks_of(&stall.in_flight.activities[1]);
        let chain: Vec<_> = tasks.iter().map(|task| (task.depth, task.name.as_str())).collect();
        assert_eq!(chain, [(0, "GET /audit"), (1, "audit"), (2, "lock")]);
        assert!(tasks[2].age >= DEADLINE && tasks[2].age <= tasks[0].age, "{tasks:?}");
    });
}

#[test]
fn deadlocked_native_tasks_show_round_and_inside_their_activities_also_after_a_wrap() {
    #[trace(name)]
    async fn lock(name: &str, mutex: &Mutex<()>) {
        drop(mutex.lock().await);
    }

    #[trace]
    async fn update(first: &Mutex<()>, name: &str, second: &Mutex<()>) {
        let _activity = watch!("job");
        let _held = first.lock().await;
        trace_task!("completed").wrap(tokio::task::yield_now()).await;
        lock(name, second).await;
    }

    alone(|| {
        let recorder = flight_recorder();
        let transfer = trace_task!("transfer").wrap(update(&ACCOUNTS, "ledger", &LEDGER));
        let _stuck = deadlock(Box::pin(transfer), Box::pin(update(&LEDGER, "accounts", &ACCOUNTS)));
        let expected = [
            "job [Miscellaneous] from test",
            "  in transfer",
            "    in update",
            "      in lock name=ledger",
            "job [Miscellaneous] from test",
            "  in update",
            "    in lock name=accounts",
        ];
        assert_eq!(lines(&stall()), expected);
        wrap_ring(&recorder);
        assert_eq!(lines(&stall()), expected);
    });
}

#[test]
fn a_request_shows_each_part_of_a_join_once_and_not_the_loop_that_accepted_it() {
    async fn page() {
        join(trace_task!("users").wrap(pending::<()>()), trace_task!("\x1b[2J\n").wrap(pending::<()>())).await;
    }

    alone(|| {
        let _recorder = flight_recorder();
        let mut app = Router::new().route("/", get(page)).layer(traceme::tower::layer());
        let mut accept = Box::pin(trace_task!("accept").wrap(async move { app.call(request("GET", "/")).await }));
        assert!(poll_once(&mut accept).is_pending());
        let _later_capture = HostTracer::start(Options::default()).unwrap();
        assert!(poll_once(&mut accept).is_pending());

        let lines = lines(&stall());
        assert_eq!(lines.len(), 3, "{lines:#?}");
        assert_eq!(lines[..2], ["GET / [Http] from test: request=0", "  in users"]);
        assert!(lines[2].contains("[2J") && !lines[2].contains('\x1b'), "{lines:#?}");
    });
}

#[test]
fn a_spawned_future_is_listed_under_the_request_that_made_its_task() {
    async fn handler() {
        tokio::spawn(trace_task!("spawned").wrap(pending::<()>())).await.unwrap();
    }

    alone(|| {
        let _recorder = flight_recorder();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let mut app = Router::new().route("/", get(handler)).layer(traceme::tower::layer());
        let mut response = app.call(request("GET", "/"));
        runtime.block_on(async {
            assert!(poll_once(&mut response).is_pending());
            tokio::task::yield_now().await;
        });
        assert_eq!(lines(&stall()), ["GET / [Http] from test: request=0", "  in spawned"]);
    });
}

#[test]
fn thousands_that_wait_in_one_place_are_counted_and_one_that_waits_elsewhere_is_shown() {
    #[trace]
    async fn handle(number: usize) {
        let _activity = watch!("job");
        let place = if number == 3000 { "upstream" } else { "pool" };
        trace_task!(place).wrap(pending::<()>()).await;
    }

    alone(|| {
        let _recorder = flight_recorder();
        let mut stuck: Vec<_> = (0..5000).map(|number| Box::pin(handle(number))).collect();
        for task in &mut stuck {
            assert!(poll_once(task).is_pending());
        }
        let stall = stall();
        let lines = lines(&stall);
        assert!(lines.len() <= 16, "{stall}");
        assert!(lines.iter().any(|line| line.ends_with("more like it")), "{stall}");
        assert_eq!(lines.last().unwrap(), "    in upstream");
        assert!(stall.in_flight.activities.iter().all(|activity| stall.tasks_of(activity).len() == 2));
    });
}

#[test]
fn deep_and_wide_trees_of_tasks_stay_short() {
    fn descend(levels: usize) -> Pin<Box<dyn Future<Output = ()>>> {
        match levels {
            0 => Box::pin(async { trace_task!("bottom").wrap(pending()).await }),
            _ => Box::pin(async move { trace_task!("level").wrap(descend(levels - 1)).await }),
        }
    }

    #[trace]
    async fn deep() {
        let _activity = watch!("deep job");
        descend(40).await;
    }

    #[trace]
    async fn wide() {
        let _activity = watch!("wide job");
        join_all((0..1000).map(|_| trace_task!("part").wrap(pending::<()>()))).await;
    }

    alone(|| {
        let _recorder = flight_recorder();
        let mut stuck = Box::pin(join(deep(), wide()));
        assert!(poll_once(&mut stuck).is_pending());
        let stall = stall();
        let lines = lines(&stall);
        assert!(lines.len() < 32 && lines.iter().all(|line| line.len() < 60), "{stall}");
        assert!(lines.iter().any(|line| line.ends_with("in bottom")), "{stall}");
        assert_eq!(lines.last().unwrap(), "  and any beyond the first 64");
    });
}
