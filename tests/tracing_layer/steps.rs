//! Which step a span belongs to.

use std::future::poll_fn;
use std::sync::Barrier;
use std::task::{Context, Poll, Waker};
use std::thread;

use traceme::stats::{OpQuery, OpTable};
use traceme::tracing::layer;
use traceme::{Options, Profile, trace_step};
use tracing::field::Empty;
use tracing::subscriber::with_default;
use tracing::{Instrument, debug_span, dispatcher, info, info_span};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::layer::Identity;
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry;

use crate::support::{capture, capture_with, named, number, on_thread, on_threads, only, step_name};
use crate::{child, enter_on, with_layer};

fn steps_of<'a>(profile: &'a Profile, name: &'a str) -> Vec<&'a str> {
    let mut events: Vec<_> = named(profile, name).collect();
    events.sort_by_key(|event| event.start_ps());
    events.into_iter().map(|event| step_name(event).unwrap_or("none")).collect()
}

#[test]
fn each_entry_of_a_step_span_is_a_step() {
    with_layer(layer().step("frame"), || {
        let profile = capture(|| {
            let frame = info_span!("frame", step_num = Empty);
            for index in [4_u64, 5] {
                frame.record("step_num", index).in_scope(|| {
                    info_span!("draw").in_scope(|| info!(name: "frame", "an event of the same name is no step"));
                    on_thread("other", || info_span!("unrelated").in_scope(|| ()));
                });
            }
            info_span!("draw").in_scope(|| ());
        });
        assert_eq!(profile.steps().map(|step| step.number()).collect::<Vec<_>>(), [Some(4), Some(5)]);
        assert_eq!(steps_of(&profile, "draw"), ["frame 4", "frame 5", "none"]);
        assert_eq!(steps_of(&profile, "unrelated"), ["none", "none"]);
    });
}

#[test]
fn fields_supply_a_steps_number_and_name() {
    with_layer(layer().step("phase").number_from("phase", "index").name_from("phase", "kind"), || {
        let profile = capture(|| {
            info_span!("phase", kind = "train", index = 7_usize).in_scope(|| ());
            info_span!("phase", kind = "eval", index = Empty).entered().record("index", 8);
        });
        let steps: Vec<_> = profile.steps().map(|step| (step.name(), step.number())).collect();
        assert_eq!(steps, [("train 7", Some(7)), ("eval 8", Some(8))]);
    });
}

#[test]
fn a_span_created_in_a_step_stays_in_it_on_another_thread_and_after_its_end() {
    with_layer(layer().step("step"), || {
        let profile = capture(|| {
            let jobs = [0, 1].map(|step_num| {
                let _step = info_span!("step", step_num).entered();
                info_span!("submit").in_scope(|| info_span!("job"))
            });
            on_thread("worker", move || {
                for job in jobs {
                    let _turn = info_span!("worker's turn").entered();
                    job.in_scope(|| info_span!("inner").in_scope(|| ()));
                }
            });
        });
        assert_eq!(steps_of(&profile, "inner"), ["step 0", "step 1"]);
        assert_eq!(steps_of(&profile, "worker's turn"), ["none", "none"]);
        assert!(named(&profile, "job").all(|job| job.parent().unwrap().name() == "submit"));
    });
}

#[test]
fn an_explicit_parent_carries_the_step() {
    with_layer(layer().step("step"), || {
        let profile = capture(|| {
            let step = info_span!("step", step_num = 3).entered();
            let parent = step.clone();
            let never_entered = info_span!("never entered");
            enter_on("worker", &info_span!(parent: None, "detached"));
            on_thread("worker", move || {
                info_span!(parent: &parent, "child").in_scope(|| ());
                info_span!(parent: &never_entered, "child").in_scope(|| ());
                info!(name: "child", parent: &parent, "an event");
            });
        });
        assert_eq!(steps_of(&profile, "child"), ["step 3"; 3]);
        assert_eq!(steps_of(&profile, "detached"), ["none"]);
    });
}

#[test]
fn a_job_stolen_during_a_newer_step_stays_in_its_own() {
    with_layer(layer().step("step"), || {
        let profile = capture(|| {
            let _step = info_span!("step", step_num = 0).entered();
            let job = info_span!("job");
            on_thread("thief", move || info_span!("step", step_num = 1).in_scope(|| job.in_scope(|| ())));
        });
        assert_eq!(steps_of(&profile, "job"), ["step 0"]);
    });
}

#[test]
fn a_load_time_span_belongs_to_the_step_that_enters_it() {
    with_layer(layer().step("token"), || {
        let before = info_span!("layer");
        let profile = capture(|| {
            let _main = info_span!("main").entered();
            let loaded = info_span!("load").in_scope(|| info_span!("layer"));
            let lazy = info_span!("token", step_num = 0).in_scope(|| info_span!("layer"));
            info_span!("token", step_num = 1).in_scope(|| {
                before.in_scope(|| ());
                loaded.in_scope(|| ());
                lazy.in_scope(|| ());
            });
            on_thread("other", move || {
                trace_step!("native", 2);
                before.in_scope(|| ());
                loaded.in_scope(|| ());
            });
        });
        assert_eq!(steps_of(&profile, "layer"), ["token 1", "token 1", "token 1", "native 2", "native 2"]);
    });
}

