//! What the tower layer records of a request.

use std::convert::Infallible;
use std::future::{Ready, pending, ready};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::Router;
use axum::body::Body;
use axum::http::{Request, Response, StatusCode};
use axum::routing::get;
use futures_util::stream;
use tokio::sync::Notify;
use tower_layer::Layer;
use tower_service::Service;
use traceme::stats::{Analysis, HostAnalysis, OpQuery, OpTable};
use traceme::{HostTracer, Options, Profile, Value, activity, trace_me, trace_step, trace_task};
use tracing::{Instrument, info_span};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::child::alone;
use crate::support::{capture, named, number, only, step_name};
use crate::{finish, poll_once, request};

fn routes() -> Router {
    let events = || async { Body::from_stream(stream::pending::<Result<String, Infallible>>()) };
    Router::new()
        .route("/users/{id}", get(|| async { info_span!("query").in_scope(|| "ann") }))
        .route("/broken", get(|| async { StatusCode::BAD_GATEWAY }))
        .route("/never", get(pending::<()>))
        .route("/events", get(events))
        .nest("/v2", Router::new().route("/orders/{id}", get(|| async {})))
}

fn app() -> Router {
    routes().layer(traceme::tower::layer())
}

fn step_names(profile: &Profile) -> Vec<&str> {
    profile.steps().map(|step| step.name()).collect()
}

/// A service that does all its work in `call`.
struct Eager<F>(F);

impl<F: FnMut() -> Result<Response<()>, &'static str>> Service<Request<Body>> for Eager<F> {
    type Response = Response<()>;
    type Error = &'static str;
    type Future = Ready<Result<Response<()>, &'static str>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Self::Error>> {
        Poll::Pending
    }

    fn call(&mut self, _: Request<Body>) -> Self::Future {
        ready(self.0())
    }
}

#[test]
fn a_request_is_a_numbered_step_named_for_its_route_and_never_for_the_client_s_text() {
    alone(|| {
        let mut app = app();
        let sent = [
            ("GET", "/users/secret?token=secret"),
            ("GET", "/v2/orders/secret"),
            ("GET", "/secret"),
            ("SECRET", "/users/7"),
            ("GET", "/users/8"),
        ];
        let profile = capture(|| {
            for (method, uri) in sent {
                finish(app.call(request(method, uri))).unwrap();
            }
        });
        assert_eq!(
            step_names(&profile),
            ["GET /users/{id} 0", "GET /v2/orders/{id} 1", "GET 2", "OTHER /users/{id} 3", "GET /users/{id} 4"]
        );
        let statuses: Vec<i64> = profile.steps().map(|step| number(step.root(), "status")).collect();
        assert_eq!(statuses, [200, 200, 404, 405, 200]);
        assert!(profile.steps().all(|step| step.root().arg("error").is_none() && !step.root().is_cancelled()));
        assert!(profile.events().all(|event| !format!("{event:?}").to_lowercase().contains("secret")));

        let rows = OpTable::of(&profile, &OpQuery::default()).rows();
        assert_eq!(rows.iter().find(|row| row.name == "GET /users/{id}").unwrap().count, 2);
    });
}

#[test]
fn round_a_whole_router_it_knows_only_the_method() {
    alone(|| {
        let mut app = traceme::tower::layer().layer(routes());
        let profile = capture(|| drop(finish(app.call(request("GET", "/users/7")))));
        assert_eq!(step_names(&profile), ["GET 0"]);
    });
}

#[test]
fn errors_panics_and_dropped_requests_are_marked_and_leave_no_activity() {
    alone(|| {
        let layer = traceme::tower::layer();
        let profile = capture(|| {
            finish(app().call(request("GET", "/broken"))).unwrap();
            let refused = finish(layer.layer(Eager(|| Err("refused"))).call(request("GET", "/")));
            assert_eq!(refused.unwrap_err(), "refused");
            assert!(poll_once(&mut app().call(request("GET", "/never"))).is_pending());
            let mut panics = layer.layer(Eager(|| panic!("on purpose")));
            catch_unwind(AssertUnwindSafe(|| panics.call(request("GET", "/")))).unwrap_err();
        });
        let mut outcomes = Vec::new();
        for root in profile.steps().map(|step| step.root()) {
            outcomes.push((root.arg("status"), root.arg("error"), root.is_cancelled()));
        }
        let error = Some(Value::Bool(true));
        let cancelled = (None, None, true);
        assert_eq!(outcomes, [(Some(Value::Uint(502)), error, false), (None, error, false), cancelled, cancelled]);
        assert_eq!(activity::snapshot().activities, []);
    });
}

#[test]
fn work_in_call_is_the_request_s_and_back_pressure_is_passed_on() {
    alone(|| {
        let mut service = traceme::tower::layer().layer(Eager(|| {
            trace_me!("authorize");
            Ok(Response::new(()))
        }));
        assert!(service.poll_ready(&mut Context::from_waker(std::task::Waker::noop())).is_pending());
        let profile = capture(|| drop(finish(service.call(request("PUT", "/")))));
        assert_eq!(step_name(only(&profile, "authorize")), Some("PUT 0"));
    });
}

