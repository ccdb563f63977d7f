//! Which spans are tasks.

use std::future::pending;
use std::thread;
use std::time::Duration;

use traceme::stats::{CriticalPaths, OpQuery, OpRow, OpTable, SegmentKind, Time};
use traceme::tracing::layer;
use traceme::{EventKind, HostTracer, Options, Profile, trace_instant, trace_task};
use tracing::{Instrument, Span, info_span, instrument, trace_span};

use crate::support::{capture, named, on_thread, only, step_name};
use crate::with_layer;

const WAIT: Duration = Duration::from_millis(50);

fn block_on<F: Future>(future: F) -> F::Output {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(future)
}

/// A drop during which the thread loses its CPU does not look like one, so a site may need a second future to show.
fn show_sites(work: impl Fn()) {
    for _ in 0..3 {
        capture(&work);
    }
}

fn row(profile: &Profile, name: &str) -> OpRow {
    OpTable::of(profile, &OpQuery::default().name(name)).rows().remove(0)
}

#[instrument]
async fn query(table: &str) {
    tokio::time::sleep(WAIT).await;
}

#[instrument]
async fn handler() {
    query("users").await;
    info_span!("render").in_scope(|| ());
}

#[test]
fn an_instrumented_future_is_one_call_with_wall_time_and_polls() {
    with_layer(layer(), || {
        // The first call of a site is told from its end, and later ones from their start.
        for calls in [1, 3] {
            let profile = capture(|| {
                for _ in 0..calls {
                    block_on(handler());
                }
            });
            for name in ["handler", "query"] {
                let row = row(&profile, name);
                assert_eq!((row.count, row.polls, row.unfinished), (calls, 2 * calls, 0), "{row:?}");
                assert!(row.p50.unwrap() >= Time::from(WAIT) && row.busy < row.total && row.self_time <= row.busy);
            }
            let task = named(&profile, "query").find(|event| event.kind() == EventKind::Task).unwrap();
            assert_eq!(task.args().map(|(key, _)| key).collect::<Vec<_>>(), ["table"]);
            assert_eq!(row(&profile, "render").count, calls);
        }
    });
}

#[test]
fn it_is_on_the_path_as_a_wait_and_a_step_rule_makes_it_one_step() {
    with_layer(layer().step("handler"), || {
        let profile = capture(|| {
            block_on(handler());
            block_on(handler());
        });
        let paths = CriticalPaths::of(&profile);
        assert_eq!(paths.steps().len(), 2);
        for path in paths.steps() {
            let longest = path.segments().max_by_key(|segment| segment.duration).unwrap();
            assert_eq!((longest.kind, longest.name), (SegmentKind::Wait, "query"));
        }
    });
}

#[test]
fn futures_that_never_wait_or_are_cancelled_are_one_call_too() {
    with_layer(layer(), || {
        let work = || {
            block_on(async {
                async {}.instrument(info_span!("ready")).await;
                tokio::task::yield_now().instrument(info_span!("yields")).await;
                tokio::time::timeout(WAIT, pending::<()>().instrument(info_span!("cancelled"))).await.unwrap_err();
                tokio::spawn(tokio::time::sleep(WAIT).instrument(info_span!("spawned"))).await.unwrap();
            });
        };
        show_sites(work);
        let profile = capture(work);
        assert_eq!(["ready", "yields", "cancelled", "spawned"].map(|name| row(&profile, name).count), [1; 4]);
    });
}

#[test]
fn a_future_ends_with_its_drop_though_a_child_keeps_its_span_open() {
    with_layer(layer(), || {
        let parent = || async { Span::current() }.instrument(info_span!("parent"));
        show_sites(|| drop(block_on(parent())));
        let profile = capture(|| {
            let kept = block_on(parent());
            trace_instant!("after");
            drop(kept);
        });
        assert!(named(&profile, "parent").all(|parent| parent.end_ps() < only(&profile, "after").start_ps()));
    });
}

/// As candle's models are: a span for each layer, made at load time.
struct Model {
    span: Span,
    layers: Vec<Span>,
}

impl Model {
    fn load() -> Self {
        Self { layers: (0..3).map(|_| trace_span!("layer")).collect(), span: trace_span!("model") }
    }

    fn forward(&self) {
        let _model = self.span.enter();
        for layer in &self.layers {
            layer.in_scope(|| ());
        }
    }
}

#[test]
fn a_reused_span_stays_one_call_for_each_entry_whenever_it_is_made_and_dropped() {
    with_layer(layer(), || {
        let before = Model::load();
        let mut kept = None;
        let profile = capture(|| {
            for model in [&before, kept.insert(Model::load()), &Model::load()] {
                for _ in 0..4 {
                    model.forward();
                    thread::sleep(Duration::from_millis(1));
                }
            }
            let once = Model::load();
            once.forward();
            drop(once);
            let tight = info_span!("tight");
            for _ in 0..5 {
                tight.in_scope(|| ());
            }
        });
        assert_eq!(["model", "layer", "tight"].map(|name| row(&profile, name).count), [13, 39, 5]);
        assert!(profile.events().all(|event| event.kind() == EventKind::Scope && event.args().count() == 0));
        assert_eq!(profile.warnings(), [""; 0]);
    });
}

#[instrument]
async fn stuck() {
    pending::<()>().await;
}

#[test]
fn a_stuck_future_is_still_listed_when_the_ring_has_wrapped() {
    with_layer(layer(), || {
        let tracer = HostTracer::start(Options::default().keep_latest(true).memory_limit(1 << 20)).unwrap();
        block_on(async {
            tokio::spawn(stuck());
            tokio::spawn(trace_task!(step: 7, "request").wrap(async { stuck().await }));
            tokio::task::yield_now().await;
            for _ in 0..200_000 {
                trace_instant!("noise");
            }
            let profile = tracer.snapshot();
            assert!(named(&profile, "stuck").all(|task| task.kind() == EventKind::Task && task.is_unfinished()));
            let mut steps: Vec<_> = named(&profile, "stuck").map(step_name).collect();
            steps.sort();
            assert_eq!(steps, [None, Some("request 7")]);
        });
    });
}

#[test]
fn a_span_made_in_a_step_that_is_a_task_follows_it_to_another_thread() {
    with_layer(layer(), || {
        let request = async {
            let work = info_span!("work");
            on_thread("blocking", move || work.in_scope(|| info_span!("inner").in_scope(|| ())));
            tokio::spawn(query("users").in_current_span().instrument(info_span!("spawned"))).await.unwrap();
        };
        let profile = capture(|| block_on(trace_task!(step: 1, "request").wrap(request)));
        assert!(
            profile.events().all(|event| event.kind() == EventKind::Marker || step_name(event) == Some("request 1")),
            "{:#?}",
            Vec::from_iter(profile.events())
        );
    });
}