#[test]
fn a_global_step_holds_what_other_threads_enter_meanwhile() {
    with_layer(layer().global_step("frame"), || {
        let system = info_span!(parent: None, "system");
        let turn = Barrier::new(2);
        let worker = || {
            turn.wait();
            let _endless = info_span!("worker's loop").entered();
            for _ in 0..2 {
                system.in_scope(|| ());
                info!(name: "event", "on the worker");
                turn.wait();
                turn.wait();
            }
        };
        let profile = capture(|| {
            enter_on("early", &system);
            thread::scope(|scope| {
                scope.spawn(worker);
                for step_num in 0..2 {
                    let _frame = info_span!("frame", step_num).entered();
                    turn.wait();
                    turn.wait();
                }
                turn.wait();
            });
            enter_on("late", &system);
        });
        assert_eq!(steps_of(&profile, "system"), ["none", "frame 0", "frame 1", "none"]);
        assert_eq!(steps_of(&profile, "event"), ["frame 0", "frame 1"]);
    });
}

#[test]
fn a_nested_global_step_is_part_of_the_outer_one_and_the_parent_of_its_work() {
    with_layer(layer().global_step("schedule"), || {
        let system = info_span!("system");
        let profile = capture(|| {
            let _outer = info_span!("schedule", step_num = 0).entered();
            info_span!("schedule", step_num = 1).in_scope(|| enter_on("worker", &system));
            enter_on("worker", &system);
        });
        assert_eq!(steps_of(&profile, "system"), ["schedule 0"; 2]);
        let parents = named(&profile, "system").map(|system| number(system.parent().unwrap(), "step_num"));
        assert_eq!(parents.collect::<Vec<_>>(), [1, 0]);
    });
}

#[test]
fn a_thread_in_its_own_step_is_not_taken_by_a_newer_global_step() {
    with_layer(layer().global_step("schedule"), || {
        let turn = Barrier::new(2);
        let profile = capture(|| {
            let _update = info_span!("schedule", step_num = 0).entered();
            thread::scope(|scope| {
                scope.spawn(|| {
                    let _newer = info_span!("schedule", step_num = 1).entered();
                    turn.wait();
                    turn.wait();
                });
                turn.wait();
                info_span!("system").in_scope(|| ());
                turn.wait();
            });
        });
        assert_eq!(steps_of(&profile, "system"), ["schedule 0"]);
    });
}

async fn yield_once() {
    let mut has_yielded = false;
    poll_fn(|_| {
        if has_yielded {
            return Poll::Ready(());
        }
        has_yielded = true;
        Poll::Pending
    })
    .await;
}

async fn serve(id: i64) {
    let query = async {
        yield_once().await;
        info_span!("work", id).in_scope(|| ());
    };
    query.instrument(info_span!("query", id)).await;
    yield_once().await;
    enter_on("blocking", &info_span!("work", id));
    tracing::Span::current().record("status", 200);
}

#[test]
fn interleaved_requests_are_steps_that_do_not_mix() {
    const REQUESTS: i64 = 20;

    with_layer(layer().async_step("request").number_from("request", "id"), || {
        let profile = capture(|| {
            let _executor = info_span!("executor").entered();
            let request = |id| Box::pin(serve(id).instrument(info_span!("request", id, status = Empty)));
            let mut requests: Vec<_> = (0..REQUESTS).map(request).collect();
            let mut context = Context::from_waker(Waker::noop());
            while !requests.is_empty() {
                requests.retain_mut(|request| request.as_mut().poll(&mut context).is_pending());
            }
        });
        let numbers: Vec<_> = profile.steps().map(|step| step.number().unwrap()).collect();
        assert_eq!(numbers, Vec::from_iter(0..REQUESTS));
        for step in profile.steps() {
            assert!(step.root().is_async());
            assert_eq!(number(step.root(), "status"), 200);
        }
        assert_eq!(named(&profile, "work").count() as i64, 2 * REQUESTS);
        for event in named(&profile, "work").chain(named(&profile, "query").filter(|query| query.is_async())) {
            assert_eq!(event.step().unwrap().number(), Some(number(event, "id")), "{event:?}");
        }
        assert_eq!(only(&profile, "executor").step(), None);

        let rows = OpTable::of(&profile, &OpQuery::default()).rows();
        let row = rows.iter().find(|row| row.name == "request").unwrap();
        // `tracing` enters the span for each of three polls, and once more to drop the future.
        assert_eq!((row.count, row.polls), (REQUESTS as u64, 4 * REQUESTS as u64));
        assert!(row.busy < row.total);
    });
}

