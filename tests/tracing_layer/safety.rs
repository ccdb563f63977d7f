//! What the layer records by default, and what it costs and changes for the program's other layers.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use traceme::tracing::layer;
use traceme::{HostTracer, Options, Profile};
use tracing::field::Empty;
use tracing::{Dispatch, Event, Subscriber, debug, debug_span, dispatcher, info, info_span, trace, trace_span};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, registry};

use crate::support::{assert_tree, capture, capture_with, only};
use crate::{child, with_layer};

fn log_in() {
    let span = debug_span!("auth", token = "Bearer hunter2", attempt = 3, late = Empty).entered();
    span.record("late", "hunter2");
    trace_span!("hash", password = ?"hunter2", rounds = 12).in_scope(|| {
        debug!(name: "debug", "hunter2");
        trace!(name: "trace", "hunter2");
    });
}

fn holds(profile: &Profile, text: &str) -> bool {
    let mut bytes = Vec::new();
    profile.write_to(&mut bytes).unwrap();
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

#[test]
fn verbose_spans_keep_their_numbers_and_give_their_text_only_on_request() {
    with_layer(layer(), || {
        let by_default = capture(log_in);
        assert_tree(&by_default, "\ntest:\n  auth attempt=3\n    hash rounds=12");
        assert!(!holds(&by_default, "hunter2"));

        let at_debug = capture_with(Options::default().level(3), log_in);
        assert_eq!(at_debug.events().map(|event| event.args().count()).collect::<Vec<_>>(), [3, 1, 3]);
        let at_trace = capture_with(Options::default().filter("tracing_layer::safety=4"), log_in);
        assert!(only(&at_trace, "hash").arg("password").is_some() && at_trace.events().len() == 4);
        for options in [Options::default().level(1), Options::default().filter("tracing_layer=0")] {
            assert_eq!(capture_with(options, log_in).events().len(), 0);
        }
    });
}

#[test]
fn a_capture_that_asks_for_text_leaks_none_into_one_that_does_not() {
    with_layer(layer(), || {
        let detailed = HostTracer::start(Options::default().level(4)).unwrap();
        let made_before = debug_span!("session", token = "hunter2");
        let profile = capture(|| made_before.in_scope(log_in));
        assert!(!holds(&profile, "hunter2") && holds(&detailed.stop(), "hunter2"));
    });
}

#[test]
fn fields_are_kept_masked_or_left_out_by_name() {
    let layer = layer().keep_field("route").mask_field("token").skip_field("email").name_from("op", "kind");
    with_layer(layer, || {
        let profile = capture(|| {
            let span = info_span!("user", token = Empty, email = "a@b.c", id = 7).entered();
            span.record("token", "hunter2").record("email", "d@e.f");
            trace_span!("op", kind = "matmul", route = "/a", other = "text").in_scope(|| ());
        });
        assert_tree(&profile, "\ntest:\n  user id=7 token=***\n    matmul kind=matmul route=/a");
    });
}

static EVALUATED: AtomicUsize = AtomicUsize::new(0);
static LOGGED: AtomicUsize = AtomicUsize::new(0);

struct Logger;

impl<S: Subscriber> Layer<S> for Logger {
    fn on_event(&self, _: &Event, _: Context<S>) {
        LOGGED.fetch_add(1, Relaxed);
    }
}

/// Of one INFO and one TRACE event: how many had their arguments evaluated, and how many the logger got.
fn emit() -> (usize, usize) {
    info!(count = EVALUATED.fetch_add(1, Relaxed));
    trace!(count = EVALUATED.fetch_add(1, Relaxed));
    (EVALUATED.swap(0, Relaxed), LOGGED.swap(0, Relaxed))
}

fn assert_changes_nothing(dispatch: impl Into<Dispatch>, without_capture: (usize, usize)) {
    let dispatch = dispatch.into();
    let emit = || dispatcher::with_default(&dispatch, emit);
    assert_eq!(emit(), without_capture);
    // It starts and stops where this subscriber is not the default.
    let profile = capture_with(Options::default().level(4), || assert_eq!(emit(), (2, without_capture.1)));
    assert_eq!(profile.events().len(), 2);
    assert_eq!(emit(), without_capture);
}

#[test]
fn with_no_capture_only_what_another_layer_wants_is_evaluated() {
    child::alone(|| {
        assert_changes_nothing(registry().with(Logger.with_filter(LevelFilter::INFO)).with(layer()), (1, 1));
        assert_changes_nothing(registry().with(layer()).with(Logger.with_filter(LevelFilter::INFO)), (1, 1));
        assert_changes_nothing(registry().with(layer()), (0, 0));
        assert_changes_nothing(registry().with(Some(layer().boxed())), (0, 0));
        assert_changes_nothing(registry().with(layer()).with(Logger), (2, 2));
        assert_changes_nothing(registry().with(Logger).with(layer()), (2, 2));
        assert_changes_nothing(registry().with(Logger.and_then(layer())), (2, 2));
    });
}

#[test]
fn a_rule_that_never_matched_is_a_warning() {
    with_layer(layer().step("reqest").step("frame").number_from("frame", "idx").name_from("op", "kind"), || {
        let profile =
            capture(|| info_span!("frame", index = 1).in_scope(|| info_span!("op", kind = "add").in_scope(|| ())));
        let [span, field] = profile.warnings() else { panic!("{:?}", profile.warnings()) };
        assert!(span.contains("\"reqest\"") && field.contains("\"idx\""), "{:?}", profile.warnings());
    });
}

#[test]
fn events_and_log_records_have_a_level_a_target_and_a_short_name() {
    child::alone(|| {
        // `init` would install the bridge too, but only with a feature that other crates may turn on.
        tracing::subscriber::set_global_default(registry().with(layer())).unwrap();
        tracing_log::LogTracer::init().unwrap();
        let line = line!();
        let work = || {
            info!(target: "db", "from tracing");
            tracing_log::log::warn!(target: "net", "from log");
            tracing_log::log::debug!("hunter2");
        };
        let expected = format!(
            "\ntest:\n  event safety.rs:{} message=from tracing level=INFO target=db\n  event safety.rs:{} message=from log level=WARN target=net",
            line + 2,
            line + 3
        );
        assert_tree(&capture(work), &expected);
        assert_eq!(capture_with(Options::default().filter("tracing_layer::safety=0"), work).events().len(), 0);
    });
}

#[test]
fn a_span_that_is_open_when_its_layer_goes_is_marked() {
    child::alone(|| {
        let (reloadable, handle) = tracing_subscriber::reload::Layer::new(Some(layer()));
        registry().with(reloadable).init();
        let profile = capture(|| {
            let _open = info_span!("open").entered();
            handle.reload(None).unwrap();
        });
        assert!(only(&profile, "open").is_unfinished());
    });
}
