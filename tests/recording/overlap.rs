//! Captures that run at the same time.

use std::pin::pin;
use std::task::{Context, Waker};

use traceme::{
    Error, EventKind, HostTracer, Options, trace_guard, trace_instant, trace_me, trace_span, trace_step, trace_task,
};

use crate::child::alone;
use crate::support::*;

fn start(options: Options) -> HostTracer {
    HostTracer::start(options).unwrap()
}

#[test]
fn each_capture_has_its_own_window_and_level() {
    alone(|| {
        let recorder = start(Options::default().level(1).keep_latest(true));
        let before = trace_guard!("before");
        let detailed = start(Options::default().level(3));
        let mut both = trace_guard!("both", shown = %1);
        trace_instant!(level: 3, "detail");
        both.arg("late", 2);
        assert_eq!(tree(&detailed.stop()), "test:\n  both shown=1 late=2 (unfinished)\n    detail\n");
        assert!(traceme::enabled(1) && !traceme::enabled(2));
        both.end();
        trace_instant!("after");
        before.end();
        assert_eq!(tree(&recorder.stop()), "test:\n  before\n    both shown=1 late=2\n    after\n");
    });
}

#[test]
fn a_capture_that_is_full_takes_nothing_from_another_whichever_came_first() {
    alone(|| {
        for is_small_first in [true, false] {
            let mut options = [Options::default().memory_limit(CHUNK), Options::default()];
            options.rotate_left(usize::from(!is_small_first));
            let mut tracers = options.map(start);
            tracers.rotate_left(usize::from(!is_small_first));
            let [small, large] = tracers;
            for step in 0..10_000 {
                trace_step!("step", step);
                trace_span!("span").end();
            }
            let small = small.stop();
            let large = large.stop();
            assert_eq!(
                (named(&small, "step").count() + named(&small, "span").count()) as u64 + small.dropped(),
                20_000
            );
            assert_eq!((large.steps().len(), named(&large, "span").count(), large.dropped()), (10_000, 10_000, 0));
            assert!(large.events().all(|event| !event.is_unfinished()) && large.steps().all(|step| !step.is_partial()));
        }
    });
}

#[test]
fn a_task_is_in_each_capture_that_sees_a_poll_of_it() {
    alone(|| {
        let first = start(Options::default());
        let mut task = pin!(trace_task!(step: 1, "request").wrap(std::future::pending::<()>()));
        let mut poll = || assert!(task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        poll();
        let second = start(Options::default());
        poll();
        let kinds = |tracer: HostTracer| tracer.stop().events().map(|event| event.kind()).collect::<Vec<_>>();
        assert_eq!(kinds(second), [EventKind::Poll, EventKind::Task]);
        poll();
        assert_eq!(kinds(first), [EventKind::Poll, EventKind::Poll, EventKind::Poll, EventKind::Task]);
    });
}

#[test]
fn a_capture_that_starts_while_a_task_is_being_made_names_its_polls() {
    alone(|| {
        let _first = start(Options::default());
        let mut second = None;
        let task = trace_task!("request", id = second.replace(start(Options::default())).is_none());
        let _ = pin!(task.wrap(async {})).poll(&mut Context::from_waker(Waker::noop()));
        let profile = second.unwrap().stop();
        let [poll, task] = profile.events().collect::<Vec<_>>()[..] else { panic!("{}", tree(&profile)) };
        assert_eq!((poll.name(), poll.kind(), poll.parent()), ("request", EventKind::Poll, Some(task)));
    });
}

#[test]
fn a_sixty_fifth_capture_is_refused_and_harms_none() {
    alone(|| {
        let tracers: Vec<_> = (0..64).map(|_| start(Options::default().memory_limit(CHUNK))).collect();
        {
            trace_me!("before");
            let error = HostTracer::start(Options::default()).unwrap_err();
            assert!(matches!(error, Error::AlreadyRunning) && error.to_string().contains("64 captures"));
            trace_me!("after");
        }
        for tracer in tracers {
            assert_eq!(tree(&tracer.stop()), "test:\n  before\n    after\n");
        }
    });
}
