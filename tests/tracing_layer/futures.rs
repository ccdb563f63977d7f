//! Which spans are tasks.

use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

use traceme::stats::{CriticalPaths, OpQuery, OpRow, OpTable, SegmentKind, Time};
use traceme::tracing::layer;
use traceme::{EventKind, HostTracer, Options, Profile, trace_instant, trace_task};
use tracing::{Instrument, Span, info_span, instrument, trace_span};

use crate::support::{capture, contains, named, on_thread, only, step_name};
use crate::with_layer;

const WAIT: Duration = Duration::from_millis(50);

fn block_on<F: Future>(future: F) -> F::Output {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(future)
}

/// A drop during which the thread loses its CPU does not look like one, so the site's other spans must outvote it.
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
        // The last of these are recorded after the site has been decided.
        for calls in [3, 20] {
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
            for _ in 0..50 {
                tight.in_scope(|| ());
            }
        });
        assert_eq!(["model", "layer", "tight"].map(|name| row(&profile, name).count), [13, 39, 50]);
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

fn poll_once<F: Future>(future: Pin<&mut F>) {
    let _ = future.poll(&mut Context::from_waker(Waker::noop()));
}

fn kinds(profile: &Profile, name: &str) -> [usize; 3] {
    let count = |kind| named(profile, name).filter(|event| event.kind() == kind).count();
    [EventKind::Task, EventKind::Poll, EventKind::Scope].map(count)
}

#[test]
fn a_rule_says_what_spans_are_whatever_they_look_like() {
    with_layer(layer().futures("by hand").calls("future"), || {
        let profile = capture(|| {
            let span = info_span!("by hand");
            for _ in 0..3 {
                span.in_scope(|| info_span!("work").in_scope(|| ()));
            }
            for _ in 0..20 {
                block_on(tokio::task::yield_now().instrument(info_span!("future")));
            }
        });
        assert_eq!([kinds(&profile, "by hand"), kinds(&profile, "future")], [[1, 3, 0], [0, 0, 60]]);
        assert_eq!(profile.warnings(), [""; 0]);
    });
}

struct SlowDrop;

