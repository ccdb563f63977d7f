//! A service with a flight recorder, as someone on call finds it.

use std::convert::Infallible;
use std::future::pending;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{env, fs, thread};

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use futures_util::stream;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use tower_service::Service;
use traceme::stats::Hosts;
use traceme::{FlightRecorder, Options, trace_me, trace_step};
use tracing::instrument;
use tracing_subscriber::prelude::*;

use crate::child::{alone, observe};
use crate::command::{column, json, run, time, try_run};
use crate::{finish, poll_once, request};

const MINUTE: Duration = Duration::from_secs(60);

type Cache = Arc<Mutex<()>>;

#[instrument(skip(cache))]
async fn find_user(cache: &Cache, user: &str) {
    for shard in 0..7 {
        tracing::info_span!("look_in_shard", shard).in_scope(|| {});
    }
    drop(cache.lock().await);
}

#[instrument]
async fn check_session() {
    sleep(Duration::from_millis(1)).await;
}

#[instrument(skip_all)]
async fn refresh_cache(cache: &Cache, delay: Duration) {
    let _cache = cache.lock().await;
    sleep(delay).await;
}

/// A lock is held for `delay`, every `period` from the `onset` on.
#[derive(Clone, Copy)]
struct Load {
    per_second: u32,
    length: Duration,
    onset: Duration,
    period: Duration,
    delay: Duration,
}

impl Load {
    /// Request N has the id `rN`. Returns the Unix time of the onset, in nanoseconds.
    fn serve(self) -> u64 {
        tracing_subscriber::registry().with(traceme::tracing::layer()).init();
        let cache = Cache::default();
        let user = |State(cache): State<Cache>| async move {
            check_session().await;
            find_user(&cache, "ann").await;
        };
        let mut app =
            Router::new().route("/users/{id}", get(user)).layer(traceme::tower::layer()).with_state(Arc::clone(&cache));
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build().unwrap();
        let (start, onset) = (Instant::now(), SystemTime::now() + self.onset);
        runtime.spawn(async move {
            for repeat in 0.. {
                sleep_until(start + self.onset + self.period * repeat).await;
                refresh_cache(&cache, self.delay).await;
            }
        });
        let arrivals = runtime.spawn(async move {
            for number in 0..self.per_second * self.length.as_secs() as u32 {
                sleep_until(start + Duration::from_secs(number.into()) / self.per_second).await;
                let mut request = request("GET", "/users/7");
                request.headers_mut().insert("x-request-id", format!("r{number}").parse().unwrap());
                tokio::spawn(app.call(request));
            }
            sleep(2 * self.delay).await;
        });
        runtime.block_on(arrivals).unwrap();
        onset.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_nanos() as u64
    }
}

fn nanos(length: Duration) -> u64 {
    length.as_nanos() as u64
}

/// Whether a finding of this period blames the lock's holder.
fn blames_the_holder(directory: &Path, since_ns: u64, until_ns: u64) -> Result<(), Value> {
    let summary =
        json(directory, &format!("critical-path --summary --since {} --until {}", time(since_ns), time(until_ns)));
    let first_cause = &summary["slow_groups"][0]["example"]["causes"][0];
    if first_cause["culprit"]["name"] == "refresh_cache" { Ok(()) } else { Err(summary["findings"].clone()) }
}

fn dumps(directory: &Path) -> impl Iterator<Item = PathBuf> {
    let runs = fs::read_dir(directory.join("plugins/profile")).unwrap().map(|run| run.unwrap().path());
    runs.filter(|run| run.to_string_lossy().ends_with("_dump"))
}

fn dump_bytes(directory: &Path) -> u64 {
    dumps(directory)
        .flat_map(|dump| fs::read_dir(dump).unwrap())
        .map(|file| file.unwrap().metadata().unwrap().len())
        .sum()
}