#[test]
fn with_no_capture_a_request_is_an_activity_until_its_response_has_a_head() {
    alone(|| {
        let mut stuck = app().call(request("GET", "/never"));
        assert!(poll_once(&mut stuck).is_pending());
        let mut streaming = app().call(request("GET", "/events"));
        let endless_response = poll_once(&mut streaming);
        assert!(endless_response.is_ready());

        let [open] = &activity::snapshot().activities[..] else { panic!("{}", activity::snapshot()) };
        assert_eq!((open.title.as_str(), open.category.as_str()), ("GET /never", "Http"));
        assert_eq!(open.attribute("request"), Some("0"));
    });
}

#[test]
fn requests_stay_steps_of_their_own_inside_other_steps_and_spans() {
    alone(|| {
        tracing_subscriber::registry().with(traceme::tracing::layer()).init();
        let connection = async {
            for _ in 0..2 {
                app().call(request("GET", "/users/7")).instrument(info_span!("request")).await.unwrap();
            }
        };
        let profile = capture(|| {
            trace_step!("main", 0);
            finish(trace_task!(step: 0, "accept").wrap(connection.instrument(info_span!("connection"))));
        });
        let steps: Vec<_> = named(&profile, "query").map(step_name).collect();
        assert_eq!(steps, [Some("GET /users/{id} 0"), Some("GET /users/{id} 1")]);
    });
}

#[test]
fn a_request_from_before_the_capture_is_no_step_and_still_gets_its_response() {
    alone(|| {
        let go_on = Arc::new(Notify::new());
        let told = Arc::clone(&go_on);
        let handler = move || async move { told.notified().await };
        let mut app = Router::new().route("/", get(handler)).layer(traceme::tower::layer());
        let mut response = app.call(request("GET", "/"));
        assert!(poll_once(&mut response).is_pending());

        let tracer = HostTracer::start(Options::default()).unwrap();
        go_on.notify_one();
        assert_eq!(finish(response).unwrap().status(), StatusCode::OK);
        assert_eq!(step_names(&tracer.stop()), [""; 0]);
    });
}

#[test]
fn a_slow_request_s_status_is_not_taken_for_its_size() {
    alone(|| {
        let mut statuses = [200; 30].into_iter().chain([504]);
        let mut service = traceme::tower::layer().layer(Eager(move || {
            let status = statuses.next().unwrap();
            if status == 504 {
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
            Ok(Response::builder().status(status).body(()).unwrap())
        }));
        let profile = capture(|| {
            for _ in 0..31 {
                finish(service.call(request("GET", "/"))).unwrap();
            }
        });
        let slow_steps = Analysis::new(vec![HostAnalysis::of("host", &profile)]).slow_steps();
        let timed_out = slow_steps.iter().find(|step| step.step == "GET 30").unwrap();
        assert!(timed_out.larger_input.is_none(), "{timed_out:?}");
    });
}

#[test]
fn a_slow_step_has_the_warnings_that_it_logged() {
    alone(|| {
        tracing_subscriber::registry().with(traceme::tracing::layer()).init();
        let profile = capture(|| {
            for number in 0..31 {
                trace_step!("request", number);
                tracing::info!("begun");
                if number == 30 {
                    tracing::warn!("no price after {} ms", 50);
                    std::thread::sleep(std::time::Duration::from_millis(50));
                }
            }
        });
        let slow_steps = Analysis::new(vec![HostAnalysis::of("host", &profile)]).slow_steps();
        let [warning] = &slow_steps.iter().find(|step| step.step == "request 30").unwrap().warnings[..] else {
            panic!("{slow_steps:#?}")
        };
        assert_eq!((&*warning.level, &*warning.message, warning.count), ("WARN", "no price after 50 ms", 1));
    });
}

#[test]
fn only_the_two_ids_of_the_headers_are_recorded_and_that_can_be_turned_off() {
    alone(|| {
        let with_headers = || {
            let mut request = request("GET", "/users/7");
            let traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
            for (name, value) in [("x-request-id", "7f3a"), ("traceparent", traceparent), ("cookie", "secret")] {
                request.headers_mut().insert(name, value.parse().unwrap());
            }
            request
        };
        let profile = capture(|| {
            finish(app().call(with_headers())).unwrap();
            finish(routes().layer(traceme::tower::layer().record_ids(false)).call(with_headers())).unwrap();
        });
        let arguments =
            |step: traceme::Step| Vec::from_iter(step.root().args().map(|(key, value)| format!("{key}={value}")));
        let with_ids = vec!["step_num=0", "request_id=7f3a", "trace_id=4bf92f3577b34da6a3ce929d0e0e4736", "status=200"];
        assert_eq!(Vec::from_iter(profile.steps().map(arguments)), [with_ids, vec!["step_num=1", "status=200"]]);
    });
}