impl Drop for SlowDrop {
    fn drop(&mut self) {
        thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn a_site_s_first_span_is_outvoted_by_the_later_ones() {
    with_layer(layer(), || {
        let profile = capture(|| {
            for index in 0..9 {
                let held = (index == 0).then(|| SlowDrop);
                let ready = poll_fn(move |_| std::task::Poll::Ready(held.is_some()));
                poll_once(pin!(ready.instrument(info_span!("future"))));
            }
            for index in 0..9 {
                let span = info_span!("reused");
                for _ in 0..2 {
                    span.in_scope(|| drop((index > 0).then(|| SlowDrop)));
                }
            }
        });
        assert_eq!([kinds(&profile, "future"), kinds(&profile, "reused")], [[9, 18, 0], [0, 0, 18]]);
    });
}

#[instrument]
async fn wait_for_shutdown() {
    pending::<()>().await;
}

#[test]
fn a_future_that_is_always_cancelled_in_a_task_is_one_too() {
    with_layer(layer(), || {
        let profile = capture(|| {
            for _ in 0..5 {
                let race = async {
                    futures_util::future::select(pin!(wait_for_shutdown()), pin!(tokio::task::yield_now())).await;
                };
                block_on(race.instrument(info_span!("request")));
            }
        });
        assert_eq!(kinds(&profile, "wait_for_shutdown"), [5, 15, 0]);
    });
}

#[instrument(skip_all)]
async fn flush(done: &mpsc::Sender<()>, reply: tokio::sync::oneshot::Sender<()>) {
    reply.send(()).unwrap();
    done.send(()).unwrap();
    pending::<()>().await;
}

#[test]
fn futures_that_never_end_are_tasks_outside_any_step_and_hold_the_wakes_that_they_make() {
    with_layer(layer(), || {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
        let (jobs, mut queue) = tokio::sync::mpsc::unbounded_channel();
        let (done, progress) = mpsc::channel();
        let consumer = async move {
            done.send(()).unwrap();
            flush(&done, queue.recv().await.unwrap()).await;
        };
        runtime.spawn(consumer.instrument(info_span!("consumer")));
        progress.recv().unwrap();
        // The one worker has left the consumer's poll once it has run another task.
        let wait_for_worker = || runtime.block_on(runtime.spawn(async {})).unwrap();
        wait_for_worker();
        let profile = capture(|| {
            runtime.spawn(pending::<()>().instrument(info_span!("holder")));
            let (reply, answer) = tokio::sync::oneshot::channel();
            let mut request = pin!(trace_task!("request").wrap(answer));
            poll_once(request.as_mut());
            jobs.send(reply).unwrap();
            progress.recv().unwrap();
            wait_for_worker();
        });
        assert_eq!(["holder", "consumer", "flush"].map(|name| kinds(&profile, name)), [[1, 1, 0]; 3]);
        let poll = named(&profile, "flush").find(|event| event.kind() == EventKind::Poll).unwrap();
        assert!(contains(poll, only(&profile, "traceme::Wake")));
    });
}

#[test]
fn a_reused_span_inside_a_task_stays_calls() {
    with_layer(layer(), || {
        let model = Model::load();
        let profile = capture(|| {
            block_on(trace_task!("serve").wrap(async {
                let tight = info_span!("tight");
                for _ in 0..50 {
                    tight.in_scope(|| ());
                }
                drop(tight);
                for _ in 0..4 {
                    model.forward();
                    tokio::task::yield_now().await;
                }
            }));
        });
        assert_eq!(["tight", "model", "layer"].map(|name| kinds(&profile, name)), [[0, 0, 50], [0, 0, 4], [0, 0, 12]]);
    });
}

#[test]
fn a_future_that_seems_to_complete_and_is_polled_again_is_still_one_task() {
    with_layer(layer().futures("parent"), || {
        let mut child = None;
        let profile = capture(|| {
            let span = info_span!("parent", rows = tracing::field::Empty);
            let work = poll_fn(|_| {
                child.get_or_insert_with(|| info_span!("child"));
                std::task::Poll::<()>::Pending
            });
            let mut parent = Box::pin(work.instrument(span.clone()));
            for _ in 0..3 {
                poll_once(parent.as_mut());
            }
            span.record("rows", 7);
            trace_instant!("before the drop");
            drop((parent, span));
            child = None;
        });
        assert_eq!(kinds(&profile, "parent"), [1, 4, 0]);
        let task = named(&profile, "parent").find(|event| event.kind() == EventKind::Task).unwrap();
        assert!(task.end_ps() > only(&profile, "before the drop").start_ps() && !task.is_unfinished());
        assert_eq!(task.arg("rows").and_then(|rows| rows.as_i64()), Some(7));
    });
}

#[test]
fn a_future_that_hangs_in_a_child_is_unfinished_though_its_last_poll_left_that_alone() {
    with_layer(layer().futures("parent").futures("stuck"), || {
        // As `FuturesUnordered` does, it polls only a child that is new or was woken.
        let mut child = None;
        let work = poll_fn(|_| {
            if child.is_none() {
                poll_once(child.insert(Box::pin(stuck())).as_mut());
            }
            std::task::Poll::<()>::Pending
        });
        let mut parent = Box::pin(async { work.instrument(info_span!("parent")).await });
        let profile = capture(|| (0..2).for_each(|_| poll_once(parent.as_mut())));
        assert_eq!((row(&profile, "parent").unfinished, row(&profile, "stuck").unfinished), (1, 1));
    });
}

#[test]
fn a_future_whose_child_lasts_beyond_the_capture_is_not_unfinished() {
    const PARENTS: usize = 40;
    with_layer(layer(), || {
        let mut children = Vec::new();
        let profile = capture(|| {
            for _ in 0..PARENTS {
                children.push(block_on(async { Some(info_span!("child")) }.instrument(info_span!("parent"))));
            }
        });
        // One that loses its CPU as it is dropped ends only when its span closes.
        let row = row(&profile, "parent");
        assert!(row.count == PARENTS as u64 && row.unfinished < row.count / 2, "{row:?}");
    });
}

#[test]
fn a_future_has_the_sums_of_its_polls_and_a_call_its_own() {
    #[instrument]
    async fn scan() {
        for _ in 0..3 {
            traceme::trace_add!(rows = 2);
            info_span!("decode").in_scope(|| traceme::trace_add!(rows = 10));
            tokio::task::yield_now().await;
        }
    }

    with_layer(layer(), || {
        // At first the site is undecided, and later it is known.
        for _ in 0..4 {
            let profile = capture(|| block_on(scan()));
            assert_eq!([row(&profile, "scan").sums["rows"], row(&profile, "decode").sums["rows"]], [6.0, 30.0]);
            let holders = named(&profile, "scan").filter(|event| event.arg("rows").is_some());
            assert!(holders.map(|event| event.kind()).all(|kind| kind != EventKind::Poll));
        }
    });
}

#[test]
fn a_span_that_another_thread_exits_takes_no_more_sums() {
    with_layer(layer(), || {
        let profile = capture(|| {
            traceme::trace_me!("outer");
            let span = info_span!("moved");
            span.with_subscriber(|(id, subscriber)| subscriber.enter(id));
            traceme::trace_add!(rows = 1);
            on_thread("other", move || _ = span.with_subscriber(|(id, subscriber)| subscriber.exit(id)));
            traceme::trace_add!(rows = 10);
        });
        assert_eq!([row(&profile, "moved").sums["rows"], row(&profile, "outer").sums["rows"]], [1.0, 10.0]);
    });
}