#[test]
fn the_onset_of_a_recurring_fault_is_found_by_time_and_by_id_after_the_ring_has_lost_it() {
    alone(|| {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path();
        let small_ring = Options::default().name("shop").memory_limit(1 << 20);
        let recorder = FlightRecorder::options(path).capture(small_ring).keep_bytes(4 << 20).start().unwrap();
        let (onset, period, delay) = (Duration::from_secs(1), Duration::from_millis(600), Duration::from_millis(300));
        let onset_ns = Load { per_second: 500, length: Duration::from_secs(8), onset, period, delay }.serve();
        drop(recorder);

        let summary = json(path, "summary");
        assert!(summary["hosts"][0]["start_unix_ns"].as_u64().unwrap() > onset_ns + nanos(period), "{summary:#}");
        assert!(dump_bytes(path) <= 4 << 20);
        let inventory = run(path, "ops").err;
        assert!(inventory.contains(r#"shop     "GET /users/{id}" was slow in "find_user""#), "{inventory}");
        blames_the_holder(path, onset_ns - nanos(onset), onset_ns + nanos(period)).unwrap();

        let path_of_one = run(path, "critical-path --where request_id=r525").out;
        assert!(path_of_one.contains(r#"Waiting for "refresh_cache""#), "{path_of_one}");
        let all = json(path, "steps --where user=ann");
        let mut names = column(&all, "name");
        names.sort_by_key(|name| name.as_str());
        assert!(names.windows(2).all(|pair| pair[0] != pair[1]), "a step is counted twice");
    });
}

#[test]
fn a_dump_goes_on_after_its_step_also_if_a_lesser_one_came_just_before() {
    alone(|| {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path();
        let _recorder = FlightRecorder::options(path).threshold_of("tick", Duration::from_millis(5)).start().unwrap();
        for (step, ms) in [10, 40].into_iter().enumerate() {
            trace_step!("tick", step);
            thread::sleep(Duration::from_millis(ms));
        }
        trace_me!("lasts to the end of the dump");
        let incidents = || json(path, "top --last 10min")["incidents"].clone();
        while incidents()[0].is_null() {
            thread::sleep(Duration::from_millis(50));
        }
        let step_end_ns =
            incidents().as_array().unwrap().iter().map(|incident| incident["first_unix_ns"].as_u64()).min();
        let dump = &json(dumps(path).min().unwrap().as_path(), "summary")["hosts"][0];
        let dump_end_ns = dump["start_unix_ns"].as_u64().unwrap() + dump["duration_ns"].as_u64().unwrap();
        assert!(dump_end_ns >= step_end_ns.flatten().unwrap() + nanos(Duration::from_millis(45)), "{dump:#}");
    });
}

#[test]
#[ignore = "it takes an hour"]
fn an_hour_of_a_recurring_fault_leaves_its_onset_and_an_example_of_every_five_minutes() {
    alone(|| {
        let temporary = tempfile::tempdir().unwrap();
        let path = env::var_os("TRACEME_TEST_KEEP").map_or(temporary.path().to_owned(), Into::into);
        let recorder = FlightRecorder::start(&path).unwrap();
        let (period, delay) = (Duration::from_secs(3), Duration::from_millis(60));
        let onset_ns = Load { per_second: 1500, length: 60 * MINUTE, onset: 10 * MINUTE, period, delay }.serve();
        drop(recorder);

        println!("{} bytes of dumps\n{}", dump_bytes(&path), run(&path, "summary").err);
        assert!(dump_bytes(&path) <= 256 << 20);
        blames_the_holder(&path, onset_ns - nanos(period) / 3, onset_ns + nanos(period) / 3).unwrap();
        for since_ns in (0..10).map(|part| onset_ns + nanos(5 * MINUTE * part)) {
            blames_the_holder(&path, since_ns, since_ns + nanos(5 * MINUTE)).unwrap();
        }
    });
}

#[test]
fn a_ring_says_how_long_a_time_it_holds_and_a_time_of_day_chooses_from_it() {
    alone(|| {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path();
        let recorder = FlightRecorder::options(path).capture(Options::default().memory_limit(1 << 20)).start().unwrap();
        let started = SystemTime::now();
        thread::sleep(Duration::from_secs(1));
        let mut step = 0;
        while json(path, "summary")["hosts"][0]["overwritten"] == 0 {
            for _ in 0..5000 {
                trace_step!("tick", step);
                trace_me!("work");
                step += 1;
            }
        }
        drop(recorder);

        let host = &json(path, "summary")["hosts"][0];
        let (start_ns, held_ns) = (host["start_unix_ns"].as_u64().unwrap(), host["duration_ns"].as_u64().unwrap());
        assert!(held_ns < nanos(started.elapsed().unwrap() - Duration::from_secs(1)), "{host:#}");
        let time_of_day = &time(start_ns)[11..19];
        let summary = run(path, "summary");
        assert!(summary.err.contains("its ring holds") && summary.out.contains(time_of_day), "{}", summary.out);

        let last = &json(path, &format!("steps --step {}", step - 1))[0]["hosts"][0]["start_unix_ns"];
        let since = &time(last.as_u64().unwrap() - 1)[11..];
        assert_eq!(column(&json(path, &format!("steps --since {since}")), "number").last().unwrap(), &(step - 1));
        let too_early = try_run(path, "steps --until 2020-01-01T00:00Z");
        assert!(too_early.err.contains("no events until 2020-01-01 00:00:00.000 UTC"), "{}", too_early.err);
    });
}

#[test]
#[cfg_attr(not(linux), ignore = "only Linux keeps a recording's last second")]
fn top_has_each_route_s_requests_in_flight_its_errors_and_its_streamed_bodies() {
    alone(|| {
        const STREAMING: Duration = Duration::from_millis(200);
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path();
        let (send, stalls) = std::sync::mpsc::channel();
        let options = FlightRecorder::options(path).on_stall(move |stall| _ = send.send(stall.to_string()));
        let _recorder = options.deadline(STREAMING / 2).start().unwrap();
        let download = || async { Body::from_stream(stream::iter(["ab", "cde"].map(Ok::<_, Infallible>))) };
        let mut app = Router::new()
            .route("/never", get(pending::<()>))
            .route("/broken", get(|| async { StatusCode::BAD_GATEWAY }))
            .route("/download", get(download))
            .layer(traceme::tower::layer());

        let response = finish(app.call(request("GET", "/download"))).unwrap();
        thread::sleep(STREAMING);
        assert_eq!(finish(axum::body::to_bytes(response.into_body(), 100)).unwrap(), "abcde");
        let _unsent = finish(app.call(request("GET", "/download"))).unwrap();
        for _ in 0..3 {
            finish(app.call(request("GET", "/broken"))).unwrap();
        }
        let mut hanging = Vec::from_iter((0..532).map(|_| app.call(request("GET", "/never"))));
        assert!(hanging.iter_mut().all(|response| poll_once(response).is_pending()));
        let report = stalls.recv().unwrap();
        assert!(report.contains("GET /never") && !report.contains("download"), "{report}");

        let top = json(path, "top --last 10min");
        let routes = &top["processes"][0]["steps"];
        assert_eq!(column(routes, "kind"), ["GET /never", "GET /broken", "GET /download"]);
        assert_eq!(column(routes, "in_flight"), [532, 0, 0]);
        assert_eq!(column(routes, "errors"), [0, 3, 0]);
        assert_eq!(column(routes, "bodies_in_flight"), [0, 0, 1]);
        assert!(routes[0]["oldest_ns"].as_u64().unwrap() >= nanos(STREAMING / 2), "{routes:#}");
        assert!(routes[2]["body_p99_ns"].as_u64().unwrap() >= nanos(STREAMING), "{routes:#}");
        assert_eq!(column(&json(path, "steps --where bytes=5"), "name"), ["GET /download 0"]);
        assert!(run(path, "top").out.contains("in flight"));
    });
}

#[test]
fn panics_and_failed_requests_are_incidents_of_the_directory() {
    observe(
        |directory| {
            let _recorder = FlightRecorder::start(directory).unwrap();
            let failing = get(|| async { StatusCode::BAD_GATEWAY });
            let mut app = Router::new().route("/broken", failing).layer(traceme::tower::layer());
            finish(app.call(request("GET", "/broken"))).unwrap();
            thread::spawn(|| panic!("on purpose")).join().unwrap_err();
        },
        |status, output, directory| {
            assert!(status.success(), "{output}");
            let incidents = &json(directory, "top")["incidents"];
            let [panic, failure] = &column(incidents, "what")[..] else { panic!("{incidents:#}") };
            assert!(panic.as_str().unwrap().contains("on_call.rs"), "{panic}");
            assert_eq!(*failure, r#""GET /broken" failed with 502"#);
            assert_eq!(Hosts::find([directory]).unwrap().list().len(), 1);
        },
    );
}