#[test]
fn an_async_step_made_before_the_capture_begins_with_its_first_entry() {
    with_layer(layer().async_step("request"), || {
        let request = info_span!("request", step_num = 1);
        for _ in 0..2 {
            let profile = capture(|| {
                for _ in 0..2 {
                    let _request = request.enter();
                    info_span!("work").in_scope(|| ());
                }
            });
            assert_eq!(profile.steps().len(), 1);
            assert_eq!(steps_of(&profile, "work"), ["request 1"; 2]);
        }
    });
}

#[test]
fn a_steps_span_that_is_entered_again_on_workers_is_one_step() {
    with_layer(layer().step("frame"), || {
        let profile = capture(|| {
            for step_num in 0..3 {
                let _frame = info_span!("frame", step_num).entered();
                let current = tracing::Span::current();
                on_threads(4, || current.in_scope(|| info_span!("shade").in_scope(|| ())));
            }
        });
        let shaded = profile.steps().map(|step| step.events().filter(|event| event.name() == "shade").count());
        assert_eq!(shaded.collect::<Vec<_>>(), [4; 3]);
    });
}

#[test]
fn a_step_reaches_through_a_parent_that_a_filter_hides() {
    let work = || {
        let dispatch = dispatcher::get_default(Clone::clone);
        let _step = info_span!("step", step_num = 1).entered();
        let hidden = debug_span!("hidden");
        on_thread("worker", move || {
            let _default = dispatcher::set_default(&dispatch);
            info_span!(parent: &hidden, "child").in_scope(|| ());
            hidden.in_scope(|| info_span!("child").in_scope(|| ()));
        });
    };
    child::alone(move || {
        // Another layer keeps the hidden span alive.
        let filtered = registry().with(layer().step("step").with_filter(LevelFilter::INFO)).with(Identity::new());
        let by_layers_filter = with_default(filtered, || capture(work));
        registry().with(layer().step("step")).init();
        for profile in [by_layers_filter, capture_with(Options::default().level(1), work)] {
            assert_eq!(steps_of(&profile, "child"), ["step 1"; 2]);
            assert_eq!(named(&profile, "hidden").count(), 0);
        }
    });
}

#[test]
fn a_child_of_a_step_that_is_not_entered_yet_is_in_it() {
    with_layer(layer().step("step"), || {
        let profile = capture(|| {
            let step = info_span!("step", step_num = 1);
            let [sooner, during] = [(); 2].map(|()| info_span!(parent: &step, "child"));
            enter_on("worker", &sooner);
            step.in_scope(|| on_thread("worker", move || during.in_scope(|| info_span!("inner").in_scope(|| ()))));
        });
        assert_eq!(steps_of(&profile, "child"), ["step 1"; 2]);
        assert_eq!(steps_of(&profile, "inner"), ["step 1"]);
    });
}

#[test]
fn a_span_is_in_the_step_of_the_first_that_it_follows_from_and_is_linked_from_all() {
    with_layer(layer().step("step"), || {
        let profile = capture(|| {
            let steps = [1, 2, 3].map(|step_num| info_span!("step", step_num).entered().exit());
            on_thread("batcher", move || {
                let [early, late] = ["early", "late"].map(|when| info_span!(parent: None, "batch", when));
                let late = late.entered();
                for step in &steps {
                    early.follows_from(step);
                    late.follows_from(step);
                }
                drop(late);
                early.in_scope(|| info_span!("inner").in_scope(|| ()));
            });
        });
        assert_eq!(steps_of(&profile, "batch"), ["step 1"; 2]);
        assert_eq!(steps_of(&profile, "inner"), ["step 1"]);
        for batch in named(&profile, "batch") {
            assert_eq!(batch.arg("_more_c").unwrap().to_string().split(',').count(), 2, "{batch:?}");
        }
    });
}

#[test]
fn the_layer_can_be_added_to_a_finished_subscriber() {
    child::alone(|| {
        tracing_subscriber::fmt().finish().with(layer().step("request")).init();
        let profile = capture(|| info_span!("request").in_scope(|| info_span!("query").in_scope(|| ())));
        assert_eq!(profile.steps().map(|step| step.events().len()).collect::<Vec<_>>(), [2]);
    });
}

/// `tracing-futures` does not enter a span again as its future is dropped, so each poll looks like a call.
#[test]
fn step_spans_that_are_each_entered_again_get_a_warning() {
    let poll_requests = || {
        for _request in 0..3 {
            let pending = std::future::pending::<()>();
            let mut request = Box::pin(tracing_futures::Instrument::instrument(pending, info_span!("request")));
            for _poll in 0..4 {
                assert!(request.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
            }
        }
    };
    child::alone(move || {
        let profile = with_default(registry().with(layer().step("request")), || capture(poll_requests));
        assert!(profile.warnings().join("\n").contains("use `async_step`"), "{profile:?}");
        let profile = with_default(registry().with(layer().async_step("request")), || capture(poll_requests));
        assert_eq!((profile.steps().len(), profile.warnings()), (3, &[][..]));
    });
}
