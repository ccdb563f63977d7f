//! The `off` feature.

use std::time::Duration;

use traceme::{Dumps, Watchdog, activity, watch};
use traceme::{HostTracer, Options, ThreadPool, annotate, annotation, trace_counter, trace_guard, trace_step};

use crate::child::alone;

fn never() -> i32 {
    panic!("evaluated")
}

#[test]
fn nothing_is_evaluated_or_recorded_and_the_profile_says_why() {
    #[traceme::trace(n = never())]
    fn answer() -> i32 {
        42
    }

    alone(|| {
        let tracer = HostTracer::start(Options::default()).unwrap();
        annotation::set_enabled(true);
        annotate!(never());
        trace_step!("train", never());
        trace_counter!("n", never());
        traceme::trace_add!(n = never());
        let now = std::time::Instant::now();
        traceme::trace_range!(track: never(), now..now, "copy");
        assert!(!traceme::enabled(1));
        assert!(!trace_guard!("load").is_recording());
        let (send, receive) = std::sync::mpsc::channel();
        ThreadPool::new("worker", 1).unwrap().spawn(move || send.send(answer()).unwrap());
        assert_eq!(receive.recv(), Ok(42));
        let profile = tracer.stop();
        assert_eq!(profile.events().len(), 0);
        assert!(profile.warnings()[0].contains("`off` feature"));
    });
}

#[test]
fn nothing_is_watched_but_code_that_sets_up_a_watchdog_still_runs() {
    alone(|| {
        let directory = tempfile::tempdir().unwrap();
        let dumps = Dumps::new(directory.path()).unwrap();
        let _watchdog = Watchdog::options(Duration::from_millis(1)).dump_to(&dumps).start().unwrap();
        let _slow_steps = dumps.on_slow_step(Duration::ZERO).unwrap();
        activity::set_level(2);
        let open = watch!("fetch", n = never());
        assert_eq!(open.id(), Default::default());
        assert!(!activity::enabled(1));
        assert_eq!(activity::snapshot().activities, []);
    });
}
